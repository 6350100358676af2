#include "support/node_data.hpp"
#include "harness.hpp"

namespace example_test {
namespace {

example::graph graph_of(const std::string& edges) { return example::read_graph(scratch_file("edges", edges)); }

}  // namespace

TEST_CASE("labels go to nodes by id, or else by position", "[graph]") {
  const std::string content = GENERATE(values<std::string>({
      "5\n2\n5\n",
      "cat\ndog\nCat\n",
      "class\n5\n2\n5.0\n",
      "class\ncat\ndog\ncat\n",
      "0\n5\n2\n5\n",
      "id,kind\n7,cat\n8,dog\n9,cat\n",
      "70\t5\tRule Learning\n80\t2\tTheory\n90\t5\tRule Learning\n",
      "100\tcat\n9\tcat\n20\tdog\n",
      "id,kind\n20.0,2\n100.0,5\n9.0,5\n",
      ",paper,kind\n0,100,cat\n1,9,cat\n2,20,dog\n",
      ",id,kind\n0,1,cat\n1,2,dog\n2,3,cat\n",
      "\"x\"\n\"20\" \"dog\"\n\"100\" \"cat\"\n\"9\" \"cat\"\n",
  }));
  CAPTURE(content);
  CHECK(example::read_labels(scratch_file("labels", content), graph_of("9 20\n20 100\n")) == std::vector<int>{0, 1, 0});
}

TEST_CASE("labels go to named nodes by name, and may be missing", "[graph]") {
  const example::graph trees = graph_of("source,target\noak,elm\nelm,ash\n");
  CHECK(example::read_labels(scratch_file("labels", "tree,kind\noak,a\nash,b\nelm,b\n"), trees) ==
        std::vector<int>{0, 0, 1});
  CHECK(example::read_labels(scratch_file("labels", "oak,a\nash,NA\nelm,\n"), trees) == std::vector<int>{-1, -1, 0});
  CHECK(example::read_labels(scratch_file("labels", "oak,1,a\nash,1,b\nelm,1,a\n"), trees, "3") ==
        std::vector<int>{0, 1, 1});
}

TEST_CASE("features go to nodes by id, which is no feature", "[graph]") {
  const std::string content = GENERATE(values<std::string>({
      "1,2\n3,4\n5,6\n",
      "0,1\n1,2\n3,4\n5,6\n",
      ",0,1\n0,1,2\n1,3,4\n2,5,6\n",
      "100\t5\t6\tTheory\n9\t1\t2\tTheory\n20\t3\t4\tRules\n",
      "id,0,1\n100,5,6\n9,1,2\n20,3,4\n",
      ",a,b\n100,5,6\n9,1,2\n20,3,4\n",
      ",id,a,b\n0,100,5,6\n1,9,1,2\n2,20,3,4\n",
  }));
  CAPTURE(content);
  CHECK(example::read_features(scratch_file("features", content), graph_of("9 20\n20 100\n")).values ==
        std::vector<double>{1, 2, 3, 4, 5, 6});
}

TEST_CASE("a missing feature is refused", "[graph]") {
  CHECK_THROWS_WITH(example::read_features(scratch_file("features", "5,6\n7,NA\n"), graph_of("1 2\n")),
                    ContainsSubstring("features:2: column 2 holds \"NA\""));
}

}  // namespace example_test

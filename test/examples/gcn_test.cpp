#include <cmath>
#include <map>
#include <set>

#include "harness.hpp"
#include "support/node_data.hpp"
#include "support/table.hpp"

namespace example_test {

// One unit in the last place that is printed.
constexpr double norm_precision = 1.01e-5;

TEST_CASE("gcn propagates ones over real graphs", "[gcn][data]") {
  const auto [name, nodes, entries, norm] = GENERATE(table<std::string, int, int, double>({
      {"karate.mtx", 34, 190, 5.59455},
      {"jagmesh7.mtx", 1138, 7450, 33.67360},
      {"wiki-Vote.txt", 7115, 208639, 64.52201},
  }));
  CAPTURE(name);
  const outcome result = run_ok({"gcn", data_file("graphs/" + name)});
  CHECK(result.number("nodes") == nodes);
  CHECK(result.number("entries") == entries);
  CHECK_THAT(result.number("norm"), WithinAbs(norm, norm_precision));
}

TEST_CASE("gcn classifies more of Cora after two hops", "[gcn][data]") {
  const std::string stem = data_file("graphs/cora");
  const auto cora = [&](const std::string& hops) {
    return run_ok({"gcn", stem + "_adj.mtx", "--features", stem + "_features.mtx", "--labels", stem + "_labels.tsv",
                   "--hops", hops});
  };
  CHECK(cora("0").number("correct") == 1511);
  const outcome result = cora("2");
  CHECK(result.number("nodes") == 2708);
  CHECK(result.number("entries") == 13264);
  CHECK_THAT(result.number("norm"), WithinAbs(108.49895, norm_precision));
  CHECK(result.number("correct") == 2091);
  CHECK(result.number("tested") == 2568);
}

TEST_CASE("gcn matches Cora's labels by id to its list of citations", "[gcn][data]") {
  const example::graph cora = example::read_graph(data_file("graphs/cora_adj.mtx"));
  const std::string labels = data_file("graphs/cora_labels.tsv");
  const example::table papers = example::parse_table(example::read_text(labels));
  std::string citations;
  std::map<std::string, std::string> class_of;
  for (int node = 0; node < cora.nodes; ++node) {
    class_of[papers.rows[node].cells[0]] = papers.rows[node].cells[1];
    for (int entry = cora.offsets[node]; entry < cora.offsets[node + 1]; ++entry) {
      citations += papers.rows[node].cells[0] + "\t" + papers.rows[cora.columns[entry]].cells[0] + "\n";
    }
  }
  const example::graph cited = example::read_graph(scratch_file("cora.cites", citations));
  const std::vector<int> found = example::read_labels(labels, cited);
  std::set<std::pair<int, std::string>> pairings;
  for (int node = 0; node < cited.nodes; ++node) pairings.emplace(found[node], class_of[cited.ids[node]]);
  CHECK(pairings.size() == 7);
}

TEST_CASE("gcn tells its own communities apart only after propagation", "[gcn]") {
  const outcome result = run_ok({"gcn"});
  CHECK(result.number("nodes") == 1000);
  CHECK(result.number("tested") == 920);
  CHECK(result.number("correct") > 0.9 * 920);
  CHECK(run_ok({"gcn", "--cpu", "--hops", "0"}).number("correct") < 0.6 * 920);
}

TEST_CASE("gcn writes its result as CSV or Matrix Market", "[gcn]") {
  const std::string output = scratch_path(GENERATE("result.csv", "RESULT.MTX"));
  // A path through three nodes, whose degrees are 2, 3 and 2 with their self-loops.
  run_ok({"gcn", scratch_file("path.csv", "from,to\n30,20\n10,20\n"), "--hops", "1", "--output", output, "--features",
          scratch_file("features.csv", "a,b\n1,0\n0,6\n4,0\n")});

  const double link = 1 / std::sqrt(6.0);
  const std::vector<double> expected{0.5, 6 * link, 5 * link, 2, 2, 6 * link};
  const example::matrix written = example::read_features(output, example::make_graph(3, {}));
  REQUIRE(written.values.size() == expected.size());
  for (std::size_t i = 0; i < expected.size(); ++i) CHECK_THAT(written.values[i], WithinRel(expected[i], 1e-14));
}

TEST_CASE("gcn refuses features and labels that do not fit the graph", "[gcn]") {
  const std::string graph = scratch_file("pair.txt", "1 2\n");
  check_refused({"gcn", graph, "--features", scratch_file("three.csv", "1\n2\n3\n")},
                "three.csv: has 3 rows for 2 nodes");
  check_refused({"gcn", graph, "--labels", scratch_file("one.txt", "cat\n")}, "one.txt: has 1 rows for 2 nodes");
  check_refused({"gcn", graph, "--labels", scratch_file("gap.csv", "1,NA\n2,\n")}, "gap.csv: column 2 holds no class");
}

TEST_CASE("gcn refuses features too large for memory before it takes any", "[gcn]") {
  const std::string banner = "%%MatrixMarket matrix coordinate pattern general\n";
  check_refused({"gcn", scratch_file("graph.mtx", banner + "100000 100000 0\n"), "--features",
                 scratch_file("wide.mtx", banner + "100000 2000000000 1\n1 1\n")},
                "wide.mtx:2: a dense matrix of this size would take");
}

}  // namespace example_test

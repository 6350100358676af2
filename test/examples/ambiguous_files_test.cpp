// A file that could mean two things: the program says how it read it, and a flag gives the other reading.

#include "harness.hpp"

namespace example_test {
namespace {

outcome fit_points(const std::string& content, std::vector<std::string> flags = {}) {
  flags.insert(flags.begin(), {"gaussian_mixture", "--cpu", "--components", "1", scratch_file("points", content)});
  return run_ok(flags);
}

outcome propagate(const std::string& content, std::vector<std::string> flags = {}) {
  flags.insert(flags.begin(), {"gcn", "--cpu", scratch_file("graph", content)});
  return run_ok(flags);
}

}  // namespace

TEST_CASE("a clean file gets no note", "[files]") {
  CHECK(fit_points("# corners\nx,y\n0,0\n4,0\n0,2\n4,2\n").errors.empty());
  CHECK(propagate("# from to\n0 1\n1 2\n2 0\n").errors.empty());
  CHECK(propagate("source,target,weight\noak,elm,1\nelm,ash,2\n").errors.empty());
}

TEST_CASE("gaussian_mixture says how it read a doubtful table", "[files]") {
  const auto [content, remark] = GENERATE(table<std::string, std::string>({
      {"\"x\" \"y\"\n\"1\" 0 0\n\"2\" 4 0\n\"3\" 0 2\n\"4\" 4 2\n", "the header is one cell short"},
      {"c,x,y\n#f00,0,0\nblue,4,0\n#f00,0,2\nblue,4,2\n", "start with # or % are read as data"},
      {"x,y\n0,0\n4,0\n#9,9\n0,2\n4,2\n", "start with # or % are read as comments"},
      {"Corners\nx,y\n0,0\n4,0\n0,2\n4,2\n", "the data is read from line 3 on"},
      {"c,x,y\na,0,0\nb,4,0\nc,0,2\nd,4,2\nTotal,8,4\n", "line 6 is left out as a row of totals"},
      {"0,0\n4,0\n0,2\n4,2\n", "line 1 is read as a point; if it is a header, give --header"},
  }));
  CAPTURE(content);
  const outcome result = fit_points(content);
  CHECK(result.number("points") == 4);
  CHECK(result.numbers("mean 1") == std::vector<double>{2, 1});
  CHECK_THAT(result.errors, ContainsSubstring(remark));
}

TEST_CASE("gaussian_mixture leaves out the rows that miss a value that it uses", "[files]") {
  const std::string content = "x,y,c\n0,0,\n4,0,NA\nNA,7,a\n8,,a\n#N/A,1,a\n0,2,a\n4,2,a\n";
  const outcome result = fit_points(content);
  CHECK(result.text("rows left out") == "3, for missing values");
  CHECK(result.numbers("mean 1") == std::vector<double>{2, 1});
  CHECK(fit_points(content, {"--columns", "x"}).number("points") == 5);
  check_refused({"gaussian_mixture", "--components", "1", scratch_file("holes", "x,y\n1,\n,2\n")},
                "holes: every row misses a value in columns 1-2");
}

TEST_CASE("gaussian_mixture's flags settle a counter and a header of numbers", "[files]") {
  const std::string counted = "n,x\n1,0\n2,4\n3,2\n";
  CHECK_THAT(fit_points(counted).errors,
             ContainsSubstring("column 1 seems to number the rows") && ContainsSubstring("--columns"));
  CHECK(fit_points(counted, {"--columns", "x"}).errors.empty());
  const std::string years = "land,2019,2020\na,0,0\nb,4,2\n";
  CHECK_THAT(fit_points(years).errors, ContainsSubstring("--header"));
  CHECK(fit_points(years, {"--header"}).numbers("mean 1") == std::vector<double>{2, 1});
  CHECK_THAT(fit_points("1.5 2 7\n3 9 4\n").errors, ContainsSubstring("has more columns than rows"));
}

TEST_CASE("gcn says how it read a doubtful table, and a flag gives the other reading", "[files]") {
  using words = std::vector<std::string>;
  const auto [content, remark, nodes, flags, other_nodes] = GENERATE(table<std::string, std::string, int, words, int>({
      {"0,1,0,1\n1,0,1,0\n0,1,0,1\n1,0,1,0\n", "--layout matrix", 4, {"--layout", "edges"}, 2},
      {"5,9,7\n9,8,0\n7,6,5\n", "--layout edges --columns 1-2", 5, {"--layout", "matrix"}, 3},
      {"0 1 2 3 4\n1 2 3 4 5\n", "--layout edge-index", 6, {"--layout", "edges"}, 3},
      {"0 1 2\n1 2 3\n", "--layout edges", 3, {"--layout", "edge-index"}, 4},
      {"n,a,b\n1,10,20\n2,20,30\n3,30,10\n4,10,30\n", "--columns 1-2", 7, {"--columns", "a,b"}, 3},
      {"0,1\n5,6\n6,7\n", "give --header", 5, {"--header"}, 3},
      {"gene,partner\noak,elm\nelm,ash\n", "give --header", 5, {"--header"}, 3},
  }));
  CAPTURE(content);
  const outcome inferred = propagate(content);
  CHECK(inferred.number("nodes") == nodes);
  CHECK_THAT(inferred.errors, ContainsSubstring(remark));
  CHECK(propagate(content, flags).number("nodes") == other_nodes);
}

TEST_CASE("gcn takes any id for a name when told to", "[files]") {
  CHECK(propagate("from,to\n1,2\n2,hub\n01,NA\n3,1\n", {"--names"}).number("nodes") == 6);
  check_refused({"gcn", scratch_file("graph", "1 2\n"), "--layout", "list"}, "--layout");
}

TEST_CASE("gcn says how it matched rows to nodes", "[files]") {
  const std::string graph = "10 20\n20 30\n30 10\n";
  const std::string with_ids = scratch_file("with_ids", "30,1,5\n10,0,5\n20,NA,5\n");
  const outcome by_id = propagate(graph, {"--labels", with_ids});
  CHECK(by_id.text("labels") == "matched by id");
  CHECK(by_id.text("nodes left out") == "1, for missing classes");
  CHECK_THAT(by_id.errors, ContainsSubstring("the class is read from column 2 of 3; --label-column"));
  CHECK(propagate(graph, {"--labels", with_ids, "--label-column", "3"}).errors.empty());

  CHECK_THAT(propagate(graph, {"--labels", scratch_file("swapped", "a,10\na,20\nb,30\n")}).errors,
             ContainsSubstring("--label-column"));

  const std::string counted = scratch_file("counted", "1,7\n2,4\n3,7\n");
  const outcome by_position = propagate(graph, {"--labels", counted, "--features", counted});
  CHECK(by_position.text("labels") == "matched by position");
  CHECK(by_position.text("features") == "matched by position");
  CHECK_THAT(by_position.errors, ContainsSubstring("column 1 seems to number the rows"));
}

TEST_CASE("contact_map names what it leaves out as a ligand", "[files]") {
  const std::string file = scratch_file("bound.pdb", pdb_atom(" CA  GLY A   1", 0) + pdb_atom(" CA  LIG A   2", 20));
  const outcome result = run_ok({"contact_map", "--cpu", file});
  CHECK(result.number("residues") == 1);
  CHECK_THAT(result.errors, ContainsSubstring("LIG 2 is left out as a ligand"));
}

}  // namespace example_test

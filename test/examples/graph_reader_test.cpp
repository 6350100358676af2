#include "harness.hpp"
#include "support/graph.hpp"
#include "support/node_data.hpp"

namespace example_test {
namespace {

std::string market(const std::string& rest) { return "%%MatrixMarket matrix " + rest; }

}  // namespace

TEST_CASE("a graph reads the same however it was saved", "[graph]") {
  const auto [name, content] = GENERATE(table<std::string, std::string>({
      {"graph.txt", "# from to\n1\t2\n2 3\n"},
      {"graph.txt", "% both ways, repeats and a loop\n0 5\n5 0\n5 9000000000\n0 5\n5 5\n"},
      {"graph.txt", "1.0e+00 2.0e+00\n2.0e+00 3.0e+00\n"},
      {"GRAPH.CSV", "\uFEFFSource,Target,Weight\r\n\"30\",\"20\",0.5\r\n10,20,2\r\n"},
      {"graph.csv", "Weight,Target,Source\n7,1,2\n8,3,2\n"},
      {"graph.csv", ",a,b\n0,10,20\n1,20,30\n"},
      {"graph.csv", "My network\nfrom;to\n1;2\n;\n3;2\n"},
      {"names.csv", "source,target\noak,elm\nelm,ash\n"},
      {"names.csv", "Trees\n\nTarget;Source\nNew York;Los Angeles\nLos Angeles;Boston\n"},
      {"latin1.txt", "caf\xE8 caf\xE9\ncaf\xE9 caf\xEA\ncaf\xE9 caf\xE8\n"},
      {"hashtags.csv", "from,to\n#a,#b\n#b,#c\n"},
      {"addresses.csv", "from,to\n0x1a,0x1b\n0x1b,0x1c\n"},
      {"gephi.csv", "Source,Target,Type,Id,Label,Weight\noak,elm,Undirected,0,,1\nelm,ash,Undirected,1,,1\n"},
      {"networkx.txt", "0 1 {}\n1 2 {'weight': 4, 'colour': 'red'}\n"},
      {"networkx.csv", "oak,elm,{'weight': 4, 'kind': 1}\nelm,ash,{}\n"},
      {"pandas.csv", ",0,1\n0,10,20\n1,20,30\n"},
      {"pandas.csv", ",a,b\n0,oak,elm\n1,elm,ash\n"},
      {"r.txt", "\"V1\" \"V2\"\n\"1\" 10 20\n\"2\" 20 30\n"},
      {"r.txt", "\"a\" \"b\"\n\"7\" \"oak\" \"elm\"\n\"4\" \"elm\" \"ash\"\n"},
      {"weighted.txt", "1 2 1\n2 3 1\n3 2 1\n"},
      {"edge_index.txt", "0 1 1 2\n1 0 2 1\n"},
      {"dense.csv", "0,1,0\n1,0,1\n0,1,0\n"},
      {"dense.txt", "1.0e+00 1.0e+00 0.0e+00\n0.0e+00 1.0e+00 1.0e+00\n0.0e+00 0.0e+00 1.0e+00\n"},
      {"dense.csv", "0,2.5,0\n2.5,0,7\n0,7,0\n"},
      {"dense_gephi.csv", ";A;B;C\nA;0;1;0\nB;1;0;1\nC;0;1;0\n"},
      {"dense_pandas.csv", ",0,1,2\n0,0,1,0\n1,1,0,1\n2,0,1,0\n"},
      {"dense_pandas.csv", ",30,10,20\n30,0,1,0\n10,1,0,1\n20,0,1,0\n"},
      {"edge_index.csv", "0,1,2,3\n0,1,1,2\n1,0,2,1\n"},
      {"dense_r.txt", "\"V1\" \"V2\" \"V3\"\n\"1\" 0 1 0\n\"2\" 1 0 1\n\"3\" 0 1 0\n"},
      {"GRAPH.MTX", market("coordinate pattern symmetric\n3 3 2\n2 1\n3 2\n")},
      {"graph.txt", "\uFEFF" + market("COORDINATE real general\r\n%\r\n\r\n3 3 3\r\n1 2 -1D0\r\n3 2 .5\r\n1 3 0")},
      {"graph.mtx", market("coordinate integer skew-symmetric\n3 3 2\n2 1 7\n3 2 7\n")},
      {"graph.mtx", market("array real skew-symmetric\n3 3\n1\n0\n1\n")},
  }));
  CAPTURE(content);
  const example::graph path = example::read_graph(scratch_file(name, content));
  CHECK(path.nodes == 3);
  CHECK(path.offsets == std::vector<int>{0, 2, 5, 7});
  CHECK(path.columns == std::vector<int>{0, 1, 0, 1, 2, 1, 2});
  CHECK(path.degrees == std::vector<int>{2, 3, 2});
}

TEST_CASE("a bad graph is refused with its line and the cause", "[graph]") {
  const std::string general = market("coordinate real general\n");
  const auto [content, message] = GENERATE_COPY(table<std::string, std::string>({
      {"1 2\n2 x\n3 4\n", ":2: node id \"x\" is not a whole number"},
      {"1 2\n2.5 3\n", ":2: node id \"2.5\""},
      {"from,to\noak,elm\nelm,\n", ":3: a node id is missing"},
      {"from,to\noak,elm\nelm,NA\n", ":3: node id \"NA\" is a missing value; if it is a name, give --names"},
      {",1,0,1\n1,,1,0\n0,1,,1\n1,0,1,\n", ":1: column 1 is empty"},
      {"0,1,0,1\n1,0,1,0\n0,1,0,1\n", ": a graph's matrix must be square, and this one is 3 x 4"},
      {"#save.py\n# GMT Mon Jan  1 2024\n# \n0 1\n1 2\n2\n", ": is an adjacency list"},
      {"source,target\n", ": has no rows of data"},
      {"<?xml version='1.0'?>\n<graphml>\n", ": is XML, JSON, GML or Pajek"},
      {"{\"nodes\": [1, 2], \"links\": []}", ": is XML, JSON, GML or Pajek"},
      {"graph [\n  directed 1\n]\n", ": is XML, JSON, GML or Pajek"},
      {"*Vertices 2\n*Edges\n1 2\n", ": is XML, JSON, GML or Pajek"},
      {"1\n2\n", ":1: an edge needs two node ids"},
      {"1 2\n2 3 4\n3 4\n", ":2: has 3 fields"},
      {market("coordinate complex general\n1 1 0\n"), ":1: the banner has \"complex\""},
      {market("coordinate real\n1 1 0\n"), ":1: expected \"%%MatrixMarket matrix FORMAT FIELD SYMMETRY\""},
      {market("array pattern general\n1 1\n"), ":1: an array cannot be a pattern"},
      {market("array real general\n2000000000 2000000000\n1\n"), ":3: the file ends before row 2 of column 1"},
      {market("coordinate real symmetric\n2 3 0\n"), ":2: a symmetric matrix must be square"},
      {general + "% nothing\n", ":2: the file ends before its size line"},
      {general + "2 3 0\n", ":2: a graph's matrix must be square, and this one is 2 x 3"},
      {general + "-2 -2 0\n", ":2: the row count \"-2\""},
      {general + "99999999999 99999999999 0\n", ":2: the row count \"99999999999\""},
      {general + "2 2 2000000000\n1 1 1\n", ":3: the file ends after 1 of its 2000000000 entries"},
      {general + "2 2 1\n1 1 1\n2 2 1\n", ":4: more entries than line 2 announces"},
      {general + "2 2 1\n0 1 1\n", ":3: row \"0\" is not a whole number from 1 to 2"},
      {general + "2 2 1\n1 3 1\n", ":3: column \"3\""},
      {general + "2 2 1\n1 1\n", ":3: expected \"ROW COLUMN VALUE\", found \"1 1\""},
      {general + "2 2 1\n1 1 nan\n", ":3: value \"nan\" is not a finite number"},
  }));
  CAPTURE(content);
  CHECK_THROWS_WITH(example::read_graph(scratch_file("bad", content)), ContainsSubstring("bad" + message));
}

TEST_CASE("a .mtx file with no banner is not taken for an edge list", "[graph]") {
  CHECK_THROWS_WITH(example::read_graph(scratch_file("bare.MTX", "3 3 1\n1 2 1\n")),
                    ContainsSubstring("bare.MTX:1: expected \"%%MatrixMarket"));
  CHECK_THROWS_WITH(example::read_graph(gzipped_file("bare.mtx.gz", "3 3 1\n1 2 1\n")),
                    ContainsSubstring("bare.mtx.gz:1: expected \"%%MatrixMarket"));
}

TEST_CASE("the ordinary spellings of Matrix Market are read", "[graph][data]") {
  const std::vector<double> nist{1, 0, 0, 6,     0, 0,    10.5,  0, 0, 0, 0, 0, 0.015,
                                 0, 0, 0, 250.5, 0, -280, 33.32, 0, 0, 0, 0, 12};
  const std::vector<double> symmetric{0, 0, 10, 0, 0, 20, 10, 20, 30};
  const std::vector<double> skew{0, 0, -10, 0, 0, -20, 10, 20, 0};
  const std::vector<double> identity{1, 0, 0, 0, 1, 0, 0, 0, 1};
  const auto [name, rows, expected] = GENERATE_COPY(table<std::string, int, std::vector<double>>({
      {"2col_array", 3, {10, 20, 11, 21, 12, 22}},
      {"array_symmetric", 3, {1, 22, 33, 22, 2, 44, 33, 44, 3}},
      {"coordinate_skew_symmetric_row", 3, skew},
      {"coordinate_skew_symmetric_row_general", 3, skew},
      {"coordinate_symmetric_row", 3, symmetric},
      {"coordinate_symmetric_row_general", 3, symmetric},
      {"empty", 3, std::vector<double>(12)},
      {"eye3_pattern", 3, identity},
      {"matrix_coordinate_integer_general", 3, identity},
      {"nist_ex1", 5, nist},
      {"nist_ex1_more_freeformat", 5, nist},
      {"windows_lineendings_nist_ex1_more_freeformat", 5, nist},
  }));
  CAPTURE(name);
  const std::string path = data_file("matrix_market/" + name + ".mtx");
  CHECK(example::read_features(path, example::make_graph(rows, {})).values == expected);
}

}  // namespace example_test

#include "harness.hpp"
#include "support/table_columns.hpp"

namespace example_test {
namespace {

example::table parse(const std::string& content) {
  return example::parse_table(example::read_text(scratch_file("table.csv", content)));
}

std::vector<double> numbers_in(const std::string& content) {
  const example::table cells = parse(content);
  return example::read_numbers(cells, example::numeric_columns(cells)).values;
}

std::string to_utf16(const std::string& ascii) {
  std::string bytes = "\xFF\xFE";
  for (const char letter : ascii) bytes += {letter, '\0'};
  return bytes;
}

}  // namespace

TEST_CASE("a table reads the same however it was saved", "[table]") {
  const std::string content = GENERATE(values<std::string>({
      "1.5,2\n-3,4.25\n5,60\n",
      "x,y\r\n1.5,2\r\n-3,4.25\r\n5,60",
      "x,y\r1.5,2\r-3,4.25\r5,60\r",
      "\uFEFF1.5,2\n\u22123,4.25\n5,60\n",
      to_utf16("x\ty\r\n1.5\t2\r\n-3\t4.25\r\n5\t60\r\n"),
      "x;y\n1,5;2\n-3;4,250\n5;60\n",
      "sep=;\nx;y\n1.5;2\n-3;4.25\n5;60\n",
      "x,y\n\"1,5\",2\n-3,\"4,25\"\n5,60\n",
      "x\ty\n1,5\t2\n-3\t4,25\n5\t60\n",
      "x|y\n1.5|2\n-3|4.25\n5|60\n",
      "  1.5   2\n-3\t4.25 \n+5. 6D1\n",
      "x, y\n1.5 , 2\n -3, 4.25\n5, 6e1\n",
      "Survey of 2024, part two, final\n\nx,y\n1.5,2\n-3,4.25\n5,60\n",
      "Survey,\n,\nx,y\nm,kg\n1.5,2\n,\n\n-3,4.25\n5,60\n,\n",
      "# a comment, with \" in it\nx,y,\n1.5,2,\n-3,4.25,\n5,60,\n",
      ",y\n1.5,2\n-3,4.25\n5,60\n",
      "3,2,cat,dog\n1.5,2\n-3,4.25\n5,60\n",
      "\"\",\"x\",\"y\"\n\"1\",1.5,2\n\"2\",-3,4.25\n\"3\",5,60\n",
      "\"x\" \"y\"\n\"1\" 1.5 2\n\"7\" -3 4.25\n\"4\" 5 60\n",
      "x\ty\n1\t1.5\t2\n2\t-3\t4.25\n3\t5\t60\n",
      "\"\" \"x\" \"y\"\n\"1\" 1.5 2\n\"2\" -3 4.25\n\"3\" 5 60\n",
      "Survey\n1.5 2\n-3 4.25\n5 60\n",
      ",0,1\n0,1.5,2\n1,-3,4.25\n2,5,60\n",
      "colour,x,y\n#ff0000,1.5,2\nblue,-3,4.25\n# dropped,7,7\n#00ff00,5,60\n",
      "#made by a script\n#f00 1.5 2\n#0f0 -3 4.25\n#00f 5 60\n",
      "#x,y\n1.5,2\n#7,7\n%8,8\n#9,9\n#6\" nail\n-3,4.25\n5,60\n",
      "\"Heroes\" live\t1.5\t2\n\"Low\"\t-3\t4.25\nLodger\t5\t60\n",
      "caf\xE9,1.5,2\nth\xE9,-3,4.25\neau,5,60\n",
      "\"1.5\",\"2\",\"Heroes\" live\n\"-3\",\"4.25\",\"Low\"\n\"5\",\"60\",\"Lodger\"\n",
      "oak 1.5 2\n#see the notes\nelm -3 4.25\nash 5 60\n",
      "Made by me, today\n\"1.5\",\"2\",\"oak\"\n\"-3\",\"4.25\",\"elm\"\n\"5\",\"60\",\"ash\"\n",
      "name,x,y\n\"Smith, \"\"Al\"\"\",1.5,2\n\"two\nlines\",-3,4.25\n6\" nail,5,60\n",
  }));
  CAPTURE(content);
  CHECK(numbers_in(content) == std::vector<double>{1.5, 2, -3, 4.25, 5, 60});
}

TEST_CASE("a bad table is refused with its line and the cause", "[table]") {
  const auto [content, message] = GENERATE(table<std::string, std::string>({
      {"x,y\n1,2\n3\n5,6\n", ":3: has 1 fields, where most have 2"},
      {"1\n3,4\n5,6\n", ":1: has 1 fields"},
      {"x,y\n1,2\n3,\n5,6\n", ":3: column 2 is empty"},
      {"x,y\nNA,NA\n3,4\n5,6\n", ":2: column 1 holds \"NA\""},
      {"x,y\n1,2\n#DIV/0!,4\n5,6\n", ":3: column 1 holds \"#DIV/0!\""},
      {"1,2o\n3,4\n5,6\n", ":1: column 2 holds \"2o\""},
      {"x,y\n1,2\n3,inf\n5,6\n", ":3: column 2 holds \"inf\", which is not a finite number"},
      {"x,y\n1,\"1,234\"\n3,\"5,678\"\n", ":2: column 2 holds \"1,234\", which is not a finite number; write it like"},
      {"x;y\n1,5;2,5\n3,5;1.234\n", ":3: column 2 holds \"1.234\""},
      {"n,x\n\"a\nb\",1\nc,2\nd,?\n", ":5: column 2 holds \"?\""},
      {"x,y\n1,2\n\"3,4\n5,6\n", ":3: a quote is never closed"},
      {"x,y\n", ": has no column of numbers"},
      {"# only a comment\n", ": has no rows of data"},
  }));
  CAPTURE(content);
  CHECK_THROWS_WITH(numbers_in(content), ContainsSubstring("table.csv" + message));
}

TEST_CASE("columns are chosen by number or range or name", "[table]") {
  const example::table cells = parse("a,b-c,d,e,kind\n1,2,3,4,cat\n5,6,7,8,dog\n");
  CHECK(example::describe(example::numeric_columns(cells)) == "1-4");
  CHECK(example::describe(example::select_columns(cells, "4, 1-2")) == "4,1-2");
  CHECK(example::read_numbers(cells, example::select_columns(cells, "e,b-c")).values ==
        std::vector<double>{4, 2, 8, 6});

  for (const char* list : {"0", "6", "3-2", "1-99999999999"}) {
    CHECK_THROWS_WITH(example::select_columns(cells, list), ContainsSubstring("has columns 1-5"));
  }
  CHECK_THROWS_WITH(example::select_columns(cells, "f"), ContainsSubstring("no column named \"f\""));
  CHECK_THROWS_WITH(example::select_columns(cells, "1-2,a"), ContainsSubstring("column 1 is chosen twice"));
  CHECK_THROWS_WITH(example::read_numbers(cells, {4}), ContainsSubstring(":2: column 5 holds \"cat\""));
}

}  // namespace example_test

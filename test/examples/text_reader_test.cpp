#include "harness.hpp"
#include "support/text.hpp"

namespace example_test {

TEST_CASE("Unicode with a byte-order mark becomes UTF-8", "[files]") {
  using namespace std::string_literals;
  const std::string bytes = GENERATE("\xEF\xBB\xBF\xC3\xA9\xF0\x9F\x8C\xB3"s, "\xFF\xFE\xE9\0\x3C\xD8\x33\xDF"s,
                                     "\xFE\xFF\0\xE9\xD8\x3C\xDF\x33"s, "\xFF\xFE\0\0\xE9\0\0\0\x33\xF3\1\0"s);
  CHECK(example::read_text(scratch_file("text", bytes)).text == "\u00E9\U0001F333");
  CHECK(example::read_text(gzipped_file("text.gz", bytes)).text == "\u00E9\U0001F333");
}

TEST_CASE("every member of a gzipped file is read, and its checksum is checked", "[files]") {
  const std::string path = gzipped_file("members", "1 2\r\n", 3);
  CHECK(example::read_text(path).text == "1 2\n1 2\n1 2");
  std::string bytes = contents(path);
  bytes[bytes.size() - 6] ^= 1;
  CHECK_THROWS_WITH(example::read_text(scratch_file("damaged", bytes)),
                    ContainsSubstring("damaged: cannot be read: incorrect data check"));
}

TEST_CASE("real files read the same when gzipped", "[files][data]") {
  std::vector<std::string> command = GENERATE(values<std::vector<std::string>>({
      {"contact_map", "structures/1A8O.pdb"},
      {"contact_map", "structures/1GBT.cif"},
      {"gcn", "graphs/wiki-Vote.txt"},
      {"gcn", "graphs/karate.mtx"},
      {"gaussian_mixture", "tables/geyser.csv", "--components", "2"},
  }));
  command[1] = data_file(command[1]);
  const outcome plain = run_ok(command);
  command[1] = gzipped_file("real.gz", contents(command[1]));
  CHECK(run_ok(command).output == plain.output);
}

TEST_CASE("input that unpacks to too much is refused within 1 GB and 10 seconds", "[files]") {
#ifdef __SANITIZE_ADDRESS__
  SKIP("AddressSanitizer cannot start under a cap on address space");
#endif
  const std::vector<std::string> capped{"/bin/sh", "-c", "ulimit -v 1000000 && ulimit -t 10 && exec \"$@\"", "sh"};
  std::string mebibyte;
  for (int line = 0; line < 1 << 18; ++line) mebibyte += "1 2\n";
  const std::string bomb = gzipped_file("4GiB.gz", mebibyte, 4096);
  for (const char* program : {"gcn", "contact_map"}) {
    const outcome result = run({program, "--cpu", bomb}, capped);
    CHECK(result.status == 1);
    CHECK_THAT(result.errors, ContainsSubstring("4GiB.gz: unpacks to more than 256 MiB"));
  }
  CHECK_THAT(run({"gcn", "--cpu", gzipped_file("32MiB.gz", mebibyte, 32)}, capped).errors,
             ContainsSubstring("32MiB.gz: a table of this size would take"));
}

}  // namespace example_test

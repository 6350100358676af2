#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_PNG
#include <stb_image.h>
#undef STB_IMAGE_IMPLEMENTATION  // other files of the same translation unit include the header too

#include <cstdio>
#include <memory>

#include "harness.hpp"

namespace example_test {

TEST_CASE("contact_map counts the residues and contacts of wwPDB entries", "[contact_map][data]") {
  // The last numbers are those of Biopython's NeighborSearch.
  const auto [name, residues, contacts, by_atoms] = GENERATE(table<std::string, int, int, int>({
      {"1A8O.pdb", 70, 292, 305},
      {"1A8O.cif", 70, 292, 305},
      {"1orc.pdb", 64, 272, 256},
      {"1GBT.cif", 223, 1168, 1048},
      {"1LCD.pdb", 51, 226, 203},
  }));
  CAPTURE(name);
  const outcome result = run_ok({"contact_map", data_file("structures/" + name)});
  CHECK(result.number("residues") == residues);
  CHECK(result.number("contacts") == contacts);
  CHECK(run_ok({"contact_map", data_file("structures/" + name), "--all-atom"}).number("contacts") == by_atoms);
}

TEST_CASE("contact_map --all-atom takes the nearest atoms, but for hydrogens and later conformers", "[contact_map]") {
  const std::string file = scratch_file(
      "atoms.pdb", pdb_atom(" CA  SER A   1", 0) + pdb_atom(" CB  SER A   1", 5) + pdb_atom(" OG  SER A   1", 6) +
                       pdb_atom(" CA  SER A   2", 9) + pdb_atom("1HB  SER A   2", 18) + pdb_atom(" OG ASER A   2", 14) +
                       pdb_atom(" OG BSER A   2", 19) + pdb_atom(" CA  GLY A   3", 20));
  CHECK(run_ok({"contact_map", file}).number("contacts") == 0);
  CHECK(run_ok({"contact_map", file, "--all-atom"}).number("contacts") == 1);
  CHECK(run_ok({"contact_map", file, "--all-atom", "--cutoff", "8"}).number("contacts") == 2);
  CHECK(run_ok({"contact_map", file, "--cutoff", "1e300"}).number("contacts") == 3);
}

TEST_CASE("contact_map counts more residues than a matrix could hold", "[contact_map]") {
  constexpr int side = 60;
  std::string text;
  for (int at = 0; at < side * side * side; ++at) {
    const int place[] = {at % side, at / side % side, at / side / side};
    char line[80];
    std::snprintf(line, sizeof line, "ATOM      1  CA  GLY A%4d    %8.3f%8.3f%8.3f\n", place[0] + 1, 6. * place[0],
                  6. * place[1], 6. * place[2]);
    text += line;
  }
  const std::string file = scratch_file("grid.pdb", text);
  CHECK(run_ok({"contact_map", file}).number("contacts") == 3 * side * side * (side - 1));
  CHECK_THAT(run({"contact_map", file, "--png", scratch_path("map.png")}).errors,
             ContainsSubstring("too many residues to draw"));
}

TEST_CASE("contact_map finds each residue of its helix near the next four", "[contact_map]") {
  const outcome result = run_ok({"contact_map"});
  CHECK(result.number("residues") == 60);
  CHECK(result.number("contacts") == 59 + 58 + 57 + 56);
  CHECK(run_ok({"contact_map", "--cpu", "--cutoff", "4"}).number("contacts") == 59);
}

TEST_CASE("contact_map draws the pairs that are closer than the cutoff", "[contact_map]") {
  const std::string file =
      scratch_file("line.pdb", pdb_atom(" CA  GLY A   1", 0) + pdb_atom(" CA  GLY A   2", 4) +
                                   pdb_atom(" CA  GLY A   3", 12) + pdb_atom(" CA  GLY A   4", 15));
  const std::string png = scratch_path("map.png");
  CHECK(run_ok({"contact_map", file, "--png", png}).number("contacts") == 2);  // 8 apart is no contact

  int width = 0;
  int height = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(stbi_load(png.c_str(), &width, &height, nullptr, 1),
                                                         stbi_image_free);
  REQUIRE(pixels);
  REQUIRE(width == 512);
  REQUIRE(height == 512);
  int wrong = 0;
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const bool is_black = pixels.get()[y * width + x] == 0;
      if (is_black != (x / 256 == y / 256)) ++wrong;
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("contact_map fails when its picture cannot be written", "[contact_map]") {
  const outcome result = run({"contact_map", "--cpu", "--png", scratch_path("absent/map.png")});
  CHECK(result.status == 1);
  CHECK_THAT(result.errors, ContainsSubstring("absent/map.png: cannot be written"));
}

}  // namespace example_test

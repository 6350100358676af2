#define STB_IMAGE_IMPLEMENTATION
#define STBI_ONLY_PNG
#include <stb_image.h>
#undef STB_IMAGE_IMPLEMENTATION  // other files of the same translation unit include the header too

#include <memory>

#include "harness.hpp"

namespace example_test {

TEST_CASE("contact_map counts the residues and contacts of wwPDB entries", "[contact_map][data]") {
  const auto [name, residues, contacts] = GENERATE(table<std::string, int, int>({
      {"1A8O.pdb", 70, 292},
      {"1A8O.cif", 70, 292},
      {"1orc.pdb", 64, 272},
      {"1GBT.cif", 223, 1168},
      {"1LCD.pdb", 51, 226},
  }));
  CAPTURE(name);
  const outcome result = run_ok({"contact_map", data_file("structures/" + name)});
  CHECK(result.number("residues") == residues);
  CHECK(result.number("contacts") == contacts);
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

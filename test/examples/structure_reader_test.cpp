#include "harness.hpp"
#include "support/structure.hpp"

namespace example_test {
namespace {

/// The x coordinate of each residue's Cα.
std::vector<float> trace_of(const std::string& content) {
  const example::structure protein = example::read_structure(scratch_file("ENTRY.TXT", content));
  std::vector<float> trace;
  trace.reserve(protein.alpha_carbons.size());
  for (const int atom : protein.alpha_carbons) trace.push_back(protein.positions.at(3 * atom));
  return trace;
}

/// An mmCIF file whose atoms start on line 16.
std::string mmcif(const std::string& atoms) {
  std::string text = "# written by a test\ndata_test\nloop_\n";
  for (const std::string tag : {"group_PDB", "id", "type_symbol", "label_atom_id", "label_alt_id", "label_comp_id",
                                "label_asym_id", "auth_seq_id", "Cartn_x", "Cartn_y"}) {
    text += "_atom_site." + tag + "\n";
  }
  return text + "_atom_site.Cartn_z _atom_site.occupancy\n_atom_site.B_iso_or_equiv\n" + atoms;
}

}  // namespace

TEST_CASE("residues are the alpha carbons of the first model and conformer", "[structure]") {
  const std::string first_model = pdb_atom(" N   GLY A   1", 0.5, "N") + pdb_atom(" CA  GLY A   1", 1) +  //
                                  pdb_atom(" CA ASER A   2", 2) + pdb_atom(" CA BSER A   2", 20) +        // two places
                                  pdb_atom(" CA  ALA A   2A", 3) +                                  // an insertion
                                  pdb_atom(" CA APRO A   3", 4) + pdb_atom(" CA BLEU A   3", 40) +  // two residues
                                  pdb_atom(" CA  MSE A   4", 5, "C", "HETATM") +                    // modified
                                  pdb_atom("CA   GLY A   5", 6, "") + "TER\n" +  // no element, and the name shifted
                                  pdb_atom(" CA  SAM A 101", 70, "C", "HETATM") +
                                  pdb_atom("CA    CA B 102", 80, "CA", "HETATM");
  const std::string content =
      "MODEL        1\n" + first_model + "ENDMDL\nMODEL        2\n" + pdb_atom(" CA  GLY A   1", 90) + "ENDMDL\n";
  CHECK(trace_of(content) == std::vector<float>{1, 2, 3, 4, 5, 6});
}

TEST_CASE("the residues of force fields count without an element column", "[structure]") {
  const std::string name = GENERATE("HSD ", "HSP ", "HIE ", "CYX ", "ASH ", "LYN ", "HISE", "LYSH");
  CAPTURE(name);
  CHECK(trace_of(pdb_atom("CA   GLY     1", 0, "") + pdb_atom("CA   " + name + "    5", 20, "") +
                 pdb_atom("CA   CAL     6", 23, "")) == std::vector<float>{0, 20});
}

TEST_CASE("a residue of an unknown name counts where it continues a chain", "[structure]") {
  const std::string record = GENERATE("ATOM", "HETATM");
  CHECK(trace_of(pdb_atom(" CA  ACE A   0", -4) + pdb_atom(" CA  XY1 A   1", 0, "", record) +
                 pdb_atom(" CA  GLY A   2", 4) + pdb_atom(" CA  XY2 A   3", 8, "", record) +
                 pdb_atom(" CA  LIG A   4", 30, "", record)) == std::vector<float>{0, 4, 8});
}

TEST_CASE("columns 73 to 80 may hold an entry's code and line number", "[structure]") {
  const auto old = [](const std::string& atom, const std::string& tail) { return atom.substr(0, 72) + tail + "\n"; };
  CHECK(trace_of(old(pdb_atom(" CA  GLY A   1", 1), "1ABC  99") + old(pdb_atom(" CA  ALA A   2", 5), "1ABC1234") +
                 old(pdb_atom(" CA  XYZ A   3", 9), "1ABCA  7")) == std::vector<float>{1, 5, 9});
}

TEST_CASE("chains without names stay apart and in order", "[structure]") {
  const auto chain = [](double x) { return pdb_atom(" CA  GLY     1", x) + pdb_atom(" CA  ALA     2", x + 4); };
  CHECK(trace_of(chain(0) + GENERATE("", "TER\n") + chain(20)) == std::vector<float>{0, 4, 20, 24});
}

TEST_CASE("a later chain may start with a modified residue", "[structure]") {
  CHECK(trace_of(pdb_atom(" CA  GLY     9", 0) + "TER\n" + pdb_atom(" CA  MSE     1", 20, "C", "HETATM") +
                 pdb_atom(" CA  ALA     2", 24)) == std::vector<float>{0, 20, 24});
}

TEST_CASE("ligands that have a CA atom are no residues", "[structure]") {
  const std::string protein = pdb_atom(" CA  GLY A   1", 0) + pdb_atom(" CA  MSE A   2", 4, "C", "HETATM");
  const auto ligand = [](const std::string& identity, double x) { return pdb_atom(identity, x, "C", "HETATM"); };
  const std::string cif = "ATOM 1 C CA . GLY A 1 0 0 0 1 20\nHETATM 2 C CA . MSE A 2 4 0 0 1 20\n";
  const std::string content = GENERATE_COPY(
      protein + ligand(" CA  SAM A 101", 8), protein + ligand(" CA  GLU A 101", 8),
      protein + ligand(" CA  SAH B   1", 8),
      protein + "TER\n" + ligand(" CA  DAL A   3", 8) + ligand(" CA  DAL A   4", 12),
      mmcif(cif + "HETATM 3 C CA . SAM B 3 8 0 0 1 20\n"), mmcif(cif + "HETATM 3 C CA . GLU B 101 8 0 0 1 20\n"));
  CAPTURE(content);
  CHECK(trace_of(content) == std::vector<float>{0, 4});
}

TEST_CASE("mmCIF needs no author's numbers or occupancies", "[structure]") {
  std::string text = "data_predicted\nloop_\n";
  for (const std::string tag :
       {"id", "label_atom_id", "label_comp_id", "label_seq_id", "Cartn_x", "Cartn_y", "Cartn_z"}) {
    text += "_atom_site." + tag + "\n";
  }
  CHECK(trace_of(text + "1 N ALA 1 -1 0 0\n2 CA ALA 1 0 0 0\n3 CA ALA 2 4 0 0\n4 CA SAM . 8 0 0\n") ==
        std::vector<float>{0, 4});
}

TEST_CASE("a byte-order mark and CRLF lose no atom of either format", "[structure]") {
  CHECK(trace_of("\uFEFF" + pdb_atom(" CA  GLY A   1", 1).substr(0, 54) + "\r\n") == std::vector<float>{1});
  CHECK(trace_of("\uFEFF" + mmcif("ATOM 1 C CA . GLY A 1 1.5 0 0 1 20\r\nHETATM 2 CA CA . CA B 2 9 0 0 1 20")) ==
        std::vector<float>{1.5});
}

TEST_CASE("a bad structure is refused with its line and the cause", "[structure]") {
  const std::string atom = pdb_atom(" CA  GLY A   1", 1);
  const auto [content, message] = GENERATE_COPY(table<std::string, std::string>({
      {atom + atom.substr(0, 40), ":2: the atom record ends before its coordinates"},
      {atom + std::string(atom).replace(34, 1, ","), ":2: columns 31-38 hold \"   1,000\""},
      {atom + " " + atom, ":2: an atom record must start in column 1"},
      {pdb_atom(" P    DA A   1", 1, "P"), ": has no protein residue"},
      {"<html>Not found</html>\n", ": has no atoms"},
      {mmcif("ATOM 1 C CA . GLY A 1 1 0 0 1 20\nATOM 2 C CA . GLY A 2 ? 0 0 1 20\n"), ": a coordinate of atom 2"},
      {mmcif("ATOM 1 C 'CA . GLY A 1 1 0 0 1 20\n"), ":16:"},
      {mmcif("ATOM 1 C CA . GLY A 1 1 0\n"), ":3:"},
  }));
  CAPTURE(content);
  CHECK_THROWS_WITH(trace_of(content), ContainsSubstring("ENTRY.TXT" + message));
}

}  // namespace example_test

#pragma once

#include <string>
#include <vector>

namespace example {

struct structure {
  std::vector<float> positions;    ///< [atoms, 3], in ångströms
  std::vector<int> alpha_carbons;  ///< [residues], the number of each one's Cα among the atoms
  std::vector<int> heavy_atoms;    ///< the numbers of those residues' atoms, but for hydrogens and later conformers
  std::vector<int> owners;         ///< the residue of each of those
};

/// Reads the first model of a PDB or mmCIF file, which its content tells apart. Residues are those of the first
/// conformer that have a Cα: modified ones count, and ligands and calcium ions do not. There is at least one.
structure read_structure(const std::string& path);

}  // namespace example

#include "support/structure.hpp"

#include <gemmi/cif.hpp>
#include <gemmi/mmcif.hpp>
#include <gemmi/pdb.hpp>
#include <gemmi/resinfo.hpp>

#include "support/text.hpp"

namespace example {
namespace {

gemmi::Structure parse_pdb(const text_file& file) {
  std::string text;
  std::int64_t number = 0;
  string_view last;  // the latest atom of the chain
  for (const string_view line : absl::StrSplit(file.text, '\n')) {
    ++number;
    const string_view record = absl::StripAsciiWhitespace(line).substr(0, 4);
    // gemmi reads a coordinate as far as it makes sense, so a damaged or shifted one would pass as another number.
    for (int start = 30; is_one_of(record, "ATOM HETA") && start < 54; start += 8) {
      if (record.data() != line.data()) fail(at(file.path, number), "an atom record must start in column 1");
      if (line.size() < 54) fail(at(file.path, number), "the atom record ends before its coordinates");
      const string_view value = line.substr(start, 8);
      if (parse_real(value)) continue;
      fail(at(file.path, number), "columns ", start + 1, "-", start + 8, " hold ", quote(value), ", not a coordinate");
    }
    // Simulations mark a new chain only by numbering it afresh, and gemmi would merge its residues with the last one's.
    if (record == "ATOM" && line[16] == ' ') {
      const bool is_in_chain = !last.empty() && last[21] == line[21];
      if (is_in_chain && parse_integer(line.substr(22, 4)) < parse_integer(last.substr(22, 4))) text += "TER\n";
      last = line;
    }
    if (absl::StartsWith(record, "TER")) last = "";
    absl::StrAppend(&text, line, "\n");
  }
  // Columns 77-80 are left unread: many programs give no element there, and old entries number their lines there.
  return gemmi::read_pdb_string(text, file.path, {/*max_line_length=*/76, /*split_chain_on_ter=*/true});
}

/// Adds the columns that gemmi insists on, and that PyMOL and structure predictors leave out.
gemmi::Structure parse_mmcif(const text_file& file) {
  auto document = gemmi::cif::read_memory(file.text.data(), file.text.size(), file.path.c_str());
  gemmi::cif::Loop* atoms = document.blocks.at(0).find_loop("_atom_site.Cartn_x").get_loop();
  for (const std::string name :
       {"auth_seq_id", "type_symbol", "label_alt_id", "label_asym_id", "occupancy", "B_iso_or_equiv"}) {
    if (atoms == nullptr || atoms->has_tag("_atom_site." + name)) continue;
    const int source = name == "auth_seq_id" ? atoms->find_tag("_atom_site.label_seq_id") : -1;
    std::vector<std::string> values;
    for (std::size_t row = 0; row < atoms->length(); ++row) {
      std::copy_n(&atoms->val(row, 0), atoms->width(), std::back_inserter(values));
      values.push_back(source < 0 ? "." : atoms->val(row, source));
    }
    atoms->tags.push_back("_atom_site." + name);
    atoms->values = std::move(values);
  }
  return gemmi::make_structure(document);
}

gemmi::Structure parse(const text_file& file) try {
  const auto lines = absl::StrSplit(file.text, '\n', absl::SkipWhitespace());
  const auto first = absl::c_find_if(lines, [](auto line) { return absl::StripAsciiWhitespace(line)[0] != '#'; });
  const bool is_mmcif = first != lines.end() && is_one_of(absl::StripAsciiWhitespace(*first).substr(0, 5), "data_");
  return is_mmcif ? parse_mmcif(file) : parse_pdb(file);
} catch (const std::exception& error) {
  if (absl::StartsWith(error.what(), file.path + ":")) throw;
  fail(file.path, error.what());
}

/// Its atom named CA, unless it is a calcium ion or the cap of a chain.
const gemmi::Atom* find_ca(const gemmi::Residue* residue) {
  return residue && !is_one_of(residue->name, "CA CAL CA2 ACE NME NMA NAC") ? residue->find_atom("CA", '*') : nullptr;
}

/// By its name, such as HA, 1HB or D, since many files give no elements.
bool is_hydrogen(const gemmi::Atom& atom) {
  const std::size_t letter = atom.name.find_first_not_of("0123456789");
  return letter != std::string::npos && (atom.name[letter] == 'H' || atom.name[letter] == 'D');
}

/// Is a residue with a CA atom part of the protein, by its name or else by being next to one that has a CA too?
bool is_in_protein(const gemmi::Model& model, const gemmi::Chain& chain, const gemmi::Residue& residue) {
  const auto is_hetero = [](const gemmi::Residue& each) { return each.het_flag == 'H'; };
  const auto follows_polymer = [&] {
    return model.find_chain(chain.name) != &chain && absl::c_all_of(chain.residues, is_hetero);
  };
  if (is_hetero(residue) && (follows_polymer() || residue.subchain != chain.residues[0].subchain)) return false;
  const gemmi::ResidueInfo known = gemmi::find_tabulated_residue(residue.name);
  if (known.is_amino_acid() && !(known.is_standard() && is_hetero(residue))) return true;
  if (is_one_of(residue.name, "HSD HSE HSP HID HIE HIP CYX CYM ASH GLH LYN LSN ARN TYM")) return true;  // force fields
  // Neighbouring Cα atoms are 3.8 Å apart, and up to 7 across a longer backbone.
  const auto is_linked = [&](const gemmi::Residue* other) {
    return find_ca(other) && std::abs(*other->seqid.num - *residue.seqid.num) <= 1 &&
           find_ca(other)->pos.dist(find_ca(&residue)->pos) < 7;
  };
  return is_linked(chain.previous_residue(residue)) || is_linked(chain.next_residue(residue));
}

}  // namespace

structure read_structure(const std::string& path) {
  const gemmi::Structure parsed = parse(read_text(path));
  if (parsed.models.empty() || parsed.models[0].chains.empty()) fail(path, "has no atoms; expected PDB or mmCIF");
  structure result;
  for (const gemmi::Chain& chain : parsed.models[0].chains) {
    for (const gemmi::Residue& residue : chain.first_conformer()) {
      const gemmi::Atom* ca = find_ca(&residue);
      const bool counts = ca != nullptr && is_in_protein(parsed.models[0], chain, residue);
      if (ca != nullptr && !counts) note(path, residue.name, " ", residue.seqid.str(), " is left out as a ligand");
      const auto owner = static_cast<int>(result.alpha_carbons.size());
      for (const gemmi::Atom& atom : residue.atoms) {
        const auto number = static_cast<int>(result.positions.size() / 3);
        if (counts && &atom == ca) result.alpha_carbons.push_back(number);
        if (counts && !is_hydrogen(atom) && residue.find_atom(atom.name, '*') == &atom) {
          result.heavy_atoms.push_back(number);
          result.owners.push_back(owner);
        }
        for (const double coordinate : {atom.pos.x, atom.pos.y, atom.pos.z}) {
          if (std::isfinite(result.positions.emplace_back(coordinate))) continue;
          fail(path, "a coordinate of atom ", atom.serial, " is not a finite number");
        }
      }
    }
  }
  if (result.alpha_carbons.empty()) fail(path, "has no protein residue with a CA atom");
  return result;
}

}  // namespace example

// A protein's contact map: gather some of its atoms, and list the pairs of them that are close.

#include <heddle/gather.cuh>
#include <heddle/pairwise_distance.cuh>
#include <heddle/radius_neighbors.cuh>
#include <numeric>

#include "support/command_line.hpp"
#include "support/device.cuh"
#include "support/image.hpp"
#include "support/structure.hpp"
#include "support/synthetic.hpp"

using heddle::index_t;

/// Two residues, the earlier first.
using contact = std::pair<int, int>;

auto as_points(const example::array<float>& positions) {
  return heddle::view(positions, positions.size() / 3, std::integral_constant<index_t, 3>{});
}

template <class Executor>
example::array<float> positions_of(Executor on, const example::structure& protein, const std::vector<int>& atoms) {
  const example::array all(on, protein.positions);
  const example::array numbers(on, atoms);
  example::array<float> chosen(on, numbers.size() * 3);
  heddle::gather(on, as_points(all), heddle::view(numbers), as_points(chosen), 0);
  on.wait();
  return chosen;
}

/// The pairs of residues with atoms that are closer than the cutoff. `owners` gives each atom's residue, in order.
template <class Executor>
std::vector<contact> find_contacts(Executor on, const example::array<float>& atoms, const std::vector<int>& owners,
                                   float cutoff) {
  const example::array<index_t> offsets(on, atoms.size() / 3 + 1);
  const auto search = [&](auto columns, auto... options) {
    heddle::radius_neighbors(on, as_points(atoms), as_points(atoms), std::nextafter(cutoff, 0.F),
                             heddle::csr{heddle::view(offsets), columns}, heddle::half_list, options...);
  };
  search(heddle::not_wanted);  // only counts
  const std::vector<index_t> starts = offsets.to_host(on);
  const example::array<int> columns(on, starts.back());
  search(heddle::view(columns), heddle::keep_offsets);
  const std::vector<int> others = columns.to_host(on);

  std::vector<contact> contacts;
  std::vector<int> last_met(owners.back() + 1, -1);
  for (std::size_t atom = 0; atom < owners.size(); ++atom) {
    for (index_t edge = starts[atom]; edge < starts[atom + 1]; ++edge) {
      const contact pair{owners[atom], owners[others[edge]]};
      if (pair.first != pair.second && last_met[pair.second] != pair.first) contacts.push_back(pair);
      last_met[pair.second] = pair.first;
    }
  }
  return contacts;
}

/// The [residues, residues] shades of grey: 0 for a contact, and else from light grey to white by the Cα atoms'
/// distance.
template <class Executor>
std::vector<unsigned char> draw(Executor on, const example::array<float>& trace, const std::vector<contact>& contacts,
                                float cutoff) {
  const index_t residues = trace.size() / 3;
  const example::array<unsigned char> shades(on, residues * residues);
  const auto shade = [cutoff] __host__ __device__(index_t i, index_t j, float distance) {
    return i == j ? 0.F : fminf(130 + 40 * distance / cutoff, 255);
  };
  heddle::pairwise_distance(on, as_points(trace), as_points(trace), heddle::view(shades, residues, residues),
                            heddle::epilogue{shade});
  std::vector<unsigned char> map = shades.to_host(on);
  for (const auto& [i, j] : contacts) map[i * residues + j] = map[j * residues + i] = 0;
  return map;
}

int main(int argc, char** argv) try {
  std::string path;
  std::string png;
  double cutoff = 8;
  bool all_atom = false;
  example::command_line flags("Counts the pairs of a protein's residues that are close.");
  flags.add("FILE", path, "A PDB or mmCIF file (default: an ideal helix)");
  flags.add("--cutoff", cutoff, "Residues closer than this many angstroms are in contact; 4.5 with --all-atom");
  flags.add("--all-atom", all_atom,
            "Measure between the nearest atoms other than hydrogens, not between C-alpha atoms");
  flags.add("--png", png, "Draw the map in this file");
  flags.parse(argc, argv);
  if (all_atom && !flags.has("--cutoff")) cutoff = 4.5;
  const auto reach = static_cast<float>(std::min(cutoff, 1e19));  // its square must be a float

  const example::structure protein = path.empty() ? example::make_helix() : example::read_structure(path);
  const auto residues = static_cast<int>(protein.alpha_carbons.size());
  if (!png.empty()) example::require_drawable(png, residues);
  std::vector<int> owners(residues);
  std::iota(owners.begin(), owners.end(), 0);

  example::run_on_best_device(flags.force_cpu(), [&](auto on) {
    const example::array<float> trace = positions_of(on, protein, protein.alpha_carbons);
    const std::vector<contact> contacts =
        all_atom ? find_contacts(on, positions_of(on, protein, protein.heavy_atoms), protein.owners, reach)
                 : find_contacts(on, trace, owners, reach);
    std::printf("residues: %d\ncontacts: %zu\n", residues, contacts.size());
    if (!png.empty()) example::write_contact_png(png, draw(on, trace, contacts, reach), residues);
  });
} catch (const std::exception& error) {
  return example::report(error);
}

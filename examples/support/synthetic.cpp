#include "support/synthetic.hpp"

#include <cmath>

namespace example {

structure make_helix() {
  struct backbone_atom {
    float radius, degrees, height;  // cylindrical coordinates, from the residue's Cα
  };
  constexpr backbone_atom backbone[] = {{1.56f, -27, -0.92f}, {2.28f, 0, 0}, {1.68f, 27, 1.07f}};
  constexpr float radians_per_degree = 0.017453293f;
  structure helix;
  for (int residue = 0; residue < 60; ++residue) {
    const auto turns = static_cast<float>(residue);
    for (const auto& [radius, degrees, height] : backbone) {
      const float angle = (100 * turns + degrees) * radians_per_degree;
      helix.heavy_atoms.push_back(static_cast<int>(helix.owners.size()));
      helix.owners.push_back(residue);
      helix.positions.insert(helix.positions.end(),
                             {radius * std::cos(angle), radius * std::sin(angle), 1.5f * turns + height});
    }
    helix.alpha_carbons.push_back(3 * residue + 1);
  }
  return helix;
}

labelled_graph make_communities() {
  constexpr int communities = 4;
  constexpr int nodes = 1000;
  std::mt19937 random(1);
  std::uniform_int_distribution<int> any_node(0, nodes - 1);
  std::normal_distribution<double> noise;

  labelled_graph result{{}, matrix(nodes, 16), {}};
  edge_list edges;
  for (int node = 0; node < nodes; ++node) {
    const int community = node % communities;
    result.labels.push_back(community);
    for (int j = 0; j < result.features.columns; ++j) {
      result.features(node, j) = noise(random) + (j % communities == community ? 0.5 : 0);
    }
    edges.emplace_back(node, any_node(random));
    for (int link = 0; link < 4; ++link) {
      edges.emplace_back(node, any_node(random) / communities * communities + community);
    }
  }
  result.links = make_graph(nodes, std::move(edges));
  return result;
}

matrix make_blobs() {
  struct blob {
    int points;
    double x, y, slope;
  };
  std::mt19937 random(1);
  std::normal_distribution<double> noise;
  matrix points(3000, 2);
  int next = 0;
  for (const blob& source : {blob{1500, 0, 0, 0.8}, blob{1000, 8, 0, -0.5}, blob{500, 4, 7, 0}}) {
    for (int i = 0; i < source.points; ++i, ++next) {
      const double offset = noise(random);
      points(next, 0) = source.x + offset;
      points(next, 1) = source.y + source.slope * offset + noise(random);
    }
  }
  return points;
}

std::vector<float> draw_normal(std::size_t count, float deviation, std::mt19937& random) {
  std::normal_distribution<float> normal(0, deviation);
  std::vector<float> values(count);
  for (float& value : values) value = normal(random);
  return values;
}

}  // namespace example

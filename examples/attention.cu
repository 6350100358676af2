// Attention in one pass, made of Heddle's pieces. Each set has one query, and keys with values. The query is a longer
// copy of one of its keys, so attention should recall that key's value. No score is ever stored.

#include <cmath>

#include <heddle/thread/packet.cuh>
#include <heddle/thread/softmax.cuh>
#include <heddle/warp/all_reduce.cuh>

#include "support/command_line.hpp"
#include "support/device.cuh"
#include "support/synthetic.hpp"

using heddle::index_t;

constexpr int width = 32;

struct attention_view {
  index_t sets, length;
  const float* queries;  ///< [sets, width]
  const float* keys;     ///< [sets, length, width]
  const float* values;   ///< [sets, length, width]
  float* outputs;        ///< [sets, width]
};

/// A warp takes a set. Eight lanes share a key, a packet to each, so the warp reads four keys at a time.
__global__ void attention_kernel(attention_view a) {
  using packet = heddle::thread::packet<float>;
  constexpr int lanes = width / packet::size;
  const index_t set = blockIdx.x;
  const int group = static_cast<int>(threadIdx.x) / lanes;
  const int column = static_cast<int>(threadIdx.x) % lanes * packet::size;

  const packet query = packet::load(a.queries + set * width + column);
  heddle::thread::softmax_state<float, packet::size> state;
  for (index_t first = 0; first < a.length; first += 32 / lanes) {
    // All 32 lanes must call all_sum, so a group that is past the last key takes part with zeros.
    const bool exists = first + group < a.length;
    const index_t at = (set * a.length + first + group) * width + column;
    const packet key = exists ? packet::load(a.keys + at) : packet{};
    const packet value = exists ? packet::load(a.values + at) : packet{};
    float product = 0;
    for (int i = 0; i < packet::size; ++i) product += query[i] * key[i];
    const float score = heddle::warp::all_sum<lanes>(product);
    if (exists) state.push(score, value);
  }

  // Lanes that are a group apart hold the same columns.
  state = heddle::warp::all_merge(state, /*stride=*/lanes);
  packet output;
  for (int i = 0; i < packet::size; ++i) output.set(i, state.mean(i));
  if (group == 0) output.store(a.outputs + set * width + column);
}

void attend(heddle::gpu on, const attention_view& a) {
  attention_kernel<<<a.sets, 32, 0, on.stream()>>>(a);
  example::check(cudaGetLastError());
}

void attend(heddle::cpu, const attention_view& a) {
  for (index_t set = 0; set < a.sets; ++set) {
    heddle::thread::softmax_state<float, width> state;
    for (index_t row = set * a.length; row < (set + 1) * a.length; ++row) {
      float score = 0;
      for (int i = 0; i < width; ++i) score += a.queries[set * width + i] * a.keys[row * width + i];
      state.push(score, a.values + row * width);
    }
    for (int i = 0; i < width; ++i) a.outputs[set * width + i] = state.mean(i);
  }
}

int main(int argc, char** argv) try {
  int sets = 1000;
  int length = 101;
  double sharpness = 20;
  example::command_line flags("Recalls values by attention, in one fused kernel.");
  flags.add("--sets", sets, 1, "How many queries");
  flags.add("--keys", length, 1, "How many keys each query attends to");
  flags.add("--sharpness", sharpness, "How many times longer a query is than its key");
  flags.parse(argc, argv);

  example::require_memory(4.0 * sizeof(float) * width * sets * length, "the keys and values");
  std::mt19937 random(0);
  const index_t size = index_t{sets} * length * width;
  const std::vector<float> keys = example::draw_normal(size, 1 / std::sqrt(float{width}), random);
  const std::vector<float> values = example::draw_normal(size, 1, random);
  const auto wanted = [&](index_t at) { return (at / width * length + at / width % length) * width + at % width; };
  std::vector<float> queries(index_t{sets} * width);
  for (index_t at = 0; at < index_t{sets} * width; ++at) queries[at] = static_cast<float>(sharpness * keys[wanted(at)]);

  std::vector<float> outputs;
  example::run_on_best_device(flags.force_cpu(), [&](auto on) {
    const example::array q(on, queries);
    const example::array k(on, keys);
    const example::array v(on, values);
    const example::array<float> y(on, q.size());
    attend(on, {sets, length, q.data(), k.data(), v.data(), y.data()});
    outputs = y.to_host(on);
  });

  double squares = 0;
  for (index_t at = 0; at < index_t{sets} * width; ++at) squares += std::pow(outputs[at] - values[wanted(at)], 2);
  std::printf("sets: %d\nrecall error: %.5f\n", sets, std::sqrt(squares / sets / width));
} catch (const std::exception& error) {
  return example::report(error);
}

#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <functional>
#include <optional>
#include <sstream>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "support/device.cuh"
#include "support/random.cuh"
#include "support/reference.cuh"

namespace bench {

using bf16 = __nv_bfloat16;

template <class T>
inline constexpr const char* type_name = nullptr;
template <>
inline constexpr const char* type_name<bf16> = "bf16";
template <>
inline constexpr const char* type_name<__half> = "half";
template <>
inline constexpr const char* type_name<float> = "float";
template <>
inline constexpr const char* type_name<double> = "double";

template <class... Parts>
std::string concatenate(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

/// An input on the device, whose elements the host can recompute.
template <class T, class Generator = uniform>
struct input {
  const T* data;
  Generator generator;

  double operator[](index_t i) const { return static_cast<double>(static_cast<T>(generator(i))); }
};

template <class T>
struct read_sample {
  const T* data;
  const expectation* expected;

  __device__ T operator()(index_t i) const { return data[expected[i].position]; }
};

/// A workload's data, shared by Heddle and its peers: it owns the inputs and outputs, and knows the right answers.
class problem {
 public:
  explicit problem(std::string description) : description_(std::move(description)) {}

  const std::string& description() const { return description_; }

  /// Each input read once and each output written once.
  index_t least_bytes() const { return least_bytes_; }

  /// Makes every output element huge but finite: a peer may multiply the old contents by zero.
  void poison() const {
    for (const output& each : outputs_) check(cudaMemsetAsync(each.data, 0x7f, each.bytes));
  }

  /// Comes before each of Heddle's runs, untimed. A problem that works in place restores its input here.
  virtual void prepare() const {}

  /// Comes before each check. A problem whose outputs have no fixed places derives some that do here.
  virtual void summarize() const {}

  struct errors {
    double overall;  ///< ||found - expected|| / ||expected||
    double worst;    ///< of |found - expected| / |expected|, or of |found| where that is 0
  };

  /// Over the samples, unless all should be zero. If `strict`, throws if one of them is wrong.
  std::optional<errors> verify(bool strict) const {
    summarize();
    tally sums{strict};
    for (const output& each : outputs_) each.verify(sums);
    if (sums.expected == 0) return {};
    return errors{std::sqrt(sums.error / sums.expected), sums.worst};
  }

  /// A sequence that no other part of this problem uses.
  random_bits fresh_bits() { return {++seeds_used_}; }

  template <class T>
  T* add_array(device_array<T> array, index_t count) {
    least_bytes_ += count * index_t{sizeof(T)};
    arrays_.push_back(array);
    return array.get();
  }

  template <class T, class Generator>
  input<T, Generator> add_input(index_t count, Generator generator) {
    return {add_array(generate<T>(count, generator), count), generator};
  }

  template <class T>
  input<T> add_random(index_t count, float low = -1, float high = 1) {
    return add_input<T>(count, uniform{fresh_bits(), low, high});
  }

  template <class T>
  T* add_output(index_t count, std::vector<expectation> expected) {
    T* data = add_array(allocate<T>(count), count);
    outputs_.push_back({data, count * sizeof(T),
                        [data, expected = std::move(expected)](tally& sums) { compare(data, expected, sums); }});
    return data;
  }

  /// One that summarize() writes, and that does not count among the least bytes.
  double* add_summary(index_t count, std::vector<expectation> expected) {
    least_bytes_ -= count * index_t{sizeof(double)};
    return add_output<double>(count, std::move(expected));
  }

  /// An output for which `reference(position)` gives an expectation.
  template <class T, class Reference>
  T* add_sampled_output(index_t size, Reference reference, index_t samples = sample_count) {
    return add_output<T>(size, parallel_map(sample_positions(size, samples), reference));
  }

 private:
  struct tally {
    bool strict;
    double error = 0;     ///< a sum of squares
    double expected = 0;  ///< likewise
    double worst = 0;
  };

  struct output {
    void* data;
    std::size_t bytes;
    std::function<void(tally&)> verify;
  };

  template <class T>
  static void compare(const T* data, const std::vector<expectation>& expected, tally& sums) {
    const auto count = static_cast<index_t>(expected.size());
    const auto on_device = upload(expected);
    const auto found = download(generate<double>(count, read_sample<T>{data, on_device.get()}).get(), count);
    for (index_t i = 0; i < count; ++i) {
      const auto [position, value, tolerance] = expected[i];
      sums.error += (found[i] - value) * (found[i] - value);
      sums.expected += value * value;
      sums.worst = std::max(sums.worst, std::abs(found[i] - value) / (value != 0 ? std::abs(value) : 1));
      if (!sums.strict || std::abs(found[i] - value) <= tolerance) continue;
      throw std::runtime_error(concatenate("output ", position, " is ", found[i], ", not ", value));
    }
  }

  std::string description_;
  index_t least_bytes_ = 0;
  std::uint64_t seeds_used_ = 0;
  std::vector<device_array<void>> arrays_;
  std::vector<output> outputs_;
};

}  // namespace bench

#pragma once

#include <heddle/detail/triangle_update/contraction.cuh>

namespace heddle::detail {

/// Scratch that holds a matrix at one time of the backward pass, and planes at another.
template <class T>
class HEDDLE_PER_MODULE rows_or_planes {
 public:
  rows_or_planes(gpu_context& call, index_t rows, index_t columns, const plane_shape& shape, index_t channels)
      : memory_(call.scratch<T>(larger(rows * scratch_pitch<T>(columns), channels * shape.positions()))),
        as_rows{memory_.get(), rows, columns, scratch_pitch<T>(columns), 1},
        as_planes{memory_.get(), shape, channels, shape.size()} {}

 private:
  std::unique_ptr<T[], gpu_context::scratch_deleter> memory_;

 public:
  const matrix<T> as_rows;
  const planes<T> as_planes;
};

/// The forward pass's planes: the caller's, or else scratch that is yet to be filled.
template <class Arithmetic>
class HEDDLE_PER_MODULE forward_planes {
 public:
  forward_planes(gpu_context& call, const plane_shape& shape, index_t hidden, void* saved)
      : workspace_(call.scratch<char>(cublas_workspace_for(shape.n))),
        memory_(call.scratch<char>(
            saved != nullptr ? 0 : triangle_planes<Arithmetic>(nullptr, shape, hidden, true).bytes())),
        planes_(saved != nullptr ? saved : memory_.get(), shape, hidden, true) {}

  [[nodiscard]] bool is_scratch() const { return memory_ != nullptr; }
  [[nodiscard]] const triangle_planes<Arithmetic>& get() const { return planes_; }
  [[nodiscard]] void* workspace() const { return workspace_.get(); }

 private:
  std::unique_ptr<char[], gpu_context::scratch_deleter> workspace_, memory_;
  triangle_planes<Arithmetic> planes_;
};

}  // namespace heddle::detail

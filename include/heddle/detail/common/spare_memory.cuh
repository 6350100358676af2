#pragma once

#include <array>

#include <heddle/core/gpu_context.cuh>

namespace heddle::detail {

/// Several blocks of scratch for a fast path that a call can do without. They are handed back when this ends.
class HEDDLE_PER_MODULE spare_memory {
 public:
  /// Without `in_graphs`, it takes nothing from the default pool during a capture.
  spare_memory(gpu_context& call, bool in_graphs) : call_(call), in_graphs_(in_graphs) {}

  /// Null for a count of 0, and after a refusal.
  template <class T>
  T* take(index_t count) {
    return static_cast<T*>(take_bytes(count * index_t{sizeof(T)}));
  }

  /// Whether every request was granted.
  [[nodiscard]] bool is_whole() const { return !is_refused_ && call_.ok(); }

 private:
  HEDDLE_OUTLINE void* take_bytes(index_t bytes) {
    if (bytes == 0 || is_refused_) return nullptr;
    auto& block = blocks_.at(used_++);
    block = in_graphs_ ? call_.scratch<char>(bytes, /*is_required=*/false) : call_.optional_scratch<char>(bytes);
    is_refused_ = block == nullptr;
    return block.get();
  }

  gpu_context& call_;
  std::array<std::unique_ptr<char[], gpu_context::scratch_deleter>, 12> blocks_;
  int used_ = 0;
  bool in_graphs_;
  bool is_refused_ = false;
};

}  // namespace heddle::detail

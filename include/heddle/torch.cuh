#pragma once

#include <ATen/core/Tensor.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAGuard.h>
#include <c10/cuda/CUDAStream.h>

#include <array>
#include <optional>

#include <heddle/core/executor.cuh>
#include <heddle/core/numeric.cuh>
#include <heddle/core/view.cuh>

namespace heddle::detail {

struct caching_allocator {
  static void* allocate(std::size_t bytes, cudaStream_t stream) {
    return c10::cuda::CUDACachingAllocator::raw_alloc_with_stream(bytes, stream);
  }
  static void deallocate(void* pointer, std::size_t /*bytes*/, cudaStream_t /*stream*/) {
    c10::cuda::CUDACachingAllocator::raw_delete(pointer);
  }
};

/// One of dispatch's tensors, which may be absent.
struct tensor_argument {
  const at::Tensor* tensor;

  tensor_argument(const at::Tensor& given) : tensor(&given) {}
  tensor_argument(const std::optional<at::Tensor>& given) : tensor(given ? &*given : nullptr) {}
};

template <class T>
constexpr at::ScalarType dtype_of() {
  if constexpr (std::is_same_v<T, __half>) {
    return at::kHalf;
  } else if constexpr (std::is_same_v<T, __nv_bfloat16>) {
    return at::kBFloat16;
  } else {
    return c10::CppTypeToScalarType<T>::value;
  }
}

}  // namespace heddle::detail

/// The glue for a PyTorch extension. Its header, `<heddle/torch.cuh>`, is the only one that needs PyTorch, and no other
/// includes it.
namespace heddle::pytorch {

/// The dtype of tensors whose elements are T.
template <class T>
inline constexpr at::ScalarType dtype = detail::dtype_of<std::remove_const_t<T>>();

/// A view of a tensor's memory, whatever its strides. T is const for an input. Throws, with `name` in the message,
/// unless the tensor is dense and has that dtype and rank.
template <class T, int Rank>
auto view(const at::Tensor& tensor, const char* name = "a tensor") {
  TORCH_CHECK(tensor.defined() && tensor.layout() == at::kStrided && !tensor.is_nested(), "heddle: ", name,
              " must be a dense tensor");
  TORCH_CHECK(tensor.scalar_type() == dtype<T>, "heddle: ", name, " is ", tensor.scalar_type(), " but must be ",
              dtype<T>);
  TORCH_CHECK(tensor.dim() == Rank, "heddle: ", name, " is ", tensor.sizes(), " but must have ", Rank, " axes");
  TORCH_CHECK(!tensor.is_neg() && !tensor.is_conj(), "heddle: ", name, " needs resolve_neg() or resolve_conj() first");
  std::array<index_t, Rank> extents{};
  std::array<index_t, Rank> strides{};
  std::copy(tensor.sizes().begin(), tensor.sizes().end(), extents.begin());
  std::copy(tensor.strides().begin(), tensor.strides().end(), strides.begin());
  if constexpr (std::is_const_v<T>) {
    return strided_view(static_cast<T*>(tensor.const_data_ptr()), extents, strides);
  } else {
    return strided_view(static_cast<T*>(tensor.mutable_data_ptr()), extents, strides);
  }
}

/// An executor on PyTorch's current device and stream, which takes scratch from its caching allocator.
inline gpu executor() {
  static detail::caching_allocator allocator;
  return gpu(c10::cuda::getCurrentCUDAStream().stream()).with_allocator(allocator);
}

/// Calls visit(T{}) for the one of Types that the tensor holds, and throws if there is none.
template <class... Types, class Visit>
void with_dtype(const at::Tensor& tensor, Visit visit) {
  const bool found = ((tensor.scalar_type() == dtype<Types> && (visit(Types{}), true)) || ...);
  TORCH_CHECK(found, "heddle: a tensor is ", tensor.scalar_type(), " but must be one of ",
              c10::ArrayRef<at::ScalarType>({dtype<Types>...}));
}

/// Calls visit(rank), with the tensor's rank as an integral constant, and throws unless it is from Least to Most.
template <int Least, int Most = detail::max_rank, int Rank = Least, class Visit>
void with_rank(const at::Tensor& tensor, Visit visit) {
  if constexpr (Rank > Most) {
    TORCH_CHECK(false, "heddle: a tensor is ", tensor.sizes(), " but must have from ", Least, " to ", Most, " axes");
  } else if (tensor.dim() == Rank) {
    visit(std::integral_constant<int, Rank>{});
  } else {
    with_rank<Least, Most, Rank + 1>(tensor, visit);
  }
}

/// Calls `run(on, T{})` with the executor for the tensors' device, and the element type of the first tensor.
///
/// The tensors must share a device. All but the first may be `std::optional`. `on` is `cpu`, or `executor()` with that
/// device made current. Bad data that an earlier call met on that GPU is thrown first. Scratch that cannot be allocated
/// becomes PyTorch's `OutOfMemoryError`.
///
/// @tparam Types The element types to compile `run` for; with none, float, double, half and bf16. Any other throws.
template <class... Types, class Run>
void dispatch(std::initializer_list<detail::tensor_argument> tensors, Run run) {
  if constexpr (sizeof...(Types) == 0) {
    dispatch<float, double, __half, __nv_bfloat16>(tensors, run);
  } else {
    TORCH_CHECK(tensors.size() > 0 && tensors.begin()->tensor != nullptr, "heddle: dispatch needs a first tensor");
    const at::Tensor& first = *tensors.begin()->tensor;
    const at::Device device = first.device();
    TORCH_CHECK(device.is_cpu() || device.is_cuda(), "heddle: tensors must be on the CPU or a CUDA device, not on ",
                device);
    for (const auto& [other] : tensors) {
      TORCH_CHECK(other == nullptr || other->device() == device, "heddle: tensors must share a device, but are on ",
                  device, " and ", other->device());
    }
    try {
      with_dtype<Types...>(first, [&](auto element) {
        if (device.is_cpu()) {
          run(cpu{}, element);
        } else {
          const c10::cuda::CUDAGuard guard(device);
          const gpu on = executor();
          on.check();
          run(on, element);
        }
      });
    } catch (const error& failure) {
      TORCH_CHECK_WITH(OutOfMemoryError, failure.code() != errc::out_of_memory, failure.what());
      throw;
    }
  }
}

}  // namespace heddle::pytorch

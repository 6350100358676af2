#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <memory>
#include <new>

#include <heddle/core/bad_data.cuh>
#include <heddle/core/call.cuh>
#include <heddle/core/executor.cuh>

namespace heddle::detail {

/// Tells device memory from the rest. It only asks a driver that the program has already loaded: without one there is
/// no device memory, and starting one would be slow and would not survive a fork.
class driver_probe {
 public:
  driver_probe() = default;
  driver_probe(const driver_probe&) = delete;
  driver_probe& operator=(const driver_probe&) = delete;
  ~driver_probe() {
    if (driver_ != nullptr) dlclose(driver_);
  }

  [[nodiscard]] bool is_device_memory(const void* pointer) const {
    if (driver_ == nullptr) return false;
    const auto query = reinterpret_cast<decltype(&cuPointerGetAttributes)>(dlsym(driver_, "cuPointerGetAttributes"));
    unsigned type = 0;
    unsigned managed = 0;
    CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
    void* answers[] = {&type, &managed};
    return query != nullptr && query(2, attributes, answers, reinterpret_cast<CUdeviceptr>(pointer)) == CUDA_SUCCESS &&
           type == CU_MEMORYTYPE_DEVICE && managed == 0;
  }

 private:
  void* driver_ = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
};

/// A call on the CPU executor.
class cpu_context : public call {
 public:
  cpu_context(const cpu& /*on*/, const char* name) : call(name) {}

  /// Checks the arguments' memory; returns whether the call may go on.
  bool admit(std::initializer_list<argument> inputs, std::initializer_list<argument> outputs, bool in_place = false) {
    const driver_probe probe;
    const auto reaches = [&probe](const void* pointer) { return !probe.is_device_memory(pointer); };
    check_memory(inputs, outputs, in_place, reaches, " is in device memory, which the CPU cannot reach");
    return ok();
  }

  fault_sink faults(reporter call) { return {&record_, call}; }

  /// Uninitialised memory; null after a failure.
  template <class T>
  std::unique_ptr<T[]> scratch(index_t count) {
    std::unique_ptr<T[]> memory(ok() ? new (std::nothrow) T[count] : nullptr);
    if (!memory) fail(errc::out_of_memory, "cannot allocate ", count * index_t{sizeof(T)}, " bytes of scratch");
    return memory;
  }

  status outcome() {
    adopt(take_fault(record_));
    return first_failure();
  }

 private:
  std::uint64_t record_ = 0;
};

}  // namespace heddle::detail

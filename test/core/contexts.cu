#include <heddle/gather.cuh>
#include <heddle/logsumexp.cuh>

#include <future>

#include "support/cases.cuh"
#include "support/context.hpp"
#include "support/graph.hpp"

namespace test {
namespace {

/// A call that takes scratch, on memory of the context that is current when it is made.
struct long_row {
  static constexpr index_t length = 1 << 20;

  void run(const heddle::gpu& on) const { heddle::logsumexp(on, x, y, 0); }
  [[nodiscard]] verdict is_right() const { return t.matches(y, list({std::log(double{length})}), {1e-5}); }

  trial t{heddle::gpu{}};
  input_view<float, 2> x{t.input<float, 2>("x", tensor({length, 1}))};
  output_view<float, 1> y{t.output<float, 1>("y", {1})};
};

void check_scratch_and_record(const heddle::gpu& on) {
  const long_row call;
  call.run(on);
  CHECK_NOTHROW(on.wait());
  CHECK(call.is_right());
  trial t(on);
  const auto index = t.input<int, 1>("index", list({0, 2}));
  const auto inverse = t.output<int, 1>("inverse", {2});
  CHECK(reports_bad_data(on, [&] { heddle::invert_permutation(on, index, inverse); }, {"index[1]"}));
}

std::uint64_t graph_memory() {
  std::uint64_t reserved = 0;
  cuda_check(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrReservedMemCurrent, &reserved));
  return reserved;
}

}  // namespace

HEDDLE_GPU_TEST("calls go on after cudaDeviceReset", "[core][contexts]") {
  for (int round = 0; round < 2; ++round) {
    check_scratch_and_record(on);
    cuda_check(cudaDeviceReset());
    CHECK_NOTHROW(round == 0 ? on.check() : on.wait());
  }
  check_scratch_and_record(on);
}

HEDDLE_GPU_TEST("calls go on after the context of earlier ones has ended", "[core][contexts]") {
  for (int round = 0; round < 2; ++round) {
    const own_context context;
    check_scratch_and_record(on);
  }
  check_scratch_and_record(on);
}

HEDDLE_GPU_TEST("a call runs in its stream's context, and leaves the thread's as it was", "[core][contexts]") {
  CUcontext primary = current_context();
  const own_context context;
  const side_stream stream;
  const heddle::gpu side{stream.get()};
  for (CUcontext before : {CUcontext{nullptr}, primary}) {
    const long_row call;
    const auto call_from_new_thread = [&] {
      call_driver("cuCtxSetCurrent", before);
      call.run(side);
      side.wait();
      side.release_scratch();
      return current_context();
    };
    CHECK(std::async(std::launch::async, call_from_new_thread).get() == before);
    CHECK(call.is_right());
  }
}

HEDDLE_GPU_TEST("a call runs on a stream of a green context", "[core][contexts]") {
  CUdevResource multiprocessors{};
  CUdevResourceDesc description = nullptr;
  CUgreenCtx green = nullptr;
  CUstream stream = nullptr;
  call_driver<12050>("cuDeviceGetDevResource", CUdevice{0}, &multiprocessors, CU_DEV_RESOURCE_TYPE_SM);
  call_driver<12050>("cuDevResourceGenerateDesc", &description, &multiprocessors, 1U);
  call_driver<12050>("cuGreenCtxCreate", &green, description, CUdevice{0}, CU_GREEN_CTX_DEFAULT_STREAM);
  call_driver<12050>("cuGreenCtxStreamCreate", &stream, green, CU_STREAM_NON_BLOCKING, 0);
  check_scratch_and_record(heddle::gpu{stream});
  cuda_check(cudaStreamDestroy(stream));
  call_driver<12050>("cuGreenCtxDestroy", green);
}

HEDDLE_GPU_TEST("release_scratch also returns what captured calls took", "[core][graph]") {
  const long_row call;
  const side_stream stream;
  const heddle::gpu side{stream.get()};
  const captured_graph graph(stream.get(), [&] {
    call.run(side);
    side.release_scratch();
  });
  for (int replay = 0; replay < 2; ++replay) {
    graph.launch();
    side.wait();
    CHECK(call.is_right());
    CHECK(graph_memory() > 0);
    side.release_scratch();
    CHECK(graph_memory() == 0);
  }
}

TEST_CASE("a fixed_buffer hands out its memory, refuses more, and starts again", "[core][cpu]") {
  char memory[100];
  heddle::fixed_buffer buffer(memory, sizeof memory);
  void* first = buffer.allocate(30, nullptr);
  void* second = buffer.allocate(50, nullptr);
  CHECK(first == memory);
  CHECK(second == memory + 30);
  CHECK(buffer.allocate(21, nullptr) == nullptr);
  CHECK(buffer.allocate(SIZE_MAX, nullptr) == nullptr);
  buffer.deallocate(second, 50, nullptr);
  CHECK(buffer.allocate(60, nullptr) == second);
  buffer.deallocate(first, 30, nullptr);
  CHECK(buffer.allocate(11, nullptr) == nullptr);
  CHECK(buffer.peak_bytes() == 90);
  buffer.deallocate(second, 60, nullptr);
  CHECK(buffer.allocate(100, nullptr) == memory);
}

}  // namespace test

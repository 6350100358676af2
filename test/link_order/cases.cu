#include "link_order/builds.cuh"
#include "reference/primitives.hpp"
#include "support/graph.hpp"

namespace test {
namespace {

int ptx_version_of(const void* kernel) {
  cudaFuncAttributes attributes{};
  cuda_check(cudaFuncGetAttributes(&attributes, kernel));
  return attributes.ptxVersion;
}

void require_ampere() {
  int generation = 0;
  cuda_check(cudaDeviceGetAttribute(&generation, cudaDevAttrComputeCapabilityMajor, 0));
  if (generation < 8) SKIP("this GPU cannot run PTX for compute_80");
}

/// Has `run` call two primitives of a build, on the executor of the default stream. One sorts and takes scratch.
void check_calls(const build& each, const std::function<void(const action&)>& run) {
  const heddle::gpu on;
  trial t(on);
  const gated_problem<bfloat16> p(t, t.uniform({131, 128}), 72);
  const auto x = t.input<float, 1>("x", t.uniform({20000}));
  const auto index = t.input<int, 1>("index", t.integers({20000}, 0, 99));
  const auto sums = t.in_out<float, 1>("sums", tensor({100}));
  run([&] {
    each.apply(on, p);
    each.scatter(on, x, index, sums);
  });
  CHECK(p.matches());
  CHECK(t.matches(sums, reference::scatter_add(t.given(x), t.given(index), t.given(sums), 0, roundoff<float>)));
}

}  // namespace

HEDDLE_GPU_TEST("files built for different architectures launch their own kernels", "[link_order]") {
  require_ampere();
  CHECK(ptx_version_of(portable_build().own_kernel) == 80);

  for (const build& each : {native_build(), portable_build()}) {
    const int version = ptx_version_of(each.own_kernel);
    CAPTURE(version);
    trial t(on);
    const gated_problem<bfloat16> p(t, t.uniform({131, 128}), 72);
    const side_stream stream;
    const captured_graph graph(stream.get(), [&] { each.apply(heddle::gpu{stream.get()}, p); });
    CHECK(ptx_version_of(graph.only_kernel()) == version);
    graph.launch();
    CHECK(p.matches());
  }
}

HEDDLE_GPU_TEST("a shared library launches through its own runtime", "[link_order]") {
  require_ampere();
  for (const build& each : {native_build(), shared_build()}) check_calls(each, [](const action& calls) { calls(); });
}

HEDDLE_GPU_TEST("a launch that fails in a shared library leaves no error in either runtime", "[link_order]") {
  require_ampere();
  trial t(on);
  const gated_problem<bfloat16> p(t, t.uniform({131, 128}), 72);
  const build library = shared_build();
  library.apply(on, p);

  // The legacy stream takes no work during this capture.
  cuda_check(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
  CHECK(throws([&] { library.apply(heddle::gpu{cudaStreamLegacy}, p); }, heddle::errc::cuda_failure, {"gated_linear"}));
  CHECK(library.last_error() == cudaSuccess);
  CHECK(cudaPeekAtLastError() == cudaSuccess);
  cudaGraph_t graph = nullptr;
  CHECK(cudaStreamEndCapture(cudaStreamPerThread, &graph) == cudaErrorStreamCaptureInvalidated);
  static_cast<void>(cudaGetLastError());
}

HEDDLE_GPU_TEST("the default stream is that of the calling file", "[link_order]") {
  require_ampere();
  for (const build& each : {portable_build(), shared_build()}) {
    // Any work on the legacy stream would break this capture.
    check_calls(each, [](const action& calls) {
      const captured_graph graph(cudaStreamPerThread, calls);
      graph.launch();
      cuda_check(cudaStreamSynchronize(cudaStreamPerThread));
    });
  }
}

}  // namespace test

#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

#include "support/buffer.hpp"

namespace test {

/// What `enqueue` puts on a stream, captured in CUDA's strictest mode, in which any synchronisation is an error.
class captured_graph {
 public:
  captured_graph(cudaStream_t stream, const std::function<void()>& enqueue) : stream_(stream) {
    cudaGraph_t graph = nullptr;
    cuda_check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    try {
      enqueue();
    } catch (...) {
      // A capture left open would fail every later case.
      if (cudaStreamEndCapture(stream, &graph) == cudaSuccess) cudaGraphDestroy(graph);
      throw;
    }
    cuda_check(cudaStreamEndCapture(stream, &graph));
    graph_.reset(graph, cudaGraphDestroy);
    cudaGraphExec_t executable = nullptr;
    cuda_check(cudaGraphInstantiate(&executable, graph, 0));
    executable_.reset(executable, cudaGraphExecDestroy);
  }

  void launch() const { cuda_check(cudaGraphLaunch(executable_.get(), stream_)); }

  /// Launches, each after `before()` and followed by `after()`: a second instance of the graph, a clone, a graph that
  /// has it as a child, and one that has it as the body of a conditional node.
  void launch_derived(const std::function<void()>& before, const std::function<void()>& after) const {
    const auto run = [&](cudaGraph_t graph) {
      cudaGraphExec_t executable = nullptr;
      cuda_check(cudaGraphInstantiate(&executable, graph, 0));
      const std::shared_ptr<CUgraphExec_st> owner(executable, cudaGraphExecDestroy);
      before();
      cuda_check(cudaGraphLaunch(executable, stream_));
      after();
    };
    run(graph_.get());
    cudaGraph_t graphs[3] = {};
    cudaGraphNode_t child = nullptr;
    cuda_check(cudaGraphClone(&graphs[0], graph_.get()));
    cuda_check(cudaGraphCreate(&graphs[1], 0));
    cuda_check(cudaGraphAddChildGraphNode(&child, graphs[1], nullptr, 0, graph_.get()));
    cuda_check(cudaGraphCreate(&graphs[2], 0));
    cuda_check(cudaGraphAddChildGraphNode(&child, add_true_branch(graphs[2]), nullptr, 0, graph_.get()));
    for (cudaGraph_t each : graphs) {
      const std::shared_ptr<CUgraph_st> owner(each, cudaGraphDestroy);
      run(each);
    }
  }

  /// The kernel of a graph that must hold one launch and nothing else.
  [[nodiscard]] const void* only_kernel() const {
    std::size_t count = 0;
    cuda_check(cudaGraphGetNodes(graph_.get(), nullptr, &count));
    if (count != 1) throw std::runtime_error("the graph has " + std::to_string(count) + " nodes");
    cudaGraphNode_t node = nullptr;
    cuda_check(cudaGraphGetNodes(graph_.get(), &node, &count));
    cudaKernelNodeParams parameters{};
    cuda_check(cudaGraphKernelNodeGetParams(node, &parameters));
    return parameters.func;
  }

 private:
  /// Returns the body of a new conditional node whose condition holds.
  static cudaGraph_t add_true_branch(cudaGraph_t graph) {
    cudaGraphNodeParams parameters{};
    parameters.type = cudaGraphNodeTypeConditional;
    parameters.conditional.type = cudaGraphCondTypeIf;
    parameters.conditional.size = 1;
    cuda_check(cudaGraphConditionalHandleCreate(&parameters.conditional.handle, graph, 1, cudaGraphCondAssignDefault));
    cudaGraphNode_t node = nullptr;
#if CUDART_VERSION >= 13000
    cuda_check(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &parameters));
#else
    cuda_check(cudaGraphAddNode(&node, graph, nullptr, 0, &parameters));
#endif
    return parameters.conditional.phGraph_out[0];
  }

  cudaStream_t stream_;
  std::shared_ptr<CUgraph_st> graph_;
  std::shared_ptr<CUgraphExec_st> executable_;
};

}  // namespace test

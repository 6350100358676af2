option(HEDDLE_BENCH_TILES "Also time explicit tiles, as <id>/heddle_tile_AxB (slow to compile)" OFF)

find_package(Threads REQUIRED)
heddle_allow_quick_build(0)

add_executable(heddle_bench)
heddle_add_unit(heddle_bench triangle triangle_update.cu)
heddle_add_unit(heddle_bench layers gemm.cu gated_linear.cu)
heddle_add_unit(heddle_bench sparse spmm.cu spmm_shapes.cu graph_attention.cu scatter_add.cu)
heddle_add_unit(heddle_bench points cholesky.cu gaussian_mixture.cu pairwise_distance.cu pairwise_reduce.cu
                nearest_neighbors.cu)
heddle_add_unit(heddle_bench rows ceiling.cu gather.cu logsumexp.cu softmax.cu radius_neighbors.cu)
file(GLOB sources CONFIGURE_DEPENDS peers/*.cu support/*.cu)
heddle_add_unit(heddle_bench peers ${sources})
heddle_add_unit(heddle_bench main main.cpp support/figures.cpp support/reporters.cpp)

# Workloads on graph files take the examples' reader. The others need none of its libraries.
if(HEDDLE_BUILD_EXAMPLES OR heddle_reader_libraries_found)
  heddle_provide_reader_libraries()
  foreach(reader IN ITEMS graph matrix_market memory table table_columns text)
    target_sources(heddle_bench PRIVATE "${PROJECT_SOURCE_DIR}/examples/support/${reader}.cpp")
  endforeach()
  target_link_libraries(heddle_bench PRIVATE heddle_reader_libraries)
  target_compile_definitions(heddle_bench PRIVATE HEDDLE_BENCH_READS_GRAPHS)
endif()

# Both folders have a support/device.cuh, so the order matters.
target_include_directories(heddle_bench PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}/examples")
target_compile_definitions(heddle_bench PRIVATE $<$<BOOL:${HEDDLE_BENCH_TILES}>:HEDDLE_BENCH_TILES>)
target_link_libraries(heddle_bench PRIVATE heddle::heddle heddle::cublas heddle_warnings benchmark::benchmark
                                           CUDA::cublas CUDA::cusolver CUDA::cusparse Threads::Threads)

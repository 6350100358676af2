heddle_allow_quick_build(1)

# Readers, writers and made-up inputs: plain C++ that knows nothing of CUDA.
add_library(
  heddle_example_support STATIC
  support/classifier.cpp
  support/clusters.cpp
  support/command_line.cpp
  support/filter_bank.cpp
  support/graph.cpp
  support/image.cpp
  support/matrix.cpp
  support/matrix_market.cpp
  support/memory.cpp
  support/mixture_input.cpp
  support/mixture_picture.cpp
  support/mixture_report.cpp
  support/node_data.cpp
  support/point_input.cpp
  support/structure.cpp
  support/synthetic.cpp
  support/table.cpp
  support/table_columns.cpp
  support/text.cpp)
target_include_directories(heddle_example_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(heddle_example_support PUBLIC heddle_reader_libraries
                      PRIVATE CLI11::CLI11 gemmi::gemmi stb::stb heddle_warnings)

# Optimising CLI11 and gemmi takes far longer than any run that it would shorten.
set_source_files_properties(support/command_line.cpp support/structure.cpp PROPERTIES COMPILE_OPTIONS -O0)

set(heddle_examples attention contact_map custom_kernel gaussian_mixture gcn gemm k_means triangle_update vecchia)
set(heddle_examples ${heddle_examples} PARENT_SCOPE)
foreach(example IN LISTS heddle_examples)
  add_executable(${example} ${example}.cu)
  target_link_libraries(${example} PRIVATE heddle::heddle heddle_example_support heddle_warnings)
  target_compile_options(${example} PRIVATE --extended-lambda)
endforeach()
target_link_libraries(triangle_update PRIVATE heddle::cublas)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(MPI_FOUND)
  add_executable(gaussian_mixture_mpi mpi/gaussian_mixture_mpi.cu)
  target_link_libraries(gaussian_mixture_mpi PRIVATE heddle::heddle heddle_example_support heddle_warnings MPI::MPI_CXX)
endif()

cmake_minimum_required(VERSION 3.25)

if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  include(cmake/defaults.cmake)
endif()

file(STRINGS include/heddle/version.cuh heddle_version REGEX "define HEDDLE_VERSION_")
list(TRANSFORM heddle_version REPLACE ".* " "")
list(JOIN heddle_version . heddle_version)
project(heddle VERSION ${heddle_version} DESCRIPTION "CUDA primitives that CUB and Thrust lack" LANGUAGES CXX CUDA)

find_package(CUDAToolkit REQUIRED)

add_library(heddle INTERFACE)
add_library(heddle::heddle ALIAS heddle)
target_compile_features(heddle INTERFACE cxx_std_17 cuda_std_17)
target_include_directories(heddle INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>")

# For <heddle/triangle_update.cuh>, the only header that needs a library.
add_library(heddle_cublas INTERFACE)
add_library(heddle::cublas ALIAS heddle_cublas)
set_target_properties(heddle_cublas PROPERTIES EXPORT_NAME cublas)
target_link_libraries(heddle_cublas INTERFACE heddle CUDA::cublasLt)

# A project that takes Heddle in by add_subdirectory or FetchContent gets the two targets above and nothing else.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

include(cmake/dependencies.cmake)
include(cmake/units.cmake)

# A part is on by default when its dependencies are installed. Turning one on downloads those that are not.
option(HEDDLE_BUILD_EXAMPLES "Build the examples (CLI11, gemmi, stb, Abseil, zlib, ICU, libcsv)" ${heddle_example_dependencies_found})
option(HEDDLE_BUILD_TESTS "Build the tests (Catch2 v3)" ${Catch2_FOUND})
option(HEDDLE_BUILD_BENCHMARKS "Build the benchmarks (Google Benchmark)" ${benchmark_FOUND})
option(HEDDLE_WARNINGS_AS_ERRORS "Fail the build on any compiler warning" OFF)
option(HEDDLE_QUICK_BUILD "Do not optimise the kernels of examples, tests and benchmarks (CUDA 12.9 or later)" OFF)
message(STATUS "Heddle: examples ${HEDDLE_BUILD_EXAMPLES}, tests ${HEDDLE_BUILD_TESTS}, "
               "benchmarks ${HEDDLE_BUILD_BENCHMARKS}, CUDA architectures ${CMAKE_CUDA_ARCHITECTURES}")

add_library(heddle_warnings INTERFACE)
target_compile_options(heddle_warnings INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra>"
                                                 "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra>")
if(HEDDLE_WARNINGS_AS_ERRORS)
  target_compile_options(heddle_warnings INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:-Werror>"
                                                   "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
endif()

option(HEDDLE_SANITIZE "Build host code with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
if(HEDDLE_SANITIZE)
  set(sanitizers -fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${sanitizers}>"
                      "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=$<JOIN:${sanitizers},$<COMMA>>>")
  add_link_options(${sanitizers})
endif()

if(HEDDLE_BUILD_EXAMPLES)
  heddle_provide_example_dependencies()
  add_subdirectory(examples)
endif()

if(HEDDLE_BUILD_TESTS)
  heddle_provide_catch2()
  enable_testing()
  add_subdirectory(test)
  if(HEDDLE_BUILD_EXAMPLES)
    add_subdirectory(test/examples)
  endif()
endif()

if(HEDDLE_BUILD_BENCHMARKS)
  heddle_provide_benchmark()
  add_subdirectory(bench)
endif()

include(cmake/install.cmake)
include(cmake/lint.cmake)

find_package(Threads REQUIRED)
heddle_allow_quick_build(1)

# Gives a target the include path, libraries and flags of the suite.
function(heddle_configure_test_target target)
  target_include_directories(${target} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(${target} PRIVATE heddle::cublas heddle_warnings CUDA::cudart_static Catch2::Catch2WithMain
                                          Threads::Threads)
endfunction()

add_library(heddle_test_support OBJECT)
file(GLOB sources CONFIGURE_DEPENDS support/*.cpp reference/*.cpp)
heddle_add_unit(heddle_test_support host_support ${sources})
file(GLOB sources CONFIGURE_DEPENDS support/*.cu)
heddle_add_unit(heddle_test_support device_support ${sources})
heddle_configure_test_target(heddle_test_support)
target_compile_definitions(heddle_test_support
                           PRIVATE "HEDDLE_DEFAULT_DATA_DIR=\"${PROJECT_SOURCE_DIR}/../shared/data\"")

add_executable(heddle_tests $<TARGET_OBJECTS:heddle_test_support>)
heddle_configure_test_target(heddle_tests)

set_source_files_properties(
  strict_flags/calls.cu
  PROPERTIES COMPILE_OPTIONS -Xcompiler=-fno-exceptions
             COMPILE_DEFINITIONS "__CUDA_NO_HALF_OPERATORS__;__CUDA_NO_HALF_CONVERSIONS__;__CUDA_NO_HALF2_OPERATORS__;\
__CUDA_NO_BFLOAT16_CONVERSIONS__;__CUDA_NO_BFLOAT16_OPERATORS__;__CUDA_NO_BFLOAT162_OPERATORS__")

# The snippets of the manual and of the headers' comments must compile, and the tutorial's are run.
include("${PROJECT_SOURCE_DIR}/cmake/snippets.cmake")
set(snippets "${CMAKE_CURRENT_BINARY_DIR}/snippets")
set(text "#include \"docs/contexts.cuh\"\n")
file(GLOB pages CONFIGURE_DEPENDS ../*.md ../docs/*.md)
foreach(page IN LISTS pages)
  heddle_extract_snippets("${page}" "${snippets}/manual")
  cmake_path(GET page STEM name)
  string(TOLOWER "#include <manual/${name}.cuh>\n" line)
  string(APPEND text "${line}")
endforeach()
file(CONFIGURE OUTPUT snippets/all.cu CONTENT "${text}")
set(code "")
file(GLOB headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/include" ../include/heddle/*/*.cuh)
foreach(header IN LISTS headers)
  heddle_extract_header_snippets(${header})
endforeach()
file(CONFIGURE OUTPUT snippets/headers.cu CONTENT "@code@" @ONLY)
add_library(heddle_snippets OBJECT EXCLUDE_FROM_ALL "${snippets}/all.cu" "${snippets}/headers.cu")
target_include_directories(heddle_snippets PRIVATE . "${snippets}")
target_link_libraries(heddle_snippets PRIVATE heddle::cublas)
# A snippet may leave a variable unused. None is run, and the tests compile the same kernels.
target_compile_options(heddle_snippets PRIVATE --extended-lambda -w -fdevice-syntax-only -Xcompiler=-O0)
add_test(NAME snippets_compile COMMAND "${CMAKE_COMMAND}" --build "${CMAKE_BINARY_DIR}" --config $<CONFIG> --target
                                       heddle_snippets)
set_tests_properties(snippets_compile PROPERTIES RESOURCE_LOCK build_folder)

# Folders that call the same kernels share a unit. The longest to compile come first. The front end of CUDA 13.0 loops
# for ever on csr_format, scatter_add and sparse as one unit, so those are two.
target_include_directories(heddle_tests SYSTEM PRIVATE "${snippets}")
target_compile_options(heddle_tests PRIVATE --extended-lambda)
if(NOT HEDDLE_QUICK_BUILD)
  target_compile_options(heddle_tests PRIVATE --split-compile=0)  # a large unit then uses every core
endif()
foreach(unit sparse graph_attention fold_edges triangle_update triangle_update_backward gated_linear gated_linear_backward tensor_cores cholesky+gaussian_mixture pairwise_distance gather+core
             scatter_add+csr_format logsumexp nearest_neighbors_backward radius_neighbors+spatial_index block+warp+thread+docs)
  string(REPLACE + ";" patterns ${unit})
  list(TRANSFORM patterns APPEND /*.cu)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  heddle_add_unit(heddle_tests ${unit} ${sources})
endforeach()

target_sources(heddle_tests PRIVATE strict_flags/calls.cu strict_flags/results.cu)

# Catch2's exit code cannot tell a skip from four failures, but its summary can.
set(skipped "cases:.[0-9]+...[0-9]+.skipped")
catch_discover_tests(heddle_tests PROPERTIES SKIP_REGULAR_EXPRESSION "${skipped}")

# One source file is built for two architectures, and the objects are linked in both orders. It is also built as a
# shared library.
add_library(heddle_link_order OBJECT link_order/cases.cu)
heddle_configure_test_target(heddle_link_order)
add_library(heddle_native_call OBJECT link_order/call.cu)
add_library(heddle_portable_call OBJECT link_order/call.cu)
add_library(heddle_shared_call SHARED link_order/call.cu)
foreach(build native portable shared)
  heddle_configure_test_target(heddle_${build}_call)
  target_compile_definitions(heddle_${build}_call PRIVATE HEDDLE_BUILD_NAME=${build}_build)
endforeach()
foreach(build portable shared)
  set_target_properties(heddle_${build}_call PROPERTIES CUDA_ARCHITECTURES 80-virtual)
  target_compile_options(heddle_${build}_call PRIVATE --default-stream=per-thread)
endforeach()
set_target_properties(heddle_shared_call PROPERTIES CUDA_RUNTIME_LIBRARY Static)
target_compile_options(heddle_shared_call PRIVATE -Xcompiler=-O2,-fno-inline)

function(heddle_add_link_order first second)
  set(program heddle_${first}_first)
  add_executable(${program} $<TARGET_OBJECTS:heddle_${first}_call> $<TARGET_OBJECTS:heddle_${second}_call>
                            $<TARGET_OBJECTS:heddle_link_order> $<TARGET_OBJECTS:heddle_test_support>)
  heddle_configure_test_target(${program})
  target_link_libraries(${program} PRIVATE heddle_shared_call)
  add_test(NAME link_order_${first}_first COMMAND ${program})
  set_tests_properties(link_order_${first}_first PROPERTIES SKIP_REGULAR_EXPRESSION "${skipped}")
endfunction()
heddle_add_link_order(native portable)
heddle_add_link_order(portable native)

# One source file is compiled for sm_80 and for sm_90, and both are optimised together at link time, for sm_90.
foreach(part 80 90 cases)
  set(target heddle_link_time_${part})
  if(part STREQUAL cases)
    add_library(${target} OBJECT link_time/cases.cu)
    target_compile_options(${target} PRIVATE -gencode=arch=compute_90,code=lto_90)
  else()
    add_library(${target} OBJECT link_time/call.cu)
    target_compile_options(${target} PRIVATE -gencode=arch=compute_${part},code=lto_${part})
    target_compile_definitions(${target} PRIVATE HEDDLE_BUILD_NAME=invert_${part})
  endif()
  heddle_configure_test_target(${target})
  set_target_properties(${target} PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_ARCHITECTURES OFF)
  list(APPEND link_time_objects $<TARGET_OBJECTS:${target}>)
endforeach()
if(EXISTS "${CUDAToolkit_BIN_DIR}/../nvvm/lib64")
  add_executable(heddle_link_time ${link_time_objects} $<TARGET_OBJECTS:heddle_test_support>)
  heddle_configure_test_target(heddle_link_time)
  set_target_properties(heddle_link_time PROPERTIES CUDA_SEPARABLE_COMPILATION ON CUDA_RESOLVE_DEVICE_SYMBOLS ON
                                                    CUDA_ARCHITECTURES OFF)
  target_link_options(heddle_link_time PRIVATE "$<DEVICE_LINK:-dlto;-arch=sm_90>")
  add_test(NAME link_time COMMAND heddle_link_time)
  set_tests_properties(link_time PROPERTIES SKIP_REGULAR_EXPRESSION "${skipped}")
else()
  message(STATUS "Heddle: the test link_time is left out, since nvlink needs the toolkit's nvvm/lib64")
endif()

# Each of these files must fail to compile, with the messages that its first lines give.
file(GLOB misuses CONFIGURE_DEPENDS compile_errors/*.cu)
foreach(source IN LISTS misuses)
  cmake_path(GET source STEM name)
  add_library(heddle_${name} OBJECT EXCLUDE_FROM_ALL "${source}")
  target_link_libraries(heddle_${name} PRIVATE heddle::heddle)
  target_compile_options(heddle_${name} PRIVATE --extended-lambda)
  add_test(NAME compile_error_${name}
           COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${source}" "-DBUILD=${CMAKE_BINARY_DIR}" -DCONFIG=$<CONFIG>
                   -DTARGET=heddle_${name} -P "${PROJECT_SOURCE_DIR}/cmake/expect_errors.cmake")
  set_tests_properties(compile_error_${name} PROPERTIES RESOURCE_LOCK build_folder LABELS compile_errors)
endforeach()

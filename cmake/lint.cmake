# Two targets outside the default build:
#   heddle_headers  compiles each public header alone;
#   heddle_tidy     runs clang-tidy on the library and on every source of every part that is turned on.

file(GLOB_RECURSE heddle_headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}/include" include/*.cuh)
list(REMOVE_ITEM heddle_headers heddle/torch.cuh)  # `scripts/dev pytorch` checks it

# Writes lint/<name>.cu, which only includes the given headers, and sets `source` to its path.
function(heddle_write_includer name)
  list(TRANSFORM ARGN REPLACE ".+" "#include <\\0>\n" OUTPUT_VARIABLE lines)
  list(JOIN lines "" text)
  file(CONFIGURE OUTPUT lint/${name}.cu CONTENT "${text}")
  set(source "${PROJECT_BINARY_DIR}/lint/${name}.cu" PARENT_SCOPE)
endfunction()

add_library(heddle_headers OBJECT EXCLUDE_FROM_ALL)
target_link_libraries(heddle_headers PRIVATE heddle::cublas heddle_warnings)
# A missing include shows in the first of nvcc's three parses, and PTX needs no other.
set_target_properties(heddle_headers PROPERTIES CUDA_PTX_COMPILATION ON CUDA_ARCHITECTURES 90a-virtual)
foreach(header IN LISTS heddle_headers)
  if(NOT header MATCHES "^heddle/(arch|detail)/")
    heddle_write_includer(${header} ${header})
    target_sources(heddle_headers PRIVATE "${source}")
  endif()
endforeach()

# Releases before 22 cannot parse the headers of CUDA 13.
find_program(HEDDLE_CLANG_TIDY NAMES clang-tidy-22 clang-tidy HINTS "${PROJECT_SOURCE_DIR}/.deps/bin")
if(NOT HEDDLE_CLANG_TIDY)
  return()
endif()

add_custom_target(heddle_tidy)
file(GLOB_RECURSE heddle_tidy_inputs include/*.cuh examples/*.hpp examples/*.cuh test/*.hpp test/*.cuh bench/*.hpp
     bench/*.cuh)
string(REGEX REPLACE "[][+.*?^$()|]" "\\\\\\0" heddle_root_pattern "${PROJECT_SOURCE_DIR}")

# Checks `source` with the include path and definitions of `target`; further arguments are compiler flags. clang cannot
# read nvcc's command lines, so they are rebuilt here rather than taken from compile_commands.json.
function(heddle_tidy_source target source)
  set(includes "$<FILTER:$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>,EXCLUDE,^/usr/include$>")
  set(foreign "$<FILTER:${includes},EXCLUDE,^${heddle_root_pattern}(/(include|examples|test|bench).*)?$>")
  set(definitions "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
  set(flags -std=c++17 ${ARGN})
  if(source MATCHES "\\.cu$")
    list(APPEND flags -xcuda --cuda-gpu-arch=sm_90a -Wno-unknown-cuda-version "--cuda-path=${CUDAToolkit_BIN_DIR}/.."
         "-isystem${CUDAToolkit_BIN_DIR}/../include/cccl" -include "${PROJECT_SOURCE_DIR}/cmake/clang_cuda.cuh")
  endif()
  file(RELATIVE_PATH name "${PROJECT_SOURCE_DIR}" "${source}")
  string(MAKE_C_IDENTIFIER "${name}${ARGN}" stamp)
  if(stamp IN_LIST heddle_tidy_stamps)
    return()
  endif()
  add_custom_command(
    OUTPUT lint/${stamp}
    COMMAND "${HEDDLE_CLANG_TIDY}" --quiet "--config-file=${PROJECT_SOURCE_DIR}/.clang-tidy" "${source}" -- ${flags}
            "$<$<BOOL:${includes}>:-I$<JOIN:${includes},;-I>>"
            "$<$<BOOL:${foreign}>:-isystem$<JOIN:${foreign},;-isystem>>"
            "$<$<BOOL:${definitions}>:-D$<JOIN:${definitions},;-D>>"
    COMMAND "${CMAKE_COMMAND}" -E touch lint/${stamp}
    DEPENDS "${source}" .clang-tidy cmake/clang_cuda.cuh ${heddle_tidy_inputs}
    COMMENT "clang-tidy ${name} ${ARGN}"
    COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(heddle_tidy PRIVATE "${PROJECT_BINARY_DIR}/lint/${stamp}")
  set(heddle_tidy_stamps ${heddle_tidy_stamps} ${stamp} PARENT_SCOPE)
endfunction()

# The host pass also sees device code, except what is behind __CUDA_ARCH__, which only the library tests for.
heddle_write_includer(library ${heddle_headers})
heddle_tidy_source(heddle_headers "${source}" --cuda-host-only)
heddle_tidy_source(heddle_headers "${source}" --cuda-device-only)

# What the scripts compile, and no target does. The toolchains' files are checked as one.
file(GLOB heddle_calls CONFIGURE_DEPENDS test/toolchains/*.cu)
list(TRANSFORM heddle_calls REPLACE ".+" "#include \"\\0\"  // NOLINT(bugprone-suspicious-include)\n")
list(JOIN heddle_calls "" heddle_calls)
file(CONFIGURE OUTPUT lint/toolchains.cu CONTENT "${heddle_calls}")
heddle_tidy_source(heddle_headers "${PROJECT_BINARY_DIR}/lint/toolchains.cu" --cuda-host-only)
heddle_tidy_source(heddle_headers "${PROJECT_SOURCE_DIR}/test/consumer/main.cu" --cuda-host-only)
heddle_tidy_source(heddle_headers "${PROJECT_SOURCE_DIR}/test/consumer/cublas.cpp")
heddle_tidy_source(heddle_headers "${PROJECT_SOURCE_DIR}/test/fuzz/readers.cpp" "-I${PROJECT_SOURCE_DIR}/examples")

get_directory_property(directories SUBDIRECTORIES)
list(FILTER directories INCLUDE REGEX "^${heddle_root_pattern}/(examples|test|bench)")
while(directories)
  list(POP_FRONT directories directory)
  get_directory_property(children DIRECTORY "${directory}" SUBDIRECTORIES)
  get_directory_property(targets DIRECTORY "${directory}" BUILDSYSTEM_TARGETS)
  list(APPEND directories ${children})
  foreach(target IN LISTS targets)
    # Targets outside the default build include those that are meant not to compile.
    get_target_property(excluded ${target} EXCLUDE_FROM_ALL)
    get_target_property(sources ${target} SOURCES)
    foreach(source IN LISTS sources)
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY "${directory}" NORMALIZE)
      if(NOT excluded AND source MATCHES "\\.cu$")
        heddle_tidy_source(${target} "${source}" --cuda-host-only)
      elseif(NOT excluded AND source MATCHES "\\.cpp$")
        heddle_tidy_source(${target} "${source}")
      endif()
    endforeach()
  endforeach()
endwhile()

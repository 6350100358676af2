# What the examples, tests and benchmarks depend on. Including this file only looks for installed copies; the
# heddle_provide_* macros download a pinned release of each that was not found, except zlib and ICU.

include(FetchContent)

list(APPEND CMAKE_PREFIX_PATH "${PROJECT_SOURCE_DIR}/.deps")  # where scripts/dev puts conda-forge's packages

find_package(Catch2 3.4 CONFIG QUIET)
find_package(CLI11 2.1 CONFIG QUIET)
find_path(HEDDLE_STB_INCLUDE_DIR stb_image_write.h PATH_SUFFIXES stb)
find_package(absl CONFIG QUIET)
find_package(ZLIB QUIET)
find_package(ICU QUIET COMPONENTS uc)
find_path(HEDDLE_CSV_INCLUDE_DIR csv.h)
find_library(HEDDLE_CSV_LIBRARY csv)

set(heddle_reader_libraries_found OFF)
if(absl_FOUND AND ZLIB_FOUND AND ICU_FOUND AND HEDDLE_CSV_INCLUDE_DIR AND HEDDLE_CSV_LIBRARY)
  set(heddle_reader_libraries_found ON)
  find_package(benchmark 1.7 CONFIG QUIET)  # turns the benchmarks on, and they read graphs with those libraries
endif()

# gemmi is header-only up to 0.5; later releases move its readers into a library.
function(heddle_is_header_only_gemmi result directory)
  file(STRINGS "${directory}/gemmi/version.hpp" version REGEX "define GEMMI_VERSION \"0\\.5\\.")
  if(NOT version)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_path(HEDDLE_GEMMI_INCLUDE_DIR gemmi/version.hpp VALIDATOR heddle_is_header_only_gemmi)

set(heddle_example_dependencies_found OFF)
if(CLI11_FOUND AND HEDDLE_STB_INCLUDE_DIR AND HEDDLE_GEMMI_INCLUDE_DIR AND heddle_reader_libraries_found)
  set(heddle_example_dependencies_found ON)
endif()

# Downloads one revision of a GitHub repository. Further arguments go to FetchContent_Declare.
macro(heddle_fetch name repository revision)
  message(STATUS "Heddle: ${name} is not installed; fetching ${repository} at ${revision}")
  FetchContent_Declare(${name} URL https://github.com/${repository}/archive/${revision}.tar.gz SYSTEM ${ARGN})
  FetchContent_MakeAvailable(${name})
endmacro()

# Defines `name::name` for a header-only library, from `installed` if that was found, or else from a download.
function(heddle_provide_headers name installed repository revision subdirectory)
  set(directory "${installed}")
  if(NOT installed)
    # A SOURCE_SUBDIR with no CMakeLists.txt keeps the library's own build out of ours.
    heddle_fetch(${name} ${repository} ${revision} SOURCE_SUBDIR ${subdirectory})
    FetchContent_GetProperties(${name} SOURCE_DIR source)
    set(directory "${source}/${subdirectory}")
  endif()
  add_library(${name}::${name} INTERFACE IMPORTED)
  target_include_directories(${name}::${name} INTERFACE "${directory}")
endfunction()

# Defines `heddle_reader_libraries`, which the examples and the benchmarks read files with.
macro(heddle_provide_reader_libraries)
  if(NOT TARGET heddle_reader_libraries)
    find_package(ZLIB REQUIRED)
    find_package(ICU REQUIRED COMPONENTS uc)
    if(NOT absl_FOUND)
      set(ABSL_PROPAGATE_CXX_STD ON)
      heddle_fetch(absl abseil/abseil-cpp 20220623.1)
    endif()
    add_library(heddle_reader_libraries INTERFACE)
    target_link_libraries(heddle_reader_libraries INTERFACE absl::algorithm_container absl::strings ZLIB::ZLIB ICU::uc)
    if(HEDDLE_CSV_INCLUDE_DIR AND HEDDLE_CSV_LIBRARY)
      target_include_directories(heddle_reader_libraries SYSTEM INTERFACE "${HEDDLE_CSV_INCLUDE_DIR}")
      target_link_libraries(heddle_reader_libraries INTERFACE "${HEDDLE_CSV_LIBRARY}")
    else()
      enable_language(C)
      heddle_provide_headers(libcsv "" rgamble/libcsv 01384df6b0b4d2245ccb41b37c0d7c8748c3cd59 .)
      FetchContent_GetProperties(libcsv SOURCE_DIR libcsv_source)
      add_library(heddle_libcsv STATIC "${libcsv_source}/libcsv.c")
      target_link_libraries(heddle_reader_libraries INTERFACE libcsv::libcsv heddle_libcsv)
    endif()
  endif()
endmacro()

macro(heddle_provide_example_dependencies)
  heddle_provide_reader_libraries()
  if(NOT CLI11_FOUND)
    heddle_provide_headers(CLI11 "" CLIUtils/CLI11 v2.1.2 include)
  endif()
  heddle_provide_headers(gemmi "${HEDDLE_GEMMI_INCLUDE_DIR}" project-gemmi/gemmi v0.5.7 include)
  heddle_provide_headers(stb "${HEDDLE_STB_INCLUDE_DIR}" nothings/stb 5736b15f7ea0ffb08dd38af21067c314d6a3aae9 .)
endmacro()

macro(heddle_provide_catch2)
  if(NOT Catch2_FOUND)
    heddle_fetch(Catch2 catchorg/Catch2 v3.5.4)
    list(APPEND CMAKE_MODULE_PATH "${catch2_SOURCE_DIR}/extras")
  endif()
  include(Catch)
endmacro()

macro(heddle_provide_benchmark)
  heddle_provide_reader_libraries()
  find_package(benchmark 1.7 CONFIG QUIET)
  if(NOT benchmark_FOUND)
    set(BENCHMARK_ENABLE_TESTING OFF)
    set(BENCHMARK_ENABLE_INSTALL OFF)
    set(BENCHMARK_ENABLE_WERROR OFF)
    heddle_fetch(benchmark google/benchmark v1.7.1)
  endif()
endmacro()

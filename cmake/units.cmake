# Compiles the given sources of a target as one translation unit, <name>.cu or <name>.cpp. Kernels have internal linkage,
# so this is what lets several files share them, and the time for parsing headers too. The names in those files' unnamed
# namespaces must not clash.
function(heddle_add_unit target name)
  set(text "")
  foreach(source IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    string(APPEND text "#include \"${source}\"  // NOLINT(bugprone-suspicious-include)\n")
  endforeach()
  cmake_path(GET ARGV2 EXTENSION extension)
  file(CONFIGURE OUTPUT units/${name}${extension} CONTENT "${text}")
  target_sources(${target} PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/units/${name}${extension}")
endfunction()

# With HEDDLE_QUICK_BUILD, the folder's kernels are compiled to machine code but not optimised, which takes a tenth of the
# time. Its host code gets the given level.
function(heddle_allow_quick_build host_level)
  if(HEDDLE_QUICK_BUILD)
    add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:--Ofast-compile=max>")
    add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wno-maybe-uninitialized>")  # false alarms in CUB at -O1
    set(CMAKE_CUDA_FLAGS_RELEASE "-O${host_level} -DNDEBUG" PARENT_SCOPE)
  endif()
endfunction()

# cmake -DSOURCE=<file> -DBUILD=<folder> -DCONFIG=<name> -DTARGET=<name> -P expect_errors.cmake
# Builds a target that must not compile. Each line "// Fails with: <pattern>" of its source must match a failed
# static_assert. If the source says "// Nothing else fails.", there must be no other error.

execute_process(COMMAND "${CMAKE_COMMAND}" --build "${BUILD}" --config "${CONFIG}" --target "${TARGET}"
                OUTPUT_VARIABLE output ERROR_VARIABLE output)
file(STRINGS "${SOURCE}" patterns REGEX "^// Fails with: ")
list(TRANSFORM patterns REPLACE "^// Fails with: " "")
foreach(pattern IN LISTS patterns)
  if(NOT output MATCHES "static assertion failed[^\n]*${pattern}")
    message(FATAL_ERROR "${output}\nNo static_assert said: ${pattern}")
  endif()
endforeach()

file(STRINGS "${SOURCE}" is_whole_list REGEX "^// Nothing else fails")
list(LENGTH patterns count)
if(count EQUAL 0 OR (is_whole_list AND NOT output MATCHES "\n${count} errors? detected"))
  message(FATAL_ERROR "${output}\nThere should be ${count} errors, and at least one.")
endif()

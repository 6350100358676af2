add_executable(heddle_example_tests)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
heddle_add_unit(heddle_example_tests examples ${sources})
target_link_libraries(heddle_example_tests PRIVATE heddle_example_support stb::stb Catch2::Catch2WithMain
                                                   heddle_warnings)
target_compile_options(heddle_example_tests PRIVATE -O0)  # the work is done by the examples and their library
target_compile_definitions(heddle_example_tests PRIVATE "HEDDLE_EXAMPLES_DIR=\"${PROJECT_BINARY_DIR}/examples\""
                                                        "HEDDLE_DATA_DIR=\"${PROJECT_SOURCE_DIR}/../shared/data\"")
add_dependencies(heddle_example_tests ${heddle_examples})
if(TARGET gaussian_mixture_mpi)
  add_dependencies(heddle_example_tests gaussian_mixture_mpi)
  target_compile_definitions(heddle_example_tests PRIVATE "HEDDLE_MPIEXEC=\"${MPIEXEC_EXECUTABLE}\"")
endif()

# Catch2 exits with the number of failures, so its code for "all skipped", 4, cannot be trusted to mean that.
catch_discover_tests(heddle_example_tests TEST_PREFIX examples/ PROPERTIES SKIP_REGULAR_EXPRESSION
                     "test cases: +1 . +1 skipped")

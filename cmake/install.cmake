# `cmake --install` lays out the headers and a package for find_package(heddle), and `cpack` archives them.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(heddle_package_dir "${CMAKE_INSTALL_DATADIR}/cmake/heddle")
# A later release serves every program that was written against an earlier one.
write_basic_package_version_file(heddle-config-version.cmake COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)

install(DIRECTORY include/heddle TYPE INCLUDE)
install(TARGETS heddle heddle_cublas EXPORT heddle-targets INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT heddle-targets NAMESPACE heddle:: DESTINATION "${heddle_package_dir}")
install(FILES cmake/heddle-config.cmake "${PROJECT_BINARY_DIR}/heddle-config-version.cmake"
        DESTINATION "${heddle_package_dir}")
install(FILES README.md CONTRIBUTING.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME heddle-${PROJECT_VERSION})
include(CPack)

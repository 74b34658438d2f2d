# Installs the libraries and headers, with a CMake package and pkg-config files.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/seine")
install(TARGETS seine_core seine_testing EXPORT seine-targets FILE_SET HEADERS)
install(EXPORT seine-targets NAMESPACE seine:: DESTINATION "${package_dir}")

configure_file(cmake/seine-config.cmake.in seine-config.cmake @ONLY)
# Before 1.0, a new minor version may break the API.
write_basic_package_version_file(seine-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES
  "${PROJECT_BINARY_DIR}/seine-config.cmake"
  "${PROJECT_BINARY_DIR}/seine-config-version.cmake"
  DESTINATION "${package_dir}")

# Paths are relative to the .pc file, so that an installed tree can be moved.
file(RELATIVE_PATH pc_includedir
  "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
set(pc_requires "")
if(SEINE_WITH_IO_URING)
  set(pc_requires "liburing >= ${seine_liburing_version}")
endif()
foreach(file IN ITEMS seine.pc seine-testing.pc)
  configure_file(cmake/${file}.in ${file} @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${file}" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endforeach()

# Installs the libraries and headers, with a CMake package and pkg-config files.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/seine")
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME development)
install(TARGETS ${seine_public_targets} EXPORT seine-targets
  LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
  FILE_SET HEADERS)
install(EXPORT seine-targets NAMESPACE seine:: DESTINATION "${package_dir}")

# A program links what static libraries need. The shared one brings that along.
set(linked_parts ${seine_parts_on})
set(pc_library seine_core)
if(TARGET seine_shared)
  set(linked_parts "")
  set(pc_library seine)
endif()

set(find_parts "")
foreach(part IN LISTS linked_parts)
  list(JOIN seine_${part}_packages " " packages)
  string(APPEND find_parts "_seine_require(${part} ${packages})\n")
endforeach()
configure_file(cmake/seine-config.cmake.in seine-config.cmake @ONLY)
write_basic_package_version_file(seine-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES
  "${PROJECT_BINARY_DIR}/seine-config.cmake"
  "${PROJECT_BINARY_DIR}/seine-config-version.cmake"
  DESTINATION "${package_dir}")

# Paths are relative to the .pc file, so that an installed tree can be moved.
file(RELATIVE_PATH pc_includedir
  "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(TRANSFORM seine_system_libraries PREPEND " -l" OUTPUT_VARIABLE pc_system_libraries)
list(JOIN pc_system_libraries "" pc_system_libraries)
function(seine_install_pc_file template name part)
  set(pc_requires "")
  if(part IN_LIST linked_parts)
    list(JOIN seine_${part}_packages ", " pc_requires)
    string(REPLACE ">=" " >= " pc_requires "${pc_requires}")
  endif()
  foreach(needed IN LISTS seine_${part}_needs)
    string(APPEND pc_requires " seine-${needed}")
  endforeach()
  configure_file(cmake/${template}.pc.in ${name}.pc @ONLY)
  install(FILES "${PROJECT_BINARY_DIR}/${name}.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
endfunction()

seine_install_pc_file(seine seine io_uring)
foreach(module IN LISTS seine_modules)
  if(NOT TARGET seine_shared)
    set(pc_library seine_${module})
  endif()
  seine_install_pc_file(seine-module seine-${module} ${module})
endforeach()

find_package(Git REQUIRED)
find_package(PkgConfig REQUIRED)

list(JOIN seine_modules "," module_list)

foreach(way IN ITEMS FindPackage PkgConfig FetchContent)
  add_test(NAME Package.Serves${way}
    COMMAND "${CMAKE_COMMAND}"
      "-DWAY=${way}"
      "-DMODULES=${module_list}"
      "-DSEINE_SOURCE_DIR=${PROJECT_SOURCE_DIR}"
      "-DSEINE_BINARY_DIR=${PROJECT_BINARY_DIR}"
      "-DWORK_DIR=${CMAKE_CURRENT_BINARY_DIR}/${way}"
      "-DLIBDIR=${CMAKE_INSTALL_LIBDIR}"
      "-DGENERATOR=${CMAKE_GENERATOR}"
      "-DCXX=${CMAKE_CXX_COMPILER}"
      "-DLAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}"
      "-DGIT=${GIT_EXECUTABLE}"
      "-DPKG_CONFIG=${PKG_CONFIG_EXECUTABLE}"
      -P "${CMAKE_CURRENT_SOURCE_DIR}/consume.cmake")
endforeach()

add_test(NAME Package.EachHeaderCompilesAlone
  COMMAND "${CMAKE_COMMAND}" --build "${PROJECT_BINARY_DIR}"
    --target all_verify_interface_header_sets)

# Serial, because these tests run compilers on every core and would starve the others.
get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS package TIMEOUT 900 RUN_SERIAL ON)

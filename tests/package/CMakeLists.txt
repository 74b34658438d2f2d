find_package(Git REQUIRED)
find_package(PkgConfig REQUIRED)

list(JOIN seine_modules "," module_list)

# Debian's, since only that sees its packages.
set(python /usr/bin/python3 -B)

if(TARGET seine_shared)
  get_target_property(soversion seine_shared SOVERSION)
  set(debian_dir "${CMAKE_CURRENT_BINARY_DIR}/debian")
  set(package_prefix "${debian_dir}/root/usr")
  add_test(NAME Package.IsMadeForDebian
    COMMAND "${CMAKE_COMMAND}"
      "-DSEINE_BINARY_DIR=${PROJECT_BINARY_DIR}"
      "-DWORK_DIR=${debian_dir}"
      "-DVERSION=${PROJECT_VERSION}"
      "-DSOVERSION=${soversion}"
      -P "${CMAKE_CURRENT_SOURCE_DIR}/debian_test.cmake")
  set_tests_properties(Package.IsMadeForDebian PROPERTIES FIXTURES_SETUP debian)
  add_test(NAME Package.ExportsOnlyWhatTheHeadersDeclare
    COMMAND ${python} "${CMAKE_CURRENT_SOURCE_DIR}/exports_test.py"
      $<TARGET_FILE:seine_shared> "${PROJECT_SOURCE_DIR}/include" "${CMAKE_CXX_COMPILER}")
else()
  add_test(NAME Package.EachHeaderCompilesAlone
    COMMAND "${CMAKE_COMMAND}" --build "${PROJECT_BINARY_DIR}"
      --target all_verify_interface_header_sets)
  add_test(NAME Package.EachLayerIncludesOnlyThoseBelowIt
    COMMAND ${python} "${CMAKE_CURRENT_SOURCE_DIR}/layers_test.py")
endif()

foreach(way IN ITEMS FindPackage PkgConfig FetchContent)
  add_test(NAME Package.Serves${way}
    COMMAND "${CMAKE_COMMAND}"
      "-DWAY=${way}"
      "-DMODULES=${module_list}"
      "-DSEINE_SOURCE_DIR=${PROJECT_SOURCE_DIR}"
      "-DSEINE_BINARY_DIR=${PROJECT_BINARY_DIR}"
      "-DWORK_DIR=${CMAKE_CURRENT_BINARY_DIR}/${way}"
      "-DPACKAGE_PREFIX=${package_prefix}"
      "-DSHARED=${BUILD_SHARED_LIBS}"
      "-DLIBDIR=${CMAKE_INSTALL_LIBDIR}"
      "-DGENERATOR=${CMAKE_GENERATOR}"
      "-DCXX=${CMAKE_CXX_COMPILER}"
      "-DLAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}"
      "-DGIT=${GIT_EXECUTABLE}"
      "-DPKG_CONFIG=${PKG_CONFIG_EXECUTABLE}"
      -P "${CMAKE_CURRENT_SOURCE_DIR}/consume.cmake")
  if(package_prefix)
    set_tests_properties(Package.Serves${way} PROPERTIES FIXTURES_REQUIRED debian)
  endif()
endforeach()

# Serial, because these tests run compilers on every core and would starve the others.
get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS package TIMEOUT 900 RUN_SERIAL ON)

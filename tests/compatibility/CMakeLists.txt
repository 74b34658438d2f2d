# The frozen programs of each release; see docs/compatibility.md. This is also a project of its own,
# for an installed Seine:
#
#   cmake -S tests/compatibility -B build/compatibility -DCMAKE_PREFIX_PATH=PREFIX
#   cmake --build build/compatibility && ctest --test-dir build/compatibility
cmake_minimum_required(VERSION 3.25)
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  project(seine_compatibility LANGUAGES CXX)
  find_package(seine 0.1 REQUIRED)
  enable_testing()
  add_compile_options(-O0)
endif()

# A later release may deprecate what they use, and a later compiler may find more to warn of.
set(CMAKE_COMPILE_WARNING_AS_ERROR OFF)
# Clang would accept fields that have changed their order.
add_compile_options($<$<CXX_COMPILER_ID:Clang>:-Werror=reorder-init-list>)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_UNITY_BUILD OFF)

# The names of the targets are promised too.
set(libraries core testing dns compress tls http websocket http2 http_client redis)
list(TRANSFORM libraries PREPEND seine::)

find_program(OPENSSL_PROGRAM openssl REQUIRED)
add_test(NAME Compatibility.MakesACertificate
  COMMAND "${OPENSSL_PROGRAM}" req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc
    -days 2 -subj /CN=localhost -addext subjectAltName=DNS:localhost,IP:127.0.0.1
    -keyout key.pem -out certificate.pem)
set_tests_properties(Compatibility.MakesACertificate PROPERTIES FIXTURES_SETUP certificate)

add_custom_target(compatibility)
file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" [0-9]*/*.cpp)
set(precompiler "")
foreach(source IN LISTS sources)
  string(REGEX REPLACE "(.*)/(.*)\\.cpp$" "\\1.\\2" name "${source}")
  string(MAKE_C_IDENTIFIER "compatibility_${name}" target)
  add_executable(${target} "${source}")
  add_dependencies(compatibility ${target})
  target_link_libraries(${target} PRIVATE ${libraries})
  add_test(NAME Compatibility.${name} COMMAND ${target})
  set_tests_properties(Compatibility.${name} PROPERTIES FIXTURES_REQUIRED certificate)

  # That program shows what each header declares, which it could not after <seine/seine.hpp>.
  if(source MATCHES "/headers\\.cpp$")
    continue()
  elseif(precompiler)
    target_precompile_headers(${target} REUSE_FROM ${precompiler})
  else()
    target_precompile_headers(${target} PRIVATE <seine/seine.hpp>)
    set(precompiler ${target})
  endif()
endforeach()

add_test(NAME Compatibility.ProgramsAreFrozen
  COMMAND "${CMAKE_COMMAND}" -P "${CMAKE_CURRENT_SOURCE_DIR}/frozen.cmake")

if(NOT PROJECT_NAME STREQUAL "seine_compatibility" AND NOT TARGET seine_shared)
  # The system's Python, since another on the PATH would not see Debian's python3-clang-19.
  set(SEINE_LIBCLANG_PYTHON /usr/bin/python3 CACHE FILEPATH "A Python with libclang's bindings")
  add_test(NAME Compatibility.ProgramsUseTheWholeApi
    COMMAND "${SEINE_LIBCLANG_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/whole.py"
      "${PROJECT_SOURCE_DIR}/include" "${CMAKE_CURRENT_SOURCE_DIR}")
  add_test(NAME Compatibility.ChecksCanFail
    COMMAND "${SEINE_LIBCLANG_PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/checks_test.py")
  set_tests_properties(Compatibility.ChecksCanFail PROPERTIES ENVIRONMENT "CMAKE=${CMAKE_COMMAND}")
endif()

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS compatibility TIMEOUT 300)

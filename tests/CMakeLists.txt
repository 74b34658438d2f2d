if(NOT CMAKE_SYSTEM_NAME MATCHES "^(Linux|Windows)$")
  message(FATAL_ERROR "The tests are for Linux and Windows; pass -DSEINE_BUILD_TESTS=OFF.")
endif()

include(GoogleTest)

# Optimising GoogleTest's macros takes far longer than it saves. The library keeps its own level.
add_compile_options($<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-O0>)

if(SEINE_TEST_PACKAGE)
  add_subdirectory(package)
endif()

if(SEINE_TEST_PACKAGE AND TARGET seine_dns AND TARGET seine_http_client AND LINUX
    AND NOT CMAKE_CROSSCOMPILING)
  add_subdirectory(compatibility)
endif()

# The others look inside the library, which a shared one does not allow.
if(TARGET seine_shared)
  return()
endif()

if(SEINE_GOOGLETEST_SOURCE)
  set(source "${SEINE_GOOGLETEST_SOURCE}")
  add_library(googletest STATIC
    "${source}/googletest/src/gtest-all.cc" "${source}/googlemock/src/gmock-all.cc")
  target_include_directories(googletest SYSTEM
    PUBLIC "${source}/googletest/include" "${source}/googlemock/include"
    PRIVATE "${source}/googletest" "${source}/googlemock")
  target_compile_features(googletest PRIVATE cxx_std_23)
  target_compile_options(googletest PRIVATE -w)
  add_library(GTest::gmock ALIAS googletest)
else()
  find_package(GTest CONFIG REQUIRED)
endif()

file(GLOB_RECURSE support_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
  support/*.cpp)
seine_keep_own_platform(support_sources)
if(tls IN_LIST seine_parts_off)
  list(FILTER support_sources EXCLUDE REGEX "/certificates\\.cpp$")
endif()
add_library(test_support STATIC ${support_sources})
# The programs of the soak have their own.
set_source_files_properties(support/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(tls IN_LIST seine_parts_on)
  target_link_libraries(test_support PRIVATE PkgConfig::seine_tls)
endif()
target_include_directories(test_support PUBLIC .)
target_compile_definitions(test_support PUBLIC
  SEINE_TEST_DATA_DIR="${CMAKE_CURRENT_SOURCE_DIR}/data")
target_link_libraries(test_support PUBLIC seine::testing GTest::gmock)
seine_use_internals(test_support)
target_precompile_headers(test_support PRIVATE
  <gmock/gmock.h> <gtest/gtest.h>
  <algorithm> <array> <atomic> <chrono> <condition_variable> <deque> <expected> <functional>
  <future> <map> <memory> <mutex> <optional> <span> <string> <string_view> <system_error> <thread>
  <variant> <vector> <filesystem> <seine/seine.hpp> <support/system.hpp>)

# Each folder with sources becomes the program tests_FOLDER, and its tests get the label FOLDER.
file(GLOB_RECURSE all_sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cpp)
list(FILTER all_sources EXCLUDE REGEX "/(preload|program|refused)/|^fuzz/.*/")
seine_keep_own_platform(all_sources)
if(NOT TARGET fuzz_targets)
  list(FILTER all_sources EXCLUDE REGEX "^fuzz/")
endif()
if(dns IN_LIST seine_parts_off)
  list(REMOVE_ITEM all_sources interop/dnsmasq_test.cpp simulator/resolver_test.cpp)
endif()
if(tls IN_LIST seine_parts_off)
  list(REMOVE_ITEM all_sources interop/openssl_test.cpp)
endif()
if(http_client IN_LIST seine_parts_off)
  list(FILTER all_sources EXCLUDE REGEX "^soak/")
  list(FILTER all_sources EXCLUDE REGEX "/(ws_.*|websockets|reverse_proxy.*|chromium|nginx|grpc|.*http.*)_test\\.cpp$")
endif()
list(TRANSFORM all_sources REPLACE "/.*" "" OUTPUT_VARIABLE folders)
list(REMOVE_DUPLICATES folders)
list(REMOVE_ITEM folders compatibility data docs package support ${seine_parts_off})
if(http_client IN_LIST seine_parts_off)
  list(REMOVE_ITEM folders simulation)
endif()
# These start Linux programs, or stand in for Linux's system calls.
if(NOT SEINE_BUILD_EXAMPLES OR CMAKE_CROSSCOMPILING OR WIN32)
  list(REMOVE_ITEM folders examples interop real_use soak)
endif()
if(CMAKE_CROSSCOMPILING OR WIN32)
  list(REMOVE_ITEM folders faults)
  list(REMOVE_ITEM all_sources observe/spdlog_test.cpp)
endif()
# These count with the wrappers of the faults, and replace malloc and the locks as a sanitizer does.
if(NOT faults IN_LIST folders OR CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  list(REMOVE_ITEM folders budgets)
endif()

if(CMAKE_CROSSCOMPILING_EMULATOR MATCHES "qemu")
  include(qemu_user.cmake)
endif()

list(TRANSFORM seine_modules PREPEND seine:: OUTPUT_VARIABLE modules)

foreach(folder IN LISTS folders)
  set(target tests_${folder})
  set(sources ${all_sources})
  list(FILTER sources INCLUDE REGEX "^${folder}/")
  add_executable(${target} ${sources})
  target_link_libraries(${target} PRIVATE test_support ${modules})
  target_precompile_headers(${target} REUSE_FROM test_support)
  seine_use_internals(${target})
  # One test of these is hundreds of runs.
  set(seconds 60)
  if(folder MATCHES "^(faults|real_use|simulation)$")
    set(seconds 180)
  endif()
  string(REPLACE real_use real-use label ${folder})
  gtest_discover_tests(${target} ${test_filter}
    DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    PROPERTIES TIMEOUT ${seconds} LABELS ${label})
endforeach()

include(refusals.cmake)
add_subdirectory(channel)
add_subdirectory(coro)

if(TARGET tests_faults)
  add_subdirectory(faults)
endif()

if(TARGET tests_budgets)
  add_subdirectory(budgets)
endif()

if(TARGET tests_soak)
  add_subdirectory(soak)
endif()

if(TARGET tests_examples)
  add_library(count_allocations MODULE examples/preload/count_allocations.cpp)
  add_dependencies(tests_examples examples count_allocations)
  # Only here: a macro that names the build folder keeps ccache from sharing between folders.
  target_compile_definitions(tests_examples PRIVATE
    SEINE_ALLOCATION_COUNTER="$<TARGET_FILE:count_allocations>")
endif()

if(TARGET tests_tls)
  target_link_libraries(tests_tls PRIVATE PkgConfig::seine_tls)
endif()

if(TARGET tests_http2)
  target_link_libraries(tests_http2 PRIVATE PkgConfig::seine_http2)
endif()

if(TARGET tests_fuzz)
  target_link_libraries(tests_fuzz PRIVATE fuzz_targets)
endif()

if(observe/spdlog_test.cpp IN_LIST all_sources)
  find_package(spdlog CONFIG REQUIRED)
  target_link_libraries(tests_observe PRIVATE spdlog::spdlog)
endif()

# The core's tests go without it, since there is no build of it for MinGW.
foreach(target IN ITEMS tests_compress tests_http)
  if(TARGET ${target})
    find_package(rapidcheck CONFIG REQUIRED)
    target_link_libraries(${target} PRIVATE rapidcheck)
  endif()
endforeach()

if(TARGET tests_interop)
  add_dependencies(tests_interop examples)
endif()

if(TARGET tests_real_use)
  target_include_directories(tests_real_use PRIVATE ../examples)
  target_link_libraries(tests_real_use PRIVATE example_game example_rpc)
  add_dependencies(tests_real_use examples)
endif()

if(SEINE_TEST_DOCS)
  add_subdirectory(docs)
endif()

if(WIN32 AND CMAKE_CROSSCOMPILING AND SEINE_BUILD_EXAMPLES)
  add_test(NAME Wine.RunsTheExamples
    COMMAND python3 "${CMAKE_CURRENT_SOURCE_DIR}/wine/examples_test.py" "${PROJECT_BINARY_DIR}/examples")
  set_tests_properties(Wine.RunsTheExamples PROPERTIES LABELS examples TIMEOUT 180)
endif()

add_library(bench_support STATIC support/harness.cpp)
target_include_directories(bench_support PUBLIC .)
target_link_libraries(bench_support PUBLIC seine::core)
seine_use_internals(bench_support)

add_custom_target(bench)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  # The prefix lets a benchmark share its name with an example.
  add_executable(bench_${name} "${source}")
  set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(bench_${name} PRIVATE bench_support)
  seine_use_internals(bench_${name})
  add_dependencies(bench bench_${name})
endforeach()

target_compile_definitions(bench_http2 PRIVATE
  SEINE_BENCH_DATA_DIR="${CMAKE_CURRENT_SOURCE_DIR}/data")

if(TARGET http_server)
  add_dependencies(bench_flood echo_server frame_server)
  add_dependencies(bench_growth echo_server frame_server http_server)
  add_dependencies(bench_http2 http_server)
  add_dependencies(bench_kv kv_server)
  add_dependencies(bench_proxy tcp_proxy)
endif()

if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
  if(SEINE_BUILD_TESTS)
    enable_testing()
  endif()
  add_subdirectory(yardstick)
endif()

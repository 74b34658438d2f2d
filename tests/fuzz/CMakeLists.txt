# The targets, which both tests_fuzz and the libFuzzer program run. They need no GoogleTest.
file(GLOB sources CONFIGURE_DEPENDS harness/*.cpp targets/*.cpp)
add_library(fuzz_targets OBJECT ${sources} ../http2/frames.cpp)
target_include_directories(fuzz_targets PUBLIC ..)
target_compile_definitions(fuzz_targets PRIVATE
  SEINE_SAMPLES_DIR="${PROJECT_SOURCE_DIR}/tests/data/fuzz")
target_link_libraries(fuzz_targets PUBLIC
  seine::testing seine::dns seine::websocket seine::http2 seine::redis
  PkgConfig::seine_tls PkgConfig::seine_http2)
seine_use_internals(fuzz_targets)
target_precompile_headers(fuzz_targets PRIVATE
  <algorithm> <deque> <filesystem> <fstream> <map> <sstream>
  <seine/http/message.hpp> <seine/testing/embedded_channel.hpp>)

if(SEINE_BUILD_FUZZER)
  # Only Seine's own edges steer the search and count as coverage.
  target_compile_options(fuzz_targets PRIVATE -fno-sanitize=fuzzer-no-link)
  add_executable(fuzzer libfuzzer/main.cpp ../support/certificates.cpp)
  target_compile_options(fuzzer PRIVATE -fno-sanitize=fuzzer-no-link)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzzer PRIVATE fuzz_targets)
else()
  # As for the tests: optimising would take longer than it saves.
  target_compile_options(fuzz_targets PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang,AppleClang>:-O0>)
endif()

# The programs that `./dev bench yardstick` runs. The peers and the load are not part of `all`.
add_custom_target(yardstick)

foreach(target IN ITEMS bench_micro echo_server frame_server coro_frame_server http_server
    ws_chat_server udp_echo_server)
  if(TARGET ${target})
    add_dependencies(yardstick ${target})
  endif()
endforeach()

if(SEINE_WITH_IO_URING AND SEINE_WITH_TLS)
  add_subdirectory(load)
  add_dependencies(yardstick yardstick_load)
endif()

# Defines the target yardstick_`name` from peers/`name`.cpp and the libraries that follow.
function(yardstick_peer name)
  set(target yardstick_${name})
  add_executable(${target} EXCLUDE_FROM_ALL peers/${name}.cpp)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY peers UNITY_BUILD OFF)
  target_include_directories(${target} PRIVATE peers)
  target_compile_features(${target} PRIVATE cxx_std_23)
  # Whatever the build type, so that no peer is measured at less than its best.
  target_compile_options(${target} PRIVATE -O3)
  target_compile_definitions(${target} PRIVATE NDEBUG)
  target_link_libraries(${target} PRIVATE Threads::Threads ${ARGN})
  add_dependencies(yardstick ${target})
endfunction()

yardstick_peer(floor_epoll)
yardstick_peer(floor_udp)

if(SEINE_WITH_IO_URING)
  yardstick_peer(floor_uring PkgConfig::seine_io_uring)
endif()

find_path(SEINE_ASIO_FOLDER asio.hpp)
if(SEINE_ASIO_FOLDER)
  add_library(yardstick_asio INTERFACE)
  target_include_directories(yardstick_asio SYSTEM INTERFACE "${SEINE_ASIO_FOLDER}")
  yardstick_peer(asio_server yardstick_asio)
  yardstick_peer(asio_micro yardstick_asio)
endif()

if(PKG_CONFIG_FOUND)
  pkg_check_modules(libuv QUIET IMPORTED_TARGET libuv)
  pkg_check_modules(libh2o QUIET IMPORTED_TARGET libh2o-evloop)
endif()
if(TARGET PkgConfig::libuv)
  yardstick_peer(libuv_server PkgConfig::libuv)
endif()
if(TARGET PkgConfig::libh2o)
  yardstick_peer(h2o_server PkgConfig::libh2o)
  target_compile_definitions(yardstick_h2o_server PRIVATE H2O_USE_LIBUV=0)
endif()

find_package(Python3 3.11 QUIET COMPONENTS Interpreter)
if(SEINE_BUILD_TESTS AND Python3_Interpreter_FOUND)
  foreach(topic IN ITEMS Measure Report Results)
    string(TOLOWER yardstick.tests.test_${topic} module)
    add_test(NAME Yardstick.${topic} COMMAND Python3::Interpreter -B -m unittest ${module}
      WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}/bench")
    set_tests_properties(Yardstick.${topic} PROPERTIES LABELS bench TIMEOUT 60)
  endforeach()
endif()

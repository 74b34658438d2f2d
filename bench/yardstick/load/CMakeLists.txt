# The load generator. It uses nothing of Seine, so a change there cannot move both sides of a run.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(yardstick_load EXCLUDE_FROM_ALL ${sources})
set_target_properties(yardstick_load PROPERTIES OUTPUT_NAME load)
target_compile_features(yardstick_load PRIVATE cxx_std_23)
target_link_libraries(yardstick_load PRIVATE PkgConfig::seine_io_uring PkgConfig::seine_tls)

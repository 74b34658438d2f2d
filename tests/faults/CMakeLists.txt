# The linker sends the library's calls through the wrappers that these files define.
set(wrapper_files allocations.cpp injector.cpp ring_calls.cpp system_calls.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${wrapper_files})
foreach(file IN LISTS wrapper_files)
  file(STRINGS ${file} wrappers REGEX "^SEINE_(WRAP|FAILING)\\(")
  list(TRANSFORM wrappers REPLACE "^[A-Z_]+\\(([A-Za-z0-9_]+),.*" "LINKER:--wrap=\\1")
  list(FILTER wrappers INCLUDE REGEX "^LINKER:")
  target_link_options(tests_faults PRIVATE ${wrappers})
endforeach()

# The program has its own operator new, in place of a sanitizer's. Their malloc still sees it all.
# Clang 19 leaves theirs out only when it links as for C.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  target_link_options(tests_faults PRIVATE --driver-mode=gcc)
  target_link_libraries(tests_faults PRIVATE stdc++ m)
endif()

if(SEINE_WITH_IO_URING)
  target_link_libraries(tests_faults PRIVATE PkgConfig::seine_io_uring)
endif()

# Relative, since a macro that names the build folder keeps ccache from sharing between folders.
target_compile_definitions(tests_faults PRIVATE SEINE_NM="${CMAKE_NM}"
  SEINE_CORE_FROM_HERE="$<PATH:RELATIVE_PATH,$<TARGET_FILE:seine_core>,$<TARGET_FILE_DIR:tests_faults>>")

# Compiles through ccache when it is installed and no other launcher was chosen.

find_program(SEINE_CCACHE ccache)
if(SEINE_CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  # The first two settings keep the build folder out of the hash, so that folders share results.
  # The third is what ccache needs to cache users of a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env
    "CCACHE_BASEDIR=${PROJECT_BINARY_DIR}"
    CCACHE_NOHASHDIR=1
    CCACHE_SLOPPINESS=pch_defines,time_macros
    "${SEINE_CCACHE}")
  # Clang would reject a cached precompiled header once its inputs have newer time stamps.
  add_compile_options("$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endif()

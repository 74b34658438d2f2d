# Settings for Seine's own targets. None but the language level reaches a consumer.

set(CMAKE_CXX_EXTENSIONS OFF)
# Seine has no modules, and newer CMake would scan every source for them.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
# Headers and their templates are most of a file's time, so the files of a target share them.
set(CMAKE_UNITY_BUILD ${SEINE_UNITY_BUILD})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
# GCC takes each file of a unit for a header.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

# Not inside another project, which may turn every warning of a newer compiler into an error.
if(PROJECT_IS_TOP_LEVEL AND CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  add_compile_options(
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wold-style-cast
    -Wnon-virtual-dtor -Wimplicit-fallthrough -Wformat=2 -Wundef)
  if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # GCC 12 reports overlapping copies in ordinary std::string concatenation.
    add_compile_options(-Wno-restrict)
  endif()
endif()

# Gives `target` the private headers under src/ and the macros that they read.
function(seine_use_internals target)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/src")
  target_compile_definitions(${target} PRIVATE SEINE_HAS_IO_URING=$<BOOL:${SEINE_WITH_IO_URING}>)
endfunction()

# Defines the library seine::`name` from the sources and public headers that follow. The target
# seine_`name` compiles it.
function(seine_add_library name)
  set(target seine_${name})
  set(sources ${ARGN})
  set(headers ${ARGN})
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  list(FILTER headers INCLUDE REGEX "\\.hpp$")

  if(TARGET seine_shared)
    add_library(${target} OBJECT ${sources})
    set(public ${target}_part)
    seine_add_to_shared_library(${target} ${public})
    target_sources(seine_shared PUBLIC FILE_SET HEADERS BASE_DIRS include FILES ${headers})
  else()
    add_library(${target} STATIC ${sources})
    set(public ${target})
    target_sources(${target} PUBLIC FILE_SET HEADERS BASE_DIRS include FILES ${headers})
    set_target_properties(${target} PROPERTIES VERIFY_INTERFACE_HEADER_SETS ${SEINE_TEST_PACKAGE})
  endif()
  add_library(seine::${name} ALIAS ${public})
  set_target_properties(${public} PROPERTIES EXPORT_NAME ${name})
  set(seine_public_targets ${seine_public_targets} ${public} PARENT_SCOPE)
  target_compile_features(${target} PUBLIC cxx_std_23)
  # Under CMAKE_POSITION_INDEPENDENT_CODE, GCC would inline no function with external linkage.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fno-semantic-interposition>)
  if(SEINE_COVERAGE)
    # Only here, so that the tests' objects are those of a release, which ccache may have.
    target_compile_options(${target} PRIVATE --coverage -fprofile-update=atomic -O0)
    target_link_options(${target} INTERFACE --coverage LINKER:--undefined=__gcov_dump)
  endif()
  # One unit for each folder of src/, so that a program still leaves out the layers it does not use.
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS sources)
    string(REGEX REPLACE "^src/([^/]+)/.*" "\\1" folder "${source}")
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${folder})
  endforeach()
endfunction()

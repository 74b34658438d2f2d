# The parts of Seine that need other libraries.

set(seine_parts_on "")
set(seine_parts_off "")

# Defines the option SEINE_WITH_`PART`, which is on by default if pkg-config finds the packages that
# follow. They become the target PkgConfig::seine_`part`.
macro(seine_optional part description)
  string(TOUPPER SEINE_WITH_${part} option)
  set(seine_${part}_packages ${ARGN})
  set(found OFF)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(seine_${part} QUIET IMPORTED_TARGET ${ARGN})
    if(TARGET PkgConfig::seine_${part})
      set(found ON)
    endif()
  endif()
  option(${option} "Build ${description}" ${found})
  if(NOT ${option})
    list(APPEND seine_parts_off ${part})
  elseif(found)
    list(APPEND seine_parts_on ${part})
  else()
    message(FATAL_ERROR "${description} needs pkg-config to find: ${ARGN}. "
      "Install what is missing, or pass -D${option}=OFF.")
  endif()
  message(STATUS "Building ${description}: ${${option}}")
endmacro()

# Declares a module that is built if the modules that follow are, and its own option is not off.
macro(seine_protocol module)
  set(seine_${module}_needs ${ARGN})
  set(possible ON)
  foreach(needed IN ITEMS ${module} ${ARGN})
    if(needed IN_LIST seine_parts_off)
      set(possible OFF)
    endif()
  endforeach()
  if(NOT possible)
    list(APPEND seine_parts_off ${module})
  endif()
  if(NOT DEFINED seine_${module}_packages)
    message(STATUS "Building seine::${module}: ${possible}")
  endif()
endmacro()

# Defines `name`::`name` for a library that is only the headers in `folder`. A cross-build takes
# them from the host, through a link that leaves the host's other headers out.
macro(seine_find_header_library name folder)
  if(CMAKE_CROSSCOMPILING)
    find_file(SEINE_HOST_${name} ${folder} PATHS /usr/include /usr/local/include
      NO_CMAKE_FIND_ROOT_PATH REQUIRED)
    file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/host")
    file(CREATE_LINK "${SEINE_HOST_${name}}" "${PROJECT_BINARY_DIR}/host/${folder}" SYMBOLIC)
    add_library(${name}::${name} INTERFACE IMPORTED)
    target_include_directories(${name}::${name} INTERFACE "${PROJECT_BINARY_DIR}/host")
  else()
    find_package(${name} REQUIRED)
  endif()
endmacro()

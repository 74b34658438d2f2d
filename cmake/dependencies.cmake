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

# Declares a module that is built if the modules that follow are.
macro(seine_protocol module)
  set(seine_${module}_needs ${ARGN})
  set(possible ON)
  foreach(needed IN ITEMS ${ARGN})
    if(needed IN_LIST seine_parts_off)
      set(possible OFF)
    endif()
  endforeach()
  if(NOT possible)
    list(APPEND seine_parts_off ${module})
  endif()
  message(STATUS "Building seine::${module}: ${possible}")
endmacro()

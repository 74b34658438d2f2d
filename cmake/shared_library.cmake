# A shared build is one library, libseine.so, for which each seine:: target stands. As libraries of
# their own, seine::testing and seine::dns would need the core to export its private parts.

add_library(seine_shared SHARED)
set(seine_public_targets seine_shared)
set_target_properties(seine_shared PROPERTIES
  OUTPUT_NAME seine
  EXPORT_NAME _library
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(seine_shared PUBLIC cxx_std_23)
target_link_libraries(seine_shared PUBLIC Threads::Threads)

# Links the object library `objects` in, and defines `public` for users to link.
function(seine_add_to_shared_library objects public)
  # What a parent project's flags have hidden, the list of exports could not bring back.
  set_target_properties(${objects} PROPERTIES
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET default VISIBILITY_INLINES_HIDDEN ON)
  target_include_directories(${objects} PUBLIC include)
  target_link_libraries(seine_shared PRIVATE ${objects})
  add_library(${public} INTERFACE)
  target_link_libraries(${public} INTERFACE seine_shared)
endfunction()

# Sets `out` to `names`, such as "seine::http::Url", as the Itanium ABI writes them in a symbol.
function(seine_mangle out names)
  string(REPLACE "::" ";" names "${names}")
  set(mangled "")
  foreach(name IN LISTS names)
    string(LENGTH ${name} length)
    string(APPEND mangled ${length}${name})
  endforeach()
  set(${out} ${mangled} PARENT_SCOPE)
endfunction()

# Appends to `patterns` the symbols of what `header` declares, inline code's helpers included. It
# goes by clang-format's layout, in which only what a namespace holds starts in the first column.
function(seine_add_patterns_of header)
  file(READ "${header}" text)
  # Brackets and semicolons would upset CMake's lists.
  string(REGEX REPLACE "//[^\n]*|\\[\\[[^]]*\\]\\] ?|[][]" "" text "${text}")
  string(REPLACE ";" "$" text "${text}")
  string(REGEX MATCHALL "\n([^ #\n]|  class |  struct )[^\n]*" lines "${text}")
  set(scopes "")
  foreach(line IN LISTS lines)
    list(JOIN scopes "::" scope)
    set(class "")
    if(line MATCHES "^\nnamespace ([a-z0-9_:]+) {")
      list(APPEND scopes ${CMAKE_MATCH_1})
    elseif(line MATCHES "^\n(class|struct) ([A-Za-z0-9]+)[^$]*({|$)")
      set(class ${scope}::${CMAKE_MATCH_2})
      set(outer ${class})
    elseif(line MATCHES "^\nextern template class ([A-Za-z0-9]+)")
      seine_mangle(name ${scope}::${CMAKE_MATCH_1})
      list(APPEND patterns "_ZN${name}I*" "_ZNK${name}I*" "_ZT[ISV]N${name}I*" "_ZThn*_N${name}I*")
    elseif(line MATCHES "^\n  (class|struct) ([A-Za-z0-9]+) {")
      set(class ${outer}::${CMAKE_MATCH_2})
    elseif(line MATCHES "^\n}")
      # A namespace's brace has a comment behind it, or stands alone after a forward declaration.
      if(line MATCHES "^\n} +$" OR (line STREQUAL "\n}" AND previous MATCHES "^\n[^}{]*\\$$"))
        list(POP_BACK scopes)
      endif()
    elseif(scope AND line MATCHES "^\n([^(=]*[ *&])?([a-z0-9_]+)(\\(|( = [^(]*)?\\$)")
      seine_mangle(name ${scope}::${CMAKE_MATCH_2})
      list(APPEND patterns "_ZN${name}[BE]*")
    endif()
    if(class AND scope)
      seine_mangle(name ${class})
      # Its members, but not the classes that it only names; then its tables and thunks.
      foreach(member IN ITEMS "[CDa-z]" "[0-9][a-z]" "[0-9][0-9][a-z]")
        list(APPEND patterns "_ZN${name}${member}*" "_ZNK${name}${member}*")
      endforeach()
      list(APPEND patterns "_ZT[ISV]N${name}E" "_ZThn*_N${name}[0-9D]*")
      # A program makes its own instances of templates, but this address is a message type's name.
      string(REGEX REPLACE "^5seine" "S_" name ${name})
      list(APPEND patterns "_ZN5seine6detail12MessageModelIN${name}[EI]*4typeE")
    endif()
    set(previous "${line}")
  endforeach()
  set(patterns ${patterns} PARENT_SCOPE)
endfunction()

# Has the linker export what the public headers declare, and nothing else. So they need no macro.
function(seine_limit_exports)
  get_target_property(headers seine_shared HEADER_SET)
  set(patterns "")
  foreach(header IN LISTS headers)
    seine_add_patterns_of("${header}")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})

  list(REMOVE_DUPLICATES patterns)
  list(JOIN patterns ";\n  " patterns)
  set(script "${PROJECT_BINARY_DIR}/exports.map")
  file(CONFIGURE OUTPUT "${script}" CONTENT "{\nglobal:\n  ${patterns};\nlocal:\n  *;\n};\n")
  set_target_properties(seine_shared PROPERTIES LINK_DEPENDS "${script}")
  target_link_options(seine_shared PRIVATE
    "LINKER:--version-script=${script}" LINKER:-Bsymbolic-functions)
endfunction()

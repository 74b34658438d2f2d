# Tests that a mistake does not compile, and that the compiler says why in Seine's words.

# Compiles refused/misuse.cpp of the current folder as it is.
function(add_refusals)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  add_library(${folder}_misuse OBJECT refused/misuse.cpp)
  target_link_libraries(${folder}_misuse PRIVATE seine::core)
endfunction()

# With MISUSE defined as `number`, that file must fail with `message`.
function(expect_refusal name number message)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  add_test(NAME Refuses.${name}
    COMMAND "${CMAKE_CXX_COMPILER}" ${CMAKE_CXX23_STANDARD_COMPILE_OPTION} -fsyntax-only
      "-I${PROJECT_SOURCE_DIR}/include" -DMISUSE=${number}
      "${CMAKE_CURRENT_SOURCE_DIR}/refused/misuse.cpp")
  set_tests_properties(Refuses.${name} PROPERTIES LABELS ${folder} TIMEOUT 120
    PASS_REGULAR_EXPRESSION "error: static assertion failed[^\n]*${message}")
endfunction()

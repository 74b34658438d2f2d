find_package(Python3 3.11 REQUIRED COMPONENTS Interpreter)

set(python "${Python3_EXECUTABLE}" -B)
set(snippets ${python} "${CMAKE_CURRENT_SOURCE_DIR}/snippets.py" --out "${CMAKE_CURRENT_BINARY_DIR}")

# Never built: it gives clang-tidy and editors a command for each context, and the snippets.
execute_process(COMMAND ${snippets} extract COMMAND_ERROR_IS_FATAL ANY)
file(GLOB contexts CONFIGURE_DEPENDS *.cpp)
add_library(docs_contexts OBJECT EXCLUDE_FROM_ALL ${contexts})
target_include_directories(docs_contexts PRIVATE "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(docs_contexts PRIVATE seine::core)
target_compile_options(docs_contexts PRIVATE -w)
set_target_properties(docs_contexts PROPERTIES UNITY_BUILD OFF)

add_test(NAME Docs.EachSnippetHasAContext COMMAND ${snippets} match)
add_test(NAME Docs.SnippetsCompile COMMAND ${snippets} --compiler "${CMAKE_CXX_COMPILER}" compile)
add_test(NAME Docs.LinksLeadSomewhere COMMAND ${python} "${CMAKE_CURRENT_SOURCE_DIR}/links.py")
add_test(NAME Docs.TutorialWorksAsWritten
  COMMAND ${python} "${CMAKE_CURRENT_SOURCE_DIR}/tutorial.py"
    "${PROJECT_BINARY_DIR}" "${CMAKE_CURRENT_BINARY_DIR}/tutorial")
# The page's own generator is make, which a machine that builds Seine may lack.
set_tests_properties(Docs.TutorialWorksAsWritten PROPERTIES
  ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CMAKE_GENERATOR=${CMAKE_GENERATOR}")

get_directory_property(tests TESTS)
set_tests_properties(${tests} PROPERTIES LABELS docs TIMEOUT 600)
# Serial, because it runs compilers on every core and would starve the others.
set_tests_properties(Docs.SnippetsCompile PROPERTIES RUN_SERIAL ON)

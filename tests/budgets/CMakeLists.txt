# The wrappers of the faults also record the calls, and a test there keeps their list complete.
set(borrowed ../faults/injector.cpp ../faults/ring_calls.cpp ../faults/system_calls.cpp)
target_sources(tests_budgets PRIVATE ${borrowed})

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS wrappers.cpp)
foreach(file IN LISTS borrowed ITEMS wrappers.cpp)
  file(STRINGS ${file} wrappers REGEX "^SEINE_(WRAP|FAILING)\\(")
  list(TRANSFORM wrappers REPLACE "^[A-Z_]+\\(([A-Za-z0-9_]+),.*" "LINKER:--wrap=\\1")
  list(FILTER wrappers INCLUDE REGEX "^LINKER:")
  target_link_options(tests_budgets PRIVATE ${wrappers})
endforeach()

target_link_libraries(tests_budgets PRIVATE ${CMAKE_DL_LIBS})
if(SEINE_WITH_IO_URING)
  target_link_libraries(tests_budgets PRIVATE PkgConfig::seine_io_uring)
endif()

# A user's project. It sets no language level: Seine's targets must bring C++23 with them.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

if(SEINE_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(seine GIT_REPOSITORY "${SEINE_GIT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(seine)

  get_directory_property(extras DIRECTORY "${seine_SOURCE_DIR}" SUBDIRECTORIES)
  if(extras)
    message(FATAL_ERROR "Seine builds more than its libraries: ${extras}")
  endif()
else()
  find_package(seine 0.1 REQUIRED)
endif()

string(REPLACE "," ";" modules "${MODULES}")
list(TRANSFORM modules PREPEND seine:: OUTPUT_VARIABLE libraries)
list(TRANSFORM modules TOUPPER OUTPUT_VARIABLE macros)
list(TRANSFORM macros PREPEND WITH_)

foreach(library IN ITEMS seine::core ${libraries})
  get_target_property(options ${library} INTERFACE_COMPILE_OPTIONS)
  if(options)
    message(FATAL_ERROR "${library} forces compiler options on its users: ${options}")
  endif()
endforeach()

add_executable(first_program ../first_program.cpp)
target_link_libraries(first_program PRIVATE seine::core)

add_executable(consumer ../consumer.cpp)
target_link_libraries(consumer PRIVATE ${libraries})
target_compile_definitions(consumer PRIVATE ${macros})

find_package(CLI11 REQUIRED)

# CLI11 is slow to compile, so only this library includes it.
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(example_support STATIC ${support_sources})
target_include_directories(example_support PUBLIC .)
target_link_libraries(example_support PUBLIC seine::core PRIVATE CLI11::CLI11)

add_custom_target(examples)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} "${source}")
  target_link_libraries(${name} PRIVATE example_support)
  add_dependencies(examples ${name})
endforeach()

# Compilers make very different code of a coroutine with and without optimisation, so the tests run
# both ways. tests_coro gets its own copy of Seine's coroutines, which is not optimised either.
file(GLOB library_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/src/coro/*.cpp")
target_sources(tests_coro PRIVATE ${library_sources})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(tests_coro_optimised ${sources})
target_link_libraries(tests_coro_optimised PRIVATE test_support)
seine_use_internals(tests_coro_optimised)
target_compile_options(tests_coro_optimised PRIVATE -O2)
gtest_discover_tests(tests_coro_optimised ${test_filter}
  TEST_PREFIX Optimised. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
  PROPERTIES TIMEOUT 60 LABELS coro)

add_refusals()
expect_refusal(ATaskThatIsAwaitedByName 1 "can be awaited only once")
expect_refusal(AForeignAwaitable 2 "have anything else complete a Promise")
expect_refusal(ATaskInPlaceOfItsFunction 3 "pass a function and its arguments")
expect_refusal(AMessageOfAnotherType 4 "does not write messages of this type")
expect_refusal(ASessionWithoutAStream 5 "first parameter must be a seine::Stream")
expect_refusal(AValueThatAFrameCannotAlign 8 "cannot hold a value with this alignment")
expect_refusal(ACoroutineAsAPlainTask 9 "start it with seine::spawn")
expect_refusal(ACoroutineAsAFuturesWork 10 "start it with seine::spawn")
expect_refusal(ACoroutineAsAListener 11 "start it with seine::spawn")
expect_refusal(ACoroutineAsAShardsWork 12 "start it with seine::spawn")
expect_refusal(ACoroutineAsAShardsListener 13 "start it with seine::spawn")
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  expect_refusal(AnAggregateThatGcc12WouldDestroyTwice 6 "give it a name")
  expect_refusal(ALambdaThatGcc12WouldDestroyTwice 7 "give it a name")
endif()

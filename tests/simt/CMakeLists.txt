find_library(ACCSH_BOOST_CONTEXT NAMES libboost_context.a boost_context)
if(NOT ACCSH_BOOST_CONTEXT)
  message(FATAL_ERROR "The tests need Boost.Context: install libboost-context-dev, or set ACCSH_TESTS to OFF")
endif()

add_library(accsh_simt STATIC emulator.cpp grid.cpp kernel.cpp memory.cpp)
target_link_libraries(accsh_simt PUBLIC accsh_runtime PRIVATE accsh_jit accsh_stdlib accsh_llvm ${ACCSH_BOOST_CONTEXT})

if(ACCSH_SANITIZE STREQUAL thread)
  # TSan follows calls and returns, and would lose count where a fiber is left.
  set_source_files_properties(grid.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=thread)
endif()

add_executable(simt_tests emulator_test.cpp)
target_link_libraries(simt_tests PRIVATE accsh_simt Catch2::Catch2WithMain)
accsh_optimize_less(simt_tests -O0)
add_test(NAME unit/simt COMMAND simt_tests)

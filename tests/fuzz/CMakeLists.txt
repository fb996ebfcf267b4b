# Every build compiles the fuzz targets, so that they keep up; only one under ASan can link them.
add_library(accsh_fuzz_targets OBJECT data_targets.cpp mutator.cpp targets.cpp)
target_link_libraries(accsh_fuzz_targets PUBLIC accsh_engine)
accsh_optimize_less(accsh_fuzz_targets -O0)

if(ACCSH_SANITIZE STREQUAL address)
  add_executable(accsh-fuzz $<TARGET_OBJECTS:accsh_fuzz_targets>)
  target_link_libraries(accsh-fuzz PRIVATE accsh_engine)
  target_link_options(accsh-fuzz PRIVATE -fsanitize=fuzzer)
endif()

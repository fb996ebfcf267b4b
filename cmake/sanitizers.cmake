# Builds all of the project under a sanitizer. docs/reliability.md says how to use each.

set(ACCSH_SANITIZE "" CACHE STRING "address (with undefined behaviour, and the fuzzers), thread, or nothing")
if(NOT ACCSH_SANITIZE)
  return()
elseif(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "ACCSH_SANITIZE needs Clang: set CC to clang-22 and CXX to clang++-22")
endif()

if(ACCSH_SANITIZE STREQUAL address)
  # The check of indirect calls looks for a mark before each function, which generated code does not have.
  set(sanitizer -fsanitize=address,undefined -fno-sanitize=function -fno-sanitize-recover=all)
  add_compile_options(-fsanitize-coverage=inline-8bit-counters,pc-table -D_GLIBCXX_ASSERTIONS)
elseif(ACCSH_SANITIZE STREQUAL thread)
  set(sanitizer -fsanitize=thread)
else()
  message(FATAL_ERROR "ACCSH_SANITIZE is '${ACCSH_SANITIZE}'; make it address or thread")
endif()
add_compile_options(${sanitizer} -gline-tables-only -fno-omit-frame-pointer)
add_link_options(${sanitizer})

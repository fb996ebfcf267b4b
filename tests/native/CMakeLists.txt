find_package(Threads REQUIRED)

add_library(probe SHARED probe.c)
target_link_libraries(probe PRIVATE Threads::Threads)
target_compile_options(probe PRIVATE -Wno-psabi)
# ASan pads a variable's symbol, and accsh knows a library's function pointers by their size.
if(ACCSH_SANITIZE STREQUAL address)
  target_compile_options(probe PRIVATE -mllvm -asan-globals=0)
endif()
add_library(underlinked MODULE underlinked.c)
add_library(fake_cublas MODULE fake_cublas.c)

accsh_python_test(native COMMAND ../shell/native_test.py
  ENVIRONMENT ACCSH=$<TARGET_FILE:accsh-simt> PROBE_FOLDER=$<TARGET_FILE_DIR:probe>
              LSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/leaks.txt:print_suppressions=0)

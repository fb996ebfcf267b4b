find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

# All of the command but its main, which the tests replace to put the emulator in the GPU's place.
add_library(accsh_shell STATIC command_line.cpp console.cpp json.cpp shell.cpp trace.cpp)
target_link_libraries(accsh_shell PUBLIC accsh_engine PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json Threads::Threads)
accsh_compile_in_batches(accsh_shell)
accsh_optimize_less(accsh_shell -O1)
target_compile_definitions(accsh_shell PRIVATE ACCSH_VERSION="${PROJECT_VERSION}")

file(GLOB repl_sources CONFIGURE_DEPENDS repl/*.cpp)
target_sources(accsh_shell PRIVATE ${repl_sources})
# libedit and what it uses, statically: accsh needs no shared library that a bare system lacks.
foreach(name edit tinfo bsd md)
  find_library(ACCSH_STATIC_${name} lib${name}.a REQUIRED)
  target_link_libraries(accsh_shell PRIVATE ${ACCSH_STATIC_${name}})
endforeach()

add_executable(accsh main.cpp)
target_link_libraries(accsh PRIVATE accsh_shell accsh_cc)
set_target_properties(accsh PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# accsh-cc is another name of the same program, which would otherwise hold LLVM twice.
add_custom_command(TARGET accsh POST_BUILD VERBATIM
                   COMMAND ${CMAKE_COMMAND} -E create_symlink accsh $<TARGET_FILE_DIR:accsh>/accsh-cc)

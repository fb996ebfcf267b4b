# Finds LLVM and makes accsh_llvm, which links only the parts that jit/ uses, and those statically.
# Set ACCSH_LLVM_CONFIG to choose among several installations.

find_program(ACCSH_LLVM_CONFIG NAMES llvm-config-22 llvm-config-21 llvm-config-20 llvm-config-19 llvm-config REQUIRED)

# llvm-config, unlike LLVM's CMake package, does not need every optional part of LLVM to be installed.
function(accsh_ask_llvm answer)
  execute_process(COMMAND ${ACCSH_LLVM_CONFIG} --link-static ${ARGN}
                  OUTPUT_VARIABLE output OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(output UNIX_COMMAND "${output}")
  set(${answer} ${output} PARENT_SCOPE)
endfunction()

accsh_ask_llvm(llvm_version --version)
if(llvm_version VERSION_LESS 19)
  message(FATAL_ERROR "accsh needs LLVM 19 or later, and ${ACCSH_LLVM_CONFIG} is ${llvm_version}; install llvm-22-dev")
endif()
string(REGEX MATCH "^[0-9]+" llvm_major ${llvm_version})
set(ACCSH_LLVM_MAJOR ${llvm_major} CACHE INTERNAL "")
accsh_ask_llvm(ACCSH_LLVM_TOOLS --bindir)
accsh_ask_llvm(llvm_headers --includedir)
accsh_ask_llvm(llvm_libraries --libfiles asmparser bitreader linker object orcjit passes nvptxcodegen x86codegen)

find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)
find_library(ACCSH_ZSTD zstd REQUIRED)

add_library(accsh_llvm INTERFACE)
target_include_directories(accsh_llvm SYSTEM INTERFACE ${llvm_headers})
target_link_libraries(accsh_llvm INTERFACE ${llvm_libraries} ZLIB::ZLIB ${ACCSH_ZSTD} Threads::Threads ${CMAKE_DL_LIBS})
target_link_options(accsh_llvm INTERFACE LINKER:--gc-sections LINKER:--as-needed)

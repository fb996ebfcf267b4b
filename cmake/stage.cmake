# What every target of the project shares: warnings, the include root and the compiler cache.

find_program(ACCSH_CCACHE ccache)
if(ACCSH_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${ACCSH_CCACHE})
endif()

add_library(accsh_settings INTERFACE)
target_include_directories(accsh_settings INTERFACE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
# Designated initialisers leave out the members that keep their defaults.
target_compile_options(accsh_settings INTERFACE -Wall -Wextra $<$<BOOL:${ACCSH_WERROR}>:-Werror> -Wno-missing-field-initializers)
# Nothing replaces the library's functions at load time, so they can be inlined though the code is position-independent.
target_compile_options(accsh_settings INTERFACE -fno-semantic-interposition)

# The default linker takes several seconds for each program that holds LLVM.
include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold ACCSH_HAS_MOLD)
if(ACCSH_HAS_MOLD)
  add_link_options(-fuse-ld=mold)
endif()

# Half of a file's time goes to headers and to the templates that they instantiate, so files are compiled in
# batches. Hence no two files of a target may define the same name, even in an unnamed namespace.
function(accsh_compile_in_batches target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
  # g++ takes the files of a batch for headers, whose unnamed namespaces would differ from user to user.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
endfunction()

# For code whose time is spread thinly, or is small beside LLVM's.
function(accsh_optimize_less target level)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:${level}>)
endfunction()

# Makes the library accsh_<name> from every source file of the calling folder.
# The other arguments are the libraries that it uses.
function(accsh_stage name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(accsh_${name} STATIC ${sources})
  target_link_libraries(accsh_${name} PUBLIC accsh_settings ${ARGN})
  accsh_compile_in_batches(accsh_${name})
  accsh_optimize_less(accsh_${name} -O2)
endfunction()

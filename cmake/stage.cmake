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

# Makes the library accsh_<name> from every source file of the calling folder.
# The other arguments are the libraries that it uses.
function(accsh_stage name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(accsh_${name} STATIC ${sources})
  target_link_libraries(accsh_${name} PUBLIC accsh_settings ${ARGN})
endfunction()

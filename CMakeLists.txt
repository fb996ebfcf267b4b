cmake_minimum_required(VERSION 3.25)
project(accsh VERSION 0.1.0 DESCRIPTION "OpenACC without an SDK" LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

# A project that takes accsh in with FetchContent or add_subdirectory gets only the library.
option(ACCSH_COMMAND "Build the accsh command, and the rules to install and package all" ${PROJECT_IS_TOP_LEVEL})
option(ACCSH_TESTS "Build the tests, the samples and the benchmarks of the library" ${PROJECT_IS_TOP_LEVEL})
option(ACCSH_WERROR "Make errors of the compiler's warnings" ${PROJECT_IS_TOP_LEVEL})
set(ACCSH_PYTHON "" CACHE FILEPATH "The interpreter to build the Python package for; empty for none")

include(cmake/sanitizers.cmake)
include(cmake/stage.cmake)

foreach(folder support grammar ir sema analysis plan runtime stdlib interp check jit engine)
  add_subdirectory(${folder})
endforeach()
include(cmake/library.cmake)

if(ACCSH_COMMAND OR ACCSH_TESTS)
  add_subdirectory(shell)
  add_subdirectory(cc)
  include(cmake/install.cmake)
endif()

if(ACCSH_PYTHON)
  add_subdirectory(python)
endif()

if(ACCSH_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench/embedding)
endif()

cmake_minimum_required(VERSION 3.25)
project(accsh VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
option(ACCSH_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})

include(cmake/stage.cmake)

foreach(folder support grammar ir sema plan runtime stdlib interp jit engine shell)
  add_subdirectory(${folder})
endforeach()

if(ACCSH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

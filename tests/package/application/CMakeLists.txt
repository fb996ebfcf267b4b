# An application that is no part of accsh. It fetches accsh from ACCSH_URL, or else finds it installed.
cmake_minimum_required(VERSION 3.25)
project(application LANGUAGES CXX)

if(ACCSH_URL)
  include(FetchContent)
  FetchContent_Declare(accsh GIT_REPOSITORY ${ACCSH_URL} GIT_TAG main)
  FetchContent_MakeAvailable(accsh)
else()
  find_package(accsh 0.1 REQUIRED)
endif()

add_executable(application main.cpp)
target_link_libraries(application PRIVATE accsh::accsh)

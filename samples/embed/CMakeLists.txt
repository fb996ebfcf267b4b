# A project of its own, for an installed or unpacked accsh:
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=/where/accsh/is && cmake --build build
cmake_minimum_required(VERSION 3.18)
project(accsh_samples LANGUAGES CXX)

find_package(accsh REQUIRED)
find_package(CUDAToolkit)

add_executable(particles particles.cpp)
target_link_libraries(particles PRIVATE accsh::accsh)

if(CUDAToolkit_FOUND)
  add_executable(cuda_buffer cuda_buffer.cpp)
  target_link_libraries(cuda_buffer PRIVATE accsh::accsh CUDA::cudart)
endif()

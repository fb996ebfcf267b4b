find_package(Catch2 REQUIRED)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

file(GLOB emulator CONFIGURE_DEPENDS simt/CMakeLists.txt)
if(emulator)
  add_subdirectory(simt)
endif()

# Unit tests: tests/<folder> sees the library of that folder and no other.
foreach(folder support grammar ir sema plan runtime stdlib interp jit engine)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(sources)
    add_executable(${folder}_tests ${sources})
    target_link_libraries(${folder}_tests PRIVATE accsh_${folder} Catch2::Catch2WithMain)
    add_test(NAME unit/${folder} COMMAND ${folder}_tests)
  endif()
endforeach()

add_test(NAME layers COMMAND Python3::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/layers_test.py)

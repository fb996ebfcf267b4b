# The library as applications meet it: through its exported symbols, and from the packages.

add_executable(c_api_test c_api_test.c)
add_executable(particles ${PROJECT_SOURCE_DIR}/samples/embed/particles.cpp)
foreach(program c_api_test particles)
  target_link_libraries(${program} PRIVATE accsh::accsh accsh_settings)
endforeach()
target_compile_options(c_api_test PRIVATE -std=c99 -pedantic)
add_test(NAME package/c_api COMMAND c_api_test)

# An ordinary application cannot load a library that was built under a sanitizer.
if(ACCSH_SANITIZE)
  return()
endif()
foreach(part package fetch_content examples)
  accsh_python_test(package/${part} COMMAND ${part}_test.py ENVIRONMENT ACCSH_BUILD=${PROJECT_BINARY_DIR})
endforeach()

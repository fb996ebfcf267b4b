# The package `accsh`, in build/python. Its module calls libaccsh, which lies beside it.

set(Python_EXECUTABLE ${ACCSH_PYTHON})
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_path(ACCSH_PYBIND11 pybind11/pybind11.h REQUIRED)
find_path(ACCSH_DLPACK dlpack/dlpack.h REQUIRED)

add_library(accsh_python_objects OBJECT arguments.cpp ctrl_c.cpp module.cpp)
target_link_libraries(accsh_python_objects PUBLIC accsh_settings Python::Module)
target_include_directories(accsh_python_objects SYSTEM PRIVATE ${ACCSH_PYBIND11} ${ACCSH_DLPACK})
target_compile_options(accsh_python_objects PRIVATE -fvisibility=hidden)
accsh_optimize_less(accsh_python_objects -O2)

file(GLOB package_files CONFIGURE_DEPENDS accsh/*.py accsh/*.pyi accsh/py.typed)
set_target_properties(accsh_python_objects PROPERTIES
  ACCSH_PACKAGE_FILES "${package_files}" ACCSH_MODULE_SUFFIX .${Python_SOABI}.so)

# Makes the package in the calling folder's place in the build. `source` defines `make_engine`.
function(accsh_python_package target source)
  set(package ${CMAKE_CURRENT_BINARY_DIR}/accsh)
  get_target_property(suffix accsh_python_objects ACCSH_MODULE_SUFFIX)
  add_library(${target} MODULE ${source})
  target_link_libraries(${target} PRIVATE accsh_python_objects)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME _native PREFIX "" SUFFIX ${suffix} LIBRARY_OUTPUT_DIRECTORY ${package})
  get_target_property(files accsh_python_objects ACCSH_PACKAGE_FILES)
  file(MAKE_DIRECTORY ${package})
  foreach(file ${files})
    configure_file(${file} ${package}/ COPYONLY)
  endforeach()
endfunction()

accsh_python_package(accsh_python make_engine.cpp)
target_link_libraries(accsh_python PRIVATE accsh::accsh)
set_target_properties(accsh_python PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
add_custom_command(TARGET accsh_python POST_BUILD VERBATIM
                   COMMAND ${CMAKE_COMMAND} -E create_symlink ../../$<TARGET_SONAME_FILE_NAME:accsh_library>
                           $<TARGET_FILE_DIR:accsh_python>/$<TARGET_SONAME_FILE_NAME:accsh_library>)

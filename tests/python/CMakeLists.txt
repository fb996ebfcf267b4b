# The same package with the emulator for its GPU. Nothing is compiled twice: it links the stages as accsh-simt does.
accsh_python_package(accsh_python_simt emulated_engine.cpp)
target_link_libraries(accsh_python_simt PRIVATE accsh_engine accsh_simt)

function(accsh_test_package name script package)
  add_test(NAME python/${name} COMMAND ${ACCSH_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${script})
  set_tests_properties(python/${name} PROPERTIES ENVIRONMENT "PYTHONPATH=${package};ACCSH_BUILD=${PROJECT_BINARY_DIR}")
endfunction()

accsh_test_package(calls calls_test.py ${PROJECT_BINARY_DIR}/python)
accsh_test_package(page page_test.py ${PROJECT_BINARY_DIR}/python)
accsh_test_package(dlpack dlpack_test.py ${CMAKE_CURRENT_BINARY_DIR})
accsh_test_package(gpu_arrays gpu_arrays_test.py ${PROJECT_BINARY_DIR}/python)
accsh_test_package(pip ../package/pip_test.py "")

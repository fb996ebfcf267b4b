find_package(Catch2 REQUIRED)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

add_subdirectory(simt)
add_executable(accsh-simt shell/simt_main.cpp)
target_link_libraries(accsh-simt PRIVATE accsh_shell accsh_simt)

# Unit tests: tests/<folder> sees the library of that folder and no other.
foreach(folder support grammar ir sema analysis plan runtime stdlib interp jit engine)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(sources)
    add_executable(${folder}_tests ${sources})
    target_link_libraries(${folder}_tests PRIVATE accsh_${folder} Catch2::Catch2WithMain)
    accsh_optimize_less(${folder}_tests -O0)
    add_test(NAME unit/${folder} COMMAND ${folder}_tests)
  endif()
endforeach()

target_link_libraries(engine_tests PRIVATE accsh_simt)
target_compile_definitions(stdlib_tests PRIVATE ACCSH_DOCS="${PROJECT_SOURCE_DIR}/docs")

# A test that Python drives. The status 77 says that the machine lacks what it needs.
function(accsh_python_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "COMMAND;ENVIRONMENT")
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${test_COMMAND}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${test_ENVIRONMENT}")
endfunction()

accsh_python_test(layers COMMAND layers_test.py)
foreach(part cc command_line editors manual passes repl terminal tutorial)
  accsh_python_test(shell/${part} COMMAND shell/${part}_test.py ENVIRONMENT ACCSH=$<TARGET_FILE:accsh>)
endforeach()
set(reports_environment ACCSH=$<TARGET_FILE:accsh-simt>)
if(ACCSH_NVTX)
  add_library(nvtx_tool MODULE shell/nvtx_tool.cpp)
  target_include_directories(nvtx_tool SYSTEM PRIVATE ${ACCSH_NVTX})
  list(APPEND reports_environment NVTX_TOOL=$<TARGET_FILE:nvtx_tool>)
endif()
accsh_python_test(shell/reports COMMAND shell/reports_test.py ENVIRONMENT ${reports_environment})
# A sanitizer's own memory would drown what this measures.
if(NOT ACCSH_SANITIZE)
  accsh_python_test(shell/resources COMMAND shell/resources_test.py ENVIRONMENT ACCSH=$<TARGET_FILE:accsh-simt>)
endif()
accsh_python_test(shell/surroundings COMMAND shell/surroundings_test.py ENVIRONMENT ACCSH=$<TARGET_FILE:accsh-simt>)
accsh_python_test(shell/architectures COMMAND shell/architectures_test.py ENVIRONMENT ACCSH=$<TARGET_FILE:accsh>)
accsh_python_test(shell/cache COMMAND shell/cache_test.py ENVIRONMENT ACCSH=$<TARGET_FILE:accsh-simt>)
accsh_python_test(shell/faults COMMAND shell/faults_test.py ENVIRONMENT ACCSH=$<TARGET_FILE:accsh-simt>)
accsh_python_test(shell/trap_nan COMMAND shell/trap_nan_test.py ENVIRONMENT ACCSH=$<TARGET_FILE:accsh-simt>)
accsh_python_test(shell/diagnostics COMMAND shell/diagnostics_test.py ENVIRONMENT ACCSH=$<TARGET_FILE:accsh-simt>)

foreach(part arrays csv pictures saving)
  accsh_python_test(data/${part} COMMAND shell/${part}_test.py ENVIRONMENT ACCSH=$<TARGET_FILE:accsh>)
endforeach()
# The first Python on the path may be one that does not see the system's packages.
function(accsh_has_numpy result python)
  execute_process(COMMAND ${python} -c "import numpy" RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
  if(NOT status EQUAL 0)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()
find_program(ACCSH_PYTHON_WITH_NUMPY python3 VALIDATOR accsh_has_numpy REQUIRED)
add_test(NAME data/npy COMMAND ${ACCSH_PYTHON_WITH_NUMPY} -B ${CMAKE_CURRENT_SOURCE_DIR}/shell/npy_test.py)
set_tests_properties(data/npy PROPERTIES ENVIRONMENT ACCSH=$<TARGET_FILE:accsh>)

accsh_python_test(check/command COMMAND shell/check_test.py ENVIRONMENT ACCSH=$<TARGET_FILE:accsh>)
accsh_python_test(check/scripts COMMAND ../tools/run_scripts.py $<TARGET_FILE:accsh> check --host interp --jobs 1)
accsh_python_test(check/mutants COMMAND ../tools/mutation_check.py $<TARGET_FILE:accsh> check/valid --jobs 1)

# With the verifier, --check also watches the loops that the plan has found independent.
accsh_python_test(differential/check
  COMMAND ../tools/differential_check.py $<TARGET_FILE:accsh> --check --first 100 --count 60 --jobs 1 -- --verify-ir)
accsh_python_test(differential/passes
  COMMAND ../tools/differential_check.py $<TARGET_FILE:accsh> --device cpu --each-pass-off --first 200 --count 3 --jobs 1)

foreach(part Calls Mistakes Jobs)
  string(TOLOWER ${part} label)
  accsh_python_test(mpi/${label} COMMAND shell/mpi_test.py ${part} ENVIRONMENT ACCSH=$<TARGET_FILE:accsh>)
endforeach()

add_subdirectory(native)
add_subdirectory(package)
if(ACCSH_PYTHON AND NOT ACCSH_SANITIZE)
  add_subdirectory(python)
endif()
add_subdirectory(failure)
add_subdirectory(properties)
add_subdirectory(fuzz)

file(GLOB topics CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} scripts/*)

# A test for each folder of scripts, named scripts/<topic>/<label>.
function(accsh_test_scripts label program device)
  foreach(topic ${topics})
    accsh_python_test(${topic}/${label}
      COMMAND ../tools/run_scripts.py $<TARGET_FILE:${program}> ${topic} --device ${device} --jobs 1)
  endforeach()
endfunction()

function(accsh_test_device label program device)
  accsh_test_scripts(${label} ${program} ${device})
  accsh_python_test(nests/${label}
    COMMAND ../tools/nest_check.py $<TARGET_FILE:${program}> --device ${device} --count 40 --jobs 1)
  accsh_python_test(patterns/${label}
    COMMAND ../tools/nest_check.py $<TARGET_FILE:${program}> --device ${device} --host native --patterns 40000
            --count 18 --jobs 1)
  accsh_python_test(differential/${label}
    COMMAND ../tools/differential_check.py $<TARGET_FILE:${program}> --device ${device} --count 30 --jobs 1
            -- --verify-ir)
  accsh_python_test(transfers/${label}
    COMMAND ../tools/differential_check.py $<TARGET_FILE:${program}> --device ${device} --kind transfers --count 30
            --jobs 1)
  accsh_python_test(shapes/${label}
    COMMAND ../tools/differential_check.py $<TARGET_FILE:${program}> --device ${device} --kind shapes --count 20
            --jobs 1 -- --verify-ir)
  accsh_python_test(mpi/${label}
    COMMAND shell/mpi_test.py Devices ENVIRONMENT ACCSH=$<TARGET_FILE:${program}> ACCSH_DEVICE=${device})
  accsh_python_test(samples/${label}
    COMMAND shell/samples_test.py ENVIRONMENT ACCSH=$<TARGET_FILE:${program}> ACCSH_DEVICE=${device})
endfunction()

# The examples show data on a device, so they need one that has memory of its own.
function(accsh_test_transcript label program device)
  accsh_python_test(transcript/${label}
    COMMAND shell/transcript_test.py ENVIRONMENT ACCSH=$<TARGET_FILE:${program}> ACCSH_DEVICE=${device})
endfunction()

accsh_python_test(differential/switching
  COMMAND ../tools/differential_check.py $<TARGET_FILE:accsh> --device cpu --first 30 --count 15 --jobs 1
          -- --compile-after 1)

accsh_test_transcript(interp accsh interp)
accsh_test_transcript(gpu accsh gpu)
accsh_test_transcript(simt accsh-simt gpu)

accsh_test_device(interp accsh interp)
accsh_test_device(cpu accsh cpu)
accsh_test_device(gpu accsh gpu)
accsh_test_device(simt accsh-simt gpu)
accsh_test_scripts(ptx accsh ptx)

function(accsh_test_fusion label program device)
  accsh_python_test(fusion/${label}
    COMMAND shell/fusion_test.py ENVIRONMENT ACCSH=$<TARGET_FILE:${program}> ACCSH_DEVICE=${device})
  accsh_python_test(traces/${label}
    COMMAND ../tools/differential_check.py $<TARGET_FILE:${program}> --device ${device} --kind traces --count 20
            --jobs 1)
endfunction()

accsh_test_fusion(cpu accsh cpu)
accsh_test_fusion(gpu accsh gpu)
accsh_test_fusion(simt accsh-simt gpu)

function(accsh_test_futures label program)
  accsh_python_test(futures/${label} COMMAND shell/futures_test.py ENVIRONMENT ACCSH=$<TARGET_FILE:${program}>)
  accsh_python_test(solvers/${label}
    COMMAND ../tools/differential_check.py $<TARGET_FILE:${program}> --device gpu --kind solvers --count 12 --jobs 1
            -- --verify-ir)
endfunction()

accsh_test_futures(gpu accsh)
accsh_test_futures(simt accsh-simt)

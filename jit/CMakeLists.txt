include(${PROJECT_SOURCE_DIR}/cmake/llvm.cmake)
include(${PROJECT_SOURCE_DIR}/cmake/device_math.cmake)

accsh_stage(jit accsh_ir accsh_plan accsh_runtime)
target_link_libraries(accsh_jit PRIVATE accsh_llvm)
accsh_optimize_less(accsh_jit -O1)
target_precompile_headers(accsh_jit PRIVATE llvm.hpp)
accsh_embed_device_math(device_math.cpp)

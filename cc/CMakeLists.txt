find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(accsh_cc STATIC ${sources})
target_link_libraries(accsh_cc PUBLIC accsh_shell PRIVATE accsh_llvm nlohmann_json::nlohmann_json)
target_compile_definitions(accsh_cc PRIVATE ACCSH_VERSION="${PROJECT_VERSION}")
accsh_compile_in_batches(accsh_cc)
accsh_optimize_less(accsh_cc -O1)

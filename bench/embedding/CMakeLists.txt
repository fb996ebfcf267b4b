add_executable(embedding-figures figures.cpp)
target_link_libraries(embedding-figures PRIVATE accsh::accsh)
set_target_properties(embedding-figures PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

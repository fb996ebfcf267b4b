find_package(fmt REQUIRED GLOBAL)
find_package(Threads REQUIRED GLOBAL)
accsh_stage(support Threads::Threads)
set_source_files_properties(format.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Only fmt's headers are used: see format.cpp.
get_target_property(fmt_headers fmt::fmt-header-only INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(accsh_support SYSTEM PUBLIC ${fmt_headers})

find_package(fmt REQUIRED GLOBAL)
accsh_stage(support)

# Only fmt's headers are used: see format.cpp.
get_target_property(fmt_headers fmt::fmt-header-only INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(accsh_support SYSTEM PUBLIC ${fmt_headers})

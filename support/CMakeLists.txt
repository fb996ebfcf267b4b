find_package(fmt REQUIRED GLOBAL)
accsh_stage(support fmt::fmt-header-only)

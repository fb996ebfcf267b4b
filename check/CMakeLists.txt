accsh_stage(check accsh_plan accsh_runtime)

# It runs at every access, so it is optimised in every kind of build.
target_compile_options(accsh_check PRIVATE -O2)

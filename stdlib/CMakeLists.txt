accsh_stage(stdlib accsh_ir accsh_runtime)

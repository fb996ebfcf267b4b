accsh_stage(ir accsh_support)

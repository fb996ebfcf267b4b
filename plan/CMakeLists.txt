accsh_stage(plan accsh_ir)

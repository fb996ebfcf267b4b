accsh_stage(sema accsh_grammar accsh_ir)

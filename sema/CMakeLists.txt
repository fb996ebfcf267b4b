accsh_stage(sema accsh_grammar accsh_analysis)

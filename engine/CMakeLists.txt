accsh_stage(engine accsh_sema accsh_plan accsh_stdlib accsh_interp accsh_jit)

accsh_stage(analysis accsh_ir)

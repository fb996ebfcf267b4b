accsh_stage(plan accsh_analysis)

accsh_stage(plan accsh_analysis)
accsh_optimize_less(accsh_plan -O1)

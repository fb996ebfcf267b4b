accsh_stage(check accsh_plan accsh_runtime)

# These run at every access, so they are optimised in every kind of build.
set_source_files_properties(hooks.cpp inspector.cpp packed_table.cpp shadow.cpp timeline.cpp PROPERTIES
  COMPILE_OPTIONS -O2)

accsh_stage(interp accsh_ir accsh_runtime)

# The loop is optimised in every kind of build. It must round a product before it adds to it, and must
# not join the two halves of a pointer into one vector: see registers.hpp.
set_source_files_properties(dispatch.cpp activation.cpp PROPERTIES
  COMPILE_OPTIONS "-O2;-ffp-contract=off;-fno-tree-vectorize;-fno-semantic-interposition")

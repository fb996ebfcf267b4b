// Chooses among the cases of a `switch`: by a table where they are dense, else by binary search.
#pragma once

#include <cstdint>
#include <vector>

#include "interp/assembler.hpp"

namespace accsh::interp {

/// Both ends are included. A range of u64 may run past the largest i64, and then ends below its start.
struct CaseRange {
  std::int64_t low = 0, high = 0;
  Label target = 0;
};

/// The ranges do not overlap.
void compile_switch(Assembler& out, Register value, std::vector<CaseRange> cases, Label otherwise);

}  // namespace accsh::interp

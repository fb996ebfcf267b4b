// Gives each variable of a function its register.
//
// A variable that is certainly set before each read needs its register only while it is live, and shares it
// with others. Any other has a register to itself, which the function clears on entry. So nothing ever reads
// what another variable left behind, and a pointer register always holds real bounds, whatever jumps do.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "interp/bytecode.hpp"
#include "ir/program.hpp"

namespace accsh::interp {

struct FrameLayout {
  /// The value of a variable, or a pointer to it if it is in memory. Globals have none.
  std::unordered_map<const ir::Variable*, Register> registers;

  // What the function sets up on entry.
  Register first_cleared = 0;
  std::int32_t cleared_slots = 0;  ///< Numbers that start as zero.
  std::vector<const ir::Variable*> null_pointers;
  std::vector<const ir::Variable*> kernel_arguments;
  std::vector<const ir::Variable*> in_memory;  ///< Of a constant size, parameters too.
  bool has_memory = false;                     ///< Some local is in memory, of any size.

  Register end = 0;  ///< Where the temporaries of expressions begin.

  /// For each loop that no jump enters from outside, an upper bound on the constants that it uses.
  std::unordered_map<const ir::Stmt*, std::uint32_t> loop_constants;
};

/// The parameters come first, in order and with no gaps, as a caller leaves them.
FrameLayout lay_out_frame(const ir::Function& function);

}  // namespace accsh::interp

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

  // Where each loop begins, and the life of each variable that shares its register, in the order of the code.
  std::unordered_map<const ir::Stmt*, std::uint32_t> loop_starts;
  std::unordered_map<const ir::Variable*, std::uint32_t> life_starts;

  /// Whether a variable that a loop names, or one that follows a label, has its register there. If not, it is
  /// set before it is read, and is dead when the loop ends.
  [[nodiscard]] bool is_kept_at(const ir::Variable& variable, const ir::Stmt& place) const;
};

/// The parameters come first, in order and with no gaps, as a caller leaves them.
FrameLayout lay_out_frame(const ir::Function& function);

}  // namespace accsh::interp

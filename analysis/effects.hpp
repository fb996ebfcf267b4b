// What one statement does. Every other analysis learns that here, so a new kind of statement or of builtin
// does not compile until it is described.
#pragma once

#include <vector>

#include "analysis/terms.hpp"

namespace accsh::analysis {

struct MemoryAccess {
  Expr address;
  Expr size;  ///< In bytes; null if it may reach anywhere in its allocation.
  ir::Access access;
  Scalar type = Scalar::none;  ///< `none` for a run of bytes.
  bool is_write = false;
  bool is_atomic = false;
};

/// Beside evaluating its operands, setting its targets and running its blocks, which ir/walk.hpp lists.
struct StatementEffects {
  /// Where the value of a target comes from.
  enum class Result : std::uint8_t {
    operands,  ///< It is one of them, or made of them.
    memory,    ///< It may be any pointer that has escaped.
    callee,
    heap,  ///< It points to new memory.
  };

  std::vector<MemoryAccess> accesses;
  std::vector<Expr> escaping;            ///< Values that reach memory, or code that may keep them.
  const ir::Function* callee = nullptr;  ///< It has the effects of that function too.
  Result result = Result::operands;
  bool is_opaque = false;   ///< It may read, write or free any memory that it can find.
  bool is_ordered = false;  ///< Something outside the thread can tell how often it runs, or when.
  bool frees = false;
};

StatementEffects effects_of(const Stmt& stmt);

/// The labels that it may jump to.
std::vector<std::uint32_t> jump_targets(const Stmt& stmt);

}  // namespace accsh::analysis

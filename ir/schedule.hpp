// How the plan shares a counted loop out. Back ends see only loops that are already shared out.
#pragma once

#include <string>
#include <vector>

#include "ir/directive.hpp"

namespace accsh::ir {

/// Until a kernel is lowered, each of its `For` loops counts from 0 in steps of 1.
struct Schedule {
  /// What the program asks, and what the plan has inferred. Its mode is never `unstated`.
  LoopDirective directive;
  std::string index;                 ///< The name of the loop's variable.
  bool is_marked = false;            ///< It has a directive of its own.
  bool is_proved = false;            ///< The dependence analysis made it parallel, and no promise did.
  bool is_collapsed = false;         ///< A `collapse` or `tile` further out covers it.
  Levels allowed{true, true, true};  ///< Those of the routine that it came from.
  std::uint32_t call_depth = 0;      ///< How many calls of routines led to it.

  /// Scalars from outside that its iterations set, and that are neither private nor reduced.
  std::vector<Variable*> carried;

  Levels levels;                     ///< What it takes.
  std::uint32_t gang_dimension = 0;  ///< 0, 1 or 2 for x, y or z.
  bool joins_outer = false;  ///< It forms one index space with the loop around it, and ends that one's body.
  bool is_fallback = false;  ///< It runs only where a range test has failed, so its speed matters little.
  bool is_per_thread = false;  ///< Not shared out: every thread runs it, on memory of its own.
  bool is_tile = false;        ///< Made in lowering: it runs over the rows of one GPU thread's tile.

  [[nodiscard]] bool is_parallel() const { return directive.mode == LoopDirective::Mode::independent; }
};

}  // namespace accsh::ir

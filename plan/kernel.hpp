// A kernel as the plan leaves it: the same for every processor, with its parallel loops still whole.
#pragma once

#include <vector>

#include "plan/code.hpp"

namespace accsh::ir {

/// Until a kernel is lowered, each of its `For` loops counts from 0 in steps of 1.
struct Schedule {
  /// What the program asks, and what the plan has inferred. Its mode is never `unstated`.
  LoopDirective directive;
  std::string index;                 ///< The name of the loop's variable.
  bool is_marked = false;            ///< It has a directive of its own.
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

namespace accsh::plan {

using ir::Schedule;
using Mode = ir::LoopDirective::Mode;

inline const Schedule* schedule_of(const Stmt& stmt) {
  const auto* loop = stmt.as<ir::For>();
  return loop != nullptr ? loop->schedule.get() : nullptr;
}

inline bool is_parallel_loop(const Stmt& stmt) {
  const Schedule* schedule = schedule_of(stmt);
  return schedule != nullptr && schedule->is_parallel();
}

/// What is reduced: `count` elements, each with one or more numbers in it.
struct Reduced {
  struct Number {
    std::uint64_t offset = 0;
    Scalar type = Scalar::none;
    bool is_boolean = false;
  };
  ir::ReductionOp op = ir::ReductionOp::add;
  std::vector<Number> numbers;
  std::uint64_t stride = 0;
  Expr count;
  const Site* site = nullptr;

  /// If the result is reached through row pointers, these hold the bytes that each row has of it, and where
  /// they begin. The target is then the table, though a partial result is one block.
  Variable* row_bytes = nullptr;
  Variable* row_start = nullptr;
};

/// A result that each gang holds when it ends, and that is folded into memory that all gangs share.
struct GangReduction {
  Reduced what;
  int count_argument = -1;  ///< Has the count, unless that is a constant.
  int bytes_argument = -1;
  Variable* partial = nullptr;  ///< A scalar, or an array that the gang's threads share.
  /// Holds the address of the result. Until the kernel is outlined, a scalar's is the host's variable.
  Variable* target = nullptr;
};

/// An array that a kernel only adds to, atomically. Each gang keeps a table of its own for the array's first
/// elements, and adds that to the array when it ends. The kernel's first switches give its size.
struct Tally {
  static constexpr std::int64_t few_elements = 256;
  static constexpr std::int64_t table_bytes = 32 << 10;

  Variable* array = nullptr;  ///< An argument.
  Scalar type = Scalar::none;
  ir::Access access;
};

/// How many iterations a CPU thread runs side by side: of the innermost parallel loop, and of the rows.
struct CpuTile {
  std::int64_t columns = 1;
  std::int64_t rows = 1;
};

struct Kernel : KernelInfo {
  Block body;  ///< Its free variables are `parameters`.
  std::uint32_t label_count = 0;
  std::vector<ir::Function*> functions;  ///< What the body calls; they are this kernel's own.
  std::vector<Variable*> parameters;     ///< One for each of `arguments`.
  std::vector<GangReduction> reductions;
  bool has_lone_threads = false;                      ///< As in its region.
  std::int64_t stated_workers = 0, stated_lanes = 0;  ///< What its clauses ask for, if that is a constant.
  std::optional<Tally> tally;
  CpuTile cpu_tile;
  std::size_t tiled_depth = 0;  ///< The loop of a `rows` nest that `row_unroll` is for, from the outermost.
  bool slides = false;          ///< Neighbouring lanes read much the same elements, as in a convolution.
};

}  // namespace accsh::plan

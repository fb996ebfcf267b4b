// A kernel as the plan leaves it: the same for every processor, with its parallel loops still whole.
#pragma once

#include <vector>

#include "plan/code.hpp"
#include "plan/passes.hpp"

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

/// The next loop that the `collapse` of this one covers; null if there is none.
inline ir::For* collapsed_inner_loop(ir::For& loop) {
  for (Stmt& stmt : loop.body) {
    if (schedule_of(stmt) != nullptr && schedule_of(stmt)->is_collapsed) return stmt.as<ir::For>();
  }
  return nullptr;
}

/// What is reduced: `count` elements, each with one or more numbers in it.
struct Reduced {
  struct Number {
    std::uint64_t offset = 0;
    Scalar type = Scalar::none;
    bool is_boolean = false;
  };
  ir::ReductionOp op = ir::ReductionOp::add;
  ir::Reduction::FromNan from_nan = ir::Reduction::FromNan::unspecified;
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
  /// The host's value of a scalar result, if nothing else in the kernel changes it; and then that argument.
  Variable* initial = nullptr;
  Variable* echo = nullptr;  ///< The same, for what `future_call::echo` gives.
};

/// An array that a kernel only adds to, atomically. Each gang keeps a table of its own for the array's first
/// elements, and adds that to the array when it ends. The kernel's first switches give its size.
struct Histogram {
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

struct ComputingKernel;

struct Kernel : KernelInfo {
  const Pipeline* pipeline = nullptr;
  Block body;  ///< Its free variables are `parameters`.
  std::uint32_t label_count = 0;
  std::vector<ir::Function*> functions;  ///< What the body calls; they are this kernel's own.
  std::vector<Variable*> parameters;     ///< One for each of `arguments`.
  std::vector<GangReduction> reductions;
  bool reads_results = false;     ///< A result in a slot of the device's has no `initial`.
  bool is_serial = false;         ///< One thread runs all of it, in order.
  bool has_lone_threads = false;  ///< As in its region.
  std::int64_t stated_workers = 0, stated_lanes = 0;  ///< What its clauses ask for, if that is a constant.
  std::optional<Histogram> histogram;
  /// The switch that says whether the host has a guess at its members: see plan/outline/lift_members.hpp.
  std::optional<std::uint32_t> guess_argument;
  std::vector<std::uint32_t> range_tests;  ///< The switches that are off where a launch is likely to fault.
  /// For `--trap-nan` in a kernel that no GPU will run, whose traps are left to the lowering.
  const ir::Builtin* nan_trap = nullptr;
  const ir::Builtin* note_sum = nullptr;  ///< For `--compare`: see plan/cpu/sum_errors.hpp.

  mutable std::vector<std::shared_ptr<ComputingKernel>> computing;  ///< See plan/futures/formulas.hpp.

  CpuTile cpu_tile;
  std::size_t tiled_depth = 0;  ///< The loop of a `rows` nest that `row_unroll` is for, from the outermost.
  bool has_edges = false;       ///< Only without its clamped or periodic indices is the nest a stencil.
  bool slides = false;          ///< Neighbouring lanes read much the same elements, as in a convolution.
};

}  // namespace accsh::plan

// Directives as sema leaves them for the plan. OpenMP's are spelled with the same constructs.
//
// Every expression here is a constant, a variable's address or a temporary that is set before the
// construct, unless it says otherwise, so the plan may evaluate it any number of times.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ir/expr.hpp"
#include "support/offload.hpp"

namespace accsh::ir {

/// One `[start:length]` of a subarray, all i64.
struct Dimension {
  Expr start;
  Expr length;
  Expr stride;                   ///< Bytes in one element of this dimension.
  bool through_pointer = false;  ///< The elements of the dimension before are pointers that lead here.
};

/// A variable, member or subarray that a clause names.
struct Section {
  Site site;  ///< Its name is the reference without its subarray: `a`, `s.values`, `rows[3]`.
  Variable* variable = nullptr;  ///< The variable that the reference begins with.

  /// The reference is `variable` with at most a subarray after it: no member, no plain subscript.
  bool is_direct = true;
  bool is_subarray = false;
  bool is_conditional = false;  ///< In `lastprivate`: it gets the value of the last iteration that sets it.

  /// For an array, a subarray or a bare pointer in a data clause, the address of element 0; for anything
  /// else (a scalar or struct; a pointer in `declare`, `attach`, `detach`), its own address.
  /// Null for a scalar variable in `private`, `firstprivate`, `reduction`, `deviceptr` and `use_device`,
  /// so that it stays in a register.
  Expr base;

  /// What has no subscripts gets one dimension: an array or an array parameter its declared extent,
  /// anything else one element. A bare pointer, which means its whole allocation, has none.
  std::vector<Dimension> dimensions;

  /// Where `base` was loaded from, if from a member, an element or a global: the pointer to attach.
  Expr holder;

  /// The type that remains when all array dimensions are stripped.
  const Type* element = nullptr;
};

struct DataItem {
  DataAction action = DataAction::copy;
  Section section;
  DataModifiers modifiers;
};

enum class ReductionOp : std::uint8_t { add, multiply, maximum, minimum, bit_and, bit_or, bit_xor, all, any };

using accsh::spelling;  // The overload below would hide it.

/// The operator as a `reduction` clause writes it.
std::string_view spelling(ReductionOp op);

struct Reduction {
  /// What a floating maximum or minimum does if its variable begins as NaN. A clause leaves that open.
  enum class FromNan : std::uint8_t {
    unspecified,
    stays,   ///< As with `if (x > m) m = x`.
    yields,  ///< As with `m = fmax(m, x)`.
  };

  ReductionOp op = ReductionOp::add;
  Section section;
  FromNan from_nan = FromNan::unspecified;
};

/// The `async` and `wait` clauses.
struct Queueing {
  Expr queue;                  ///< i64; null: synchronous. A bare `async` is `queue_noval`.
  bool waits_for_all = false;  ///< A bare `wait`.
  std::vector<Expr> waits;     ///< i64
  Expr wait_device;            ///< i64: whose queues those are; null for the current device.
};

struct LoopDirective {
  enum class Mode : std::uint8_t { unstated, independent, automatic, sequential };

  Location where;
  Mode mode = Mode::unstated;
  Levels levels;
  std::uint32_t gang_dimension = 1;
  bool is_static = false;  ///< Other such loops of the region give an iteration to the same gang.

  /// The sizes in `gang(n)`, `worker(n)`, `vector(n)`, as i64. These may be any expression.
  Expr gangs, workers, lanes;

  std::uint32_t collapse = 1;  ///< Also the number of sizes in `tile`.
  bool force = false;          ///< `collapse(force:n)`
  std::vector<Section> privates;
  std::vector<Section> last_privates;  ///< OpenMP: these keep the value of the last iteration.
  std::vector<Reduction> reductions;
  bool is_seq_on_host = false;  ///< The clauses for the host do not make it independent.

  bool is_openmp = false;
  bool keeps_index = false;     ///< The index gets its last value, as that of a `simd` loop does.
  bool is_distributed = false;  ///< OpenMP's teams share it, even if it runs in order.
  bool is_of_threads = false;   ///< The plan made it: each iteration is a thread of a team on a device.

  /// `simd` promises that no dependence leads back in the text between iterations that are less than so many
  /// apart. 0 if there is no such promise.
  std::uint32_t safe_length = 0;

  Expr chunk;           ///< i64, or null: one thread runs so many neighbouring iterations in order.
  Expr has_one_thread;  ///< i32, or null: where it is not zero the loop runs in order.
};

/// An OpenMP construct that begins a team of threads, a league of teams or a task, or that the threads of a
/// team meet.
struct TeamDirective {
  /// The body of `parallel_for`, `shared_loop` and `task_loop` is one `Loop`, with a directive. The threads
  /// run that of `in_turn` in the order of their numbers.
  enum class Kind : std::uint8_t {
    parallel,
    parallel_for,
    shared_loop,
    single,
    master,
    critical,
    barrier,
    scope,
    ordered,
    in_turn,
    league,
    task,
    task_loop
  };

  /// The name of the critical section in which tasks fold their partial results.
  static constexpr std::string_view reductions_lock = "task reductions";
  /// What the runtime knows the critical section of that name by.
  static std::uint64_t lock_number(std::string_view name) { return std::hash<std::string_view>{}(name); }

  Kind kind = Kind::parallel;
  Expr size;          ///< i64, or null: the number of threads, teams or tasks.
  Expr thread_limit;  ///< i64, or null. Of a league.
  std::optional<Chunking> chunking;
  Expr chunk;                   ///< i64, or null. Of a `task_loop`, the grain size.
  Expr team_chunk;              ///< i64, or null: the chunk of `dist_schedule`.
  Expr is_final;                ///< i32, or null. Of a task.
  bool is_distributed = false;  ///< The teams of a league share the loop.
  bool is_ordered = false;
  bool is_strict = false;  ///< The grain size is exact.
  bool no_wait = false;
  /// In a `target` region: where one thread stands for the team, the body alone does all that the clauses
  /// ask.
  bool is_transparent = false;
  std::vector<Section> copied_privates;  ///< Of a `single`: the other threads get its values of these.
  std::string name;                      ///< Of a critical section.

  [[nodiscard]] bool is_parallel() const { return kind == Kind::parallel || kind == Kind::parallel_for; }
  [[nodiscard]] bool is_task() const { return kind == Kind::task || kind == Kind::task_loop; }
};

/// Of a combined construct, the loop gets `private` and `reduction`, and this gets the rest.
struct ComputeDirective {
  enum class Kind : std::uint8_t { parallel, serial, kernels };
  enum class Default : std::uint8_t { unstated, none, present };

  Location where;
  Kind kind = Kind::parallel;
  Default data_default = Default::unstated;
  Expr condition;  ///< i32; where it is zero the region runs on the host. Folds `if` and `self`.
  Queueing queueing;
  std::array<Expr, 3> gangs;  ///< i64, or null
  Expr workers, lanes;
  std::vector<DataItem> data;
  std::vector<Section> privates;
  std::vector<Section> first_privates;
  std::vector<Reduction> reductions;

  bool is_openmp = false;
  bool has_teams = true;     ///< False for an OpenMP `target` without `teams`.
  bool has_threads = false;  ///< It is combined with OpenMP's `parallel`, so `firstprivate` is each thread's.
  Expr has_one_thread;       ///< i32, or null: where it is not zero, each team has one thread.
  bool on_host = false;      ///< OpenMP `parallel for` outside any `target`: variables are shared by default.

  /// Makes this no kernel, though the plan may yet make one of a `parallel_for`. Of the members above it uses
  /// the condition and the private, firstprivate and reduced variables.
  std::optional<TeamDirective> team;
};

/// `data`, `enter data`, `exit data`, `update` and `wait`. A `declare` in a function is a `data` region
/// around the rest of its block; at file scope it is an `enter data`, and sets `Variable::declared`.
struct DataDirective {
  enum class Kind : std::uint8_t { region, enter, exit, update, wait };

  Location where;
  Kind kind = Kind::region;
  ComputeDirective::Default data_default = ComputeDirective::Default::unstated;
  Expr condition;  ///< i32, or null
  Queueing queueing;
  std::vector<DataItem> data;
  bool finalize = false;
  bool if_present = false;
  bool is_declare = false;  ///< Of an `enter`: it holds on every device.
};

struct RoutineDirective {
  Location where;
  Levels levels;              ///< The level that it names and those below it; none for `seq`.
  Function* bound = nullptr;  ///< `bind`: what a kernel calls in its place.
  bool no_host = false;
};

}  // namespace accsh::ir

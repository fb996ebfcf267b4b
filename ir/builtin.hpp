// How a function of the built-in library is described, once, for every engine.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ir/expr.hpp"

namespace accsh::runtime {
struct Call;
}

namespace accsh::ir {

struct Builtin {
  enum class Kind : std::uint8_t {
    /// Depends on its arguments alone, and is an expression. `native` is a C function of `signature`,
    /// which has only integers and real floats. On a GPU it is found by its name in the device library.
    math,
    host,  ///< Uses the host's state: a `no-device-code` error in a kernel.
    /// Only reads C strings and writes output, as `printf` does. A GPU records the call, with a copy of
    /// the string behind each pointer, and the host makes it when the kernel has ended; it gives zero.
    output,
    fatal,      ///< As `output`, but never returns: a GPU thread that records the call ends.
    heap,       ///< `malloc`, `calloc` and `free`. In a kernel they work on the device's own memory.
    on_device,  ///< Has no arguments, and gives the i32 0. In a kernel that is on a device the plan makes
                ///< it 1.
    /// Has no arguments, and gives an i32 about OpenMP's teams. In a kernel the plan answers it.
    team_query,
    setting,  ///< Has no arguments, and gives an i32. A kernel gets what it gave on the host, at the launch.
    tasking,  ///< Is about OpenMP's tasks. In a kernel, where each runs at once, it does nothing and gives 0.
    /// Gives an integer that spares the library's C text a loop over memory, or zero. It only reads what that
    /// loop would, and never faults. On a GPU the plan makes it zero.
    shortcut,
    marker,  ///< Says something to `--check`, and touches no memory of the script.
  };

  std::string_view name;
  Kind kind = Kind::host;
  Signature signature;
  bool is_variadic = false;  ///< Further arguments are passed as they are, after the default promotions.
                             /// The script may get a pointer that it was given back from it, at once or
                             /// later, or a kernel may.
  bool keeps_pointers = true;
  Op operation = Op::math;                   ///< The IR's own operator that does the same, if there is one.
  void (*invoke)(runtime::Call&) = nullptr;  ///< Of every kind but `math`.
  void (*native)() = nullptr;
};

class Library {
 public:
  virtual ~Library() = default;
  [[nodiscard]] virtual const Builtin* find(std::string_view name) const = 0;
  /// Every name that has a declaration, in order.
  [[nodiscard]] virtual std::vector<std::string> names() const = 0;
};

/// The builtins that directives become. The plan calls the first group, sema the second. `on` is an i32
/// that is zero where a region runs on the host; `queue` is an i64; descriptions are passed as handles.
namespace directive_call {

constexpr std::string_view begin = "__accsh_begin";  ///< (on, queue, has only kernels): opens a region.
constexpr std::string_view end = "__accsh_end";      ///< (): closes it, undoing its clauses in reverse.
/// (DataClause, base, holder, then start, length, stride, through_pointer for each dimension),
/// in the open region.
constexpr std::string_view map = "__accsh_map";
constexpr std::string_view map_implicit = "__accsh_map_implicit";  ///< (ImplicitData, pointer)
/// (DataClause, queue, base, holder, dimensions...): `enter data`, `exit data` and `update`.
constexpr std::string_view enter = "__accsh_enter";
constexpr std::string_view declare = "__accsh_declare";  ///< An `enter data` on every device.
constexpr std::string_view exit = "__accsh_exit";
constexpr std::string_view update = "__accsh_update";
/// (pointer, hint) gives what a kernel of the open region uses for it; the hint is in a section named for it.
constexpr std::string_view translate = "__accsh_translate";
/// (ImplicitData, pointer) maps and translates a scalar that only one thread of the kernel reads and writes.
constexpr std::string_view map_result = "__accsh_map_result";
/// (pointer, i64 bytes) gives a copy of host data that lasts as long as the open region's kernels need it.
constexpr std::string_view snapshot = "__accsh_snapshot";
/// (device pointer, i64 bytes) gives the integer that is likely to be there, and (device pointer) the
/// pointer. They never fault.
constexpr std::string_view guess_integer = "__accsh_guess_integer";
constexpr std::string_view guess_pointer = "__accsh_guess_pointer";
constexpr std::string_view is_known =
    "__accsh_is_known";  ///< As `guess_integer`, whether the guess is certain.
constexpr std::string_view to_host = "__accsh_to_host";  ///< (pointer that a kernel made) gives the host's.
/// (KernelInfo, gangs x, y, z, workers, lanes, outer trips, inner trips, arguments...) in the open region.
/// A size of 0 is left to the runtime; a trip count of -1 is unknown.
constexpr std::string_view launch = "__accsh_launch";
/// (queue that waits, queue that it waits for) and (queue that waits); then the number of the device whose
/// work is waited for, unless that is the current one.
constexpr std::string_view wait = "__accsh_wait";
constexpr std::string_view wait_all = "__accsh_wait_all";
/// (then pointer, rows, low byte, high byte, is written for each array) gives 1 if nothing that is
/// written overlaps another row or array. An array that has no row pointers has -1 rows.
constexpr std::string_view apart = "__accsh_apart";
/// () gives the queue that the open region runs on.
constexpr std::string_view queue = "__accsh_queue";
/// () gives the i32 1 if the current device is the host.
constexpr std::string_view is_on_host = "__accsh_is_on_host";

/// (pointer, i32 if_present) gives the device's address, for `host_data`.
constexpr std::string_view use_device = "__accsh_use_device";
/// (i64 number) makes it OpenMP's default device, and gives the one that was.
constexpr std::string_view swap_device = "__accsh_swap_device";

}  // namespace directive_call

/// The builtins that the constructs of a host team become. See runtime/team.hpp. Numbers are i64.
namespace team_call {

/// (function's index, threads or 0, i32 may have tasks, the function's arguments...): each thread of a new
/// team calls it.
constexpr std::string_view fork = "__accsh_fork";
/// () gives the i32 1 if a team of the default size would be the `cpu` device's threads, and more than one.
constexpr std::string_view fills_cores = "__accsh_fills_cores";
constexpr std::string_view barrier = "__accsh_barrier";
/// (Chunking, iterations, chunk or 0, chunks that the thread has had) gives a first iteration, or -1.
constexpr std::string_view next_chunk = "__accsh_next_chunk";
constexpr std::string_view chunk_end = "__accsh_chunk_end";  ///< (Chunking, iterations, chunk or 0, first)
constexpr std::string_view single = "__accsh_single";        ///< () gives the i32 1 to one thread.
/// (pointer) and (): a thread leaves a pointer, which the others can take after a barrier.
constexpr std::string_view offer = "__accsh_offer";
constexpr std::string_view offered = "__accsh_offered";
constexpr std::string_view enter_critical = "__accsh_enter_critical";  ///< (the number of its name)
constexpr std::string_view leave_critical = "__accsh_leave_critical";
constexpr std::string_view await_turn =
    "__accsh_await_turn";  ///< (): threads go on in the order of their numbers.
constexpr std::string_view pass_turn = "__accsh_pass_turn";
/// For `ordered`: (first iteration) as a chunk begins; () waits until all earlier chunks have ended; (its
/// iterations) as it ends; (all iterations) after the loop.
constexpr std::string_view begin_ordered_chunk = "__accsh_begin_ordered_chunk";
constexpr std::string_view await_order = "__accsh_await_order";
constexpr std::string_view end_ordered_chunk = "__accsh_end_ordered_chunk";
constexpr std::string_view end_ordered_loop = "__accsh_end_ordered_loop";
/// (team's number, teams, limit on threads or 0): the thread is now that team of a league on the host.
constexpr std::string_view become_team = "__accsh_become_team";
/// (address of a thread-local global) keeps its present value for new threads; (the same, alignment) gives
/// this thread's copy.
constexpr std::string_view note_thread_local = "__accsh_note_thread_local";
constexpr std::string_view own_copy = "__accsh_own_copy";
constexpr std::string_view flush = "__accsh_flush";    ///< (addresses of its list...), for `--check`.
constexpr std::string_view cancel = "__accsh_cancel";  ///< ()
/// (handle) faults unless `own_allocator_alignment` is enough for that allocator.
constexpr std::string_view check_allocator = "__accsh_check_allocator";
constexpr std::string_view require_shared_memory = "__accsh_require_shared_memory";  ///< ()
constexpr std::string_view error = "__accsh_error_directive";                        ///< (message)
constexpr std::string_view warning = "__accsh_warning_directive";

}  // namespace team_call

/// The builtins of OpenMP's tasks, all of the kind `tasking`. See runtime/tasks.hpp.
namespace task_call {
/// (function's index, i32 may be deferred, i32 is final, the function's arguments...)
constexpr std::string_view spawn = "__accsh_spawn";
/// These two are about the next `spawn` or `await_dependences`: (u64 address, Dependence), and () which gives
/// the u64 handle of an event.
constexpr std::string_view depend = "__accsh_depend";
constexpr std::string_view detach = "__accsh_detach";
constexpr std::string_view await_dependences = "__accsh_await_dependences";
constexpr std::string_view await_children = "__accsh_await_children";
constexpr std::string_view begin_group = "__accsh_begin_group";
constexpr std::string_view end_group = "__accsh_end_group";
constexpr std::string_view include =
    "__accsh_include_tasks";  ///< (1 or -1): between the two, none is deferred.
/// (Deferral) tells `--check` of a `target` construct with `nowait`.
constexpr std::string_view defer = "__accsh_defer";
enum class Deferral : std::uint8_t { ends, begins, states_dependences };

}  // namespace task_call

/// (operands' count, operands, result, i64 indices...) is the fault of `--trap-nan`; the floats are f64 or
/// f80. Its site names the operation and then each index, with spaces between.
constexpr std::string_view trap_nan_call = "__accsh_trap_nan";

/// (sum, the sum of its terms' magnitudes, their count, epsilon), all f64, tells `--compare` of a sum in a
/// kernel's trial run.
constexpr std::string_view note_sum_call = "__accsh_note_sum";

}  // namespace accsh::ir

// What one running thread of a script carries with it.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "runtime/heap.hpp"
#include "runtime/locals.hpp"
#include "runtime/memory.hpp"
#include "runtime/value.hpp"
#include "support/offload.hpp"

namespace accsh::runtime {

class Runtime;
class Team;
class ThreadFutures;
struct Region;
struct Task;
struct Unit;

/// State that a stage above the runtime keeps in a thread or an engine, and that ends with it.
class Attachment {
 public:
  virtual ~Attachment() = default;
};

/// The gang that a thread is running.
struct Gang {
  const Value* arguments = nullptr;  ///< Of the kernel. Null outside one.
  std::array<std::int64_t, 3> index{0, 0, 0};
  std::array<std::int64_t, 3> count{1, 1, 1};
};

/// A thread's place in the innermost OpenMP `parallel` region, or outside any.
struct Seat {
  Team* team = nullptr;  ///< The team of several threads that it is in, at this level or one further out.
  int number = 0;
  int size = 1;
  int level = 0;
  int wanted_threads = 0;            ///< What `omp_set_num_threads` asked for; 0 before that.
  std::optional<Chunking> chunking;  ///< What `omp_set_schedule` asked for,
  std::int64_t chunk = 0;            ///< and with which chunk.
  int team_number = 0;               ///< In a league of `teams`.
  int teams = 1;
  int thread_limit = 0;         ///< 0 for none.
  const Seat* outer = nullptr;  ///< That of the thread that began the region, as it was.
  std::shared_ptr<Task> task;   ///< The one that it is running; null until the region's own needs a record.
  std::uint64_t ordered_passed = 0;  ///< The iterations of all `ordered` loops that it has left,
  std::uint64_t ordered_chunk = 0;   ///< and those before its present chunk.
  std::uint64_t work_passed = 0;     ///< The iterations of all dynamic loops that it has left.
  std::uint64_t turns_taken = 0;
};

/// Where a thread's regions run and its data goes, which OpenACC and OpenMP let each thread choose.
struct Selection {
  int device = -1;            ///< Negative for the one that the run began with.
  bool prefers_host = false;  ///< As after `acc_set_device_type(acc_device_host)`.
  std::int64_t default_queue = 0;

  /// OpenACC's choices last. Until it has made one, a thread takes those of whichever begins its team.
  bool is_own = false;
};

/// The part of a thread that compiled code reads by `offsetof`. It lies at the thread's own address.
struct ThreadCore {
  Gang gang;
  /// The lowest address that a script function's frame may have. Builtins have room below it.
  Address stack_limit = 0;
  const PageTable* pages = nullptr;  ///< Those of the side that the thread's code runs on.
};

class Thread : public ThreadCore {
 public:
  /// Takes its `stack_limit` from the calling thread.
  explicit Thread(Runtime& runtime, Side side = Side::host);
  ~Thread();
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;

  [[nodiscard]] Runtime& runtime() const { return runtime_; }
  [[nodiscard]] Memory& memory() const { return memory_; }
  [[nodiscard]] Side side() const { return side_; }
  [[nodiscard]] bool in_kernel() const { return gang.arguments != nullptr; }

  /// Whether no other thread can be running the script, so that what they would share needs no lock.
  [[nodiscard]] bool is_alone() const { return !in_kernel() && !memory_.watches.is_paused(); }

  /// Whether it is in a team, or the script has started threads of its own.
  [[nodiscard]] bool has_company() const;

  /// For a pointer that was loaded from memory or made from an integer.
  [[nodiscard]] Pointer look_up(Address address) const { return {address, pages->look_up(address)}; }
  void note_stray(Pointer pointer) const { memory_.note_stray(pointer); }

  /// Calls the script function at `address`. It is a `bad-call` fault if there is none, or if `signature`,
  /// which is the call's, does not suit it.
  void call_pointer(Address address, const Signature& signature, const Value* arguments, Value& result,
                    const Site& site);

  /// Waits for the synchronous kernels that this thread has left running, and throws the fault of one. It
  /// must come before anything by which the program, or its user, could tell that they had not ended.
  void catch_up();

  [[nodiscard]] ThreadFutures& futures() const { return *futures_; }

  /// Sets `stack_limit` anew, for an engine that another native thread has entered.
  void use_this_stack();

  /// After a fault or an exit: ends the locals made since `mark`, closes the data regions that are open
  /// beyond the first `regions_kept` without copying, and forgets `unwound_calls`.
  void reset(std::size_t mark = 0, std::size_t regions_kept = 0);

  Locals locals;
  Heap heap;
  Seat seat;
  Selection selection;
  bool is_initial = false;  ///< It uses the thread-local variables themselves,
  std::unordered_map<Address, Allocation*>
      own_copies;                          ///< and any other thread these, by the originals' addresses.
  std::vector<const Site*> unwound_calls;  ///< Back ends add each call that a fault passes, innermost first.
  std::unique_ptr<Attachment> interpreter;
  std::unique_ptr<Attachment> library;  ///< What the built-in library keeps for it.
  int error_number_value = 0;          ///< Its `errno`, which needs no memory from a script that has run out,
  Allocation* error_number = nullptr;  ///< and the bounds of that, from its first use.

  std::vector<std::unique_ptr<Region>> regions;  ///< The open data regions, outermost first.
  Unit* ahead_of = nullptr;                      ///< See `catch_up`.
  std::size_t futures_depth = 0;                 ///< How many places its calls have: see `ThreadFutures`.
  bool has_holding_permit = false;               ///< See `guard_call`.
  bool has_late_fault = false;  ///< The fault is an earlier kernel's, so `unwound_calls` do not lead to it.

 private:
  Runtime& runtime_;
  Memory& memory_;
  Side side_;
  std::unique_ptr<ThreadFutures> futures_;
};

}  // namespace accsh::runtime

// Which earlier accesses may still run at the same time as the present one.
//
// Iterations run one after another, so an access raced with the present one if its time lies in an earlier
// iteration of a loop that is still under way. That is the same whichever thread would get which iteration.
// Queues and host threads are *strands*: a log says whose each stretch of time was, and vector clocks say
// what each strand has waited for.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "check/loops.hpp"
#include "support/offload.hpp"

namespace accsh::runtime {
class Device;
}

namespace accsh::check {

struct Strand;

/// For some strands, a time before which all of their work has ended.
using Clock = std::map<const Strand*, Time>;

struct Strand {
  /// Beside OpenACC's queues, each construct with `nowait` is one, and so is a pending call of MPI.
  enum class Queue : std::uint8_t { of_device, deferred, request };

  bool is_queue = false;
  Queue queue = Queue::of_device;
  std::int64_t number = 0;
  Clock known;
  Time caught_up = 0;  ///< It has waited for all that others did before this.

  // Of a host thread:
  LoopStack loops;
  Time last_barrier = 0;  ///< Or the beginning of its team.
  int locks_held = 0;
  bool is_started = false, has_ended = false;  ///< By `pthread_create`.
  Strand* deferring = nullptr;                 ///< That of the construct with `nowait` that it is within.
  bool knows_its_number = false;               ///< Then it may keep data of its own anywhere.
};

/// Why an earlier access is not ordered before the present one. At most one member is set.
struct Rival {
  const Loop* loop = nullptr;
  const Strand* strand = nullptr;

  explicit operator bool() const { return loop != nullptr || strand != nullptr; }
};

class Timeline {
 public:
  Timeline();

  [[nodiscard]] Time now() const { return now_; }
  [[nodiscard]] Strand& current() const { return *current_; }
  [[nodiscard]] bool in_work() const { return issuer_ != nullptr; }
  [[nodiscard]] bool in_team() const { return team_size_ > 1; }

  /// Whether a later access could race with one that is made now, and whether an earlier one could.
  [[nodiscard]] bool is_open() const { return !loops_->empty() || current_->is_queue || in_team(); }
  [[nodiscard]] bool has_loose_ends() const { return horizon_ != segment_begin_; }

  /// No access before this time has a rival.
  [[nodiscard]] Time settled() const { return settled_; }

  /// When the loop began whose iterations are rivals, or else the team.
  [[nodiscard]] Time begin_of(Rival rival) const {
    return rival.loop != nullptr ? rival.loop->begin : team_begin_;
  }

  /// `birth` is when the memory was made.
  [[nodiscard, gnu::always_inline]] Rival rival(Time access, Time birth) const {
    return access < settled_ ? Rival{} : find_rival(access, birth);
  }

  void begin_loop(const LoopSite& site, bool is_shared_out);
  void next_iteration(std::int64_t index) { loops_->innermost().next_iteration(++now_, index); }
  void end_loop();
  void begin_gang(std::int64_t number);

  /// Tells what comes next from what came before, and gives its time.
  Time step() { return ++now_; }
  /// When the present iteration of the innermost loop began; 0 outside any.
  [[nodiscard]] Time iteration() const { return loops_->empty() ? 0 : loops_->all().back().iteration; }

  /// The outermost loop that was shared among gangs or threads at that time, if it is still known.
  [[nodiscard]] const Loop* shared_loop_at(Time time) const;

  // As in `runtime::Monitor`.
  void begin_work(const runtime::Device& device, std::int64_t queue);
  void end_work();
  void order(const runtime::Device& device, std::int64_t later, std::optional<std::int64_t> earlier);

  /// All that `earlier` has done so far comes before what `later` does from now on.
  void await(const Strand& earlier, Strand& later);
  std::int64_t begin_request();
  void run_for_request(std::int64_t request, const std::function<void()>& accesses);
  void end_request(std::int64_t request);

  /// Thread 0 begins a team, and goes on alone after it.
  void begin_team(int size);
  void end_team();
  /// The current thread starts another, which joins its team. Gives its number.
  int add_thread();
  void await_thread(int number);
  void run_thread(int number) { run_on(threads_[static_cast<std::size_t>(number)]); }

  /// What the current strand has done so far comes before whatever later acquires `clock`.
  void release(Clock& clock) { add_work_of(*current_, clock); }
  void acquire(const Clock& clock);

 private:
  struct Segment {
    Time begin;
    const Strand* strand;
  };

  [[nodiscard]] bool is_shared_by(const Loop& loop, Time birth) const {
    if (birth >= loop.private_since) return false;
    return in_work() || (!current_->knows_its_number && current_->locks_held == 0);
  }
  [[nodiscard]] Rival find_rival(Time access, Time birth) const {
    if (access < segment_begin_) {
      if (access < horizon_) return {};
      if (const Strand* strand = strand_at(access); strand != current_)
        return {.strand = knows(*current_, strand, access) ? nullptr : strand};
    }
    for (const Loop& loop : loops_->all()) {
      if (access < loop.begin) break;
      if (access < loop.iteration) return {.loop = is_shared_by(loop, birth) ? &loop : nullptr};
    }
    return {};
  }
  [[nodiscard]] const Strand* strand_at(Time time) const;
  [[nodiscard]] static bool knows(const Strand& strand, const Strand* other, Time time);
  Strand& queue_strand(const runtime::Device& device, std::int64_t queue);
  void run_on(Strand& strand);
  void settle();
  void merge(const Clock& from, Clock& into) const;
  void add_work_of(const Strand& strand, Clock& clock);
  void forget_ended();

  Time now_ = 1;
  Time settled_ = 1;
  Time segment_begin_ = 1;
  Time horizon_ = 1;  ///< Where the log begins: every thread has waited for all that came before.
  std::deque<Segment> log_;

  std::deque<Strand> threads_;
  std::map<std::pair<const runtime::Device*, std::int64_t>, Strand> queues_;
  std::deque<Strand> requests_;
  std::vector<std::int64_t> spare_requests_;
  Strand* current_;
  LoopStack* loops_;
  std::size_t team_size_ = 1;
  Time team_begin_ = 0;
  Clock devices_;  ///< Threads use the devices one at a time.

  Strand* issuer_ = nullptr;  ///< Of the launch or transfer that is running.
  Time work_begin_ = 0;
  LoopStack work_loops_;
  std::deque<Loop> ended_gang_loops_;  ///< Of this launch's earlier gangs, for messages.
};

}  // namespace accsh::check

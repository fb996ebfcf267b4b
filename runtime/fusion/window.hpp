// Holds back the launches that may be the start of a chain, and issues them fused or one by one.
//
// A store that the launches after a chain will overwrite is left out. If the host waits for a reduction
// before those are known, the store is *owed*: should it be needed after all, the fused kernel runs again to
// make it.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "runtime/fusion/chains.hpp"
#include "runtime/fusion/second_buffers.hpp"
#include "runtime/kept_arguments.hpp"

namespace accsh::runtime {

class Runtime;

class LaunchWindow {
 public:
  LaunchWindow(Runtime& runtime, Device& device);
  ~LaunchWindow();
  LaunchWindow(const LaunchWindow&) = delete;
  LaunchWindow& operator=(const LaunchWindow&) = delete;

  void launch(Thread& caller, const Launch& launch);
  /// Issues all that is held, so that the results of its reductions arrive.
  void issue_for_results();
  /// Issues what a transfer of those pieces must follow.
  void before_transfer(std::span<const Piece> pieces, Queue queue);
  /// Issues all that is held or owed, and leaves each array in its block.
  void finish();

  /// Whether `finish` has nothing to do.
  [[nodiscard]] bool is_idle() const { return trace_.empty() && !debt_ && !buffers_.is_any_away(); }
  /// Whether what `finish` would do may touch those bytes.
  [[nodiscard]] bool uses(const Bounds& bytes) const;
  [[nodiscard]] Queue queue() const { return queue_; }
  /// Others can now add to an asynchronous queue unseen, so none of its launches may wait.
  void note_lent_stream() { has_lent_stream_ = true; }
  [[nodiscard]] SecondBuffers& buffers() { return buffers_; }

 private:
  struct Held {
    Held(const Launch& launch, bool wanted)
        : code(&launch.code),
          variant(launch.variant),
          grid(launch.grid),
          arguments(launch),
          is_wanted(wanted) {}

    const KernelCode* code;
    KernelVariant variant;
    std::array<std::uint32_t, 3> grid;
    KeptArguments arguments;
    bool is_wanted = false;  ///< By the finder.
  };
  struct FusedLaunch {
    Chain* chain;
    KeptArguments arguments;
    std::vector<SecondBuffers::Pair*> pairs;         ///< By array.
    std::vector<std::pair<Address, Address>> homes;  ///< The same: from where to where.
    std::uint64_t owed = 0;                          ///< A bit for each array.
    std::vector<BlockStores> owed_stores;
  };
  using Gap = ChainFinder::Gap;

  void accept(Thread& caller, const Launch& launch);
  [[nodiscard]] bool note_blocks(const Launch& launch, const TraceEntry& entry);
  [[nodiscard]] bool can_hold(const Launch& launch, const TraceEntry& entry);
  void prepare_repetition(const Launch& launch, const TraceEntry& entry);
  void advance(Gap gap);
  [[nodiscard]] bool settle_debt(bool must);
  [[nodiscard]] std::size_t matched_length(const Chain& chain);
  [[nodiscard]] bool try_chain(Chain& chain, Gap gap);
  void issue_first();
  void bind_arguments(FusedLaunch& fused);
  void issue(FusedLaunch& fused, std::uint64_t stored, bool reduces);
  void drop(std::size_t count);
  void compile(Chain& chain);
  void adopt_chains();
  [[nodiscard]] bool is_given_up(const Chain& chain) const;
  [[nodiscard]] bool is_unaffected(const Launch& launch) const;

  Runtime& runtime_;
  Device& device_;
  Fuser& fuser_;
  Patterns patterns_{fuser_};
  ChainFinder finder_{fuser_, patterns_};
  Queue queue_ = queue_sync;  ///< Of all that is held, owed or away.
  bool has_lent_stream_ = false;
  SecondBuffers buffers_{device_, queue_};
  bool shares_memory_ = device_.shares_memory();
  std::vector<const KnownPattern*> starters_;  ///< Of the chains in use.

  Thread* caller_ = nullptr;
  std::vector<TraceEntry> trace_;
  std::deque<Held> held_;                                  ///< One for each of `trace_`.
  std::optional<std::pair<TraceEntry, Held>> repetition_;  ///< Of the latest launch, to come before the next.
  Value own_result_{};
  Allocation own_slot_;
  const Allocation* spare_slot_ = nullptr;  ///< For its result.
  std::vector<Address> matched_blocks_;     ///< By their numbers, as `matched_length` has last found them.
  std::optional<FusedLaunch> debt_;
  std::vector<Bounds> blocks_;  ///< Those in use since it was last idle. None overlaps another.
};

}  // namespace accsh::runtime

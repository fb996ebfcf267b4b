// Finds, in the launches that a device has made one by one, the chains that recur and repay a fused kernel.
//
// It goes by counts and estimates, never by a clock, so a program is fused alike in every run.
#pragma once

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "runtime/fusion/trace.hpp"

namespace accsh::runtime {

struct Chain {
  std::vector<KnownPattern*> patterns;
  std::vector<TracedLaunch> launches;
  std::vector<bool> dead;          ///< By block: what it stores there has been seen to be overwritten unread.
  std::unique_ptr<Fusion> fusion;  ///< Null if there is an obstacle.
  std::string obstacle;
  std::vector<LaunchPart> parts;
  double unfused_seconds = 0;
  /// It begins with a repetition of the launch before it. That is cheaper than to store and load what that
  /// makes.
  bool repeats = false;

  int sightings = 0;
  double lost_seconds = 0;  ///< By running unfused.

  bool is_due = false;  ///< It is to be compiled when it next comes.

  // Once it is in use.
  std::optional<KernelCode> code;
  Fusion::Grid grid;
  double gain = 0;  ///< The seconds that it has saved, less what it has caused elsewhere.
};

class ChainFinder {
 public:
  ChainFinder(Fuser& fuser, Patterns& patterns) : fuser_(fuser), patterns_(patterns) {}

  /// Hears of each launch, and gives whether `add` is to have it if it runs unfused.
  bool wants(const Launch& launch);
  void add(TraceEntry entry);

  /// What comes between launches. No chain reaches across any of these.
  enum class Gap : std::uint8_t {
    none,
    result,  ///< The host has waited for a reduction.
    chain,   ///< A fused kernel.
    end,     ///< Anything that needs all arrays complete, and in their places.
  };
  void note(Gap gap);
  [[nodiscard]] bool has_just_used(const Allocation* block) const {
    return block != nullptr && !history_.empty() &&
           std::ranges::count(history_.back().blocks, block->base) != 0;
  }

  /// Those that are now worth compiling. It is quick unless enough has been added.
  std::vector<Chain*> take_due();

  /// For `--info`: that it has been compiled, or why its two launches are not fused.
  void remark_on(const Chain& chain);

 private:
  /// `history_[first]` and those after it, as far as a window would hold them.
  [[nodiscard]] std::span<const TraceEntry> rest_from(std::size_t first) const;
  Chain* chain_of(std::span<const TraceEntry> trace, std::span<const TraceEntry> later, bool repeats);
  Chain* chain_at(std::size_t first, std::size_t length);
  Chain* repeating_chain_at(std::size_t first, std::size_t length);
  Chain* best_chain_at(std::size_t first, std::size_t run_length, bool& is_cut_short);
  void plan(Chain& chain, std::vector<bool> dead);
  [[nodiscard]] static double seconds_for(const Chain& chain, std::size_t run_length);
  /// Gives how many launches it has dealt with.
  std::size_t study();
  [[nodiscard]] bool repays(const Chain& chain) const;

  Fuser& fuser_;
  Patterns& patterns_;
  std::map<std::vector<std::uint64_t>, Chain> chains_;
  std::vector<Chain*> candidates_;  ///< In the order of their first sighting.
  std::size_t compiled_ = 0;
  std::set<std::pair<const KernelInfo*, const KernelInfo*>> remarked_;

  std::vector<TraceEntry> history_;
  std::vector<Gap> gaps_;  ///< After each of those.
  double history_seconds_ = 0, latest_seconds_ = 0, total_seconds_ = 0, lost_seconds_ = 0, host_seconds_ = 0;
  std::uint64_t since_large_ = UINT32_MAX;
  std::uint64_t pause_ = 0;  ///< The launches to pass over before the next that is wanted.
  std::uint64_t passed_over_ = 0;
  unsigned fruitless_studies_ = 0;
  bool has_waits_ = false;  ///< In the history that was last studied.
};

}  // namespace accsh::runtime

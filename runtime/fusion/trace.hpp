// Launches as fusion sees them: which kernel, with which sizes, on which blocks.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "runtime/device.hpp"
#include "runtime/fusion/fuser.hpp"

namespace accsh::runtime {

struct Chain;

struct KnownPattern : LaunchPattern {
  std::vector<Chain*> chains;  ///< Those in use that begin with it.
  std::unique_ptr<LaunchSummary> summary;
  Chain* repeater = nullptr;  ///< A chain that begins with a repetition of it.
};

struct TraceEntry {
  KnownPattern* pattern = nullptr;
  std::vector<Address> blocks;  ///< By argument: where its block begins; 0 for what is no pointer.
};

/// Gives equal launches one pattern, which lasts as long as this.
class Patterns {
 public:
  explicit Patterns(Fuser& fuser) : fuser_(fuser) {}

  TraceEntry meet(const Launch& launch);
  const LaunchSummary& summary_of(KnownPattern& pattern);

 private:
  KnownPattern* pattern_of(const Launch& launch);

  Fuser& fuser_;
  std::deque<KnownPattern> all_;
  std::unordered_map<const KernelInfo*, std::vector<KnownPattern*>> by_kernel_;
};

/// A launch with a reduction once more, with its result sent elsewhere. Nothing unless that changes nothing.
std::optional<TraceEntry> repetition_of(const TraceEntry& entry, Address result);

/// The trace with its blocks numbered from 0, in the order of their first use; and those blocks.
std::pair<std::vector<TracedLaunch>, std::vector<Address>> numbered(std::span<const TraceEntry> trace);

/// What some launches store to one block. It is *dead* if the same stores come again before anything reads
/// it.
class BlockStores {
 public:
  enum class Fate : std::uint8_t { live, dead, unknown };

  /// The launches have their summaries.
  BlockStores(Address block, std::span<const TraceEntry> trace);

  [[nodiscard]] Fate fate(std::span<const TraceEntry> later, Patterns& patterns) const;

 private:
  Address block_;
  std::vector<std::pair<const KnownPattern*, std::size_t>>
      stores_;  ///< With the argument. Empty if one is not sure.
};

}  // namespace accsh::runtime

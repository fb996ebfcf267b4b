// Holds each access against the shadow of its memory, and brings that up to date.
#pragma once

#include <deque>
#include <map>
#include <tuple>
#include <unordered_map>

#include "check/findings.hpp"
#include "check/handoffs.hpp"
#include "check/probe.hpp"
#include "check/shadow.hpp"
#include "check/timeline.hpp"

namespace accsh::check {

using runtime::Pointer;

/// An access that is out of bounds is ignored here, as the real one then faults.
class Inspector {
 public:
  Inspector(const runtime::Memory& memory, Findings::Report report);

  /// Gives it a number. It lasts as long as the inspector.
  Probe& add(Probe probe);

  [[nodiscard]] std::uint32_t probe_count() const { return static_cast<std::uint32_t>(probes_.size()); }
  /// The one probe for what the runtime or the library does at a site.
  Probe& probe_for(const Site& site, Probe::Maker maker, bool is_write, bool is_use = false);

  Shadow& shadow_of(const runtime::Allocation& object);
  Shadow& shadow_of(Probe& probe, Pointer pointer) {
    if (probe.bounds != pointer.bounds) {
      probe.bounds = pointer.bounds;
      probe.shadow = &shadow_of(*runtime::allocation_of(pointer));
    }
    probe.shadow->follow_size();
    return *probe.shadow;
  }

  /// Gives the mark that the value takes along.
  Mark load(Probe& probe, Pointer from);

  /// If the probe `is_use`, the new value was made from the old.
  void store(Probe& probe, Pointer to, const void* before, const void* after, Mark mark);

  /// An access that can race, but leaves the values as they are for now.
  void order_block(Probe& probe, Pointer start, std::uint64_t bytes);
  void read_block(Probe& probe, Pointer from, std::uint64_t bytes);

  /// `source` is null if the new bytes are not known. With a `step` of 0 they are all its first.
  void write_block(Probe& probe, Pointer to, std::uint64_t bytes, const std::byte* source,
                   std::uint64_t step);

  /// A copy by the program. Stale bytes are a finding if `reader.is_use`; otherwise their marks go along.
  void copy(Probe& reader, Probe& writer, Pointer to, Pointer from, std::uint64_t bytes);

  /// A copy by the runtime, after which both sides are as good or as bad as the source.
  /// Unless `is_ordered` it races with nothing, and `pass_on_accesses` speaks for it.
  void transfer(Pointer to, Pointer from, std::uint64_t bytes, const Site* clause, bool is_ordered);

  /// Takes what kernels have read and written of a copy for accesses to its original, at `site`.
  void pass_on_accesses(const Shadow& copy, const Shadow::Twin& original, const Site& site);

  /// Memory ends at `site`, which no queue may still be using.
  void end_use(Shadow& shadow, const Site& site, Ending ending);

  /// For a mark that a register holds.
  void use(Probe& probe, Mark mark) { findings.unset(located(probe), mark); }

  Marks marks;
  Timeline timeline;
  Handoffs handoffs{timeline};
  Findings findings;
  const Site* library_call = nullptr;  ///< The program's latest call of the library, or `exit data`.

 private:
  Probe& located(Probe& probe) { return probe.maker == Probe::Maker::library ? at_call(probe) : probe; }
  Probe& at_call(Probe& probe);

  [[nodiscard]] bool may_race(const Probe& probe, const Shadow& shadow) const;
  void order_read(Probe& probe, Shadow& shadow, std::uint64_t offset, std::uint64_t bytes);
  void order_write(Probe& probe, Shadow& shadow, std::uint64_t offset, std::uint64_t bytes, bool keeps_value);
  void order_cell_read(Probe& probe, Shadow& shadow, std::uint64_t offset);
  void order_cell_write(Probe& probe, Shadow& shadow, std::uint64_t offset, bool keeps_value);
  bool judge_rival(Probe& probe, Shadow& shadow, std::uint64_t offset, Stamp earlier, Rival rival,
                   bool keeps_value);
  [[nodiscard]] bool outranks(Stamp earlier, const Probe& writer) const;

  Mark judge(const Touch& touch, Mark mark);
  void note_stale_copies(Probe& reader, const Shadow& source, std::uint64_t offset);
  void judge_block(Probe& probe, Shadow& shadow, std::uint64_t offset, std::uint64_t bytes,
                   bool needs_values);
  void outdate_twins(Probe& probe, const Shadow& shadow, std::uint64_t offset, std::uint64_t bytes,
                     const void* after);
  [[nodiscard]] bool is_same_pointer(const void* host_value, const void* device_value);
  void write_cells(Probe& probe, Shadow& shadow, std::uint64_t offset, std::uint64_t bytes,
                   const std::byte* source, std::uint64_t step, bool outdates_twins);

  const runtime::Memory& memory_;
  std::deque<Probe> probes_;
  std::map<std::tuple<Spot, Probe::Maker, bool, bool>, Probe*> site_probes_;
  std::map<std::pair<std::uint32_t, const Site*>, Probe*> call_probes_;
  std::unordered_map<const runtime::Allocation*, Shadow> shadows_;  ///< A record is reused with its shadow.
  std::vector<Shadow::Run> runs_;
};

}  // namespace accsh::check

// All that the checker keeps, and its answers to the runtime.
#pragma once

#include <array>
#include <deque>
#include <map>
#include <set>

#include "check/deferrals.hpp"
#include "check/inspector.hpp"
#include "check/teams.hpp"
#include "runtime/monitor.hpp"

namespace accsh::check {

/// How marks cross a call or a launch. Instrumented code reads and writes it directly. It is all clean
/// between calls, so a function that the runtime calls finds nothing wrong with its arguments.
struct Channel {
  static constexpr std::size_t width = 256;  ///< The marks of further arguments are dropped.

  std::array<std::int32_t, width> arguments{}, kernel_arguments{};
  std::int32_t result = clean;
};

class State final : public runtime::Monitor {
 public:
  State(const runtime::Memory& memory, Findings::Report report)
      : inspector(memory, std::move(report)), teams(inspector.timeline) {}

  void allocated(const runtime::Allocation& allocation) override;
  void released(const runtime::Allocation& allocation) override;
  void resized(const runtime::Allocation& block, runtime::Address base, std::uint64_t size) override;
  void mapped(const runtime::Mapping& mapping) override;
  void unmapped(const runtime::Mapping& mapping) override;
  void begin_work(const runtime::Device& device, std::int64_t queue) override;
  void end_work() override;
  void ordered(const runtime::Device& device, std::int64_t later,
               std::optional<std::int64_t> earlier) override;
  void copied(Pointer to, Pointer from, std::uint64_t bytes, const Site* clause) override;
  void read(Pointer from, std::uint64_t bytes, Reading reading, const Site& call) override;
  void written(Pointer to, std::uint64_t bytes, const Site& call) override;
  std::int64_t begin_request() override { return inspector.timeline.begin_request(); }
  void lent(std::int64_t request, Pointer start, std::uint64_t bytes, bool is_written,
            const Site& call) override;
  void end_request(std::int64_t request) override { inspector.timeline.end_request(request); }
  void starts_thread(std::uint64_t id) override { teams.start(id); }
  void run_started(std::uint64_t id, const std::function<void()>& life) override {
    teams.run_started(id, life);
  }
  void joined(std::uint64_t id) override { teams.join(id); }
  void await_others(const std::function<void()>& sleep) override { teams.without_turn(sleep); }
  void run_member(runtime::Thread& thread, const std::function<void()>& share) override;

  /// The runtime knows a clause only by the address of its site.
  void describe(const DataClause& clause, bool is_structured) {
    clauses_[&clause.site] = {clause, is_structured};
  }

  Inspector inspector;
  Teams teams;
  Deferrals deferrals{inspector.timeline};
  Channel channel;
  std::deque<LoopSite> loops;
  std::deque<Site> calls;

 private:
  struct Clause : DataClause {
    bool is_structured = false;
  };

  std::map<const Site*, Clause> clauses_;
  std::set<const Site*>
      implicit_sites_;  ///< In a team, their copies bring back only what a kernel has changed.
};

}  // namespace accsh::check

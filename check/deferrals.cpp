#include "check/deferrals.hpp"

#include <algorithm>
#include <utility>

namespace accsh::check {
namespace {

/// Further constructs join the last one, which keeps the clocks small.
constexpr std::size_t most_pending = 64;

void add_dependence(Deferrals::Dependences& all, std::uint64_t address, Dependence kind) {
  Dependence& known = all.try_emplace(address, kind).first->second;
  known = std::max(known, kind);
}

bool must_precede(const Deferrals::Dependences& earlier, std::uint64_t address, Dependence kind) {
  if (earlier.empty()) return false;
  if (kind == Dependence::all || earlier.begin()->second == Dependence::all) return true;
  const auto same = earlier.find(address);
  return same != earlier.end() && (kind != Dependence::in || same->second != Dependence::in);
}

}  // namespace

void Deferrals::depend(std::uint64_t address, Dependence kind) {
  if (std::optional<Dependences>& stated = own().stated) return add_dependence(*stated, address, kind);
  await([&](const Construct& earlier) { return must_precede(earlier.dependences, address, kind); });
}

Deferrals::Dependences Deferrals::take_stated() {
  return std::exchange(own().stated, std::nullopt).value_or(Dependences{});
}

void Deferrals::begin() {
  OfThread& thread = own();
  const Dependences dependences = std::exchange(thread.held, {});
  if (thread.pending.size() < most_pending) {
    if (thread.spare.empty()) {
      thread.spare.push_back(&strands_.emplace_back(
          Strand{.is_queue = true, .queue = Strand::Queue::deferred, .number = timeline_.current().number}));
    }
    thread.pending.push_back({thread.spare.back()});
    thread.spare.pop_back();
  }
  Construct& construct = thread.pending.back();
  for (const auto& [address, kind] : dependences) {
    for (const Construct& earlier : thread.pending) {
      if (must_precede(earlier.dependences, address, kind))
        timeline_.await(*earlier.strand, *construct.strand);
    }
    add_dependence(construct.dependences, address, kind);
  }
  timeline_.current().deferring = construct.strand;
}

void Deferrals::await_all() {
  await([](const Construct& /*any*/) { return true; });
}

void Deferrals::await(const std::function<bool(const Construct&)>& matches) {
  if (timeline_.in_work()) return;
  OfThread& thread = own();
  std::erase_if(thread.pending, [&](const Construct& construct) {
    if (!matches(construct)) return false;
    timeline_.await(*construct.strand, timeline_.current());
    thread.spare.push_back(construct.strand);
    return true;
  });
}

}  // namespace accsh::check

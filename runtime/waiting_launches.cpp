#include "runtime/waiting_launches.hpp"

#include <algorithm>
#include <optional>
#include <utility>

namespace accsh::runtime {

void WaitingLaunches::add(Thread& caller, const Launch& launch, LateCode late) {
  constexpr std::size_t most_waiting = 8192;
  if (!late.complete) {
    late = {[] { return true; },
            [form = launch, variant = launch.variant](std::span<const Value> arguments) {
              return Launch{
                  form.kernel,       variant,   form.code,   form.grid,          arguments,
                  form.queue,        form.rows, form.pieces, form.list,          form.iterations,
                  form.has_own_grid, {},        false,       form.reads_results, form.follows_results};
            }};
  }
  waiting_.push_back({&caller, KeptArguments(launch), launch.queue, std::move(late)});
  looks_up_pointers_ |= launch.code.looks_up_pointers;
  has_async_ |= launch.queue != queue_sync;
  issue_while([&](const Waiting& first) { return waiting_.size() > most_waiting || first.code.is_ready(); });
}

void WaitingLaunches::issue_while(const std::function<bool(const Waiting&)>& is_due) {
  while (!waiting_.empty() && is_due(waiting_.front())) {
    std::deque<Waiting> all = std::exchange(waiting_, {});
    const Waiting& first = all.front();
    // To make room the device would fetch data, which the later launches have yet to write.
    std::optional<Watches::DeviceCall> in_device;
    if (all.size() > 1) in_device.emplace(watches_);
    issue_(*first.caller, first.code.complete(first.arguments.values));
    all.pop_front();
    waiting_ = std::move(all);
  }
  if (waiting_.empty()) looks_up_pointers_ = has_async_ = false;
}

bool WaitingLaunches::must_precede(Address start, std::uint64_t bytes, Queue queue) const {
  return looks_up_pointers_ || std::ranges::any_of(waiting_, [&](const Waiting& each) {
           return each.queue != queue || each.arguments.reaches(start, bytes);
         });
}

}  // namespace accsh::runtime

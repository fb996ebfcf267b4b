// The one list of the expressions and sections that each directive holds.
#pragma once

#include <concepts>
#include <ranges>
#include <type_traits>

#include "ir/directive.hpp"

namespace accsh::ir {

/// Calls `visit` with each `Expr`, null ones too, and each `Section` in `part`, which may be const or not.
template <typename Part, typename Visit>
void for_each_part(Part& part, const Visit& visit) {
  using Plain = std::remove_const_t<Part>;
  [[maybe_unused]] const auto each = [&](auto&... parts) { (for_each_part(parts, visit), ...); };
  if constexpr (std::same_as<Plain, LoopDirective>) {
    each(part.gangs, part.workers, part.lanes, part.privates, part.last_privates, part.reductions);
    each(part.chunk, part.has_one_thread);
  } else if constexpr (std::same_as<Plain, ComputeDirective>) {
    each(part.condition, part.queueing, part.gangs, part.workers, part.lanes, part.has_one_thread);
    each(part.data, part.privates, part.first_privates, part.reductions);
    if (part.team) each(*part.team);
  } else if constexpr (std::same_as<Plain, TeamDirective>) {
    each(part.size, part.thread_limit, part.chunk, part.team_chunk, part.is_final, part.copied_privates);
  } else if constexpr (std::same_as<Plain, DataDirective>) {
    each(part.condition, part.queueing, part.data);
  } else if constexpr (std::same_as<Plain, Queueing>) {
    each(part.queue, part.waits, part.wait_device);
  } else if constexpr (std::same_as<Plain, DataItem> || std::same_as<Plain, Reduction>) {
    each(part.section);
  } else if constexpr (std::ranges::range<Plain>) {
    for (auto& item : part) each(item);
  } else {
    visit(part);
  }
}

}  // namespace accsh::ir

#include "interp/switch_compiler.hpp"

#include <algorithm>
#include <limits>
#include <span>
#include <utility>

namespace accsh::interp {
namespace {

constexpr std::uint64_t most_entries_per_case = 8;

std::uint64_t distance(std::int64_t low, std::int64_t high) {
  return static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
}

void emit_table(Assembler& out, Register value, std::span<const CaseRange> cases, Label otherwise) {
  const std::int64_t first = cases.front().low;
  // One more entry takes the values outside the table.
  std::vector<Label> targets(distance(first, cases.back().high) + 2, otherwise);
  for (const CaseRange& range : cases) {
    for (auto i = distance(first, range.low); i <= distance(first, range.high); ++i)
      targets[i] = range.target;
  }
  out.emit(Operation::jump_table, {0, value, static_cast<std::int32_t>(targets.size() - 1)}).set_wide(first);
  for (const Label target : targets) out.emit(Operation::table_entry, {target});
}

void emit_search(Assembler& out, Register value, std::span<const CaseRange> cases, Label otherwise) {
  if (distance(cases.front().low, cases.back().high) < most_entries_per_case * cases.size()) {
    emit_table(out, value, cases, otherwise);
  } else if (cases.size() == 1) {
    out.emit(Operation::if_less_immediate, {otherwise, value}).set_wide(cases[0].low);
    out.emit(Operation::if_less_equal_immediate, {cases[0].target, value}).set_wide(cases[0].high);
    out.emit(Operation::jump, {otherwise});
  } else {
    const std::size_t middle = cases.size() / 2;
    const Label upper = out.new_label();
    out.emit(Operation::if_not_less_immediate, {upper, value}).set_wide(cases[middle].low);
    emit_search(out, value, cases.first(middle), otherwise);
    out.bind(upper);
    emit_search(out, value, cases.subspan(middle), otherwise);
  }
}

}  // namespace

void compile_switch(Assembler& out, Register value, std::vector<CaseRange> cases, Label otherwise) {
  if (cases.empty()) {
    out.emit(Operation::jump, {otherwise});
    return;
  }
  // The search compares as i64, so a range that crosses the sign bit is cut there.
  const auto crossing =
      std::ranges::find_if(cases, [](const CaseRange& range) { return range.high < range.low; });
  if (crossing != cases.end()) {
    using Limits = std::numeric_limits<std::int64_t>;
    cases.push_back({Limits::min(), std::exchange(crossing->high, Limits::max()), crossing->target});
  }
  std::ranges::sort(cases, {}, &CaseRange::low);
  emit_search(out, value, cases, otherwise);
}

}  // namespace accsh::interp

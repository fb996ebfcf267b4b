#include "plan/schedule/brief.hpp"

#include <algorithm>

#include "analysis/cost.hpp"
#include "ir/rounding.hpp"
#include "ir/walk.hpp"
#include "plan/cpu/nan_flags.hpp"

namespace accsh::plan {
namespace {

/// The most turns of an innermost loop for each iteration that the launch counts, if the code shows that.
std::optional<std::uint64_t> inner_turns(const Block& code) {
  constexpr std::uint64_t most = 1 << 20;
  std::optional<std::uint64_t> turns = 1;
  for (const Stmt& stmt : code) {
    const Schedule* schedule = schedule_of(stmt);
    const bool is_counted = schedule != nullptr && (schedule->levels.gang || schedule->joins_outer);
    const std::optional<std::uint64_t> trips =
        stmt.is<ir::For, ir::Loop>() && !is_counted ? constant_trips(stmt) : 1;
    if (!trips || *trips > most || stmt.is<ir::Label>()) return std::nullopt;
    ir::for_each_block(stmt, [&](const Block& inner) {
      const std::optional<std::uint64_t> each = inner_turns(inner);
      turns = turns && each ? std::optional(std::max(*turns, std::min(most, *each * *trips))) : std::nullopt;
    });
  }
  return turns;
}

bool sums_reals(const Block& code) {
  return ir::any_stmt(code, [](const Stmt& stmt) {
    const auto* assign = stmt.as<ir::Assign>();
    return assign != nullptr && assign->variable->is_accumulator && !is_integer(assign->variable->scalar);
  });
}

bool calls_inexact_math(const Block& code) {
  bool is_found = false;
  ir::walk_nodes(code, [&](const ir::Node& node) {
    is_found |= node.op == Op::math && !ir::is_exact(*node.builtin()) && !ir::is_square(node);
  });
  return is_found;
}

}  // namespace

void find_brief_launches(Kernel& kernel) {
  // Beyond these the kernel would soon be compiled anyway,
  constexpr std::uint64_t most_iterations = 16'384, most_work = 1 << 22;
  // and up to these, scalar code takes about as long as the launch.
  constexpr std::uint64_t most_terms = 1024, most_math_calls = 128;

  std::vector<const Block*> codes{&kernel.body};
  for (const ir::Function* function : kernel.functions) codes.push_back(&function->body);
  const auto any_code = [&](bool (*matches)(const Block&)) {
    return std::ranges::any_of(codes, [&](const Block* code) { return matches(*code); });
  };
  const bool has_math = any_code(calls_inexact_math);
  kernel.has_fixed_rounding = !has_math && !any_code(sums_reals);
  if (kernel.has_fixed_rounding) {
    kernel.brief_iterations = std::max(most_iterations, most_work / kernel.work);
    return;
  }
  const bool callees_repeat = std::ranges::any_of(
      kernel.functions, [](const ir::Function* function) { return inner_turns(function->body) != 1; });
  const std::optional<std::uint64_t> turns = inner_turns(kernel.body);
  if (turns && !callees_repeat) kernel.brief_iterations = (has_math ? most_math_calls : most_terms) / *turns;
}

void keep_sums_in_order(Block& code) {
  ir::edit(code, [](Stmt& stmt) {
    if (auto* assign = stmt.as<ir::Assign>();
        assign != nullptr && assign->variable->is_accumulator && !is_nan_flag_or_log(assign->variable))
      assign->variable->is_accumulator = false;
  });
}

}  // namespace accsh::plan

#include "jit/pace.hpp"

#include <algorithm>

#include "ir/build.hpp"
#include "ir/cycles.hpp"
#include "ir/walk.hpp"

namespace accsh::jit {
namespace {

constexpr Work unbounded{1, false};
constexpr std::uint64_t work_of_math = 32;
constexpr unsigned deepest_calls = 64;

Work work_of(const ir::Expr& expr) {
  Work work;
  ir::walk_nodes(expr, [&](const ir::Node& node) { work += {node.op == ir::Op::math ? work_of_math : 1}; });
  return work;
}

Work work_of_move(const ir::Expr& bytes) {
  const std::optional<std::int64_t> count = ir::constant_of(bytes);
  return count ? Work{static_cast<std::uint64_t>(*count) / sizeof(std::uint64_t)} : unbounded;
}

std::optional<std::uint64_t> constant_trips(const ir::For& loop) {
  const auto begin = ir::constant_of(loop.begin), end = ir::constant_of(loop.end),
             step = ir::constant_of(loop.step);
  if (!begin || !end || !step) return std::nullopt;
  if (*end <= *begin) return 0;
  return (static_cast<std::uint64_t>(*end) - static_cast<std::uint64_t>(*begin) - 1) /
             static_cast<std::uint64_t>(*step) +
         1;
}

}  // namespace

Work& Work::operator+=(const Work& more) {
  is_bounded = is_bounded && more.is_bounded && amount + more.amount <= work_between_polls;
  amount = std::min(amount + more.amount, work_between_polls);
  return *this;
}

Pace::Pace(const Closure& closure) {
  for (const Definition& definition : closure.definitions())
    functions_.emplace(definition.function, Known{definition.code, ir::repeating_labels(*definition.code)});
}

bool Pace::repeats(const ir::Label& label, const ir::Function& function) const {
  return functions_.at(&function).repeating_labels.contains(label.number);
}

Work Pace::of(const ir::Block& block, const ir::Function& function) {
  Work work{1};
  for (const ir::Stmt& stmt : block) work += of(stmt, function);
  return work;
}

Work Pace::of_turn(const ir::Loop& loop, const ir::Function& function) {
  Work work = work_of(loop.condition);
  for (const ir::Block* part : {&loop.test, &loop.body, &loop.step}) work += of(*part, function);
  return work;
}

Work Pace::of(const ir::For& loop, const ir::Function& function) {
  const std::optional<std::uint64_t> trips = constant_trips(loop);
  if (!trips) return unbounded;
  const Work turn = of(loop.body, function);
  return turn.is_bounded && *trips <= work_between_polls / turn.amount ? Work{*trips * turn.amount}
                                                                       : unbounded;
}

Work Pace::of(const ir::Call& call) {
  if (call.builtin != nullptr && call.builtin->kind == ir::Builtin::Kind::math) return {work_of_math};
  const auto found = functions_.find(call.function);
  if (found == functions_.end()) return unbounded;
  Known& callee = found->second;
  if (!callee.work) {
    callee.work = unbounded;  // What a recursion finds.
    if (++depth_ <= deepest_calls) callee.work = of(*callee.code, *call.function);
    --depth_;
  }
  return callee.work.value_or(unbounded);
}

Work Pace::of(const ir::Stmt& stmt, const ir::Function& function) {
  if (const auto* loop = stmt.as<ir::For>()) return of(*loop, function);
  if (const auto* loop = stmt.as<ir::Loop>(); loop != nullptr && ir::constant_of(loop->condition) != 0)
    return of(loop->init, function) += unbounded;

  Work work;
  ir::for_each_operand(stmt, [&](const ir::Expr& operand) { work += work_of(operand); });
  ir::for_each_block(stmt, [&](const ir::Block& inner) { work += of(inner, function); });
  if (const auto* call = stmt.as<ir::Call>()) work += of(*call);
  if (const auto* copy = stmt.as<ir::Copy>()) work += work_of_move(copy->size);
  if (const auto* fill = stmt.as<ir::Fill>()) work += work_of_move(fill->size);
  if (const auto* label = stmt.as<ir::Label>(); label != nullptr && repeats(*label, function))
    work += unbounded;
  return work;
}

}  // namespace accsh::jit

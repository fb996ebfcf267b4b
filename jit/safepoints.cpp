#include "jit/safepoints.hpp"

#include "analysis/effects.hpp"
#include "ir/cycles.hpp"

namespace accsh::jit {
namespace {

constexpr Work unbounded{1, false};
constexpr std::uint64_t work_of_math = 32;

}  // namespace

SafepointCosts::SafepointCosts(const Closure& closure) {
  for (const Definition& definition : closure.definitions()) {
    const std::set<std::uint32_t> numbers = ir::repeating_labels(*definition.code);
    ir::walk(*definition.code, [&](const ir::Stmt& stmt) {
      if (const auto* label = stmt.as<ir::Label>(); label != nullptr && numbers.contains(label->number))
        repeating_.insert(label);
    });
  }
  for (const analysis::CallGraph::Node* node : closure.calls().bottom_up()) {
    if (!node->is_recursive) functions_[node->function] = analysis::work_of(node->code, model());
  }
}

analysis::WorkModel SafepointCosts::model() const {
  return {.most = work_between_polls,
          .weigh = [](const analysis::Cost& cost) { return cost.nodes + work_of_math * cost.math; },
          .extra = [this](const ir::Stmt& stmt) { return beside_operands(stmt); },
          .trips = [](const ir::Stmt& loop) { return analysis::constant_trips(loop); }};
}

Work SafepointCosts::of(const ir::For& loop) const {
  return analysis::repeated(of_turn(loop), analysis::constant_trips(loop), model());
}

Work SafepointCosts::of(const ir::Call& call) const {
  if (call.builtin != nullptr && call.builtin->kind == ir::Builtin::Kind::math) return {work_of_math};
  const auto found = functions_.find(call.function);
  return found != functions_.end() ? found->second : unbounded;
}

Work SafepointCosts::beside_operands(const ir::Stmt& stmt) const {
  if (const auto* call = stmt.as<ir::Call>()) return of(*call);
  if (const auto* label = stmt.as<ir::Label>()) return repeats(*label) ? unbounded : Work{};
  if (!stmt.is<ir::Copy, ir::Fill>()) return {};
  const auto bytes = ir::constant_of(analysis::effects_of(stmt).accesses.front().size);
  return bytes ? Work{static_cast<std::uint64_t>(*bytes) / sizeof(std::uint64_t)} : unbounded;
}

}  // namespace accsh::jit

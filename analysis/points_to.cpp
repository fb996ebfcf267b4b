#include "analysis/points_to.hpp"

#include <algorithm>

#include "analysis/effects.hpp"
#include "ir/exposure.hpp"

namespace accsh::analysis {
namespace {

using ObjectKind = Object::Kind;

/// A promise of the program, or a finding of the launch, that no such pointer leads to what another one does.
bool are_promised_apart(const Variable& a, const Variable& b) {
  const auto is_restrict = [](const Variable& pointer) {
    return pointer.type != nullptr && pointer.type->is_restrict;
  };
  return (a.is_unaliased && b.is_unaliased) || (is_restrict(a) && is_restrict(b));
}

}  // namespace

PointsTo::PointsTo(std::span<const Stmt> code, VariableTest is_exposed_outside)
    : PointsTo(CallGraph(code), std::move(is_exposed_outside)) {}

PointsTo::PointsTo(const CallGraph& code, VariableTest is_exposed_outside)
    : is_exposed_outside_(std::move(is_exposed_outside)) {
  for (const CallGraph::Node& node : code.functions()) {
    for (Variable* parameter : node.function->parameters) {
      owners_[parameter] = node.function;
      holders_[node.function].push_back(parameter);
      seen_.insert(parameter);
    }
  }
  code.walk([&](const Stmt& stmt, const CallGraph::Node& node) { scan(stmt, node, code); });
  for (Variable* variable : seen_) note_variable(variable);
  escaped_ = close(std::move(escaping_));
}

void PointsTo::scan(const Stmt& stmt, const CallGraph::Node& node, const CallGraph& code) {
  using Result = StatementEffects::Result;
  ir::for_each_operand(stmt, [&](const Expr& operand) { scan(operand); });
  // A clause hands an address to the runtime, and not to the program.
  if (stmt.is<ir::Compute, ir::Data>()) {
    for_each_evaluated(stmt, [&](const Expr& expr) {
      ir::walk_nodes(expr, [&](const ir::Node& part) {
        if (names_variable(part)) seen_.insert(part.variable());
      });
    });
  }
  const StatementEffects effects = effects_of(stmt);
  for (const Expr& value : effects.escaping) collect(value, escaping_);
  if (const auto* declare = stmt.as<ir::Declare>();
      declare && declare->variable->storage == ir::Storage::local) {
    owners_[declare->variable] = node.function;
    seen_.insert(declare->variable);
  }
  if (const auto* exit = stmt.as<ir::Return>(); exit && exit->value)
    collect(exit->value, node.function != nullptr ? sources_[node.function] : escaping_);
  if (stmt.is<ir::Return>() || (stmt.is<ir::Call>() && effects.callee == nullptr))
    ir::for_each_operand(stmt, [&](const Expr& operand) { collect(operand, shown_); });
  if (effects.callee != nullptr) scan_call(*stmt.as<ir::Call>(), code);

  ir::for_each_target(stmt, [&](Variable* target) {
    seen_.insert(target);
    if (target->scalar != Scalar::ptr) return;
    holders_[node.function].push_back(target);
    Flow& flow = sources_[target];
    // A builtin that keeps no pointer may still give one back.
    if (effects.result != Result::callee && !stmt.is<ir::Atomic>())
      ir::for_each_operand(stmt, [&](const Expr& operand) { collect(operand, flow); });
    if (effects.result == Result::heap) flow.objects.push_back({ObjectKind::heap});
    if (effects.result == Result::callee) flow.holders.push_back(effects.callee);
    if (effects.result == Result::memory ||
        (effects.callee != nullptr && code.find(effects.callee) == nullptr)) {
      const auto* atomic = stmt.as<ir::Atomic>();
      flow.objects.push_back(
          {.kind = ObjectKind::loaded, .type = atomic != nullptr ? atomic->access.type : nullptr});
    }
  });
}

void PointsTo::scan(const Expr& expr) {
  if (names_variable(*expr)) seen_.insert(expr->variable());
  if (expr->op == Op::address) addressed_.insert(expr->variable());
  for (const Expr& operand : expr->operands) {
    const Expr pointer = ir::forgotten_pointer(*expr, operand);
    scan(pointer ? pointer : operand);
  }
  if (expr->op == Op::convert) collect(expr->operands[0], escaping_);
}

void PointsTo::scan_call(const ir::Call& call, const CallGraph& code) {
  const bool is_known = code.find(call.function) != nullptr;
  for (std::size_t k = 0; k < call.arguments.size(); ++k) {
    const bool has_parameter = is_known && k < call.function->parameters.size();
    if (call.arguments[k]->type != Scalar::ptr) continue;
    if (has_parameter) collect(call.arguments[k], sources_[call.function->parameters[k]]);
    if (!has_parameter || &device_version(*call.function) != call.function)
      collect(call.arguments[k], escaping_);
  }
}

/// Adds what a pointer variable holds beside the values that statements give it by name.
void PointsTo::note_variable(Variable* variable) {
  if (variable->scalar != Scalar::ptr) return;
  const bool is_outer = !owners_.contains(variable);
  const bool is_reachable = addressed_.contains(variable) || (is_outer && was_exposed(variable));
  Flow& flow = sources_[variable];

  if (variable->in_memory()) {
    escaping_.holders.insert(escaping_.holders.end(), flow.holders.begin(), flow.holders.end());
    escaping_.objects.insert(escaping_.objects.end(), flow.objects.begin(), flow.objects.end());
  }
  if (is_outer) flow.objects.push_back({ObjectKind::pointee, variable});
  if (!is_reachable) return;
  escaping_.holders.push_back(variable);
  flow.objects.push_back({.kind = ObjectKind::loaded, .type = variable->type});
}

void PointsTo::collect(const Expr& value, Flow& into) const {
  if (value->type != Scalar::ptr) return;
  if (value->op == Op::read && !seen_.contains(value->variable())) {
    into.objects.push_back({ObjectKind::anything});
  } else if (value->op == Op::read) {
    into.holders.push_back(value->variable());
  } else if (value->op == Op::address) {
    into.objects.push_back({ObjectKind::variable, value->variable()});
  } else if (value->op == Op::load || value->op == Op::convert) {
    into.objects.push_back(
        {.kind = ObjectKind::loaded, .type = value->op == Op::load ? value->access().type : nullptr});
  } else if (value->op == Op::constant && value->integer() != 0) {
    into.objects.push_back({ObjectKind::loaded});
  } else {
    for (const Expr& operand : value->operands) collect(operand, into);
  }
}

Objects PointsTo::close(Flow flow) const {
  Objects objects(flow.objects.begin(), flow.objects.end());
  std::unordered_set<Holder> visited;
  while (!flow.holders.empty()) {
    const auto sources = sources_.find(flow.holders.back());
    flow.holders.pop_back();
    if (sources == sources_.end() || !visited.insert(sources->first).second) continue;
    objects.insert(sources->second.objects.begin(), sources->second.objects.end());
    flow.holders.insert(flow.holders.end(), sources->second.holders.begin(), sources->second.holders.end());
  }
  return objects;
}

Objects PointsTo::targets(const Expr& pointer) const {
  Flow flow;
  collect(pointer, flow);
  Objects objects(flow.objects.begin(), flow.objects.end());
  for (const Holder holder : flow.holders) {
    const auto [known, is_new] = known_.try_emplace(holder);
    if (is_new) known->second = close({.holders = {holder}});
    objects.insert(known->second.begin(), known->second.end());
  }
  return objects;
}

Objects PointsTo::targets(const std::vector<Expr>& pointers) const {
  Flow flow;
  for (const Expr& pointer : pointers) collect(pointer, flow);
  return close(std::move(flow));
}

bool PointsTo::is_own(const Object& object) const {
  return object.kind == ObjectKind::heap ||
         (object.kind == ObjectKind::variable && owners_.contains(object.variable));
}

bool PointsTo::was_exposed(Variable* variable) const {
  return variable->in_memory() &&
         (is_exposed_outside_ ? is_exposed_outside_(variable) : variable->is_address_taken);
}

bool PointsTo::may_alias(const Object& a, const Object& b) const {
  if (a.kind > b.kind) return may_alias(b, a);
  if (a == b || b.kind == ObjectKind::anything) return true;
  if (a.kind == ObjectKind::variable && !seen_.contains(a.variable))
    return a.kind != b.kind && a.variable->is_address_taken;
  switch (b.kind) {
    case ObjectKind::variable:
    case ObjectKind::heap: return false;
    case ObjectKind::pointee:
      if (a.kind == ObjectKind::pointee) return !are_promised_apart(*a.variable, *b.variable);
      // What a kernel is given lies outside its frames.
      return !is_own(a) && b.variable->storage != ir::Storage::argument && was_exposed(a.variable);
    default:
      if (a.kind == ObjectKind::pointee || a.kind == ObjectKind::loaded || escaped_.contains(a)) return true;
      return !is_own(a) && was_exposed(a.variable);
  }
}

bool PointsTo::may_alias(const Objects& some, const Objects& others) const {
  // Variables come first, and two of them overlap only if they are one.
  const auto unnamed = others.lower_bound({ObjectKind::pointee});
  return std::ranges::any_of(some, [&](const Object& a) {
    const bool is_named = a.kind == ObjectKind::variable;
    return others.contains(a) || std::any_of(is_named ? unnamed : others.begin(), others.end(),
                                             [&](const Object& b) { return may_alias(a, b); });
  });
}

Objects PointsTo::published() const {
  Objects objects = close(shown_);
  objects.insert(escaped_.begin(), escaped_.end());
  return objects;
}

const Objects& PointsTo::held_in(const ir::Function* function) const {
  const auto [held, is_new] = held_.try_emplace(function);
  if (const auto own = holders_.find(function); is_new && own != holders_.end())
    held->second = close({.holders = own->second});
  return held->second;
}

bool PointsTo::is_exposed(Variable* variable) const {
  const Object object{ObjectKind::variable, variable};
  if (escaped_.contains(object)) return true;
  if (owners_.contains(variable)) return held_in(owner(variable)).contains(object);
  if (!held_anywhere_) {
    Flow all;
    for (const auto& [holder, sources] : sources_)
      all.objects.insert(all.objects.end(), sources.objects.begin(), sources.objects.end());
    held_anywhere_ = close(std::move(all));
  }
  return held_anywhere_->contains(object) || was_exposed(variable);
}

const ir::Function* PointsTo::owner(Variable* variable) const {
  const auto found = owners_.find(variable);
  return found == owners_.end() ? nullptr : found->second;
}

}  // namespace accsh::analysis

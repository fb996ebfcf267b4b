#include "jit/closure.hpp"

#include <algorithm>
#include <unordered_set>

#include "ir/build.hpp"
#include "ir/walk.hpp"

namespace accsh::jit {
namespace {

using ir::Op;

std::vector<const ir::Variable*> objects_of(const ir::Function& function, const ir::Block& code) {
  std::vector<const ir::Variable*> objects;
  std::unordered_set<const ir::Variable*> seen;
  const auto add = [&](const ir::Variable* variable) {
    const bool is_own = variable->storage == ir::Storage::local || variable->storage == ir::Storage::shared;
    if (is_own && variable->in_memory() && seen.insert(variable).second) objects.push_back(variable);
  };
  std::ranges::for_each(function.parameters, add);
  ir::walk(code, [&](const ir::Stmt& stmt) {
    if (const auto* assign = stmt.as<ir::Assign>()) add(assign->variable);
    if (const auto* declare = stmt.as<ir::Declare>(); declare != nullptr && declare->size)
      add(declare->variable);
  });
  ir::walk_nodes(code, [&](const ir::Node& node) {
    if (node.op == Op::read || node.op == Op::address) add(node.variable());
  });
  return objects;
}

}  // namespace

Closure::Closure(const ir::Function& root, const CodeOf& code_of) : calls_({}, {.code_of = code_of}) {
  calls_.add(root);
  add_likely_targets();
  for (const analysis::CallGraph::Node& node : calls_.functions()) {
    const ir::Block& code = *code_of(*node.function);
    const bool is_target = std::ranges::count(targets_, node.function) != 0;
    definitions_.push_back(
        {node.function, &code, objects_of(*node.function, code), node.heads_cycle || is_target});
  }
  for (const analysis::Object& object : analysis::PointsTo(calls_).published()) {
    if (object.kind == analysis::Object::Kind::variable) escaping_.insert(object.variable);
  }
}

// A function whose address the closure takes is likely what its calls through pointers reach, as in `qsort`.
void Closure::add_likely_targets() {
  constexpr std::size_t most_for_one_call = 4;
  std::vector<const ir::Call*> calls;
  std::vector<const ir::Function*> named;
  calls_.walk([&](const ir::Stmt& stmt, const analysis::CallGraph::Node& /*function*/) {
    if (const auto* call = stmt.as<ir::Call>(); call != nullptr && call->pointer) calls.push_back(call);
    ir::for_each_operand(stmt, [&](const ir::Expr& operand) {
      ir::walk_nodes(operand, [&](const ir::Node& node) {
        if (node.op == Op::function && node.function()->is_defined) named.push_back(node.function());
      });
    });
  });
  for (const ir::Function* function : named) {
    const auto call = std::ranges::find_if(
        calls, [&](const ir::Call* each) { return analysis::has_signature(*each, function->signature); });
    if (call == calls.end() || std::ranges::count(targets_, function) != 0) continue;
    if (likely_targets(**call).size() == most_for_one_call) continue;
    targets_.push_back(function);
    calls_.add(*function);
  }
}

std::vector<const ir::Function*> Closure::likely_targets(const ir::Call& call) const {
  std::vector<const ir::Function*> likely;
  for (const ir::Function* target : targets_) {
    if (analysis::has_signature(call, target->signature)) likely.push_back(target);
  }
  return likely;
}

bool Closure::any_object(const std::function<bool(const ir::Variable&)>& matches) const {
  return std::ranges::any_of(definitions_, [&](const Definition& definition) {
    return std::ranges::any_of(definition.objects,
                               [&](const ir::Variable* object) { return matches(*object); });
  });
}

}  // namespace accsh::jit

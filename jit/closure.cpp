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

Closure::Closure(const ir::Function& root, const CodeOf& code_of, TargetsOf targets_of,
                 const ir::Fragment* fragment)
    : calls_({}, {.code_of = code_of}), targets_of_(std::move(targets_of)) {
  calls_.add(root);
  if (targets_of_) add_likely_targets(code_of);
  for (const analysis::CallGraph::Node& node : calls_.functions()) {
    const ir::Block& code = *code_of(*node.function);
    const bool is_fragment = fragment != nullptr && node.function == fragment->function;
    definitions_.push_back({node.function, &code, objects_of(*node.function, code),
                            is_fragment ? fragment : nullptr,
                            node.heads_cycle || targets_.contains(node.function)});
  }
  find_escapes(fragment);
}

void Closure::add_likely_targets(const CodeOf& code_of) {
  for (std::size_t index = 0; index < calls_.nodes().size(); ++index) {
    ir::walk(calls_.nodes()[index].code, [&](const ir::Stmt& stmt) {
      const auto* call = stmt.as<ir::Call>();
      if (call == nullptr || !call->pointer) return;
      for (const ir::Function* target : targets_of_(*call)) {
        if (analysis::has_signature(*call, target->signature) && code_of(*target) != nullptr &&
            targets_.insert(target).second)
          calls_.add(*target);
      }
    });
  }
}

void Closure::find_escapes(const ir::Fragment* fragment) {
  const analysis::PointsTo pointers(calls_);
  analysis::Objects objects = pointers.published();
  std::vector<ir::Expr> left_behind;
  for (const ir::Home& home :
       fragment != nullptr ? std::span(fragment->homes) : std::span<const ir::Home>()) {
    if (home.variable->in_memory() && !home.is_inner) escaping_.insert(home.variable);
    if (!home.variable->in_memory() && home.is_set) left_behind.push_back(ir::read(home.variable));
  }
  objects.merge(pointers.targets(left_behind));
  for (const analysis::Object& object : objects) {
    if (object.kind == analysis::Object::Kind::variable) escaping_.insert(object.variable);
  }
}

std::vector<const ir::Function*> Closure::likely_targets(const ir::Call& call) const {
  std::vector<const ir::Function*> likely =
      targets_of_ ? targets_of_(call) : std::vector<const ir::Function*>();
  std::erase_if(likely, [&](const ir::Function* target) {
    return !targets_.contains(target) || !analysis::has_signature(call, target->signature);
  });
  return likely;
}

bool Closure::any_object(const std::function<bool(const ir::Variable&)>& matches) const {
  return std::ranges::any_of(definitions_, [&](const Definition& definition) {
    return std::ranges::any_of(definition.objects,
                               [&](const ir::Variable* object) { return matches(*object); });
  });
}

}  // namespace accsh::jit

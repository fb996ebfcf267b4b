#include "jit/closure.hpp"

#include <algorithm>
#include <unordered_map>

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

std::vector<const ir::Function*> callees_of(const ir::Block& code) {
  std::vector<const ir::Function*> callees;
  ir::walk(code, [&](const ir::Stmt& stmt) {
    const auto* call = stmt.as<ir::Call>();
    if (call != nullptr && call->function != nullptr) callees.push_back(call->function);
  });
  return callees;
}

bool is_call_of(const ir::Call& call, const Signature& signature) {
  return call.returns == signature.result &&
         std::ranges::equal(call.arguments, signature.parameters, {}, &ir::Node::type);
}

/// Follows pointers from variable to variable, in any order. A register stands for its value, and a variable
/// in memory for its address.
class PointerFlow {
 public:
  explicit PointerFlow(const std::vector<Definition>& definitions) {
    for (const Definition& definition : definitions) known_.insert(definition.function);
    for (const Definition& definition : definitions) {
      ir::walk(*definition.code, [&](const ir::Stmt& stmt) { follow(stmt); });
    }
  }

  std::unordered_set<const ir::Variable*> escaping() {
    std::unordered_set<const ir::Variable*> reached;
    for (std::vector<const ir::Variable*> work{outside}; !work.empty();) {
      const ir::Variable* holder = work.back();
      work.pop_back();
      for (const ir::Variable* source : sources_[holder]) {
        if (reached.insert(source).second) work.push_back(source);
      }
    }
    return reached;
  }

 private:
  static constexpr const ir::Variable* outside = nullptr;

  void follow(const ir::Expr& expr) {
    if (expr->op == Op::convert) flow(expr->operands[0], outside);
    for (const ir::Expr& operand : expr->operands) {
      const ir::Expr pointer = forgets_pointers(*expr) ? converted_pointer(operand) : nullptr;
      follow(pointer ? pointer : operand);
    }
  }

  void follow(const ir::Stmt& stmt) {
    ir::for_each_operand(stmt, [&](const ir::Expr& expr) { follow(expr); });
    std::visit(ir::Overloaded{
                   [&](const ir::Assign& s) { flow(s.value, s.variable); },
                   [&](const ir::Shuffle& s) { flow(s.value, s.result); },
                   [&](const ir::Store& s) { flow(s.value, outside); },
                   [&](const ir::Atomic& s) { flow(s.desired, outside); },
                   [&](const ir::Return& s) { flow(s.value, outside); },
                   [&](const ir::Call& s) {
                     const bool is_known = known_.contains(s.function);
                     for (std::size_t i = 0; i < s.arguments.size(); i++) {
                       flow(s.arguments[i], is_known ? s.function->parameters[i] : outside);
                     }
                   },
                   [](const auto&) {},
               },
               stmt.node);
  }

  void flow(const ir::Expr& value, const ir::Variable* holder) {
    if (!value || value->type != Scalar::ptr) return;
    if (holder != outside && holder->in_memory()) holder = outside;
    if (value->op == Op::address || (value->op == Op::read && !value->variable()->in_memory())) {
      sources_[holder].push_back(value->variable());
    } else if (value->op == Op::offset || value->op == Op::window || value->op == Op::select) {
      for (const ir::Expr& operand : value->operands) flow(operand, holder);
    }
  }

  std::unordered_set<const ir::Function*> known_;
  std::unordered_map<const ir::Variable*, std::vector<const ir::Variable*>> sources_;
};

}  // namespace

ir::Expr converted_pointer(const ir::Expr& expr) {
  if (expr->op != Op::convert || (expr->type != Scalar::i64 && expr->type != Scalar::u64)) return nullptr;
  const ir::Expr& operand = expr->operands[0];
  return operand->type == Scalar::ptr ? operand : converted_pointer(operand);
}

bool forgets_pointers(const ir::Node& node) {
  constexpr std::int64_t page_size = 4096;
  if (node.op == Op::subtract)
    return converted_pointer(node.operands[0]) && converted_pointer(node.operands[1]);
  if (node.op != Op::bit_and || !converted_pointer(node.operands[0])) return false;
  const std::int64_t mask = ir::constant_of(node.operands[1]).value_or(-1);
  return mask >= 0 && mask < page_size;
}

Closure::Closure(const ir::Function& root, const CodeOf& code_of) {
  collect(root, code_of);
  collect_targets(code_of);
  escaping_ = PointerFlow(definitions_).escaping();
}

// Depth first, without recursion, as a chain of calls may be as long as the program.
void Closure::collect(const ir::Function& root, const CodeOf& code_of) {
  struct Visit {
    const ir::Function* function;
    std::vector<const ir::Function*> callees;
  };
  std::vector<Visit> path;
  std::unordered_map<const ir::Function*, std::size_t> on_path;

  const auto visit = [&](const ir::Function* function) {
    if (const auto open = on_path.find(function); open != on_path.end()) {
      definitions_[open->second].heads_cycle = true;
    }
    const ir::Block* code = seen_.insert(function).second ? code_of(*function) : nullptr;
    if (code == nullptr) return;
    on_path[function] = definitions_.size();
    definitions_.push_back({function, code, objects_of(*function, *code)});
    path.push_back({function, callees_of(*code)});
  };

  for (visit(&root); !path.empty();) {
    if (path.back().callees.empty()) {
      on_path.erase(path.back().function);
      path.pop_back();
    } else {
      const ir::Function* callee = path.back().callees.back();
      path.back().callees.pop_back();
      visit(callee);
    }
  }
}

// A function whose address the closure takes is likely what its calls through pointers reach, as in `qsort`.
void Closure::collect_targets(const CodeOf& code_of) {
  constexpr std::size_t most_for_one_call = 4;
  std::vector<const ir::Call*> calls;
  std::vector<const ir::Function*> named;
  for (const Definition& definition : definitions_) {
    ir::walk(*definition.code, [&](const ir::Stmt& stmt) {
      if (const auto* call = stmt.as<ir::Call>(); call != nullptr && call->pointer) calls.push_back(call);
    });
    ir::walk_nodes(*definition.code, [&](const ir::Node& node) {
      if (node.op == Op::function && node.function()->is_defined) named.push_back(node.function());
    });
  }
  for (const ir::Function* function : named) {
    const auto call = std::ranges::find_if(
        calls, [&](const ir::Call* each) { return is_call_of(*each, function->signature); });
    if (call == calls.end() || std::ranges::count(targets_, function) != 0) continue;
    if (likely_targets(**call).size() == most_for_one_call) continue;
    targets_.push_back(function);
    collect(*function, code_of);
  }
  for (Definition& definition : definitions_) {
    if (std::ranges::count(targets_, definition.function) != 0) definition.heads_cycle = true;
  }
}

std::vector<const ir::Function*> Closure::likely_targets(const ir::Call& call) const {
  std::vector<const ir::Function*> likely;
  for (const ir::Function* target : targets_) {
    if (is_call_of(call, target->signature)) likely.push_back(target);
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

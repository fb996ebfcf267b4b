#include "analysis/mod_ref.hpp"

#include <algorithm>

#include "analysis/effects.hpp"

namespace accsh::analysis {
namespace {

/// Programs seldom store one of these types where they load the other.
bool are_unlike(Scalar a, Scalar b) {
  if (size_of(a) <= 1 || size_of(b) <= 1) return false;
  if (is_complex(a)) a = part_of(a);
  if (is_complex(b)) b = part_of(b);
  return a != b && !(is_integer(a) && is_integer(b) && size_of(a) == size_of(b));
}

bool is_volatile(const Variable& variable) { return variable.type != nullptr && variable.type->is_volatile; }

/// The addresses that some code reads and writes.
struct Addresses {
  std::vector<Expr> read, written;
  ModRef::Footprint by_name;  ///< Scalars in memory, for a function that is called.

  [[nodiscard]] ModRef::Footprint footprint(const PointsTo& points_to) const {
    ModRef::Footprint footprint{points_to.targets(read), points_to.targets(written)};
    footprint.read.insert(by_name.read.begin(), by_name.read.end());
    footprint.written.insert(by_name.written.begin(), by_name.written.end());
    return footprint;
  }
};

void note_addresses(const Stmt& stmt, const StatementEffects& effects, bool is_in_callee,
                    Addresses& addresses) {
  const auto note_name = [&](Variable* variable, Objects& objects) {
    if (is_in_callee && variable->in_memory()) objects.insert({Object::Kind::variable, variable});
  };
  ir::for_each_operand(stmt, [&](const Expr& operand) {
    ir::walk_nodes(operand, [&](const ir::Node& node) {
      if (node.op == Op::load) addresses.read.push_back(node.operands[0]);
      if (node.op == Op::read) note_name(node.variable(), addresses.by_name.read);
    });
  });
  ir::for_each_target(stmt, [&](Variable* variable) { note_name(variable, addresses.by_name.written); });
  for (const MemoryAccess& access : effects.accesses) {
    if (access.is_write) addresses.written.push_back(access.address);
    if (!access.is_write || access.is_atomic) addresses.read.push_back(access.address);
  }
}

}  // namespace

ModRef::ModRef(std::span<const Stmt> code, const PointsTo* around) : code_(code), around_(around) {
  ir::walk(code, [&](const Stmt& stmt) {
    ir::for_each_target(stmt, [&](Variable* variable) {
      assigned_.add(variable);
      ++assignments_[variable];
    });
    ir::for_each_operand(stmt, [&](const Expr& expr) {
      ir::walk_nodes(expr, [&](const ir::Node& node) {
        if (names_variable(node)) (node.op == Op::address ? addressed_ : read_).insert(node.variable());
      });
    });
    if (const auto* declare = stmt.as<ir::Declare>()) declared_.insert(declare->variable);
  });
}

ModRef::ModRef(const ir::For& loop, const PointsTo* around) : ModRef(loop.body, around) {
  declared_.insert(loop.counter);
  ++assignments_[loop.counter];
}

const ModRef::Memory& ModRef::memory() const {
  if (memory_) return *memory_;
  memory_ = std::make_shared<Memory>();
  Memory& memory = *memory_;
  const CallGraph graph(code_);
  memory.points_to = around_ != nullptr ? around_ : &memory.own.emplace(graph);

  Addresses own, of_calls;
  std::set<const Stmt*> obstacles;
  graph.walk([&](const Stmt& stmt, const CallGraph::Node& node) {
    const bool is_in_callee = node.function != nullptr;
    const StatementEffects effects = effects_of(stmt);
    const bool is_opaque =
        effects.is_opaque || (effects.callee != nullptr && graph.find(effects.callee) == nullptr);
    note_addresses(stmt, effects, is_in_callee, is_in_callee ? of_calls : own);
    for (const MemoryAccess& access : effects.accesses) {
      if (access.is_write) memory.stored_types.insert(access.type);
    }
    memory.is_opaque |= is_opaque;
    memory.frees |= (effects.frees && !stmt.is<ir::Declare>()) || (is_opaque && effects.callee != nullptr);
    if (!is_opaque && !effects.is_ordered) return;
    obstacles.insert(&stmt);
    memory.has_ordered_calls |= is_in_callee || stmt.is<ir::Call>();
  });
  if (!obstacles.empty())
    memory.obstacle = graph.path_to([&](const Stmt& stmt) { return obstacles.contains(&stmt); }).back();

  memory.calls = of_calls.footprint(*memory.points_to);
  memory.all = own.footprint(*memory.points_to);
  const auto is_in_frame = [&](const Object& object) {
    return object.kind == Object::Kind::variable &&
           graph.find(memory.points_to->owner(object.variable)) != nullptr;
  };
  std::erase_if(memory.calls.read, is_in_frame);
  std::erase_if(memory.calls.written, is_in_frame);
  memory.all.read.insert(memory.calls.read.begin(), memory.calls.read.end());
  memory.all.written.insert(memory.calls.written.begin(), memory.calls.written.end());
  return memory;
}

int ModRef::assignments(Variable* variable) const {
  const auto found = assignments_.find(variable);
  return found == assignments_.end() ? 0 : found->second;
}

std::vector<Variable*> ModRef::assigned_outside() const {
  std::vector<Variable*> outside;
  std::ranges::copy_if(assigned_, std::back_inserter(outside),
                       [&](Variable* variable) { return !declares(variable); });
  return outside;
}

bool ModRef::has_calls_with_effects() const {
  return memory().has_ordered_calls || !memory().calls.written.empty();
}

bool ModRef::reaches(const Objects& objects, Variable* scalar) const {
  return scalar->in_memory() &&
         (is_opaque() || points_to().may_alias({{Object::Kind::variable, scalar}}, objects));
}

bool ModRef::may_read_indirectly(Variable* scalar) const {
  return scalar->in_memory() && reaches(footprint().read, scalar);
}

bool ModRef::may_write_indirectly(Variable* scalar) const {
  return scalar->in_memory() && !scalar->is_read_only && reaches(footprint().written, scalar);
}

bool ModRef::may_change_inputs_of(const ModRef& other) const {
  const auto is_changed = [&](Variable* scalar) {
    return assignments(scalar) != 0 || may_write_indirectly(scalar);
  };
  if (std::ranges::any_of(other.read_, is_changed)) return true;
  if (other.footprint().read.empty() && !other.is_opaque()) return false;
  return is_opaque() || other.is_opaque() ||
         points_to().may_alias(other.footprint().read, footprint().written) ||
         std::ranges::any_of(assigned_, [&](Variable* scalar) { return other.may_read_indirectly(scalar); });
}

bool ModRef::is_stable(const ir::Node& node) const {
  if (node.op == Op::address) return !declares(node.variable());
  if (node.op == Op::read) {
    Variable* variable = node.variable();
    return !declares(variable) && assignments(variable) == 0 &&
           !(variable->in_memory() && is_volatile(*variable)) && !may_write_indirectly(variable);
  }
  if (node.op != Op::load) return true;
  if (node.access().is_volatile) return false;
  const Expr base = split_address(node.operands[0]).first;
  const bool is_constant = base->op == Op::address || (is_argument(base) && base->variable()->is_unaliased);
  if (is_constant && base->variable()->is_read_only) return true;
  if (is_opaque() || frees()) return false;
  const Objects targets = points_to().targets(node.operands[0]);
  return !points_to().may_alias(targets, footprint().written) &&
         std::ranges::none_of(assigned_, [&](Variable* scalar) { return reaches(targets, scalar); });
}

bool ModRef::is_likely_stable(const ir::Node& node) const {
  if (is_stable(node)) return true;
  if (node.op == Op::address || is_opaque() || frees() || !footprint_of_calls().written.empty()) return false;
  if (node.op == Op::read) {
    Variable* variable = node.variable();
    return !declares(variable) && assignments(variable) == 0 && !is_volatile(*variable) &&
           !takes_address(variable);
  }
  const Objects targets = points_to().targets(node.operands[0]);
  return !node.access().is_volatile && std::ranges::all_of(memory().stored_types, [&](Scalar stored) {
    return are_unlike(stored, node.type);
  }) && std::ranges::none_of(assigned_, [&](Variable* scalar) { return reaches(targets, scalar); });
}

bool ModRef::is_invariant(const Expr& expr) const {
  return !ir::any_node(expr, [&](const ir::Node& node) { return !is_stable(node); });
}

bool has_side_effect(const Stmt& stmt) {
  bool has_calls = false;
  const bool has_own = ir::any_stmt(stmt, [&](const Stmt& inner) {
    const StatementEffects effects = effects_of(inner);
    bool is_found =
        effects.is_ordered || std::ranges::any_of(effects.accesses, [](const MemoryAccess& access) {
          return access.is_write || access.is_atomic;
        });
    ir::for_each_target(inner, [&](const Variable* target) { is_found |= target->in_memory(); });
    has_calls |= effects.callee != nullptr;
    return is_found;
  });
  return has_own || (has_calls && ModRef(stmt).has_calls_with_effects());
}

bool loads_pointers(const Block& block) {
  bool found = false;
  ir::walk_nodes(block, [&](const ir::Node& node) {
    found = found || (node.op == Op::load && node.type == Scalar::ptr);
  });
  return found;
}

}  // namespace accsh::analysis

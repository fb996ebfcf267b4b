#include "plan/effects.hpp"

#include <algorithm>

#include "plan/kernel.hpp"

namespace accsh::plan {
namespace {

using FunctionSet = std::set<const ir::Function*>;

/// Whether an address is plainly inside a local or a constant global.
bool is_own_memory(Expr address) {
  while (address->op == Op::offset) address = address->operands[0];
  return address->op == Op::address &&
         (address->variable()->storage == ir::Storage::local || address->variable()->is_read_only);
}

bool reaches_outside(const ir::Node& node) {
  if (node.op == Op::load) return !is_own_memory(node.operands[0]);
  return node.op == Op::read && node.variable()->storage == ir::Storage::global &&
         !node.variable()->is_read_only;
}

bool is_pure(const ir::Function& function, FunctionSet& seen) {
  if (!seen.insert(&function).second) return true;
  return function.is_defined && !ir::any_stmt(function.body, [&](const Stmt& stmt) {
           if (stmt.is<ir::Atomic, ir::Compute, ir::Data, ir::Fail>()) return true;
           if (const auto* call = stmt.as<ir::Call>();
               call && !(call->function && is_pure(*call->function, seen)))
             return true;
           if (const auto* store = stmt.as<ir::Store>(); store && !is_own_memory(store->address)) return true;
           if (const auto* fill = stmt.as<ir::Fill>(); fill && !is_own_memory(fill->to)) return true;
           if (const auto* copy = stmt.as<ir::Copy>();
               copy && !(is_own_memory(copy->to) && is_own_memory(copy->from))) {
             return true;
           }
           bool is_outside = false;
           ir::for_each_target(
               stmt, [&](const Variable* target) { is_outside |= target->storage != ir::Storage::local; });
           ir::for_each_operand(stmt,
                                [&](const Expr& expr) { is_outside |= ir::any_node(expr, reaches_outside); });
           return is_outside;
         });
}

bool is_opaque(const ir::Call& call) { return call.function == nullptr || !plan::is_pure(*call.function); }

/// Such an array decays to a pointer, and an access through that no longer names the union.
bool has_array_in_union(const ir::Type* type, bool is_in_union) {
  if (type->kind == ir::TypeKind::array) return is_in_union || has_array_in_union(type->element, false);
  return type->kind == ir::TypeKind::record &&
         std::ranges::any_of(type->record->members, [&](const ir::Member& member) {
           return has_array_in_union(member.type, is_in_union || type->record->is_union);
         });
}

/// Whether an access of `accessed` may reinterpret part of an object of this type, and not say so.
bool is_punned(const ir::Type* type, Scalar accessed) {
  while (type != nullptr && type->kind == ir::TypeKind::array) type = type->element;
  if (type == nullptr) return false;
  if (type->kind == ir::TypeKind::record) return type->record->is_union || has_array_in_union(type, false);
  return type->scalar != Scalar::none && !may_alias(type->scalar, accessed);
}

/// The type by which an access aliases others. Through a union, or a cast that can be seen, it is a
/// character.
Scalar alias_type(Expr address, const ir::Access& access, Scalar type) {
  while (address->op == Op::offset) address = address->operands[0];
  const ir::Type* named = address->op == Op::load    ? address->access().type
                          : names_variable(*address) ? address->variable()->type
                                                     : nullptr;
  const ir::Type* object = named == nullptr || address->op == Op::address ? named : named->element;
  return access.is_in_union || is_punned(object, type) ? Scalar::u8 : type;
}

/// Inside the loop such a pointer will lead to a partial result, and before it to the original.
bool leads_to_reduced(const ir::Node& node, const ir::For& loop) {
  return node.type == Scalar::ptr && names_variable(node) && loop.schedule &&
         std::ranges::any_of(loop.schedule->directive.reductions, [&](const ir::Reduction& each) {
           return each.section.variable == node.variable();
         });
}

/// Takes from a loop's body the assignments that can stand before it, with their declarations.
Block take_invariants(ir::For& loop) {
  const Effects effects(loop);
  // The bounds of collapsed loops are evaluated once by definition, loads and all.
  const Schedule* last = loop.body.empty() ? nullptr : schedule_of(loop.body.back());
  const bool may_load = last != nullptr && last->is_collapsed;

  VariableSet here;
  VariableSet moved;
  const auto varies = [&](const ir::Node& node) {
    // Whether a scalar can be private depends on where its address is taken.
    if (node.op == Op::address && node.variable()->scalar != Scalar::none) return true;
    if (leads_to_reduced(node, loop)) return true;
    return !(node.op == Op::read && moved.contains(node.variable())) && !effects.is_stable(node);
  };
  for (const Stmt& stmt : loop.body) {
    if (const auto* declare = stmt.as<ir::Declare>()) here.insert(declare->variable);
    const auto* assign = stmt.as<ir::Assign>();
    if (assign == nullptr || !here.contains(assign->variable) || assign->variable->in_memory()) continue;
    if (effects.assignments(assign->variable) == 1 && !ir::any_node(assign->value, varies) &&
        (!can_fault(assign->value) || (may_load && assign->variable->name.empty()))) {
      moved.insert(assign->variable);
    }
  }

  Block before;
  Block rest;
  for (Stmt& stmt : loop.body) {
    const auto* declare = stmt.as<ir::Declare>();
    const auto* assign = stmt.as<ir::Assign>();
    const bool moves =
        (declare && moved.contains(declare->variable)) || (assign && moved.contains(assign->variable));
    (moves ? before : rest).push_back(std::move(stmt));
  }
  loop.body = std::move(rest);
  return before;
}

}  // namespace

Effects::Effects(const Block& block) {
  ir::walk(block, [&](const Stmt& stmt) { add(stmt); });
}

Effects::Effects(const ir::For& loop) : Effects(loop.body) {
  declared_.insert(loop.counter);
  ++assignments_[loop.counter];
}

void Effects::add(const Stmt& stmt) {
  ir::for_each_target(stmt, [&](Variable* variable) {
    assigned_.add(variable);
    ++assignments_[variable];
    if (variable->is_address_taken) stored_.insert(variable->scalar);
  });
  ir::for_each_operand(stmt, [&](const Expr& expr) {
    ir::walk_nodes(expr, [&](const ir::Node& node) {
      if (node.op == Op::address) addressed_.insert(node.variable());
    });
  });
  if (const auto* declare = stmt.as<ir::Declare>()) declared_.insert(declare->variable);
  if (const auto* store = stmt.as<ir::Store>())
    stored_.insert(alias_type(store->address, store->access, store->value->type));
  if (const auto* atomic = stmt.as<ir::Atomic>())
    stored_.insert(alias_type(atomic->address, atomic->access, atomic->previous->scalar));
  if (stmt.is<ir::Copy, ir::Fill>()) stored_.insert(Scalar::u8);
  if (const auto* call = stmt.as<ir::Call>(); call && opaque_call_ == nullptr && is_opaque(*call))
    opaque_call_ = call;
}

int Effects::assignments(Variable* variable) const {
  const auto found = assignments_.find(variable);
  return found == assignments_.end() ? 0 : found->second;
}

std::vector<Variable*> Effects::assigned_outside() const {
  std::vector<Variable*> outside;
  std::ranges::copy_if(assigned_, std::back_inserter(outside),
                       [&](Variable* variable) { return !declares(variable); });
  return outside;
}

bool Effects::preserves(Scalar type) const {
  return opaque_call_ == nullptr &&
         std::ranges::none_of(stored_, [&](Scalar stored) { return may_alias(stored, type); });
}

bool Effects::is_stable(const ir::Node& node) const {
  switch (node.op) {
    case Op::address: return !declares(node.variable());
    case Op::load:
      return !node.access().is_volatile && preserves(alias_type(node.operands[0], node.access(), node.type));
    case Op::read: {
      Variable* variable = node.variable();
      if (declares(variable) || assignments(variable) != 0) return false;
      if (variable->is_read_only || !variable->in_memory()) return true;
      if (variable->type != nullptr && variable->type->is_volatile) return false;
      return variable->is_address_taken ? preserves(variable->scalar) : opaque_call_ == nullptr;
    }
    default: return true;
  }
}

bool Effects::is_invariant(const Expr& expr) const {
  return !ir::any_node(expr, [&](const ir::Node& node) { return !is_stable(node); });
}

bool may_alias(Scalar a, Scalar b) {
  if (size_of(a) == 1 || size_of(b) == 1) return true;
  if (is_complex(a)) a = part_of(a);
  if (is_complex(b)) b = part_of(b);
  return a == b || (is_integer(a) && is_integer(b) && size_of(a) == size_of(b));
}

bool is_pure(const ir::Function& function) {
  FunctionSet seen;
  return is_pure(function, seen);
}

bool has_side_effect(const Stmt& stmt) {
  return ir::any_stmt(stmt, [](const Stmt& inner) {
    if (const auto* call = inner.as<ir::Call>()) return is_opaque(*call);
    if (const auto* assign = inner.as<ir::Assign>()) return assign->variable->in_memory();
    return inner.is<ir::Store, ir::Copy, ir::Fill, ir::Atomic, ir::Fence>();
  });
}

Reads::Reads(const Block& block) {
  ir::walk_nodes(block, [&](const ir::Node& node) {
    if (node.op == Op::read) ++counts_[node.variable()];
  });
}

int Reads::of(const Variable* variable) const {
  const auto found = counts_.find(variable);
  return found == counts_.end() ? 0 : found->second;
}

bool loads_pointers(const Block& block) {
  bool found = false;
  ir::walk_nodes(block, [&](const ir::Node& node) {
    found = found || (node.op == Op::load && node.type == Scalar::ptr);
  });
  return found;
}

void move_invariants(Block& block, ir::Arena& arena) {
  expand(block, arena, [](Stmt& stmt, Emitter& out) {
    if (auto* loop = stmt.as<ir::For>()) out.append(take_invariants(*loop));
    out.append(std::move(stmt));
  });
}

}  // namespace accsh::plan

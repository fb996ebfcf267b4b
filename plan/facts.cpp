#include "plan/facts.hpp"

#include <algorithm>

#include "plan/effects.hpp"
#include "plan/polynomial.hpp"

namespace accsh::plan {
namespace {

bool leads_to_struct(const ir::Type* type) {
  while (type != nullptr && type->element != nullptr) type = type->element;
  return type != nullptr && type->kind == ir::TypeKind::record;
}

bool is_in_struct(const Expr& address) {
  const Expr base = address_of(address).base;
  return leads_to_struct(base->op == Op::load    ? base->access().type
                         : names_variable(*base) ? base->variable()->type
                                                 : nullptr);
}

/// Whether a plain pointer gets the address of a member, so that a store through it does not show the struct.
bool hands_out_member(const Stmt& stmt) {
  const auto hands_to = [](const Variable& holder, const Expr& value) {
    return value->type == Scalar::ptr && holder.type != nullptr && !leads_to_struct(holder.type) &&
           is_in_struct(value);
  };
  if (const auto* assign = stmt.as<ir::Assign>()) return hands_to(*assign->variable, assign->value);
  const auto* call = stmt.as<ir::Call>();
  if (call == nullptr || call->function == nullptr) return false;
  const std::vector<Variable*>& parameters = call->function->parameters;
  for (std::size_t k = 0; k < std::min(parameters.size(), call->arguments.size()); ++k) {
    if (hands_to(*parameters[k], call->arguments[k])) return true;
  }
  return false;
}

/// Whether a call may put a pointer that it is given on the device, or keep it.
bool may_keep_pointers(const ir::Call& call, std::set<const ir::Function*>& seen) {
  if (call.builtin != nullptr) return call.builtin->name.starts_with("acc_");
  if (call.function == nullptr) return true;
  return seen.insert(call.function).second && ir::any_stmt(call.function->body, [&](const Stmt& stmt) {
           if (const auto* inner = stmt.as<ir::Call>()) return may_keep_pointers(*inner, seen);
           if (const auto* store = stmt.as<ir::Store>()) return store->value->type == Scalar::ptr;
           if (const auto* exit = stmt.as<ir::Return>())
             return exit->value && exit->value->type == Scalar::ptr;
           const auto* assign = stmt.as<ir::Assign>();
           return stmt.is<ir::Compute, ir::Data>() ||
                  (assign && assign->value->type == Scalar::ptr && assign->variable->in_memory());
         });
}

/// Adds the scalars that `value` may point to.
void note_pointer(const Expr& value, VariableSet& set) {
  if (value->op == Op::address && value->variable()->scalar != Scalar::none) set.insert(value->variable());
  if (value->op != Op::offset && value->op != Op::select) return;
  for (const Expr& operand : value->operands) note_pointer(operand, set);
}

}  // namespace

ProgramFacts::ProgramFacts(const ir::Program& program) {
  for (const ir::Function* function : program.functions) {
    ir::walk(function->body, [&](const Stmt& stmt) { note_host_code(stmt); });
  }
  if (has_loose_members_) descriptions_set_on_device_.merge(data_set_on_device_);
}

void ProgramFacts::note_host_code(const Stmt& stmt) {
  const auto note = [&](const std::vector<ir::DataItem>& items) {
    for (const ir::DataItem& item : items) {
      if (item.section.is_direct) named_.insert(item.section.variable);
    }
  };
  std::set<const ir::Function*> seen;
  if (const auto* data = stmt.as<ir::Data>()) note(data->directive->data);
  if (const auto* compute = stmt.as<ir::Compute>(); compute != nullptr && !compute->directive->on_host) {
    note(compute->directive->data);
    note_device_code(compute->body, seen);
  }
  // A temporary holds an address only for the expression or the clause that it is part of.
  if (const auto* assign = stmt.as<ir::Assign>(); assign && !assign->variable->name.empty())
    note_pointer(assign->value, pointed_to_);
  if (const auto* store = stmt.as<ir::Store>()) note_pointer(store->value, pointed_to_);
  if (const auto* call = stmt.as<ir::Call>()) {
    VariableSet passed;
    for (const Expr& argument : call->arguments) note_pointer(argument, passed);
    if (!passed.empty() && may_keep_pointers(*call, seen)) pointed_to_.merge(passed);
  }
}

void ProgramFacts::note_device_code(const Block& code, std::set<const ir::Function*>& seen) {
  ir::walk_nodes(code, [&](const ir::Node& node) {
    if (node.op == Op::address) set_on_device_.insert(node.variable());
  });
  ir::walk(code, [&](const Stmt& stmt) {
    ir::for_each_target(stmt, [&](Variable* variable) { set_on_device_.insert(variable); });
    has_loose_members_ = has_loose_members_ || hands_out_member(stmt);
    if (const auto* store = stmt.as<ir::Store>()) {
      const bool is_description = store->value->type == Scalar::ptr || is_in_struct(store->address);
      (is_description ? descriptions_set_on_device_ : data_set_on_device_).insert(store->value->type);
    }
    if (const auto* atomic = stmt.as<ir::Atomic>(); atomic && is_in_struct(atomic->address)) {
      descriptions_set_on_device_.insert(atomic->previous->scalar);
    }
    if (const auto* copy = stmt.as<ir::Copy>(); copy && is_in_struct(copy->to))
      descriptions_set_on_device_.insert(Scalar::u8);
    const auto* call = stmt.as<ir::Call>();
    if (call && call->function && seen.insert(call->function).second)
      note_device_code(call->function->body, seen);
  });
}

bool ProgramFacts::is_known_to_host(const ir::Node& node) const {
  if (node.op == Op::read) {
    Variable* variable = node.variable();
    return node.type == Scalar::ptr ||
           !(is_pointed_to(variable) || (named_.contains(variable) && set_on_device_.contains(variable)));
  }
  if (node.op != Op::load) return true;
  return (node.type == Scalar::ptr || is_in_struct(node.operands[0])) &&
         std::ranges::none_of(descriptions_set_on_device_,
                              [&](Scalar set) { return may_alias(set, node.type); });
}

}  // namespace accsh::plan

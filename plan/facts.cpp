#include "plan/facts.hpp"

#include <algorithm>

#include "analysis/effects.hpp"

namespace accsh::plan {
namespace {

CallGraph graph_of(std::span<ir::Function* const> functions) {
  CallGraph graph({});
  for (const ir::Function* function : functions) graph.add(*function);
  return graph;
}

/// A type that is not known may.
bool may_hold_pointers(const ir::Type* type) {
  if (type == nullptr || type->kind == ir::TypeKind::pointer || type->kind == ir::TypeKind::void_type)
    return true;
  if (type->kind == ir::TypeKind::array) return may_hold_pointers(type->element);
  return type->kind == ir::TypeKind::record &&
         std::ranges::any_of(type->record->members, may_hold_pointers, &ir::Member::type);
}

bool may_write_pointer(const Stmt& stmt, const MemoryAccess& access) {
  if (!access.is_write || !stmt.is<ir::Copy>()) return access.is_write && access.type == Scalar::ptr;
  if (access.access.type != nullptr) return may_hold_pointers(access.access.type);
  // `memcpy` shows what it copies only by where that comes from.
  const Expr source = split_address(stmt.as<ir::Copy>()->from).first;
  const ir::Type* type = source->op == Op::load    ? source->access().type
                         : names_variable(*source) ? source->variable()->type
                                                   : nullptr;
  if (type != nullptr && source->op != Op::address) type = type->element;
  return may_hold_pointers(type) || size_of(type->scalar) == 1;
}

/// What device code does with pointers.
struct DeviceUses {
  std::vector<Expr> reached, written, given_pointers;
  Objects assigned;
  VariableSet frames;  ///< Locals that end with their kernel.

  void note_pointers(const Stmt& stmt) {
    for_each_evaluated(stmt, [&](const Expr& expr) {
      ir::rewrite(expr, [&](const Expr& node) {
        if (names_variable(*node)) reached.push_back(node);
        return nullptr;
      });
    });
  }

  void note(const Stmt& stmt, bool ends_with_kernel) {
    note_pointers(stmt);
    ir::for_each_target(stmt,
                        [&](Variable* variable) { assigned.insert({Object::Kind::variable, variable}); });
    if (const auto* declare = stmt.as<ir::Declare>(); declare != nullptr && ends_with_kernel)
      frames.insert(declare->variable);
    for (const MemoryAccess& access : effects_of(stmt).accesses) {
      if (access.is_write) written.push_back(access.address);
      if (may_write_pointer(stmt, access)) given_pointers.push_back(access.address);
    }
  }
};

}  // namespace

ProgramFacts::ProgramFacts(const ir::Program& program, std::span<ir::Function* const> functions,
                           bool is_whole, bool others_move_pointers)
    : is_whole_(is_whole), calls_(graph_of(functions)), points_to_(calls_, [](Variable*) { return false; }) {
  std::ranges::copy_if(
      program.functions, std::back_inserter(pointer_targets_),
      [](const ir::Function* function) { return function->is_address_taken && function->is_defined; });
  note_device_code();
  moves_pointers_ |= others_move_pointers;
}

void ProgramFacts::note_device_code() {
  DeviceUses uses;
  Block calls;
  calls_.walk([&](const Stmt& construct, const CallGraph::Node& /*function*/) {
    const auto* compute = construct.as<ir::Compute>();
    if (construct.is<ir::Data>() || compute != nullptr) uses.note_pointers(construct);
    if (compute == nullptr || compute->directive->on_host) return;
    ir::walk(compute->body, [&](const Stmt& stmt) {
      uses.note(stmt, compute->directive->kind != ir::ComputeDirective::Kind::kernels);
      if (stmt.is<ir::Call>()) calls.push_back(stmt);
    });
  });
  CallGraph(calls, device_linkage()).walk([&](const Stmt& stmt, const CallGraph::Node& /*function*/) {
    uses.note(stmt, true);
  });

  reached_on_device_ = points_to_.targets(uses.reached);
  set_on_device_ = points_to_.targets(uses.written);
  set_on_device_.merge(uses.assigned);
  // A pointer with no target is a parameter that some caller beyond the program gives.
  moves_pointers_ = std::ranges::any_of(uses.given_pointers, [&](const Expr& address) {
    const Objects targets = points_to_.targets(address);
    return targets.empty() || std::ranges::any_of(targets, [&](const Object& object) {
             return object.kind != Object::Kind::variable ||
                    !(uses.frames.contains(object.variable) || object.variable->name.empty());
           });
  });
}

bool ProgramFacts::is_beyond_sight(Variable* variable) const {
  const bool is_open =
      !points_to_.knows(variable) || (!is_whole_ && variable->storage == ir::Storage::global);
  return is_open ? variable->is_address_taken
                 : points_to_.escaped().contains({Object::Kind::variable, variable});
}

bool ProgramFacts::is_exposed(Variable* variable) const {
  return is_beyond_sight(variable) || points_to_.is_exposed(variable);
}

bool ProgramFacts::may_be_set_on_device(Variable* variable) const {
  return is_beyond_sight(variable) || set_on_device_.contains({Object::Kind::variable, variable});
}

bool ProgramFacts::may_be_present(Variable* scalar) const {
  if (scalar->scalar == Scalar::ptr)
    return moves_pointers_ && is_exposed(scalar) && may_be_set_on_device(scalar);
  return is_beyond_sight(scalar) || reached_on_device_.contains({Object::Kind::variable, scalar});
}

bool ProgramFacts::is_known_to_host(const ir::Node& node) const {
  if (node.op == Op::read) return !may_be_present(node.variable()) || !may_be_set_on_device(node.variable());
  if (node.op != Op::load) return true;
  if (node.type == Scalar::ptr) return !moves_pointers_;
  const Expr base = split_address(node.operands[0]).first;
  return base->op == Op::address && !may_be_set_on_device(base->variable());
}

const Dataflow& ProgramFacts::dataflow_of(const ir::Function& function) const {
  return dataflows_.try_emplace(&function, function.body, [](Variable*) { return false; }).first->second;
}

/// So is a global that every function sets before it reads it, as one does a loop's index.
bool ProgramFacts::is_dead_between_functions(Variable* global) const {
  const auto may_read = [&](const CallGraph::Node& node) {
    const auto is_followed_by_read = [&](const Stmt& stmt) {
      const auto* call = stmt.as<ir::Call>();
      return call != nullptr && call->builtin == nullptr &&
             dataflow_of(*node.function).is_live_after(stmt, global, false);
    };
    return std::ranges::any_of(node.code, [&](const Stmt& stmt) { return mentions(stmt, global); }) &&
           (dataflow_of(*node.function).is_read_first(global) ||
            ir::any_stmt(node.function->body, is_followed_by_read));
  };
  const auto [known, is_new] = dead_globals_.try_emplace(global);
  if (is_new) known->second = is_whole_ && std::ranges::none_of(calls_.functions(), may_read);
  return known->second;
}

bool ProgramFacts::is_read_after(const ir::Function& function, const Stmt& stmt, Variable* variable) const {
  if (variable->is_address_taken) return true;
  return (variable->storage == ir::Storage::global && !is_dead_between_functions(variable)) ||
         dataflow_of(function).is_live_after(stmt, variable, false);
}

}  // namespace accsh::plan

#include "analysis/effects.hpp"

#include <algorithm>

namespace accsh::analysis {
namespace {

using Result = StatementEffects::Result;

StatementEffects effects_of_builtin(const ir::Call& call) {
  using Kind = ir::Builtin::Kind;
  StatementEffects effects;
  if (call.builtin->keeps_pointers) effects.escaping = call.arguments;
  switch (call.builtin->kind) {
    case Kind::math:
    case Kind::on_device:
    case Kind::shortcut:
    case Kind::team_query: return {};
    case Kind::setting:
    case Kind::marker: return {.is_ordered = true};
    case Kind::output:
    case Kind::fatal:
      effects = {.is_ordered = true};
      for (const Expr& argument : call.arguments) {
        if (argument->type == Scalar::ptr) effects.accesses.push_back({.address = argument});
      }
      return effects;
    case Kind::heap:
      return {.result = Result::heap, .is_ordered = true, .frees = call.returns != Scalar::ptr};
    case Kind::tasking:
    case Kind::host: break;
  }
  effects.result = Result::memory;
  effects.is_opaque = effects.is_ordered = effects.frees = true;
  return effects;
}

StatementEffects effects_of_call(const ir::Call& call) {
  if (call.builtin != nullptr) return effects_of_builtin(call);
  if (call.function != nullptr) return {.callee = call.function, .result = Result::callee};
  return {.escaping = call.arguments,
          .result = Result::memory,
          .is_opaque = true,
          .is_ordered = true,
          .frees = true};
}

StatementEffects effects_of_atomic(const ir::Atomic& atomic) {
  const Scalar type = atomic.previous->scalar;
  StatementEffects effects{.accesses = {{atomic.address, i64(size_of(type)), atomic.access, type,
                                         atomic.desired != nullptr, true}},
                           .result = Result::memory};
  if (atomic.desired) effects.escaping = {atomic.desired};
  return effects;
}

}  // namespace

StatementEffects effects_of(const Stmt& stmt) {
  using Effects = StatementEffects;
  // Other threads' writes may show after these.
  const auto synchronizes = [] { return Effects{.is_opaque = true, .is_ordered = true}; };
  const auto is_ordered = [] { return Effects{.is_ordered = true}; };
  return std::visit(ir::Overloaded{
                        [](const ir::Declare& s) { return Effects{.frees = s.size != nullptr}; },
                        [](const ir::Assign&) { return Effects{}; },
                        [](const ir::Store& s) {
                          const Scalar type = s.value->type;
                          return Effects{.accesses = {{s.address, i64(size_of(type)), s.access, type, true}},
                                         .escaping = {s.value}};
                        },
                        [](const ir::Copy& s) {
                          return Effects{.accesses = {{s.from, s.size, s.from_access},
                                                      {s.to, s.size, s.to_access, Scalar::none, true}}};
                        },
                        [](const ir::Fill& s) {
                          return Effects{.accesses = {{s.to, s.size, s.access, Scalar::none, true}}};
                        },
                        [](const ir::Call& s) { return effects_of_call(s); },
                        [](const ir::Atomic& s) { return effects_of_atomic(s); },
                        [](const ir::If&) { return Effects{}; },
                        [](const ir::Loop&) { return Effects{}; },
                        [](const ir::For&) { return Effects{}; },
                        [](const ir::Break&) { return Effects{}; },
                        [](const ir::Continue&) { return Effects{}; },
                        [](const ir::Label&) { return Effects{}; },
                        [](const ir::Goto&) { return Effects{}; },
                        [](const ir::Switch&) { return Effects{}; },
                        [](const ir::Return&) { return Effects{}; },
                        [&](const ir::Compute&) { return synchronizes(); },
                        [&](const ir::Data&) { return synchronizes(); },
                        [&](const ir::Fold&) { return is_ordered(); },
                        [&](const ir::Fail&) { return is_ordered(); },
                        [&](const ir::Fence&) { return synchronizes(); },
                        [&](const ir::Barrier&) { return synchronizes(); },
                        [&](const ir::Shuffle&) { return is_ordered(); },
                        [&](const ir::Broadcast&) { return is_ordered(); },
                        [&](const ir::MatrixMultiply&) { return is_ordered(); },
                    },
                    stmt.node);
}

std::vector<std::uint32_t> jump_targets(const Stmt& stmt) {
  if (const auto* jump = stmt.as<ir::Goto>()) return {jump->label};
  const auto* choice = stmt.as<ir::Switch>();
  if (choice == nullptr) return {};
  std::vector<std::uint32_t> labels{choice->otherwise};
  std::ranges::transform(choice->cases, std::back_inserter(labels), &ir::Switch::Case::label);
  return labels;
}

}  // namespace accsh::analysis

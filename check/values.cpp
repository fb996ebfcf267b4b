#include "check/values.hpp"

#include <algorithm>

#include "check/hooks.hpp"

namespace accsh::check {
namespace {

using ir::Op;
using Maker = Probe::Maker;

bool reads_memory(const ir::Node& node) {
  return node.op == Op::load ||
         (node.op == Op::read && node.variable()->in_memory() && !node.variable()->is_read_only);
}

Expr or_clean(const Expr& mark) { return mark ? mark : ir::i32(clean); }

}  // namespace

Expr call_hook(const ir::Builtin& hook, std::vector<Expr> arguments, Emitter& out, Scalar returns) {
  ir::Variable* result = returns == Scalar::none ? nullptr : out.declare(returns);
  out.emit(ir::Call{.result = result,
                    .builtin = &hook,
                    .returns = returns,
                    .arguments = std::move(arguments),
                    .site = out.arena().add(Site{out.where(), {}})});
  return result != nullptr ? ir::read(result) : nullptr;
}

Expr address_of(ir::Variable* variable) {
  return std::make_shared<const ir::Node>(
      ir::Node{.op = Op::address, .type = Scalar::ptr, .detail = variable});
}

Expr repeatable(const Expr& value, Emitter& out) {
  return value->operands.empty() && !reads_memory(*value) ? value : out.keep(value);
}

Values::Values(State& state, const ir::Function& function, ir::Arena& arena)
    : state_(state), is_library_(function.is_library) {
  for (ir::Variable* variable : find_doubtful(function)) marks_[variable] = arena.temporary(Scalar::i32);
}

ir::Variable* Values::mark_of(ir::Variable* variable) const {
  const auto found = marks_.find(variable);
  return found != marks_.end() ? found->second : nullptr;
}

Probe& Values::probe(const Site* site, Scalar type, const Emitter& out) {
  Maker maker = is_library_ ? Maker::library : Maker::program;
  if (std::ranges::count(directives_, out.where()) != 0) maker = Maker::plan;
  if (site == nullptr) maker = Maker::compiler;
  return state_.inspector.add({.state = &state_,
                               .site = site != nullptr ? *site : Site{out.where(), {}},
                               .maker = maker,
                               .bytes = size_of(type),
                               .type = type,
                               .is_fold = is_folding});
}

Probe& Values::probe(const ir::Access& access, const Expr& address, Scalar type, const Emitter& out) {
  Probe& made = probe(access.site, type, out);
  made.stride = stride_of(address, type);
  // That is how an atomic access is spelled where it is too wide for one instruction.
  made.is_atomic = access.is_volatile && access.type != nullptr && !access.type->is_volatile;
  return made;
}

Probe& Values::probe(const ir::Variable& variable, const Emitter& out) {
  const Site site{out.where(), variable.name};
  return probe(variable.name.empty() ? nullptr : &site, variable.scalar, out);
}

Marked Values::copied(const Expr& expr, Emitter& out) {
  if (reads_memory(*expr)) return load(expr, false, out);
  if (expr->op == Op::read) {
    ir::Variable* mark = mark_of(expr->variable());
    return {expr, mark != nullptr ? ir::read(mark) : nullptr};
  }
  if (expr->op == Op::select) return choice(*expr, false, out);
  return only_copies(*expr) ? passed_on(*expr, out) : Marked{used(expr, out)};
}

Expr Values::used(const Expr& expr, Emitter& out) {
  if (reads_memory(*expr)) return load(expr, true, out).value;
  if (expr->op == Op::select) return choice(*expr, true, out).value;
  if (ir::Variable* mark = expr->op == Op::read ? mark_of(expr->variable()) : nullptr)
    require_set(*expr->variable(), ir::read(mark), out);
  if (expr->operands.empty()) return expr;
  std::vector<Expr> operands;
  operands.reserve(expr->operands.size());
  for (const Expr& operand : expr->operands) operands.push_back(used(operand, out));
  return operands == expr->operands ? expr : ir::with_operands(*expr, std::move(operands));
}

Expr Values::used_address(const Expr& address, const ir::Access& access, Scalar type, Emitter& out) {
  const Expr whole = used(address, out);
  if (access.row_length == 0 || is_library_ || whole->op != Op::offset ||
      stride_of(address, type) != size_of(type))
    return repeatable(whole, out);
  const Expr bytes = out.keep(whole->operands[1]), element = plan::bytes(size_of(type));
  Expr kept = out.keep(ir::offset(whole->operands[0], bytes));
  const Expr length = ir::i64(access.row_length);
  ir::If is_inside{
      plan::less(ir::convert(Scalar::u64, bytes), ir::convert(Scalar::u64, plan::multiply(length, element)))};
  Emitter report = out.into(is_inside.otherwise);
  call_hook(hook::past_row,
            {ir::handle(&probe(access.site, type, out)), kept, plan::divide(bytes, element), length}, report);
  out.emit(std::move(is_inside));
  return kept;
}

void Values::require_set(const ir::Variable& variable, const Expr& mark, Emitter& out) {
  const Site site{out.where(), variable.name};
  ir::If unset{mark};
  Emitter report = out.into(unset.then);
  call_hook(hook::use, {ir::handle(&probe(&site, variable.scalar, out)), mark}, report);
  out.emit(std::move(unset));
}

Marked Values::load(const Expr& expr, bool is_use, Emitter& out) {
  const bool is_variable = expr->op == Op::read;
  const Expr address = is_variable ? address_of(expr->variable())
                                   : used_address(expr->operands[0], expr->access(), expr->type, out);
  Probe& reader =
      is_variable ? probe(*expr->variable(), out) : probe(expr->access(), expr->operands[0], expr->type, out);
  reader.is_use = is_use;
  if (const auto update = updates_.find(expr.get()); update != updates_.end()) {
    reader.update = update->second.op;
    reader.is_use = is_use && !reader.update.empty();
    reader.precedes_write = update->second.always_stores;
  }
  const Expr mark =
      call_hook(hook::load, {ir::handle(&reader), address}, out, is_use ? Scalar::none : Scalar::i32);
  return {is_variable ? expr : ir::load(expr->type, address, expr->access()), mark};
}

/// Only the chosen operand may be inspected, so a choice that reads anything becomes a statement.
Marked Values::choice(const ir::Node& node, bool is_use, Emitter& out) {
  ir::If branch{used(node.operands[0], out)};
  Emitter first = out.into(branch.then);
  Emitter second = out.into(branch.otherwise);
  const auto arm = [&](const Expr& value, Emitter& at) {
    return is_use ? Marked{used(value, at)} : copied(value, at);
  };
  const Marked chosen = arm(node.operands[1], first);
  const Marked other = arm(node.operands[2], second);
  const bool has_mark = chosen.mark || other.mark;
  if (branch.then.empty() && branch.otherwise.empty() && !has_mark)
    return {ir::select(branch.condition, chosen.value, other.value)};

  ir::Variable* value = out.declare(node.type);
  ir::Variable* mark = has_mark ? out.declare(Scalar::i32) : nullptr;
  const auto give = [&](const Marked& result, Emitter& at) {
    at.emit(ir::Assign{value, result.value});
    if (has_mark) at.emit(ir::Assign{mark, or_clean(result.mark)});
  };
  give(chosen, first);
  give(other, second);
  out.emit(std::move(branch));
  return {ir::read(value), has_mark ? ir::read(mark) : nullptr};
}

Marked Values::passed_on(const ir::Node& node, Emitter& out) {
  const Marked first = copied(node.operands[0], out);
  if (node.op != Op::complex) return {ir::with_operands(node, {first.value}), first.mark};
  // A complex number has one mark, and may be set a part at a time.
  const Marked second = copied(node.operands[1], out);
  const Expr mark =
      first.mark && second.mark ? out.keep(ir::select(first.mark, second.mark, ir::i32(clean))) : nullptr;
  return {ir::with_operands(node, {first.value, second.value}), mark};
}

}  // namespace accsh::check

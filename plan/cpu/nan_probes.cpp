#include "plan/cpu/nan_probes.hpp"

#include <algorithm>

#include "analysis/mod_ref.hpp"
#include "plan/nan_traps.hpp"

namespace accsh::plan {
namespace {

/// The flags of one stretch of code: one for each type, made when it is first needed.
class NanFlags {
 public:
  explicit NanFlags(ir::Arena& arena) : arena_(arena) {}

  /// `zero` is zero or a NaN.
  void add(const Expr& zero, Emitter& out) {
    Variable*& flag = flags_[zero->type];
    if (flag == nullptr) {
      flag = arena_.temporary(zero->type, std::string(nan_flag_name));
      flag->is_accumulator = true;
    }
    out.emit(ir::Assign{flag, analysis::add(ir::read(flag), zero)});
  }
  void probe(const Expr& value, Emitter& out) { add(multiply(value, ir::number(value->type, 0)), out); }

  /// Emits `code`, which uses the flags, after their beginnings. Gives their values.
  std::vector<Expr> emit(Block code, Emitter& out) const {
    std::vector<Expr> values;
    for (const auto& [type, flag] : flags_) {
      out.emit(ir::Declare{flag});
      out.emit(ir::Assign{flag, ir::floating(type, -0.0L)});  // Unlike +0, this drops out of a sum.
      values.push_back(ir::read(flag));
    }
    out.append(std::move(code));
    return values;
  }

 private:
  ir::Arena& arena_;
  std::map<Scalar, Variable*> flags_;
};

bool is_float_register(const Variable* variable) {
  return is_float(variable->scalar) && !variable->in_memory();
}

/// Whether a value is that of an operation, or can pass one on. A maximum does not, and to look at it would
/// keep its reduction from filling vectors.
bool shows_operation(const ir::Node& value) {
  for (std::size_t k = 0; k < value.operands.size() && !is_trapped(value); ++k) {
    const bool is_passed = value.op == Op::select ? k != 0 && is_float(value.type) : passes_on(value, k);
    if (is_passed && shows_operation(*value.operands[k])) return true;
  }
  return is_trapped(value);
}

/// Adds the registers that `value` cannot be finite without.
void add_passed_on(const ir::Node& value, VariableSet& registers) {
  if (value.op == Op::read && is_float_register(value.variable())) registers.insert(value.variable());
  for (std::size_t k = 0; k < value.operands.size(); ++k) {
    if (passes_on(value, k)) add_passed_on(*value.operands[k], registers);
  }
}

/// The variables from outside a loop that stay a NaN or an infinity once they are one.
std::vector<Variable*> sticky_in(const ir::For& loop) {
  VariableSet cleared;
  ir::walk(loop.body, [&](const Stmt& stmt) {
    const auto* assign = stmt.as<ir::Assign>();
    if (assign == nullptr) return;
    VariableSet kept;
    add_passed_on(*assign->value, kept);
    if (!kept.contains(assign->variable)) cleared.insert(assign->variable);
  });
  std::vector<Variable*> sticky = ModRef(loop.body).assigned_outside();
  std::erase_if(sticky, [&](Variable* each) { return !is_float_register(each) || cleared.contains(each); });
  return sticky;
}

/// Goes through a block from its end, so that it knows which values will be seen anyway.
class NanProber {
 public:
  /// `sticky` are seen after the loop around the block.
  NanProber(ir::Arena& arena, NanFlags& flags, VariableSet sticky)
      : arena_(arena), flags_(flags), sticky_(std::move(sticky)) {}

  void block(Block& code) {
    std::vector<Block> parts(code.size());
    for (std::size_t k = code.size(); k-- > 0;) {
      Emitter out(arena_, parts[k], code[k].where);
      statement(code[k], out);
    }
    code.clear();
    for (Block& part : parts) std::ranges::move(part, std::back_inserter(code));
  }

 private:
  void statement(Stmt& stmt, Emitter& out) {
    if (const auto* assign = stmt.as<ir::Assign>()) return assignment(*assign, out);
    if (auto* loop = stmt.as<ir::For>()) return counted_loop(*loop, out);
    if (has_exit(stmt)) seen_.clear();
    forget_assigned({&stmt, 1});
    ir::for_each_operand(stmt, [&](Expr& operand) {
      const bool is_root = shows_operation(*operand);
      probe_hidden(operand, is_root, nullptr, out);
      if (is_root) flags_.probe(operand = out.keep(operand), out);
    });
    ir::for_each_block(stmt, [&](Block& inner) { NanProber(arena_, flags_, sticky_).block(inner); });
    out.append(std::move(stmt));
  }

  void assignment(const ir::Assign& assign, Emitter& out) {
    const bool is_seen = seen_.erase(assign.variable) != 0 || sticky_.contains(assign.variable);
    const bool is_probed = !is_seen && shows_operation(*assign.value);
    probe_hidden(assign.value, is_seen || is_probed, nullptr, out);
    out.emit(assign);
    if (is_probed) flags_.probe(ir::read(assign.variable), out);
  }

  /// Each iteration has flags of its own, so that it uses those outside only as it ends, and several can
  /// still run side by side.
  void counted_loop(ir::For& loop, Emitter& out) {
    const std::vector<Variable*> sticky = sticky_in(loop);
    std::vector<Variable*> unseen;
    std::ranges::copy_if(sticky, std::back_inserter(unseen),
                         [&](Variable* each) { return !seen_.contains(each) && !sticky_.contains(each); });
    forget_assigned(loop.body);
    for (const Expr& bound : {loop.begin, loop.end, loop.step}) probe_hidden(bound, false, nullptr, out);

    // The rows of a tile must end in the loop over its columns.
    const auto* last = loop.body.empty() ? nullptr : loop.body.back().as<ir::For>();
    const bool has_fixed_end = has_exit(loop.body) || (last != nullptr && ir::constant_of(last->step) != 1);
    NanFlags own(arena_);
    NanProber(arena_, has_fixed_end ? flags_ : own, {sticky.begin(), sticky.end()}).block(loop.body);
    Emitter body = out.into(loop.body);
    for (const Expr& flag : own.emit(std::exchange(loop.body, {}), body)) flags_.add(flag, body);
    out.emit(std::move(loop));
    for (Variable* variable : unseen) flags_.probe(ir::read(variable), out);
  }

  void forget_assigned(std::span<const Stmt> code) {
    ir::walk(code,
             [&](const Stmt& stmt) { ir::for_each_target(stmt, [&](Variable* set) { seen_.erase(set); }); });
  }

  /// Probes the operations in `value` that its result may hide, and that result itself unless it `is_seen`.
  /// `value` is evaluated only where `guard` holds, if there is one.
  void probe_hidden(const Expr& value, bool is_seen, const Expr& guard, Emitter& out) {
    if (is_seen && !guard && value->op == Op::read && is_float_register(value->variable()))
      seen_.insert(value->variable());
    const bool is_probed = !is_seen && is_trapped(*value);
    for (std::size_t k = 0; k < value->operands.size(); ++k) {
      const Expr& operand = value->operands[k];
      if (value->op != Op::select || k == 0) {
        probe_hidden(operand, (is_seen || is_probed) && passes_on(*value, k), guard, out);
      } else if (ir::any_node(operand, is_trapped)) {
        const Expr is_chosen = k == 1 ? value->operands[0] : ir::logical_not(value->operands[0]);
        probe_hidden(operand, is_seen, guard ? ir::logical_and(guard, is_chosen) : is_chosen, out);
      }
    }
    if (is_probed) flags_.probe(guard ? ir::select(guard, value, ir::number(value->type, 0)) : value, out);
  }

  ir::Arena& arena_;
  NanFlags& flags_;
  VariableSet sticky_;
  VariableSet seen_;  ///< Their present values reach a flag, if they are not finite.
};

}  // namespace

Expr emit_with_nan_probes(ir::For loop, Emitter& out) {
  Block code{{std::move(loop), out.where()}};
  NanFlags flags(out.arena());
  NanProber(out.arena(), flags, {}).block(code);
  Expr is_raised = i32(0);
  for (const Expr& flag : flags.emit(std::move(code), out))
    is_raised = either(is_raised, ir::binary(Op::not_equal, flag, flag));
  return is_raised;
}

}  // namespace accsh::plan

#include "plan/cpu/sum_errors.hpp"

#include <limits>

namespace accsh::plan {
namespace {

Expr as_double(const Expr& value) { return ir::convert(Scalar::f64, value); }

bool is_single_or_double(Scalar type) { return type == Scalar::f32 || type == Scalar::f64; }

/// Whether `value` adds to, or takes from, something that `matches`.
bool is_sum_on(const Expr& value, const std::function<bool(const Expr&)>& matches, bool is_inner = false) {
  if (is_inner && matches(value)) return true;
  if (value->op == Op::convert) return is_sum_on(value->operands[0], matches, is_inner);
  return (value->op == Op::add || value->op == Op::subtract) &&
         (is_sum_on(value->operands[0], matches, true) ||
          (value->op == Op::add && is_sum_on(value->operands[1], matches, true)));
}

bool is_sum_on(const Expr& value, const Variable* variable) {
  return is_single_or_double(value->type) &&
         is_sum_on(value, [&](const Expr& each) { return is_read_of(each, variable); });
}

class SumMeter {
 public:
  SumMeter(const ir::Builtin& note_sum, Emitter& start) : note_sum_(note_sum), start_(start) {}

  void run(Block& code) {
    const VariableSet locals = declared(code);
    ir::walk(code, [&](const Stmt& stmt) {
      const auto* assign = stmt.as<ir::Assign>();
      if (assign == nullptr || !locals.contains(assign->variable) ||
          !is_sum_on(assign->value, assign->variable) || sums_.contains(assign->variable))
        return;
      sums_[assign->variable] = {start_.variable(zero()), start_.variable(zero())};
    });
    expand(code, start_.arena(), [&](Stmt& stmt, Emitter& out) { statement(stmt, out); });
    Emitter end = start_.into(code);
    // The terms of a sum in memory cannot be counted, so its largest value on the way stands for them.
    constexpr int likely_terms = 256;
    for (const auto& [type, largest] : in_memory_)
      note(zero(), ir::read(largest), ir::number(Scalar::f64, likely_terms), type, end);
  }

 private:
  struct Sum {
    Variable *size, *count;
  };

  static Expr zero() { return ir::number(Scalar::f64, 0); }

  void statement(Stmt& stmt, Emitter& out) {
    const auto* assign = stmt.as<ir::Assign>();
    Variable* target = assign != nullptr && sums_.contains(assign->variable) ? assign->variable : nullptr;
    const bool is_update = target != nullptr && is_sum_on(assign->value, target);
    note_uses(stmt, is_update ? target : nullptr, out);
    const Expr before = is_update ? out.keep(as_double(ir::read(target))) : nullptr;
    const Expr in_memory = partial_in_memory(stmt, out);
    out.append(std::move(stmt));
    if (in_memory) {
      Variable*& largest = in_memory_[in_memory->type];
      if (largest == nullptr) largest = start_.variable(zero());
      out.emit(ir::Assign{largest, maximum(ir::read(largest), magnitude(as_double(in_memory)))});
    }
    if (target == nullptr) return;
    const auto [size, count] = sums_.at(target);
    const Expr after = as_double(ir::read(target));
    out.emit(ir::Assign{
        size, is_update ? add(ir::read(size), magnitude(subtract(after, before))) : magnitude(after)});
    out.emit(ir::Assign{count, is_update ? add(ir::read(count), ir::number(Scalar::f64, 1)) : zero()});
  }

  /// What a statement that adds to memory leaves or finds there, once it has run; null for any other.
  static Expr partial_in_memory(Stmt& stmt, Emitter& out) {
    if (const auto* atomic = stmt.as<ir::Atomic>())
      return atomic->desired && is_sum_on(atomic->desired, atomic->previous) ? ir::read(atomic->previous)
                                                                             : nullptr;
    auto* store = stmt.as<ir::Store>();
    if (store == nullptr || !is_single_or_double(store->value->type)) return nullptr;
    const Expr root = split_address(store->address).first;
    const auto is_old = [&](const Expr& each) {
      return each->op == Op::load && ir::same(each->operands[0], store->address);
    };
    if (root->op != Op::address || !is_sum_on(store->value, is_old)) return nullptr;
    return store->value = out.keep(store->value);
  }

  void note_uses(const Stmt& stmt, const Variable* updated, Emitter& out) const {
    VariableList used;
    ir::for_each_operand(stmt, [&](const Expr& operand) {
      ir::walk_nodes(operand, [&](const ir::Node& node) {
        if (node.op == Op::read && node.variable() != updated && sums_.contains(node.variable()))
          used.add(node.variable());
      });
    });
    for (Variable* variable : used) {
      const Sum& sum = sums_.at(variable);
      note(as_double(ir::read(variable)), ir::read(sum.size), ir::read(sum.count), variable->scalar, out);
    }
  }

  void note(const Expr& sum, const Expr& size, const Expr& count, Scalar type, Emitter& out) const {
    const double epsilon =
        type == Scalar::f32 ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
    out.call(note_sum_, {sum, size, count, ir::floating(Scalar::f64, epsilon)});
  }

  const ir::Builtin& note_sum_;
  Emitter& start_;
  std::map<Variable*, Sum> sums_;
  std::map<Scalar, Variable*> in_memory_;
};

}  // namespace

void measure_sums(Block& code, const ir::Builtin& note_sum, ir::Arena& arena) {
  Block result;
  Emitter start(arena, result, {});
  SumMeter(note_sum, start).run(code);
  start.append(std::move(code));
  code = std::move(result);
}

}  // namespace accsh::plan

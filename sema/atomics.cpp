#include "sema/atomics.hpp"

#include "ir/build.hpp"
#include "ir/walk.hpp"
#include "sema/conversions.hpp"
#include "sema/expressions.hpp"
#include "sema/linker.hpp"
#include "sema/sequencing.hpp"
#include "sema/statements.hpp"
#include "sema/words.hpp"

namespace accsh::sema {
namespace {

constexpr std::uint32_t widest_atomic = 8;

constexpr std::string_view update_forms = "'x++', '--x', 'x op= e', 'x = x op e' or 'x = e op x'";

constexpr std::string_view comparison_forms =
    "'if (x < e) x = e;', 'if (x == e) x = d;' or 'x = x < e ? e : x;'";

/// The values of `x` around an atomic step.
struct Step {
  Value before;
  Value after;
  bool gives_before = false;  ///< Which of the two the expression itself gives.
};

/// What a memory order asks beyond the step itself (OpenMP 5.2, 15.8.4).
struct Order {
  bool releases = false;  ///< Earlier accesses come before the step,
  bool acquires = false;  ///< and later ones after it.
};

Fault wrong_form(Location where, std::string_view kind, std::string_view forms) {
  return {Kind::directive, where, "the statement of 'atomic {}' must have the form {}", kind, forms};
}

const grammar::Expr* expression_of(const grammar::Stmt& stmt) {
  const auto* statement = std::get_if<grammar::ExprStmt>(&stmt.node);
  return statement ? statement->expr : nullptr;
}

const grammar::Assign* plain_assignment(const grammar::Expr* expr) {
  const auto* assign = expr ? std::get_if<grammar::Assign>(&expr->node) : nullptr;
  return assign && !assign->is_compound ? assign : nullptr;
}

/// What an assignment or an increment changes; null for any other expression.
const grammar::Expr* target_of(const grammar::Expr* expr) {
  if (!expr) return nullptr;
  if (const auto* assign = std::get_if<grammar::Assign>(&expr->node)) return assign->target;
  const auto* unary = std::get_if<grammar::Unary>(&expr->node);
  return unary && is_increment(unary->op) ? unary->operand : nullptr;
}

/// Whether two expressions name the same object. A volatile one is never `ir::same`, so addresses are
/// compared.
bool same_object(Context& cx, const grammar::Expr& first, const grammar::Expr& second) {
  const Operand a = lower_unevaluated(cx, first);
  const Operand b = lower_unevaluated(cx, second);
  if (!a.is_lvalue || a.form != b.form) return false;
  return a.variable ? a.variable == b.variable
                    : ir::same(a.expr, b.expr) || grammar::spelling(first) == grammar::spelling(second);
}

/// Spells out a step that no instruction can take. The lock is taken and given back within one turn of a
/// loop, so the lanes of a warp never wait for one of their own that cannot go on.
void emit_under_lock(Context& cx, ir::Atomic step) {
  Emitter& out = cx.out();
  // An array, since a kernel would get its own copy of a scalar.
  ir::Variable*& lock = cx.tables.atomic_lock;
  cx.remember(&lock);
  if (!lock) lock = add_global(cx, {{}, out.where}, cx.types.array_of(cx.types.int_type(), 1));
  ir::Variable* was_held = out.temporary(Scalar::i32);
  const auto set_lock = [&](int value) {
    out.emit(ir::Atomic{ir::address(lock),
                        was_held,
                        ir::i32(value),
                        {.site = cx.site(out.where, "atomic"), .align = align_of(Scalar::i32)}});
  };
  step.address = out.spill(step.address);
  step.access.is_volatile = true;
  const ir::Assign read{step.previous, ir::load(step.previous->scalar, step.address, step.access)};

  // A fault must come before the lock is taken: so read all of the value, and write a word of it as it is.
  out.emit(read);
  if (step.desired) {
    ir::Variable* word = out.temporary(Scalar::u32);
    out.emit(ir::Atomic{
        step.address,
        word,
        ir::read(word),
        {.site = step.access.site, .align = align_of(Scalar::u32), .is_checked = step.access.is_checked}});
  }
  ir::Block held = out.capture([&] {
    out.emit(ir::Fence{});
    out.emit(read);
    if (step.desired) out.emit(ir::Store{step.address, step.desired, step.access});
    out.emit(ir::Fence{});
    set_lock(0);
    out.emit(ir::Assign{was_held, ir::i32(0)});
  });
  ir::Block attempt = out.capture([&] {
    set_lock(1);
    out.emit(ir::If{ir::read(was_held), {}, std::move(held)});
  });
  out.emit(ir::Loop{.condition = ir::read(was_held), .body = std::move(attempt), .tests_first = false});
}

/// One indivisible access to `x`.
class Access {
 public:
  Access(Context& cx, const grammar::Expr& x, bool writes, Order order)
      : cx_(cx), order_(order), target_(writes ? lower_target(cx, x) : lower(cx, x)) {
    const Type* type = target_.type;
    const Location where = grammar::start(x);
    if (!target_.is_lvalue || !is_scalar(type)) {
      throw Fault(Kind::directive, where, "'atomic' needs an lvalue of a scalar type, and '{}' is not one",
                  grammar::spelling(x));
    }
    memory_ =
        target_.form == Operand::Form::memory ? target_ : in_memory(type, address_of(cx, target_, where), &x);
    if (target_.bit_field) {
      word_ = word_around(cx, target_);
      if (!word_) {
        throw Fault(
            Kind::unsupported, where,
            "the bit-field '{}' lies across two words, so 'atomic' cannot take it; do not pack its struct",
            grammar::spelling(x));
      }
      memory_ = word_->memory;
    }
    previous_ = cx.out().temporary(memory_.type->scalar);
  }

  [[nodiscard]] const Type* type() const { return target_.type; }
  [[nodiscard]] Value previous() const {
    if (word_) return bit_field_in(cx_, target_, *word_, ir::read(previous_));
    return {cx_.types.unqualified(type()), ir::read(previous_)};
  }

  /// `value`, with the previous value wherever it reads `x`.
  [[nodiscard]] Value in_terms_of_previous(Value value) const {
    const ir::Expr field = word_ ? value_of(cx_, target_, cx_.out().where).expr : nullptr;
    value.expr = ir::rewrite(value.expr, [&](const ir::Expr& node) {
      if (field) return ir::same(node, field) ? previous().expr : nullptr;
      const bool is_read = node->op == ir::Op::read && node->variable() == target_.variable;
      const bool is_load = node->op == ir::Op::load && node->type == type()->scalar &&
                           ir::same(node->operands[0], memory_.expr);
      return is_read || is_load ? ir::read(previous_) : nullptr;
    });
    return value;
  }

  [[nodiscard]] bool uses_previous(const ir::Expr& expr) const {
    return ir::any_node(
        expr, [&](const ir::Node& node) { return node.op == ir::Op::read && node.variable() == previous_; });
  }

  /// `value` with its other operands as they are now, so that it can be computed again after the step.
  [[nodiscard]] Value fixed(Value value) {
    value.expr = with_operands_first(value.expr);
    return value;
  }

  /// Emits the step, and gives the value that it stored. For a read, `desired` is empty.
  Value emit(Value desired) {
    ir::Atomic step{memory_.expr, previous_, nullptr, access_to(cx_, memory_)};
    if (desired.expr) {
      desired.expr = with_operands_first(desired.expr);
      step.desired =
          word_ ? with_bit_field(target_, *word_, ir::read(previous_), desired.expr) : desired.expr;
      desired = as_stored(cx_, target_, desired);
    }
    if (order_.releases) cx_.out().emit(ir::Fence{});
    if (size_of(type()->scalar) <= widest_atomic) {
      cx_.out().emit(step);
    } else {
      emit_under_lock(cx_, step);
    }
    if (order_.acquires) cx_.out().emit(ir::Fence{});
    return desired;
  }

 private:
  /// Computes beforehand all that does not depend on the previous value, as the step may be tried again.
  ir::Expr with_operands_first(const ir::Expr& expr) {
    if (!uses_previous(expr)) return cx_.out().spill(expr);
    if (expr->op == ir::Op::load) {
      throw Fault(Kind::directive, cx_.out().where,
                  "an atomic update cannot read memory through the value that it updates");
    }
    std::vector<ir::Expr> operands;
    for (const ir::Expr& operand : expr->operands) operands.push_back(with_operands_first(operand));
    return operands.empty() ? expr : ir::with_operands(*expr, std::move(operands));
  }

  Context& cx_;
  Order order_;
  Operand target_;
  Operand memory_;
  std::optional<Chunk> word_;  ///< Around a bit-field. It is `memory_`.
  ir::Variable* previous_ = nullptr;
};

/// `may_overwrite` allows an `x = e` in which `e` does not read `x`.
Step lower_step(Context& cx, const grammar::Expr& expr, std::string_view kind, bool may_overwrite,
                Order order) {
  Access x(cx, *target_of(&expr), true, order);
  Step step{.before = x.previous()};
  if (const auto* unary = std::get_if<grammar::Unary>(&expr.node)) {
    step.after = incremented(cx, unary->op, step.before, x.type(), expr.where);
    step.gives_before = is_postfix(unary->op);
  } else {
    const auto& assign = std::get<grammar::Assign>(expr.node);
    Value right = lower_value(cx, *assign.value);
    if (is_complex(x.type()->scalar) && is_complex(right.type->scalar) &&
        size_of(right.type->scalar) < size_of(x.type()->scalar))
      right = converted(cx, right, cx.types.unqualified(x.type()));
    // A complex result would be set aside for its conversion, before there is a previous value.
    if (is_complex(right.type->scalar) && right.type->scalar != x.type()->scalar) {
      throw Fault(Kind::unsupported, expr.where, "'atomic' cannot mix {} and {}; add a cast",
                  quoted(x.type()), quoted(right.type));
    }
    if (is_complex(x.type()->scalar) && is_float(right.type->scalar))
      right = converted(cx, right, cx.types.of(part_of(x.type()->scalar)));
    step.after = assign.is_compound ? compounded(cx, assign, step.before, right, x.type(), expr.where)
                                    : assigned(cx, right, x.type(), expr.where, "in this assignment");
    if (!assign.is_compound && kind != "write") step.after = x.in_terms_of_previous(step.after);
    if (!may_overwrite && !assign.is_compound && !x.uses_previous(step.after.expr))
      throw wrong_form(expr.where, kind, update_forms);
  }
  step.after = x.emit(step.after);
  return step;
}

void assign_captured(Context& cx, const grammar::Expr& v, const Value& value) {
  const Operand target = lower_target(cx, v);
  store(cx, target, assigned(cx, value, target.type, v.where, "in this assignment"));
}

void lower_read(Context& cx, const grammar::Stmt& stmt, Order order) {
  const grammar::Assign* assign = plain_assignment(expression_of(stmt));
  if (!assign) throw wrong_form(stmt.where, "read", "'v = x'");
  Access x(cx, *assign->value, false, order);
  x.emit({});
  assign_captured(cx, *assign->target, x.previous());
}

/// Whether `copy` is `v = x` for the `x` that `update` changes.
bool captures(Context& cx, const grammar::Expr* copy, const grammar::Expr* update) {
  const grammar::Assign* assign = plain_assignment(copy);
  return assign && target_of(update) && same_object(cx, *assign->value, *target_of(update));
}

void lower_capture(Context& cx, const grammar::Stmt& stmt, Order order) {
  if (const grammar::Assign* assign = plain_assignment(expression_of(stmt));
      assign && target_of(assign->value)) {
    const Step step = lower_step(cx, *assign->value, "capture", false, order);
    return assign_captured(cx, *assign->target, step.gives_before ? step.before : step.after);
  }
  if (const auto* block = std::get_if<grammar::Block>(&stmt.node); block && block->items.size() == 2) {
    const grammar::Expr* first = expression_of(*block->items[0]);
    const grammar::Expr* second = expression_of(*block->items[1]);
    if (captures(cx, first, second))
      return assign_captured(cx, *target_of(first), lower_step(cx, *second, "capture", true, order).before);
    if (captures(cx, second, first))
      return assign_captured(cx, *target_of(second), lower_step(cx, *first, "capture", false, order).after);
  }
  throw wrong_form(stmt.where, "capture", "'v = update', '{ v = x; update; }' or '{ update; v = x; }'")
      .note({}, "an update is {}", update_forms);
}

/// `if (x < e) x = d;`, with an `else v = x;` or none.
struct Comparison {
  const grammar::Expr* test = nullptr;
  const grammar::Assign* update = nullptr;
  const grammar::Assign* otherwise = nullptr;
};

std::optional<Comparison> comparison_in(const grammar::Stmt& stmt) {
  const auto* choice = std::get_if<grammar::If>(&stmt.node);
  if (!choice || choice->branches.size() != 1) return std::nullopt;
  const auto assignment_in = [](const grammar::Stmt* body) {
    return body ? plain_assignment(expression_of(unwrapped(*body))) : nullptr;
  };
  const Comparison found{choice->branches[0].condition, assignment_in(choice->branches[0].body),
                         assignment_in(choice->otherwise)};
  return found.update && (found.otherwise || !choice->otherwise) ? std::optional(found) : std::nullopt;
}

/// `outcome`, if given, gets the value of the test.
Step lower_comparison(Context& cx, const Comparison& form, const grammar::Expr* outcome, Order order) {
  const Location where = form.test->where;
  Access x(cx, *form.update->target, true, order);
  const Value test = x.fixed(
      x.in_terms_of_previous({cx.types.int_type(), truth_of(cx, lower_value(cx, *form.test), where)}));
  if (!x.uses_previous(test.expr)) throw wrong_form(where, "compare", comparison_forms);
  const Value desired =
      assigned(cx, lower_value(cx, *form.update->value), x.type(), where, "in this assignment");
  const Value before = x.previous();
  const Step step{before, x.emit({before.type,
                                  ir::select(test.expr, x.in_terms_of_previous(desired).expr, before.expr)})};
  if (outcome) assign_captured(cx, *outcome, test);
  if (form.otherwise) {
    ir::Block failed = cx.out().capture([&] { assign_captured(cx, *form.otherwise->target, before); });
    cx.out().emit(ir::If{test.expr, {}, std::move(failed)});
  }
  return step;
}

/// False if it has no `if`. It then has `?:`, and is an update like any other.
bool lower_compare(Context& cx, const grammar::Stmt& stmt, Order order) {
  if (const auto form = comparison_in(stmt)) return lower_comparison(cx, *form, nullptr, order), true;
  const auto* block = std::get_if<grammar::Block>(&stmt.node);
  if (!block || block->items.size() != 2) return false;
  const auto first = comparison_in(*block->items[0]);
  auto form = first ? first : comparison_in(*block->items[1]);
  if (!form) return false;
  const grammar::Assign* other = plain_assignment(expression_of(*block->items[first ? 1 : 0]));
  if (other && same_object(cx, *other->value, *form->update->target)) {
    const Step step = lower_comparison(cx, *form, nullptr, order);
    assign_captured(cx, *other->target, first ? step.after : step.before);
  } else if (other && !first && same_object(cx, *other->target, *form->test)) {
    form->test = other->value;
    lower_comparison(cx, *form, other->target, order);
  } else {
    throw wrong_form(stmt.where, "compare", comparison_forms);
  }
  return true;
}

std::string_view kind_of(const Clauses& clauses) {
  std::string_view kind = "update";
  for (const Clause* clause : clauses) {
    if (!has_word("read write capture", clause->name)) continue;
    if (std::exchange(kind, clause->name) != "update") {
      throw Fault(Kind::directive, clause->where,
                  "'atomic' takes just one of 'read', 'write', 'update' and 'capture'");
    }
  }
  return kind;
}

Order order_of(const Clauses& clauses, std::string_view kind, std::string_view usual) {
  std::string_view order;
  for (const Clause* clause : clauses) {
    if (!has_word("seq_cst acq_rel acquire release relaxed", clause->name)) continue;
    if (!std::exchange(order, clause->name).empty())
      throw Fault(Kind::directive, clause->where, "'atomic' takes just one memory order");
    if ((kind == "read" && order == "release") || (kind == "write" && order == "acquire"))
      throw Fault(Kind::directive, clause->where, "'atomic {}' cannot have the order '{}'", kind, order);
  }
  if (order.empty()) order = usual;
  if (order == "seq_cst" || find_clause(clauses, "fail")) return {true, true};
  return {.releases = kind != "read" && (order == "release" || order == "acq_rel"),
          .acquires = kind != "write" && (order == "acquire" || order == "acq_rel")};
}

}  // namespace

void lower_atomic(Context& cx, const Clauses& clauses, const grammar::Stmt& body,
                  std::string_view usual_order) {
  const std::string_view kind = kind_of(clauses);
  const Order order = order_of(clauses, kind, usual_order);
  // OpenACC's `if` only allows the step to be a plain one.
  if (const Clause* test = find_clause(clauses, "if")) fixed_condition(cx, *test);
  if (const Clause* failure = find_clause(clauses, "fail")) checked_word(*failure, "seq_cst acquire relaxed");
  const grammar::Stmt& stmt = unwrapped(body);
  const Override where(cx.out().where, stmt.where);
  if (find_clause(clauses, "compare") && lower_compare(cx, stmt, order)) return;
  if (kind == "read") return lower_read(cx, stmt, order);
  if (kind == "capture") return lower_capture(cx, stmt, order);
  const grammar::Expr* expr = expression_of(stmt);
  if (kind == "write" && !plain_assignment(expr)) throw wrong_form(stmt.where, kind, "'x = e'");
  if (!target_of(expr)) throw wrong_form(stmt.where, kind, update_forms);
  lower_step(cx, *expr, kind, kind == "write", order);
}

}  // namespace accsh::sema

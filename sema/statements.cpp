#include "sema/statements.hpp"

#include "grammar/token.hpp"
#include "ir/build.hpp"
#include "sema/conversions.hpp"
#include "sema/declarations.hpp"
#include "sema/display.hpp"
#include "sema/expressions.hpp"
#include "sema/openacc.hpp"
#include "sema/openmp/directives.hpp"
#include "sema/parts.hpp"
#include "sema/routines.hpp"
#include "sema/words.hpp"

namespace accsh::sema {
namespace {

/// Passes recurse over blocks, so a longer chain of `else if` is laid out flat, with jumps.
constexpr std::size_t longest_nested_chain = 48;

/// A scope of C: the names declared in it, and the regions begun in it, end with it.
class BlockScope {
 public:
  explicit BlockScope(Context& cx)
      : names_(cx.scopes), region_(cx.frame->jumps.region, cx.frame->jumps.region) {}

 private:
  Scopes::Nested names_;
  Override<Jumps::Region> region_;
};

void lower_item(Context& cx, const grammar::Stmt& stmt);

ir::Block lower_body(Context& cx, const grammar::Stmt& stmt) {
  return cx.out().capture([&] { lower_statement(cx, stmt); });
}

/// Parentheses say that an assignment is meant, and so does a value that a call or a pointer fetches.
void warn_of_assignment(Context& cx, const grammar::Expr& condition) {
  const auto* assign = std::get_if<grammar::Assign>(&condition.node);
  if (!assign || assign->is_compound || condition.first != assign->target->first) return;
  const grammar::Token& after = *condition.last->next;
  if (after.text() == ")" && has_word(") ;", after.next->text())) return;
  const bool is_plain = std::visit(
      []<typename Node>(const Node& /*value*/) {
        return std::is_same_v<Node, grammar::Identifier> || std::is_same_v<Node, grammar::IntegerLiteral> ||
               std::is_same_v<Node, grammar::FloatLiteral> || std::is_same_v<Node, grammar::NullPointer> ||
               std::is_same_v<Node, grammar::Binary> || std::is_same_v<Node, grammar::Cast>;
      },
      assign->value->node);
  if (is_plain)
    cx.warn(Kind::type, condition.where,
            "this condition sets '{}'; write '==' to compare, or put parentheses around it",
            grammar::spelling(*assign->target));
}

/// After an error it gives some value, so that the statements under it are checked too.
ir::Expr checked_condition(Context& cx, const grammar::Expr& expr) {
  ir::Expr condition = ir::i32(0);
  warn_of_assignment(cx, expr);
  cx.recover([&] { condition = lower_condition(cx, expr); });
  return condition;
}

void lower_nested_branches(Context& cx, std::span<const grammar::Branch> branches,
                           const grammar::Stmt* otherwise) {
  if (branches.empty()) {
    if (otherwise) lower_statement(cx, *otherwise);
    return;
  }
  const Override where(cx.out().where, branches.front().where);
  ir::If choice{
      checked_condition(cx, *branches.front().condition), lower_body(cx, *branches.front().body), {}};
  choice.otherwise = cx.out().capture([&] { lower_nested_branches(cx, branches.subspan(1), otherwise); });
  cx.out().emit(std::move(choice));
}

void lower_flat_branches(Context& cx, const grammar::If& chain) {
  const std::uint32_t end = cx.out().new_label();
  for (const grammar::Branch& branch : chain.branches) {
    const Override where(cx.out().where, branch.where);
    ir::If choice{checked_condition(cx, *branch.condition), lower_body(cx, *branch.body), {}};
    choice.then.emplace_back(ir::Goto{end}, branch.where);
    cx.out().emit(std::move(choice));
  }
  if (chain.otherwise) lower_statement(cx, *chain.otherwise);
  cx.out().emit(ir::Label{end});
}

struct LoopParts {
  const grammar::Stmt* init = nullptr;
  const grammar::Expr* condition = nullptr;
  const grammar::Expr* step = nullptr;
  const grammar::Stmt* body = nullptr;
  bool tests_first = true;
};

LoopParts parts_of(const grammar::Stmt& stmt) {
  if (const auto* loop = std::get_if<grammar::For>(&stmt.node))
    return {loop->init, loop->condition, loop->step, loop->body};
  if (const auto* loop = std::get_if<grammar::While>(&stmt.node))
    return {.condition = loop->condition, .body = loop->body};
  const auto& loop = std::get<grammar::DoWhile>(stmt.node);
  return {.condition = loop.condition, .body = loop.body, .tests_first = false};
}

void add_case(Context& cx, OpenSwitch& open, const grammar::Label& label, std::uint32_t number) {
  const Scalar scalar = open.type->scalar;
  const auto value_of = [&](const grammar::Expr& expr) {
    return ir::convert(scalar, lower_constant(cx, expr, "the value of a case").expr)->integer();
  };
  const auto ordered = [&](std::int64_t value) {
    return static_cast<std::uint64_t>(value) ^ (is_signed(scalar) ? 1ULL << 63 : 0);
  };
  const std::int64_t low = value_of(*label.value);
  const std::int64_t high = label.last ? value_of(*label.last) : low;
  if (ordered(high) < ordered(low))
    return cx.warn(Kind::type, label.where, "the range {} ... {} is empty", low, high);

  const auto after = open.ranges.upper_bound(ordered(high));
  if (after != open.ranges.begin() && std::prev(after)->second.high >= ordered(low)) {
    throw Fault(Kind::type, label.where, "this switch already has the case '{}'",
                grammar::spelling(*label.value))
        .note(std::prev(after)->second.where, "it is here");
  }
  open.ranges[ordered(low)] = {ordered(high), label.where};
  open.cases.push_back({low, high, number});
}

void lower_label(Context& cx, const grammar::Label& label) {
  if (!label.name.empty()) return cx.frame->jumps.emit_label({label.name, label.where});
  OpenSwitch* open = cx.frame->open_switch;
  if (!open)
    throw Fault(Kind::syntax, label.where, "'{}' is outside any switch", label.value ? "case" : "default");
  cx.frame->jumps.check_arrival(open->region, label.where);
  const std::uint32_t number = cx.out().new_label();
  if (label.value) {
    add_case(cx, *open, label, number);
  } else if (std::exchange(open->default_label, number)) {
    throw Fault(Kind::type, label.where, "this switch already has a 'default'");
  }
  cx.out().emit(ir::Label{number});
}

/// Lowers one node of the syntax tree, as a visitor of its variant.
class StatementLowering {
 public:
  StatementLowering(Context& cx, const grammar::Stmt& stmt) : cx_(cx), frame_(*cx.frame), stmt_(stmt) {}

  void operator()(const grammar::Empty& /*empty*/) const {}

  void operator()(const grammar::ExprStmt& statement) const {
    const Operand result = lower(cx_, *statement.expr, statement.is_result ? Use::value : Use::effect);
    if (statement.is_result) display(cx_, result, stmt_.where);
  }

  void operator()(const grammar::Block& block) const {
    const BlockScope scope(cx_);
    lower_items(cx_, block.items);
  }

  void operator()(const grammar::If& chain) const {
    const BlockScope scope(cx_);
    if (chain.branches.size() > longest_nested_chain) return lower_flat_branches(cx_, chain);
    lower_nested_branches(cx_, chain.branches, chain.otherwise);
  }

  void operator()(const grammar::Switch& choice) const {
    const BlockScope scope(cx_);
    Value value = lower_value(cx_, *choice.value);
    if (!is_integral(value.type)) {
      throw Fault(Kind::type, grammar::start(*choice.value), "a switch needs an integer, not {}",
                  quoted(value.type));
    }
    value = converted(cx_, value, cx_.types.promoted(value.type));
    OpenSwitch open{.type = value.type, .region = frame_.jumps.region};
    const std::uint32_t end = cx_.out().new_label();
    const Override inside(frame_.open_switch, &open);
    const Override exits(frame_.exits.switch_end, end);
    ir::Block body = lower_body(cx_, *choice.body);
    cx_.out().emit(ir::Switch{value.expr, std::move(open.cases), open.default_label.value_or(end)});
    cx_.out().append(std::move(body));
    cx_.out().emit(ir::Label{end});
  }

  void operator()(const grammar::While& /*loop*/) const { cx_.out().append(lower_loop(cx_, stmt_)); }
  void operator()(const grammar::DoWhile& /*loop*/) const { cx_.out().append(lower_loop(cx_, stmt_)); }
  void operator()(const grammar::For& /*loop*/) const { cx_.out().append(lower_loop(cx_, stmt_)); }

  void operator()(const grammar::Labeled& labeled) const {
    for (const grammar::Label& label : labeled.labels) cx_.recover([&] { lower_label(cx_, label); });
    lower_item(cx_, *labeled.body);
  }

  void operator()(const grammar::Goto& jump) const {
    if (!jump.address) return frame_.jumps.emit_goto(jump.label);
    const Value address = assigned(cx_, lower_value(cx_, *jump.address), cx_.types.of(Scalar::ptr),
                                   stmt_.where, "for this 'goto'");
    frame_.jumps.emit_computed_goto(
        address.expr,
        cx_.site(stmt_.where, "this 'goto' is given an address that is no label of its function"));
  }

  void operator()(const grammar::Break& /*jump*/) const {
    if (frame_.exits.switch_end) return cx_.out().emit(ir::Goto{*frame_.exits.switch_end});
    if (!frame_.exits.in_loop)
      throw Fault(Kind::syntax, stmt_.where, "'break' is outside the body of any loop or switch");
    cx_.out().emit(ir::Break{});
  }

  void operator()(const grammar::Continue& /*jump*/) const {
    if (!frame_.exits.in_loop)
      throw Fault(Kind::syntax, stmt_.where, "'continue' is outside the body of any loop");
    cx_.out().emit(ir::Continue{});
  }

  void operator()(const grammar::Return& jump) const {
    if (!frame_.result)
      throw Fault(Kind::syntax, stmt_.where,
                  "'return' is outside any function; to end the script, call exit");
    cx_.out().emit(ir::Return{is_void(frame_.result) ? no_result(jump.value) : result(jump.value)});
  }

  void operator()(const grammar::Declaration& declaration) const { lower_declaration(cx_, declaration); }
  void operator()(const grammar::StaticAssert& assertion) const { check_assertion(cx_, assertion); }
  void operator()(const grammar::FunctionDefinition& definition) const { define_function(cx_, definition); }

  /// Portable code uses a few instructions as barriers and in spin loops. They are all a fence here.
  void operator()(const grammar::Assembly& assembly) const {
    std::string text(assembly.text);
    std::erase_if(
        text, [](char letter) { return letter == ' ' || letter == '\t' || letter == '\n' || letter == ';'; });
    if (assembly.sets_operands ||
        !(text.empty() || has_word("nop pause repnop mfence lfence sfence", text))) {
      const Fault refusal(Kind::unsupported, stmt_.where,
                          "'asm' is not supported, except as a barrier; write it in C");
      cx_.pending.refusals.push_back({refusal.diagnostic, frame_.function});
      return;
    }
    for (const grammar::Expr* operand : assembly.operands) lower(cx_, *operand, Use::effect);
    cx_.out().emit(ir::Fence{});
  }

  void operator()(const grammar::DirectiveStmt& construct) const {
    const bool is_openacc = construct.directive->family == grammar::Family::acc;
    with_own_parts(cx_, [&] { (is_openacc ? lower_openacc : lower_openmp)(cx_, construct); });
  }

 private:
  [[nodiscard]] ir::Expr no_result(const grammar::Expr* expr) const {
    if (expr) lower(cx_, *expr, Use::effect);
    return nullptr;
  }

  [[nodiscard]] ir::Expr result(const grammar::Expr* expr) const {
    const Type* type = frame_.result;
    if (!expr) {
      cx_.warn(Kind::type, stmt_.where, "'{}' should return a value of the type {}", frame_.name,
               quoted(type));
      return is_scalar(type) ? ir::number(type->scalar, 0) : nullptr;
    }
    const Value value = assigned(cx_, lower_value(cx_, *expr), type, grammar::start(*expr), "in this return");
    if (is_scalar(type)) return value.expr;
    // A call through a pointer of the wrong type could pass any address, so the copy is checked.
    Operand target = in_memory(type, ir::read(frame_.result_address), nullptr);
    target.site = cx_.site(stmt_.where, frame_.name);
    store(cx_, target, value);
    return nullptr;
  }

  Context& cx_;
  Frame& frame_;
  const grammar::Stmt& stmt_;
};

void lower_item(Context& cx, const grammar::Stmt& stmt) {
  const Override where(cx.out().where, stmt.where);
  const Override contraction(cx.may_contract, stmt.may_contract);
  cx.recover([&] { std::visit(StatementLowering(cx, stmt), stmt.node); });
}

}  // namespace

void lower_items(Context& cx, std::span<const grammar::Stmt* const> items) {
  for (std::size_t i = 0; i < items.size(); ++i) {
    const auto* construct = std::get_if<grammar::DirectiveStmt>(&items[i]->node);
    if (construct && is_declare(*construct->directive) && !cx.scopes.at_file_scope()) {
      return lower_declare_region(cx, items.subspan(i));
    }
    lower_item(cx, *items[i]);
    if (!construct) check_routine_applied(cx);
  }
  check_routine_applied(cx);
}

void lower_statement(Context& cx, const grammar::Stmt& stmt) {
  const BlockScope scope(cx);
  lower_item(cx, stmt);
}

Operand lower_statement_expression(Context& cx, const grammar::Stmt& block, Use use) {
  const BlockScope scope(cx);
  const Override plain(cx.in_static_initializer, false);
  cx.frame->jumps.guard(Kind::type, block.where, "a statement expression");
  const std::span items = std::get<grammar::Block>(block.node).items;
  const grammar::Stmt* last = items.empty() ? nullptr : items.back();
  const auto* labeled = last ? std::get_if<grammar::Labeled>(&last->node) : nullptr;
  const auto* result =
      last ? std::get_if<grammar::ExprStmt>(&(labeled ? labeled->body : last)->node) : nullptr;
  lower_items(cx, result ? items.first(items.size() - 1) : items);
  if (!result) return nothing(cx);
  if (labeled) {
    for (const grammar::Label& label : labeled->labels) lower_label(cx, label);
  }
  Value value = value_of(cx, lower(cx, *result->expr, use), last->where);
  if (value.expr && use == Use::value) value.expr = cx.out().spill(value.expr);
  return rvalue(value);
}

ir::Stmt lower_loop(Context& cx, const grammar::Stmt& stmt) {
  const LoopParts parts = parts_of(stmt);
  const BlockScope scope(cx);
  const Override where(cx.out().where, stmt.where);
  const Override exits(cx.frame->exits, {});
  ir::Loop loop{.condition = ir::i32(1), .tests_first = parts.tests_first};
  if (parts.init) loop.init = cx.out().capture([&] { lower_item(cx, *parts.init); });
  if (parts.condition)
    loop.test = cx.out().capture([&] { loop.condition = checked_condition(cx, *parts.condition); });
  if (parts.step)
    loop.step = cx.out().capture([&] { cx.recover([&] { lower(cx, *parts.step, Use::effect); }); });
  cx.frame->exits.in_loop = true;
  loop.body = lower_body(cx, *parts.body);
  return {std::move(loop), stmt.where};
}

ir::Block lower_construct(Context& cx, const grammar::Directive& directive,
                          const std::function<void()>& action) {
  const BlockScope scope(cx);
  cx.frame->jumps.guard(Kind::nesting, directive.where, fmt::format("a '{}' construct", directive.name));
  return cx.out().capture(action);
}

const grammar::Stmt& unwrapped(const grammar::Stmt& stmt) {
  const auto* block = std::get_if<grammar::Block>(&stmt.node);
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): statements live in the syntax tree.
  return block && block->items.size() == 1 ? unwrapped(*block->items.front()) : stmt;
}

}  // namespace accsh::sema

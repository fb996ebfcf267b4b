#include "plan/futures/formulas.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "ir/build.hpp"
#include "ir/walk.hpp"
#include "support/native_thread.hpp"

namespace accsh::plan {

struct ComputingKernel {
  std::vector<ComputedArgument> arguments;
  Kernel kernel;
  ir::Arena arena;
};

namespace {

constexpr std::array<std::pair<Op, Term::Kind>, 8> formula_operators{{{Op::negate, Term::Kind::negate},
                                                                      {Op::convert, Term::Kind::convert},
                                                                      {Op::add, Term::Kind::add},
                                                                      {Op::subtract, Term::Kind::subtract},
                                                                      {Op::multiply, Term::Kind::multiply},
                                                                      {Op::divide, Term::Kind::divide},
                                                                      {Op::minimum, Term::Kind::minimum},
                                                                      {Op::maximum, Term::Kind::maximum}}};

std::optional<Term> term_of(const ir::Node& node) {
  if (node.operands.empty() || !suits_formula(node.type) || !suits_formula(node.operands[0]->type))
    return std::nullopt;
  const ir::Builtin* function = node.op == Op::math ? node.builtin() : nullptr;
  if (function != nullptr && function->name.starts_with("sqrt"))
    return Term{Term::Kind::root, node.type, 0, function};
  if (function != nullptr && function->name.starts_with("fabs"))
    return Term{Term::Kind::magnitude, node.type, 0, function};
  const auto* found =
      std::ranges::find(formula_operators, function != nullptr ? function->operation : node.op,
                        &std::pair<Op, Term::Kind>::first);
  return found != formula_operators.end() ? std::optional(Term{found->second, node.type}) : std::nullopt;
}

/// Gives whether it has reached a future.
bool add_terms(const Expr& expr, const VariableTest& is_future, Formula& formula,
               std::vector<Expr>& numbers) {
  if (const std::optional<Term> term = term_of(*expr)) {
    const std::size_t terms = formula.size(), count = numbers.size();
    bool has_future = false;
    for (const Expr& operand : expr->operands) has_future |= add_terms(operand, is_future, formula, numbers);
    formula.push_back(*term);
    if (has_future) return true;
    formula.resize(terms);
    numbers.resize(count);
  }
  formula.push_back({.type = expr->type});
  numbers.push_back(expr);
  return expr->op == Op::read && is_future(expr->variable());
}

Expr leaf_of(const Term& term, Kernel& kernel, Emitter& out) {
  const bool is_result = term.kind == Term::Kind::result;
  if (term.argument == kernel.parameters.size()) {
    Variable* added =
        kernel.parameters.emplace_back(out.arena().temporary(is_result ? Scalar::ptr : term.type));
    added->storage = ir::Storage::argument;
    added->index = term.argument;
    added->is_read_only = is_result;
    kernel.arguments.push_back(added->scalar);
  }
  const Expr value = ir::read(kernel.parameters.at(term.argument));
  return is_result ? ir::load(term.type, value, ir::trusted(term.type)) : value;
}

Expr applied(const Term& term, std::span<const Expr> operands) {
  if (term.function != nullptr) return ir::math(term.function, {operands[0]});
  if (term.kind == Term::Kind::negate) return ir::negate(operands[0]);
  if (term.kind == Term::Kind::convert) return ir::convert(term.type, operands[0]);
  const Op op = std::ranges::find(formula_operators, term.kind, &std::pair<Op, Term::Kind>::second)->first;
  return ir::uncontracted(ir::binary(op, operands[0], operands[1]));
}

Expr expression_of(const Formula& formula, Kernel& kernel, Emitter& out) {
  std::vector<Expr> stack;
  for (const Term& term : formula) {
    Expr value = term.operands() == 0 ? leaf_of(term, kernel, out)
                                      : applied(term, std::span(stack).last(term.operands()));
    stack.resize(stack.size() - term.operands());
    stack.push_back(std::move(value));
  }
  return stack.back();
}

}  // namespace

std::pair<Formula, std::vector<Expr>> formula_of(const Expr& expr, const VariableTest& is_future) {
  std::pair<Formula, std::vector<Expr>> parts;
  add_terms(expr, is_future, parts.first, parts.second);
  return parts;
}

bool can_compute(const Kernel& kernel, std::uint32_t argument) {
  Variable* parameter = kernel.parameters[argument];
  const auto names_it = [&](const ir::Function* function) {
    return mentioned(function->body).contains(parameter);
  };
  return std::ranges::count(kernel.reductions, parameter, &GangReduction::initial) == 0 &&
         std::ranges::none_of(kernel.functions, names_it);
}

const KernelInfo* computing(const KernelInfo& kernel, const std::vector<ComputedArgument>& arguments) {
  constexpr std::size_t most_forms = 6;
  const auto& original = static_cast<const Kernel&>(kernel);
  for (const auto& known : original.computing) {
    if (known->arguments == arguments) return &known->kernel;
  }
  if (original.computing.size() == most_forms) return nullptr;
  const auto made = std::make_shared<ComputingKernel>(arguments, original);
  Kernel& own = made->kernel;
  own.computing.clear();
  Block start;
  Emitter out(made->arena, start, own.site.where);
  VariableMap names;
  for (const auto& [argument, formula] : arguments) {
    Variable* parameter = own.parameters[argument];
    names[parameter] = out.variable(expression_of(formula, own, out), parameter->name);
    names[parameter]->where = parameter->where;
  }
  on_large_stack([&] { rename(own.body, names); });
  own.body.insert(own.body.begin(), start.begin(), start.end());
  return &original.computing.emplace_back(made)->kernel;
}

}  // namespace accsh::plan

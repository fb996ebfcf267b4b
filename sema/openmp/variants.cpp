#include "sema/openmp/variants.hpp"

#include <algorithm>
#include <functional>

#include "analysis/terms.hpp"
#include "ir/build.hpp"
#include "sema/calls.hpp"
#include "sema/conversions.hpp"
#include "sema/expressions.hpp"
#include "sema/openmp/data.hpp"
#include "sema/openmp/directives.hpp"
#include "sema/openmp/tasks.hpp"
#include "sema/openmp/utility.hpp"
#include "sema/statements.hpp"
#include "sema/words.hpp"

namespace accsh::sema {
namespace {

using Variant = UnitState::Variant;

struct Match {
  ir::Expr holds = ir::i32(1);
  std::int64_t score = 0;
};

/// Tests context selectors (OpenMP 5.2, 7.3).
class Matcher {
 public:
  /// `on_device` is an i32, or null to ask at run time.
  Matcher(Context& cx, std::string_view constructs, ir::Expr on_device)
      : cx_(cx),
        constructs_(words_of(constructs)),
        on_device_(has_word(constructs, "target") ? ir::i32(1) : std::move(on_device)) {}

  Match match(std::span<const Clause* const> selectors) {
    Match result;
    for (const Clause* selector : selectors) {
      for (const Clause& set : selector->parts) add_set(set, result);
    }
    return result;
  }

 private:
  void add_set(const Clause& set, Match& result) {
    auto next = constructs_.begin();
    for (const Clause& trait : set.parts) {
      ir::Expr holds;
      std::size_t weight = constructs_.size() + 1;
      if (set.name == "construct") {
        next = std::find(next, constructs_.end(), trait.name);
        weight = static_cast<std::size_t>(next - constructs_.begin());
        // A function that a kernel calls is in its `target` construct too.
        holds = next != constructs_.end() ? ir::i32(1)
                : trait.name == "target"  ? on_device(trait)
                                          : ir::i32(0);
      } else {
        holds = test(set, trait);
      }
      result.holds = analysis::both(result.holds, holds);
      const bool is_weighed = set.name == "construct" || set.name.ends_with("device");
      result.score += trait.step   ? constant_value(cx_, *trait.step, "a score")
                      : is_weighed ? std::int64_t{1} << std::min<std::size_t>(weight, 40)
                                   : 0;
    }
  }

  ir::Expr test(const Clause& set, const Clause& trait) {
    if (set.name == "user" && trait.name == "condition") return fixed_condition(cx_, trait);
    if (set.name == "target_device" && trait.name == "device_num")
      return fixed_integer(cx_, trait, only_argument(trait)), ir::i32(1);
    if (set.name == "implementation" && trait.arguments.empty())
      return ir::i32(requires_that(cx_, trait.name));
    const bool is_of_device =
        (set.name == "device" || set.name == "target_device") && has_word("kind arch isa vendor", trait.name);
    if (!is_of_device &&
        (set.name != "implementation" || !has_word("vendor requires atomic_default_mem_order", trait.name)))
      throw Fault(Kind::unsupported, trait.where, "accsh does not know the trait '{}' of '{}'", trait.name,
                  set.name);
    ir::Expr holds = ir::i32(1);
    for (const grammar::Argument& property : trait.arguments) {
      const bool is_gpus = has_word("nohost gpu nvptx nvptx64", property.word),
                 is_hosts = has_word("host cpu x86_64", property.word);
      if (!is_of_device || (!is_gpus && !is_hosts)) {
        holds = analysis::both(
            holds, ir::i32(has_word("any unknown", property.word) || requires_that(cx_, property.word)));
        continue;
      }
      const ir::Expr is_device = set.name == "device" ? on_device(trait) : ir::i32(1);
      holds = analysis::both(holds, is_gpus ? is_device : ir::logical_not(is_device));
    }
    return holds;
  }

  ir::Expr on_device(const Clause& trait) {
    if (!on_device_) on_device_ = call_hidden(cx_, "__accsh_on_device", {}, {trait.where, {}});
    return on_device_;
  }

  Context& cx_;
  std::vector<std::string_view> constructs_;
  ir::Expr on_device_;
};

template <typename T>
using Choices = std::vector<std::pair<Match, const T*>>;

/// Leaves those that may be taken, the best first. The last one always holds.
template <typename T>
void rank_choices(Choices<T>& choices, const T* otherwise) {
  std::erase_if(choices, [](const auto& choice) { return ir::constant_of(choice.first.holds) == 0; });
  std::ranges::stable_sort(choices, std::greater(), [](const auto& choice) { return choice.first.score; });
  choices.emplace_back(Match{}, otherwise);
  choices.erase(
      std::ranges::find_if(
          choices, [](const auto& choice) { return ir::constant_of(choice.first.holds).has_value(); }) +
          1,
      choices.end());
}

template <typename T>
void emit_choices(Context& cx, const Choices<T>& choices, const std::function<void(const T*)>& action,
                  std::size_t first = 0) {
  const auto& [match, chosen] = choices[first];
  if (first + 1 == choices.size()) return action(chosen);
  ir::Block taken = cx.out().capture([&] { action(choices[first].second); });
  cx.out().emit(ir::If{match.holds, std::move(taken),
                       cx.out().capture([&] { emit_choices(cx, choices, action, first + 1); })});
}

Choices<Directive> directives_of(Context& cx, const Directive& metadirective, std::string_view constructs) {
  const Clauses clauses = checked_clauses(metadirective, "when otherwise");
  Matcher matcher(cx, constructs, ir::i32(0));
  Choices<Directive> choices;
  for (const Clause* clause : clauses) {
    if (clause->name == "when") choices.emplace_back(matcher.match({&clause, 1}), clause->variant);
  }
  const Clause* otherwise = find_clause(clauses, "otherwise");
  rank_choices(choices, otherwise ? otherwise->variant : nullptr);
  return choices;
}

const Clause* selector_of(const Directive& directive) {
  const Clause* selector =
      find_clause(checked_clauses(directive, directive.argument ? "match adjust_args" : "match"), "match");
  if (!selector) throw Fault(Kind::directive, directive.where, "'{}' needs a 'match' clause", directive.name);
  return selector;
}

std::string variants_of(std::string_view function) { return fmt::format("variants of {}", function); }

void add_variant(Context& cx, grammar::Name base, Variant variant) {
  cx.scopes.file().names[variants_of(base.text)] = {.where = variant.name.where};
  cx.unit.variants[base.text].push_back(std::move(variant));
}

std::vector<std::size_t> device_arguments_of(const Directive& directive,
                                             const grammar::FunctionReturning& function) {
  std::vector<std::size_t> positions;
  for (const Clause& clause : directive.clauses) {
    if (!has_modifier(clause, "need_device_ptr")) continue;
    for (const grammar::Argument& argument : clause.arguments) {
      const std::string name = grammar::spelling(*argument.expr);
      const auto found = std::ranges::find(function.parameters, name, [](const grammar::Parameter& each) {
        return each.declarator.name.text;
      });
      if (found == function.parameters.end())
        throw Fault(Kind::directive, argument.where, "'{}' is not a parameter of the function", name);
      positions.push_back(static_cast<std::size_t>(found - function.parameters.begin()));
    }
  }
  return positions;
}

Operand call_variant(Context& cx, const Variant* variant, grammar::Call call, const grammar::Expr& syntax,
                     Use use) {
  if (!variant) return lower_plain_call(cx, call, syntax, use);
  grammar::Expr callee = *call.callee;
  callee.node = grammar::Identifier{variant->name.text};
  call.callee = &callee;
  return lower_plain_call(cx, call, syntax, use, variant->device_arguments);
}

/// Emits `action` for each value that the condition may have.
void emit_both_ways(Context& cx, const Clause* clause, const std::function<void(bool)>& action) {
  const ir::Expr test = clause ? fixed_condition(cx, *clause) : ir::i32(0);
  if (const auto known = ir::constant_of(test)) return action(*known != 0);
  ir::Block taken = cx.out().capture([&] { action(true); });
  cx.out().emit(ir::If{test, std::move(taken), cx.out().capture([&] { action(false); })});
}

}  // namespace

void lower_metadirective(Context& cx, const grammar::DirectiveStmt& stmt) {
  emit_choices<Directive>(cx, directives_of(cx, *stmt.directive, cx.frame->openmp.constructs),
                          [&](const Directive* chosen) {
                            const bool takes_body = chosen && grammar::takes_statement(*chosen);
                            if (chosen) lower_openmp(cx, {chosen, takes_body ? stmt.body : nullptr});
                            if (stmt.body && !takes_body) lower_statement(cx, *stmt.body);
                          });
}

const Directive* settled_variant(Context& cx, const Directive& metadirective, std::string_view constructs) {
  Choices<Directive> choices;
  cx.out().capture([&] { choices = directives_of(cx, metadirective, constructs); });
  return choices.size() == 1 ? choices.front().second : nullptr;
}

void declare_variant(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Directive& directive = *stmt.directive;
  if (directive.name.starts_with("end")) {
    checked_clauses(directive, "");
    if (cx.unit.open_variants.empty())
      throw Fault(Kind::directive, directive.where, "no 'begin declare variant' is open here");
    return cx.unit.open_variants.pop_back();
  }
  const Clause* selector = selector_of(directive);
  if (!directive.argument) return cx.unit.open_variants.push_back(&directive);
  const grammar::Expr& function = *only_argument(*directive.argument).expr;
  const auto* name = std::get_if<grammar::Identifier>(&function.node);
  const Symbol* symbol = name ? cx.scopes.find(name->name) : nullptr;
  if (!symbol || symbol->kind != Symbol::Kind::function)
    throw Fault(Kind::directive, function.where, "'{}' is not a function that has been declared",
                grammar::spelling(function));
  cx.unit.next_variants.push_back({{name->name, function.where}, {selector}, &directive});
}

void attach_variants(Context& cx, const grammar::Declarator& declarator) {
  for (Variant& variant : std::exchange(cx.unit.next_variants, {})) {
    const auto* function = declarator.derivations.empty()
                               ? nullptr
                               : std::get_if<grammar::FunctionReturning>(&declarator.derivations.back().node);
    if (!function)
      throw Fault(Kind::directive, variant.name.where, "a function must follow 'declare variant'");
    variant.device_arguments = device_arguments_of(*variant.directive, *function);
    add_variant(cx, declarator.name, std::move(variant));
  }
}

grammar::Name name_of_definition(Context& cx, grammar::Name name) {
  if (cx.unit.open_variants.empty()) return name;
  Variant variant{{cx.unit.variant_names.emplace_back(
                       fmt::format("{} (variant {})", name.text, cx.unit.variant_names.size() + 1)),
                   name.where}};
  std::ranges::transform(cx.unit.open_variants, std::back_inserter(variant.selectors),
                         [](const Directive* open) { return selector_of(*open); });
  add_variant(cx, name, variant);
  return variant.name;
}

bool is_in_unmatched_variant(Context& cx) {
  const auto never_matches = [&](Clause set) {
    if (set.name == "construct" || set.name == "user") return false;
    const Clause selector{.parts = {&set, 1}};
    const std::array selectors{&selector};
    return ir::constant_of(Matcher(cx, {}, ir::i32(0)).match(selectors).holds) == 0 &&
           ir::constant_of(Matcher(cx, {}, ir::i32(1)).match(selectors).holds) == 0;
  };
  return cx.scopes.at_file_scope() && std::ranges::any_of(cx.unit.open_variants, [&](const Directive* open) {
           return std::ranges::any_of(selector_of(*open)->parts, never_matches);
         });
}

std::optional<Operand> lower_variant_call(Context& cx, const grammar::Call& call, const grammar::Expr& syntax,
                                          Use use) {
  const auto* name = std::get_if<grammar::Identifier>(&call.callee->node);
  const Symbol* marker = name ? find_in(cx.scopes.file().names, variants_of(name->name)) : nullptr;
  if (!marker || cx.frame->openmp.has_no_variants) return std::nullopt;
  const Symbol* base = cx.scopes.find(name->name);
  if (base && base->kind != Symbol::Kind::function) return std::nullopt;
  const auto* variants = find_in(cx.unit.variants, name->name);
  if (!variants) {
    throw Fault(Kind::unsupported, syntax.where,
                "the variants of '{}' hold only in the file or entry that declares them; call it there",
                name->name)
        .note(marker->where, "one is declared here");
  }
  Matcher matcher(cx, cx.frame->openmp.constructs, nullptr);
  Choices<Variant> choices;
  for (const Variant& variant : *variants) {
    if (variant.name.text != cx.frame->name) choices.emplace_back(matcher.match(variant.selectors), &variant);
  }
  rank_choices<Variant>(choices, nullptr);
  if (choices.size() == 1) return call_variant(cx, choices.front().second, call, syntax, use);

  const Type* type = (base ? base : cx.scopes.find(choices.front().second->name.text))->type->element;
  const Operand result =
      use == Use::value && !is_void(type) ? variable_operand(cx.out().temporary(type), type) : nothing(cx);
  emit_choices<Variant>(cx, choices, [&](const Variant* variant) {
    const Operand given = call_variant(cx, variant, call, syntax, use);
    if (!is_void(result.type))
      store(
          cx, result,
          assigned(cx, value_of(cx, given, syntax.where), type, syntax.where, "as the result of a variant"));
  });
  return is_void(result.type) ? result : rvalue(value_of(cx, result, syntax.where));
}

void lower_dispatch(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Clauses clauses =
      checked_clauses(*stmt.directive, "device depend nowait novariants nocontext is_device_ptr");
  DeviceClause device(cx, clauses);
  await_dependences(cx, clauses);
  device.choose();
  emit_both_ways(cx, find_clause(clauses, "novariants"), [&](bool has_no_variants) {
    emit_both_ways(cx, find_clause(clauses, "nocontext"), [&](bool has_no_context) {
      OpenMpNest nest = cx.frame->openmp;
      nest.has_no_variants = has_no_variants;
      if (!has_no_context) nest.constructs += " dispatch";
      const Override inside(cx.frame->openmp, nest);
      lower_statement(cx, *stmt.body);
    });
  });
  device.restore();
}

}  // namespace accsh::sema

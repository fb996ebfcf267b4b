#include "sema/openmp/defaults.hpp"

#include <algorithm>
#include <string_view>
#include <unordered_set>

#include "analysis/variables.hpp"
#include "ir/walk.hpp"
#include "sema/sections.hpp"
#include "sema/words.hpp"

namespace accsh::sema {
namespace {

/// The variables that `block` does not declare and sets, takes the address of or, if asked for, reads.
std::vector<ir::Variable*> outer_variables(const ir::Block& block, bool with_reads) {
  std::unordered_set<const ir::Variable*> seen;
  std::vector<ir::Variable*> found;
  const auto note = [&](ir::Variable* variable) {
    if (seen.insert(variable).second) found.push_back(variable);
  };
  ir::walk(block, [&](const ir::Stmt& stmt) {
    if (const auto* declaration = stmt.as<ir::Declare>()) seen.insert(declaration->variable);
  });
  ir::walk(block, [&](const ir::Stmt& stmt) { ir::for_each_target(stmt, note); });
  ir::walk_nodes(block, [&](const ir::Node& node) {
    if (node.op == ir::Op::address || (with_reads && node.op == ir::Op::read)) note(node.variable());
  });
  return found;
}

/// What the clauses of the construct name, and the indexes of its loops.
std::unordered_set<const ir::Variable*> named_variables(const ir::Block& body, const ir::LoopDirective* loop,
                                                        const ir::ComputeDirective& target) {
  std::unordered_set<const ir::Variable*> named;
  for (const ir::DataItem& item : target.data) named.insert(item.section.variable);
  const auto note_all = [&](const auto& directive) {
    for (const ir::Section& section : directive.privates) named.insert(section.variable);
    for (const ir::Reduction& reduction : directive.reductions) named.insert(reduction.section.variable);
  };
  note_all(target);
  if (loop != nullptr) note_all(*loop);
  for (const ir::Section& section : target.first_privates) named.insert(section.variable);
  ir::walk(body, [&](const ir::Stmt& stmt) {
    const auto* inner = stmt.as<ir::Loop>();
    if (inner == nullptr || !inner->directive) return;
    for (const ir::Stmt& step : inner->step)
      ir::for_each_target(step, [&](ir::Variable* counter) { named.insert(counter); });
  });
  return named;
}

/// The behaviour that `defaultmap` gives to variables of this type.
std::string_view default_for(const Clauses& clauses, const Type* type) {
  const std::string_view category = is_arithmetic(type) ? "scalar"
                                    : is_pointer(type)  ? "pointer"
                                                        : "aggregate";
  for (const Clause* clause : clauses) {
    if (clause->name != "defaultmap") continue;
    const std::string_view word = clause->arguments.front().word;
    if (clause->modifiers.empty()) return word;
    if (word == category || word == "all") return clause->modifiers.front().text;
  }
  return "default";
}

Location first_use(const ir::Block& body, const ir::Variable* variable) {
  Location first;
  ir::walk(body, [&](const ir::Stmt& stmt) {
    const auto note = [&](const ir::Variable* used) {
      first = first || used != variable ? first : stmt.where;
    };
    ir::for_each_target(stmt, note);
    ir::for_each_operand(stmt, [&](const ir::Expr& operand) {
      note(analysis::mentions(operand, variable) ? variable : nullptr);
    });
  });
  return first;
}

DataAction default_action(std::string_view behaviour) {
  if (behaviour == "to") return DataAction::copyin;
  if (behaviour == "from") return DataAction::copyout;
  if (behaviour == "present") return DataAction::present;
  return behaviour == "alloc" ? DataAction::create : DataAction::copy;
}

}  // namespace

std::vector<ir::Variable*> changed_outer_variables(const ir::Block& block) {
  return outer_variables(block, false);
}

std::vector<ir::Variable*> visible_variables(const Context& cx, const ir::Block& block) {
  std::vector<ir::Variable*> variables = outer_variables(block, true);
  std::erase_if(variables, [&](const ir::Variable* variable) {
    const Symbol* symbol = variable->name.empty() ? nullptr : cx.scopes.find(variable->name);
    return symbol == nullptr || symbol->variable != variable;
  });
  return variables;
}

ir::Section private_section(Context& cx, ir::Variable& variable, Location where) {
  if (!is_scalar(variable.type)) return whole_variable(cx, variable, where);
  return {.site = {where, variable.name}, .variable = &variable, .element = variable.type};
}

void map_result(Context& cx, ir::Variable& variable, ir::ComputeDirective& target) {
  const auto maps_it = [&](const ir::DataItem& item) { return item.section.variable == &variable; };
  if (is_arithmetic(variable.type) && std::ranges::none_of(target.data, maps_it))
    target.data.push_back({DataAction::copy, whole_variable(cx, variable, target.where)});
}

void map_unnamed_variables(Context& cx, const Clauses& clauses, const ir::Block& body,
                           const ir::LoopDirective* loop, ir::ComputeDirective& target) {
  const auto whole = [&](ir::Variable* variable) { return whole_variable(cx, *variable, target.where); };
  for (const ir::Section& last : loop != nullptr ? loop->last_privates : std::vector<ir::Section>{})
    map_result(cx, *last.variable, target);
  if (find_clause(clauses, "defaultmap") == nullptr) return;
  const auto named = named_variables(body, loop, target);
  const std::vector<ir::Variable*> changed = changed_outer_variables(body);
  for (ir::Variable* variable : visible_variables(cx, body)) {
    const std::string_view behaviour = default_for(clauses, variable->type);
    if (behaviour == "default" || named.contains(variable) || variable->declared) continue;
    if (behaviour == "none") {
      throw Fault(
          Kind::directive, first_use(body, variable),
          "'{}' is in no clause, which 'defaultmap(none)' requires; name it in 'map' or 'firstprivate'",
          variable->name);
    }
    if (is_pointer(variable->type)) continue;
    if (is_arithmetic(variable->type) && behaviour != "present") {
      // A scalar that does not come back is as well passed by value.
      if (has_word("tofrom from", behaviour) && std::ranges::count(changed, variable) != 0)
        target.data.push_back({DataAction::copy, whole(variable)});
    } else if (behaviour == "firstprivate") {
      target.first_privates.push_back(whole(variable));
    } else {
      target.data.push_back({default_action(behaviour), whole(variable)});
    }
  }
}

}  // namespace accsh::sema

#include "sema/openmp/data.hpp"

#include <algorithm>
#include <list>

#include "ir/build.hpp"
#include "sema/calls.hpp"
#include "sema/openacc.hpp"
#include "sema/openmp/directives.hpp"
#include "sema/openmp/mappers.hpp"
#include "sema/openmp/tasks.hpp"
#include "sema/openmp/utility.hpp"
#include "sema/sections.hpp"
#include "sema/statements.hpp"

namespace accsh::sema {
namespace {

using DataKind = ir::DataDirective::Kind;

ir::Expr condition_among(Context& cx, const Clauses& clauses) {
  const Clause* test = find_clause(clauses, "if");
  return test ? fixed_condition(cx, *test) : nullptr;
}

/// Clauses that can be one directive of OpenACC's, where `finalize` and `if_present` are the whole
/// directive's.
struct MotionGroup {
  ir::DataDirective directive;
  MapClauses maps;
  RegionData plain;
};

/// A function needs no directive to be called in a kernel, so only the variables of a list count.
void declare_listed(Context& cx, const Clause& clause) {
  std::vector<ir::DataItem> items;
  for (const grammar::Argument& argument : clause.arguments) {
    const auto* identifier = std::get_if<grammar::Identifier>(&argument.expr->node);
    const Symbol* symbol = identifier ? cx.scopes.find(identifier->name) : nullptr;
    if (symbol ? symbol->kind == Symbol::Kind::function
               : identifier && cx.unit.own_functions.contains(identifier->name))
      continue;
    items.push_back({clause.name == "link" ? DataAction::link : DataAction::copyin,
                     read_section(cx, *argument.expr, Naming::pointer_itself)});
  }
  if (!items.empty() && !cx.scopes.at_file_scope())
    throw Fault(Kind::unsupported, clause.where, "'declare target' takes variables only at file scope");
  if (!items.empty() && !shares_memory(cx)) declare_on_device(cx, std::move(items), clause.where);
}

}  // namespace

void lower_target_data(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Directive& directive = *stmt.directive;
  const Clauses clauses = checked_clauses(directive, "if device map use_device_ptr use_device_addr");
  const ir::Expr condition = condition_among(cx, clauses);
  MapClauses maps(cx);
  RegionData plain;
  for (const Clause* clause : clauses) {
    if (clause->name == "map") cx.recover([&] { maps.add(*clause, "tofrom to from alloc", plain); });
  }
  DeviceClause device(cx, clauses);
  if (shares_memory(cx))
    return cx.out().append(lower_construct(cx, directive, [&] { lower_statement(cx, *stmt.body); }));
  device.choose();
  ir::Block body = cx.out().capture([&] {
    maps.emit_around(condition, directive.where, [&] {
      cx.out().append(lower_construct(cx, directive, [&] {
        for (const Clause* clause : clauses) {
          if (clause->name.starts_with("use_device_"))
            shadow_by_device_addresses(cx, *clause, condition, true);
        }
        device.restore();  // A region ends on the device that it began on.
        lower_statement(cx, *stmt.body);
        if (maps.takes_code()) device.choose();
      }));
    });
    if (maps.takes_code()) device.restore();
  });
  cx.out().emit(
      ir::Data{std::make_shared<ir::DataDirective>(ir::DataDirective{
                   .where = directive.where, .condition = condition, .data = std::move(plain.items)}),
               std::move(body)});
}

void lower_data_motion(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Directive& directive = *stmt.directive;
  const DataKind kind = directive.name == "target update"       ? DataKind::update
                        : directive.name == "target enter data" ? DataKind::enter
                                                                : DataKind::exit;
  const Clauses clauses =
      checked_clauses(directive, kind == DataKind::update ? "if device depend nowait to from"
                                                          : "if device depend nowait map");
  const ir::Expr condition = condition_among(cx, clauses);
  std::list<MotionGroup> groups;
  for (const Clause* clause : clauses) {
    if (clause->name != "map" && clause->name != "to" && clause->name != "from") continue;
    // OpenMP passes over what is not there, unless it is said to be present.
    const bool if_present = kind == DataKind::update && !has_modifier(*clause, "present"),
               deletes = has_modifier(*clause, "delete");
    auto group = std::ranges::find_if(groups, [&](const MotionGroup& each) {
      return each.directive.if_present == if_present && each.directive.finalize == deletes;
    });
    if (group == groups.end())
      group = groups.insert(deletes ? groups.end() : groups.begin(), {{.where = directive.where,
                                                                       .kind = kind,
                                                                       .condition = condition,
                                                                       .finalize = deletes,
                                                                       .if_present = if_present},
                                                                      MapClauses(cx)});
    cx.recover([&] {
      group->maps.add(*clause, kind == DataKind::enter ? "to alloc" : "from release delete", group->plain);
    });
  }
  if (groups.empty()) throw Fault(Kind::directive, directive.where, "'{}' names no data", directive.name);

  DeviceClause device(cx, clauses);
  if (shares_memory(cx)) return await_dependences(cx, clauses);
  await_deferrable_dependences(cx, clauses);
  device.choose();
  emit_deferrable(cx, clauses, [&] {
    for (MotionGroup& group : groups) {
      if (kind == DataKind::exit) group.maps.emit(group.directive);
      group.directive.data = std::move(group.plain.items);
      if (!group.directive.data.empty())
        cx.out().emit(ir::Data{std::make_shared<ir::DataDirective>(group.directive)});
      if (kind != DataKind::exit) group.maps.emit(group.directive);
    }
  });
  device.restore();
}

void lower_declare_target(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Directive& directive = *stmt.directive;
  if (directive.name.starts_with("end")) {
    checked_clauses(directive, "");
    if (cx.unit.declare_targets.empty())
      throw Fault(Kind::directive, directive.where, "no 'declare target' is open here");
    return cx.unit.declare_targets.pop_back();
  }
  Clauses lists = checked_clauses(directive, "to enter link device_type indirect");
  std::erase_if(lists, [](const Clause* clause) {
    return clause->name == "device_type" || clause->name == "indirect";
  });
  if (directive.argument) lists.push_back(directive.argument);
  if (!cx.scopes.at_file_scope() && lists.empty())
    throw Fault(Kind::directive, directive.where, "'{}' must stand at file scope", directive.name);
  if (lists.empty()) cx.unit.declare_targets.push_back(directive.where);
  for (const Clause* clause : lists) declare_listed(cx, *clause);
}

void apply_declare_target(Context& cx, ir::Variable& variable) {
  if (cx.unit.declare_targets.empty() || variable.declared || !is_complete(variable.type) ||
      shares_memory(cx))
    return;
  declare_on_device(cx, {{DataAction::copyin, whole_variable(cx, variable, variable.where)}}, variable.where);
}

DeviceClause::DeviceClause(Context& cx, const Clauses& clauses)
    : cx_(cx), clause_(find_clause(clauses, "device")) {
  if (clause_ == nullptr) return;
  const grammar::Argument& argument = only_argument(*clause_);
  if (argument.label == "ancestor")
    throw Fault(Kind::unsupported, argument.where, "accsh has no 'ancestor'; give the number of a device");
  number_ = fixed_integer(cx, *clause_, argument);
}

void DeviceClause::choose() {
  if (clause_ != nullptr) previous_ = swap(number_);
}

void DeviceClause::restore() {
  if (clause_ != nullptr) swap(previous_);
}

ir::Expr DeviceClause::swap(const ir::Expr& number) {
  return call_hidden(cx_, ir::directive_call::swap_device, {number}, {clause_->where, "device"});
}

}  // namespace accsh::sema

#include "sema/openmp.hpp"

#include "sema/atomics.hpp"
#include "sema/openacc.hpp"
#include "sema/openmp_compute.hpp"
#include "sema/openmp_team.hpp"
#include "sema/sections.hpp"
#include "sema/statements.hpp"
#include "sema/words.hpp"

namespace accsh::sema {
namespace {

using DataKind = ir::DataDirective::Kind;

bool uses_device_address(const Clause& clause) { return clause.name.starts_with("use_device_"); }

std::shared_ptr<ir::DataDirective> read_data_directive(Context& cx, const Directive& directive, DataKind kind,
                                                       const Clauses& clauses) {
  auto data = std::make_shared<ir::DataDirective>(ir::DataDirective{.where = directive.where, .kind = kind});
  // OpenMP passes over what is not there.
  data->if_present = kind == DataKind::update;
  RegionData region;
  const auto read = [&](const Clause& clause) {
    if (clause.name == "if") {
      data->condition = fixed_condition(cx, clause);
    } else if (clause.name == "to" || clause.name == "from") {
      add_data(cx, clause, clause.name == "to" ? DataAction::update_device : DataAction::update_self,
               data->data);
    } else if (clause.name == "map" && kind == DataKind::region) {
      region.add(cx, clause, map_action(clause, "tofrom to from alloc"));
    } else if (clause.name == "map") {
      add_data(cx, clause, map_action(clause, kind == DataKind::enter ? "to alloc" : "from release delete"),
               data->data);
    } else if (!uses_device_address(clause)) {
      check_task_clause(cx, clause);
    }
  };
  for (const Clause* clause : clauses) cx.recover([&] { read(*clause); });
  if (kind == DataKind::region) data->data = std::move(region.items);
  return data;
}

void lower_target_data(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Clauses clauses = checked_clauses(*stmt.directive, "if device map use_device_ptr use_device_addr");
  auto data = read_data_directive(cx, *stmt.directive, DataKind::region, clauses);
  DeviceClause device(cx, clauses);
  device.choose();
  ir::Block body = lower_construct(cx, *stmt.directive, [&] {
    for (const Clause* clause : clauses) {
      if (uses_device_address(*clause)) shadow_by_device_addresses(cx, *clause, data->condition, true);
    }
    device.restore();  // A region ends on the device that it began on.
    lower_statement(cx, *stmt.body);
  });
  cx.out().emit(ir::Data{std::move(data), std::move(body)});
}

void lower_data_motion(Context& cx, const Directive& directive, DataKind kind) {
  Clauses clauses = checked_clauses(directive, kind == DataKind::update ? "if device depend nowait to from"
                                                                        : "if device depend nowait map");
  if (!find_clause(clauses, "map") && !find_clause(clauses, "to") && !find_clause(clauses, "from")) {
    throw Fault(Kind::directive, directive.where, "'{}' names no data", directive.name);
  }
  // `delete` drops every reference at once, which in OpenACC is a property of the whole directive.
  const auto deletes = [](const Clause* clause) { return has_modifier(*clause, "delete"); };
  Clauses deleting;
  std::ranges::copy_if(clauses, std::back_inserter(deleting), deletes);
  std::erase_if(clauses, deletes);
  const auto data = read_data_directive(cx, directive, kind, clauses);
  const auto final = read_data_directive(cx, directive, kind, deleting);
  final->condition = data->condition;
  final->finalize = true;
  DeviceClause device(cx, clauses);
  device.choose();
  for (const auto& each : {data, final}) {
    if (!each->data.empty()) cx.out().emit(ir::Data{each});
  }
  device.restore();
}

void lower_taskwait(Context& cx, const Directive& directive) {
  for (const Clause* clause : checked_clauses(directive, "depend nowait")) check_task_clause(cx, *clause);
  cx.out().emit(ir::Data{std::make_shared<ir::DataDirective>(ir::DataDirective{
      .where = directive.where, .kind = DataKind::wait, .queueing = {.waits_for_all = true}})});
}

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
  if (!items.empty()) declare_on_device(cx, std::move(items), clause.where);
}

void lower_declare_target(Context& cx, const Directive& directive) {
  Clauses lists = checked_clauses(directive, "to enter link device_type");
  std::erase_if(lists, [](const Clause* clause) { return clause->name == "device_type"; });
  if (directive.argument) lists.push_back(directive.argument);
  if (!cx.scopes.at_file_scope())
    throw Fault(Kind::unsupported, directive.where, "'{}' must stand at file scope", directive.name);
  if (lists.empty()) cx.unit.declare_targets.push_back(directive.where);
  for (const Clause* clause : lists) declare_listed(cx, *clause);
}

void end_declare_target(Context& cx, const Directive& directive) {
  checked_clauses(directive, "");
  if (cx.unit.declare_targets.empty())
    throw Fault(Kind::directive, directive.where, "no 'declare target' is open here");
  cx.unit.declare_targets.pop_back();
}

}  // namespace

void lower_openmp(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Directive& directive = *stmt.directive;
  const std::string_view name = directive.name;
  if (name == "target data") return lower_target_data(cx, stmt);
  if (name == "target enter data") return lower_data_motion(cx, directive, DataKind::enter);
  if (name == "target exit data") return lower_data_motion(cx, directive, DataKind::exit);
  if (name == "target update") return lower_data_motion(cx, directive, DataKind::update);
  if (name == "taskwait") return lower_taskwait(cx, directive);
  if (name == "declare target" || name == "begin declare target") return lower_declare_target(cx, directive);
  if (name == "end declare target") return end_declare_target(cx, directive);
  if (has_word("single master critical barrier", name)) return lower_synchronization(cx, stmt);
  if (name == "atomic") {
    return lower_atomic(
        cx,
        checked_clauses(directive, "read write update capture seq_cst acq_rel acquire release relaxed hint"),
        *stmt.body);
  }
  if (name == "declare simd") {
    // A hint: any function can be called in a vector loop.
    checked_clauses(directive, "simdlen linear aligned uniform inbranch notinbranch");
    return;
  }
  lower_openmp_compute(cx, stmt);
}

void apply_declare_target(Context& cx, ir::Variable& variable) {
  if (cx.unit.declare_targets.empty() || variable.declared || !is_complete(variable.type)) return;
  declare_on_device(cx, {{DataAction::copyin, whole_variable(cx, variable, variable.where)}}, variable.where);
}

}  // namespace accsh::sema

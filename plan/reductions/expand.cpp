#include "plan/reductions/expand.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "analysis/mod_ref.hpp"
#include "analysis/updates.hpp"
#include "plan/check_marks.hpp"
#include "plan/normalize/privatize.hpp"
#include "plan/reductions/reduce.hpp"

namespace accsh::plan {
namespace {

Fault unknown_place(const ir::Section& section) {
  return {Kind::unsupported, section.site.where,
          "the place of '{}' must be known before the region starts, as it is reduced across gangs",
          section.site.name};
}

/// Whether a loop follows that stands between two marks of `--check`.
bool begins_marked_loop(Block::iterator stmt, Block::iterator end) {
  const auto is_mark = [](const Stmt& each, const ir::Builtin& mark) {
    return each.is<ir::Call>() && each.as<ir::Call>()->builtin == &mark;
  };
  return end - stmt > 2 && is_mark(stmt[0], check_mark::loop_begin) && is_mark(stmt[2], check_mark::loop_end);
}

bool moves_within(const ir::Section& section, const ModRef& statement) {
  return std::ranges::any_of(section.dimensions, [&](const ir::Dimension& dimension) {
    return !statement.is_invariant(dimension.start) || !statement.is_invariant(dimension.length);
  });
}

/// Spells each update of a real variable by `max` or `min` as the IR's own operator. That passes over a NaN,
/// and has no branch to keep iterations from running side by side.
void straighten_extremes(Variable* variable, Block& code) {
  if (!is_float(variable->scalar)) return;
  for (Stmt& stmt : code) {
    const std::optional<Update> update = exact_update(variable, stmt);
    if (!update || (update->op != ir::ReductionOp::maximum && update->op != ir::ReductionOp::minimum) ||
        !update->operand) {
      ir::for_each_block(stmt, [&](Block& inner) { straighten_extremes(variable, inner); });
      continue;
    }
    // Rounding keeps order, so it may come before the comparison as well as after it.
    const Expr operand = ir::convert(variable->scalar, update->operand);
    stmt.node =
        ir::Assign{variable, update->op == ir::ReductionOp::maximum ? maximum(ir::read(variable), operand)
                                                                    : minimum(ir::read(variable), operand)};
  }
}

class Expansion {
 public:
  Expansion(const Context& context, Region& region, Kernel& kernel)
      : arena_(context.arena()), region_(region), kernel_(kernel) {}

  VariableSet run() {
    Block start;
    Emitter at_start(arena_, start, region_.where);
    PartialUsers in_region(region_.body);
    for (const ir::Reduction& reduction : region_.directive.reductions)
      reduce_across_gangs(reduction, in_region, at_start);
    in_region.finish();
    locals_ = declared(region_.body);
    note_values();
    locals_.merge(declared(start));
    const Dataflow dataflow(region_.body);
    ir::walk(region_.body, [&](const Stmt& stmt) { note_results(stmt, dataflow); });

    Block body;
    for (auto stmt = region_.body.begin(); stmt != region_.body.end();) {
      Emitter out(arena_, body, stmt->where);
      const auto first = std::exchange(stmt, stmt + (begins_marked_loop(stmt, region_.body.end()) ? 3 : 1));
      const Block original(first, stmt);
      Block one = original;
      find_gang_reductions(one, ModRef(original), at_start, out);
      block(one);
      out.append(std::move(one));
    }
    at_start.append(std::move(body));
    region_.body = std::move(start);
    return std::move(results_);
  }

 private:
  [[nodiscard]] bool is_gangs_own(Variable* variable) const {
    return locals_.contains(variable) ||
           std::ranges::any_of(region_.directive.first_privates, [&](const ir::Section& section) {
             return section.variable == variable && is_plain_scalar(section);
           });
  }

  /// A reduction gives the host a result, unless the region only uses the variable for itself.
  void note_results(const Stmt& stmt, const Dataflow& dataflow) {
    const Schedule* schedule = schedule_of(stmt);
    for (const ir::Reduction& reduction : reductions_of(stmt)) {
      Variable* variable = reduction.section.variable;
      if (is_plain_scalar(reduction.section) && !is_gangs_own(variable) &&
          ((schedule != nullptr && schedule->levels.gang) || dataflow.is_read_first(variable))) {
        results_.insert(variable);
      }
    }
  }

  void reduce_across_gangs(const ir::Reduction& reduction, PartialUsers& users, Emitter& out) {
    if (is_plain_scalar(reduction.section)) results_.insert(reduction.section.variable);
    Partial partial = begin_partial(reduction, users, false, out);
    kernel_.reductions.push_back(
        {.what = std::move(partial.what), .partial = partial.variable, .target = partial.target});
    kernel_.reduces_across_gangs = true;
  }

  void note_values() {
    const Dataflow dataflow(region_.body);
    for (Variable* local : locals_) {
      const Stmt* definition = dataflow.sole_definition(local);
      if (!dataflow.definitions(local).empty())
        values_[local] = definition != nullptr ? definition->as<ir::Assign>()->value : nullptr;
    }
  }

  /// A section's bounds stand in temporaries just before its loop, and are needed before `outermost`.
  void resolve_bounds(ir::Section& section, const ModRef& outermost) const {
    const auto value_of = [&](const Expr& node) -> Expr {
      if (node->op != Op::read || !node->variable()->name.empty() || !outermost.declares(node->variable()))
        return nullptr;
      const auto found = values_.find(node->variable());
      return found == values_.end() || !found->second || can_fault(found->second) ? nullptr : found->second;
    };
    for (ir::Dimension& dimension : section.dimensions) {
      for (Expr* bound : {&dimension.start, &dimension.length}) *bound = ir::rewrite(*bound, value_of);
    }
  }

  /// A pointer of the region may lead to what all gangs share. Then it is set anew where the partial result
  /// begins.
  void lift_pointers(Block& loop, const ModRef& outermost, Emitter& before) {
    VariableMap lifted;
    for (const ir::Reduction& reduction : schedule_of(loop[0])->directive.reductions) {
      const auto found = values_.find(reduction.section.variable);
      if (found == values_.end() || found->first->scalar != Scalar::ptr) continue;
      const Expr& value = found->second;
      const auto is_own_address = [&](const ir::Node& node) {
        return node.op == Op::address && is_gangs_own(node.variable());
      };
      const bool is_set_already = outermost.assignments(found->first) == 0;
      const auto is_unknown = [&](const ir::Node& node) {
        return node.op == Op::read && (locals_.contains(node.variable()) ||
                                       (!is_set_already && outermost.assignments(node.variable()) != 0));
      };
      if (value && ir::any_node(value, is_own_address)) continue;
      if (!value || ir::any_node(value, is_unknown)) throw unknown_place(reduction.section);
      lifted[found->first] = before.variable(is_set_already ? ir::read(found->first) : value);
    }
    rename(loop, lifted);
  }

  /// A scalar's partial result begins with the kernel. An array's may need sizes that are set on the way,
  /// so it begins before the outermost statement that holds its loop.
  void find_gang_reductions(Block& code, const ModRef& outermost, Emitter& at_start, Emitter& before) {
    for (Stmt& stmt : code) {
      const Schedule* schedule = schedule_of(stmt);
      if (schedule == nullptr || !schedule->levels.gang) {
        ir::for_each_block(stmt,
                           [&](Block& inner) { find_gang_reductions(inner, outermost, at_start, before); });
        continue;
      }
      Block loop;
      loop.push_back(std::move(stmt));
      lift_pointers(loop, outermost, before);
      std::vector<ir::Reduction> reductions = schedule_of(loop[0])->directive.reductions;
      PartialUsers users(loop);
      for (ir::Reduction& reduction : reductions) {
        if (is_gangs_own(reduction.section.variable)) continue;
        resolve_bounds(reduction.section, outermost);
        if (moves_within(reduction.section, outermost)) throw unknown_place(reduction.section);
        reduce_across_gangs(reduction, users, is_plain_scalar(reduction.section) ? at_start : before);
      }
      users.finish();
      stmt = std::move(loop[0]);
    }
  }

  /// The marks of `--check` stay right around their loop, as its iterations neither begin nor fold a partial
  /// result.
  void block(Block& code) {
    Block result;
    for (auto stmt = code.begin(); stmt != code.end(); ++stmt) {
      Emitter out(arena_, result, stmt->where);
      const bool is_marked = begins_marked_loop(stmt, code.end());
      const auto first = is_marked ? stmt++ : stmt;
      std::vector<Partial> partials;
      Levels levels;
      if (auto* loop = stmt->as<ir::For>();
          loop != nullptr && loop->schedule && loop->schedule->levels.any()) {
        levels = loop->schedule->levels;
        levels.vector = levels.vector || kernel_.layout == KernelInfo::Layout::rows;
        PartialUsers users(loop->body);
        for (const ir::Reduction& reduction : loop->schedule->directive.reductions)
          partials.push_back(begin_partial(reduction, users, levels.worker || levels.vector, out));
        users.finish();
      }
      ir::for_each_block(*stmt, [&](Block& inner) { block(inner); });
      if (is_marked) ++stmt;
      std::move(first, stmt + 1, std::back_inserter(result));
      for (const Partial& partial : partials) finish_partial(partial, levels, out);
    }
    code = std::move(result);
  }

  ir::Arena& arena_;
  Region& region_;
  Kernel& kernel_;
  VariableSet locals_;
  VariableSet results_;
  std::map<Variable*, Expr> values_;  ///< The value of each local; null if it has several.
};

}  // namespace

void PartialUsers::finish() {
  rename(code, scalars);
  for (const auto& [original, partial] : scalars) straighten_extremes(partial, code);
}

Partial begin_partial(const ir::Reduction& reduction, PartialUsers& users, bool is_per_thread, Emitter& out) {
  const ir::Section& section = reduction.section;
  Partial partial{reduced_for(reduction, out.arena())};
  Reduced& what = partial.what;
  if (is_plain_scalar(section)) {
    partial.target = section.variable;
    Block unused;
    partial.variable = users.scalars[section.variable] = private_scalar(section.variable, unused, out);
    partial.variable->is_accumulator = true;

    out.emit(ir::Assign{partial.variable, identity(what.op, what.numbers[0])});
    return partial;
  }
  what.count = out.keep(what.count);
  const auto schedule = [&] {
    return is_per_thread ? std::make_shared<Schedule>(Schedule{.is_per_thread = true}) : nullptr;
  };
  if (is_table_of_rows(section)) {
    const Rows rows = rows_of(section);
    partial.target = out.variable(rows.table);
    what.row_bytes = out.variable(rows.row_bytes);
    what.row_start = out.variable(rows.row_start);
    partial.variable = declare_rows(section, false, out);
    private_table(section, ir::address(partial.variable), users.code, out, schedule())->is_accumulator =
        is_per_thread;
  } else {
    const Extent extent = extent_of(section);
    partial.target = out.variable(ir::offset(extent.origin, extent.start));
    partial.variable = private_array(section, extent, users.code, out);
  }
  partial.variable->is_accumulator = is_per_thread;
  for_each_number(what, schedule(), out, [&](Emitter& body, const Reduced::Number& number, const Expr& at) {
    body.emit(ir::Store{ir::offset(ir::address(partial.variable), at), identity(what.op, number),
                        access_for(what, number)});
  });
  return partial;
}

void finish_partial(const Partial& partial, Levels levels, Emitter& out) {
  const Reduced& what = partial.what;
  if (partial.is_scalar()) {
    const Reduced::Number& number = what.numbers[0];
    Variable* value = out.variable(ir::read(partial.variable));
    emit_fold({value, what.op, number, levels}, out);
    return out.emit(
        ir::Assign{partial.target, finished(what, number, ir::read(partial.target), ir::read(value))});
  }
  for_each_number(what, nullptr, out, [&](Emitter& body, const Reduced::Number& number, const Expr& at) {
    Variable* value = body.variable(
        ir::load(number.type, ir::offset(ir::address(partial.variable), at), access_for(what, number)));
    emit_fold({value, what.op, number, levels}, body);
    accumulate(what, number, place_in(what, ir::read(partial.target), at), ir::read(value), body);
  });
}

VariableSet expand_reductions(const Context& context, Region& region, Kernel& kernel) {
  return Expansion(context, region, kernel).run();
}

}  // namespace accsh::plan

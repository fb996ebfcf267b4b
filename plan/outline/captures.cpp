#include "plan/outline/captures.hpp"

#include <algorithm>
#include <utility>

#include "analysis/mod_ref.hpp"
#include "plan/check_marks.hpp"
#include "plan/futures/formulas.hpp"
#include "plan/normalize/privatize.hpp"
#include "plan/parallelize/tight_nest.hpp"

namespace accsh::plan {
namespace {

namespace calls = ir::directive_call;
using Default = ir::ComputeDirective::Default;
using IfAbsent = ImplicitData::IfAbsent;

VariableList free_variables(const Block& body) {
  const VariableSet locals = declared(body);
  VariableList free;
  for (Variable* variable : mentioned(body)) {
    if (!locals.contains(variable)) free.add(variable);
  }
  for (Variable* global : CallGraph(body).globals_of_functions()) free.add(global);
  return free;
}

/// Whether a pointer that a clause named still belongs to that section, and has not been given another one's
/// place.
Expr is_moved_within(const Expr& pointer, const ir::Section& section) {
  if (pointer->op == Op::address) return i32(1);
  const ir::Dimension& rows = section.dimensions[0];
  const Expr distance = subtract(wide(pointer), wide(section.base));
  return both(less_equal(i64(0), distance),
              less(distance, multiply(add(rows.start, rows.length), rows.stride)));
}

/// The implicit data clauses of one region.
class ImplicitClauses {
 public:
  ImplicitClauses(const Context& context, const Region& region, Emitter& host)
      : context_(context), region_(region), host_(host) {}

  /// Under `default(none)`, refuses a variable of the region's own text that no clause names.
  void require_clause(Variable* variable) const {
    if (region_.inherits_data || region_.directive.data_default != Default::none || !is_users(variable))
      return;
    if (region_.clause_for(variable) != nullptr || variable->declared || is_named_in_part(variable)) return;
    context_.diagnostics.error(
        Kind::directive, region_.directive.where,
        "'{}' is in no data clause, which 'default(none)' requires; name it in 'copy', "
        "'present' or 'firstprivate'",
        variable->name);
  }

  /// Makes sure that the data at `pointer`, which belongs to `variable`, is on the device.
  void map(Variable* variable, const Expr& pointer, const Reach* reach, bool is_scalar) const {
    const ir::DataItem* clause = region_.clause_for(variable);
    const bool is_own =
        clause != nullptr && std::ranges::any_of(region_.directive.data, [&](const ir::DataItem& item) {
          return item.section.variable == variable && item.section.is_direct;
        });
    if (is_own) return;
    const IfAbsent if_absent = policy(variable, clause, is_scalar);
    const ImplicitData& data = context_.descriptions.implicit_data.emplace_back(
        ImplicitData{{region_.directive.where, variable->name}, if_absent, reach});
    host_.call(context_.builtin(calls::map_implicit), {ir::handle(&data), pointer});

    if (clause != nullptr || variable->declared || !is_users(variable) || region_.directive.on_host) return;
    if (region_.inherits_data && !is_scalar) return;
    context_.remark(region_.directive.where, "'{}' has no clause: {}{}", variable->name,
                    if_absent == IfAbsent::fail ? "it must be present"
                    : reach->is_written         ? "unless present, it is copied in and out"
                                                : "unless present, it is copied in",
                    reach->links.empty() ? "" : ", with what its pointers lead to");
    if (context_.options.strict && variable->scalar == Scalar::ptr && if_absent == IfAbsent::copy) {
      context_.tolerate(Kind::inferred, region_.directive.where,
                        fmt::format("OpenACC does not know how much '{0}' points to; add a clause such as "
                                    "'copy({0}[0:n])' or 'present({0})'",
                                    variable->name));
    }
  }

  /// The device's pointer for the host's.
  [[nodiscard]] Expr translate(const Variable* variable, const Expr& pointer) const {
    const ir::DataItem* clause = region_.clause_for(variable);
    Expr hint = pointer;

    if (clause != nullptr && clause->section.is_subarray) {
      const ir::Dimension& rows = clause->section.dimensions[0];
      const Expr start = multiply(rows.start, rows.stride);
      hint = ir::offset(ir::select(is_moved_within(pointer, clause->section), clause->section.base, pointer),
                        start);
    }
    if (const ir::Section* part = clause == nullptr ? own_part(variable) : nullptr)
      hint = ir::offset(part->base, multiply(part->dimensions[0].start, part->dimensions[0].stride));
    return host_.call(context_.builtin(calls::translate), {pointer, hint});
  }

  [[nodiscard]] bool is_users(Variable* variable) const {
    return !variable->name.empty() && !variable->is_read_only && region_.named.contains(variable);
  }

  [[nodiscard]] IfAbsent policy(Variable* variable, const ir::DataItem* clause, bool is_scalar) const {
    const auto action = clause != nullptr ? std::optional(clause->action) : variable->declared;
    if (action == DataAction::link || action == DataAction::no_create || action == DataAction::deviceptr)
      return IfAbsent::leave;
    const bool must_be_present = region_.directive.data_default == Default::present && !action &&
                                 !is_scalar && is_users(variable) && !is_named_in_part(variable);
    return must_be_present ? IfAbsent::fail : IfAbsent::copy;
  }

 private:
  /// The region's own section that lies in what the variable leads to, as `rows[r][0:n]` does in an array of
  /// arrays.
  [[nodiscard]] const ir::Section* own_part(const Variable* variable) const {
    const auto found = std::ranges::find_if(region_.directive.data, [&](const ir::DataItem& item) {
      return item.section.variable == variable && item.section.base && !item.section.holder &&
             !item.section.dimensions.empty();
    });
    return found != region_.directive.data.end() ? &found->section : nullptr;
  }

  [[nodiscard]] bool is_named_in_part(const Variable* variable) const {
    const auto is_named = [&](const ir::DataItem* item) { return item->section.variable == variable; };
    return std::ranges::any_of(region_.visible, is_named) ||
           names(region_.directive.first_privates, variable) || names(region_.directive.reductions, variable);
  }

  const Context& context_;
  const Region& region_;
  Emitter& host_;
};

std::vector<Variable*> array_targets(const Kernel& kernel) {
  std::vector<Variable*> targets;
  for (const GangReduction& reduction : kernel.reductions) {
    if (reduction.partial->scalar == Scalar::none) targets.push_back(reduction.target);
  }
  return targets;
}

class Capture {
 public:
  Capture(const Context& context, const Region& region, Kernel& kernel, const VariableSet& results,
          Emitter& host)
      : context_(context),
        region_(region),
        kernel_(kernel),
        results_(results),
        host_(host),
        clauses_(context, region, host),
        points_to_(region.points_to(kernel.body)),
        deep_copy_(kernel.body, points_to_, array_targets(kernel)),
        dataflow_(kernel.body),
        entry_(context.arena(), prologue_, region.where) {
    bodies_.push_back(&kernel.body);
    for (ir::Function* function : kernel.functions) bodies_.push_back(&function->body);
    for (const Block* body : bodies_) effects_.emplace_back(*body, &points_to_);
  }

  Captured run() {
    VariableList free = free_variables(kernel_.body);
    for (const GangReduction& reduction : kernel_.reductions) {
      if (reduction.partial->scalar != Scalar::none) free.add(reduction.target);
    }
    // All data is mapped before any pointer is translated, as one variable may lead to another's.
    std::vector<std::function<void()>> bindings;
    for (Variable* variable : free) bindings.push_back(prepare(variable));
    for (const auto& bind : bindings) bind();
    for (Block* body : bodies_) move_to_memory(*body, in_memory_, context_.arena(), true);
    kernel_.body.insert(kernel_.body.begin(), prologue_.begin(), prologue_.end());
    return std::move(captured_);
  }

 private:
  struct Use {
    bool is_set = false;
    bool is_addressed = false;
    bool is_in_callee = false;
  };

  [[nodiscard]] Use use_of(Variable* variable) const {
    Use use{.is_set = results_.contains(variable)};
    for (std::size_t k = 0; k < bodies_.size(); ++k) {
      use.is_set = use.is_set || effects_[k].assignments(variable) != 0;
      use.is_addressed = use.is_addressed || effects_[k].takes_address(variable);
      use.is_in_callee = use.is_in_callee || (k > 0 && effects_[k].names(variable));
    }
    return use;
  }

  std::function<void()> prepare(Variable* variable) {
    if (!results_.contains(variable)) clauses_.require_clause(variable);
    if (variable->scalar == Scalar::none) {
      clauses_.map(variable, ir::address(variable), deep_copy_.reach_of(variable, context_.descriptions),
                   false);
      return [=, this] {
        const Expr pointer = clauses_.translate(variable, ir::address(variable));
        note_table(*variable, *pointer->variable());
        use_memory(variable, pointer);
      };
    }
    const Use use = use_of(variable);
    const bool is_first_private = std::ranges::any_of(
        region_.directive.first_privates,
        [&](const ir::Section& section) { return section.variable == variable && is_plain_scalar(section); });
    const bool changes = use.is_set || use.is_addressed;
    const bool is_routines =
        variable->storage == ir::Storage::global && (use.is_in_callee || !region_.named.contains(variable));
    const bool is_shared = !is_first_private && (results_.contains(variable) || region_.shares_scalars() ||
                                                 is_routines || region_.is_mapped_back(variable));
    const bool may_be_present = context_.facts.may_be_present(variable);

    if (is_shared && results_.contains(variable) && clauses_.is_users(variable) &&
        !region_.is_mapped(variable) && returns_on_queue(context_, region_)) {
      emit_implied_copy(context_, region_, variable, host_);
      return prepare_in_place(variable, use);
    }
    if ((region_.is_mapped(variable) && !is_first_private) ||
        (is_shared && (may_be_present || use.is_addressed)) || (is_shared && is_routines && changes)) {
      return prepare_in_place(variable, use);
    }
    if (variable->scalar == Scalar::ptr && dataflow_.is_live_at_entry(variable, true) &&
        !is_only_a_number(variable)) {
      clauses_.map(variable, ir::read(variable), deep_copy_.reach_of(variable, context_.descriptions), false);
    }
    if (is_shared && use.is_set && (results_.contains(variable) || region_.is_live_after(variable))) {
      return [=, this] { use_cell(variable); };
    }
    if (variable->scalar != Scalar::ptr && clauses_.is_users(variable) && !is_first_private &&
        !region_.shares_scalars()) {
      context_.remark(region_.directive.where, "'{}' is firstprivate", variable->name);
      if (context_.options.is_for_check) warn_of_lost_atomic(context_, kernel_.body, variable);
    }
    return [=, this] { use_value(variable, use); };
  }

  /// OpenMP leaves a pointer to nothing that is mapped as it is, which shows where it is only made a number.
  [[nodiscard]] bool is_only_a_number(Variable* pointer) const {
    if (!region_.directive.is_openmp || region_.directive.on_host || effects_[0].takes_address(pointer))
      return false;
    int other_reads = 0;
    bool makes_pointers = false;
    for (const Block* body : bodies_) {
      ir::walk_nodes(*body, [&](const ir::Node& node) {
        if (node.op == Op::read && node.variable() == pointer) ++other_reads;
        if (node.op == Op::convert && is_read_of(node.operands[0], pointer)) --other_reads;
        makes_pointers |= node.op == Op::convert && node.type == Scalar::ptr;
      });
    }
    return other_reads == 0 && !makes_pointers;
  }

  /// A small constant array is compiled into the kernel, so an element whose index is known takes no load.
  void note_table(const Variable& array, Variable& pointer) const {
    constexpr std::uint64_t largest_table = 4096;
    if (!array.is_table || array.size > largest_table || !context_.pipeline().is_on(Pass::tables)) return;
    pointer.is_table = true;
    pointer.image = array.image;
    pointer.image.resize(array.size);
    if (!array.name.empty())
      context_.remark(region_.directive.where, "the values of '{}' are compiled into the kernel", array.name);
  }

  /// The kernel uses the device's copy of the scalar's own memory.
  std::function<void()> prepare_in_place(Variable* variable, Use use) {
    const bool is_written = !variable->is_read_only && (use.is_set || deep_copy_.writes_to(variable));
    clauses_.map(variable, ir::address(variable),
                 deep_copy_.reach_of_scalar(variable, is_written, context_.descriptions), true);
    const bool is_surely_there =
        clauses_.policy(variable, region_.clause_for(variable), true) == IfAbsent::copy;
    const bool may_change = effects_[0].may_write_indirectly(variable);
    return [=, this] {
      const Expr pointer =
          host_.call(context_.builtin(calls::translate), {ir::address(variable), ir::address(variable)});
      // `--check` must see each read where the program has it.
      if (use.is_set || use.is_addressed || use.is_in_callee || may_change || !is_surely_there ||
          context_.options.is_for_check)
        return use_memory(variable, pointer);
      Variable* local = private_scalar(variable, kernel_.body, entry_);
      const ir::Access access{.site = context_.arena().add(Site{region_.where, variable->name}),
                              .align = align_of(variable->scalar)};
      entry_.emit(ir::Assign{local, ir::load(variable->scalar, pointer, access)});
      captured_.host_copies[local] = variable;
    };
  }

  /// A scalar that the host keeps in a register travels there and back in a cell of memory.
  void use_cell(Variable* variable) {
    const bool is_pointer = variable->scalar == Scalar::ptr;
    Variable* cell = host_.variable(value_of(variable));
    const Reach& reach =
        context_.descriptions.reaches.emplace_back(Reach{size_of(variable->scalar), {}, true});
    const ImplicitData& data = context_.descriptions.implicit_data.emplace_back(
        ImplicitData{{region_.directive.where, variable->name}, IfAbsent::copy, &reach});
    use_memory(variable, map_cell(variable, cell, data));

    Emitter after = host_.into(captured_.afterwards);
    after.emit(ir::Assign{variable, is_pointer
                                        ? after.call(context_.builtin(calls::to_host), {ir::read(cell)})
                                        : ir::read(cell)});
    if (clauses_.is_users(variable) && !region_.directive.on_host) {
      context_.remark(region_.directive.where, "'{}' is copied in and out", variable->name);
    }
  }

  /// The target of a reduction that the body never names is touched by the last gang alone.
  Expr map_cell(Variable* variable, Variable* cell, const ImplicitData& data) {
    const auto names_it = [&](const ModRef& body) { return body.names(variable); };
    const Expr pointer = ir::address(cell);
    if (std::ranges::none_of(effects_, names_it)) {
      const bool is_alone = std::ranges::count(kernel_.reductions, variable, &GangReduction::target) == 1;
      Expr slot = host_.call(context_.builtin(calls::map_result), {ir::handle(&data), pointer});
      kernel_.reads_results |= !is_alone;
      if (!is_alone) return slot;
      GangReduction& reduction = *std::ranges::find(kernel_.reductions, variable, &GangReduction::target);
      reduction.initial = host_.variable(ir::read(variable));
      const auto& shares_memory = context_.options.shares_memory;
      if (suits_formula(variable->scalar) && context_.pipeline().is_on(Pass::futures) && shares_memory &&
          !shares_memory())
        reduction.echo = host_.variable(host_.call(context_.builtin(future_call::echo), {slot}));
      return slot;
    }
    host_.call(context_.builtin(calls::map_implicit), {ir::handle(&data), pointer});
    return host_.call(context_.builtin(calls::translate), {pointer, pointer});
  }

  void use_memory(Variable* variable, const Expr& pointer) {
    in_memory_[variable] = pointer;
    for (GangReduction& reduction : kernel_.reductions) {
      if (reduction.target == variable) reduction.target = entry_.variable(pointer);
    }
  }

  Expr value_of(Variable* variable) {
    return variable->scalar == Scalar::ptr ? clauses_.translate(variable, ir::read(variable))
                                           : ir::read(variable);
  }

  void use_value(Variable* variable, Use use) {
    Variable* argument = host_.variable(value_of(variable), variable->name);
    argument->where = variable->where;  // So that a fault shows it.
    if (use.is_set || use.is_addressed) {
      entry_.emit(ir::Assign{private_scalar(variable, kernel_.body, entry_), ir::read(argument)});
    }
    for (Block* body : bodies_) rename(*body, {{variable, argument}});
  }

  const Context& context_;
  const Region& region_;
  Kernel& kernel_;
  const VariableSet& results_;
  Emitter& host_;
  ImplicitClauses clauses_;
  PointsTo points_to_;
  DeepCopy deep_copy_;
  Dataflow dataflow_;  ///< These three are asked before any variable is bound.
  std::vector<Block*> bodies_;
  std::vector<ModRef> effects_;
  Block prologue_;
  Emitter entry_;
  Captured captured_;
  std::map<Variable*, Expr> in_memory_;
};

/// A copy of a `firstprivate` section for the region's kernels.
Expr take_snapshot(const Context& context, const ir::Section& section, const Expr& from, const Expr& size,
                   Emitter& host) {
  return host.call(context.builtin(calls::snapshot),
                   {from, size, ir::handle(context.arena().add(section.site))});
}

/// The host gathers the rows. If none can change, that one copy serves all gangs.
void copy_rows_for_gangs(const Context& context, const ir::Section& section, Block& body, Emitter& host,
                         Emitter& entry) {
  const Expr size = rows_of(section).size;
  Expr storage = take_snapshot(context, section, ir::address(declare_rows(section, true, host)), size, host);
  if (DeepCopy(body, PointsTo(body)).writes_anywhere()) {
    const ir::Access access{.site = context.arena().add(section.site)};
    const Expr snapshot = std::exchange(storage, ir::address(declare_rows(section, false, entry)));
    entry.emit(ir::Copy{storage, snapshot, size, access, access});
  }
  private_table(section, storage, body, entry);
}

/// Where `firstprivate` is each thread's, the innermost loop that the threads share; else null.
ir::For* loop_of_threads(Region& region) {
  const auto found = std::ranges::find_if(region.body, is_parallel_loop);
  if (!region.directive.has_threads || region.has_lone_threads || found == region.body.end()) return nullptr;
  ir::For* loop = found->as<ir::For>();
  while (ir::For* inner = tight_inner_loop(*loop)) {
    if (!inner->schedule->is_collapsed) break;
    loop = inner;
  }
  return loop;
}

/// One copy serves all gangs if none writes to it. Each iteration may be taken for a thread, so that a small
/// copy need not be a thread's for long.
void copy_first_private(const Context& context, Region& region, const ir::Section& section, Emitter& host,
                        Emitter& entry) {
  constexpr std::int64_t most_for_iteration = 1024;
  const Extent extent = extent_of(section);
  const Expr snapshot =
      take_snapshot(context, section, ir::offset(extent.origin, extent.start), extent.size, host);
  const bool is_written = DeepCopy(region.body, PointsTo(region.body)).writes_through(section.variable);
  ir::For* loop = is_written ? loop_of_threads(region) : nullptr;
  if (loop != nullptr && ir::constant_of(extent.size).value_or(INT64_MAX) > most_for_iteration) {
    context.remark(region.where, "each team has one thread: each thread has its own '{}'", section.site.name);
    region.has_lone_threads = true;
    loop = nullptr;
  }
  // Only a copy of the kernel's own has the alignment that an allocator asks for.
  constexpr std::uint32_t snapshot_alignment = 16;
  if (is_written || section.variable->align > snapshot_alignment) {
    Block start;
    Emitter at = loop != nullptr ? entry.into(start) : entry;
    const ir::Access access{.site = context.arena().add(section.site)};
    const Expr copy =
        ir::address(private_array(section, extent, loop != nullptr ? loop->body : region.body, at));
    at.emit(ir::Copy{copy, snapshot, extent.size, access, access});
    if (loop == nullptr) return;
    loop->body.insert(loop->body.begin(), start.begin(), start.end());
  }
  redirect(section, extent, snapshot, region.body, host);
}

}  // namespace

void apply_private_clauses(const Context& context, Region& region, Emitter& host) {
  Block copies;
  Emitter entry(context.arena(), copies, region.where);
  for (const ir::Section& section : region.directive.first_privates) {
    if (is_table_of_rows(section)) {
      copy_rows_for_gangs(context, section, region.body, host, entry);
    } else if (!is_plain_scalar(section)) {
      copy_first_private(context, region, section, host, entry);
    } else if (ir::For* loop =
                   ModRef(region.body).takes_address(section.variable) ? loop_of_threads(region) : nullptr) {
      Block start;
      Emitter iteration = entry.into(start);
      iteration.emit(
          ir::Assign{private_scalar(section.variable, loop->body, iteration), ir::read(section.variable)});
      loop->body.insert(loop->body.begin(), start.begin(), start.end());
    }
  }
  privatize(region.body, region.directive.privates, context.arena());
  region.body.insert(region.body.begin(), copies.begin(), copies.end());
}

void map_region_data(const Context& context, const Region& region, const std::vector<Variable*>& objects,
                     Emitter& host) {
  const ImplicitClauses clauses(context, region, host);
  const RegionAnalyses analyses(region);
  const ModRef mod_ref(region.body, &analyses.points_to());
  DeepCopy deep_copy(region.body, analyses.points_to());
  Descriptions& descriptions = context.descriptions;
  for (Variable* variable : free_variables(region.body)) {
    if (variable->scalar == Scalar::none || analyses.dataflow().is_read_first(variable))
      clauses.require_clause(variable);
    if (variable->scalar == Scalar::none) {
      clauses.map(variable, ir::address(variable), deep_copy.reach_of(variable, descriptions), false);
      continue;
    }
    if (variable->scalar == Scalar::ptr && analyses.dataflow().is_live_at_entry(variable, true))
      clauses.map(variable, ir::read(variable), deep_copy.reach_of(variable, descriptions), false);
    // A pointer of the region may have brought it to the device, and only to be read.
    const bool is_set = mod_ref.assignments(variable) != 0 || mod_ref.may_write_indirectly(variable);
    if (is_set && context.facts.may_be_present(variable) && analyses.points_to().is_exposed(variable))
      clauses.map(variable, ir::address(variable), deep_copy.reach_of_scalar(variable, true, descriptions),
                  true);
  }
  for (Variable* object : objects) {
    const ImplicitData& data = descriptions.implicit_data.emplace_back(
        ImplicitData{{region.where, object->name}, IfAbsent::copy, &descriptions.reaches.emplace_back()});
    host.call(context.builtin(calls::map_implicit), {ir::handle(&data), ir::address(object)});
  }
}

Captured capture_variables(const Context& context, const Region& region, Kernel& kernel,
                           const VariableSet& results, Emitter& host) {
  return Capture(context, region, kernel, results, host).run();
}

}  // namespace accsh::plan

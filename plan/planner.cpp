#include "plan/planner.hpp"

#include <algorithm>
#include <list>
#include <utility>

#include "ir/verify.hpp"
#include "plan/check_marks.hpp"
#include "plan/fusion/host_guards.hpp"
#include "plan/futures/host_futures.hpp"
#include "plan/nan_traps.hpp"
#include "plan/normalize/device_code.hpp"
#include "plan/normalize/privatize.hpp"
#include "plan/observed.hpp"
#include "plan/openmp/device_teams.hpp"
#include "plan/openmp/team.hpp"
#include "plan/openmp/thread_locals.hpp"
#include "plan/outline/data_calls.hpp"
#include "plan/parallelize/inner_loops.hpp"
#include "plan/parallelize/kernels_region.hpp"
#include "plan/parallelize/thread_limits.hpp"

namespace accsh::plan {
namespace {

/// Plans the constructs of one function.
class HostCode {
 public:
  HostCode(const Context& context, const ir::Function& function) : context_(context), function_(function) {}

  Block block(const Block& code) {
    Block result;
    for (const Stmt& stmt : code) {
      Emitter out(context_.arena(), result, stmt.where);
      try {
        statement(stmt, out);
      } catch (const Fault& fault) {
        context_.diagnostics.add(fault.diagnostic);
      }
    }
    return result;
  }

  [[nodiscard]] std::uint32_t label_count() const { return label_count_; }

 private:
  void statement(const Stmt& stmt, Emitter& out) {
    if (!ir::contains<ir::Compute, ir::Data>(stmt)) return out.append(stmt);
    if (stmt.is<ir::Data>()) return device_construct(stmt, out);
    if (const auto* compute = stmt.as<ir::Compute>())
      return compute->directive->team ? team_construct(stmt, out) : device_construct(stmt, out);
    if (const auto* branch = stmt.as<ir::If>())
      return out.emit(ir::If{branch->condition, block(branch->then), block(branch->otherwise)});
    const ir::Loop& loop = *stmt.as<ir::Loop>();
    loops_.push_back(stmt.where);
    out.emit(ir::Loop{block(loop.init), block(loop.test), loop.condition, block(loop.body), block(loop.step),
                      loop.tests_first, loop.directive});
    loops_.pop_back();
  }

  void device_construct(const Stmt& stmt, Emitter& out) {
    emit_entering(context_.library, stmt, function_, loops_, out);
    const auto* data = stmt.as<ir::Data>();
    if (data == nullptr) {
      const std::size_t earlier = context_.remarks.size();
      compute_region(stmt, out);
      remark_on_other_loops(stmt.as<ir::Compute>()->body, earlier, context_.remarks);
    } else if (data->directive->kind == ir::DataDirective::Kind::region) {
      data_region(*data, out);
    } else {
      emit_executable(context_, *data->directive, out);
    }
    emit_leaving(context_.library, out);
  }

  void team_construct(const Stmt& stmt, Emitter& out) {
    const ir::Compute& compute = *stmt.as<ir::Compute>();
    ir::ComputeDirective directive = *compute.directive;
    if (directive.team->kind != ir::TeamDirective::Kind::parallel_for || in_team_)
      return run_by_team(directive, compute.body, out);
    if (context_.options.is_sequential) directive.condition = i32(0);
    if (const std::optional<std::string> reason = reason_for_team(context_, directive, compute.body)) {
      context_.remark(directive.where, "a team of host threads runs this loop: {}", *reason);
      return run_by_team(directive, compute.body, out);
    }
    ir::If choice{out.call(context_.builtin(ir::team_call::fills_cores), {})};
    Emitter as_kernel = out.into(choice.then), as_team = out.into(choice.otherwise);
    device_construct(stmt, as_kernel);
    for (Variable* scalar : inferred_privates(compute)) {
      if (!context_.facts.is_read_after(function_, stmt, scalar))
        directive.privates.push_back(section_for(scalar, directive.where));
    }
    run_by_team(directive, compute.body, as_team);
    out.emit(std::move(choice));
  }

  void run_by_team(const ir::ComputeDirective& directive, const Block& source, Emitter& out) {
    const bool was_in_team = std::exchange(in_team_, true);
    Block body = block(source);
    in_team_ = was_in_team;
    emit_team_construct(
        context_, directive, std::move(body),
        {function_.name, label_count_, in_team_, directive.team->is_parallel() && may_make_tasks(source)},
        out);
  }

  /// A jump out of the region ends it too, as a `return` does that of a `declare`.
  void data_region(const ir::Data& data, Emitter& out) {
    const ir::DataDirective& directive = *data.directive;
    enclosing_.push_back(&directive);
    Block body = block(data.body);
    enclosing_.pop_back();
    emit_region_begin(context_, directive.condition, directive.queueing, directive.data, out,
                      has_only_kernels(body));
    edit_exits(body, [&](Stmt& exit) {
      Block leaving;
      Emitter at = out.into(leaving);
      if (auto* returning = exit.as<ir::Return>(); returning && returning->value)
        returning->value = at.keep(returning->value);
      emit_region_end(context_, at);
      emit_leaving(context_.library, at);
      at.append(exit);
      exit.node = ir::If{i32(1), std::move(leaving), {}};
    });
    out.append(std::move(body));
    emit_region_end(context_, out);
  }

  void compute_region(const Stmt& stmt, Emitter& out) {
    const ir::Compute& compute = *stmt.as<ir::Compute>();
    Region region{.directive = *compute.directive,
                  .where = compute.directive->where,
                  .function = function_.name,
                  .is_live_after =
                      [this, &stmt](Variable* variable) {
                        return context_.facts.is_read_after(function_, stmt, variable);
                      },
                  .is_exposed = [this](Variable* variable) { return context_.facts.is_exposed(variable); },
                  .label_count = function_.label_count};
    for (const ir::DataItem& item : compute.directive->data) region.visible.push_back(&item);
    for (auto outer = enclosing_.rbegin(); outer != enclosing_.rend() && !region.directive.on_host; ++outer) {
      for (const ir::DataItem& item : (*outer)->data) region.visible.push_back(&item);
      if (region.directive.data_default == ir::ComputeDirective::Default::unstated) {
        region.directive.data_default = (*outer)->data_default;
      }
    }
    if (context_.options.is_for_check) warn_of_inferred_privates(context_, stmt);
    const Block source = settle_teams(context_, region, compute.body, out);
    emit_thread_versions(context_, std::move(region), source, out,
                         [&](const Context& context, Region version, Emitter& at) {
                           plan_region(context, std::move(version), source, at);
                         });
  }

  void plan_region(const Context& context, Region region, const Block& source, Emitter& out) {
    make_device_code(context, region, source);
    if (region.directive.kind != ir::ComputeDirective::Kind::kernels)
      return outline_with_inner_loops(context, std::move(region), out);
    // Some of its labels become the host's.
    relabel(region.body, label_count_);
    region.label_count = label_count_;
    split_kernels_region(context, std::move(region), out);
  }

  const Context& context_;
  const ir::Function& function_;
  std::vector<const ir::DataDirective*> enclosing_;
  std::vector<Location> loops_;  ///< The host's, around the statement at hand.
  std::uint32_t label_count_ = function_.label_count;
  bool in_team_ = false;
};

bool has_echo(const Kernel& kernel) {
  return std::ranges::any_of(kernel.reductions,
                             [](const GangReduction& each) { return each.echo != nullptr; });
}

/// In source order, each once.
void tidy(std::vector<Remark>& remarks) {
  const auto place = [](const Remark& remark) { return std::pair(remark.where.file, remark.where.line); };
  std::ranges::stable_sort(remarks, {}, place);
  std::set<std::pair<std::pair<std::uint32_t, std::uint32_t>, std::string>> seen;
  std::erase_if(remarks,
                [&](const Remark& remark) { return !seen.emplace(place(remark), remark.text).second; });
}

}  // namespace

struct Planner::State {
  ir::Program& program;
  const ir::Library& library;
  Options options;
  std::list<Descriptions> descriptions = std::list<Descriptions>(1);  ///< The last is of the current plans.

  struct Plan {
    std::vector<const KernelInfo*> kernels;
    std::vector<const ir::Function*> outlined;
    std::vector<Remark> remarks;
    std::size_t size = 0;
  };
  std::map<const ir::Function*, Plan> plans;
  std::size_t kernel_count = 0, forgotten_size = 0;
  bool moves_pointers = false;  ///< Otherwise the plans take it that no kernel does.
};

Planner::Planner(ir::Program& program, const ir::Library& library, Options options)
    : state_(std::make_unique<State>(State{program, library, std::move(options)})) {}

Planner::~Planner() = default;

bool Planner::plan(std::span<ir::Function* const> functions, Diagnostics& diagnostics) {
  const bool traps_nan = state_->options.traps_nan;
  const Options& options = state_->options;
  const bool runs_ahead = !traps_nan && !options.compares && options.shares_memory &&
                          (has_plans() || std::ranges::any_of(functions, &ir::Function::has_constructs));
  const bool has_guards = runs_ahead && options.pipeline->is_on(Pass::fusion) && options.shares_memory();
  const bool has_futures = runs_ahead && options.pipeline->is_on(Pass::futures) && !options.is_for_check &&
                           !options.shares_memory();
  const FunctionSet launching =
      has_guards || has_futures
          ? launching_functions(functions, has_guards ? fusion::has_host_guards : passes_futures)
          : FunctionSet();
  const auto needs_plan = [&](const ir::Function* function) {
    return !function->planned &&
           (function->has_constructs || launching.contains(function) ||
            (traps_nan && function->is_defined && !function->is_library && !function->is_outlined));
  };
  if (std::ranges::none_of(functions, needs_plan)) return true;
  const ProgramFacts facts(state_->program, functions, state_->options.is_whole_program,
                           state_->moves_pointers);
  if (facts.moves_pointers() && !state_->moves_pointers && has_plans()) return false;
  state_->moves_pointers = facts.moves_pointers();
  Descriptions& descriptions = state_->descriptions.back();
  const auto context_for = [&](State::Plan& plan) {
    return Context{state_->program, state_->library, options, facts, descriptions, diagnostics, plan.remarks};
  };
  std::vector<ir::Function*> launchers;
  // A copy, as each `parallel` region adds a function to the program.
  for (ir::Function* function : std::vector(functions.begin(), functions.end())) {
    if (!needs_plan(function)) continue;
    State::Plan& plan = state_->plans[function];
    const std::size_t first = descriptions.kernels.size(), size = descriptions.arena.size();
    const std::size_t errors = diagnostics.error_count();
    descriptions.outlined.clear();
    const Context context = context_for(plan);
    HostCode host(context, *function);
    function->planned = host.block(function->body);
    function->label_count = host.label_count();
    use_own_copies(context, *function->planned);
    if (launching.contains(function)) launchers.push_back(function);
    if (has_guards && launching.contains(function))
      fusion::add_host_guards(context, launching, *function->planned, function->where);
    if (traps_nan) add_nan_traps(*function->planned, context.builtin(ir::trap_nan_call), context.arena());
    for (std::size_t k = first; k < descriptions.kernels.size(); ++k)
      plan.kernels.push_back(&descriptions.kernels[k]);
    plan.outlined = descriptions.outlined;
    plan.size = descriptions.arena.size() - size + 1;
    state_->kernel_count += plan.kernels.size();
    if (diagnostics.error_count() != errors) continue;
    for (const ir::Function* outlined : plan.outlined) ir::verify(*outlined);
  }
  if (!has_futures || (options.is_whole_program && std::ranges::none_of(descriptions.kernels, has_echo)))
    return true;
  for (ir::Function* function : launchers) {
    State::Plan& plan = state_->plans[function];
    const std::size_t size = descriptions.arena.size();
    add_futures(context_for(plan), launching, *function);
    plan.size += descriptions.arena.size() - size;
    options.pipeline->after(Pass::futures, {{function->where, function->name}, function->code()});
  }
  return true;
}

std::vector<Remark> Planner::remarks(std::span<ir::Function* const> functions) const {
  std::vector<Remark> all;
  for (const ir::Function* function : functions) {
    if (const auto plan = state_->plans.find(function); plan != state_->plans.end())
      all.insert(all.end(), plan->second.remarks.begin(), plan->second.remarks.end());
  }
  tidy(all);
  return all;
}

std::vector<const ir::Function*> Planner::forget(ir::Function& function) {
  function.planned.reset();
  auto plan = state_->plans.extract(&function);
  if (!plan) return {};
  for (const ir::Function* outlined : plan.mapped().outlined) state_->program.remove(*outlined);
  state_->kernel_count -= plan.mapped().kernels.size();
  state_->forgotten_size += plan.mapped().size;
  return std::move(plan.mapped().outlined);
}

void Planner::forget_all() {
  for (ir::Function* function : state_->program.functions) {
    function->planned.reset();
    if (function->is_outlined) state_->program.remove(*function);
  }
  state_->plans.clear();
  state_->kernel_count = state_->forgotten_size = 0;
  state_->moves_pointers = false;
  if (state_->descriptions.back().arena.size() != 0) state_->descriptions.emplace_back();
}

bool Planner::has_plans() const { return !state_->plans.empty(); }
bool Planner::has_kernels() const { return state_->kernel_count != 0; }
bool Planner::is_mostly_forgotten() const {
  return 2 * state_->forgotten_size > state_->descriptions.back().arena.size();
}

void Planner::free_forgotten() {
  state_->descriptions.erase(state_->descriptions.begin(), std::prev(state_->descriptions.end()));
}

std::size_t Planner::size() const {
  std::size_t objects = 0;
  for (const Descriptions& each : state_->descriptions) objects += each.arena.size();
  return objects;
}

std::vector<const KernelInfo*> Planner::kernels() const {
  std::vector<const KernelInfo*> current;
  for (const ir::Function* function : state_->program.functions) {
    const auto own = state_->plans.find(function);
    if (function->planned && own != state_->plans.end())
      current.insert(current.end(), own->second.kernels.begin(), own->second.kernels.end());
  }
  std::ranges::stable_sort(current, {}, [](const KernelInfo* kernel) {
    return std::pair(kernel->site.where.file, kernel->site.where.line);
  });
  return current;
}

}  // namespace accsh::plan

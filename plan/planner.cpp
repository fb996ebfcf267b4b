#include "plan/planner.hpp"

#include <algorithm>
#include <list>
#include <utility>

#include "plan/check_marks.hpp"
#include "plan/data_calls.hpp"
#include "plan/device_code.hpp"
#include "plan/inner_loops.hpp"
#include "plan/kernels_region.hpp"
#include "plan/observed.hpp"
#include "plan/team.hpp"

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
      return is_for_team(*compute) ? team_construct(*compute, out) : device_construct(stmt, out);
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

  [[nodiscard]] bool is_for_team(const ir::Compute& compute) const {
    const std::optional<ir::TeamDirective>& team = compute.directive->team;
    if (!team || team->kind != ir::TeamDirective::Kind::parallel_for || in_team_) return team.has_value();
    const std::optional<std::string> reason = reason_for_team(compute);
    if (reason)
      context_.remark(compute.directive->where, "a team of host threads runs this loop: {}", *reason);
    return reason.has_value();
  }

  void team_construct(const ir::Compute& compute, Emitter& out) {
    const bool was_in_team = std::exchange(in_team_, true);
    Block body = block(compute.body);
    in_team_ = was_in_team;
    emit_team_construct(context_, *compute.directive, std::move(body),
                        {function_.name, label_count_, in_team_}, out);
  }

  /// A jump out of the region ends it too, as a `return` does that of a `declare`.
  void data_region(const ir::Data& data, Emitter& out) {
    const ir::DataDirective& directive = *data.directive;
    emit_region_begin(context_, directive.condition, directive.queueing, directive.data, out);
    enclosing_.push_back(&directive);
    Block body = block(data.body);
    enclosing_.pop_back();
    for_each_exit(body, [&](Stmt& exit) {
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
    Region region{
        .directive = *compute.directive,
        .where = compute.directive->where,
        .function = function_.name,
        .is_live_after = [this, &stmt](Variable* variable) { return is_read_after(stmt, variable); },
        .label_count = function_.label_count};
    for (const ir::DataItem& item : compute.directive->data) region.visible.push_back(&item);
    for (auto outer = enclosing_.rbegin(); outer != enclosing_.rend() && !region.directive.on_host; ++outer) {
      for (const ir::DataItem& item : (*outer)->data) region.visible.push_back(&item);
      if (region.directive.data_default == ir::ComputeDirective::Default::unstated) {
        region.directive.data_default = (*outer)->data_default;
      }
    }
    if (region.directive.on_host && context_.options.is_for_check)
      warn_of_inferred_privates(context_, compute);
    narrow_teams(context_, region, compute.body);
    make_device_code(context_, region, compute.body);
    if (region.directive.kind != ir::ComputeDirective::Kind::kernels)
      return outline_with_inner_loops(context_, std::move(region), out);

    // Some of its labels become the host's.
    relabel(region.body, label_count_);
    region.label_count = label_count_;
    split_kernels_region(context_, std::move(region), out);
  }

  /// A global that every function sets before it reads it, as a loop's index, is dead between its uses.
  [[nodiscard]] bool is_read_after(const Stmt& construct, Variable* variable) const {
    if (variable->is_address_taken) return true;
    if (variable->storage == ir::Storage::global) {
      const auto may_read = [&](const ir::Function* function) {
        const auto is_followed_by_read = [&](const Stmt& stmt) {
          const auto* call = stmt.as<ir::Call>();
          return call != nullptr && call->builtin == nullptr &&
                 is_live_after(function->body, stmt, variable, false);
        };
        return mentioned(function->body).contains(variable) &&
               (is_live_before(function->body, variable, false) ||
                ir::any_stmt(function->body, is_followed_by_read));
      };
      if (!context_.options.is_whole_program || std::ranges::any_of(context_.program.functions, may_read))
        return true;
    }
    return is_live_after(function_.body, construct, variable, false);
  }

  const Context& context_;
  const ir::Function& function_;
  std::vector<const ir::DataDirective*> enclosing_;
  std::vector<Location> loops_;  ///< The host's, around the statement at hand.
  std::uint32_t label_count_ = function_.label_count;
  bool in_team_ = false;
};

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
  std::map<const ir::Function*, std::vector<const KernelInfo*>> kernels;
};

Planner::Planner(ir::Program& program, const ir::Library& library, Options options)
    : state_(std::make_unique<State>(State{program, library, std::move(options)})) {}

Planner::~Planner() = default;

std::vector<Remark> Planner::plan(Diagnostics& diagnostics) {
  const auto needs_plan = [](const ir::Function* function) {
    return function->has_constructs && !function->planned;
  };
  std::vector<Remark> remarks;
  if (std::ranges::none_of(state_->program.functions, needs_plan)) return remarks;

  const ProgramFacts facts(state_->program);
  const Context context{state_->program, state_->library, state_->options, facts, state_->descriptions.back(),
                        diagnostics,     remarks};
  const std::deque<Kernel>& all = context.descriptions.kernels;
  // A copy, as each `parallel` region adds a function.
  for (ir::Function* function : std::vector(state_->program.functions)) {
    if (!needs_plan(function)) continue;
    const std::size_t first = all.size();
    HostCode host(context, *function);
    function->planned = host.block(function->body);
    function->label_count = host.label_count();
    std::vector<const KernelInfo*>& own = state_->kernels[function];
    own.clear();
    for (std::size_t k = first; k < all.size(); ++k) own.push_back(&all[k]);
  }
  tidy(remarks);
  return remarks;
}

void Planner::forget() {
  for (ir::Function* function : state_->program.functions) {
    function->planned.reset();
    if (function->is_outlined) state_->program.remove(*function);
  }
  state_->kernels.clear();
  if (state_->descriptions.back().arena.size() != 0) state_->descriptions.emplace_back();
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
    const auto own = state_->kernels.find(function);
    if (function->planned && own != state_->kernels.end())
      current.insert(current.end(), own->second.begin(), own->second.end());
  }
  std::ranges::stable_sort(current, {}, [](const KernelInfo* kernel) {
    return std::pair(kernel->site.where.file, kernel->site.where.line);
  });
  return current;
}

}  // namespace accsh::plan

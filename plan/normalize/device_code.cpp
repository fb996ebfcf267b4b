#include "plan/normalize/device_code.hpp"

#include <deque>

#include "plan/normalize/count_loops.hpp"
#include "plan/normalize/device_calls.hpp"
#include "plan/normalize/hoist_invariants.hpp"
#include "plan/normalize/inline.hpp"
#include "plan/normalize/privatize.hpp"

namespace accsh::plan {
namespace {

using ComputeKind = ir::ComputeDirective::Kind;

void dissolve_constructs(Block& code, ir::Arena& arena) {
  expand(code, arena, [&](Stmt& stmt, Emitter& out) {
    if (auto* data = stmt.as<ir::Data>()) return out.append(std::move(data->body));
    if (auto* compute = stmt.as<ir::Compute>()) return dissolve_construct(*compute, out);
    if (!calls_kind(stmt, ir::Builtin::Kind::tasking)) return out.append(std::move(stmt));
    if (Variable* result = stmt.as<ir::Call>()->result)
      out.emit(ir::Assign{result, ir::number(result->scalar, 0)});
  });
}

/// Makes a copy of each function that a region calls, for each set of levels that is left to it.
class DeviceCode {
 public:
  DeviceCode(const Context& context, const Block& source)
      : context_(context), source_(source, context.facts.device_linkage()) {}

  void prepare(Region& region, const LoopSetting& setting) {
    prepare(region.body, setting, region.label_count, [&] { return region.points_to(region.body); });
    const auto is_global = [](const Variable* variable) { return variable->storage == ir::Storage::global; };
    for (; !pending_.empty(); pending_.pop_front()) {
      ir::Function& function = *pending_.front().first;
      prepare(function.body,
              {.with_directive = Mode::independent,
               .allowed = pending_.front().second,
               .has_lone_threads = region.has_lone_threads,
               .is_live_at_end = is_global},
              function.label_count, [&] { return PointsTo(function.body); });
    }
  }

 private:
  void prepare(Block& body, const LoopSetting& setting, std::uint32_t& label_count,
               const std::function<PointsTo()>& analyse) {
    dissolve_constructs(body, context_.arena());
    resolve_pointer_calls(context_, body);
    ir::edit(body, [&](Stmt& stmt) {
      auto* call = stmt.as<ir::Call>();
      if (call != nullptr && call->function != nullptr)
        call->function = copy_for(*call->function, setting.allowed);
    });
    if (ir::contains<ir::Loop>(body)) count_loops(context_, setting, analyse(), body, label_count);
  }

  ir::Function* copy_for(const ir::Function& called, Levels allowed) {
    const ir::Function& source = device_version(called);
    const CallGraph::Node* node = source_.find(&source);
    const bool has_levels = called.routine && node != nullptr && !node->is_recursive;
    const Levels levels = has_levels ? called.routine->levels & allowed : Levels{};
    ir::Function*& copy = functions_[{&source, levels.gang + levels.worker + levels.vector}];
    if (copy != nullptr) return copy;
    warn_of_levels_above(source);
    copy = clone(source, context_.arena());
    pending_.emplace_back(copy, levels);
    return copy;
  }

  void warn_of_levels_above(const ir::Function& function) const {
    const Levels own = function.routine ? function.routine->levels : Levels{};
    if (function.has_constructs) return;
    ir::walk(function.body, [&](const Stmt& stmt) {
      const auto* loop = stmt.as<ir::Loop>();
      if (loop == nullptr || !loop->directive || loop->directive->is_openmp) return;
      const Levels asked = loop->directive->levels;
      const char* level = asked.gang && !own.gang       ? "gang"
                          : asked.worker && !own.worker ? "worker"
                          : asked.vector && !own.vector ? "vector"
                                                        : nullptr;
      if (level == nullptr) return;
      context_.tolerate(
          Kind::nesting, loop->directive->where,
          fmt::format("'{}' is dropped from this loop, as '{}' is a {} routine; declare it 'routine {}' "
                      "to use that level",
                      level, function.name,
                      own.worker   ? "worker"
                      : own.vector ? "vector"
                                   : "seq",
                      level));
    });
  }

  const Context& context_;
  CallGraph source_;
  std::map<std::pair<const ir::Function*, int>, ir::Function*> functions_;
  std::deque<std::pair<ir::Function*, Levels>> pending_;
};

LoopSetting setting_for(const Region& region) {
  LoopSetting setting{.has_lone_threads = region.has_lone_threads,
                      .is_live_at_end = [&region](Variable* variable) { return region.outlives(variable); }};
  if (region.directive.kind == ComputeKind::serial) return setting;
  const bool is_kernels = region.directive.kind == ComputeKind::kernels;
  setting.with_directive = is_kernels ? Mode::automatic : Mode::independent;
  setting.without_directive = is_kernels ? Mode::automatic : Mode::sequential;
  setting.allowed = {true, true, true};
  return setting;
}

}  // namespace

void put_loops_in_order(Block& code) {
  ir::edit(code, [](Stmt& inner) {
    auto* loop = inner.as<ir::Loop>();
    if (loop == nullptr || !loop->directive) return;
    auto in_order = std::make_shared<ir::LoopDirective>(*loop->directive);
    in_order->mode = Mode::sequential;
    in_order->levels = {};
    loop->directive = std::move(in_order);
  });
}

void dissolve_construct(ir::Compute& compute, Emitter& out) {
  ir::Arena& arena = out.arena();
  put_loops_in_order(compute.body);
  privatize(compute.body, compute.directive->privates, arena);
  for (const ir::Section& section : compute.directive->first_privates) {
    if (is_plain_scalar(section)) {
      out.emit(ir::Assign{private_scalar(section.variable, compute.body, out), ir::read(section.variable)});
      continue;
    }
    if (is_table_of_rows(section)) {
      private_rows(section, true, compute.body, out);
      continue;
    }
    const Extent extent = extent_of(section);
    const ir::Access access{.site = arena.add(section.site)};
    const Expr copy = ir::address(private_array(section, extent, compute.body, out));
    out.emit(ir::Copy{copy, ir::offset(extent.origin, extent.start), extent.size, access, access});
  }
  out.append(std::move(compute.body));
}

void make_device_code(const Context& context, Region& region, const Block& source) {
  require_device_code(source);
  ir::Arena& arena = context.arena();
  region.named = mentioned(source);
  VariableMap names;
  region.body = clone(source, arena, names);

  region.run(context, Pass::count_loops,
             [&] { DeviceCode(context, source).prepare(region, setting_for(region)); });
  for_each_exit(region.body, [&](const Stmt& exit) {
    throw Fault(Kind::directive, exit.where,
                "this jump leaves a compute region; set a flag and test it after the region")
        .note(region.directive.where, "the region begins here");
  });
  region.run(context, Pass::inline_routines,
             [&] { inline_routines(region.body, region.label_count, arena); });
  region.run(context, Pass::inline_calls,
             [&] { inline_small_functions(region.body, region.label_count, arena); });
  region.run(context, Pass::hoist_invariants,
             [&] { hoist_invariants(region.body, region.points_to(region.body), arena); });
}

}  // namespace accsh::plan

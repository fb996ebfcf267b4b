#include "plan/device_code.hpp"

#include <algorithm>

#include "plan/calls.hpp"
#include "plan/counted_loop.hpp"
#include "plan/effects.hpp"
#include "plan/privatize.hpp"

namespace accsh::plan {
namespace {

using ComputeKind = ir::ComputeDirective::Kind;

Levels common(Levels a, Levels b) { return {a.gang && b.gang, a.worker && b.worker, a.vector && b.vector}; }

/// How the loops of some code are to be read.
struct Setting {
  Mode with_directive = Mode::sequential;  ///< The mode of a `loop` that states none.
  Mode without_directive = Mode::sequential;
  Levels allowed;
  LiveSet is_live_at_end;
};

/// Turns the counted loops of one body into `For` loops.
class LoopReader {
 public:
  LoopReader(const Context& context, const Setting& setting, const Block& whole)
      : context_(context), setting_(setting), whole_(whole), uses_(count_label_uses(whole)) {}

  /// `collapsed` loops, from the first one in the block inward, are covered by a `collapse` further out.
  Block block(const Block& code, std::uint32_t collapsed = 0, Mode collapsed_mode = Mode::sequential) {
    Block result;
    for (const Stmt& stmt : code) {
      Emitter out(context_.arena(), result, stmt.where);
      if (stmt.is<ir::Loop>()) {
        loop(stmt, collapsed, collapsed_mode, out);
        collapsed = 0;
      } else {
        out.append(with_blocks_read(stmt));
      }
    }
    return result;
  }

 private:
  Stmt with_blocks_read(const Stmt& stmt) {
    const auto* branch = stmt.as<ir::If>();
    if (branch == nullptr) return stmt;
    return {ir::If{branch->condition, block(branch->then), block(branch->otherwise)}, stmt.where};
  }

  std::shared_ptr<Schedule> schedule_for(const Stmt& stmt, std::uint32_t collapsed, Mode collapsed_mode) {
    const auto& written = stmt.as<ir::Loop>()->directive;
    auto schedule = std::make_shared<Schedule>();
    ir::LoopDirective& directive = schedule->directive;
    directive =
        written ? *written : ir::LoopDirective{.where = stmt.where, .mode = setting_.without_directive};
    if (directive.mode == Mode::unstated) directive.mode = setting_.with_directive;
    if (collapsed > 0) {
      directive.mode = collapsed_mode;
      directive.collapse = collapsed;
      schedule->is_collapsed = true;
    }
    schedule->is_marked = written || collapsed > 0;
    schedule->allowed = setting_.allowed;
    directive.levels = common(directive.levels, setting_.allowed);
    if (!setting_.allowed.any()) directive.mode = Mode::sequential;
    return schedule;
  }

  void loop(const Stmt& stmt, std::uint32_t collapsed, Mode collapsed_mode, Emitter& out) {
    const ir::Loop& source = *stmt.as<ir::Loop>();
    const std::shared_ptr<Schedule> schedule = schedule_for(stmt, collapsed, collapsed_mode);
    ir::LoopDirective& directive = schedule->directive;
    const auto found = recognise(stmt, uses_, schedule->is_parallel());
    const auto* form = std::get_if<CountedLoop>(&found);
    if (form == nullptr) report(*schedule, std::get<Irregularity>(found));
    if (directive.collapse > 1 &&
        std::ranges::none_of(source.body, [](const Stmt& s) { return s.is<ir::Loop>(); })) {
      throw Fault(Kind::loop_form, directive.where, "'collapse' or 'tile' needs {} more nested loop{} here",
                  directive.collapse - 1, directive.collapse > 2 ? "s" : "");
    }

    ir::Loop copy{block(source.init), block(source.test),
                  source.condition,   block(source.body, directive.collapse - 1, directive.mode),
                  block(source.step), source.tests_first};
    const Variable* index = form != nullptr ? form->index : index_of(source);
    const auto names_index = [&](const ir::Section& section) { return section.variable == index; };
    const bool is_index_private = std::erase_if(directive.privates, names_index) != 0 || directive.is_openmp;
    const bool is_index_last = std::erase_if(directive.last_privates, names_index) != 0;
    privatize_body(copy.body, directive);
    if (form == nullptr) return out.emit(std::move(copy));

    schedule->index = form->index->name;
    const bool is_local = declared(source.init).contains(form->index);
    const bool is_read_later = !is_local && !is_index_private &&
                               is_live_after(whole_, stmt, form->index, setting_.is_live_at_end(form->index));
    emit_counted(std::move(copy), *form, schedule, is_index_last || is_read_later, out);
  }

  static const Variable* index_of(const ir::Loop& loop) {
    const auto* step = loop.step.empty() ? nullptr : loop.step.back().as<ir::Assign>();
    return step != nullptr ? step->variable : nullptr;
  }

  /// Each iteration gets its own copies: those of the innermost collapsed loop, where there is one.
  void privatize_body(Block& body, ir::LoopDirective& directive) const {
    Block* innermost = &body;
    for (std::uint32_t level = 1; level < directive.collapse && !directive.force; ++level) {
      const auto inner =
          std::ranges::find_if(*innermost, [](const Stmt& stmt) { return stmt.is<ir::For>(); });
      if (inner != innermost->end()) innermost = &inner->as<ir::For>()->body;
    }
    privatize(*innermost, directive.privates, context_.arena());
    directive.privates.clear();
  }

  void report(const Schedule& schedule, const Irregularity& irregularity) const {
    if (schedule.is_parallel()) {
      throw Fault(Kind::loop_form, irregularity.where, "this loop cannot run in parallel: {}",
                  irregularity.reason)
          .note(schedule.directive.where, "the loop's directive is here; add 'seq' to run it in order");
    }
    if (schedule.directive.mode == Mode::automatic) {
      context_.remark(schedule.directive.where, "loop runs in order: {}", irregularity.reason);
    }
  }

  const Context& context_;
  const Setting& setting_;
  const Block& whole_;
  LabelUses uses_;
};

/// A construct that a kernel reaches is run by the thread that meets it, on data that is already there.
void dissolve_constructs(Block& code, ir::Arena& arena) {
  expand(code, arena, [&](Stmt& stmt, Emitter& out) {
    if (auto* data = stmt.as<ir::Data>()) return out.append(std::move(data->body));
    auto* compute = stmt.as<ir::Compute>();
    if (compute == nullptr) return out.append(std::move(stmt));
    ir::edit(compute->body, [](Stmt& inner) {
      auto* loop = inner.as<ir::Loop>();
      if (loop == nullptr || !loop->directive) return;
      auto in_order = std::make_shared<ir::LoopDirective>(*loop->directive);
      in_order->mode = Mode::sequential;
      in_order->levels = {};
      loop->directive = std::move(in_order);
    });
    privatize(compute->body, compute->directive->privates, arena);
    for (const ir::Section& section : compute->directive->first_privates) {
      if (is_plain_scalar(section)) {
        out.emit(
            ir::Assign{private_scalar(section.variable, compute->body, out), ir::read(section.variable)});
        continue;
      }
      if (is_table_of_rows(section)) {
        private_rows(section, true, compute->body, out);
        continue;
      }
      const Extent extent = extent_of(section);
      const ir::Access access{.site = arena.add(section.site)};
      const Expr copy = ir::address(private_array(section, extent, compute->body, out));
      out.emit(ir::Copy{copy, ir::offset(extent.origin, extent.start), extent.size, access, access});
    }
    out.append(std::move(compute->body));
  });
}

class DeviceCode {
 public:
  explicit DeviceCode(const Context& context) : context_(context) {}

  void prepare(Block& body, const Setting& setting, std::uint32_t& label_count) {
    ir::Arena& arena = context_.arena();
    dissolve_constructs(body, arena);
    drop_native_calls(body, arena);
    body = LoopReader(context_, setting, body).block(body);
    expand(body, arena, [&](Stmt& stmt, Emitter& out) {
      const auto* call = stmt.as<ir::Call>();
      if (call == nullptr || !call->pointer) return out.append(std::move(stmt));
      emit_dispatch(context_, *call, out);
    });
    expand(body, arena, [&](Stmt& stmt, Emitter& out) {
      auto* call = stmt.as<ir::Call>();
      if (call == nullptr || call->function == nullptr) return out.append(std::move(stmt));
      resolve(*call, setting, label_count, out);
    });
  }

 private:
  void resolve(ir::Call& call, const Setting& setting, std::uint32_t& label_count, Emitter& out) {
    const ir::Function& source = device_version(*call.function);
    const bool recurses = is_recursive(source);
    const Levels own = call.function->routine && !recurses ? call.function->routine->levels : Levels{};
    const Levels levels = common(own, setting.allowed);
    ir::Function* callee = prepared(source, levels);
    if (recurses || !(has_parallel_loops(callee->body) || source.is_library || is_small(*callee))) {
      call.function = callee;
      return out.emit(std::move(call));
    }
    Block body;
    Emitter inlined = out.into(body);
    emit_inline(call, *callee, label_count, inlined);
    ir::edit(body, [](Stmt& stmt) {
      if (auto* loop = stmt.as<ir::For>()) ++loop->schedule->call_depth;
    });
    out.append(std::move(body));
  }

  ir::Function* prepared(const ir::Function& source, Levels levels) {
    ir::Function*& copy = functions_[{&source, levels.gang + levels.worker + levels.vector}];
    if (copy != nullptr) return copy;
    ir::Function* function = copy = clone(source, context_.arena());
    warn_of_levels_above(source);
    const auto is_global = [](const Variable* variable) { return variable->storage == ir::Storage::global; };
    prepare(function->body,
            {.with_directive = Mode::independent, .allowed = levels, .is_live_at_end = is_global},
            function->label_count);
    return function;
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
  std::map<std::pair<const ir::Function*, int>, ir::Function*> functions_;
};

Setting setting_for(const Region& region) {
  Setting setting{.is_live_at_end = [&region](Variable* variable) { return region.outlives(variable); }};
  if (region.directive.kind == ComputeKind::serial) return setting;
  const bool is_kernels = region.directive.kind == ComputeKind::kernels;
  setting.with_directive = is_kernels ? Mode::automatic : Mode::independent;
  setting.without_directive = is_kernels ? Mode::automatic : Mode::sequential;
  setting.allowed = {true, true, true};
  return setting;
}

}  // namespace

void make_device_code(const Context& context, Region& region, const Block& source) {
  require_device_code(source);
  region.named = mentioned(source);
  VariableMap names;
  region.body = clone(source, context.arena(), names);
  DeviceCode(context).prepare(region.body, setting_for(region), region.label_count);
  for_each_exit(region.body, [&](const Stmt& exit) {
    throw Fault(Kind::directive, exit.where,
                "this jump leaves a compute region; set a flag and test it after the region")
        .note(region.directive.where, "the region begins here");
  });
  move_invariants(region.body, context.arena());
}

}  // namespace accsh::plan

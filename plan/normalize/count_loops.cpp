#include "plan/normalize/count_loops.hpp"

#include <algorithm>
#include <iterator>

#include "analysis/mod_ref.hpp"
#include "ir/cycles.hpp"
#include "plan/normalize/privatize.hpp"

namespace accsh::plan {
namespace {

/// Takes from `init` its last statement if that gives the index its first value, and gives that value.
Expr take_first_value(Block& init, Variable* index) {
  const auto* assign = init.empty() ? nullptr : init.back().as<ir::Assign>();
  if (assign == nullptr || assign->variable != index) return ir::read(index);
  Expr first = assign->value;
  init.pop_back();
  return first;
}

/// All that is left of the directive of a loop that is not counted: it still gives the host these results.
std::shared_ptr<const ir::LoopDirective> scalar_reductions_of(const ir::LoopDirective& directive) {
  ir::LoopDirective rest{.where = directive.where, .mode = Mode::sequential};
  std::ranges::copy_if(directive.reductions, std::back_inserter(rest.reductions),
                       [](const ir::Reduction& each) { return is_plain_scalar(each.section); });
  return rest.reductions.empty() ? nullptr : std::make_shared<ir::LoopDirective>(std::move(rest));
}

/// `code` ends with a loop and the assignment of its index's last value, which only one gang may make.
void set_index_in_last_iteration(Block& code) {
  Stmt assignment = std::move(code.back());
  code.pop_back();
  ir::For& loop = *code.back().as<ir::For>();
  loop.schedule->directive.last_privates.push_back(
      section_for(assignment.as<ir::Assign>()->variable, assignment.where));
  loop.body.insert(loop.body.begin() + 2, std::move(assignment));
}

/// Makes the parallel loop one over chunks, each of which a thread runs in order.
void strip_mine(ir::For& loop, const Expr& chunk, Emitter& out) {
  const Expr count = loop.end, length = out.keep(maximum(chunk, i64(1)));
  Variable* iteration = std::exchange(loop.counter, out.declare(Scalar::i64));
  Block body = std::exchange(loop.body, {});
  loop.end = out.keep(divide(add(count, subtract(length, i64(1))), length));
  Emitter in_chunk = out.into(loop.body);
  const Expr first = in_chunk.keep(multiply(ir::read(loop.counter), length));
  const Schedule in_order{.directive = {.where = loop.schedule->directive.where, .mode = Mode::sequential},
                          .index = loop.schedule->index,
                          .is_marked = true};
  in_chunk.repeat(
      in_chunk.keep(minimum(length, subtract(count, first))),
      [&](Emitter& inner, const Expr& step) {
        rename(body, {{iteration, inner.variable(add(first, step))}});
        inner.append(std::move(body));
      },
      std::make_shared<Schedule>(in_order));
}

/// Turns the counted loops of one body into `For` loops.
class LoopReader {
 public:
  LoopReader(const Context& context, const LoopSetting& setting, const PointsTo& points_to,
             const Block& whole, std::uint32_t& label_count)
      : context_(context),
        setting_(setting),
        points_to_(points_to),
        dataflow_(whole),
        uses_(count_label_uses(whole)),
        label_count_(label_count) {}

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
    directive.levels = directive.levels & setting_.allowed;
    if (!setting_.allowed.any()) directive.mode = Mode::sequential;
    if (directive.has_one_thread && ir::constant_of(directive.has_one_thread) == 1)
      directive.mode = Mode::sequential;
    // In order, the variable itself is left with the last value that it is given.
    if (std::ranges::any_of(directive.last_privates, &ir::Section::is_conditional))
      directive.mode = Mode::sequential;
    return schedule;
  }

  void loop(const Stmt& stmt, std::uint32_t collapsed, Mode collapsed_mode, Emitter& out) {
    const ir::Loop& source = *stmt.as<ir::Loop>();
    const std::shared_ptr<Schedule> schedule = schedule_for(stmt, collapsed, collapsed_mode);
    ir::LoopDirective& directive = schedule->directive;
    const VariableList named = directive.reductions.empty() ? VariableList() : mentioned(source.body);
    std::erase_if(directive.reductions, [&](const ir::Reduction& reduction) {
      Variable* variable = reduction.section.variable;
      return !named.contains(variable) && (variable->storage != ir::Storage::global ||
                                           !ModRef(source.body).globals_of_callees().contains(variable));
    });
    const auto found = recognise(stmt, uses_, schedule->is_parallel(), &points_to_);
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
    const Variable* index = form != nullptr ? form->index : ir::stepped_variable(source);
    const auto names_index = [&](const ir::Section& section) { return section.variable == index; };
    const bool is_index_private = std::erase_if(directive.privates, names_index) != 0 ||
                                  (directive.is_openmp && !directive.keeps_index);
    const bool keeps_index = std::erase_if(directive.last_privates, names_index) != 0 ||
                             (form != nullptr && !is_index_private && is_read_after(stmt, form->index));
    const std::vector<ir::Section> privates = std::exchange(directive.privates, {});

    Block result;
    Emitter made = out.into(result);
    if (form == nullptr) {
      copy.directive = scalar_reductions_of(directive);
      made.emit(std::move(copy));
    } else {
      schedule->index = form->index->name;
      emit_counted(std::move(copy), *form, schedule, keeps_index, made);
      if (keeps_index && directive.is_openmp && directive.levels.gang && result.back().is<ir::Assign>())
        set_index_in_last_iteration(result);
    }
    const auto place =
        std::ranges::find_if(result, [&](const Stmt& each) { return schedule_of(each) == schedule.get(); });
    const Expr chunk = schedule->is_parallel() ? directive.chunk : nullptr;
    directive.chunk = nullptr;
    // A thread that runs the loop in order has one copy for all its iterations.
    if (place == result.end() || directive.mode == Mode::sequential || setting_.has_lone_threads) {
      Stmt* own = place == result.end() ? &result.back() : &*place;
      Block privatized;
      Emitter before = out.into(privatized);
      if (chunk && place != result.end() && directive.levels.gang)
        strip_mine(*own->as<ir::For>(), chunk, before);
      privatized.push_back(*own);
      privatize(privatized, privates, context_.arena());
      return splice(result, *own, std::move(privatized), out);
    }
    Block shared;
    Emitter sharing = out.into(shared);
    share(std::move(*place->as<ir::For>()), chunk, privates, sharing);
    splice(result, *place, std::move(shared), out);
  }

  /// Emits `code` with `replacement` in the place of one of its statements.
  static void splice(Block& code, const Stmt& replaced, Block replacement, Emitter& out) {
    for (Stmt& stmt : code)
      &stmt == &replaced ? out.append(std::exchange(replacement, {})) : out.append(std::move(stmt));
  }

  [[nodiscard]] bool is_read_after(const Stmt& loop, Variable* index) const {
    if (declared(loop.as<ir::Loop>()->init).contains(index)) return false;
    return (index->is_address_taken && points_to_.is_exposed(index)) ||
           dataflow_.is_live_after(loop, index, setting_.is_live_at_end(index));
  }

  /// Emits a loop that may become parallel, within the limits of its clauses.
  void share(ir::For loop, const Expr& chunk, const std::vector<ir::Section>& privates, Emitter& out) const {
    ir::LoopDirective& directive = loop.schedule->directive;
    const Expr has_one_thread = std::exchange(directive.has_one_thread, nullptr);
    Block in_order;
    if (has_one_thread) {
      VariableMap names;
      in_order = clone({{loop, out.where()}}, context_.arena(), names);
      relabel(in_order, label_count_);
      ir::edit(in_order, [&](Stmt& stmt) {
        auto* each = stmt.as<ir::For>();
        if (each != nullptr && (&stmt == in_order.data() || each->schedule->is_collapsed))
          each->schedule->directive.mode = Mode::sequential;
      });
      privatize(in_order, privates, context_.arena());
    }
    if (chunk) strip_mine(loop, chunk, out);
    privatize_iterations(loop, privates);
    if (!has_one_thread) return out.emit(std::move(loop));
    out.emit(ir::If{has_one_thread, std::move(in_order), {{std::move(loop), out.where()}}});
  }

  /// Each iteration gets its own copies: of the innermost collapsed loop, unless the code before that uses
  /// them.
  void privatize_iterations(ir::For& loop, const std::vector<ir::Section>& privates) const {
    if (privates.empty()) return;
    ir::For* inner = loop.schedule->directive.force ? nullptr : collapsed_inner_loop(loop);
    std::vector<ir::Section> here, further_in;
    for (const ir::Section& section : privates) {
      const auto uses_it = [&](const Stmt& stmt) {
        return stmt.as<ir::For>() != inner && mentions(stmt, section.variable);
      };
      (inner == nullptr || std::ranges::any_of(loop.body, uses_it) ? here : further_in).push_back(section);
    }
    if (inner != nullptr) privatize_iterations(*inner, further_in);
    privatize(loop.body, here, context_.arena());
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
  const LoopSetting& setting_;
  const PointsTo& points_to_;
  Dataflow dataflow_;
  LabelUses uses_;
  std::uint32_t& label_count_;
};

}  // namespace

void count_loops(const Context& context, const LoopSetting& setting, const PointsTo& points_to, Block& body,
                 std::uint32_t& label_count) {
  body = LoopReader(context, setting, points_to, body, label_count).block(body);
}

void count_plain_loops(Block& code, ir::Arena& arena,
                       const std::function<bool(const ir::Loop&)>& applies_to) {
  const LabelUses uses = count_label_uses(code);
  expand(code, arena, [&](Stmt& stmt, Emitter& out) {
    if (auto* loop = stmt.as<ir::Loop>(); loop != nullptr && applies_to(*loop)) {
      const auto found = recognise(stmt, uses, false);
      const auto* form = std::get_if<CountedLoop>(&found);
      // A step that is not a constant may be zero or lead away from the bound.
      if (form != nullptr && ir::constant_of(form->step))
        return emit_counted(std::move(*loop), *form, {}, true, out);
    }
    out.append(std::move(stmt));
  });
}

void emit_counted(ir::Loop loop, const CountedLoop& form, std::shared_ptr<ir::Schedule> schedule,
                  bool keeps_index, Emitter& out) {
  const Expr initial = take_first_value(loop.init, form.index);
  if (!keeps_index && !mentions(initial, form.index) && !mentioned(loop.init).contains(form.index)) {
    std::erase_if(loop.init, [&](const Stmt& stmt) {
      return stmt.is<ir::Declare>() && stmt.as<ir::Declare>()->variable == form.index;
    });
  }
  Block setup = std::move(loop.init);
  Emitter before = out.into(setup);
  LoopStart start{.first = before.keep(initial)};
  before.append(std::move(loop.test));
  start.bound = before.keep(form.bound);
  // A loop that does not run never computes its step.
  start.step = before.keep(can_fault(form.step)
                               ? ir::select(goes_on(form, start.first, start.bound), form.step, i64(1))
                               : form.step);
  const Expr count = before.keep(trip_count(form, start));
  for (Variable* variable : declared(setup))
    variable->is_loop_bound = form.is_promised && variable->name.empty();
  out.append(std::move(setup));

  ir::For counted{out.declare(Scalar::i64), i64(0), count, i64(1), {}, false, std::move(schedule)};
  const Expr counter = ir::read(counted.counter);
  if (const Expr is_exact = cannot_wrap(form, start);
      form.has_likely_bound || ir::constant_of(is_exact) != 1) {
    counted.test =
        goes_on(form, index_after(start, counter), form.has_likely_bound ? form.bound : start.bound);
    counted.cannot_wrap = is_exact;
  }
  Variable* own = local_like(*form.index, out.arena());
  own->is_loop_index = true;
  rename(loop.body, {{form.index, own}});
  Emitter body = out.into(counted.body);
  body.emit(ir::Declare{own});
  body.emit(ir::Assign{own, index_after(start, counter)});
  const bool is_guess = counted.test != nullptr;
  if (keeps_index && is_guess) {
    out.emit(ir::Assign{form.index, start.first});
    body.emit(ir::Assign{form.index, index_after(start, add(counter, i64(1)))});
  }
  body.append(std::move(loop.body));
  out.emit(std::move(counted));
  if (keeps_index && !is_guess) out.emit(ir::Assign{form.index, index_after(start, count)});
}

ir::Loop as_tested_loop(ir::For loop, Location where) {
  return {.init = {{ir::Assign{loop.counter, loop.begin}, where}},
          .condition = loop.test,
          .body = std::move(loop.body),
          .step = {{ir::Assign{loop.counter, add(ir::read(loop.counter), loop.step)}, where}}};
}

void restore_tested_loops(Block& code) {
  ir::edit(code, [](Stmt& stmt) {
    if (auto* loop = stmt.as<ir::For>(); loop != nullptr && loop->test)
      stmt.node = as_tested_loop(std::move(*loop), stmt.where);
  });
}

}  // namespace accsh::plan

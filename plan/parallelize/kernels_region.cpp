#include "plan/parallelize/kernels_region.hpp"

#include <algorithm>

#include "plan/bounds/range_test.hpp"
#include "plan/normalize/count_loops.hpp"
#include "plan/outline/captures.hpp"
#include "plan/outline/data_calls.hpp"
#include "plan/outline/outline.hpp"
#include "plan/parallelize/automatic.hpp"

namespace accsh::plan {
namespace {

class Splitter {
 public:
  /// `queue` is the one that the region has turned out to run on.
  Splitter(const Context& context, Region& region, const Expr& queue)
      : context_(context), region_(region), analyses_(region), label_uses_(count_label_uses(region.body)) {
    Block body = std::exchange(region.body, {});
    blank_ = region;
    region.body = std::move(body);
    blank_.inherits_data = true;
    blank_.is_last = false;
    blank_.directive.data.clear();
    blank_.directive.queueing = {.queue = queue};
    blank_.directive.data_default = ir::ComputeDirective::Default::unstated;
    blank_.directive.has_teams = false;
    blank_.is_exposed = [this](Variable* variable) { return analyses_.points_to().is_exposed(variable); };
  }

  Block block(Block& code, bool is_repeated) {
    Block host;
    std::vector<const Stmt*> pending;  // For one gang to run, in one kernel.
    for (Stmt& stmt : code) {
      Emitter out(context_.arena(), host, stmt.where);
      if (const auto* declare = stmt.as<ir::Declare>()) {
        if (declare->size) flush(pending, out);
        Variable* local = declare->variable;
        local->in_memory() && !declare->size && local->storage == ir::Storage::local
            ? objects.push_back(local)
            : out.append(stmt);
      } else if (is_host_arithmetic(stmt) && !conflicts(stmt, pending)) {
        out.append(stmt);
      } else if (has_parallel_work(stmt, is_repeated) || is_entered_by_jump({&stmt, 1}, label_uses_) ||
                 has_exit(stmt)) {
        flush(pending, out);
        statement(stmt, is_repeated, out);
      } else {
        pending.push_back(&stmt);
      }
    }
    Emitter out(context_.arena(), host, region_.where);
    flush(pending, out);
    return host;
  }

  std::vector<Variable*>
      objects;  ///< The locals in memory that outlast a kernel. Their declarations are left out.

 private:
  /// A scalar that may be on the device has its value there. One that no kernel sets still serves the host
  /// for bounds and tests.
  [[nodiscard]] bool is_known_to_host(const Expr& expr, bool only_steers) const {
    return !ir::any_node(expr, [&](const ir::Node& node) {
      if (node.op != Op::read || !context_.facts.may_be_present(node.variable())) return node.op == Op::load;
      return !only_steers || !context_.facts.is_known_to_host(node);
    });
  }

  [[nodiscard]] bool is_host_arithmetic(const Stmt& stmt) const {
    const auto* assign = stmt.as<ir::Assign>();
    return assign != nullptr && is_known_to_host(assign->value, assign->variable->name.empty()) &&
           is_known_to_host(ir::read(assign->variable), false);
  }

  /// Whether the host could not run an assignment ahead of the statements that wait for their kernel.
  [[nodiscard]] bool conflicts(const Stmt& assignment, const std::vector<const Stmt*>& pending) const {
    Variable* variable = assignment.as<ir::Assign>()->variable;
    const ModRef own(assignment, &analyses_.points_to());
    return std::ranges::any_of(pending, [&](const Stmt* earlier) {
      const ModRef& other = mod_refs_.try_emplace(earlier, *earlier, &analyses_.points_to()).first->second;
      return other.names(variable) || other.may_read_indirectly(variable) ||
             other.may_write_indirectly(variable) || other.may_change_inputs_of(own);
    });
  }

  const std::vector<Verdict>& verdicts_for(Stmt& nest) {
    const auto [known, is_new] = verdicts_.try_emplace(&nest);
    if (is_new) known->second = judge_loops(context_, analyses_, nest, true);
    return known->second;
  }

  /// A loop of a few iterations is not worth a launch for each turn of a loop around it.
  bool is_worth_a_kernel(Stmt& stmt, bool is_repeated) {
    constexpr std::int64_t few = 32;
    const Schedule* schedule = schedule_of(stmt);
    if (schedule == nullptr || schedule->directive.mode == Mode::sequential) return false;
    if (schedule->is_parallel()) return true;
    const bool is_short = ir::constant_of(stmt.as<ir::For>()->end).value_or(few) < few;
    if (is_repeated && is_short && automatic_loops(stmt).size() == 1) return false;
    return !verdicts_for(stmt)[0].dependence;
  }

  bool has_parallel_work(Stmt& stmt, bool is_repeated) {
    bool found = is_worth_a_kernel(stmt, is_repeated);
    ir::for_each_block(stmt, [&](Block& inner) {
      for (Stmt& each : inner)
        found = found || has_parallel_work(each, is_repeated || stmt.is<ir::For, ir::Loop>());
    });
    return found;
  }

  /// A region of its own for some statements of this one.
  Region piece(const std::vector<const Stmt*>& statements) {
    Region piece = blank_;
    piece.is_last = statements.back() == &region_.body.back();
    if (statements.front()->where) piece.where = statements.front()->where;
    piece.is_live_after = [this, last = statements.back()](Variable* variable) {
      return analyses_.is_read_after(*last, variable);
    };
    for (const Stmt* stmt : statements) piece.body.push_back(*stmt);
    VariableMap names;
    piece.body = clone(piece.body, context_.arena(), names);
    return piece;
  }

  void run_in_one_gang(Region piece, Emitter& out) {
    piece.directive.gangs = {};
    outline(context_, std::move(piece), out);
  }

  void flush(std::vector<const Stmt*>& pending, Emitter& out) {
    if (pending.empty()) return;
    run_in_one_gang(piece(pending), out);
    pending.clear();
  }

  /// Runs code whose results the host needs.
  void run_for_host(Block code, Emitter& out) {
    Region reading = blank_;
    if (out.where()) reading.where = out.where();
    reading.body = std::move(code);
    reading.is_live_after = [](Variable*) { return true; };
    run_in_one_gang(std::move(reading), out);
  }

  /// The value of a condition for the host, from a kernel if need be.
  Expr fetch(const Expr& value, Emitter& out) {
    if (is_known_to_host(value, true)) return value;
    Variable* result = out.declare(value->type);
    run_for_host({{ir::Assign{result, value}, out.where()}}, out);
    return ir::read(result);
  }

  void statement(Stmt& stmt, bool is_repeated, Emitter& out) {
    if (auto* branch = stmt.as<ir::If>()) {
      const Expr condition = fetch(branch->condition, out);
      return out.emit(
          ir::If{condition, block(branch->then, is_repeated), block(branch->otherwise, is_repeated)});
    }
    if (auto* loop = stmt.as<ir::Loop>()) {
      return emit_loop({block(loop->init, is_repeated), block(loop->test, true), loop->condition,
                        block(loop->body, true), block(loop->step, true), loop->tests_first},
                       out);
    }
    if (stmt.is<ir::For>()) return counted_loop(stmt, is_repeated, out);
    Stmt jump = stmt;
    if (auto* choice = jump.as<ir::Switch>()) choice->value = fetch(choice->value, out);
    out.append(std::move(jump));
  }

  /// All of the loop is the host's already, but for its condition.
  void emit_loop(ir::Loop loop, Emitter& out) {
    Variable* goes_on = out.declare(loop.condition->type);
    Emitter test = out.into(loop.test);
    test.emit(ir::Assign{goes_on, fetch(loop.condition, test)});
    loop.condition = ir::read(goes_on);
    out.emit(std::move(loop));
  }

  /// What a test needs and a kernel may have changed is read from the device, in one kernel that cannot
  /// fault.
  void fetch_for_tests(std::vector<Verdict>& verdicts, Emitter& out) {
    Block code;
    Emitter on_device = out.into(code);
    Conjunction guard(on_device);
    std::vector<std::pair<Expr, Expr>> fetched;  // As the device has it, and as the host will.
    const auto is_needed = [&](const ir::Node& node) { return !context_.facts.is_known_to_host(node); };
    const std::function<Expr(const Expr&)> for_host = [&](const Expr& expr) -> Expr {
      if (!ir::any_node(expr, is_needed)) return expr;
      if (expr->op != Op::load && expr->op != Op::read) {
        std::vector<Expr> operands;
        std::ranges::transform(expr->operands, std::back_inserter(operands), for_host);
        return ir::with_operands(*expr, std::move(operands));
      }
      const auto earlier =
          std::ranges::find_if(fetched, [&](const auto& each) { return ir::same(each.first, expr); });
      if (earlier != fetched.end()) return earlier->second;
      Variable* result = out.variable(ir::number(expr->type, 0));
      on_device.emit(ir::Assign{result, guard.safe(expr)});
      return fetched.emplace_back(expr, ir::read(result)).second;
    };
    std::vector<Verdict*> users;
    for (Verdict& verdict : verdicts) {
      verdict.test.for_each_expression([&](Expr& expr) {
        if (ir::any_node(expr, is_needed)) users.push_back(&verdict);
        expr = for_host(expr);
      });
    }
    if (users.empty()) return;
    Variable* is_valid = out.variable(i32(0));
    on_device.emit(ir::Assign{is_valid, guard.holds()});
    for (Verdict* verdict : users) verdict->test.include(ir::read(is_valid));
    run_for_host(std::move(code), out);
  }

  void counted_loop(Stmt& stmt, bool is_repeated, Emitter& out) {
    std::vector<Verdict> verdicts = verdicts_for(stmt);
    const bool is_automatic = schedule_of(stmt)->directive.mode == Mode::automatic;
    if (!is_worth_a_kernel(stmt, is_repeated)) {
      if (is_automatic && verdicts[0].dependence) report_verdict(context_, *schedule_of(stmt), verdicts[0]);
      return in_order(stmt, out);
    }
    fetch_for_tests(verdicts, out);

    // The best version needs every test to hold, and the next only that of the outermost loop.
    Block parallel;
    Emitter versions = out.into(parallel);
    LaunchTest inner_tests;
    for (std::size_t k = is_automatic ? 1 : 0; k < verdicts.size(); ++k)
      inner_tests.include(verdicts[k].test);
    emit_versions(
        context_, inner_tests, versions, [&](Emitter& at) { launch(stmt, verdicts, true, at); },
        [&](Emitter& at) { launch(stmt, verdicts, false, at); });
    emit_versions(
        context_, is_automatic ? verdicts[0].test : LaunchTest{}, out,
        [&](Emitter& at) { at.append(std::move(parallel)); }, [&](Emitter& at) { in_order(stmt, at); });
  }

  void launch(const Stmt& nest, const std::vector<Verdict>& verdicts, bool inner_tests_hold, Emitter& out) {
    Region kernel = piece({&nest});
    const ir::For* outermost = kernel.body[0].as<ir::For>();
    const std::vector<ir::For*> loops = automatic_loops(kernel.body[0]);
    for (std::size_t k = 0; k < loops.size(); ++k) {
      const bool is_refuted = !inner_tests_hold && loops[k] != outermost && !verdicts[k].test.is_empty();
      settle(context_, *loops[k], is_refuted ? Verdict{"its iterations overlap"} : verdicts[k]);
    }
    outline(context_, std::move(kernel), out);
  }

  /// Runs a loop on the host if there is parallel work inside it, else in one gang.
  void in_order(Stmt& stmt, Emitter& out) {
    ir::For& loop = *stmt.as<ir::For>();
    if (std::ranges::none_of(loop.body, [&](Stmt& each) { return has_parallel_work(each, true); }))
      return run_in_one_gang(piece({&stmt}), out);
    ir::For on_host{loop.counter, loop.begin, loop.end, loop.step, block(loop.body, true)};
    on_host.test = loop.test;
    loop.test ? emit_loop(as_tested_loop(std::move(on_host), stmt.where), out) : out.emit(std::move(on_host));
  }

  const Context& context_;
  Region& region_;
  Region blank_;  ///< What all its pieces have in common.
  RegionAnalyses analyses_;
  LabelUses label_uses_;
  std::map<const Stmt*, std::vector<Verdict>> verdicts_;
  mutable std::map<const Stmt*, ModRef> mod_refs_;
};

}  // namespace

void split_kernels_region(const Context& context, Region region, Emitter& host) {
  const ir::ComputeDirective& directive = region.directive;
  Variable* queue = directive.queueing.queue ? host.declare(Scalar::i64) : nullptr;
  Splitter splitter(context, region, queue != nullptr ? ir::read(queue) : nullptr);
  Block pieces = splitter.block(region.body, false);

  for (Variable* object : splitter.objects) host.emit(ir::Declare{object});
  emit_region_begin(context, directive.condition, directive.queueing, directive.data, host);
  map_region_data(context, region, splitter.objects, host);
  // An implicit copy makes the region synchronous.
  if (queue != nullptr)
    host.emit(ir::Assign{queue, host.call(context.builtin(ir::directive_call::queue), {})});
  host.append(std::move(pieces));
  emit_region_end(context, host);
}

}  // namespace accsh::plan

#include "plan/kernels_region.hpp"

#include <algorithm>

#include "plan/automatic.hpp"
#include "plan/captures.hpp"
#include "plan/data_calls.hpp"
#include "plan/outline.hpp"

namespace accsh::plan {
namespace {

class Splitter {
 public:
  Splitter(const Context& context, Region& region) : context_(context), region_(region) {}

  Block block(Block& code, bool is_repeated) {
    Block host;
    std::vector<const Stmt*> pending;  // For one gang to run, in one kernel.
    for (Stmt& stmt : code) {
      Emitter out(context_.arena(), host, stmt.where);
      if (stmt.is<ir::Declare>() || (is_host_arithmetic(stmt) && !conflicts(stmt, pending))) {
        if (stmt.is<ir::Declare>() && stmt.as<ir::Declare>()->size) flush(pending, out);
        out.append(stmt);
      } else if (has_parallel_work(stmt, is_repeated) || ir::contains<ir::Label>(stmt) || has_exit({stmt})) {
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

 private:
  /// A scalar that may be on the device has its value there. One that no kernel sets still serves the
  /// host for bounds and tests.
  [[nodiscard]] bool is_known_to_host(const Expr& expr, bool only_steers) const {
    return !ir::any_node(expr, [&](const ir::Node& node) {
      if (node.op != Op::read || node.type == Scalar::ptr || !context_.facts.may_be_present(node.variable()))
        return node.op == Op::load;
      return !only_steers || !context_.facts.is_known_to_host(node);
    });
  }

  [[nodiscard]] bool is_host_arithmetic(const Stmt& stmt) const {
    const auto* assign = stmt.as<ir::Assign>();
    return assign != nullptr && is_known_to_host(assign->value, assign->variable->name.empty()) &&
           is_known_to_host(ir::read(assign->variable), false);
  }

  static bool conflicts(const Stmt& assignment, const std::vector<const Stmt*>& pending) {
    const ir::Assign& assign = *assignment.as<ir::Assign>();
    return std::ranges::any_of(pending, [&](const Stmt* earlier) {
      const Block alone{*earlier};
      const Effects effects(alone);
      return mentions(*earlier, assign.variable) || !effects.is_invariant(assign.value) ||
             (assign.variable->in_memory() && has_side_effect(*earlier));
    });
  }

  /// A loop of a few iterations is not worth a launch for each turn of a loop around it.
  bool is_worth_a_kernel(Stmt& stmt, bool is_repeated) {
    constexpr std::int64_t few = 32;
    const Schedule* schedule = schedule_of(stmt);
    if (schedule == nullptr || schedule->directive.mode == Mode::sequential) return false;
    if (schedule->is_parallel()) return true;
    const bool is_short = ir::constant_of(stmt.as<ir::For>()->end).value_or(few) < few;
    if (is_repeated && is_short && automatic_loops(stmt).size() == 1) return false;
    return !judge_loops(context_, region_, stmt, true)[0].dependence;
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
    Region piece = region_;
    piece.where = statements.front()->where ? statements.front()->where : region_.where;
    piece.inherits_data = true;
    piece.directive.data.clear();
    piece.directive.queueing = {.queue = region_.directive.queueing.queue};
    piece.directive.data_default = ir::ComputeDirective::Default::unstated;
    piece.directive.has_teams = false;
    piece.is_live_after = [this, last = statements.back()](Variable* variable) {
      return variable->is_address_taken ||
             is_live_after(region_.body, *last, variable, region_.outlives(variable));
    };
    piece.body.clear();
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

  /// The value of a condition for the host, from a kernel if need be.
  Expr fetch(const Expr& value, const Stmt& user, Emitter& out) {
    if (is_known_to_host(value, true)) return value;
    Variable* result = out.declare(value->type);
    Region reading = piece({&user});
    reading.body = {{ir::Assign{result, value}, user.where}};
    reading.is_live_after = [](Variable*) { return true; };
    run_in_one_gang(std::move(reading), out);
    return ir::read(result);
  }

  void statement(Stmt& stmt, bool is_repeated, Emitter& out) {
    if (auto* branch = stmt.as<ir::If>()) {
      const Expr condition = fetch(branch->condition, stmt, out);
      return out.emit(
          ir::If{condition, block(branch->then, is_repeated), block(branch->otherwise, is_repeated)});
    }
    if (auto* loop = stmt.as<ir::Loop>()) {
      ir::Loop on_host{.init = block(loop->init, is_repeated),
                       .test = block(loop->test, true),
                       .tests_first = loop->tests_first};
      Variable* goes_on = out.declare(loop->condition->type);
      Emitter test = out.into(on_host.test);
      test.emit(ir::Assign{goes_on, fetch(loop->condition, stmt, test)});
      on_host.condition = ir::read(goes_on);
      on_host.body = block(loop->body, true);
      on_host.step = block(loop->step, true);
      return out.emit(std::move(on_host));
    }
    if (stmt.is<ir::For>()) return counted_loop(stmt, is_repeated, out);
    Stmt jump = stmt;
    if (auto* choice = jump.as<ir::Switch>()) choice->value = fetch(choice->value, stmt, out);
    out.append(std::move(jump));
  }

  /// What a test needs and a kernel may have changed is read from the device, once.
  void fetch_for_tests(std::vector<Verdict>& verdicts, const Stmt& nest, Emitter& out) {
    std::vector<std::pair<Expr, Expr>> fetched;
    const auto from_device = [&](const Expr& node) -> Expr {
      if (context_.facts.is_known_to_host(*node)) return nullptr;
      const auto earlier =
          std::ranges::find_if(fetched, [&](const auto& entry) { return ir::same(entry.first, node); });
      return earlier != fetched.end() ? earlier->second
                                      : fetched.emplace_back(node, fetch(node, nest, out)).second;
    };
    for (Verdict& verdict : verdicts) verdict.test.rewrite(from_device);
  }

  void counted_loop(Stmt& stmt, bool is_repeated, Emitter& out) {
    std::vector<Verdict> verdicts = judge_loops(context_, region_, stmt, true);
    const bool is_automatic = schedule_of(stmt)->directive.mode == Mode::automatic;
    if (!is_worth_a_kernel(stmt, is_repeated)) {
      Schedule outermost = *schedule_of(stmt);
      if (is_automatic && verdicts[0].dependence) settle(context_, outermost, verdicts[0]);
      return in_order(stmt, out);
    }

    fetch_for_tests(verdicts, stmt, out);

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
    const Schedule* outermost = schedule_of(kernel.body[0]);
    const std::vector<Schedule*> loops = automatic_loops(kernel.body[0]);
    for (std::size_t k = 0; k < loops.size(); ++k) {
      const bool is_refuted = !inner_tests_hold && loops[k] != outermost && !verdicts[k].test.is_empty();
      settle(context_, *loops[k], is_refuted ? Verdict{"its iterations overlap"} : verdicts[k]);
    }
    outline(context_, std::move(kernel), out);
  }

  /// Runs a loop on the host if there is parallel work inside it, else in one gang.
  void in_order(Stmt& stmt, Emitter& out) {
    ir::For& loop = *stmt.as<ir::For>();
    if (std::ranges::none_of(loop.body, [&](Stmt& each) { return has_parallel_work(each, true); })) {
      return run_in_one_gang(piece({&stmt}), out);
    }
    out.emit(ir::For{loop.counter, loop.begin, loop.end, loop.step, block(loop.body, true)});
  }

  const Context& context_;
  Region& region_;
};

}  // namespace

void split_kernels_region(const Context& context, Region region, Emitter& host) {
  const ir::ComputeDirective& directive = region.directive;
  emit_region_begin(context, directive.condition, directive.queueing, directive.data, host);
  map_region_data(context, region, host);
  host.append(Splitter(context, region).block(region.body, false));
  emit_region_end(context, host);
}

}  // namespace accsh::plan

#include "sema/openmp/compute.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "analysis/terms.hpp"
#include "analysis/variables.hpp"
#include "ir/build.hpp"
#include "ir/walk.hpp"
#include "sema/calls.hpp"
#include "sema/declarations.hpp"
#include "sema/expressions.hpp"
#include "sema/openmp/combined.hpp"
#include "sema/openmp/data.hpp"
#include "sema/openmp/defaults.hpp"
#include "sema/openmp/loops.hpp"
#include "sema/openmp/mappers.hpp"
#include "sema/openmp/reductions.hpp"
#include "sema/openmp/sharing.hpp"
#include "sema/openmp/tasks.hpp"
#include "sema/openmp/team.hpp"
#include "sema/openmp/utility.hpp"
#include "sema/parts.hpp"
#include "sema/sections.hpp"
#include "sema/statements.hpp"

namespace accsh::sema {
namespace {

using Mode = ir::LoopDirective::Mode;
using TeamKind = ir::TeamDirective::Kind;

/// A chunk that leaves all iterations to one thread.
constexpr std::int64_t whole_loop = 1LL << 40;

bool is_for(const Clause& test, std::string_view directive) {
  const std::string_view label = only_argument(test).label;
  return label.empty() || label == directive;
}

bool has_vector_loop(const ir::Block& block) {
  return ir::any_stmt(block, [](const ir::Stmt& stmt) {
    const auto* loop = stmt.as<ir::Loop>();
    return loop && loop->directive && loop->directive->levels.vector;
  });
}

/// Lowers one construct: to a kernel or a construct of a host team, a loop directive, both, or a plain block
/// that one thread runs. In a `target` region, a transparent construct keeps what a real team would need.
class ConstructLowering {
 public:
  ConstructLowering(Context& cx, const grammar::DirectiveStmt& stmt)
      : cx_(cx),
        construct_(cx, stmt),
        where_(construct_.directive.where),
        outer_(construct_.has("target") ? OpenMpNest{} : cx.frame->openmp),
        in_target_(outer_.in_target || construct_.has("target")),
        maps_(cx) {
    check_nesting();
    team_.is_distributed = construct_.has("distribute") || (!in_target_ && binding() == "teams");
    if (construct_.has("target")) {
      data_.note_reductions(construct_.clauses);
      compute_ = std::make_shared<ir::ComputeDirective>(
          ir::ComputeDirective{.where = where_,
                               .is_openmp = true,
                               .has_teams = construct_.has("teams"),
                               .has_threads = construct_.has("parallel")});
    } else if (team_kind() && !in_target_) {
      compute_ = team_construct(*team_kind(), where_);
    }
    if (team_kind() && in_target_) device_team_ = team_construct(*team_kind(), where_);
    if (construct_.is_loop())
      loop_ = std::make_shared<ir::LoopDirective>(
          ir::LoopDirective{.where = where_,
                            .is_openmp = true,
                            .keeps_index = construct_.has("simd") || construct_.has("loop")});
  }

  void lower() {
    const Scopes::Nested allocators(cx_.scopes);
    for (const Clause* clause : construct_.clauses) cx_.recover([&] { read(*clause); });
    finish_clauses();
    if (in_target_ || !loop_) return emit_construct();
    // What each thread does before and after a loop that it shares.
    const bool must_wait = !declared_.empty() && compute_ && !std::exchange(compute_->team->no_wait, true);
    with_own_copies([&] { emit_construct(); });
    if (must_wait) cx_.out().emit(ir::Compute{team_construct(TeamKind::barrier, where_)});
  }

 private:
  void check_nesting() const {
    if (construct_.has("teams") && !construct_.has("target") &&
        (outer_.in_target || outer_.in_team || outer_.in_league))
      throw Fault(Kind::nesting, where_,
                  "'teams' must be the only statement of a 'target' construct, or stand outside all teams");
    if (construct_.has("distribute") && (outer_.in_team || outer_.divider))
      throw Fault(
          Kind::nesting, where_,
          "'distribute' must stand right inside 'teams', with no 'parallel' or loop construct between");
    if (construct_.has("for") && !construct_.has("parallel")) require_whole_team(cx_, construct_.directive);
  }

  /// Who shares a `loop` construct out; empty for any other.
  [[nodiscard]] std::string_view binding() const {
    if (!construct_.has("loop")) return {};
    if (construct_.has("parallel")) return "parallel";
    if (const Clause* bind = find_clause(construct_.clauses, "bind")) return bind->arguments.front().word;
    return outer_.divider ? "thread" : outer_.in_team ? "parallel" : outer_.in_league ? "teams" : "thread";
  }

  [[nodiscard]] std::optional<TeamKind> team_kind() const {
    if (construct_.has("parallel")) return construct_.is_loop() ? TeamKind::parallel_for : TeamKind::parallel;
    if (construct_.has("for") || (binding() == "parallel" && (!in_target_ || outer_.in_team)))
      return TeamKind::shared_loop;
    if (in_target_) return std::nullopt;
    if (construct_.has("teams")) return TeamKind::league;
    return team_.is_distributed ? std::optional(TeamKind::shared_loop) : std::nullopt;
  }

  [[nodiscard]] OpenMpNest inner_nest() const {
    OpenMpNest nest = nest_within(cx_, outer_, construct_.name, construct_.clauses);
    nest.in_target = in_target_;
    nest.in_kernel |= in_target_ || team_kind() == TeamKind::parallel_for;
    nest.in_team |= construct_.has("parallel");
    nest.in_league |= team_kind() == TeamKind::league;
    nest.divider = loop_ ? &construct_.directive : nullptr;
    nest.has_scan = has_scan_;
    if (construct_.has("parallel")) nest.has_one_thread = has_one_thread_;
    if (loop_)
      std::ranges::copy(outer_indices(cx_, *construct_.body, loop_->collapse), std::back_inserter(nest.own));
    return nest;
  }

  void read(const Clause& clause) {
    const std::string_view name = clause.name;
    if (has_word("private firstprivate lastprivate reduction", name)) return read_sharing(clause);
    if (name == "collapse") {
      loop_->collapse = collapse_count(cx_, clause);
    } else if (name == "linear") {
      add_linears(cx_, clause, linears_, *loop_);
    } else if (name == "copyin" && !in_target_) {
      std::ranges::move(read_copyin(cx_, clause), std::back_inserter(copying_in_));
    } else if (name == "copyin") {
      throw Fault(Kind::unsupported, clause.where,
                  "a 'target' region has no 'threadprivate' variables to copy in");
    } else if (name == "uses_allocators") {
      read_uses_allocators(cx_, clause);
    } else if (name == "defaultmap") {
      checked_word(clause,
                   "scalar aggregate pointer all tofrom to from alloc firstprivate none default present");
    } else if (!read_data(clause) && !read_sizes(clause) && !read_schedule(clause)) {
      // Iterations further apart than `safelen` may depend on each other.
      if (name == "safelen") read_safe_length(clause);
      check_hint(cx_, clause, in_target_);
    }
  }

  void read_safe_length(const Clause& clause) {
    ir::Expr length;
    cx_.out().capture([&] { length = lower_count(cx_, clause, only_argument(clause)); });
    safe_length_ = std::clamp<std::int64_t>(ir::constant_of(length).value_or(0), 0, UINT32_MAX);
  }

  bool read_data(const Clause& clause) {
    if (clause.name == "map") {
      maps_.add(clause, "tofrom to from alloc", data_);
    } else if (clause.name == "is_device_ptr") {
      data_.add(cx_, clause, DataAction::deviceptr);
    } else if (clause.name == "has_device_addr") {
      for (const grammar::Argument& argument : clause.arguments)
        add_device_address(with_only(clause, argument));
    } else if (clause.name == "in_reduction") {
      // The region has the variable to itself, so it works on the original.
      for (const grammar::Argument& argument : clause.arguments)
        results_.push_back(read_section(cx_, *argument.expr, Naming::reduced).variable);
    } else {
      return false;
    }
    return true;
  }

  void add_device_address(const Clause& clause) {
    const grammar::Expr& item = *only_argument(clause).expr;
    const auto* name = std::get_if<grammar::Identifier>(&item.node);
    const Symbol* symbol = name ? cx_.scopes.find(name->name) : nullptr;
    if (symbol && symbol->is_reference)
      return data_.items.push_back(
          {DataAction::deviceptr, private_section(cx_, *symbol->variable, item.where)});
    const bool is_single = symbol && symbol->variable && !is_pointer(symbol->type) && !is_array(symbol->type);
    data_.add(cx_, clause, is_single ? DataAction::present : DataAction::deviceptr);
  }

  /// The clauses that say where a construct runs, and on how many teams and threads.
  bool read_sizes(const Clause& clause) {
    const auto count = [&] {
      const grammar::Argument upper{.where = clause.where, .expr = clause.step};
      return cx_.out().spill(lower_count(cx_, clause, clause.step ? upper : only_argument(clause)));
    };
    const auto is_one = [](const ir::Expr& number) { return analysis::equal(number, ir::i64(1)); };
    if (clause.name == "num_teams" && in_target_) {
      compute_->gangs[0] = count();
      if (ir::constant_of(compute_->gangs[0]).value_or(1) == 1)
        outer_.has_one_team = is_one(compute_->gangs[0]);
    } else if (clause.name == "thread_limit" && in_target_) {
      compute_->lanes =
          compute_->lanes ? cx_.out().spill(analysis::minimum(compute_->lanes, count())) : count();
      limit_to_one_thread(is_one(compute_->lanes));
    } else if (clause.name == "thread_limit") {
      team_.thread_limit = count();
    } else if (clause.name == "num_threads" || clause.name == "num_teams") {
      limit_to_one_thread(is_one(team_.size = count()));
    } else if (clause.name == "if" && only_argument(clause).label != "simd") {
      read_condition(clause);
    } else {
      return false;
    }
    return true;
  }

  void read_condition(const Clause& clause) {
    const ir::Expr condition = fixed_condition(cx_, clause);
    if (construct_.has("target") && is_for(clause, "target")) compute_->condition = condition;
    if (!construct_.has("parallel") || !is_for(clause, "parallel")) return;
    if (!threads_condition_) threads_condition_ = condition;
    limit_to_one_thread(ir::logical_not(condition));
  }

  void limit_to_one_thread(const ir::Expr& where) {
    if (!in_target_ || ir::constant_of(where) == 0) return;
    has_one_thread_ = has_one_thread_ ? cx_.out().spill(ir::logical_or(has_one_thread_, where)) : where;
  }

  bool read_schedule(const Clause& clause) {
    const auto chunk = [&] {
      return clause.arguments.size() < 2 ? nullptr
                                         : cx_.out().spill(lower_count(cx_, clause, clause.arguments.back()));
    };
    if (clause.name == "schedule") {
      const std::string_view kind = checked_word(clause, "static dynamic guided auto runtime");
      if (kind != "auto")
        team_.chunking = kind == "static"    ? Chunking::fixed
                         : kind == "dynamic" ? Chunking::dynamic
                         : kind == "guided"  ? Chunking::guided
                                             : Chunking::runtime;
      team_.chunk = chunk();
    } else if (clause.name == "dist_schedule") {
      checked_word(clause, "static");
      team_.team_chunk = chunk();
      loop_->is_static = true;
    } else if (clause.name == "ordered") {
      if (!clause.arguments.empty()) collapse_count(cx_, clause);
      team_.is_ordered = true;
    } else if (clause.name == "nowait") {
      team_.no_wait = true;
    } else {
      return false;
    }
    return true;
  }

  void read_sharing(const Clause& clause) {
    if (clause.name == "lastprivate") return add_last_privates(cx_, clause, *loop_);
    ir::ComputeDirective read;
    DeclaredReductions scanned;
    if (clause.name == "reduction") {
      (has_modifier(clause, "inscan") ? scanned : declared_).add(cx_, clause, read.reductions);
      includes_tasks_ |= has_modifier(clause, "task");
      has_scan_ |= has_modifier(clause, "inscan");
    } else {
      add_privates(cx_, clause, clause.name == "private" ? read.privates : read.first_privates);
    }
    if (has_modifier(clause, "inscan")) {
      // One thread runs the loop in order, on the original.
      std::ranges::copy(scanned.variables(), std::back_inserter(results_));
      for (const ir::Reduction& reduction : read.reductions) results_.push_back(reduction.section.variable);
      return;
    }
    if (!loop_ && !compute_) one_thread_sharing_.push_back(&clause);
    add_sharing(read, std::ranges::count(construct_.clauses_of_threads, &clause) != 0);
  }

  void add_sharing(const ir::ComputeDirective& read, bool is_of_threads) {
    const auto add = [](const auto& from, auto& to) { to.insert(to.end(), from.begin(), from.end()); };
    if (loop_ || compute_) {
      add(read.privates, loop_ ? loop_->privates : compute_->privates);
      add(read.reductions, loop_ ? loop_->reductions : compute_->reductions);
      add(read.first_privates, compute_ ? compute_->first_privates : loop_first_privates_);
    }
    if (!device_team_ || !is_of_threads) return;
    if (!loop_) add(read.reductions, device_team_->reductions);
    if (!loop_ && compute_) add(read.privates, device_team_->privates);
    if (loop_ || compute_) add(read.first_privates, device_team_->first_privates);
  }

  void finish_clauses() {
    if (construct_.is_sections && !in_target_) team_.chunking = Chunking::dynamic, team_.chunk = ir::i64(1);
    if (has_scan_) team_.chunking = Chunking::fixed, team_.chunk = ir::i64(whole_loop);
    if (team_.is_distributed && !construct_.has("parallel")) team_.no_wait = true;
    if (ir::ComputeDirective* team = in_target_ ? device_team_.get() : compute_.get()) {
      team_.kind = team->team->kind;
      team_.is_transparent = in_target_;
      team->team = team_;
      team->condition = threads_condition_;
    }
    if (construct_.has("target")) compute_->has_one_thread = std::exchange(has_one_thread_, nullptr);
    if (loop_) prefer_reductions(cx_, loop_->privates, loop_->reductions);
    if (compute_)
      prefer_reductions(cx_, compute_->first_privates, loop_ ? loop_->reductions : compute_->reductions);
  }

  /// The reductions that sema spells out. In a kernel their `critical` section leaves one thread.
  void with_own_copies(const std::function<void()>& action) {
    const auto include = [&](std::int64_t change) {
      if (includes_tasks_) call_hidden(cx_, ir::task_call::include, {ir::i64(change)}, {where_, {}});
    };
    include(1);
    declared_.around(cx_,
                     in_target_ ? std::optional(TeamKind::critical)
                     : compute_ ? std::optional(TeamKind::in_turn)
                                : std::nullopt,
                     action);
    include(-1);
  }

  void emit_construct() {
    DeviceClause device(cx_, construct_.clauses);
    ir::Block body = lower_body();
    if (!compute_) return cx_.out().append(std::move(body));
    if (!construct_.has("target")) {
      // No thread may write the last value of a linear variable before all have read the first.
      if (!linears_.empty() && team_.kind == TeamKind::shared_loop)
        cx_.out().emit(ir::Compute{team_construct(TeamKind::barrier, where_)});
      return cx_.out().emit(ir::Compute{compute_, std::move(body)});
    }
    settle_data(body);
    await_deferrable_dependences(cx_, construct_.clauses);
    device.choose();
    ir::Stmt region(ir::Compute{compute_, std::move(body)}, cx_.out().where);
    if (maps_.takes_code() && !shares_memory(cx_)) region = with_mapped_parts(std::move(region));
    if (find_clause(construct_.clauses, "in_reduction")) {
      const auto guard = team_construct(TeamKind::critical, where_);
      guard->team->name = ir::TeamDirective::reductions_lock;
      region = {ir::Compute{guard, {region}}, region.where};
    }
    emit_deferrable(cx_, construct_.clauses, [&] { cx_.out().append(std::move(region)); });
    device.restore();
  }

  ir::Block lower_body() {
    ir::Block body;
    const auto emit_inside = [&] {
      const Override nest(cx_.frame->openmp, inner_nest());
      body = lower_construct(cx_, construct_.directive, [&] { loop_ ? emit_loop() : emit_block(); });
    };
    if (!in_target_ || !loop_) {
      emit_inside();
      apply_default(body);
      return with_device_team(std::move(body));
    }
    ir::Block whole = cx_.out().capture([&] {
      with_own_copies([&] {
        emit_inside();
        cx_.out().append(with_device_team(body));
      });
    });
    apply_default(whole);
    // The plan takes a team's reductions for the region's only where that team is all of it.
    if (construct_.has("target") && device_team_ && whole.size() > 1) {
      for (const ir::Reduction& reduction : loop_->reductions) results_.push_back(reduction.section.variable);
    }
    return whole;
  }

  ir::Block with_device_team(ir::Block body) const {
    if (!device_team_) return body;
    if (!loop_) {
      keep_thread_variables_whole(body, thread_variables());
      return {{ir::Compute{device_team_, std::move(body)}, where_}};
    }
    // Such a team holds the loop alone, without what computes its chunk.
    body.back() = {ir::Compute{device_team_, {body.back()}}, where_};
    return body;
  }

  void apply_default(const ir::Block& body) {
    const Clause* stated = find_clause(construct_.clauses, "default");
    const std::string_view rule = stated ? stated->arguments.front().word : "shared";
    if (rule == "none") require_sharing_clauses(cx_, construct_.clauses, body);
    if (!rule.ends_with("private")) return;
    const std::vector<const ir::Variable*> indices = inner_nest().own;
    ir::ComputeDirective read;
    for (ir::Variable* variable : unnamed_variables(cx_, construct_.clauses, body)) {
      if (std::ranges::count(indices, variable) == 0)
        (rule == "private" ? read.privates : read.first_privates)
            .push_back(private_section(cx_, *variable, where_));
    }
    if (compute_) return add_sharing(read, construct_.has("parallel"));
    // The thread that meets this construct in a kernel makes the copies, and runs it alone.
    device_team_->team->is_transparent = false;
    std::ranges::move(read.privates, std::back_inserter(device_team_->privates));
    std::ranges::move(read.first_privates, std::back_inserter(device_team_->first_privates));
  }

  void settle_data(const ir::Block& body) {
    compute_->data = std::move(data_.items);
    map_unnamed_variables(cx_, construct_.clauses, body, loop_.get(), *compute_);
    for (ir::Variable* variable : unnamed_variables(cx_, construct_.clauses, body)) {
      const auto is_named = [&](const ir::DataItem& item) { return item.section.variable == variable; };
      if (std::ranges::none_of(compute_->data, is_named)) maps_.add_unnamed(*variable, where_);
    }
    if (shares_memory(cx_)) {
      for (const ir::DataItem& item : std::exchange(compute_->data, {}))
        results_.push_back(item.section.variable);
    }
    for (const auto& variables : {results_, declared_.variables()}) {
      for (ir::Variable* variable : variables) map_result(cx_, *variable, *compute_);
    }
  }

  ir::Stmt with_mapped_parts(ir::Stmt region) const {
    ir::Block inside = cx_.out().capture([&] {
      maps_.emit_around(compute_->condition, where_, [&] { cx_.out().append(std::move(region)); });
    });
    return {ir::Data{std::make_shared<ir::DataDirective>(ir::DataDirective{
                         .where = where_, .condition = compute_->condition, .data = compute_->data}),
                     std::move(inside)},
            cx_.out().where};
  }

  [[nodiscard]] std::unordered_set<const ir::Variable*> thread_variables() const {
    std::unordered_set<const ir::Variable*> own(reduced_by_one_thread_.begin(), reduced_by_one_thread_.end());
    if (!compute_) return own;
    for (const ir::Section& section : compute_->privates) own.insert(section.variable);
    for (const ir::Section& section : compute_->first_privates) own.insert(section.variable);
    return own;
  }

  /// Teams are gangs, the threads of a team are its lanes, and a loop on the host takes both.
  void choose_levels(const ir::Block& body) {
    const bool in_kernel = inner_nest().in_kernel;
    // A `for` on its own has the threads of the team around it; a team inside another has just one.
    const bool has_threads = construct_.has("parallel") != outer_.in_team;
    const bool on_host = compute_ && compute_->on_host;
    const bool is_simd = construct_.has("simd") && in_kernel;
    Levels& levels = loop_->levels;
    levels.gang = on_host || (construct_.has("distribute") && in_kernel);
    if (construct_.has("for") ? has_threads || is_simd : is_simd || on_host) {
      const bool leaves_lanes = has_vector_loop(body) || safe_length_;
      levels.vector = !leaves_lanes;
      levels.worker = leaves_lanes && has_threads && !on_host && !safe_length_;
    }
    const Clause* bind = find_clause(construct_.clauses, "bind");
    const std::string_view binding = bind != nullptr ? bind->arguments.front().word : "teams";
    const bool is_free = construct_.has("loop") && in_kernel && !outer_.in_team && binding != "thread";
    if (is_free && binding == "parallel") levels.vector = true;
    loop_->mode = levels.any() || is_free ? Mode::independent : Mode::sequential;
    loop_->is_distributed = in_target_ && (levels.gang || (is_free && binding == "teams"));
    if (construct_.has("simd") && !has_scan_ && declared_.empty() && !find_clause(construct_.clauses, "if") &&
        (!safe_length_ || loop_->collapse == 1))
      loop_->safe_length = safe_length_.value_or(UINT32_MAX);
    // `simd` keeps the dependences that lead forward in the text. Threads keep none, so it is no promise.
    if (is_simd && levels.any() && !levels.gang && !(construct_.has("for") && has_threads))
      loop_->mode = Mode::automatic;
  }

  /// In a kernel, the iterations that the clauses give to one thread stay with one, and in order.
  void keep_iterations_together() {
    if (!inner_nest().in_target) return;
    const bool has_teams = construct_.has("distribute");
    if (construct_.has("for") && !has_teams) loop_->has_one_thread = inner_nest().has_one_thread;
    if (has_teams && !construct_.has("for") && !construct_.has("simd"))
      loop_->has_one_thread = outer_.has_one_team;
    const ir::Expr chunk = chunk_of_one_thread();
    if (ir::constant_of(chunk) == 1) return;
    // So many iterations of the outermost of collapsed loops are whole chunks too.
    loop_->chunk = cx_.out().spill(chunk);
    loop_->collapse = 1;
  }

  /// Where both teams and threads divide a loop, a thread's iterations are known only if a team's are.
  [[nodiscard]] ir::Expr chunk_of_one_thread() const {
    const ir::Expr one = ir::i64(1);
    const auto where = [&](const ir::Expr& test, const ir::Expr& chunk) {
      return test && chunk ? ir::select(test, chunk, one) : one;
    };
    if (!construct_.has("distribute")) return team_.chunk ? team_.chunk : one;
    if (!team_.team_chunk) return where(outer_.has_one_team, team_.chunk);
    if (!construct_.has("for") || (team_.chunk && ir::constant_of(team_.chunk) != 1)) return team_.team_chunk;
    return where(compute_ ? compute_->has_one_thread : has_one_thread_, team_.team_chunk);
  }

  void emit_loop() {
    ir::Stmt stmt = construct_.is_sections
                        ? lower_sections(cx_, construct_.directive, *construct_.body)
                        : lower_associated_loop(cx_, construct_.directive, *construct_.body);
    ir::Loop& loop = *stmt.as<ir::Loop>();
    choose_levels(loop.body);
    keep_iterations_together();
    attach_directive(loop, loop_);
    set_linears(cx_, linears_, loop);
    if (in_target_) keep_last_values_in_place();
    if (in_target_ && (has_scan_ || team_.is_ordered || !declared_.empty()))
      loop_->mode = Mode::sequential, loop_->levels = {};
    if (const ir::Section* changed = changed_first_private(loop.body)) {
      if (loop_->levels.gang || !device_team_) {
        throw Fault(Kind::unsupported, changed->site.where,
                    "the loop may change the 'firstprivate' variable '{}'; copy it to a local of the loop",
                    changed->site.name);
      }
      device_team_->team->is_transparent = false;
    }
    cx_.out().append(std::move(stmt));
  }

  /// While a loop only reads a variable, the original serves as every thread's copy.
  [[nodiscard]] const ir::Section* changed_first_private(const ir::Block& body) const {
    if (loop_first_privates_.empty()) return nullptr;
    const std::vector<ir::Variable*> changed = changed_outer_variables(body);
    const auto found = std::ranges::find_first_of(loop_first_privates_, changed, {}, &ir::Section::variable);
    return found == loop_first_privates_.end() ? nullptr : &*found;
  }

  /// A kernel hands only a scalar on from its last iteration. Otherwise one thread works on the original, in
  /// order.
  void keep_last_values_in_place() {
    std::vector<ir::Section>& firsts = compute_ ? compute_->first_privates : loop_first_privates_;
    for (ir::Section& last : loop_->last_privates) {
      const bool is_first = std::erase_if(firsts, [&](const ir::Section& first) {
                              return first.variable == last.variable;
                            }) != 0;
      last.is_conditional |= is_first || last.base;
    }
  }

  void emit_block() {
    for (const Clause* clause : one_thread_sharing_) cx_.recover([&] { share_with_one_thread(*clause); });
    if (!copying_in_.empty()) {
      cx_.out().append(std::move(copying_in_));
      cx_.out().emit(ir::Compute{team_construct(TeamKind::barrier, where_)});
    }
    with_own_copies([&] { lower_statement(cx_, *construct_.body); });
  }

  /// In a team of one, a private variable is a new local, and a reduction works on the original.
  void share_with_one_thread(const Clause& clause) {
    if (clause.name == "reduction") {
      std::vector<ir::Reduction> reductions;
      cx_.out().capture([&] { DeclaredReductions().add(cx_, clause, reductions); });
      for (const ir::Reduction& each : reductions) reduced_by_one_thread_.push_back(each.section.variable);
      return;
    }
    std::vector<ir::Section> sections;
    cx_.out().capture([&] { add_privates(cx_, clause, sections); });
    for (const ir::Section& section : sections) {
      ir::Variable* original = section.variable;
      ir::Variable* copy = declare_local(cx_, {original->name, section.site.where}, original->type);
      if (clause.name == "private") continue;
      if (is_scalar(copy->type)) {
        cx_.out().emit(ir::Assign{copy, ir::read(original)});
      } else {
        const ir::Access access{.site = cx_.site(section.site.where, section.site.name)};
        cx_.out().emit(
            ir::Copy{ir::address(copy), ir::address(original), bytes_of(copy->type), access, access});
      }
    }
  }

  Context& cx_;
  Construct construct_;
  Location where_;
  OpenMpNest outer_;
  bool in_target_;
  std::shared_ptr<ir::ComputeDirective> compute_, device_team_;
  std::shared_ptr<ir::LoopDirective> loop_;
  ir::TeamDirective team_;
  MapClauses maps_;
  RegionData data_;
  DeclaredReductions declared_;
  std::vector<ir::Variable*> results_;  ///< A kernel works on these in place, and the host needs them back.
  std::vector<ir::Section> loop_first_privates_;
  Clauses one_thread_sharing_;
  std::vector<const ir::Variable*> reduced_by_one_thread_;
  std::vector<Linear> linears_;
  ir::Block copying_in_;
  ir::Expr threads_condition_;
  ir::Expr has_one_thread_;                   ///< i32: the clauses leave a team in a kernel one thread.
  std::optional<std::uint32_t> safe_length_;  ///< 0 if it is no constant.
  bool has_scan_ = false;
  bool includes_tasks_ = false;
};

}  // namespace

void lower_openmp_compute(Context& cx, const grammar::DirectiveStmt& stmt) {
  ConstructLowering(cx, stmt).lower();
}

}  // namespace accsh::sema

#include "sema/openmp_compute.hpp"

#include <algorithm>
#include <span>
#include <unordered_set>
#include <utility>

#include "ir/build.hpp"
#include "ir/walk.hpp"
#include "sema/declarations.hpp"
#include "sema/expressions.hpp"
#include "sema/openmp_defaults.hpp"
#include "sema/openmp_sharing.hpp"
#include "sema/openmp_team.hpp"
#include "sema/sections.hpp"
#include "sema/statements.hpp"
#include "sema/words.hpp"

namespace accsh::sema {
namespace {

using Mode = ir::LoopDirective::Mode;
using TeamKind = ir::TeamDirective::Kind;

/// The words that combined directives are made of, outermost first, and the clauses that each brings.
constexpr std::array<std::pair<std::string_view, std::string_view>, 7> leaves{{
    {"target",
     "if device private firstprivate map is_device_ptr has_device_addr defaultmap nowait depend "
     "thread_limit"},
    {"teams", "num_teams thread_limit default private firstprivate shared reduction"},
    {"distribute", "private firstprivate lastprivate collapse dist_schedule order"},
    {"parallel", "if num_threads default private firstprivate shared reduction proc_bind"},
    {"for", "private firstprivate lastprivate linear reduction schedule collapse nowait order"},
    {"simd", "if safelen simdlen linear aligned nontemporal private lastprivate reduction collapse order"},
    {"loop", "bind collapse order private lastprivate reduction"},
}};

constexpr std::string_view schedule_kinds = "static dynamic guided auto runtime";

std::size_t rank_of(std::string_view leaf) {
  return static_cast<std::size_t>(
      std::ranges::find(leaves, leaf, [](const auto& entry) { return entry.first; }) - leaves.begin());
}

std::string allowed_on(const Directive& directive) {
  std::string allowed;
  for (const std::string_view leaf : words_of(directive.name)) {
    for (const std::string_view clause : words_of(leaves.at(rank_of(leaf)).second)) {
      if (!has_word(allowed, clause)) allowed += fmt::format("{}{}", allowed.empty() ? "" : " ", clause);
    }
  }
  return allowed;
}

/// A directive, together with those right inside it that could have been written on its line.
struct Construct {
  explicit Construct(const grammar::DirectiveStmt& stmt) : directive(*stmt.directive) {
    for (const grammar::DirectiveStmt* next = &stmt; next != nullptr; next = continuation()) {
      const Clauses own = checked_clauses(*next->directive, allowed_on(*next->directive));
      clauses.insert(clauses.end(), own.begin(), own.end());
      name += fmt::format(" {}", next->directive->name);
      body = next->body;
    }
  }

  [[nodiscard]] bool has(std::string_view leaf) const { return has_word(name, leaf); }
  [[nodiscard]] bool is_loop() const { return has("distribute") || has("for") || has("simd") || has("loop"); }

  const Directive& directive;
  std::string name;
  Clauses clauses;
  const grammar::Stmt* body = nullptr;

 private:
  [[nodiscard]] const grammar::DirectiveStmt* continuation() const {
    const auto* inner = is_loop() ? nullptr : std::get_if<grammar::DirectiveStmt>(&unwrapped(*body).node);
    if (!inner || inner->directive->family != grammar::Family::omp) return nullptr;
    // Every thread of a team runs all of a `simd` loop.
    if (inner->directive->name == "simd" && has("parallel")) return nullptr;
    const std::size_t rank = rank_of(words_of(inner->directive->name).front());
    return rank < leaves.size() && rank > rank_of(words_of(name).back()) ? inner : nullptr;
  }
};

void check_word(const Clause& clause, std::string_view allowed) {
  const grammar::Argument& argument = clause.arguments.front();
  if (has_word(allowed, argument.word)) return;
  throw Fault(Kind::directive, argument.where, "'{}' does not take '{}'{}", clause.name, argument.word,
              did_you_mean(argument.word, words_of(allowed)))
      .note({}, "it takes {}", allowed);
}

bool is_for(const Clause& test, std::string_view directive) {
  const std::string_view label = only_argument(test).label;
  return label.empty() || label == directive;
}

void check_variables(Context& cx, const Clause& clause) {
  for (const grammar::Argument& argument : clause.arguments) {
    cx.out().capture([&] { read_section(cx, *argument.expr, Naming::privatized); });
  }
}

/// The clauses that leave the result as it is.
void check_hint(Context& cx, const Clause& clause) {
  const std::string_view name = clause.name;
  if (name == "simdlen") {
    check_count(cx, clause, only_argument(clause));
  } else if (has_word("shared aligned nontemporal", name)) {
    check_variables(cx, clause);
  } else if (name == "proc_bind") {
    check_word(clause, "primary master close spread");
  } else if (name == "bind") {
    check_word(clause, "teams parallel thread");
  } else if (name == "order") {
    check_word(clause, "concurrent");
  } else if (name == "if") {
    cx.out().capture([&] { fixed_condition(cx, clause); });
  } else {
    check_task_clause(cx, clause);
  }
}

bool has_vector_loop(const ir::Block& block) {
  return ir::any_stmt(block, [](const ir::Stmt& stmt) {
    const auto* loop = stmt.as<ir::Loop>();
    return loop && loop->directive && loop->directive->levels.vector;
  });
}

/// In a kernel one thread stands for the team in a `parallel` block, and only its loops are shared out. So a
/// loop stays in order if it changes what each thread would have for itself: `own`, and the block's locals.
void keep_thread_variables_whole(ir::Block& block, std::unordered_set<const ir::Variable*> own) {
  ir::walk(block, [&](const ir::Stmt& stmt) {
    if (const auto* declaration = stmt.as<ir::Declare>()) own.insert(declaration->variable);
  });
  ir::edit(block, [&](ir::Stmt& stmt) {
    auto* loop = stmt.as<ir::Loop>();
    if (!loop || !loop->directive || loop->directive->mode == Mode::sequential) return;
    auto outer = own;
    for (const ir::Section& section : loop->directive->privates) outer.erase(section.variable);
    ir::walk(stmt, [&](const ir::Stmt& inner) {
      if (const auto* declaration = inner.as<ir::Declare>()) outer.erase(declaration->variable);
      if (const auto* nested = inner.as<ir::Loop>(); nested && !nested->init.empty())
        ir::for_each_target(nested->init.back(), [&](ir::Variable* index) { outer.erase(index); });
    });
    const auto is_own = [&](const ir::Variable* variable) { return outer.contains(variable); };
    // A pointer may lead to any variable that is in memory.
    if (std::ranges::none_of(outer, &ir::Variable::in_memory) &&
        std::ranges::none_of(changed_outer_variables(loop->body), is_own))
      return;
    auto in_order = std::make_shared<ir::LoopDirective>(*loop->directive);
    in_order->mode = Mode::sequential;
    in_order->levels = {};
    loop->directive = std::move(in_order);
  });
}

/// Lowers one construct: to a kernel or a construct of a host team, a loop directive, both, or a plain block
/// that one thread runs.
class ConstructLowering {
 public:
  ConstructLowering(Context& cx, const grammar::DirectiveStmt& stmt)
      : cx_(cx), construct_(stmt), outer_(construct_.has("target") ? OpenMpNest{} : cx.frame->openmp) {
    const Location where = construct_.directive.where;
    if (construct_.has("target")) {
      compute_ = std::make_shared<ir::ComputeDirective>(
          ir::ComputeDirective{.where = where,
                               .is_openmp = true,
                               .has_teams = construct_.has("teams"),
                               .has_threads = construct_.has("parallel")});
    } else if (construct_.has("teams")) {
      throw Fault(Kind::unsupported, where, "'teams' must be the only statement of a 'target' construct");
    } else if (construct_.has("distribute") && !outer_.in_target) {
      throw Fault(Kind::unsupported, where, "'distribute' must stand inside a 'target teams' construct");
    } else if (const std::optional<TeamKind> kind = host_kind()) {
      compute_ = team_construct(*kind, where);
    }
    if (construct_.has("for") && !construct_.has("parallel")) require_whole_team(cx, construct_.directive);
    if (construct_.is_loop())
      loop_ = std::make_shared<ir::LoopDirective>(
          ir::LoopDirective{.where = where,
                            .is_openmp = true,
                            .keeps_index = construct_.has("simd") || construct_.has("loop")});
  }

  void lower() {
    for (const Clause* clause : construct_.clauses) cx_.recover([&] { read(*clause); });
    DeviceClause device(cx_, construct_.clauses);
    if (construct_.has("target")) compute_->has_one_thread = std::exchange(has_one_thread_, nullptr);
    if (loop_) prefer_reductions(cx_, loop_->privates, loop_->reductions);
    if (compute_)
      prefer_reductions(cx_, compute_->first_privates, loop_ ? loop_->reductions : compute_->reductions);
    const Override nest(cx_.frame->openmp, inner_nest());
    ir::Block body = lower_construct(cx_, construct_.directive, [&] { loop_ ? emit_loop() : emit_block(); });
    if (has_no_default_) require_sharing_clauses(cx_, construct_.clauses, body);
    if (!loop_ && construct_.has("parallel") && cx_.frame->openmp.in_target)
      keep_thread_variables_whole(body, thread_variables());
    if (!compute_) return cx_.out().append(std::move(body));
    compute_->data = std::move(data_.items);
    if (construct_.has("target"))
      map_unnamed_variables(cx_, construct_.clauses, body, loop_.get(), *compute_);
    // No thread may write the last value of a linear variable before all have read the first.
    if (!linears_.empty() && host_kind() == TeamKind::shared_loop)
      cx_.out().emit(ir::Compute{team_construct(TeamKind::barrier, compute_->where)});
    device.choose();
    cx_.out().emit(ir::Compute{compute_, std::move(body)});
    device.restore();
  }

 private:
  [[nodiscard]] bool is_work_sharing() const {
    return construct_.has("for") || (construct_.has("loop") && outer_.in_team && !outer_.divider);
  }

  [[nodiscard]] std::optional<TeamKind> host_kind() const {
    if (outer_.in_target) return std::nullopt;
    if (construct_.has("parallel")) return construct_.is_loop() ? TeamKind::parallel_for : TeamKind::parallel;
    return is_work_sharing() ? std::optional(TeamKind::shared_loop) : std::nullopt;
  }

  [[nodiscard]] OpenMpNest inner_nest() const {
    return {
        .in_target = outer_.in_target || construct_.has("target"),
        .in_kernel = outer_.in_kernel || construct_.has("target") || host_kind() == TeamKind::parallel_for,
        .in_team = outer_.in_team || construct_.has("parallel"),
        .divider = loop_ ? &construct_.directive : nullptr,
        .has_one_thread = construct_.has("parallel") ? has_one_thread_ : outer_.has_one_thread,
        .has_one_team = outer_.has_one_team};
  }

  [[nodiscard]] std::unordered_set<const ir::Variable*> thread_variables() const {
    std::unordered_set<const ir::Variable*> own(reduced_by_one_thread_.begin(), reduced_by_one_thread_.end());
    if (!compute_) return own;
    for (const ir::Section& section : compute_->privates) own.insert(section.variable);
    for (const ir::Section& section : compute_->first_privates) own.insert(section.variable);
    return own;
  }

  void read(const Clause& clause) {
    const std::string_view name = clause.name;
    if (has_word("private firstprivate lastprivate reduction", name)) return read_sharing(clause);
    if (name == "collapse") {
      loop_->collapse = collapse_count(cx_, clause);
    } else if (name == "linear") {
      add_linears(cx_, clause, linears_, *loop_);
    } else if (name == "default") {
      check_word(clause, "shared none");
      has_no_default_ |= clause.arguments.front().word == "none";
    } else if (name == "safelen") {
      // Iterations further apart than this may depend on each other.
      check_count(cx_, clause, only_argument(clause));
      has_safe_length_ = true;
    } else if (name == "dist_schedule") {
      check_word(clause, "static");
      team_chunk_ = chunk_of(clause);
      loop_->is_static = true;
    } else if (name == "map") {
      data_.add(cx_, clause, map_action(clause, "tofrom to from alloc"));
    } else if (name == "is_device_ptr" || name == "has_device_addr") {
      data_.add(cx_, clause, DataAction::deviceptr);
    } else if (name == "defaultmap") {
      check_word(clause, "scalar aggregate pointer tofrom to from alloc firstprivate none default");
    } else if (compute_ && compute_->team ? !read_team(clause, *compute_->team) : !read_launch(clause)) {
      check_hint(cx_, clause);
    }
  }

  /// The size after the kind of a schedule, or null.
  ir::Expr chunk_of(const Clause& clause) {
    if (clause.arguments.size() < 2) return nullptr;
    return cx_.out().spill(lower_count(cx_, clause, clause.arguments.back()));
  }

  void limit_to_one_thread(const ir::Expr& where) {
    if (ir::constant_of(where) == 0) return;
    has_one_thread_ = has_one_thread_ ? cx_.out().spill(ir::logical_or(has_one_thread_, where)) : where;
  }

  /// The clauses that say how large a host team is and how it shares a loop. False for any other.
  bool read_team(const Clause& clause, ir::TeamDirective& team) {
    if (clause.name == "num_threads") {
      team.threads = cx_.out().spill(lower_count(cx_, clause, only_argument(clause)));
    } else if (clause.name == "if" && !compute_->condition && is_for(clause, "parallel") &&
               construct_.has("parallel")) {
      compute_->condition = fixed_condition(cx_, clause);
    } else if (clause.name == "nowait") {
      team.no_wait = true;
    } else if (clause.name == "schedule") {
      check_word(clause, schedule_kinds);
      const std::string_view kind = clause.arguments.front().word;
      team.chunking = kind == "dynamic"  ? Chunking::dynamic
                      : kind == "guided" ? Chunking::guided
                                         : Chunking::fixed;
      team.chunk = chunk_of(clause);
    } else {
      return false;
    }
    return true;
  }

  /// The clauses that say where a kernel runs and how large it is. False for any other.
  bool read_launch(const Clause& clause) {
    const auto count = [&] { return cx_.out().spill(lower_count(cx_, clause, only_argument(clause))); };
    const auto is_one = [](const ir::Expr& number) { return ir::binary(ir::Op::equal, number, ir::i64(1)); };
    if (clause.name == "num_teams") {
      compute_->gangs[0] = count();
      if (ir::constant_of(compute_->gangs[0]).value_or(1) == 1)
        outer_.has_one_team = is_one(compute_->gangs[0]);
    } else if (clause.name == "thread_limit") {
      compute_->lanes = count();
      limit_to_one_thread(is_one(compute_->lanes));
    } else if (clause.name == "num_threads") {
      limit_to_one_thread(is_one(count()));
    } else if (clause.name == "schedule") {
      check_word(clause, schedule_kinds);
      thread_chunk_ = chunk_of(clause);
    } else if (clause.name == "if") {
      const ir::Expr condition = fixed_condition(cx_, clause);
      if (construct_.has("target") && is_for(clause, "target")) compute_->condition = condition;
      if (construct_.has("parallel") && is_for(clause, "parallel"))
        limit_to_one_thread(ir::logical_not(condition));
    } else {
      return false;
    }
    return true;
  }

  void read_sharing(const Clause& clause) {
    if (!loop_ && !compute_) {
      one_thread_sharing_.push_back(&clause);
    } else if (clause.name == "private") {
      add_privates(cx_, clause, loop_ ? loop_->privates : compute_->privates);
    } else if (clause.name == "reduction") {
      add_reductions(cx_, clause, loop_ ? loop_->reductions : compute_->reductions);
    } else if (clause.name == "lastprivate") {
      const std::size_t first = loop_->last_privates.size();
      add_privates(cx_, clause, loop_->last_privates);
      for (ir::Section& section : std::span(loop_->last_privates).subspan(first))
        section.is_conditional = has_modifier(clause, "conditional");
    } else {
      add_privates(cx_, clause, compute_ ? compute_->first_privates : loop_first_privates_);
    }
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
      const bool leaves_lanes = has_vector_loop(body) || has_safe_length_;
      levels.vector = !leaves_lanes;
      levels.worker = leaves_lanes && has_threads && !on_host && !has_safe_length_;
    }
    const Clause* bind = find_clause(construct_.clauses, "bind");
    const std::string_view binding = bind != nullptr ? bind->arguments.front().word : "teams";
    const bool is_free = construct_.has("loop") && in_kernel && !outer_.in_team && binding != "thread";
    if (is_free && binding == "parallel") levels.vector = true;
    loop_->mode = levels.any() || is_free ? Mode::independent : Mode::sequential;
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
    if (!construct_.has("distribute")) return thread_chunk_ ? thread_chunk_ : one;
    if (!team_chunk_) return where(outer_.has_one_team, thread_chunk_);
    if (!construct_.has("for") || (thread_chunk_ && ir::constant_of(thread_chunk_) != 1)) return team_chunk_;
    return where(compute_ ? compute_->has_one_thread : has_one_thread_, team_chunk_);
  }

  void emit_loop() {
    ir::Stmt stmt = lower_associated_loop(cx_, construct_.directive, *construct_.body);
    ir::Loop& loop = *stmt.as<ir::Loop>();
    choose_levels(loop.body);
    keep_iterations_together();
    loop.directive = loop_;
    set_linears(cx_, linears_, loop);
    check_last_privates();
    const ir::Section* changed = changed_first_private(loop.body);
    if (!changed) return cx_.out().append(std::move(stmt));
    if (loop_->levels.gang) {
      throw Fault(Kind::unsupported, changed->site.where,
                  "the loop may change the 'firstprivate' variable '{}'; copy it to a local of the loop",
                  changed->site.name);
    }
    // In a kernel, the thread that meets this construct makes the copies and runs it alone.
    const auto alone = team_construct(TeamKind::shared_loop, loop_->where);
    alone->first_privates = loop_first_privates_;
    cx_.out().emit(ir::Compute{alone, {std::move(stmt)}});
  }

  /// While a loop only reads a variable, the original serves as every thread's copy.
  [[nodiscard]] const ir::Section* changed_first_private(const ir::Block& body) const {
    if (loop_first_privates_.empty()) return nullptr;
    const std::vector<ir::Variable*> changed = changed_outer_variables(body);
    const auto found = std::ranges::find_first_of(loop_first_privates_, changed, {}, &ir::Section::variable);
    return found == loop_first_privates_.end() ? nullptr : &*found;
  }

  void check_last_privates() const {
    if (!cx_.frame->openmp.in_target) return;
    const std::vector<ir::Section>& firsts = compute_ ? compute_->first_privates : loop_first_privates_;
    for (const ir::Section& last : loop_->last_privates) {
      if (!last.base && std::ranges::count(firsts, last.variable, &ir::Section::variable) == 0) continue;
      throw Fault(
          Kind::unsupported, last.site.where,
          "in a 'target' region, 'lastprivate' takes only a scalar that is not 'firstprivate' too; store "
          "'{}' in the last iteration instead",
          last.site.name);
    }
  }

  void emit_block() {
    for (const Clause* clause : one_thread_sharing_) cx_.recover([&] { share_with_one_thread(*clause); });
    lower_statement(cx_, *construct_.body);
  }

  /// In a team of one, a private variable is a new local, and a reduction works on the original.
  void share_with_one_thread(const Clause& clause) {
    if (clause.name == "reduction") {
      std::vector<ir::Reduction> reductions;
      add_reductions(cx_, clause, reductions);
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
  OpenMpNest outer_;
  std::shared_ptr<ir::ComputeDirective> compute_;
  std::shared_ptr<ir::LoopDirective> loop_;
  RegionData data_;
  std::vector<ir::Section> loop_first_privates_;
  Clauses one_thread_sharing_;
  std::vector<const ir::Variable*> reduced_by_one_thread_;
  std::vector<Linear> linears_;
  ir::Expr has_one_thread_;  ///< i32: the clauses leave a team in a kernel one thread.
  ir::Expr team_chunk_, thread_chunk_;
  bool has_no_default_ = false;

  bool has_safe_length_ = false;
};

}  // namespace

void lower_openmp_compute(Context& cx, const grammar::DirectiveStmt& stmt) {
  ConstructLowering(cx, stmt).lower();
}

DataAction map_action(const Clause& clause, std::string_view allowed) {
  std::string_view type = words_of(allowed).front();
  for (const grammar::Name& modifier : clause.modifiers) {
    if (has_word("always close present", modifier.text)) continue;
    if (!has_word(allowed, modifier.text)) {
      throw Fault(Kind::directive, modifier.where, "this directive cannot map '{}'; it takes {}",
                  modifier.text, allowed);
    }
    type = modifier.text;
  }
  if (has_modifier(clause, "present") && !has_modifier(clause, "always") && has_word(allowed, "tofrom"))
    return DataAction::present;
  if (type == "tofrom") return DataAction::copy;
  if (type == "to") return DataAction::copyin;
  if (type == "from") return DataAction::copyout;
  return type == "alloc" ? DataAction::create : DataAction::release;
}

void check_task_clause(Context& cx, const Clause& clause) {
  if (clause.name == "depend") check_variables(cx, clause);
}

DeviceClause::DeviceClause(Context& cx, const Clauses& clauses)
    : cx_(cx), clause_(find_clause(clauses, "device")) {
  if (clause_ == nullptr) return;
  const grammar::Argument& argument = only_argument(*clause_);
  if (argument.label == "ancestor")
    throw Fault(Kind::unsupported, argument.where, "accsh has no 'ancestor'; give the number of a device");
  number_ = fixed_integer(cx, *clause_, argument);
}

void DeviceClause::choose() {
  if (clause_ != nullptr) previous_ = swap(number_);
}

void DeviceClause::restore() {
  if (clause_ != nullptr) swap(previous_);
}

ir::Expr DeviceClause::swap(const ir::Expr& number) {
  ir::Variable* previous = cx_.out().temporary(Scalar::i64);
  cx_.out().emit(ir::Call{.result = previous,
                          .builtin = cx_.library.find(ir::directive_call::swap_device),
                          .returns = Scalar::i64,
                          .arguments = {number},
                          .site = cx_.site(clause_->where, "device")});
  return ir::read(previous);
}

}  // namespace accsh::sema

#include "plan/openmp/device_teams.hpp"

#include <algorithm>

#include "analysis/mod_ref.hpp"
#include "plan/check_marks.hpp"
#include "plan/normalize/device_calls.hpp"
#include "plan/normalize/device_code.hpp"
#include "plan/normalize/inline.hpp"
#include "plan/openmp/outlined.hpp"
#include "plan/openmp/team.hpp"
#include "plan/openmp/team_copies.hpp"
#include "plan/openmp/thread_rounds.hpp"
#include "plan/parallelize/thread_limits.hpp"

namespace accsh::plan {
namespace {

using TeamKind = ir::TeamDirective::Kind;

constexpr std::int64_t largest_team = 1024;

// What a program gets if it does not say.
constexpr std::int64_t usual_gpu_team = 128, usual_cpu_team = 8, usual_gpu_teams = 512;

bool calls_one_of(const Stmt& stmt, std::initializer_list<std::string_view> names) {
  return builtin_of(stmt) != nullptr && std::ranges::count(names, builtin_of(stmt)->name) != 0;
}

bool is_setting(const Stmt& stmt) { return calls_kind(stmt, ir::Builtin::Kind::setting); }
bool uses_lock(const Stmt& stmt) {
  return calls_one_of(stmt, {"omp_set_lock", "omp_unset_lock", "omp_test_lock"});
}

bool has_ordered_loop(const Stmt& stmt) {
  return calls_one_of(stmt, {ir::team_call::end_ordered_loop}) ||
         (team_of(stmt) != nullptr && team_of(stmt)->is_ordered);
}

/// Whether its meaning depends on which team or thread runs it. A `distribute` in a function of its own does.
bool tells_threads_apart(const Stmt& stmt) {
  const ir::TeamDirective* team = team_of(stmt);
  return calls_kind(stmt, ir::Builtin::Kind::team_query) || uses_lock(stmt) ||
         calls_one_of(stmt, {"omp_set_num_threads"}) ||
         (team != nullptr && team->is_distributed && !team->is_transparent);
}

/// Whether each thread of a team would do something for all to see, outside the constructs that share work
/// out.
bool acts_in_each_thread(const Block& code, const VariableSet& own) {
  return std::ranges::any_of(code, [&](const Stmt& stmt) {
    const ir::TeamDirective* team = team_of(stmt);
    if (team != nullptr && team->kind != TeamKind::critical && team->kind != TeamKind::scope &&
        !team->is_task())
      return false;
    bool acts = !stmt.is<ir::If, ir::Loop, ir::Compute, ir::Fence>() && has_side_effect(stmt);
    ir::for_each_target(stmt, [&](Variable* target) { acts |= !own.contains(target); });
    ir::for_each_block(stmt, [&](const Block& inner) { acts = acts || acts_in_each_thread(inner, own); });
    return acts;
  });
}

bool acts_in_each_thread(const ir::Compute& construct) {
  VariableSet own = declared(construct.body);
  for (const ir::Section& section : construct.directive->privates) own.insert(section.variable);
  return acts_in_each_thread(construct.body, own);
}

bool counts_on_its_size(const Stmt& stmt, const ir::ComputeDirective& region) {
  const ir::TeamDirective* team = team_of(stmt);
  if (team == nullptr || team->kind != TeamKind::parallel || (!team->size && !region.lanes) ||
      ir::constant_of(team->size ? team->size : region.lanes) == 1)
    return false;
  return acts_in_each_thread(*stmt.as<ir::Compute>());
}

/// Whether the threads of a `parallel` block could race other than in the iterations of one loop. A real team
/// shows that to `--check`, unless it could not run the block, or would run it on one thread.
bool may_race_between_threads(const CallGraph& calls) {
  const auto is_block = [](const Stmt& stmt) {
    return team_of(stmt) != nullptr && team_of(stmt)->kind == TeamKind::parallel;
  };
  const auto may_race = [&](const Stmt& stmt) {
    const ir::TeamDirective* team = team_of(stmt);
    if (team == nullptr) return false;
    return is_block(stmt) ? acts_in_each_thread(*stmt.as<ir::Compute>())
                          : team->kind == TeamKind::master || (team->no_wait && !team->is_distributed);
  };
  const auto is_obstacle = [](const Stmt& stmt) {
    return needs_one_thread(stmt) || has_ordered_loop(stmt) ||
           (stmt.is<ir::Declare>() && stmt.as<ir::Declare>()->size);
  };
  return !calls.path_to(is_block).empty() && !calls.path_to(may_race).empty() &&
         calls.path_to(is_obstacle).empty() &&
         std::ranges::none_of(calls.nodes(), &CallGraph::Node::is_recursive);
}

/// Whether a loop only reads what another thread is to write.
bool only_waits(const ir::Loop& loop) {
  const auto synchronizes = [](const Stmt& stmt) { return stmt.is<ir::Fence, ir::Atomic>(); };
  const auto writes = [](const Stmt& stmt) {
    return stmt.is<ir::Store>() || (stmt.is<ir::Atomic>() && stmt.as<ir::Atomic>()->desired);
  };
  return loop.step.empty() &&
         (ir::any_stmt(loop.body, synchronizes) || ir::any_stmt(loop.test, synchronizes)) &&
         !ir::any_stmt(loop.body, writes);
}

/// Puts each function that reaches a certain kind of statement in the place of its call.
class TeamInliner {
 public:
  TeamInliner(const Context& context, const CallGraph& calls, const std::function<bool(const Stmt&)>& matches)
      : context_(context) {
    for (std::size_t known = SIZE_MAX; std::exchange(known, reaching_.size()) != reaching_.size();) {
      for (const CallGraph::Node* node : calls.bottom_up()) {
        const auto leads_on = [&](const CallGraph::Edge& edge) {
          return reaching_.contains(calls.nodes()[edge.callee].function);
        };
        if (!std::ranges::any_of(node->edges, leads_on) && !ir::any_stmt(node->function->body, matches))
          continue;
        reaching_.insert(node->function);
        if (node->is_recursive) recursive = node->function;
      }
    }
  }

  void inline_into(Block& code, std::uint32_t& label_count) const {
    if (reaching_.empty()) return;
    resolve_pointer_calls(context_, code);
    expand(code, context_.arena(), [&](Stmt& stmt, Emitter& out) {
      const auto* call = stmt.as<ir::Call>();
      if (call == nullptr || call->function == nullptr ||
          !reaching_.contains(&device_version(*call->function)))
        return out.append(std::move(stmt));
      Block inlined;
      Emitter at = out.into(inlined);
      emit_inline(*call, device_version(*call->function), label_count, at);
      inline_into(inlined, label_count);
      out.append(std::move(inlined));
    });
  }

  const ir::Function* recursive = nullptr;  ///< One of those functions that cannot be inlined.

 private:
  const Context& context_;
  std::set<const ir::Function*> reaching_;
};

class RealTeams {
 public:
  RealTeams(const Context& context, Region& region, Emitter& host, bool has_one_runner)
      : context_(context), region_(region), host_(host), has_one_runner_(has_one_runner) {}

  Block plan(Block code) {
    ir::ComputeDirective& directive = region_.directive;
    region_.knows_teams = true;
    directive.has_threads = false;
    directive.has_one_thread = nullptr;
    locals_ = declared(code);
    limit_ =
        directive.lanes ? maximum(minimum(directive.lanes, i64(largest_team)), i64(1)) : i64(largest_team);
    const Expr usual =
        directive.lanes ? limit_ : i64(context_.options.is_for_gpu() ? usual_gpu_team : usual_cpu_team);
    Block result;
    Emitter out(context_.arena(), result, region_.where);
    const bool is_set =
        ir::any_stmt(code, [](const Stmt& stmt) { return calls_one_of(stmt, {"omp_set_num_threads"}); });
    wanted_ = is_set ? ir::read(out.variable(usual)) : usual;
    if (code.size() == 1 && team_of(code.front()) != nullptr)
      reduce_for_region(*code.front().as<ir::Compute>());
    if (has_one_runner_ && directive.has_teams && directive.gangs[0])
      code = with_teams_in_turn(std::move(code), out);
    out.append(block(std::move(code), {}));
    return result;
  }

 private:
  /// What a thread knows of itself.
  struct Place {
    Expr thread = i64(0), size = i64(1), is_active = i32(0);
    int level = 0;
    Variable* offered =
        nullptr;  ///< Null unless it is in a real team, and in no construct that it runs alone.
    bool can_yield = false;
    Expr turn;  ///< Points to the team's count of the ordered iterations that have ended.
    Variable *ordered_base = nullptr,
             *own_turn = nullptr;  ///< That count as this loop began, and as this chunk may.
  };

  /// One thread of the device runs all the teams, one after another.
  Block with_teams_in_turn(Block code, const Emitter& beside) {
    ir::ComputeDirective& directive = region_.directive;
    teams_ = maximum(std::exchange(directive.gangs[0], nullptr), i64(1));
    directive.has_teams = false;
    Block result;
    beside.into(result).repeat(teams_, [&](Emitter& each, const Expr& number) {
      team_ = number;
      const ThreadCopies copies(
          context_, {.first_privates = directive.first_privates, .reductions = directive.reductions}, {},
          code, each);
      each.append(std::move(code));
      copies.emit_reductions(each);
    });
    return result;
  }

  /// Gangs would have shared this loop, but the teams are no gangs.
  static Stmt dealt_to_teams(Stmt loop) {
    ir::LoopDirective stated = *loop.as<ir::Loop>()->directive;
    // The teams then take their iterations in the loop's order, so they can work on the original.
    const bool is_in_place =
        std::erase_if(stated.last_privates, [](const ir::Section& last) { return last.is_conditional; }) != 0;
    if (is_in_place && stated.is_static)
      throw Fault(Kind::unsupported, stated.where,
                  "a loop that asks about its teams cannot have both 'dist_schedule' and this 'lastprivate'");
    loop.as<ir::Loop>()->directive = std::make_shared<ir::LoopDirective>(stated);
    const ir::TeamDirective team{.kind = TeamKind::shared_loop};
    auto directive =
        std::make_shared<ir::ComputeDirective>(ir::ComputeDirective{.where = stated.where, .team = team});
    directive->team->is_distributed = directive->team->no_wait = true;
    if (stated.is_static) directive->team->team_chunk = stated.chunk ? stated.chunk : i64(1);
    return {ir::Compute{directive, {loop}}, loop.where};
  }

  Block block(Block code, const Place& place) {
    Block result;
    for (Stmt& stmt : code) {
      Emitter out(context_.arena(), result, stmt.where);
      if (const auto* loop = stmt.as<ir::Loop>();
          team_ && loop != nullptr && loop->directive && loop->directive->is_distributed)
        stmt = dealt_to_teams(std::move(stmt));
      if (team_of(stmt) != nullptr) {
        construct(*stmt.as<ir::Compute>(), place, out);
      } else if (builtin_of(stmt) == nullptr || !replace_call(*stmt.as<ir::Call>(), place, out)) {
        auto* loop = stmt.as<ir::Loop>();
        if (loop != nullptr && place.can_yield && only_waits(*loop))
          out.into(loop->step).call(yield_to_team, {});
        ir::for_each_block(stmt, [&](Block& inner) { inner = block(std::move(inner), place); });
        out.append(std::move(stmt));
      }
    }
    return result;
  }

  void construct(ir::Compute& compute, Place place, Emitter& out) {
    const ir::TeamDirective& team = *compute.directive->team;
    if (team.is_distributed) distribute(compute);
    if (team.is_parallel() && place.level == 0) return real_team(compute, out);
    if (team.kind == TeamKind::league)
      throw Fault(Kind::nesting, compute.directive->where,
                  "'teams' must be the only statement of its 'target' construct");
    const bool excludes = is_exclusive(*compute.directive);
    if (excludes) ask_for_one_thread(out);

    Block code;
    Emitter at = out.into(code);
    if (team.kind == TeamKind::ordered) at.call(context_.builtin(ir::team_call::await_order), {});
    if (excludes || team.is_parallel() || team.is_task() ||
        (place.offered == nullptr && !team.is_distributed)) {
      dissolve_construct(compute, at);
    } else {
      emit_team_construct(context_, *compute.directive, std::move(compute.body), {.on_device = true}, at);
    }
    if (team.is_parallel())
      place = {.is_active = place.is_active, .level = place.level + 1, .can_yield = place.can_yield};
    out.append(block(std::move(code), place));
  }

  void real_team(ir::Compute& compute, Emitter& out) {
    const ir::ComputeDirective& directive = *compute.directive;
    Expr size = maximum(minimum(directive.team->size ? directive.team->size : wanted_, limit_), i64(1));
    const std::int64_t capacity =
        ir::constant_of(size).value_or(ir::constant_of(limit_).value_or(largest_team));
    size = out.keep(directive.condition ? ir::select(directive.condition, size, i64(1)) : size);
    context_.remark(directive.where, "this is a real team: the program can tell its threads apart");

    Block each;
    Emitter in_thread = out.into(each);
    emit_team_construct(context_, directive, std::move(compute.body), {.on_device = true}, in_thread);
    Variable* thread = context_.arena().temporary(Scalar::i64, "thread");
    Place place{ir::read(thread), size, less(i64(1), size), 1, out.declare(Scalar::ptr), true};
    Block start;
    if (ir::any_stmt(each, has_ordered_loop)) {
      place.turn = ir::address(out.variable(i64(0)));
      place.ordered_base = out.into(start).variable(i64(0));
      place.own_turn = out.into(start).variable(i64(0));
    }
    each = block(std::move(each), place);
    each.insert(each.begin(), start.begin(), start.end());
    put_loops_in_order(each);
    privatize_simd_loops(each, context_.arena());
    emit_thread_rounds(std::move(each), thread, size, capacity, region_.label_count, out);
  }

  /// The thread limits see such a construct, and leave the region to one thread of the device.
  static void ask_for_one_thread(Emitter& out) {
    out.emit(ir::Compute{std::make_shared<ir::ComputeDirective>(
        ir::ComputeDirective{.where = out.where(), .team = ir::TeamDirective{.kind = TeamKind::critical}})});
  }

  /// No loop of the kernel takes gangs then, so the launch must be told to have some.
  void distribute(const ir::Compute& compute) {
    ir::ComputeDirective& directive = region_.directive;
    reduce_for_region(compute);
    if (!directive.has_teams || directive.gangs[0]) return;
    directive.gangs[0] = context_.options.is_for_gpu()
                             ? i64(usual_gpu_teams)
                             : host_.keep(wide(host_.call(context_.builtin("omp_get_max_threads"), {})));
  }

  /// What the loop of a combined construct reduces, all its teams do.
  void reduce_for_region(const ir::Compute& compute) {
    const auto* loop = compute.body.size() == 1 ? compute.body.front().as<ir::Loop>() : nullptr;
    if (loop == nullptr || compute.directive->team->kind != TeamKind::parallel_for) return;
    ir::ComputeDirective& directive = region_.directive;
    const auto is_local = [&](const Expr& value) {
      return ir::any_node(value, [&](const ir::Node& node) {
        return names_variable(node) && locals_.contains(node.variable());
      });
    };
    for (const ir::Reduction& reduction : loop->directive->reductions) {
      const ir::Section& section = reduction.section;
      if (locals_.contains(section.variable) || names(directive.reductions, section.variable)) continue;
      if (std::ranges::none_of(section.dimensions, [&](const ir::Dimension& each) {
            return is_local(each.start) || is_local(each.length) || is_local(each.stride);
          })) {
        directive.reductions.push_back(reduction);
      } else {
        directive.has_teams = false;
      }
    }
  }

  [[nodiscard]] Expr answer(std::string_view name, const Place& place) const {
    if (name == "omp_get_thread_num") return place.thread;
    if (name == "omp_get_num_threads") return place.size;
    if (name == "omp_get_team_num") return team_;
    if (name == "omp_get_num_teams") return teams_;
    if (name == "omp_get_max_threads") return wanted_;
    if (name == "omp_get_thread_limit") return limit_;
    if (name == "omp_get_level") return i32(place.level);
    if (name == "omp_in_parallel") return place.is_active;
    if (name == ir::team_call::single) return equal(place.thread, i64(0));
    return name == ir::team_call::offered && place.offered != nullptr ? ir::read(place.offered) : nullptr;
  }

  bool replace_call(const ir::Call& call, const Place& place, Emitter& out) const {
    namespace calls = ir::team_call;
    const std::string_view name = call.builtin->name;
    if (const Expr value = answer(name, place)) {
      if (call.result != nullptr)
        out.emit(
            ir::Assign{call.result, value->type == Scalar::ptr ? value : ir::convert(call.returns, value)});
    } else if (name == "omp_set_num_threads") {
      if (place.level == 0) out.emit(ir::Assign{wanted_->variable(), wide(call.arguments[0])});
    } else if (name == calls::offer && place.offered != nullptr) {
      out.emit(ir::Assign{place.offered, call.arguments[0]});
    } else if (uses_lock({call})) {
      emit_lock(call, place, out);
    } else if (context_.options.is_for_check && place.offered != nullptr &&
               (name == calls::await_turn || name == calls::pass_turn)) {
      // The interpreter takes the threads in order anyway, and a stop would order all that they did before.
      mark_fold(name == calls::await_turn, out);
    } else if (is_about_order(name)) {
      if (place.turn) emit_ordering(call, place, out);
    } else {
      return place.offered == nullptr &&
             (name == calls::barrier || name == calls::await_turn || name == calls::pass_turn);
    }
    return true;
  }

  static bool is_about_order(std::string_view name) {
    namespace calls = ir::team_call;
    return name == calls::begin_ordered_chunk || name == calls::await_order ||
           name == calls::end_ordered_chunk || name == calls::end_ordered_loop;
  }

  static void emit_ordering(const ir::Call& call, const Place& place, Emitter& out) {
    const std::string_view name = call.builtin->name;
    const ir::Access access{.align = align_of(Scalar::i64), .is_checked = false, .is_volatile = true};
    const Expr turn = ir::load(Scalar::i64, place.turn, access);
    ask_for_one_thread(out);
    if (name == ir::team_call::await_order) {
      emit_waiting(less(turn, ir::read(place.own_turn)), out);
    } else if (name == ir::team_call::end_ordered_chunk) {
      out.emit(ir::Store{place.turn, add(turn, call.arguments[0]), access});
    } else {
      out.emit(ir::Assign{name == ir::team_call::end_ordered_loop ? place.ordered_base : place.own_turn,
                          add(ir::read(place.ordered_base), call.arguments[0])});
    }
  }

  static void emit_waiting(const Expr& is_early, Emitter& out) {
    ir::Loop waiting{.condition = is_early};
    out.into(waiting.body).call(yield_to_team, {});
    out.emit(std::move(waiting));
  }

  /// One thread of the device runs the team's threads in turn, so a lock is a plain flag.
  static void emit_lock(const ir::Call& call, const Place& place, Emitter& out) {
    ask_for_one_thread(out);
    const Expr lock = out.keep(call.arguments[0]);
    const ir::Access access{.site = call.site, .align = align_of(Scalar::i32), .is_volatile = true};
    const Expr is_held = ir::load(Scalar::i32, lock, access);
    if (call.result != nullptr) out.emit(ir::Assign{call.result, ir::logical_not(is_held)});
    if (call.builtin->name == "omp_set_lock" && place.can_yield) emit_waiting(is_held, out);
    out.emit(ir::Store{lock, i32(call.builtin->name == "omp_unset_lock" ? 0 : 1), access});
  }

  const Context& context_;
  Region& region_;
  Emitter& host_;
  bool has_one_runner_;
  VariableSet locals_;
  Expr limit_, wanted_;
  Expr team_, teams_;  ///< Null unless the teams run in turn.
};

void ask_host_for_settings(const Context& context, Block& code, Emitter& host) {
  std::map<const ir::Builtin*, Expr> values;
  expand(code, context.arena(), [&](Stmt& stmt, Emitter& out) {
    if (!is_setting(stmt)) return out.append(std::move(stmt));
    const ir::Call& call = *stmt.as<ir::Call>();
    Expr& value = values[call.builtin];
    if (!value) value = host.call(*call.builtin, {});
    if (call.result != nullptr) out.emit(ir::Assign{call.result, value});
  });
}

}  // namespace

Block settle_teams(const Context& context, Region& region, const Block& source, Emitter& host) {
  const CallGraph calls(source, context.facts.device_linkage());
  const auto has_size = [&](const Stmt& stmt) {
    return team_of(stmt) != nullptr && team_of(stmt)->is_parallel() && team_of(stmt)->size;
  };
  const auto needs_real_teams = [&](const Stmt& stmt) {
    return tells_threads_apart(stmt) || counts_on_its_size(stmt, region.directive);
  };
  const auto depends_on_team = [](const Stmt& stmt) {
    const ir::TeamDirective* team = team_of(stmt);
    return is_setting(stmt) || tells_threads_apart(stmt) ||
           (team != nullptr && !team->is_task() && team->kind != TeamKind::critical);
  };
  VariableMap names;
  Block code = source;
  if (region.directive.is_openmp && (!calls.path_to(needs_real_teams).empty() ||
                                     (context.options.is_for_check && may_race_between_threads(calls)))) {
    const TeamInliner inliner(context, calls, depends_on_team);
    if (inliner.recursive == nullptr) {
      code = clone(source, context.arena(), names);
      inliner.inline_into(code, region.label_count);
      ask_host_for_settings(context, code, host);
      const auto takes_one_thread = [](const Stmt& stmt) {
        return needs_one_thread(stmt) || uses_lock(stmt) || has_ordered_loop(stmt);
      };
      const bool has_one_runner = context.options.is_sequential || !calls.path_to(takes_one_thread).empty();
      return RealTeams(context, region, host, has_one_runner).plan(std::move(code));
    }
    if (region.directive.lanes || !calls.path_to(has_size).empty()) {
      throw Fault(Kind::unsupported, inliner.recursive->where,
                  "'{}' is recursive, so in a 'target' region it cannot ask about its team or wait for it; "
                  "pass what it needs as an argument",
                  inliner.recursive->name)
          .note(region.where, "the region is here");
    }
  }
  if (!calls.path_to(is_setting).empty()) {
    if (const TeamInliner inliner(context, calls, is_setting); inliner.recursive == nullptr)
      inliner.inline_into(code, region.label_count);
    ask_host_for_settings(context, code, host);
  }
  expand(code, context.arena(), [](Stmt& stmt, Emitter& out) {
    team_of(stmt) != nullptr&& team_of(stmt)->is_transparent
        ? out.append(std::move(stmt.as<ir::Compute>()->body))
        : out.append(std::move(stmt));
  });
  return code;
}

}  // namespace accsh::plan

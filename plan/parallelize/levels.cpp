#include "plan/parallelize/levels.hpp"

#include <algorithm>
#include <array>

#include "analysis/locality.hpp"
#include "plan/parallelize/tight_nest.hpp"

namespace accsh::plan {
namespace {

/// Levels by rank, from the outermost.
constexpr int gang = 0;
constexpr int worker = 1;
constexpr int vector = 2;
constexpr int no_level = 3;
constexpr std::array<bool Levels::*, 3> level_of{&Levels::gang, &Levels::worker, &Levels::vector};
constexpr std::array<const char*, 3> level_name{"gang", "worker", "vector"};

int highest(Levels levels) {
  return levels.gang ? gang : levels.worker ? worker : levels.vector ? vector : no_level;
}
int below(Levels levels) {
  return levels.vector ? no_level : levels.worker ? vector : levels.gang ? worker : gang;
}
std::string describe(Levels levels) {
  constexpr std::array<const char*, 3> units{"gangs", "workers", "vector lanes"};
  std::string text;
  for (int rank = gang; rank < no_level; ++rank) {
    if (levels.*level_of.at(rank)) text += fmt::format("{}{}", text.empty() ? "" : " and ", units.at(rank));
  }
  return text;
}

/// What the loops around a place have taken.
struct Enclosing {
  Levels taken;
  Levels named;  ///< As their directives have it.
  std::uint32_t gang_dimension = 4;
};

/// What the parallel loops inside a loop want.
struct Inside {
  int named = no_level;     ///< The highest level that one names.
  int reserved = no_level;  ///< The highest level of a routine that is called.
  bool has_loops = false;
};

Inside inside_of(const ir::For& loop) {
  Inside inside;
  ir::walk(loop.body, [&](const Stmt& stmt) {
    if (!is_parallel_loop(stmt) || schedule_of(stmt)->joins_outer) return;
    const Schedule& inner = *schedule_of(stmt);
    inside.has_loops = true;
    if (inner.call_depth > loop.schedule->call_depth) {
      inside.reserved = std::min(inside.reserved, highest(inner.allowed));
    } else {
      inside.named = std::min(inside.named, highest(inner.directive.levels));
    }
  });
  return inside;
}

/// The tight inner loop of `last`, if its count is also the same throughout the nest that `top` begins.
ir::For* next_in_rectangle(const ir::For& top, ir::For& last) {
  ir::For* inner = tight_inner_loop(last);
  return inner != nullptr && ModRef(top).is_invariant(inner->end) ? inner : nullptr;
}

class Assignment {
 public:
  Assignment(const Context& context, Region& region, KernelInfo& kernel)
      : context_(context), region_(region), kernel_(kernel) {}

  void run() {
    leave_to_threads(region_.body, 0, nullptr);
    sole_ = sole_loop(region_);
    if (region_.has_lone_threads || !assign_rows()) {
      ir::edit(region_.body, [&](Stmt& stmt) {
        if (is_parallel_loop(stmt)) join_inner_loops(*stmt.as<ir::For>());
      });
      if (context_.pipeline().is_on(Pass::reshape)) free_workers();
      block(region_.body, {});
      const bool is_flat = sole_ != nullptr && !inside_of(*sole_).has_loops;
      if (is_flat && sole_->schedule->levels.gang && sole_->schedule->levels.vector)
        kernel_.layout = KernelInfo::Layout::flat;
      add_spare_workers();
      spread(region_.body, {});
      note_free_sizes();
      region_.run(context_, Pass::interchange, [] {});
    }

    // Gangs that no loop takes would each run the whole of a region that has only one.
    if (!region_.directive.has_teams && !kernel_.levels.gang) region_.directive.gangs = {};
  }

 private:
  /// An innermost loop that names no level is run in order by each thread if it is very short, or if two
  /// loops around it give threads enough and walk memory at least as well as it would.
  void leave_to_threads(Block& code, int depth, ir::For* parent) const {
    constexpr std::int64_t very_short = 16;
    for (Stmt& stmt : code) {
      if (!is_parallel_loop(stmt)) {
        ir::for_each_block(stmt, [&](Block& part) { leave_to_threads(part, depth, parent); });
        continue;
      }
      ir::For& loop = *stmt.as<ir::For>();
      Schedule& schedule = *loop.schedule;
      leave_to_threads(loop.body, depth + 1, &loop);
      if (parent == nullptr || schedule.directive.levels.any() || schedule.is_collapsed ||
          ir::any_stmt(loop.body, is_parallel_loop) || schedule.call_depth != parent->schedule->call_depth) {
        continue;
      }
      const bool is_short = ir::constant_of(loop.end).value_or(INT64_MAX) <= very_short;
      if (is_short || (depth >= 2 && tight_inner_loop(*parent) != &loop &&
                       compare_locality(*parent, loop).favours_outer())) {
        schedule.directive.mode = Mode::sequential;
        context_.remark(schedule.directive.where, "loop over '{}' is left to each thread: {}", schedule.index,
                        is_short ? "it is short" : "the loop around it walks memory better");
      }
    }
  }

  /// Workers that only add to the lanes of a row may as well be lanes, which leaves the level for short rows.
  void free_workers() const {
    if (sole_ == nullptr || sole_->schedule->directive.is_openmp ||
        sole_->schedule->directive.levels.worker || !can_share_gang(region_, *sole_))
      return;
    std::vector<Schedule*> inner;
    ir::walk(sole_->body, [&](const Stmt& stmt) {
      if (is_parallel_loop(stmt) && !schedule_of(stmt)->joins_outer)
        inner.push_back(stmt.as<ir::For>()->schedule.get());
    });
    if (inner.size() == 1 && inner[0]->directive.levels == Levels{.worker = true, .vector = true})
      inner[0]->directive.levels.worker = false;
  }

  void note_free_sizes() {
    region_.run(context_, Pass::reshape, [&] { kernel_.has_free_sizes = has_free_sizes(); });
    if (kernel_.has_free_sizes && (region_.directive.gangs[0] || sole_->schedule->directive.gangs))
      context_.remark(region_.where,
                      "where it is large, the launch is sized for the GPU: the program cannot tell how many "
                      "gangs run it");
  }

  /// Whether all that the gangs do is share one nest out. OpenMP's sizes are limits that a program can ask
  /// for.
  [[nodiscard]] bool has_free_sizes() const {
    const ir::ComputeDirective& directive = region_.directive;
    if (sole_ == nullptr || !sole_->schedule->levels.gang || sole_->schedule->directive.is_openmp ||
        directive.gangs[1] || !can_share_gang(region_, *sole_))
      return false;
    const auto is_reduced = [&](const Variable* variable) { return names(directive.reductions, variable); };
    const auto reduces_in_each_gang = [&](const Stmt& stmt) {
      return !is_parallel_loop(stmt) && std::ranges::any_of(ModRef(stmt).assigned_outside(), is_reduced);
    };
    const auto takes_gangs = [](const Stmt& stmt) {
      return schedule_of(stmt) != nullptr && schedule_of(stmt)->levels.gang;
    };
    return std::ranges::none_of(region_.body, reduces_in_each_gang) &&
           (kernel_.layout == KernelInfo::Layout::rows || !ir::any_stmt(sole_->body, takes_gangs));
  }

  /// With workers, a gang takes several short rows at once. The runtime gives it one if that serves better.
  void add_spare_workers() {
    const bool has_rows =
        sole_ != nullptr && sole_->schedule->levels == Levels{.gang = true} && kernel_.levels.vector;
    if (!has_rows || kernel_.levels.worker || !can_share_gang(region_, *sole_)) return;
    const bool has_inner_gangs = ir::any_stmt(sole_->body, [](const Stmt& stmt) {
      return schedule_of(stmt) != nullptr && schedule_of(stmt)->levels.gang;
    });
    sole_->schedule->levels.worker = kernel_.levels.worker = kernel_.has_spare_workers = !has_inner_gangs;
  }

  /// Where nothing keeps a loop from being the kernel's only work, nothing keeps it from all gangs.
  [[nodiscard]] bool must_take_gangs(const ir::For& loop) const {
    return &loop == sole_ && !region_.directive.has_teams && !region_.has_lone_threads &&
           !region_.knows_teams;
  }

  bool assign_rows() {
    if (sole_ == nullptr || !can_share_gang(region_, *sole_) || region_.directive.gangs[1]) return false;
    const Levels named = sole_->schedule->directive.levels;
    if (named.any() && !named.gang && !must_take_gangs(*sole_)) return false;
    std::vector<ir::For*> nest{sole_};
    while (ir::For* inner = next_in_rectangle(*sole_, *nest.back())) nest.push_back(inner);
    if (nest.size() < 2 || ir::any_stmt(nest.back()->body, is_parallel_loop) ||
        !sole_->schedule->allowed.gang)
      return false;

    Enclosing enclosing;
    for (ir::For* loop : nest) {
      Schedule& schedule = *loop->schedule;
      if (schedule.directive.gang_dimension != 1) return false;
      enclosing.taken = enclosing.taken | fitting_levels(schedule, enclosing);
      enclosing.named = enclosing.named | schedule.directive.levels;
      enclosing.gang_dimension = 1;
    }
    for (ir::For* loop : nest) {
      Schedule& schedule = *loop->schedule;
      if (loop != sole_) schedule.directive.reductions.clear();
      schedule.joins_outer = loop != sole_ && loop != nest.back();
    }
    sole_->schedule->levels = {.gang = true, .worker = true};
    sole_->schedule->gang_dimension = 1;
    nest.back()->schedule->levels = {.gang = true, .vector = true};
    kernel_.layout = KernelInfo::Layout::rows;
    kernel_.levels = kernel_.gang_loop = {true, true, true};

    note_free_sizes();
    region_.run(context_, Pass::interchange, [&] {
      if (!context_.options.is_for_check) put_unit_stride_last(region_.body, nest);
    });
    ir::walk(region_.body, [&](const Stmt& stmt) {
      if (is_parallel_loop(stmt)) report(*schedule_of(stmt));
    });
    return true;
  }

  void join_inner_loops(ir::For& top) const {
    if (top.schedule->joins_outer) return;
    ir::For* last = &top;
    while (ir::For* inner = next_in_rectangle(top, *last)) {
      if (!inner->schedule->is_collapsed) break;
      inner->schedule->joins_outer = true;
      inner->schedule->directive.reductions.clear();
      last = inner;
    }
    for (Stmt& stmt : last->body) {
      if (is_parallel_loop(stmt) && schedule_of(stmt)->is_collapsed)
        leave_uncollapsed(top, *last, *stmt.as<ir::For>());
    }
  }

  /// A collapsed loop that does not fit the rectangle is an inner loop like any other, unless its iterations
  /// would then share what each was to have of its own.
  void leave_uncollapsed(const ir::For& top, const ir::For& outer, ir::For& inner) const {
    Schedule& schedule = *inner.schedule;
    const bool is_rectangle = ModRef(top).is_invariant(inner.end);
    const std::vector<Variable*> set = ModRef(inner).assigned_outside();
    const auto shared = std::ranges::find_if(
        set, [&](const Variable* each) { return !names(schedule.directive.reductions, each); });
    const std::string reason =
        !is_rectangle ? "its count may differ from one outer iteration to the next"
        : shared != set.end() && !(*shared)->name.empty()
            ? fmt::format("it sets '{}', whose value is used after it", (*shared)->name)
            : "other code stands between the two loops";
    const bool is_parallel = !top.schedule->directive.is_openmp && !top.schedule->directive.levels.vector &&
                             std::ranges::none_of(outer.body, declares_memory) && shared == set.end() &&
                             !ir::any_stmt(inner.body, is_parallel_loop);
    schedule.is_collapsed = false;

    if (!is_parallel) {
      schedule.directive.mode = Mode::sequential;
      context_.remark(schedule.directive.where, "loop over '{}' runs in order: {}", schedule.index, reason);
    }

    // OpenMP leaves open how such a nest is shared out, and `force` asks only that both loops are.
    if (top.schedule->directive.is_openmp || (is_parallel && top.schedule->directive.force)) return;
    context_.diagnostics.warning(Kind::loop_form, top.schedule->directive.where,
                                 "the loop over '{}' is not collapsed{}: {}", schedule.index,
                                 is_parallel ? "" : ", and runs in order", reason);
  }

  /// `static:` promises that an iteration of each such loop goes to the same gang. That holds if all of them
  /// take every thread, and otherwise only if none takes more than gangs.
  [[nodiscard]] bool must_deal_singly(std::uint32_t dimension) const {
    int loops = 0;
    bool all_take_threads = true;
    ir::walk(region_.body, [&](const Stmt& stmt) {
      if (!is_parallel_loop(stmt)) return;
      const ir::For& loop = *stmt.as<ir::For>();
      if (!loop.schedule->directive.is_static || loop.schedule->directive.gang_dimension != dimension) return;
      ++loops;
      all_take_threads = all_take_threads && !inside_of(loop).has_loops && can_share_gang(region_, loop);
    });
    return loops > 1 && !all_take_threads;
  }

  /// The levels that a loop names, less those that an enclosing loop has.
  [[nodiscard]] Levels fitting_levels(const Schedule& schedule, const Enclosing& enclosing) const {
    const ir::LoopDirective& directive = schedule.directive;
    const bool is_strict =
        !directive.is_openmp && region_.directive.kind != ir::ComputeDirective::Kind::kernels;
    Levels levels;
    for (int rank = highest(schedule.allowed); rank < no_level; ++rank) {
      if (!(directive.levels.*level_of.at(rank))) continue;
      const bool is_lower_dimension = rank == gang && directive.gang_dimension < enclosing.gang_dimension;
      if (rank >= below(enclosing.taken) || (is_lower_dimension && below(enclosing.taken) == worker)) {
        levels.*level_of.at(rank) = true;
      } else if (enclosing.named.*level_of.at(rank)) {
        if (is_strict) drop(directive.where, rank, "an enclosing loop has that level");
      } else if (rank < below(enclosing.named) && !directive.is_openmp) {
        throw Fault(Kind::nesting, directive.where,
                    "a {} loop cannot stand inside a {} loop; the order is gang, worker, vector",
                    level_name.at(rank), level_name.at(below(enclosing.named) - 1));
      }
    }
    return levels;
  }

  void drop(Location where, int rank, std::string_view reason) const {
    context_.tolerate(Kind::nesting, where,
                      fmt::format("'{}' is dropped from this loop: {}", level_name.at(rank), reason));
  }

  [[nodiscard]] Levels choose(const ir::For& loop, const Enclosing& enclosing) const {
    const Schedule& schedule = *loop.schedule;
    const Inside inside = inside_of(loop);
    const int first = std::max({below(enclosing.taken), highest(schedule.allowed),
                                region_.directive.has_teams || must_take_gangs(loop) ? gang : worker});
    Levels levels = fitting_levels(schedule, enclosing);
    levels.gang = levels.gang && (region_.directive.has_teams || must_take_gangs(loop));
    for (int rank = inside.reserved; rank < no_level; ++rank) {
      if (!(levels.*level_of.at(rank))) continue;
      levels.*level_of.at(rank) = false;
      drop(schedule.directive.where, rank, "a routine that it calls takes that level");
    }
    if (must_take_gangs(loop) && first == gang && inside.reserved > gang) levels.gang = true;

    const int end = std::min({inside.named, inside.reserved, inside.has_loops ? vector : no_level});
    if (!schedule.directive.levels.any() && first < end) {
      levels.*level_of.at(first == worker && !inside.has_loops ? vector : first) = true;
      levels.vector = !inside.has_loops;
    }
    // A lone gang loop would leave all but one thread of each block idle.
    if (levels == Levels{.gang = true} && !inside.has_loops && can_share_gang(region_, loop))
      levels.vector = true;
    const bool takes_only_gangs =
        region_.has_lone_threads ||
        (schedule.directive.is_static && must_deal_singly(schedule.directive.gang_dimension));
    return takes_only_gangs ? Levels{.gang = levels.gang} : levels;
  }

  void block(Block& code, const Enclosing& enclosing) {
    for (Stmt& stmt : code) {
      Enclosing inner = enclosing;
      if (is_parallel_loop(stmt)) {
        Schedule& schedule = *stmt.as<ir::For>()->schedule;
        if (!schedule.joins_outer) schedule.levels = choose(*stmt.as<ir::For>(), enclosing);
        if (schedule.levels.gang) inner.gang_dimension = schedule.directive.gang_dimension;
        schedule.gang_dimension = schedule.directive.gang_dimension - 1;
        inner.taken = enclosing.taken | schedule.levels;
        inner.named = enclosing.named | schedule.directive.levels;
        kernel_.levels = kernel_.levels | schedule.levels;
        report(schedule);
      }
      ir::for_each_block(stmt, [&](Block& part) { block(part, inner); });
    }
  }

  /// An innermost loop also takes the threads that exist only for the kernel's other loops.
  void spread(Block& code, Levels taken) {
    for (Stmt& stmt : code) {
      Levels inner = taken;
      if (is_parallel_loop(stmt)) {
        Levels& levels = stmt.as<ir::For>()->schedule->levels;
        const bool is_innermost = !ir::any_stmt(stmt.as<ir::For>()->body, [](const Stmt& each) {
          return schedule_of(each) != nullptr && schedule_of(each)->levels.any();
        });
        if (levels.worker && is_innermost) levels.vector = kernel_.levels.vector;
        if (levels.vector && !taken.worker) levels.worker = kernel_.levels.worker;
        if (levels.gang) note_gang_loop(levels);
        inner = taken | levels;
      }
      ir::for_each_block(stmt, [&](Block& part) { spread(part, inner); });
    }
  }

  void note_gang_loop(Levels levels) {
    Levels& common = kernel_.gang_loop;
    common =
        common.gang ? Levels{true, common.worker && levels.worker, common.vector && levels.vector} : levels;
  }

  void report(const Schedule& schedule) const {
    const Location where = schedule.directive.where;
    if (schedule.joins_outer) {
      context_.remark(where, "loop over '{}' forms one index space with the loop around it", schedule.index);
    } else if (schedule.levels.any()) {
      context_.remark(where, "loop over '{}' is shared among {}", schedule.index, describe(schedule.levels));
    } else {
      context_.remark(where, "loop over '{}' is sequential: no level is left for it", schedule.index);
    }
  }

  const Context& context_;
  Region& region_;
  KernelInfo& kernel_;
  ir::For* sole_ = nullptr;
};

}  // namespace

void assign_levels(const Context& context, Region& region, KernelInfo& kernel) {
  Assignment(context, region, kernel).run();
}

}  // namespace accsh::plan

#include "plan/parallelize/certain_races.hpp"

#include <algorithm>
#include <cstdlib>

#include "analysis/nest.hpp"

namespace accsh::plan {
namespace {

/// Whether it reads the variable for more than to update it.
bool uses_value(const Stmt& stmt, const Variable* variable) {
  const auto* assign = stmt.as<ir::Assign>();
  return (assign == nullptr || assign->variable != variable) && mentions(stmt, variable);
}

struct Access {
  Expr base;
  const Site* site;
  Affine form;
};

class Search {
 public:
  Search(const Context& context, const Region& region)
      : context_(context), region_(region), unshared_(declared(region.body)) {
    const auto add = [&](const std::vector<ir::Reduction>& reductions) {
      for (const ir::Reduction& reduction : reductions) unshared_.insert(reduction.section.variable);
    };
    add(region.directive.reductions);
    ir::walk(region.body, [&](const Stmt& stmt) {
      if (const Schedule* schedule = schedule_of(stmt)) add(schedule->directive.reductions);
    });
  }

  void search(ir::For& loop) const {
    // Where there is a fence, the iterations may be taking turns.
    if (ir::constant_of(loop.end).value_or(2) < 2 || ir::contains<ir::Fence>(loop.body)) return;
    search_scalars(loop);
    Nest nest(loop, Nest::Trust::guesses);
    std::vector<Access> writes;
    std::map<const Variable*, std::vector<Access>> reads;
    nest.for_each_access([&](const NestAccess& access) {
      // A warning is no reason to take quadratic time over a huge loop.
      constexpr std::size_t most_compared = 64;
      if (access.kind != NestAccess::Kind::written || !is_sure_and_shared(nest, access))
        return Nest::Replacement{};
      std::vector<Access>& like = access.is_write ? writes : reads[access.address.base->variable()];
      if (!access.is_write && like.size() == most_compared) return Nest::Replacement{};
      if (std::optional<Affine> form = nest.affine(access.address.offset, access.levels))
        like.push_back({access.address.base, access.access.site, std::move(*form)});
      return Nest::Replacement{};
    });
    for (const Access& write : writes) {
      for (const Access& read : reads[write.base->variable()]) {
        if (ir::same(write.base, read.base)) compare(loop, write, read);
      }
    }
  }

 private:
  [[nodiscard]] bool is_sure_and_shared(const Nest& nest, const NestAccess& access) const {
    const Expr& base = access.address.base;
    return !access.is_conditional && access.atomic == nullptr && access.access.site != nullptr &&
           access.size.value_or(0) > 0 && names_variable(*base) && nest.is_invariant(base) &&
           !unshared_.contains(base->variable());
  }

  void search_scalars(const ir::For& loop) const {
    if (has_exit(loop.body)) return;
    for (const Stmt& stmt : loop.body) {
      const auto* assign = stmt.as<ir::Assign>();
      if (assign == nullptr || std::ranges::count(loop.schedule->carried, assign->variable) == 0) continue;
      Variable* variable = assign->variable;
      if (unshared_.contains(variable) || !region_.outlives(variable) || !mentions(assign->value, variable))
        continue;
      const bool is_used =
          std::ranges::any_of(loop.body, [&](const Stmt& other) { return uses_value(other, variable); });
      context_.diagnostics.warning(Kind::race, stmt.where,
                                   "every iteration of the parallel loop over '{}' updates the one '{}'{}",
                                   loop.schedule->index, variable->name,
                                   is_used ? " and uses its value; run the loop in order"
                                           : "; name it in a 'reduction' clause, or make this 'atomic'");
    }
  }

  void compare(const ir::For& loop, const Access& write, const Access& read) const {
    if (write.form.strides != read.form.strides) return;
    const Polynomial gap = write.form.start - read.form.start;
    const Site& site = *write.site;
    if (write.form.strides[0].is_zero()) {
      if (!gap.is_zero()) return;
      return context_.diagnostics.warning(
          Kind::race, site.where,
          "every iteration of the parallel loop over '{}' reads and writes the same element of '{}'; use "
          "'reduction' or 'atomic' if it accumulates there, and 'private' if it is scratch",
          loop.schedule->index, site.name);
    }
    // A loop of unknown length may well end before a longer distance.
    const std::int64_t distance = gap.ratio_to(write.form.strides[0]).value_or(0);
    if (distance == 0 || std::abs(distance) >= ir::constant_of(loop.end).value_or(2)) return;
    context_.diagnostics.warning(
        Kind::race, site.where,
        "an iteration of the parallel loop over '{}' reads the element of '{}' that "
        "is written {} iteration{} {}; run the loop in order, or write to another array",
        loop.schedule->index, site.name, std::abs(distance), std::abs(distance) == 1 ? "" : "s",
        distance > 0 ? "before" : "later");
  }

  const Context& context_;
  const Region& region_;
  VariableSet unshared_;  ///< What may be private, or lead to what is.
};

}  // namespace

void warn_of_certain_races(const Context& context, Region& region) {
  if (region.has_lone_threads || region.directive.has_one_thread) return;
  const Search search(context, region);
  ir::edit(region.body, [&](Stmt& stmt) {
    if (!is_parallel_loop(stmt) || !schedule_of(stmt)->is_marked || schedule_of(stmt)->is_proved) return;
    // For `--check`, the threads of a team add to a reduction in their own iterations.
    if (!context.options.is_for_check || !schedule_of(stmt)->directive.is_of_threads)
      search.search(*stmt.as<ir::For>());
  });
}

}  // namespace accsh::plan

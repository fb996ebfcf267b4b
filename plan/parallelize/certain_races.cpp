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
    if (ir::constant_of(loop.end).value_or(2) < 2) return;
    search_scalars(loop);
    Nest nest(loop, Nest::Trust::guesses);
    std::vector<NestAccess> accesses = nest.accesses();
    std::erase_if(accesses, [&](const NestAccess& access) { return !is_sure_and_shared(nest, access); });
    // A warning is no reason to take quadratic time over a huge loop.
    constexpr std::size_t most_compared = 64;
    std::map<const Variable*, std::vector<const NestAccess*>> reads;
    for (const NestAccess& read : accesses) {
      auto& of_array = reads[read.address.base->variable()];
      if (!read.is_write && of_array.size() < most_compared) of_array.push_back(&read);
    }
    for (const NestAccess& write : accesses) {
      for (const NestAccess* read : reads[write.address.base->variable()]) {
        if (write.is_write && ir::same(write.address.base, read->address.base))
          compare(nest, loop, write, *read);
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

  void compare(const Nest& nest, const ir::For& loop, const NestAccess& write, const NestAccess& read) const {
    const auto written = nest.affine(write.address.offset, write.levels);
    const auto loaded = nest.affine(read.address.offset, read.levels);
    if (!written || !loaded || written->strides != loaded->strides) return;
    const Polynomial gap = written->start - loaded->start;
    const Site& site = *write.access.site;
    if (written->strides[0].is_zero()) {
      if (!gap.is_zero()) return;
      return context_.diagnostics.warning(
          Kind::race, site.where,
          "every iteration of the parallel loop over '{}' reads and writes the same element of '{}'; use "
          "'reduction' or 'atomic' if it accumulates there, and 'private' if it is scratch",
          loop.schedule->index, site.name);
    }
    // A loop of unknown length may well end before a longer distance.
    const std::int64_t distance = gap.ratio_to(written->strides[0]).value_or(0);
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
    if (is_parallel_loop(stmt) && schedule_of(stmt)->is_marked && !schedule_of(stmt)->is_proved)
      search.search(*stmt.as<ir::For>());
  });
}

}  // namespace accsh::plan

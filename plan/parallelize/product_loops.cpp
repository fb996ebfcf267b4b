#include "plan/parallelize/product_loops.hpp"

#include <algorithm>

#include "analysis/mod_ref.hpp"
#include "plan/outline/host_values.hpp"
#include "plan/parallelize/tight_nest.hpp"
#include "plan/schedule/product.hpp"

namespace accsh::plan {
namespace {

/// The parallel loops that end each other's bodies, from the outermost to the one around a reduction.
std::vector<ir::For*> loops_around_terms(Block& body, ir::For*& terms) {
  std::vector<ir::For*> loops;
  for (Block* code = &body; std::ranges::count_if(*code, is_parallel_loop) == 1; code = &loops.back()->body)
    loops.push_back(std::ranges::find_if(*code, is_parallel_loop)->as<ir::For>());
  if (loops.size() < 3 || loops.back()->schedule->is_collapsed) return {};
  terms = loops.back();
  loops.pop_back();
  const bool is_product = product_element(Nest(*loops[0], Nest::Trust::guesses).accesses(), loops) != 0;
  return is_product && !std::ranges::any_of(terms->body, has_side_effect) ? loops : std::vector<ir::For*>{};
}

}  // namespace

std::optional<Region> with_sequential_terms(const Context& context, const Region& region, LaunchTest& test,
                                            Emitter& host) {
  constexpr std::int64_t least_side = 32, least_results = 16384;
  if (context.options.is_for_check || region.directive.on_host ||
      !context.pipeline().is_on(Pass::tile_products))
    return std::nullopt;
  Region copy = region;
  ir::For* terms = nullptr;
  if (loops_around_terms(copy.body, terms).empty()) return std::nullopt;
  VariableMap names;
  copy.body = clone(copy.body, context.arena(), names);
  const std::vector<ir::For*> loops = loops_around_terms(copy.body, terms);
  terms->schedule->directive.mode = Mode::sequential;
  terms->schedule->directive.levels = {};
  context.remark(terms->schedule->directive.where,
                 "loop over '{}' is left to each thread where the product's result is large",
                 terms->schedule->index);

  test.include(ir::logical_not(host.call(context.builtin(ir::directive_call::is_on_host), {})));
  // A count that the host does not know is taken to be large.
  HostValues values(copy.body, {}, host);
  Expr results = i64(1);
  for (std::size_t d = 0; d < loops.size(); ++d) {
    const Expr known = values.estimate(loops[d]->end);
    const Expr count = known ? minimum(known, i64(least_results)) : i64(least_results);
    if (d + 2 >= loops.size()) test.include(less_equal(i64(least_side), count));
    results = minimum(multiply(results, count), i64(least_results));
  }
  test.include(less_equal(i64(least_results), results));
  return copy;
}

}  // namespace accsh::plan

#include "sema/openmp/directives.hpp"

#include <algorithm>
#include <array>

#include "sema/atomics.hpp"
#include "sema/openmp/combined.hpp"
#include "sema/openmp/compute.hpp"
#include "sema/openmp/data.hpp"
#include "sema/openmp/loops.hpp"
#include "sema/openmp/mappers.hpp"
#include "sema/openmp/reductions.hpp"
#include "sema/openmp/tasks.hpp"
#include "sema/openmp/team.hpp"
#include "sema/openmp/utility.hpp"
#include "sema/openmp/variants.hpp"
#include "sema/words.hpp"

namespace accsh::sema {
namespace {

void lower_openmp_atomic(Context& cx, const grammar::DirectiveStmt& stmt) {
  const std::string_view allowed =
      "read write update capture compare weak fail seq_cst acq_rel acquire release relaxed hint";
  const std::string_view usual = requires_that(cx, "seq_cst")   ? "seq_cst"
                                 : requires_that(cx, "acq_rel") ? "acq_rel"
                                                                : "";
  lower_atomic(cx, checked_clauses(*stmt.directive, allowed), *stmt.body, usual);
}

struct Handler {
  std::string_view names;  ///< With `|` around each.
  void (*lower)(Context&, const grammar::DirectiveStmt&);
};

constexpr auto handlers = std::to_array<Handler>({
    {"|target data|", lower_target_data},
    {"|target enter data|target exit data|target update|", lower_data_motion},
    {"|declare target|begin declare target|end declare target|", lower_declare_target},
    {"|declare mapper|", declare_mapper},
    {"|declare reduction|", declare_reduction},
    {"|declare variant|begin declare variant|end declare variant|", declare_variant},
    {"|metadirective|", lower_metadirective},
    {"|dispatch|", lower_dispatch},
    {"|single|master|masked|critical|barrier|scope|ordered|", lower_synchronization},
    {"|flush|", lower_flush},
    {"|cancel|cancellation point|", lower_cancel},
    {"|atomic|", lower_openmp_atomic},
    {"|task|taskloop|taskloop simd|", lower_task},
    {"|taskgroup|", lower_taskgroup},
    {"|taskwait|taskyield|", lower_taskwait},
    {"|depobj|", lower_depobj},
    {"|tile|unroll|", lower_transformation},
    {"|scan|section|", lower_loop_marker},
    {"|assume|assumes|begin assumes|end assumes|nothing|declare simd|", lower_hint},
    {"|requires|", lower_requires},
    {"|error|", lower_error},
    {"|threadprivate|", lower_threadprivate},
    {"|allocate|", lower_allocate},
});

}  // namespace

void lower_openmp(Context& cx, const grammar::DirectiveStmt& stmt) {
  const std::string name = fmt::format("|{}|", stmt.directive->name);
  const auto* found = std::ranges::find_if(
      handlers, [&](const Handler& each) { return each.names.find(name) != std::string_view::npos; });
  if (found != handlers.end()) return found->lower(cx, stmt);
  if (!lower_in_parts(cx, stmt)) lower_openmp_compute(cx, stmt);
}

void report_open_directives(Context& cx) {
  for (const Location where : cx.unit.declare_targets)
    cx.diagnostics->error(Kind::directive, where, "this 'declare target' has no 'end declare target'");
  for (const Directive* open : cx.unit.open_variants)
    cx.diagnostics->error(Kind::directive, open->where, "this has no 'end declare variant'");
  for (const UnitState::Variant& waiting : cx.unit.next_variants)
    cx.diagnostics->error(Kind::directive, waiting.name.where, "a function must follow 'declare variant'");
}

}  // namespace accsh::sema

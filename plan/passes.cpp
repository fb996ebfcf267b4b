#include "plan/passes.hpp"

#include <algorithm>
#include <array>

#include "ir/print.hpp"
#include "ir/verify.hpp"
#include "support/diagnostic.hpp"

namespace accsh::plan {
namespace {

constexpr bool required = false, optional = true;

constexpr std::array<PassInfo, pass_count> pass_table{{
    {Pass::sema, "sema", required, "checks the source and lowers it, with its directives"},
    {Pass::host_kernels, "host-kernels", optional,
     "makes a kernel on the host's cores of an OpenMP 'parallel for'"},
    {Pass::count_loops, "count-loops", required,
     "copies a region and what it calls, and finds the trip counts of its loops"},
    {Pass::inline_routines, "inline-routines", required,
     "inlines routines that have parallel loops, and the library's functions"},
    {Pass::inline_calls, "inline-calls", optional, "inlines small functions"},
    {Pass::hoist_invariants, "hoist-invariants", optional, "moves invariant arithmetic out of loops"},
    {Pass::inner_loops, "inner-loops", optional,
     "offers the plain loops inside a parallel one to the dependence analysis"},
    {Pass::privatize, "privatize", required, "makes the copies that 'private' and 'firstprivate' ask for"},
    {Pass::parallelize, "parallelize", optional,
     "makes an automatic loop parallel if its iterations are independent"},
    {Pass::infer_scalars, "infer-scalars", required,
     "makes each scalar that a parallel loop sets private, reduced or shared"},
    {Pass::assign_levels, "assign-levels", required, "gives each parallel loop gangs, workers or lanes"},
    {Pass::reshape, "reshape", optional,
     "sizes a large launch for the GPU where the program cannot tell, whatever 'num_gangs' says"},
    {Pass::interchange, "interchange", optional, "puts the unit-stride loop of a tight nest innermost"},
    {Pass::expand_reductions, "expand-reductions", required,
     "gives each thread partial results, and folds them"},
    {Pass::capture, "capture", required, "turns the host's variables into mapped data and arguments"},
    {Pass::tables, "tables", optional, "compiles small constant arrays into the kernels that read them"},
    {Pass::lift_members, "lift-members", optional,
     "passes the pointers and sizes in a struct to a kernel as arguments"},
    {Pass::histogram, "histogram", optional,
     "gives each gang its own copy of a small array that is only added to atomically"},
    {Pass::tune, "tune", optional, "chooses how many iterations a thread unrolls and jams"},
    {Pass::hoist_checks, "hoist-checks", optional,
     "replaces the bounds checks of a nest's affine accesses by one range test"},
    {Pass::launch, "launch", required,
     "computes trip counts and range tests on the host, and calls the kernel"},
    {Pass::specialize, "specialize", required, "puts in what one variant of a kernel fixes"},
    {Pass::propagate_constants, "propagate-constants", optional,
     "replaces variables that have one constant value"},
    {Pass::tile_products, "tile-products", optional,
     "computes a product of matrices from tiles in shared memory"},
    {Pass::hoist_inner_checks, "hoist-inner-checks", optional, "makes range tests for inner loops"},
    {Pass::tile, "tile", required, "cuts rows into the tiles that were chosen, and flattens collapsed loops"},
    {Pass::balance_rows, "balance-rows", optional,
     "cuts the long rows of a sparse matrix into pieces for many gangs"},
    {Pass::finish_reductions, "finish-reductions", required, "folds the results of all gangs"},
    {Pass::stage, "stage", optional, "moves the structs or rows of a warp's threads through shared memory"},
    {Pass::distribute, "distribute", required, "gives each gang and each thread its iterations"},
    {Pass::interleave, "interleave", optional, "interleaves the large private arrays of a warp's threads"},
    {Pass::batch_loads, "batch-loads", optional,
     "starts a GPU thread's loads together, ahead of its stores and after all their checks"},
    {Pass::vectorize, "vectorize", optional, "peels and unrolls loops for a CPU's vector units"},
    {Pass::host_loops, "host-loops", optional, "makes range tests for the loops of compiled host code"},
    {Pass::residency, "residency", optional,
     "keeps data on a device from one region to the next, and copies only what the host uses"},
    {Pass::futures, "futures", optional,
     "leaves the result of a reduction on a GPU while the host only computes with it"},
    {Pass::fusion, "fusion", optional, "makes one kernel of launches that keep following each other"},
}};
static_assert(std::ranges::is_sorted(pass_table, std::ranges::less_equal{}, &PassInfo::pass));

}  // namespace

std::span<const PassInfo> all_passes() { return pass_table; }

const PassInfo& find_pass(std::string_view name) {
  const auto* found = std::ranges::find(pass_table, name, &PassInfo::name);
  if (found == pass_table.end())
    throw Fault(Kind::usage, {}, "there is no pass '{}'; --list-passes names them", name);
  return *found;
}

void Pipeline::disable(const PassInfo& pass) {
  if (!pass.is_optional)
    throw Fault(Kind::usage, {}, "the pass '{}' is required; --list-passes says which are optional",
                pass.name);
  disabled_.set(static_cast<std::size_t>(pass.pass));
}

void Pipeline::run(Pass pass, const PassSubject& subject, const std::function<void()>& action) const {
  if (is_on(pass)) action();
  after(pass, subject);
}

void Pipeline::after(Pass pass, const PassSubject& subject) const {
  const std::string_view name = pass_table.at(static_cast<std::size_t>(pass)).name;
  if (verifies) {
    ir::verify(subject.code, name);
    for (const ir::Function* function : subject.functions) ir::verify(function->body, name);
  }
  if (printed != pass) return;
  *printout += fmt::format("// {}, line {}, after {}\n{}\n", subject.site.name, subject.site.where.line, name,
                           ir::to_string(subject.code));
  for (const ir::Function* function : subject.functions)
    *printout += ir::to_string(*function, function->body);
}

}  // namespace accsh::plan

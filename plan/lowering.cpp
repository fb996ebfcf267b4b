#include "plan/lowering.hpp"

#include <algorithm>
#include <cctype>

#include "analysis/mod_ref.hpp"
#include "plan/bounds/hoist_checks.hpp"
#include "plan/cpu/sum_errors.hpp"
#include "plan/cpu/vectorize.hpp"
#include "plan/gpu/coarsening.hpp"
#include "plan/gpu/interleave.hpp"
#include "plan/gpu/product_tiles.hpp"
#include "plan/gpu/staging.hpp"
#include "plan/gpu/uneven_rows.hpp"
#include "plan/nan_traps.hpp"
#include "plan/normalize/count_loops.hpp"
#include "plan/parallelize/tight_nest.hpp"
#include "plan/planner.hpp"
#include "plan/schedule/brief.hpp"
#include "plan/schedule/histogram.hpp"
#include "plan/schedule/specialize.hpp"
#include "plan/schedule/unroll_and_jam.hpp"
#include "support/diagnostic.hpp"

namespace accsh::plan {
namespace {

std::string name_for(const KernelInfo& kernel) {
  std::string name = kernel.site.name;
  std::erase_if(name, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
  return fmt::format("{}_{}", name.empty() ? "script" : name, kernel.site.where.line);
}

/// What a builtin that asks where it runs gives in this kernel; null for any other call.
Expr answer(const Lowering& lowering, const ir::Call& call) {
  if (call.builtin == nullptr) return nullptr;
  if (call.builtin->kind == ir::Builtin::Kind::on_device) return i32(lowering.variant().on_device ? 1 : 0);
  if (call.builtin->kind == ir::Builtin::Kind::shortcut && lowering.variant().processor == Processor::gpu)
    return ir::integer(call.returns, 0);
  if (call.builtin->kind != ir::Builtin::Kind::team_query) return nullptr;
  const std::string_view name = call.builtin->name;
  if (name == "omp_get_team_num") return ir::convert(Scalar::i32, lowering.gang());
  if (name == "omp_get_num_teams") return ir::convert(Scalar::i32, lowering.gangs());
  // A team that asks has one thread.
  return i32(name.ends_with("_threads") || name.ends_with("_limit") ? 1 : 0);
}

/// Nothing if the argument is no switch. The interpreter gains nothing by a guess.
std::optional<bool> switch_of(const Kernel& kernel, const KernelVariant& variant, std::uint32_t argument) {
  const auto found = std::ranges::find(kernel.switches, argument);
  if (found == kernel.switches.end()) return std::nullopt;
  if (argument == kernel.guess_argument && variant.processor == Processor::interpreter) return false;
  return (variant.switches >> (found - kernel.switches.begin()) & 1) != 0;
}

/// Puts in what the variant fixes, and drops the branches that are then never taken.
void specialize(Lowering& lowering, Block& body) {
  const KernelVariant& variant = lowering.variant();

  ir::rewrite(body, [&](const Expr& node) -> Expr {
    if (node->op != Op::read || node->variable()->storage != ir::Storage::argument) return nullptr;
    const std::uint32_t index = node->variable()->index;
    if (const auto value = variant.known_of(index).value; value && is_integer(node->type))
      return ir::integer(node->type, *value);
    const std::optional<bool> is_set = switch_of(lowering.kernel, variant, index);
    return is_set ? i32(*is_set ? 1 : 0) : nullptr;
  });
  expand(body, lowering.arena(), [&](Stmt& stmt, Emitter& out) {
    const auto* call = stmt.as<ir::Call>();
    const Expr value = call != nullptr ? answer(lowering, *call) : nullptr;
    if (!value) return out.append(std::move(stmt));
    if (call->result != nullptr) out.emit(ir::Assign{call->result, value});
  });
  drop_dead_branches(body, lowering.arena());
}

/// Of the vector loops that can be unrolled and jammed, and of the loops inside them.
VariableSet counters_in_strips(const Block& body) {
  VariableSet counters;
  ir::walk(body, [&](const Stmt& stmt) {
    const Schedule* schedule = schedule_of(stmt);
    if (schedule == nullptr || !schedule->levels.vector || !can_unroll_and_jam(*stmt.as<ir::For>())) return;
    ir::walk(stmt, [&](const Stmt& inner) {
      if (const auto* loop = inner.as<ir::For>()) counters.insert(loop->counter);
    });
  });
  return counters;
}

bool best_version_loads_pointers(const Block& body) {
  return std::ranges::any_of(body, [](const Stmt& stmt) {
    const auto* branch = stmt.as<ir::If>();
    return branch != nullptr ? best_version_loads_pointers(branch->then) : loads_pointers({stmt});
  });
}

/// The plan tested the outermost loops. What it could not cover, such as rows behind pointers, is tested
/// further in, unless a GPU's threads would each spend more on the test than on their few iterations.
void hoist_inner_checks(Lowering& lowering, ir::Function& function) {
  const bool is_entry = &function == lowering.lowered.entry;
  const KernelVariant& variant = lowering.variant();
  const Block before = function.body;
  const bool tests_turns =
      is_entry && variant.unroll * variant.row_unroll > 1 && !best_version_loads_pointers(before);
  const VariableSet in_strips = tests_turns ? counters_in_strips(before) : VariableSet{};
  const auto repays_test = [&](const ir::For& loop, int depth) {
    const Schedule* schedule = loop.schedule.get();
    if (schedule == nullptr || schedule->joins_outer || schedule->is_fallback || (is_entry && depth == 0))
      return false;
    if (variant.processor != Processor::gpu) return true;
    // A loop that is unrolled and jammed gets a test for each turn instead.
    if (in_strips.contains(loop.counter)) return false;
    return !schedule->levels.any() || (variant.unroll > 1 && !has_uneven_count(loop, before));
  };
  hoist_checks(function.body, {lowering.arena(), function.label_count, repays_test});
}

}  // namespace

Variable* Lowering::request_scratch(const ScratchRequest& request) {
  Variable* memory = parameters.emplace_back(arena().temporary(Scalar::ptr, "scratch"));
  memory->storage = ir::Storage::argument;
  memory->index = static_cast<std::uint32_t>(lowered.arguments.size());
  lowered.arguments.push_back(Scalar::ptr);
  lowered.scratch.push_back(request);
  return memory;
}

Expr Lowering::share_bytes(const ScratchRequest& request) const {
  const Expr size =
      request.bytes_argument < 0 ? bytes(request.bytes) : ir::read(parameters.at(request.bytes_argument));
  return ir::binary(Op::bit_and, add(size, i64(15)), i64(-16));
}

Expr Lowering::scratch(const ScratchRequest& request) {
  Expr owner = gang();
  if (request.owner == ScratchRequest::Owner::worker)
    owner = add(multiply(owner, i64(variant().workers)), worker());
  if (request.owner == ScratchRequest::Owner::thread) owner = add(multiply(owner, i64(threads())), thread());
  return ir::offset(ir::read(request_scratch(request)), multiply(owner, share_bytes(request)));
}

Expr Lowering::shared(std::uint64_t size) {
  shared_bytes += size;
  return ir::address(arena().add(Variable{.storage = ir::Storage::shared, .size = size, .align = 16}));
}

Expr Lowering::gang_in(std::uint32_t dimension) const {
  return variant().one_gang
             ? i64(0)
             : ir::query(static_cast<ir::Query>(static_cast<std::uint32_t>(ir::Query::gang_x) + dimension));
}

Expr Lowering::gangs_in(std::uint32_t dimension) const {
  return variant().one_gang
             ? i64(1)
             : ir::query(static_cast<ir::Query>(static_cast<std::uint32_t>(ir::Query::gangs_x) + dimension));
}

Expr Lowering::gang() const {
  return add(multiply(add(multiply(gang_in(2), gangs_in(1)), gang_in(1)), gangs_in(0)), gang_in(0));
}
Expr Lowering::gangs() const { return multiply(multiply(gangs_in(2), gangs_in(1)), gangs_in(0)); }

Expr Lowering::worker() const {
  if (variant().has_columns) return ir::binary(Op::bit_and, thread(), i64(variant().workers - 1));
  return variant().workers == 1 ? i64(0) : ir::query(ir::Query::worker);
}

Expr Lowering::lane() const {
  if (variant().has_columns) return divide(thread(), i64(variant().workers));
  return variant().lanes == 1 ? i64(0) : ir::query(ir::Query::lane);
}

Expr Lowering::thread() const {
  const auto index = [](ir::Query which, std::uint32_t count) {
    return count == 1 ? i64(0) : ir::query(which);
  };
  return add(multiply(index(ir::Query::worker, variant().workers), i64(variant().lanes)),
             index(ir::Query::lane, variant().lanes));
}

bool expects_fault(const KernelInfo& info, const KernelVariant& variant) {
  const auto& kernel = static_cast<const Kernel&>(info);
  // With no guess at the members, the tests have nothing to go by.
  return (!kernel.guess_argument || switch_of(kernel, variant, *kernel.guess_argument) == true) &&
         std::ranges::any_of(kernel.range_tests,
                             [&](std::uint32_t test) { return switch_of(kernel, variant, test) == false; });
}

std::unique_ptr<ir::LoweredKernel> lower(const KernelInfo& info, const KernelVariant& variant,
                                         bool has_checks) {
  const auto& kernel = static_cast<const Kernel&>(info);
  auto lowered = std::make_unique<ir::LoweredKernel>();
  lowered->name = name_for(kernel);
  lowered->variant = variant;
  lowered->arguments = kernel.arguments;
  lowered->fuses = fuses_products(variant.processor);
  lowered->expects_fault = expects_fault(kernel, variant);
  Lowering lowering(kernel, *lowered, has_checks);
  VariableMap names;
  for (Variable* parameter : kernel.parameters) {
    Variable* own = names[parameter] = lowering.parameters.emplace_back(lowered->arena.add(*parameter));
    own->is_unaliased = own->scalar == Scalar::ptr && variant.has_distinct_pointers;
    // That was found of the version with lifted members.
    if (kernel.guess_argument && switch_of(kernel, variant, *kernel.guess_argument) == false)
      own->is_read_only = false;
  }
  const VariableMap own_parameters = names;
  lowered->entry = lowered->arena.add(ir::Function{.name = lowered->name,
                                                   .where = kernel.site.where,
                                                   .is_defined = true,
                                                   .body = clone(kernel.body, lowered->arena, names),
                                                   .label_count = kernel.label_count});
  std::vector<ir::Function*>& functions = lowered->functions;
  const auto run = [&](Pass pass, const std::function<void()>& action) {
    if (kernel.pipeline->is_on(pass)) action();
    kernel.pipeline->after(pass,
                           {kernel.site, lowering.body(), std::span(functions).first(functions.size() - 1)});
  };
  const auto run_on_each = [&](Pass pass, const std::function<void(ir::Function&)>& action) {
    run(pass, [&] {
      for (ir::Function* function : functions) action(*function);
    });
  };

  run(Pass::specialize, [&] {
    specialize(lowering, lowering.body());
    functions = clone_callees(lowering.body(), lowered->arena);
    for (ir::Function* function : functions) {
      rename(function->body, own_parameters);
      specialize(lowering, function->body);
    }
    functions.push_back(lowered->entry);
  });
  // `--emit` asks for a GPU's code on a machine that has none.
  for (ir::Function* function : functions) {
    if (kernel.nan_trap != nullptr && variant.processor == Processor::gpu && !function->is_library)
      add_nan_traps(function->body, *kernel.nan_trap, lowered->arena);
  }
  run_on_each(Pass::propagate_constants,
              [&](ir::Function& function) { propagate_constants(function.body, lowered->arena); });
  run(Pass::tile_products, [&] { tile_products(lowering); });
  const bool walks_rows = test_windows(lowering);
  run_on_each(Pass::hoist_inner_checks, [&](ir::Function& function) {
    if (variant.processor != Processor::interpreter && !(walks_rows && &function == lowered->entry))
      hoist_inner_checks(lowering, function);
  });
  const bool is_trial = variant.is_mirrored && variant.is_brief && !kernel.compared.empty();
  for (ir::Function* function : functions) {
    restore_tested_loops(function->body);
    if (is_trial && !function->is_library) measure_sums(function->body, *kernel.note_sum, lowered->arena);
  }

  run(Pass::tile, [&] {
    if (variant.row_unroll > 1) cut_rows_into_tiles(lowering);
    flatten_joined_loops(lowering.body(), lowered->arena);
  });
  run(Pass::balance_rows, [&] { balance_rows(lowering); });
  run(Pass::finish_reductions, [&] {
    privatize_histogram(lowering);
    if (variant.row_phase == RowPhase::pieces) return;
    if (variant.one_gang && (variant.processor == Processor::interpreter || kernel.is_serial))
      reduce_in_order(lowering, names);
    finish_gang_reductions(lowering, names);
  });
  run(Pass::stage, [&] { stage_windows(lowering); });
  run(Pass::distribute, [&] {
    variant.processor == Processor::gpu ? share_among_threads(lowering) : share_among_gangs(lowering);
  });
  run(Pass::interleave, [&] { interleave_private_arrays(lowering); });
  run(Pass::batch_loads, [&] { lowered->batched_loads = variant.has_few_threads ? 64 : 16; });
  run(Pass::vectorize, [&] {
    if (variant.processor == Processor::cpu && !kernel.has_lone_threads && !is_trial)
      vectorize(lowering.body(), lowered->entry->label_count, lowered->arena);
  });

  for (ir::Function* function : lowered->functions) {
    if (variant.is_brief) keep_sums_in_order(function->body);
    ir::edit(function->body, [](Stmt& stmt) {
      if (auto* loop = stmt.as<ir::For>()) loop->schedule = nullptr;
    });
  }
  return lowered;
}

}  // namespace accsh::plan

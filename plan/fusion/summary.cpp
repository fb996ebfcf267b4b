#include "plan/fusion/summary.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <utility>

#include "analysis/cost.hpp"
#include "ir/build.hpp"
#include "ir/exposure.hpp"
#include "ir/print.hpp"
#include "ir/walk.hpp"
#include "plan/code.hpp"
#include "plan/normalize/count_loops.hpp"
#include "plan/schedule/specialize.hpp"

namespace accsh::plan::fusion {
namespace {

constexpr std::uint64_t most_summarized_nodes = 12'000;
constexpr std::int64_t largest_offset = std::int64_t{1} << 60;

/// The argument that a pointer is a constant offset from, and where in its block that leads.
std::optional<std::pair<LaunchPattern::Argument, std::int64_t>> place_of(const LaunchPattern& pattern,
                                                                         const Expr& pointer) {
  const auto [base, offset] = split_address(pointer);
  const auto bytes = ir::constant_of(offset);
  if (!is_argument(base) || !bytes || std::abs(*bytes) > largest_offset) return std::nullopt;
  const LaunchPattern::Argument& argument = pattern.arguments[base->variable()->index];
  return argument.value ? std::optional(std::pair(argument, *argument.value + *bytes)) : std::nullopt;
}

/// What an integer argument, a range test or a test of alignment gives; null if that is not known.
Expr known_value(const LaunchPattern& pattern, const Expr& node) {
  if (is_argument(node) && is_integer(node->type)) {
    const auto value = pattern.arguments[node->variable()->index].value;
    return value ? ir::integer(node->type, *value) : nullptr;
  }
  const auto second = node->operands.size() == 2 ? ir::constant_of(node->operands[1]) : std::nullopt;
  if (!second || *second < 0) return nullptr;
  const Expr pointer = node->op == Op::bit_and ? ir::converted_pointer(node->operands[0]) : node->operands[0];
  const auto place = pointer && pointer->type == Scalar::ptr ? place_of(pattern, pointer) : std::nullopt;
  if (!place) return nullptr;
  const auto& [argument, offset] = *place;
  if (node->op == Op::bit_and && *second < widest_access)
    return ir::integer(node->type, (static_cast<std::int64_t>(argument.misalignment) + offset) & *second);
  if (node->op != Op::readable && node->op != Op::writable) return nullptr;
  const bool holds = offset >= 0 && *second <= static_cast<std::int64_t>(argument.block_bytes) - offset &&
                     (node->op == Op::readable || argument.is_writable);
  return holds || !argument.slides ? i32(holds ? 1 : 0) : nullptr;
}

/// A copy of the kernel's body, for these arguments.
Block specialized(const LaunchPattern& pattern, const Kernel& kernel, VariableMap& names, ir::Arena& arena) {
  Block body = clone(kernel.body, arena, names);
  // The sizes settle the range tests, and those the versions of the loops.
  for (int round = 0; round < 2; ++round) {
    ir::rewrite(body, [&](const Expr& node) { return known_value(pattern, node); });
    propagate_constants(body, arena);
  }
  restore_tested_loops(body);
  return body;
}

bool keeps_pointers_to_itself(Block code) {
  drop_unused_values(code);
  bool keeps = true;
  ir::walk(code, [&](const Stmt& stmt) {
    const auto* call = stmt.as<ir::Call>();
    const auto* store = stmt.as<ir::Store>();
    const auto* atomic = stmt.as<ir::Atomic>();
    keeps &= (call == nullptr || call->function != nullptr) &&
             (store == nullptr || store->value->type != Scalar::ptr) &&
             (atomic == nullptr || atomic->previous->scalar != Scalar::ptr);
  });
  ir::walk_nodes(code, [&](const ir::Node& node) {
    const bool has_pointer =
        node.type == Scalar::ptr || (node.op == Op::convert && node.operands[0]->type == Scalar::ptr);
    keeps &= !has_pointer || (node.op != Op::load && node.op != Op::convert &&
                              (node.op != Op::read || !node.variable()->in_memory()));
  });
  return keeps;
}

/// The length of the rows that a single loop takes apart for itself, as in `at / n` and `at % n`; or 0.
std::int64_t own_row_length(const FlatNest& nest) {
  constexpr std::int64_t shortest_row = 16;
  std::int64_t length = 0;
  const std::int64_t count = nest.counts[std::max<std::size_t>(nest.counters.size(), 1) - 1];
  ir::walk_nodes(nest.body, [&](const ir::Node& node) {
    const std::int64_t divisor = node.op == Op::divide ? ir::constant_of(node.operands[1]).value_or(0) : 0;
    if (divisor >= shortest_row && divisor < count && count % divisor == 0)
      length = std::max(length, divisor);
  });
  return length;
}

FlatNest cut_into_rows(FlatNest nest, std::int64_t length, ir::Arena& arena) {
  const std::size_t last = nest.counters.size() - 1;
  Variable* whole = std::exchange(nest.counters[last], arena.temporary(Scalar::i64));
  nest.counters.push_back(arena.temporary(Scalar::i64));
  nest.counts[last] /= length;
  nest.counts[last + 1] = length;
  nest.body.emplace(nest.body.begin(),
                    ir::Assign{whole, add(multiply(ir::read(nest.counters[last]), i64(length)),
                                          ir::read(nest.counters[last + 1]))});
  return nest;
}

}  // namespace

std::size_t Sweep::rank() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(nest.counts, [](std::int64_t count) { return count > 1; }));
}

Summary::Summary(const LaunchPattern& given) : pattern(given) {
  for (const Variable* parameter : kernel().parameters) {
    const bool only_reads = parameter->is_read_only && !kernel().guess_argument;
    uses.push_back(parameter->scalar != Scalar::ptr ? Use::none : only_reads ? Use::reads : Use::updates);
  }
  if (cost_of(kernel().body).nodes > most_summarized_nodes) {
    obstacle = "an iteration is too long";
    return;
  }
  VariableMap names;
  const Block body = specialized(pattern, kernel(), names, arena_);
  is_self_contained = keeps_pointers_to_itself(body) &&
                      std::ranges::all_of(kernel().functions, keeps_pointers_to_itself, &ir::Function::body);
  try {
    if (pattern.has_own_grid) throw FusionObstacle("its clauses decide how its loops are shared out");
    if (pattern.is_loose) throw FusionObstacle("its sizes or its places keep changing");
    flat = flatten(kernel(), body, names, pattern.has_one_gang, arena_);
    for (FlatNest nest : flat.nests) {
      const bool is_single = nest.counters.size() == 1;
      while (is_single && nest.counters.size() < axes && own_row_length(nest) != 0)
        nest = cut_into_rows(nest, own_row_length(nest), arena_);
      sweeps.push_back(&add_sweep(std::move(nest)));
    }
    is_self_contained = cannot_fault = true;
    find_uses();
  } catch (const FusionObstacle& refusal) {
    obstacle = refusal.what();
    is_self_contained &= std::ranges::none_of(pattern.arguments, &LaunchPattern::Argument::slides);
  }
}

void Summary::find_uses() {
  std::ranges::fill(uses, Use::none);
  for (const Sweep* sweep : sweeps) {
    for (const NestReference& reference : sweep->references) {
      const bool is_sure = std::ranges::all_of(reference.pieces, &Piece::is_sure);
      const Use own = !reference.is_store ? Use::reads : is_sure ? Use::overwrites : Use::updates;
      Use& use = uses[reference.argument];
      if (reference.is_store || !is_sure) use = use == Use::none || use == own ? own : Use::updates;
    }
  }
  for (const Variable* target : mentioned(flat.before)) {
    if (target->storage != ir::Storage::argument || target->scalar != Scalar::ptr) continue;
    uses[target->index] = Use::updates;
    results.push_back(target->index);
  }
}

std::string describe(const KernelInfo& kernel) {
  return fmt::format("// {}, line {}, before fusion\n{}\n", kernel.site.name, kernel.site.where.line,
                     ir::to_string(static_cast<const Kernel&>(kernel).body));
}

const Sweep& Summary::add_sweep(FlatNest nest) const {
  VariableSet free(nest.counters.begin(), nest.counters.end());
  free.insert(flat.accumulators.begin(), flat.accumulators.end());
  tidy_body(nest.body, free);
  std::vector<NestReference> references = references_of(nest, pattern);
  return all_sweeps_.emplace_back(Sweep{std::move(nest), std::move(references)});
}

const Sweep& Summary::in_rows(const Sweep& sweep, std::int64_t length) const {
  const Sweep*& made = in_rows_[{&sweep, length}];
  if (made == nullptr) made = &add_sweep(cut_into_rows(sweep.nest, length, arena_));
  return *made;
}

const Sweep& Summary::with_stores(const Sweep& sweep, const std::vector<bool>& kept) const {
  const Sweep*& made = with_stores_[{&sweep, kept}];
  if (made != nullptr) return *made;
  FlatNest nest = sweep.nest;
  std::size_t index = 0;
  expand(nest.body, arena_, [&](Stmt& stmt, Emitter& out) {
    if (!argument_of(stmt) || kept[index++] || !stmt.is<ir::Store>()) out.append(std::move(stmt));
  });
  return *(made = &add_sweep(std::move(nest)));
}

}  // namespace accsh::plan::fusion

#include "plan/gpu/folds.hpp"

#include <bit>

namespace accsh::plan {
namespace {

using Owner = ScratchRequest::Owner;

void combine(const Fold& fold, const Expr& value, Emitter& out) {
  const Expr other = out.keep(value);
  out.emit(ir::Assign{fold.variable, combined(fold.op, fold.number, ir::read(fold.variable), other)});
}

/// A butterfly gives every thread the same bits, as the operators commute. Groups of `threads` fold, and
/// groups of `together` reach it at once; a whole warp is the fastest.
void fold_in_warp(const Fold& fold, std::uint32_t threads, std::uint32_t together, Emitter& out) {
  for (std::uint32_t distance = threads / 2; distance > 0; distance /= 2) {
    Variable* other = out.declare(fold.number.type);
    out.emit(ir::Shuffle{other, ir::read(fold.variable), together, distance});
    combine(fold, ir::read(other), out);
  }
}

void store_if(const Expr& condition, const Expr& address, const Fold& fold, Emitter& out) {
  const ir::Store store{address, ir::read(fold.variable), ir::trusted(fold.number.type)};
  out.emit(ir::If{condition, {{store, out.where()}}, {}});
}

}  // namespace

Expr GpuFolds::slot(Scalar type, std::uint32_t count, const Expr& index) {
  const std::uint64_t size = std::uint64_t{size_of(type)} * count;
  Expr& memory = shared_[size];
  if (!memory) memory = lowering_.shared(size);
  return ir::offset(memory, multiply(index, i64(size_of(type))));
}

void GpuFolds::across_threads(const Fold& fold, Emitter& out) {
  // The lanes of a worker loop all hold their worker's value.
  if (!fold.levels.vector) {
    out.emit(ir::Assign{fold.variable, ir::select(equal(lowering_.lane(), i64(0)), ir::read(fold.variable),
                                                  identity(fold.op, fold.number))});
  }
  const std::uint32_t threads = fold.levels.worker ? lowering_.threads() : lowering_.variant().lanes;
  threads > warp ? across_warps(fold, threads, out) : fold_in_warp(fold, threads, threads, out);
}

void GpuFolds::across_warps(const Fold& fold, std::uint32_t threads, Emitter& out) {
  const Scalar type = fold.number.type;
  const std::uint32_t warps = threads / warp;
  const Expr place = ir::binary(Op::bit_and, lowering_.thread(), i64(warp - 1));
  fold_in_warp(fold, warp, warp, out);
  store_if(equal(place, i64(0)), slot(type, warps, divide(lowering_.thread(), i64(warp))), fold, out);
  out.emit(ir::Barrier{});
  const Expr wrapped = ir::binary(Op::bit_and, place, i64(std::bit_ceil(warps) - 1));
  out.emit(ir::Assign{fold.variable, ir::select(less(wrapped, i64(warps)),
                                                ir::load(type, slot(type, warps, wrapped), ir::trusted(type)),
                                                identity(fold.op, fold.number))});
  out.emit(ir::Barrier{});
  fold_in_warp(fold, std::bit_ceil(warps), warp, out);
}

void GpuFolds::across_column(const Fold& fold, Emitter& out) {
  const Scalar type = fold.number.type;
  const std::uint32_t threads = lowering_.threads();
  const std::int64_t workers = lowering_.variant().workers;
  store_if(i32(1), slot(type, threads, lowering_.thread()), fold, out);
  out.emit(ir::Barrier{});
  ir::If first{equal(lowering_.lane(), i64(0))};
  out.into(first.then).repeat(i64(lowering_.variant().lanes - 1), [&](Emitter& body, const Expr& k) {
    const Expr other = add(lowering_.worker(), multiply(add(k, i64(1)), i64(workers)));
    combine(fold, ir::load(type, slot(type, threads, other), ir::trusted(type)), body);
  });
  out.emit(std::move(first));
  out.emit(ir::Barrier{});
}

void GpuFolds::across_lanes(const Fold& fold, Emitter& out) {
  const std::uint32_t lanes = lowering_.variant().lanes;
  if (lowering_.variant().has_columns) return across_column(fold, out);
  lanes > warp ? across_warps(fold, lanes, out) : fold_in_warp(fold, lanes, warp, out);
}

/// Gives whether this gang is the last of those that share its rows, and begins what that one does.
Expr GpuFolds::take_ticket(Block& as_last, Emitter& out) {
  const ir::Access access = ir::trusted(Scalar::u32);
  if (tickets_ == nullptr) {
    tickets_ = lowering_.request_scratch(
        {.owner = Owner::ticket, .bytes = most_split_groups * size_of(Scalar::u32)});
  }
  const Expr ticket =
      ir::offset(ir::read(tickets_), multiply(lowering_.gang_in(0), i64(size_of(Scalar::u32))));
  const Expr is_first = equal(lowering_.thread(), i64(0));
  Variable* earlier = out.declare(Scalar::u32);
  out.emit(ir::Fence{});
  out.emit(ir::Barrier{});
  const ir::Atomic take{ticket, earlier, add(ir::read(earlier), ir::integer(Scalar::u32, 1)), access};
  out.emit(ir::If{is_first, {{take, out.where()}}, {}});
  out.emit(ir::Broadcast{{earlier}});

  Emitter last = out.into(as_last);
  last.emit(ir::Fence{});
  last.emit(ir::If{is_first, {{ir::Store{ticket, ir::integer(Scalar::u32, 0), access}, out.where()}}, {}});
  return equal(add(wide(ir::read(earlier)), i64(1)), lowering_.gangs_in(1));
}

void GpuFolds::across_row(const std::vector<Fold>& folds, Stmt finish, Emitter& out) {
  for (const Fold& fold : folds) across_lanes(fold, out);
  if (!lowering_.variant().splits_rows) return out.append(std::move(finish));

  ir::If last;
  Block gathering;
  Emitter gather = out.into(gathering);
  for (const Fold& fold : folds) {
    const Scalar type = fold.number.type;
    const ScratchRequest request{.owner = Owner::worker, .bytes = size_of(type)};
    const Expr results = ir::read(lowering_.request_scratch(request));
    const auto result_of = [&](const Expr& y) {
      const Expr gang = add(multiply(y, lowering_.gangs_in(0)), lowering_.gang_in(0));
      const Expr owner = add(multiply(gang, i64(lowering_.variant().workers)), lowering_.worker());
      return ir::offset(results, multiply(owner, lowering_.share_bytes(request)));
    };
    store_if(equal(lowering_.lane(), i64(0)), result_of(lowering_.gang_in(1)), fold, out);

    ir::Access access = ir::trusted(type);
    access.is_volatile = true;
    gather.emit(ir::Assign{fold.variable, identity(fold.op, fold.number)});
    ir::For parts{gather.declare(Scalar::i64), lowering_.lane(), lowering_.gangs_in(1),
                  i64(lowering_.variant().lanes)};
    parts.unroll = 8;
    Emitter part = gather.into(parts.body);
    combine(fold, ir::load(type, result_of(ir::read(parts.counter)), access), part);
    gather.emit(std::move(parts));
    across_lanes(fold, gather);
  }
  gather.append(std::move(finish));
  last.condition = take_ticket(last.then, out);
  out.into(last.then).append(std::move(gathering));
  out.emit(std::move(last));
}

}  // namespace accsh::plan

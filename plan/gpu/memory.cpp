#include "plan/gpu/memory.hpp"

#include "support/diagnostic.hpp"

namespace accsh::plan {
namespace {

using Owner = ScratchRequest::Owner;

/// Every GPU gives a block 48 KiB; the rest is left for reductions and broadcasts.
constexpr std::uint64_t most_shared_bytes = 32 << 10;

/// A GPU sets a stack aside for every thread that it can hold, whatever the launch.
constexpr std::uint64_t most_stack_bytes = 2 << 10;

/// For an array of a gang or a worker whose size the host cannot know.
constexpr std::uint64_t unknown_size_bytes = 1 << 20;

}  // namespace

bool fits_stack(const ir::Declare& declare) {
  return declare.size ? !is_argument(declare.size) : declare.variable->size <= most_stack_bytes;
}

void GpuMemory::place(const ir::Declare& declare, Owner owner, Emitter& out) {
  Variable* object = declare.variable;
  if (owner == Owner::thread && fits_stack(declare)) return out.emit(declare);

  const Expr size = declare.size ? out.keep(declare.size) : bytes(object->size);
  const std::uint64_t stride = (object->size + 15) / 16 * 16;
  const std::uint64_t copies = owner == Owner::worker ? lowering_.variant().workers : 1;
  Expr place;
  ScratchRequest request{.owner = owner};
  if (!declare.size && owner != Owner::thread && stride != 0 &&
      lowering_.shared_bytes + stride * copies <= most_shared_bytes) {
    const Expr all = lowering_.shared(stride * copies);
    visible_.push_back(all->variable());
    place = ir::offset(all, multiply(owner == Owner::worker ? lowering_.worker() : i64(0), bytes(stride)));
  } else if (declare.size && is_argument(declare.size)) {
    request.bytes_argument = static_cast<int>(declare.size->variable()->index);
    place = lowering_.scratch(request);
  } else {
    request.bytes = declare.size ? unknown_size_bytes : object->size;
    place = lowering_.scratch(request);
    const std::string message = fmt::format(
        "'{}' needs more than the {} bytes that a GPU keeps for an array whose size the host cannot know; "
        "compute its size before the region",
        object->name, unknown_size_bytes);
    const ir::Fail fail{ir::Fail::Reason::out_of_memory, out.arena().add(Site{out.where(), message})};
    const Expr is_too_large =
        less(ir::integer(Scalar::u64, unknown_size_bytes), ir::convert(Scalar::u64, size));
    if (declare.size) out.emit(ir::If{is_too_large, {{fail, out.where()}}, {}});
  }
  moved_.emplace_back(object, out.variable(ir::window(place, size), object->name));
  if (owner == Owner::thread)
    lowering_.private_arrays.push_back({moved_.back().second, lowering_.share_bytes(request)});
}

void GpuMemory::finish() {
  for (const auto& [object, pointer] : moved_) {
    move_to_memory(lowering_.body(), {{object, ir::read(pointer)}}, lowering_.arena(), true);
  }
  if (visible_.empty()) return;

  // Shared memory holds what another program's kernel left there.
  Block start;
  Emitter out(lowering_.arena(), start, lowering_.kernel.site.where);
  for (Variable* memory : visible_) {
    ir::For loop{out.declare(Scalar::i64), multiply(lowering_.thread(), i64(8)), bytes(memory->size),
                 i64(8LL * lowering_.threads())};
    out.into(loop.body).emit(
        ir::Store{ir::offset(ir::address(memory), ir::read(loop.counter)), i64(0), ir::trusted(Scalar::i64)});
    out.emit(std::move(loop));
  }
  out.emit(ir::Barrier{});
  lowering_.body().insert(lowering_.body().begin(), start.begin(), start.end());
}

}  // namespace accsh::plan

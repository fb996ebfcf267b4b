#include "stdlib/mpi/operation.hpp"

#include <utility>

namespace accsh::stdlib::mpi {

const Comm& Operation::on(Comm comm) {
  mpi.blame(comm.handle);
  return pending_.comm = std::move(comm);
}

Data Operation::buffer(Pointer start, int count, Type type, std::span<const Block> blocks) {
  if (is_in_place(start))
    Context::fail(err_arg,
                  "is given MPI_IN_PLACE for a buffer that it cannot stand for; pass the buffer here");
  const Layout& layout = *type;
  std::optional<Buffer>& slot = pending_.buffers[pending_.buffers[0] ? 1 : 0];
  return {slot.emplace(mpi, start, std::move(type), blocks, handling_).open(mpi), count, layout.native.get(),
          layout.size};
}

Data Operation::buffer(Pointer start, int count, Type type, Use use) {
  const Block whole{0, Context::counted(count), use};
  return buffer(start, count, std::move(type), {&whole, 1});
}

void Operation::continue_in(Request& request) {
  request.native = request_;
  request.pending = std::move(pending_);
  for (std::optional<Buffer>& buffer : request.pending.buffers) {
    if (buffer) buffer->hold(mpi);
  }
}

void Operation::deliver(Context& mpi, Pending& pending, const Status& status) {
  for (std::optional<Buffer>& buffer : pending.buffers) {
    if (buffer) buffer->deliver(mpi, pending.is_receive ? status.bytes : unlimited);
  }
}

bool is_root(const Comm& comm, int root) {
  Context::require_rank(comm, root, "root", err_root);
  return comm.rank == root;
}

void require_buffer_unless(bool may_be_in_place, Pointer buffer) {
  if (may_be_in_place || !is_in_place(buffer)) return;
  Context::fail(err_arg, "is given MPI_IN_PLACE on a rank that is not the root; pass a buffer here");
}

}  // namespace accsh::stdlib::mpi

// Packing data into a buffer of bytes, and unpacking it.
#include <limits>

#include "stdlib/mpi/operation.hpp"

namespace accsh::stdlib::mpi {
namespace {

/// The part of a packed buffer of `size` bytes that `count` elements take from `position` on.
Data packed_part(Operation& operation, Pointer start, int size, int position, int count, const Layout& type,
                 Use use) {
  const Wide bytes = Wide{count} * type.size;
  if (position < 0 || position + bytes > size) {
    Context::fail(err_truncate,
                  fmt::format("needs {} bytes from position {} on, but its packed buffer has {}", bytes,
                              position, size),
                  Kind::bounds);
  }
  const Block part{position, static_cast<std::int64_t>(bytes), use};
  return operation.buffer(start, size, operation.mpi.type(byte_type), {&part, 1});
}

}  // namespace

void add_packing(Table& table) {
  add(table, "int MPI_Pack(const void*, int, MPI_Datatype, void*, int, int*, MPI_Comm);",
      [](Context& mpi, Pointer start, int count, Handle type, Pointer packed, int size, Pointer cell,
         Handle handle) {
        Operation operation(mpi, Operation::Form::blocking);
        const Comm& comm = operation.on(handle);
        int position = load<int>(mpi.call, cell);
        const Data from = operation.buffer(start, count, type, Use::read);
        const Data to =
            packed_part(operation, packed, size, position, count, *mpi.type(type.address), Use::write);
        operation.run<"MPI_Pack">(from.address, count, from.type, to.address, size, &position, comm.native());
        mpi.give(cell, position);
      });
  add(table, "int MPI_Unpack(const void*, int, int*, void*, int, MPI_Datatype, MPI_Comm);",
      [](Context& mpi, Pointer packed, int size, Pointer cell, Pointer start, int count, Handle type,
         Handle handle) {
        Operation operation(mpi, Operation::Form::blocking);
        const Comm& comm = operation.on(handle);
        int position = load<int>(mpi.call, cell);
        const Data to = operation.buffer(start, count, type, Use::write);
        const Data from =
            packed_part(operation, packed, size, position, count, *mpi.type(type.address), Use::read);
        operation.run<"MPI_Unpack">(from.address, size, &position, to.address, count, to.type, comm.native());
        mpi.give(cell, position);
      });
  add(table, "int MPI_Pack_size(int, MPI_Datatype, MPI_Comm, int*);",
      [](Context& mpi, int count, Handle type, Handle handle, Pointer size) {
        const Comm comm = mpi.comm(handle);
        const Type layout = mpi.type(type.address);
        const bool fits = Wide{Context::counted(count)} * layout->size <= std::numeric_limits<int>::max();
        mpi.give(size,
                 fits ? mpi.ask<"MPI_Pack_size">(count, layout->native.get(), comm.native()) : undefined);
      });
}

}  // namespace accsh::stdlib::mpi

// The collectives that move data without combining it.
#include <vector>

#include "stdlib/mpi/operation.hpp"

namespace accsh::stdlib::mpi {
namespace {

const Comm& begin(Operation& operation, Handle comm) {
  operation.set_handling({.takes_device_memory = operation.is_blocking()});
  return operation.on(comm);
}

/// The buffer with this rank's own share, which `MPI_IN_PLACE` may stand for.
Data share(Operation& operation, bool may_be_in_place, Pointer start, int count, Handle type, Use use) {
  require_buffer_unless(may_be_in_place, start);
  return is_in_place(start) ? operation.no_buffer(in_place) : operation.buffer(start, count, type, use);
}

/// What happens to the shares of the other ranks in a buffer that has one for each, and to this rank's.
struct Uses {
  Use others, own;
};

Uses gathering(Pointer sent) { return {Use::write, is_in_place(sent) ? Use::none : Use::write}; }
Uses scattering(Pointer received) { return {Use::read, is_in_place(received) ? Use::none : Use::read}; }
Uses sharing(Pointer sent) { return {Use::write, is_in_place(sent) ? Use::read : Use::write}; }
Uses exchanging(Pointer sent) {
  return is_in_place(sent) ? Uses{Use::update, Use::update} : Uses{Use::write, Use::write};
}
constexpr Uses reading{Use::read, Use::read};

Data even_shares(Operation& operation, const Comm& comm, Pointer start, int count, Handle type, Uses uses) {
  const std::int64_t each = Context::counted(count), before = each * comm.rank;
  const std::array<Block, 3> blocks{{{0, before, uses.others},
                                     {before, each, uses.own},
                                     {before + each, each * (comm.size - comm.rank - 1), uses.others}}};
  return operation.buffer(start, count, operation.mpi.committed_type(type.address), blocks);
}

/// MPI wants a rank's share to be as large on both sides. From three ranks on, the library may pass shares
/// along in bundles, and would cut those in the wrong places without a word.
void require_equal_shares(const Comm& comm, const Data& out, const Data& in) {
  if (out.element_bytes == 0 || in.element_bytes == 0 || out.bytes() == in.bytes()) return;
  const bool is_truncated = out.bytes() > in.bytes();
  if (!is_truncated && comm.size <= 2) return;
  Context::fail(
      is_truncated ? err_truncate : err_count,
      fmt::format(
          "sends shares of {} bytes, but receives shares of {}; both counts are for one rank, and must agree",
          out.bytes(), in.bytes()),
      is_truncated ? Kind::bounds : Kind::bad_call);
}

struct Shares {
  Data data;
  const int* counts = nullptr;
  const int* places = nullptr;
};

Shares uneven_shares(Operation& operation, const Comm& comm, Pointer start, Pointer count_list,
                     Pointer place_list, Handle type, Uses uses) {
  Context& mpi = operation.mpi;
  const int* counts = operation.keep(mpi.list(count_list, comm.size));
  const int* places = operation.keep(mpi.list(place_list, comm.size));
  std::vector<Block> blocks;
  blocks.reserve(static_cast<std::size_t>(comm.size));
  for (int rank = 0; rank < comm.size; ++rank)
    blocks.push_back(
        {places[rank], Context::counted(counts[rank]), rank == comm.rank ? uses.own : uses.others});
  return {operation.buffer(start, 0, mpi.committed_type(type.address), blocks), counts, places};
}

#define BOTH(name, immediate, parameters) \
  "int MPI_" name "(" parameters ");", "int MPI_" immediate "(" parameters ", MPI_Request*);"
#define SENT "const void*, int, MPI_Datatype, "
#define RECEIVED "void*, int, MPI_Datatype, "
#define SENT_UNEVENLY "const void*, const int*, const int*, MPI_Datatype, "
#define RECEIVED_UNEVENLY "void*, const int*, const int*, MPI_Datatype, "

void add_gathers(Table& table) {
  add_both(table, BOTH("Gather", "Igather", SENT RECEIVED "int, MPI_Comm"),
           [](Operation& operation, Pointer sent, int sent_count, Handle sent_type, Pointer start, int count,
              Handle type, int root, Handle handle) {
             const Comm& comm = begin(operation, handle);
             const bool gathers = is_root(comm, root);
             const Data out = share(operation, gathers, sent, sent_count, sent_type, Use::read);
             const Data in = gathers ? even_shares(operation, comm, start, count, type, gathering(sent))
                                     : operation.no_buffer();
             require_equal_shares(comm, out, in);
             operation.run<"MPI_Gather", "MPI_Igather">(out.address, out.count, out.type, in.address,
                                                        in.count, in.type, root, comm.native());
           });
  add_both(table, BOTH("Gatherv", "Igatherv", SENT RECEIVED_UNEVENLY "int, MPI_Comm"),
           [](Operation& operation, Pointer sent, int sent_count, Handle sent_type, Pointer start,
              Pointer counts, Pointer places, Handle type, int root, Handle handle) {
             const Comm& comm = begin(operation, handle);
             const bool gathers = is_root(comm, root);
             const Data out = share(operation, gathers, sent, sent_count, sent_type, Use::read);
             const Shares in =
                 gathers ? uneven_shares(operation, comm, start, counts, places, type, gathering(sent))
                         : Shares{operation.no_buffer()};
             operation.run<"MPI_Gatherv", "MPI_Igatherv">(out.address, out.count, out.type, in.data.address,
                                                          in.counts, in.places, in.data.type, root,
                                                          comm.native());
           });
  add_both(table, BOTH("Allgather", "Iallgather", SENT RECEIVED "MPI_Comm"),
           [](Operation& operation, Pointer sent, int sent_count, Handle sent_type, Pointer start, int count,
              Handle type, Handle handle) {
             const Comm& comm = begin(operation, handle);
             const Data out = share(operation, true, sent, sent_count, sent_type, Use::read);
             const Data in = even_shares(operation, comm, start, count, type, sharing(sent));
             operation.run<"MPI_Allgather", "MPI_Iallgather">(out.address, out.count, out.type, in.address,
                                                              in.count, in.type, comm.native());
           });
  add_both(table, BOTH("Allgatherv", "Iallgatherv", SENT RECEIVED_UNEVENLY "MPI_Comm"),
           [](Operation& operation, Pointer sent, int sent_count, Handle sent_type, Pointer start,
              Pointer counts, Pointer places, Handle type, Handle handle) {
             const Comm& comm = begin(operation, handle);
             const Data out = share(operation, true, sent, sent_count, sent_type, Use::read);
             const Shares in = uneven_shares(operation, comm, start, counts, places, type, sharing(sent));
             operation.run<"MPI_Allgatherv", "MPI_Iallgatherv">(out.address, out.count, out.type,
                                                                in.data.address, in.counts, in.places,
                                                                in.data.type, comm.native());
           });
}

void add_scatters(Table& table) {
  add_both(table, BOTH("Scatter", "Iscatter", SENT RECEIVED "int, MPI_Comm"),
           [](Operation& operation, Pointer sent, int sent_count, Handle sent_type, Pointer start, int count,
              Handle type, int root, Handle handle) {
             const Comm& comm = begin(operation, handle);
             const bool scatters = is_root(comm, root);
             const Data out =
                 scatters ? even_shares(operation, comm, sent, sent_count, sent_type, scattering(start))
                          : operation.no_buffer();
             const Data in = share(operation, scatters, start, count, type, Use::write);
             require_equal_shares(comm, out, in);
             operation.run<"MPI_Scatter", "MPI_Iscatter">(out.address, out.count, out.type, in.address,
                                                          in.count, in.type, root, comm.native());
           });
  add_both(table, BOTH("Scatterv", "Iscatterv", SENT_UNEVENLY RECEIVED "int, MPI_Comm"),
           [](Operation& operation, Pointer sent, Pointer counts, Pointer places, Handle sent_type,
              Pointer start, int count, Handle type, int root, Handle handle) {
             const Comm& comm = begin(operation, handle);
             const bool scatters = is_root(comm, root);
             const Shares out =
                 scatters ? uneven_shares(operation, comm, sent, counts, places, sent_type, scattering(start))
                          : Shares{operation.no_buffer()};
             const Data in = share(operation, scatters, start, count, type, Use::write);
             operation.run<"MPI_Scatterv", "MPI_Iscatterv">(out.data.address, out.counts, out.places,
                                                            out.data.type, in.address, in.count, in.type,
                                                            root, comm.native());
           });
}

void add_exchanges(Table& table) {
  add_both(table, BOTH("Alltoall", "Ialltoall", SENT RECEIVED "MPI_Comm"),
           [](Operation& operation, Pointer sent, int sent_count, Handle sent_type, Pointer start, int count,
              Handle type, Handle handle) {
             const Comm& comm = begin(operation, handle);
             const Data out = is_in_place(sent)
                                  ? operation.no_buffer(in_place)
                                  : even_shares(operation, comm, sent, sent_count, sent_type, reading);
             const Data in = even_shares(operation, comm, start, count, type, exchanging(sent));
             require_equal_shares(comm, out, in);
             operation.run<"MPI_Alltoall", "MPI_Ialltoall">(out.address, out.count, out.type, in.address,
                                                            in.count, in.type, comm.native());
           });
  add_both(table, BOTH("Alltoallv", "Ialltoallv", SENT_UNEVENLY RECEIVED_UNEVENLY "MPI_Comm"),
           [](Operation& operation, Pointer sent, Pointer sent_counts, Pointer sent_places, Handle sent_type,
              Pointer start, Pointer counts, Pointer places, Handle type, Handle handle) {
             const Comm& comm = begin(operation, handle);
             const Shares out = is_in_place(sent) ? Shares{operation.no_buffer(in_place)}
                                                  : uneven_shares(operation, comm, sent, sent_counts,
                                                                  sent_places, sent_type, reading);
             const Shares in = uneven_shares(operation, comm, start, counts, places, type, exchanging(sent));
             operation.run<"MPI_Alltoallv", "MPI_Ialltoallv">(out.data.address, out.counts, out.places,
                                                              out.data.type, in.data.address, in.counts,
                                                              in.places, in.data.type, comm.native());
           });
}

}  // namespace

void add_collectives(Table& table) {
  add_both(table, BOTH("Barrier", "Ibarrier", "MPI_Comm"), [](Operation& operation, Handle comm) {
    operation.run<"MPI_Barrier", "MPI_Ibarrier">(operation.on(comm).native());
  });
  add_both(table, BOTH("Bcast", "Ibcast", RECEIVED "int, MPI_Comm"),
           [](Operation& operation, Pointer start, int count, Handle type, int root, Handle handle) {
             const Comm& comm = begin(operation, handle);
             const Data data =
                 operation.buffer(start, count, type, is_root(comm, root) ? Use::read : Use::write);
             operation.run<"MPI_Bcast", "MPI_Ibcast">(data.address, count, data.type, root, comm.native());
           });
  add_gathers(table);
  add_scatters(table);
  add_exchanges(table);
}

}  // namespace accsh::stdlib::mpi

// Cartesian grids of ranks.
#include <algorithm>

#include "stdlib/mpi/context.hpp"

namespace accsh::stdlib::mpi {
namespace {

struct Grid {
  Comm comm;
  int dimensions;

  /// Room for a number in each dimension, of which the script has asked for `wanted`.
  [[nodiscard]] std::vector<int> list() const {
    return std::vector<int>(static_cast<std::size_t>(dimensions) + 1);
  }
  [[nodiscard]] std::span<const int> first(const std::vector<int>& list, int wanted) const {
    return std::span(list).first(static_cast<std::size_t>(std::min(dimensions, Context::counted(wanted))));
  }
};

Grid grid_of(Context& mpi, Handle handle) {
  const Comm comm = mpi.comm(handle);
  if (mpi.ask<"MPI_Topo_test">(comm.native()) == undefined)
    Context::fail(err_topology, "is given a communicator that is no grid; pass one from MPI_Cart_create");
  return {comm, mpi.ask<"MPI_Cartdim_get">(comm.native())};
}

void create_grid(Context& mpi, const Comm& comm, const std::vector<int>& sizes,
                 const std::vector<int>& periods, int reorders, Pointer made) {
  double ranks = 1;
  for (const int size : sizes) {
    if (size < 1)
      Context::fail(err_dims,
                    fmt::format("is given a dimension of {} ranks; MPI_Dims_create can choose them", size));
    ranks *= size;
  }
  if (ranks > comm.size)
    Context::fail(err_arg, fmt::format("is asked for a grid of {} ranks, but the communicator has {}", ranks,
                                       comm.size));
  const auto dimensions = static_cast<int>(sizes.size());
  mpi.give_comm(
      made,
      mpi.ask<"MPI_Cart_create", void*>(comm.native(), dimensions, sizes.data(), periods.data(), reorders),
      comm);
}

void add_grid_constructors(Table& table) {
  add(table, "int MPI_Dims_create(int, int, int*);",
      [](Context& mpi, int ranks, int dimensions, Pointer size_list) {
        std::vector<int> sizes = mpi.list(size_list, dimensions);
        mpi.native<"MPI_Dims_create">(ranks, dimensions, sizes.data());
        mpi.give_list(size_list, sizes);
      });
  add(table, "int MPI_Cart_create(MPI_Comm, int, const int*, const int*, int, MPI_Comm*);",
      [](Context& mpi, Handle handle, int dimensions, Pointer sizes, Pointer periods, int reorders,
         Pointer made) {
        const Comm comm = mpi.comm(handle);
        create_grid(mpi, comm, mpi.list(sizes, dimensions), mpi.list(periods, dimensions), reorders, made);
      });
  add(table, "int MPI_Cart_sub(MPI_Comm, const int*, MPI_Comm*);",
      [](Context& mpi, Handle comm, Pointer kept, Pointer made) {
        const Grid grid = grid_of(mpi, comm);
        mpi.give_comm(
            made, mpi.ask<"MPI_Cart_sub", void*>(grid.comm.native(), mpi.list(kept, grid.dimensions).data()),
            grid.comm);
      });
}

void add_grid_queries(Table& table) {
  add(table, "int MPI_Topo_test(MPI_Comm, int*);", [](Context& mpi, Handle comm, Pointer kind) {
    mpi.give(kind, mpi.ask<"MPI_Topo_test">(mpi.comm(comm).native()));
  });
  add(table, "int MPI_Cartdim_get(MPI_Comm, int*);", [](Context& mpi, Handle comm, Pointer dimensions) {
    mpi.give(dimensions, grid_of(mpi, comm).dimensions);
  });
  add(table, "int MPI_Cart_get(MPI_Comm, int, int*, int*, int*);",
      [](Context& mpi, Handle comm, int wanted, Pointer size_list, Pointer period_list, Pointer place_list) {
        const Grid grid = grid_of(mpi, comm);
        std::vector<int> sizes = grid.list(), periods = grid.list(), place = grid.list();
        mpi.native<"MPI_Cart_get">(grid.comm.native(), grid.dimensions, sizes.data(), periods.data(),
                                   place.data());
        mpi.give_list(size_list, grid.first(sizes, wanted));
        mpi.give_list(period_list, grid.first(periods, wanted));
        mpi.give_list(place_list, grid.first(place, wanted));
      });
  add(table, "int MPI_Cart_coords(MPI_Comm, int, int, int*);",
      [](Context& mpi, Handle comm, int rank, int wanted, Pointer place_list) {
        const Grid grid = grid_of(mpi, comm);
        Context::require_rank(grid.comm, rank, "rank");
        std::vector<int> place = grid.list();
        mpi.native<"MPI_Cart_coords">(grid.comm.native(), rank, grid.dimensions, place.data());
        mpi.give_list(place_list, grid.first(place, wanted));
      });
  add(table, "int MPI_Cart_rank(MPI_Comm, const int*, int*);",
      [](Context& mpi, Handle comm, Pointer place, Pointer rank) {
        const Grid grid = grid_of(mpi, comm);
        mpi.give(rank, mpi.ask<"MPI_Cart_rank">(grid.comm.native(), mpi.list(place, grid.dimensions).data()));
      });
  add(table, "int MPI_Cart_shift(MPI_Comm, int, int, int*, int*);",
      [](Context& mpi, Handle comm, int direction, int distance, Pointer source, Pointer destination) {
        const Grid grid = grid_of(mpi, comm);
        if (direction < 0 || direction >= grid.dimensions) {
          Context::fail(err_dims,
                        fmt::format("is given the direction {}, but the grid has the dimensions 0 to {}",
                                    direction, grid.dimensions - 1));
        }
        int from = 0;
        mpi.give(destination, mpi.ask<"MPI_Cart_shift">(grid.comm.native(), direction, distance, &from));
        mpi.give(source, from);
      });
}

}  // namespace

void add_grids(Table& table) {
  add_grid_constructors(table);
  add_grid_queries(table);
}

}  // namespace accsh::stdlib::mpi

// Groups of ranks.
#include <algorithm>
#include <array>
#include <type_traits>

#include "stdlib/mpi/context.hpp"

namespace accsh::stdlib::mpi {
namespace {

void give_group(Context& mpi, Pointer to, void* made) {
  const bool is_empty = made == mpi.job.groups.find(group_empty)->get();
  mpi.give(to, is_empty ? group_empty : mpi.job.groups.add(owned<"MPI_Group_free">(made)));
}

template <Name Function>
void add_set_operation(Table& table, std::string_view prototype) {
  add(table, prototype, [](Context& mpi, Handle one, Handle other, Pointer made) {
    give_group(mpi, made, mpi.ask<Function, void*>(mpi.group(one).get(), mpi.group(other).get()));
  });
}

void require_member(int rank, int size) {
  if (rank < 0 || rank >= size)
    Context::fail(err_rank, fmt::format("is given the rank {}, but the group has {} members", rank, size));
}

/// The library counts on ranks that differ, and overruns its own lists if they do not.
void require_distinct(std::vector<int> ranks) {
  std::ranges::sort(ranks);
  if (const auto twice = std::ranges::adjacent_find(ranks); twice != ranks.end())
    Context::fail(err_rank, fmt::format("is given the rank {} twice; name each once", *twice));
}

/// `Entry` is a rank, or a range of them, which the library checks itself.
template <Name Function, typename Entry>
void add_selection(Table& table, std::string_view prototype) {
  add(table, prototype, [](Context& mpi, Handle handle, int count, Pointer entries, Pointer made) {
    const Object group = mpi.group(handle);
    std::vector<Entry> list = mpi.list<Entry>(entries, count);
    if constexpr (std::is_same_v<Entry, int>) {
      const int size = mpi.ask<"MPI_Group_size">(group.get());
      for (const int rank : list) require_member(rank, size);
      require_distinct(list);
    }
    list.emplace_back();  // The library refuses a null pointer, even for no entries.
    give_group(mpi, made, mpi.ask<Function, void*>(group.get(), count, list.data()));
  });
}

}  // namespace

void add_groups(Table& table) {
  add(table, "int MPI_Comm_group(MPI_Comm, MPI_Group*);", [](Context& mpi, Handle comm, Pointer made) {
    give_group(mpi, made, mpi.ask<"MPI_Comm_group", void*>(mpi.comm(comm).native()));
  });
  add(table, "int MPI_Group_size(MPI_Group, int*);", [](Context& mpi, Handle group, Pointer size) {
    mpi.give(size, mpi.ask<"MPI_Group_size">(mpi.group(group).get()));
  });
  add(table, "int MPI_Group_rank(MPI_Group, int*);", [](Context& mpi, Handle group, Pointer rank) {
    mpi.give(rank, mpi.ask<"MPI_Group_rank">(mpi.group(group).get()));
  });
  add(table, "int MPI_Group_compare(MPI_Group, MPI_Group, int*);",
      [](Context& mpi, Handle one, Handle other, Pointer result) {
        mpi.give(result, mpi.ask<"MPI_Group_compare">(mpi.group(one).get(), mpi.group(other).get()));
      });
  add(table, "int MPI_Group_translate_ranks(MPI_Group, int, const int*, MPI_Group, int*);",
      [](Context& mpi, Handle from, int count, Pointer rank_list, Handle to, Pointer result) {
        const Object source = mpi.group(from);
        const int size = mpi.ask<"MPI_Group_size">(source.get());
        const std::vector<int> ranks = mpi.list(rank_list, count);
        for (const int rank : ranks) {
          if (rank != proc_null) require_member(rank, size);
        }
        std::vector<int> translated(ranks.size());
        mpi.native<"MPI_Group_translate_ranks">(source.get(), count, ranks.data(), mpi.group(to).get(),
                                                translated.data());
        mpi.give_list(result, translated);
      });
  add_set_operation<"MPI_Group_union">(table, "int MPI_Group_union(MPI_Group, MPI_Group, MPI_Group*);");
  add_set_operation<"MPI_Group_intersection">(
      table, "int MPI_Group_intersection(MPI_Group, MPI_Group, MPI_Group*);");
  add_set_operation<"MPI_Group_difference">(table,
                                            "int MPI_Group_difference(MPI_Group, MPI_Group, MPI_Group*);");
  using Range = std::array<int, 3>;
  add_selection<"MPI_Group_incl", int>(table, "int MPI_Group_incl(MPI_Group, int, const int*, MPI_Group*);");
  add_selection<"MPI_Group_excl", int>(table, "int MPI_Group_excl(MPI_Group, int, const int*, MPI_Group*);");
  add_selection<"MPI_Group_range_incl", Range>(
      table, "int MPI_Group_range_incl(MPI_Group, int, int[][3], MPI_Group*);");
  add_selection<"MPI_Group_range_excl", Range>(
      table, "int MPI_Group_range_excl(MPI_Group, int, int[][3], MPI_Group*);");
  add(table, "int MPI_Group_free(MPI_Group*);", [](Context& mpi, Pointer group) {
    // A program cannot know which of the groups that it has made came out empty.
    if (load<Address>(mpi.call, group) == group_empty) return mpi.give(group, mpi.job.groups.null);
    mpi.release(mpi.job.groups, group);
  });
}

}  // namespace accsh::stdlib::mpi

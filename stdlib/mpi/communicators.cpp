// Communicators and groups.
#include <array>

#include "stdlib/mpi/context.hpp"
#include "stdlib/state.hpp"

namespace accsh::stdlib::mpi {
namespace {

constexpr std::size_t longest_name = 64;
constexpr int last_predefined_key = 6;  // MPI_UNIVERSE_SIZE. Each of them has an int.

Object group_of(Context& mpi, Handle handle) { return mpi.find(mpi.job.groups, handle.address); }

void give_group(Context& mpi, Pointer to, void* made) {
  const bool is_empty = made == mpi.job.groups.find(group_empty)->get();
  mpi.give(to, is_empty ? group_empty : mpi.job.groups.add(owned<"MPI_Group_free">(made)));
}

void add_queries(Table& table) {
  add(table, "int MPI_Comm_rank(MPI_Comm, int*);",
      [](Context& mpi, Handle comm, Pointer rank) { mpi.give(rank, mpi.comm(comm).rank); });
  add(table, "int MPI_Comm_size(MPI_Comm, int*);",
      [](Context& mpi, Handle comm, Pointer size) { mpi.give(size, mpi.comm(comm).size); });
  add(table, "int MPI_Comm_compare(MPI_Comm, MPI_Comm, int*);",
      [](Context& mpi, Handle one, Handle other, Pointer result) {
        mpi.give(result, mpi.ask<"MPI_Comm_compare">(mpi.comm(one).native(), mpi.comm(other).native()));
      });
  add(table, "int MPI_Comm_set_name(MPI_Comm, const char*);", [](Context& mpi, Handle comm, Pointer name) {
    mpi.native<"MPI_Comm_set_name">(mpi.comm(comm).native(), copy_of_string(mpi.call, name).c_str());
  });
  add(table, "int MPI_Comm_get_name(MPI_Comm, char*, int*);",
      [](Context& mpi, Handle comm, Pointer name, Pointer length) {
        NativeText text{};
        mpi.ask<"MPI_Comm_get_name">(mpi.comm(comm).native(), text.data());
        give_text(mpi.call, name, length, text.data(), longest_name);
      });
  add(table, "int MPI_Comm_get_attr(MPI_Comm, int, void*, int*);",
      [](Context& mpi, Handle comm, int key, Pointer value, Pointer flag) {
        if (key < 0 || key > last_predefined_key)
          Context::fail(err_arg,
                        fmt::format("is given the key {}; pass a predefined one, such as MPI_TAG_UB", key));
        const int* native = nullptr;
        const int is_set = mpi.ask<"MPI_Comm_get_attr">(mpi.comm(comm).native(), key, &native);
        mpi.give(flag, is_set);
        if (is_set == 0) return;
        const Pointer copy =
            state_of(mpi.call).static_object(fmt::format("MPI attribute {}", key), sizeof(int));
        mpi.give(copy, *native);
        store_pointer(mpi.call, value, copy);
      });
}

void add_constructors(Table& table) {
  add(table, "int MPI_Comm_dup(MPI_Comm, MPI_Comm*);", [](Context& mpi, Handle handle, Pointer made) {
    const Comm comm = mpi.comm(handle);
    mpi.give_comm(made, mpi.ask<"MPI_Comm_dup", void*>(comm.native()), comm);
  });
  add(table, "int MPI_Comm_split(MPI_Comm, int, int, MPI_Comm*);",
      [](Context& mpi, Handle handle, int colour, int key, Pointer made) {
        const Comm comm = mpi.comm(handle);
        mpi.give_comm(made, mpi.ask<"MPI_Comm_split", void*>(comm.native(), colour, key), comm);
      });
  add(table, "int MPI_Comm_split_type(MPI_Comm, int, int, MPI_Info, MPI_Comm*);",
      [](Context& mpi, Handle handle, int type, int key, Handle info, Pointer made) {
        const Comm comm = mpi.comm(handle);
        const Object hints = info.address == mpi.job.infos.null ? predefined("ompi_mpi_info_null")
                                                                : mpi.find(mpi.job.infos, info.address);
        mpi.give_comm(made, mpi.ask<"MPI_Comm_split_type", void*>(comm.native(), type, key, hints.get()),
                      comm);
      });
  add(table, "int MPI_Comm_create(MPI_Comm, MPI_Group, MPI_Comm*);",
      [](Context& mpi, Handle handle, Handle group, Pointer made) {
        const Comm comm = mpi.comm(handle);
        mpi.give_comm(made, mpi.ask<"MPI_Comm_create", void*>(comm.native(), group_of(mpi, group).get()),
                      comm);
      });
  add(table, "int MPI_Comm_create_group(MPI_Comm, MPI_Group, int, MPI_Comm*);",
      [](Context& mpi, Handle handle, Handle group, int tag, Pointer made) {
        const Comm comm = mpi.comm(handle);
        mpi.give_comm(made,
                      mpi.ask<"MPI_Comm_create_group", void*>(comm.native(), group_of(mpi, group).get(), tag),
                      comm);
      });
  add(table, "int MPI_Comm_free(MPI_Comm*);",
      [](Context& mpi, Pointer comm) { mpi.release(mpi.job.comms, comm); });
}

template <Name Function>
void add_set_operation(Table& table, std::string_view prototype) {
  add(table, prototype, [](Context& mpi, Handle one, Handle other, Pointer made) {
    give_group(mpi, made, mpi.ask<Function, void*>(group_of(mpi, one).get(), group_of(mpi, other).get()));
  });
}

/// `Entry` is a rank, or a range of them.
template <Name Function, typename Entry>
void add_selection(Table& table, std::string_view prototype) {
  add(table, prototype, [](Context& mpi, Handle group, int count, Pointer entries, Pointer made) {
    std::vector<Entry> list = mpi.list<Entry>(entries, count);
    list.emplace_back();  // The library refuses a null pointer, even for no entries.
    give_group(mpi, made, mpi.ask<Function, void*>(group_of(mpi, group).get(), count, list.data()));
  });
}

void add_groups(Table& table) {
  add(table, "int MPI_Comm_group(MPI_Comm, MPI_Group*);", [](Context& mpi, Handle comm, Pointer made) {
    give_group(mpi, made, mpi.ask<"MPI_Comm_group", void*>(mpi.comm(comm).native()));
  });
  add(table, "int MPI_Group_size(MPI_Group, int*);", [](Context& mpi, Handle group, Pointer size) {
    mpi.give(size, mpi.ask<"MPI_Group_size">(group_of(mpi, group).get()));
  });
  add(table, "int MPI_Group_rank(MPI_Group, int*);", [](Context& mpi, Handle group, Pointer rank) {
    mpi.give(rank, mpi.ask<"MPI_Group_rank">(group_of(mpi, group).get()));
  });
  add(table, "int MPI_Group_compare(MPI_Group, MPI_Group, int*);",
      [](Context& mpi, Handle one, Handle other, Pointer result) {
        mpi.give(result, mpi.ask<"MPI_Group_compare">(group_of(mpi, one).get(), group_of(mpi, other).get()));
      });
  add(table, "int MPI_Group_translate_ranks(MPI_Group, int, const int*, MPI_Group, int*);",
      [](Context& mpi, Handle from, int count, Pointer rank_list, Handle to, Pointer result) {
        const Object source = group_of(mpi, from);
        const int size = mpi.ask<"MPI_Group_size">(source.get());
        const std::vector<int> ranks = mpi.list(rank_list, count);
        for (const int rank : ranks) {
          if (rank != proc_null && (rank < 0 || rank >= size))
            Context::fail(err_rank,
                          fmt::format("is given the rank {}, but the group has {} members", rank, size));
        }
        std::vector<int> translated(ranks.size());
        mpi.native<"MPI_Group_translate_ranks">(source.get(), count, ranks.data(), group_of(mpi, to).get(),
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

void add_infos(Table& table) {
  add(table, "int MPI_Info_create(MPI_Info*);", [](Context& mpi, Pointer made) {
    mpi.give(made, mpi.job.infos.add(owned<"MPI_Info_free">(mpi.ask<"MPI_Info_create", void*>())));
  });
  add(table, "int MPI_Info_set(MPI_Info, const char*, const char*);",
      [](Context& mpi, Handle info, Pointer key, Pointer value) {
        mpi.native<"MPI_Info_set">(Object(mpi.find(mpi.job.infos, info.address)).get(),
                                   copy_of_string(mpi.call, key).c_str(),
                                   copy_of_string(mpi.call, value).c_str());
      });
  add(table, "int MPI_Info_free(MPI_Info*);",
      [](Context& mpi, Pointer info) { mpi.release(mpi.job.infos, info); });
}

}  // namespace

void add_communicators(Table& table) {
  add_queries(table);
  add_constructors(table);
  add_groups(table);
  add_infos(table);
}

}  // namespace accsh::stdlib::mpi

// Communicators, and the hints for making them.
#include "stdlib/mpi/context.hpp"
#include "stdlib/state.hpp"

namespace accsh::stdlib::mpi {
namespace {

constexpr std::size_t longest_name = 64;
constexpr int last_predefined_key = 6;  // MPI_UNIVERSE_SIZE. Each of them has an int.

/// The library does not ask whether the members of a new communicator are those of its parent.
Object subgroup_of(Context& mpi, const Comm& comm, Handle handle) {
  Object group = mpi.group(handle);
  const Object all = owned<"MPI_Group_free">(mpi.ask<"MPI_Comm_group", void*>(comm.native()));
  const Object others =
      owned<"MPI_Group_free">(mpi.ask<"MPI_Group_difference", void*>(group.get(), all.get()));
  if (const int count = mpi.ask<"MPI_Group_size">(others.get()); count != 0) {
    Context::fail(err_group, fmt::format("is given a group with members outside the communicator ({} of "
                                         "them); make it from the communicator's own group",
                                         count));
  }
  return group;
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
        mpi.give_comm(made,
                      mpi.ask<"MPI_Comm_create", void*>(comm.native(), subgroup_of(mpi, comm, group).get()),
                      comm);
      });
  add(table, "int MPI_Comm_create_group(MPI_Comm, MPI_Group, int, MPI_Comm*);",
      [](Context& mpi, Handle handle, Handle group, int tag, Pointer made) {
        const Comm comm = mpi.comm(handle);
        mpi.give_comm(
            made,
            mpi.ask<"MPI_Comm_create_group", void*>(comm.native(), subgroup_of(mpi, comm, group).get(), tag),
            comm);
      });
  add(table, "int MPI_Comm_free(MPI_Comm*);",
      [](Context& mpi, Pointer comm) { mpi.release(mpi.job.comms, comm); });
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
  add_infos(table);
}

}  // namespace accsh::stdlib::mpi

// Derived datatypes. Each constructor describes its parts to accsh as well as to the library.
#include <type_traits>
#include <utility>

#include "stdlib/mpi/context.hpp"

namespace accsh::stdlib::mpi {
namespace {

using Aint = std::int64_t;

Layout checked_layout(std::vector<Part> parts) {
  for (const Part& part : parts) {
    const int length = Context::counted(part.length), repeats = Context::counted(part.repeats);
    // Open MPI takes that step for "none given", and would go forwards, out of the bounds that are checked.
    if ((repeats > 1 && part.stride == -1) || (length > 1 && part.type->extent == -1)) {
      Context::fail(
          err_arg,
          "is given a stride of -1 byte, which Open MPI gets wrong; list the places for MPI_Type_indexed",
          Kind::unsupported);
    }
  }
  std::optional<Layout> layout = lay_out(std::move(parts));
  if (!layout)
    Context::fail(err_arg,
                  "would make a datatype that no object can hold; check its counts and displacements");
  return std::move(*layout);
}

/// Gives the script the datatype that the library's `Constructor` makes of `arguments`.
template <Name Constructor, typename... Arguments>
void construct(Context& mpi, Pointer handle, Layout layout, Arguments... arguments) {
  layout.native = owned<"MPI_Type_free">(mpi.ask<Constructor, void*>(arguments...));
  Aint lower_bound = 0;
  layout.extent = mpi.ask<"MPI_Type_get_extent", Aint>(layout.native.get(), &lower_bound);
  mpi.give(handle, mpi.job.datatypes.add({std::make_shared<const Layout>(std::move(layout))}));
}

/// Blocks at displacements, which count bytes if they are `Aint` and elements if they are `int`.
template <typename Displacement>
Layout blocks_at(const std::vector<Displacement>& displacements, const std::vector<int>& lengths,
                 const std::vector<Type>& types) {
  constexpr bool is_in_bytes = std::is_same_v<Displacement, Aint>;
  std::vector<Part> parts;
  parts.reserve(lengths.size());
  for (std::size_t index = 0; index < lengths.size(); ++index)
    parts.push_back({types[index], Wide{displacements[index]} * (is_in_bytes ? 1 : types[index]->extent),
                     lengths[index]});
  Layout layout = checked_layout(std::move(parts));
  layout.is_placed_by_address = is_in_bytes;
  return layout;
}

template <Name Constructor, typename Displacement>
void add_indexed(Table& table, std::string_view prototype) {
  add(table, prototype,
      [](Context& mpi, int count, Pointer length_list, Pointer place_list, Handle old, Pointer made) {
        const Type type = mpi.type(old.address);
        const auto lengths = mpi.list(length_list, count);
        const auto places = mpi.list<Displacement>(place_list, count);
        construct<Constructor>(mpi, made, blocks_at(places, lengths, std::vector(lengths.size(), type)),
                               count, lengths.data(), places.data(), type->native.get());
      });
}

template <Name Constructor, typename Displacement>
void add_indexed_block(Table& table, std::string_view prototype) {
  add(table, prototype,
      [](Context& mpi, int count, int length, Pointer place_list, Handle old, Pointer made) {
        const Type type = mpi.type(old.address);
        const auto places = mpi.list<Displacement>(place_list, count);
        construct<Constructor>(
            mpi, made,
            blocks_at(places, std::vector(places.size(), length), std::vector(places.size(), type)), count,
            length, places.data(), type->native.get());
      });
}

void create_struct(Context& mpi, int count, Pointer length_list, Pointer place_list, Pointer type_list,
                   Pointer made) {
  const auto lengths = mpi.list(length_list, count);
  const auto places = mpi.list<Aint>(place_list, count);
  std::vector<Type> types;
  std::vector<void*> natives;
  for (const Address handle : mpi.list<Address>(type_list, count))
    natives.push_back(types.emplace_back(mpi.type(handle))->native.get());
  construct<"MPI_Type_create_struct">(mpi, made, blocks_at(places, lengths, types), count, lengths.data(),
                                      places.data(), natives.data());
}

/// Builds it up from the dimension whose elements are neighbours.
Layout subarray_of(Type type, const std::vector<int>& sizes, const std::vector<int>& lengths,
                   const std::vector<int>& starts, bool is_in_c_order) {
  for (std::size_t step = 0; step < sizes.size(); ++step) {
    const std::size_t axis = is_in_c_order ? sizes.size() - 1 - step : step;
    if (starts[axis] < 0 || lengths[axis] < 1 || std::int64_t{starts[axis]} + lengths[axis] > sizes[axis]) {
      Context::fail(err_arg, fmt::format("is given {} elements from {} on in dimension {}, which has {}",
                                         lengths[axis], starts[axis], axis, sizes[axis]));
    }
    checked_layout({{type, 0, sizes[axis]}});  // The whole array must fit too.
    Layout rows = checked_layout({{type, Wide{starts[axis]} * type->extent, lengths[axis]}});
    rows.extent = sizes[axis] * type->extent;
    type = std::make_shared<const Layout>(std::move(rows));
  }
  return *type;
}

void add_type_constructors(Table& table) {
  add(table, "int MPI_Type_contiguous(int, MPI_Datatype, MPI_Datatype*);",
      [](Context& mpi, int count, Handle old, Pointer made) {
        const Type type = mpi.type(old.address);
        construct<"MPI_Type_contiguous">(mpi, made, checked_layout({{type, 0, count}}), count,
                                         type->native.get());
      });
  add(table, "int MPI_Type_vector(int, int, int, MPI_Datatype, MPI_Datatype*);",
      [](Context& mpi, int count, int length, int stride, Handle old, Pointer made) {
        const Type type = mpi.type(old.address);
        construct<"MPI_Type_vector">(mpi, made,
                                     checked_layout({{type, 0, length, count, Wide{stride} * type->extent}}),
                                     count, length, stride, type->native.get());
      });
  add(table, "int MPI_Type_create_hvector(int, int, MPI_Aint, MPI_Datatype, MPI_Datatype*);",
      [](Context& mpi, int count, int length, Aint stride, Handle old, Pointer made) {
        const Type type = mpi.type(old.address);
        construct<"MPI_Type_create_hvector">(mpi, made, checked_layout({{type, 0, length, count, stride}}),
                                             count, length, stride, type->native.get());
      });
  add_indexed<"MPI_Type_indexed", int>(
      table, "int MPI_Type_indexed(int, const int*, const int*, MPI_Datatype, MPI_Datatype*);");
  add_indexed<"MPI_Type_create_hindexed", Aint>(
      table, "int MPI_Type_create_hindexed(int, const int*, const MPI_Aint*, MPI_Datatype, MPI_Datatype*);");
  add_indexed_block<"MPI_Type_create_indexed_block", int>(
      table, "int MPI_Type_create_indexed_block(int, int, const int*, MPI_Datatype, MPI_Datatype*);");
  add_indexed_block<"MPI_Type_create_hindexed_block", Aint>(
      table, "int MPI_Type_create_hindexed_block(int, int, const MPI_Aint*, MPI_Datatype, MPI_Datatype*);");
  add(table,
      "int MPI_Type_create_struct(int, const int*, const MPI_Aint*, const MPI_Datatype*, MPI_Datatype*);",
      [](Context& mpi, int count, Pointer lengths, Pointer places, Pointer types, Pointer made) {
        create_struct(mpi, count, lengths, places, types, made);
      });
  add(table,
      "int MPI_Type_create_subarray(int, const int*, const int*, const int*, int, MPI_Datatype, "
      "MPI_Datatype*);",
      [](Context& mpi, int count, Pointer size_list, Pointer length_list, Pointer start_list, int order,
         Handle old, Pointer made) {
        if (count == 0) Context::fail(err_arg, "is given no dimensions");
        const Type type = mpi.type(old.address);
        const auto sizes = mpi.list(size_list, count), lengths = mpi.list(length_list, count),
                   starts = mpi.list(start_list, count);
        construct<"MPI_Type_create_subarray">(
            mpi, made, subarray_of(type, sizes, lengths, starts, order == 0), count, sizes.data(),
            lengths.data(), starts.data(), order, type->native.get());
      });
  add(table, "int MPI_Type_create_resized(MPI_Datatype, MPI_Aint, MPI_Aint, MPI_Datatype*);",
      [](Context& mpi, Handle old, Aint lower_bound, Aint extent, Pointer made) {
        const Type type = mpi.type(old.address);
        construct<"MPI_Type_create_resized">(mpi, made, *type, type->native.get(), lower_bound, extent);
      });
  add(table, "int MPI_Type_dup(MPI_Datatype, MPI_Datatype*);", [](Context& mpi, Handle old, Pointer made) {
    mpi.give(made, mpi.job.datatypes.add(mpi.find(mpi.job.datatypes, old.address)));
  });
  add(table, "int MPI_Type_commit(MPI_Datatype*);", [](Context& mpi, Pointer cell) {
    const auto handle = load<Address>(mpi.call, cell);
    const Type type = mpi.type(handle);
    void* native = type->native.get();
    mpi.native<"MPI_Type_commit">(&native);
    mpi.find(mpi.job.datatypes, handle).is_committed = true;
  });
  add(table, "int MPI_Type_free(MPI_Datatype*);",
      [](Context& mpi, Pointer type) { mpi.release(mpi.job.datatypes, type); });
}

template <Name Function>
void add_extent(Table& table, std::string_view prototype) {
  add(table, prototype, [](Context& mpi, Handle type, Pointer lower_bound, Pointer extent) {
    Aint bound = 0;
    mpi.give(extent, mpi.ask<Function, Aint>(mpi.type(type.address)->native.get(), &bound));
    mpi.give(lower_bound, bound);
  });
}

void add_type_queries(Table& table) {
  add(table, "int MPI_Type_size(MPI_Datatype, int*);", [](Context& mpi, Handle type, Pointer size) {
    mpi.give(size, mpi.ask<"MPI_Type_size">(mpi.type(type.address)->native.get()));
  });
  add_extent<"MPI_Type_get_extent">(table, "int MPI_Type_get_extent(MPI_Datatype, MPI_Aint*, MPI_Aint*);");
  add_extent<"MPI_Type_get_true_extent">(table,
                                         "int MPI_Type_get_true_extent(MPI_Datatype, MPI_Aint*, MPI_Aint*);");
  table.host("int MPI_Get_address(const void*, MPI_Aint*);", [](Call& call, Pointer place, Pointer address) {
    store(call, address, place.address);
    return 0;
  });
  table.define("MPI_Aint MPI_Aint_add(MPI_Aint base, MPI_Aint offset) { return base + offset; }");
  table.define("MPI_Aint MPI_Aint_diff(MPI_Aint one, MPI_Aint other) { return one - other; }");
}

/// The names of MPI-1, which courses still teach.
void add_old_names(Table& table) {
  table.define("int MPI_Address(void* place, MPI_Aint* address) { return MPI_Get_address(place, address); }");
  table.define(R"(int MPI_Type_extent(MPI_Datatype type, MPI_Aint* extent) {
    MPI_Aint lower_bound;
    return MPI_Type_get_extent(type, &lower_bound, extent);
  })");
  table.define(
      R"(int MPI_Type_hvector(int count, int length, MPI_Aint stride, MPI_Datatype old, MPI_Datatype* made) {
    return MPI_Type_create_hvector(count, length, stride, old, made);
  })");
  table.define(
      R"(int MPI_Type_struct(int count, int* lengths, MPI_Aint* places, MPI_Datatype* types, MPI_Datatype* made) {
    return MPI_Type_create_struct(count, lengths, places, types, made);
  })");
}

}  // namespace

void add_datatypes(Table& table) {
  add_type_constructors(table);
  add_type_queries(table);
  add_old_names(table);
}

}  // namespace accsh::stdlib::mpi

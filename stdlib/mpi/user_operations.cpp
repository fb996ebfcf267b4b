// The operations that a script defines for reductions.
#include <algorithm>
#include <array>
#include <utility>

#include "stdlib/mpi/context.hpp"

namespace accsh::stdlib::mpi {
namespace {

/// A copy, for a script function, of `count` elements that lie in the library's memory.
Pointer copy_for_script(Context& mpi, const Layout& type, int count, const char* from) {
  Span span = type.span.repeated(count, type.extent);
  span.cover({0, Wide{count} * type.extent});  // It may assign whole structs, with their padding.
  const auto bytes = static_cast<std::uint64_t>(span.high - span.low);
  const Pointer object = mpi.call.thread->locals.allocate(bytes, 16, nullptr);
  char* start = writable(mpi.call, object, bytes) - static_cast<std::int64_t>(span.low);
  for_each_run(type, 0, count, [&](std::int64_t offset, std::int64_t size) {
    std::copy_n(from + offset, size, start + offset);
  });
  return {reinterpret_cast<Address>(start), object.bounds};
}

void combine(Context& mpi, std::size_t reducer, const char* in, char* in_out, int count, void* native_type) {
  const std::scoped_lock lock(mpi.job.mutex);
  const auto [handle, layout] = mpi.job.reduced_types.at(native_type);
  const Type type(layout);
  runtime::Locals& locals = mpi.call.thread->locals;
  const std::size_t mark = locals.mark();
  const Pointer second = copy_for_script(mpi, *type, count, in_out);
  mpi.call_function(mpi.job.reducers[reducer], {copy_for_script(mpi, *type, count, in), second,
                                                mpi.local_with(count), mpi.local_with(handle)});
  const auto* result = reinterpret_cast<const char*>(second.address);
  for_each_run(*type, 0, count, [&](std::int64_t offset, std::int64_t size) {
    std::copy_n(result + offset, size, in_out + offset);
  });
  locals.release(mark);
}

void combine_for_library(std::size_t reducer, const char* in, char* in_out, int count, void* type) noexcept {
  Context& mpi = *Context::current();
  try {
    if (!mpi.callback_failure) combine(mpi, reducer, in, in_out, count, type);
  } catch (...) {
    mpi.callback_failure = std::current_exception();
  }
}

/// The library tells a callback nothing of its operation, so each script function needs one of its own.
template <std::size_t... Reducer>
constexpr auto make_callbacks(std::index_sequence<Reducer...> /*numbers*/) {
  return std::array{+[](const char* in, char* in_out, const int* count, void* const* type) {
    combine_for_library(Reducer, in, in_out, *count, *type);
  }...};
}
constexpr auto callbacks = make_callbacks(std::make_index_sequence<64>());

void create_op(Context& mpi, Pointer function, int commutes, Pointer handle) {
  std::vector<Address>& reducers = mpi.job.reducers;
  const auto number =
      static_cast<std::size_t>(std::ranges::find(reducers, function.address) - reducers.begin());
  if (number == callbacks.size()) {
    throw Fault(Kind::limit, mpi.call.site->where,
                "a program can make operations of at most {} different functions", callbacks.size());
  }
  if (number == reducers.size()) reducers.push_back(mpi.keep_function(function));
  mpi.give(handle, mpi.job.ops.add(
                       owned<"MPI_Op_free">(mpi.ask<"MPI_Op_create", void*>(callbacks[number], commutes))));
}

}  // namespace

void add_user_operations(Table& table) {
  add(table, "int MPI_Op_create(MPI_User_function*, int, MPI_Op*);",
      [](Context& mpi, Pointer function, int commutes, Pointer op) {
        create_op(mpi, function, commutes, op);
      });
  add(table, "int MPI_Op_free(MPI_Op*);", [](Context& mpi, Pointer op) { mpi.release(mpi.job.ops, op); });
}

}  // namespace accsh::stdlib::mpi

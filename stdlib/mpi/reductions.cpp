// The collectives that combine data, and the operations that a script defines for them.
#include <algorithm>
#include <array>
#include <utility>

#include "stdlib/mpi/operation.hpp"

namespace accsh::stdlib::mpi {
namespace {

// The script's operations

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
  const Address handle = mpi.job.datatypes.search(
      [&](const Datatype& each) { return each.layout->native.get() == native_type; });
  const Type type = mpi.type(handle);
  runtime::Thread& thread = *mpi.call.thread;
  const std::size_t mark = thread.locals.mark();
  const std::array<runtime::Value, 4> arguments{
      {{.pointer = copy_for_script(mpi, *type, count, in)},
       {.pointer = copy_for_script(mpi, *type, count, in_out)},
       {.pointer = thread.locals.allocate(sizeof count, 16, nullptr)},
       {.pointer = thread.locals.allocate(sizeof handle, 16, nullptr)}}};
  mpi.give(arguments[2].pointer, count);
  mpi.give(arguments[3].pointer, handle);
  runtime::Value unused{};
  thread.call_pointer(mpi.job.reducers[reducer], {Scalar::none, std::vector(arguments.size(), Scalar::ptr)},
                      arguments.data(), unused, *mpi.call.site);
  const auto* result = reinterpret_cast<const char*>(arguments[1].pointer.address);
  for_each_run(*type, 0, count, [&](std::int64_t offset, std::int64_t size) {
    std::copy_n(result + offset, size, in_out + offset);
  });
  thread.locals.release(mark);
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

// The collectives

/// The arguments that all reductions have. They are always staged, as the library combines on the host.
class Reduction {
 public:
  Reduction(Operation& operation, Pointer sent, Pointer received, Handle type, Handle op)
      : operation_(operation),
        sent_(sent),
        received_(received),
        type_(operation.mpi.committed_type(type.address)),
        op_(operation.mpi.find(operation.mpi.job.ops, op.address)) {
    // A script's own operation may leave some members alone.
    if (operation.mpi.job.ops.is_predefined(op.address))
      operation.set_handling({.reading = runtime::Monitor::Reading::uses});
  }

  /// This rank puts in `inputs` elements, and gets `results`.
  void open(std::int64_t inputs, std::int64_t results) {
    if (is_in_place(sent_)) {
      sent = reinterpret_cast<void*>(in_place);
      received = buffer(received_, {{0, results, Use::update}, {results, inputs - results, Use::read}});
    } else {
      sent = buffer(sent_, {{0, inputs, Use::read}});
      received = results != 0 || inputs == 0 ? buffer(received_, {{0, results, Use::write}}) : nullptr;
    }
  }

  [[nodiscard]] void* type() const { return type_->native.get(); }
  [[nodiscard]] void* op() const { return op_.get(); }

  void* sent = nullptr;
  void* received = nullptr;

 private:
  void* buffer(Pointer start, std::initializer_list<Block> blocks) {
    return operation_.buffer(start, 0, type_, {blocks.begin(), blocks.size()}).address;
  }

  Operation& operation_;
  Pointer sent_, received_;
  Type type_;
  Object op_;
};

/// One that gives each rank from `FirstWithResult` on as many elements as it puts in.
template <Name Blocking, Name Immediate, int FirstWithResult = 0>
void add_elementwise(Table& table, std::string_view blocking, std::string_view immediate) {
  add_both(table, blocking, immediate,
           [](Operation& operation, Pointer sent, Pointer received, int count, Handle type, Handle op,
              Handle handle) {
             const Comm& comm = operation.on(handle);
             Reduction data(operation, sent, received, type, op);
             data.open(Context::counted(count), comm.rank >= FirstWithResult ? count : 0);
             operation.run<Blocking, Immediate>(data.sent, data.received, count, data.type(), data.op(),
                                                comm.native());
           });
}

#define BOTH(name, immediate, count, last)                                            \
  "int MPI_" name "(const void*, void*, " count ", MPI_Datatype, MPI_Op, " last ");", \
      "int MPI_" immediate "(const void*, void*, " count ", MPI_Datatype, MPI_Op, " last ", MPI_Request*);"

void add_scatters(Table& table) {
  add_both(table, BOTH("Reduce_scatter_block", "Ireduce_scatter_block", "int", "MPI_Comm"),
           [](Operation& operation, Pointer sent, Pointer received, int count, Handle type, Handle op,
              Handle handle) {
             const Comm& comm = operation.on(handle);
             Reduction data(operation, sent, received, type, op);
             data.open(std::int64_t{Context::counted(count)} * comm.size, count);
             operation.run<"MPI_Reduce_scatter_block", "MPI_Ireduce_scatter_block">(
                 data.sent, data.received, count, data.type(), data.op(), comm.native());
           });
  add_both(table, BOTH("Reduce_scatter", "Ireduce_scatter", "const int*", "MPI_Comm"),
           [](Operation& operation, Pointer sent, Pointer received, Pointer count_list, Handle type,
              Handle op, Handle handle) {
             const Comm& comm = operation.on(handle);
             const int* counts = operation.keep(operation.mpi.list(count_list, comm.size));
             std::int64_t total = 0;
             for (int rank = 0; rank < comm.size; ++rank) total += Context::counted(counts[rank]);
             Reduction data(operation, sent, received, type, op);
             data.open(total, counts[comm.rank]);
             operation.run<"MPI_Reduce_scatter", "MPI_Ireduce_scatter">(
                 data.sent, data.received, counts, data.type(), data.op(), comm.native());
           });
}

}  // namespace

void add_reductions(Table& table) {
  add_both(table, BOTH("Reduce", "Ireduce", "int", "int, MPI_Comm"),
           [](Operation& operation, Pointer sent, Pointer received, int count, Handle type, Handle op,
              int root, Handle handle) {
             const Comm& comm = operation.on(handle);
             const bool gets_result = is_root(comm, root);
             require_buffer_unless(gets_result, sent);
             Reduction data(operation, sent, received, type, op);
             data.open(Context::counted(count), gets_result ? count : 0);
             operation.run<"MPI_Reduce", "MPI_Ireduce">(data.sent, data.received, count, data.type(),
                                                        data.op(), root, comm.native());
           });
  add_elementwise<"MPI_Allreduce", "MPI_Iallreduce">(table,
                                                     BOTH("Allreduce", "Iallreduce", "int", "MPI_Comm"));
  add_elementwise<"MPI_Scan", "MPI_Iscan">(table, BOTH("Scan", "Iscan", "int", "MPI_Comm"));
  add_elementwise<"MPI_Exscan", "MPI_Iexscan", 1>(table, BOTH("Exscan", "Iexscan", "int", "MPI_Comm"));
  add_scatters(table);

  add(table, "int MPI_Reduce_local(const void*, void*, int, MPI_Datatype, MPI_Op);",
      [](Context& mpi, Pointer first, Pointer second, int count, Handle type, Handle handle) {
        Operation operation(mpi, Operation::Form::blocking);
        const Object op = mpi.find(mpi.job.ops, handle.address);
        const Data in = operation.buffer(first, count, type, Use::read);
        const Data in_out = operation.buffer(second, count, type, Use::update);
        operation.run<"MPI_Reduce_local">(in.address, in_out.address, count, in.type, op.get());
      });
  add(table, "int MPI_Op_create(MPI_User_function*, int, MPI_Op*);",
      [](Context& mpi, Pointer function, int commutes, Pointer op) {
        create_op(mpi, function, commutes, op);
      });
  add(table, "int MPI_Op_free(MPI_Op*);", [](Context& mpi, Pointer op) { mpi.release(mpi.job.ops, op); });
}

}  // namespace accsh::stdlib::mpi

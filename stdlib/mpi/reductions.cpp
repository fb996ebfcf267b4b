// The collectives that combine data.
#include <initializer_list>

#include "stdlib/mpi/operation.hpp"

namespace accsh::stdlib::mpi {
namespace {

/// The library's operation, for elements of `type`.
void* combine_by(Operation& operation, Handle op, Handle type) {
  Context& mpi = operation.mpi;
  void* native = operation.keep(mpi.find(mpi.job.ops, op.address));
  if (mpi.job.ops.is_predefined(op.address)) {
    // Only then: a script's own operation may leave some members alone.
    operation.set_handling({.reading = runtime::Monitor::Reading::uses});
  } else {
    const Type layout = mpi.type(type.address);
    mpi.job.reduced_types[layout->native.get()] = {type.address, layout};
  }
  return native;
}

/// The arguments that all reductions have. They are always staged, as the library combines on the host.
class Reduction {
 public:
  Reduction(Operation& operation, Pointer sent, Pointer received, Handle type, Handle op)
      : operation_(operation),
        sent_(sent),
        received_(received),
        type_(operation.mpi.committed_type(type.address)),
        op_(combine_by(operation, op, type)) {}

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
  [[nodiscard]] void* op() const { return op_; }

  void* sent = nullptr;
  void* received = nullptr;

 private:
  void* buffer(Pointer start, std::initializer_list<Block> blocks) {
    return operation_.buffer(start, 0, type_, {blocks.begin(), blocks.size()}).address;
  }

  Operation& operation_;
  Pointer sent_, received_;
  Type type_;
  void* op_;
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

#define BOTH_REDUCTIONS(name, immediate, count, last)                                 \
  "int MPI_" name "(const void*, void*, " count ", MPI_Datatype, MPI_Op, " last ");", \
      "int MPI_" immediate "(const void*, void*, " count ", MPI_Datatype, MPI_Op, " last ", MPI_Request*);"

void add_reducing_scatters(Table& table) {
  add_both(table, BOTH_REDUCTIONS("Reduce_scatter_block", "Ireduce_scatter_block", "int", "MPI_Comm"),
           [](Operation& operation, Pointer sent, Pointer received, int count, Handle type, Handle op,
              Handle handle) {
             const Comm& comm = operation.on(handle);
             Reduction data(operation, sent, received, type, op);
             data.open(std::int64_t{Context::counted(count)} * comm.size, count);
             operation.run<"MPI_Reduce_scatter_block", "MPI_Ireduce_scatter_block">(
                 data.sent, data.received, count, data.type(), data.op(), comm.native());
           });
  add_both(table, BOTH_REDUCTIONS("Reduce_scatter", "Ireduce_scatter", "const int*", "MPI_Comm"),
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
  add_both(table, BOTH_REDUCTIONS("Reduce", "Ireduce", "int", "int, MPI_Comm"),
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
  add_elementwise<"MPI_Allreduce", "MPI_Iallreduce">(
      table, BOTH_REDUCTIONS("Allreduce", "Iallreduce", "int", "MPI_Comm"));
  add_elementwise<"MPI_Scan", "MPI_Iscan">(table, BOTH_REDUCTIONS("Scan", "Iscan", "int", "MPI_Comm"));
  add_elementwise<"MPI_Exscan", "MPI_Iexscan", 1>(table,
                                                  BOTH_REDUCTIONS("Exscan", "Iexscan", "int", "MPI_Comm"));
  add_reducing_scatters(table);

  add(table, "int MPI_Reduce_local(const void*, void*, int, MPI_Datatype, MPI_Op);",
      [](Context& mpi, Pointer first, Pointer second, int count, Handle type, Handle handle) {
        Operation operation(mpi, Operation::Form::blocking);
        void* op = combine_by(operation, handle, type);
        const Data in = operation.buffer(first, count, type, Use::read);
        const Data in_out = operation.buffer(second, count, type, Use::update);
        operation.run<"MPI_Reduce_local">(in.address, in_out.address, count, in.type, op);
      });
}

}  // namespace accsh::stdlib::mpi

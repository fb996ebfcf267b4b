// Messages from one rank to another.
#include <tuple>
#include <utility>

#include "stdlib/mpi/operation.hpp"

namespace accsh::stdlib::mpi {
namespace {

/// One side of a message. It keeps its datatype and communicator, so a persistent request can outlast them.
struct Message {
  Comm comm;
  Pointer start;
  int count;
  Type type;
  int peer;
  int tag;
  Use use;
};

void check_envelope(const Comm& comm, int peer, int tag, bool is_received) {
  if (peer != proc_null && !(is_received && peer == any_source))
    Context::require_rank(comm, peer, is_received ? "source" : "destination");
  if (tag < 0 && !(is_received && tag == any_tag))
    Context::fail(err_tag, fmt::format("is given the tag {}; a message's tag cannot be negative", tag));
}

Message message_of(Context& mpi, Use use, Pointer start, int count, Handle type, int peer, int tag,
                   Handle handle) {
  Comm comm = mpi.comm(handle);
  check_envelope(comm, peer, tag, use == Use::write);
  return {std::move(comm), start, Context::counted(count), mpi.committed_type(type.address), peer, tag, use};
}

/// At the edge of a grid, a buffer for `MPI_PROC_NULL` often lies outside its array.
Data data_of(Operation& operation, const Message& message) {
  operation.on(message.comm);
  operation.set_handling({.takes_device_memory = true, .counts_arrivals = true});
  if (message.peer == proc_null) return operation.no_buffer();
  return operation.buffer(message.start, message.count, message.type, message.use);
}

template <Name Blocking, Name Immediate>
void send(Operation& operation, const Message& message) {
  const Data data = data_of(operation, message);
  operation.run<Blocking, Immediate>(data.address, data.count, data.type, message.peer, message.tag,
                                     message.comm.native());
}

void receive(Operation& operation, const Message& message, Pointer status = null_pointer) {
  const Data data = data_of(operation, message);
  operation.receive<"MPI_Recv", "MPI_Irecv">(status, data.address, data.count, data.type, message.peer,
                                             message.tag, message.comm.native());
}

/// Each start is an operation of its own, since the buffer may be freed, or staged elsewhere, between them.
template <typename Start>
void make_persistent(Context& mpi, Pointer handle, const Message& message, Start start) {
  if (const Block whole{0, message.count, message.use}; message.peer != proc_null)
    std::ignore = Buffer(mpi, message.start, message.type, {&whole, 1}, {});
  mpi.give(handle, mpi.job.requests.add({.start = [=](Operation& operation) { start(operation, message); }}));
}

template <Name Blocking, Name Immediate>
void add_send(Table& table, std::string_view blocking, std::string_view immediate,
              std::string_view persistent) {
  add_both(table, blocking, immediate,
           [](Operation& operation, Pointer start, int count, Handle type, int to, int tag, Handle comm) {
             send<Blocking, Immediate>(
                 operation, message_of(operation.mpi, Use::read, start, count, type, to, tag, comm));
           });
  add(table, persistent,
      [](Context& mpi, Pointer start, int count, Handle type, int to, int tag, Handle comm, Pointer request) {
        make_persistent(mpi, request, message_of(mpi, Use::read, start, count, type, to, tag, comm),
                        send<Blocking, Immediate>);
      });
}

#define SEND(name, last) "int " name "(const void*, int, MPI_Datatype, int, int, MPI_Comm" last ");"
#define SENDS(mode, immediate) \
  SEND("MPI_" mode, ""), SEND("MPI_" immediate, ", MPI_Request*"), SEND("MPI_" mode "_init", ", MPI_Request*")

void add_sends(Table& table) {
  add_send<"MPI_Send", "MPI_Isend">(table, SENDS("Send", "Isend"));
  add_send<"MPI_Ssend", "MPI_Issend">(table, SENDS("Ssend", "Issend"));
  add_send<"MPI_Bsend", "MPI_Ibsend">(table, SENDS("Bsend", "Ibsend"));
  add_send<"MPI_Rsend", "MPI_Irsend">(table, SENDS("Rsend", "Irsend"));

  add(table, "int MPI_Buffer_attach(void*, int);", [](Context& mpi, Pointer start, int size) {
    runtime::checked_range(*mpi.call.thread, *mpi.call.site, start, Context::counted(size, "size"), true);
    if (!mpi.job.attached.empty())
      Context::fail(err_buffer, "finds a buffer attached already; call MPI_Buffer_detach first");
    std::vector<std::byte> own(static_cast<std::size_t>(size));
    mpi.native<"MPI_Buffer_attach">(own.data(), size);
    mpi.job.attached = std::move(own);
    mpi.job.attached_for = start.address;
  });
  add(table, "int MPI_Buffer_detach(void*, int*);", [](Context& mpi, Pointer start, Pointer size) {
    if (mpi.job.attached.empty())
      Context::fail(err_buffer, "finds no buffer to detach; call MPI_Buffer_attach first");
    void* own = nullptr;
    mpi.give(size, mpi.ask<"MPI_Buffer_detach">(&own));
    mpi.job.attached = std::vector<std::byte>();
    mpi.give(start, mpi.job.attached_for);
  });
}

void add_receives(Table& table) {
  add(table, "int MPI_Recv(void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Status*);",
      [](Context& mpi, Pointer start, int count, Handle type, int from, int tag, Handle comm,
         Pointer status) {
        Operation operation(mpi, Operation::Form::blocking);
        receive(operation, message_of(mpi, Use::write, start, count, type, from, tag, comm), status);
      });
  add(table, "int MPI_Irecv(void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);",
      [](Context& mpi, Pointer start, int count, Handle type, int from, int tag, Handle comm,
         Pointer request) {
        const Message message = message_of(mpi, Use::write, start, count, type, from, tag, comm);
        begin_request(mpi, request, [&](Operation& operation) { receive(operation, message); });
      });
  add(table, "int MPI_Recv_init(void*, int, MPI_Datatype, int, int, MPI_Comm, MPI_Request*);",
      [](Context& mpi, Pointer start, int count, Handle type, int from, int tag, Handle comm,
         Pointer request) {
        make_persistent(mpi, request, message_of(mpi, Use::write, start, count, type, from, tag, comm),
                        [](Operation& operation, const Message& message) { receive(operation, message); });
      });
}

void add_paired_exchanges(Table& table) {
  add(table,
      "int MPI_Sendrecv(const void*, int, MPI_Datatype, int, int, void*, int, MPI_Datatype, int, int, "
      "MPI_Comm, MPI_Status*);",
      [](Context& mpi, Pointer sent, int sent_count, Handle sent_type, int to, int sent_tag, Pointer start,
         int count, Handle type, int from, int tag, Handle comm, Pointer status) {
        Operation operation(mpi, Operation::Form::blocking);
        const Message incoming = message_of(mpi, Use::write, start, count, type, from, tag, comm);
        const Data out =
            data_of(operation, message_of(mpi, Use::read, sent, sent_count, sent_type, to, sent_tag, comm));
        const Data in = data_of(operation, incoming);
        operation.receive<"MPI_Sendrecv">(status, out.address, out.count, out.type, to, sent_tag, in.address,
                                          in.count, in.type, from, tag, incoming.comm.native());
      });
  add(table, "int MPI_Sendrecv_replace(void*, int, MPI_Datatype, int, int, int, int, MPI_Comm, MPI_Status*);",
      [](Context& mpi, Pointer start, int count, Handle type, int to, int sent_tag, int from, int tag,
         Handle handle, Pointer status) {
        Operation operation(mpi, Operation::Form::blocking);
        const Comm& comm = operation.on(handle);
        check_envelope(comm, to, sent_tag, false);
        check_envelope(comm, from, tag, true);
        const Use use = from == proc_null ? Use::read : to == proc_null ? Use::write : Use::update;
        const Data data = from == proc_null && to == proc_null ? operation.no_buffer()
                                                               : operation.buffer(start, count, type, use);
        operation.receive<"MPI_Sendrecv_replace">(status, data.address, data.count, data.type, to, sent_tag,
                                                  from, tag, comm.native());
      });
}

void add_probes(Table& table) {
  add(table, "int MPI_Probe(int, int, MPI_Comm, MPI_Status*);",
      [](Context& mpi, int from, int tag, Handle handle, Pointer status) {
        const Comm comm = mpi.comm(handle);
        check_envelope(comm, from, tag, true);
        mpi.give_status(status, mpi.ask<"MPI_Probe", Status>(from, tag, comm.native()));
      });
  add(table, "int MPI_Iprobe(int, int, MPI_Comm, int*, MPI_Status*);",
      [](Context& mpi, int from, int tag, Handle handle, Pointer flag, Pointer status) {
        const Comm comm = mpi.comm(handle);
        check_envelope(comm, from, tag, true);
        int has_come = 0;
        const auto found = mpi.ask<"MPI_Iprobe", Status>(from, tag, comm.native(), &has_come);
        mpi.give(flag, has_come);
        if (has_come != 0) mpi.give_status(status, found);
      });
  add(table, "int MPI_Get_count(const MPI_Status*, MPI_Datatype, int*);",
      [](Context& mpi, Pointer status, Handle type, Pointer count) {
        const auto copy = load<Status>(mpi.call, status);
        mpi.give(count, mpi.ask<"MPI_Get_count">(&copy, mpi.type(type.address)->native.get()));
      });
  add(table, "int MPI_Get_elements(const MPI_Status*, MPI_Datatype, int*);",
      [](Context& mpi, Pointer status, Handle type, Pointer count) {
        const auto copy = load<Status>(mpi.call, status);
        mpi.give(count, mpi.ask<"MPI_Get_elements">(&copy, mpi.type(type.address)->native.get()));
      });
}

}  // namespace

void add_point_to_point(Table& table) {
  add_sends(table);
  add_receives(table);
  add_paired_exchanges(table);
  add_probes(table);
}

}  // namespace accsh::stdlib::mpi

// A call that moves data. It is written once, for its blocking and its non-blocking form.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "stdlib/mpi/context.hpp"

namespace accsh::stdlib::mpi {

/// A buffer as the library's functions take it.
struct Data {
  void* address = nullptr;
  int count = 0;
  void* type = nullptr;
  std::int64_t element_bytes = 0;  ///< 0 for `no_buffer`.

  [[nodiscard]] Wide bytes() const { return Wide{count} * element_bytes; }
};

class Operation {
 public:
  enum class Form : std::uint8_t { blocking, immediate };

  Operation(Context& context, Form form) : mpi(context), form_(form) {}

  /// The operation's communicator, which is to be named before the other arguments are checked.
  const Comm& on(Comm comm);
  const Comm& on(Handle comm) { return on(mpi.comm(comm)); }

  /// Open MPI takes device memory in messages, and in the blocking collectives that only move data.
  void set_handling(Handling handling) { handling_ = handling; }
  [[nodiscard]] bool is_blocking() const { return form_ == Form::blocking; }

  /// At most two buffers. `count` is only passed on.
  Data buffer(Pointer start, int count, Type type, std::span<const Block> blocks);
  Data buffer(Pointer start, int count, Type type, Use use);
  Data buffer(Pointer start, int count, Handle type, Use use) {
    return buffer(start, count, mpi.committed_type(type.address), use);
  }

  /// In place of a buffer that means nothing on this rank, or for `MPI_IN_PLACE`.
  Data no_buffer(Address address = 0) {
    return {reinterpret_cast<void*>(address), 0, mpi.type(byte_type)->native.get()};
  }

  /// A copy that lasts until the operation has completed.
  const int* keep(std::vector<int> list) { return pending_.lists.emplace_back(std::move(list)).data(); }
  void* keep(Object op) { return (pending_.op = std::move(op)).get(); }

  /// The immediate form takes a request after the `arguments`.
  template <Name Blocking, Name Immediate, typename... Arguments>
  void run(Arguments... arguments) {
    if (!is_blocking()) return mpi.native<Immediate>(arguments..., &request_);
    run<Blocking>(arguments...);
  }
  template <Name Blocking, typename... Arguments>
  void run(Arguments... arguments) {
    mpi.native<Blocking>(arguments...);
    deliver(mpi, pending_, {});
  }

  /// The same for a call that receives a message, whose blocking form takes a status.
  template <Name Blocking, Name Immediate, typename... Arguments>
  void receive(Pointer status, Arguments... arguments) {
    pending_.is_receive = true;
    if (!is_blocking()) return mpi.native<Immediate>(arguments..., &request_);
    receive<Blocking>(status, arguments...);
  }
  template <Name Blocking, typename... Arguments>
  void receive(Pointer status, Arguments... arguments) {
    pending_.is_receive = true;
    Status result;
    const int code = mpi.attempt<Blocking>(arguments..., &result);
    deliver(mpi, pending_, result);
    mpi.give_status(status, result);
    Context::check(code);
  }

  /// After the immediate form has run: hands it over to `request`, which holds its buffers.
  void continue_in(Request& request);

  /// Passes on what an operation that has completed has written.
  static void deliver(Context& mpi, Pending& pending, const Status& status);

  Context& mpi;

 private:
  Form form_;
  Handling handling_;
  Pending pending_;
  void* request_ = nullptr;
};

inline bool is_in_place(Pointer buffer) { return buffer.address == in_place; }

/// Whether this rank is `root`, which must be one of the communicator's.
bool is_root(const Comm& comm, int root);

/// For a buffer that only the root may replace by `MPI_IN_PLACE`.
void require_buffer_unless(bool may_be_in_place, Pointer buffer);

/// Runs `start` in the immediate form, and stores the new request's handle.
template <typename Start>
void begin_request(Context& mpi, Pointer handle, Start start) {
  writable(mpi.call, handle, sizeof(Address));
  Operation operation(mpi, Operation::Form::immediate);
  start(operation);
  const Address request = mpi.job.requests.add({});
  operation.continue_in(*mpi.job.requests.find(request));
  mpi.give(handle, request);
}

template <typename Lambda, typename... Parameters>
void add_both(Table& table, std::string_view blocking, std::string_view immediate,
              void (Lambda::* /*types*/)(Operation&, Parameters...) const) {
  add(table, blocking, [](Context& mpi, Parameters... arguments) {
    Operation operation(mpi, Operation::Form::blocking);
    Lambda{}(operation, arguments...);
  });
  add(table, immediate, [](Context& mpi, Parameters... arguments, Pointer request) {
    begin_request(mpi, request, [&](Operation& operation) { Lambda{}(operation, arguments...); });
  });
}

/// A function and its non-blocking form. The lambda takes `Operation&`, then the parameters of the first.
template <typename Lambda>
void add_both(Table& table, std::string_view blocking, std::string_view immediate, Lambda /*body*/) {
  add_both<Lambda>(table, blocking, immediate, &Lambda::operator());
}

}  // namespace accsh::stdlib::mpi

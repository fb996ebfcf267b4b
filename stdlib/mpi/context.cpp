#include "stdlib/mpi/context.hpp"

#include <array>
#include <optional>
#include <utility>

#include "runtime/native_work.hpp"
#include "stdlib/state.hpp"

namespace accsh::stdlib::mpi {
namespace {

thread_local Context* innermost = nullptr;

struct SortWords {
  std::string_view noun, null_name;
  ErrorClass code;
};

const SortWords* words_for(Sort sort) {
  static constexpr auto all = std::to_array<SortWords>({{"a communicator", "MPI_COMM_NULL", err_comm},
                                                        {"a group", "MPI_GROUP_NULL", err_group},
                                                        {"a datatype", "MPI_DATATYPE_NULL", err_type},
                                                        {"an operation", "MPI_OP_NULL", err_op},
                                                        {"a request", "MPI_REQUEST_NULL", err_request},
                                                        {"an error handler", "MPI_ERRHANDLER_NULL", err_arg},
                                                        {"an info object", "MPI_INFO_NULL", err_arg}});
  const std::size_t index = static_cast<std::size_t>(sort) - 1;
  return index < all.size() ? &all[index] : nullptr;
}

}  // namespace

Job& job_of(const Call& call) { return static_cast<Job&>(*state_of(call).mpi_job); }

bool is_handle(const Call& call, Address address) {
  return words_for(sort_of(address)) != nullptr && job_of(call).stage != Job::Stage::unstarted;
}

Context::Context(Call& of) : call(of), job(job_of(of)), lock_(job.mutex) {
  if (job.stage != Job::Stage::running) {
    throw Fault(Kind::bad_call, call.site->where, "'{}' is called {}", call.site->name,
                job.stage == Job::Stage::unstarted ? "before 'MPI_Init'; call that first"
                                                   : "after 'MPI_Finalize'; call that last");
  }
  outer_ = std::exchange(innermost, this);
}

Context::~Context() { innermost = outer_; }

Context* Context::current() { return innermost; }

void Context::fail(int code, std::string problem, Kind kind) {
  throw Refusal{code, std::move(problem), kind};
}

void Context::fail_with(int code, int cause) {
  if (cause == err_truncate) {
    fail(code,
         "receives a message that is longer than its count allows (MPI_ERR_TRUNCATE); make the counts and "
         "datatypes of both sides agree",
         Kind::bounds);
  }
  fail(code, fmt::format("fails with {}; check its arguments", error_string(cause)));
}

int Context::handle(const Refusal& refusal) {
  const Address comm = job.comms.find(blamed_) != nullptr ? blamed_ : comm_world;
  const Address handler = job.comms.find(comm)->handler;
  if (handler == errors_are_fatal)
    throw Fault(refusal.kind, call.site->where, "'{}' {}", call.site->name, refusal.problem);
  const Address function = *job.handlers.find(handler);
  if (function == 0) return refusal.code;

  runtime::Locals& locals = call.thread->locals;
  const std::size_t mark = locals.mark();
  call_function(function,
                {local_with(comm), local_with(refusal.code), local_with(Address{})});  // The last is `...`.
  locals.release(mark);
  return refusal.code;
}

void Context::fail_handle(Sort wanted, Address handle) {
  const SortWords& words = *words_for(wanted);
  if (handle == handle_of(wanted))
    fail(words.code,
         fmt::format("is given {} where it needs {}; test for that first", words.null_name, words.noun));
  if (sort_of(handle) == wanted)
    fail(words.code, fmt::format("is given {} that has been freed; free it after its last use", words.noun),
         Kind::use_after_free);
  if (const SortWords* given = words_for(sort_of(handle))) {
    fail(words.code, fmt::format("is given {} where it needs {}; check the order of its arguments",
                                 given->noun, words.noun));
  }
  fail(words.code, fmt::format("is given {:#x} where it needs {}; set the handle first", handle, words.noun));
}

int Context::enter_library(const std::function<int()>& work) {
  // Once the library has device memory, any of its calls may go on with a copy, and needs the GPU's context.
  std::optional<runtime::NativeWork> on_device;
  if (job.has_device_memory) on_device.emplace(*call.thread);
  if (job.thread_level != thread_multiple) return work();
  lock_.unlock();
  const int code = work();
  lock_.lock();
  return code;
}

void Context::raise_callback_failure() const {
  if (callback_failure) std::rethrow_exception(callback_failure);
}

Comm Context::comm(Handle handle) {
  blame(handle.address);
  return find(job.comms, handle.address);
}

Type Context::committed_type(Address handle) {
  const Datatype& datatype = find(job.datatypes, handle);
  if (!datatype.is_committed)
    fail(err_type, "is given a datatype that is not committed; call MPI_Type_commit first");
  return datatype.layout;
}

int Context::counted(int number, std::string_view what) {
  if (number < 0) fail(err_count, fmt::format("is given the {} {}; it cannot be negative", what, number));
  return number;
}

void Context::require_rank(const Comm& comm, int rank, std::string_view role, ErrorClass code) {
  if (rank >= 0 && rank < comm.size) return;
  fail(code, fmt::format("is given the {} {}, but the communicator has the ranks 0 to {}", role, rank,
                         comm.size - 1));
}

void Context::give_list(Pointer to, std::span<const int> values) const {
  store_bytes(call, to, {reinterpret_cast<const char*>(values.data()), values.size_bytes()});
}

void Context::give_status(Pointer to, const Status& status) const {
  if (!is_null(to)) give(to, status);
}

void Context::give_comm(Pointer to, void* made, const Comm& parent) {
  if (made == symbol("ompi_mpi_comm_null")) return give(to, job.comms.null);
  const Address handle = job.comms.add({.object = owned<"MPI_Comm_free">(made),
                                        .handler = parent.handler,
                                        .rank = ask<"MPI_Comm_rank">(made),
                                        .size = ask<"MPI_Comm_size">(made)});
  job.comms.find(handle)->handle = handle;
  give(to, handle);
}

Address Context::keep_function(Pointer function) const {
  if (is_null(function)) fail(err_arg, "is given a null pointer where it needs a function", Kind::null);
  // The collector looks for addresses in the script's memory.
  give(state_of(call).static_object(fmt::format("MPI callback {}", function.address), sizeof(Address)),
       function.address);
  return function.address;
}

void Context::call_function(Address function, std::initializer_list<Pointer> pointers) const {
  std::vector<runtime::Value> arguments;
  arguments.reserve(pointers.size());
  for (const Pointer pointer : pointers) arguments.push_back({.pointer = pointer});
  runtime::Value unused{};
  call.thread->call_pointer(function, {Scalar::none, std::vector(pointers.size(), Scalar::ptr)},
                            arguments.data(), unused, *call.site);
}

void give_text(const Call& call, Pointer to, Pointer length, std::string_view text, std::size_t capacity) {
  text = text.substr(0, capacity - 1);
  store_string(call, to, text);
  store(call, length, static_cast<int>(text.size()));
}

std::string error_string(int code) {
  NativeText text{};
  int length = 0;
  return call_native<"MPI_Error_string">(code, text.data(), &length) == 0 ? text.data() : "an unknown error";
}

}  // namespace accsh::stdlib::mpi

// One call of an MPI function by a script: its checked arguments, its calls of the library, and its errors.
#pragma once

#include <algorithm>
#include <exception>
#include <functional>
#include <initializer_list>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stdlib/checked.hpp"
#include "stdlib/mpi/job.hpp"
#include "stdlib/mpi/predefined.hpp"

namespace accsh::stdlib::mpi {

Job& job_of(const Call& call);

/// Whether the script has started MPI, and `address` has the form of a handle.
bool is_handle(const Call& call, Address address);

class Context {
 public:
  /// It is a fault unless MPI is running.
  explicit Context(Call& of);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// The call that this thread is in, for the library's callbacks, which have no argument to say.
  static Context* current();

  /// Runs `body`, and gives what the script's call returns.
  template <typename Body>
  int run(Body body) {
    try {
      body();
      raise_callback_failure();
      return 0;
    } catch (const Refusal& refusal) {
      raise_callback_failure();
      return handle(refusal);
    }
  }

  // Errors. The handler of the communicator that was last named decides whether one is a fault.

  /// `problem` follows the function's name.
  [[noreturn]] static void fail(int code, std::string problem, Kind kind = Kind::bad_call);
  static void check(int code) {
    if (code != 0) fail_with(code, code);
  }

  /// For an error of the library's. A script that handles errors gets `code`, and a fault tells of `cause`.
  [[noreturn]] static void fail_with(int code, int cause);
  void blame(Address comm) { blamed_ = comm; }

  /// Calls the library, and gives its code.
  template <Name Function, typename... Arguments>
  [[nodiscard]] int attempt(Arguments... arguments) {
    const auto work = [&] { return call_native<Function>(arguments...); };
    return enter_library(std::cref(work));
  }

  template <Name Function, typename... Arguments>
  void native(Arguments... arguments) {
    check(attempt<Function>(arguments...));
  }

  /// For a function whose last parameter is where its result goes.
  template <Name Function, typename Result = int, typename... Arguments>
  Result ask(Arguments... arguments) {
    Result result{};
    native<Function>(arguments..., &result);
    return result;
  }

  // Arguments.

  template <typename T, Sort Of>
  T& find(Handles<T, Of>& handles, Address handle) {
    T* object = handles.find(handle);
    if (object == nullptr) fail_handle(Of, handle);
    return *object;
  }

  Comm comm(Handle handle);
  Type type(Address handle) { return find(job.datatypes, handle).layout; }
  Type committed_type(Address handle);
  Object group(Handle handle) { return find(job.groups, handle.address); }

  /// `number`, unless it is negative.
  static int counted(int number, std::string_view what = "count");
  static void require_rank(const Comm& comm, int rank, std::string_view role, ErrorClass code = err_rank);

  template <typename T = int>
  [[nodiscard]] std::vector<T> list(Pointer from, int count) const {
    const char* bytes = readable(call, from, counted(count) * sizeof(T));
    std::vector<T> values(static_cast<std::size_t>(count));
    std::copy_n(bytes, values.size() * sizeof(T), reinterpret_cast<char*>(values.data()));
    return values;
  }

  // Results.

  template <typename T>
  void give(Pointer to, const T& value) const {
    store(call, to, value);
  }
  void give_list(Pointer to, std::span<const int> values) const;
  void give_status(Pointer to, const Status& status) const;

  /// Gives the script a communicator that the library has made from `parent`.
  void give_comm(Pointer to, void* made, const Comm& parent);

  /// Frees the object whose handle lies at `cell`, and leaves the null handle there.
  template <typename T, Sort Of>
  void release(Handles<T, Of>& handles, Pointer cell) {
    const auto handle = load<Address>(call, cell);
    find(handles, handle);
    if (handles.is_predefined(handle)) fail(err_arg, "is given a predefined handle, which cannot be freed");
    give(cell, handles.null);
    handles.remove(handle);
  }

  // The script's functions.

  /// Keeps a function that only MPI knows of from being collected, and gives its address.
  [[nodiscard]] Address keep_function(Pointer function) const;
  void call_function(Address function, std::initializer_list<Pointer> pointers) const;

  /// A new local variable of the calling thread, for an argument to point to.
  template <typename T>
  [[nodiscard]] Pointer local_with(const T& value) const {
    const Pointer local = call.thread->locals.allocate(sizeof value, alignof(T), nullptr);
    give(local, value);
    return local;
  }

  Call& call;
  Job& job;

  /// What a callback could not throw through the library. It is thrown as the call ends.
  std::exception_ptr callback_failure;

 private:
  struct Refusal {
    int code;
    std::string problem;
    Kind kind;
  };

  [[nodiscard]] int handle(const Refusal& refusal);
  [[noreturn]] static void fail_handle(Sort wanted, Address handle);
  [[nodiscard]] int enter_library(const std::function<int()>& work);
  void raise_callback_failure() const;

  std::unique_lock<std::recursive_mutex> lock_;
  Context* outer_ = nullptr;
  Address blamed_ = comm_world;
};

constexpr std::size_t longest_text = 256;  ///< As `MPI_MAX_ERROR_STRING` and its like.

/// Stores as much of `text` as a buffer of `capacity` holds, and its length.
void give_text(const Call& call, Pointer to, Pointer length, std::string_view text, std::size_t capacity);

std::string error_string(int code);

template <typename Lambda, typename... Parameters>
void add(Table& table, std::string_view prototype,
         void (Lambda::* /*types*/)(Context&, Parameters...) const) {
  table.host(prototype, [](Call& call, Parameters... arguments) {
    Context mpi(call);
    return mpi.run([&] { Lambda{}(mpi, arguments...); });
  });
}

/// A function that needs MPI to be running. The lambda takes `Context&`, then the prototype's parameters.
template <typename Lambda>
void add(Table& table, std::string_view prototype, Lambda /*body*/) {
  add<Lambda>(table, prototype, &Lambda::operator());
}

// The parts of <mpi.h>, each in the file of its name.
void add_collectives(Table& table);
void add_communicators(Table& table);
void add_datatypes(Table& table);
void add_environment(Table& table);
void add_errors(Table& table);
void add_grids(Table& table);
void add_groups(Table& table);
void add_packing(Table& table);
void add_point_to_point(Table& table);
void add_reductions(Table& table);
void add_requests(Table& table);
void add_user_operations(Table& table);

}  // namespace accsh::stdlib::mpi

// accsh as a library: runs C scripts with OpenACC directives on an interpreter, all CPU cores or a GPU.
//
//   accsh::Engine engine;
//   std::vector<float> x(1000, 0.5f);
//   engine.bind("x", x);
//   engine.define("report", [](double value) { std::cout << value << '\n'; });
//   engine.eval(R"(
//     double norm(int n) {
//       double sum = 0;
//       #pragma acc parallel loop reduction(+:sum)
//       for (int i = 0; i < n; i++) sum += x[i] * x[i];
//       report(sum);
//       return sqrt(sum);
//     })");
//   auto norm = engine.function<double(int)>("norm");
//   double length = norm(1000);
//
// These types pass between the two sides:
//
//   C++                                          Script
//   numbers, bool, enums, std::complex           the same, of the same size and sign
//   a plain struct, after `define_struct`        that struct
//   std::string, std::string_view, const char*   const char*
//   std::span<T>                                 T*, which is good for just those elements
//   accsh::DeviceSpan<T>                         T*, which only compute regions can follow
//   T&                                           T*, to the one object; `const T&` is passed as `T`
//   T*, from C++ only                            T*; it is null, or points into memory that is bound
//   std::shared_ptr<T>, after `define_handle`    a pointer to a struct that it cannot look into
//   accsh::Function<Signature>, to C++ only      a pointer to a function
#pragma once

#include <accsh/dynamic.hpp>
#include <accsh/reports.hpp>
#include <accsh/values.hpp>
#include <chrono>
#include <cstddef>
#include <functional>
#include <initializer_list>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace accsh {

namespace engine {
class Embedding;
struct Backstage;
struct Handle;
struct Instruments;
}  // namespace engine

/// Where compute regions run.
enum class Device {
  automatic,  ///< What `ACC_DEVICE_TYPE` names; else `gpu` if there is one, else `cpu`.
  gpu,
  cpu,     ///< Native code on all cores, sharing the host's memory.
  interp,  ///< The interpreter, with separate, simulated device memory.
};

/// What runs the code outside compute regions.
enum class Host {
  automatic,  ///< Compiles what is hot, unless the device is `interp`.
  interp,
  native,
};

/// Why an engine could not be made, or a script was refused or stopped.
/// `what()` is the whole report, for people: each error with its source line and notes.
class Error : public std::runtime_error {
 public:
  enum class Phase {
    setup,    ///< A device or a file is missing, or the host has asked for something that cannot be.
    compile,  ///< Nothing has run, and nothing that the script defines is kept.
    run,      ///< What the script did before the fault stands.
  };

  /// A call in a script that was under way at a fault.
  struct Call {
    std::string function;  ///< What was called, as the script spells it.
    Place place;
    std::size_t times = 1;  ///< How deep a recursion has nested this same call.
  };

  /// The first error of the report.
  struct Cause {
    Phase phase = Phase::compile;
    std::string kind;
    std::string file;
    unsigned line = 0;
    unsigned column = 0;
    std::vector<Message> messages;
    std::vector<Call> stack;
  };

  Error(const std::string& report, Cause cause);

  [[nodiscard]] Phase phase() const { return cause_->phase; }

  /// A word that stays the same from release to release, such as "syntax" or "bounds".
  [[nodiscard]] const std::string& kind() const { return cause_->kind; }

  /// Empty, with line and column 0, for an error that has no place. Both count from 1.
  [[nodiscard]] const std::string& file() const { return cause_->file; }
  [[nodiscard]] unsigned line() const { return cause_->line; }
  [[nodiscard]] unsigned column() const { return cause_->column; }

  /// All the errors of the report.
  [[nodiscard]] const std::vector<Message>& messages() const { return cause_->messages; }

  /// The calls that led to a fault, innermost first. A kernel on a GPU has none to tell.
  [[nodiscard]] const std::vector<Call>& stack() const { return cause_->stack; }

 private:
  std::shared_ptr<const Cause> cause_;  // Shared, since copying an exception must not throw.
};

/// Takes text that lasts only for the call. It may be called from any thread, but from one at a time.
using TextCallback = std::function<void(std::string_view)>;

/// The ways out of a sandbox.
struct Permissions {
  bool files = false;        ///< Any file that the process may use, includes and standard input too.
  bool environment = false;  ///< `getenv` sees the process's variables.
  bool processes = false;    ///< `system` runs commands, and those can do all the rest.

  /// `Options::libraries` and MPI. Native code is not checked, so it too can do all the rest.
  bool native_libraries = false;
};

/// Name the members that you set, in this order: `Engine engine({.device = Device::cpu, .threads = 4})`.
struct Options {
  Device device = Device::automatic;
  Host host = Host::automatic;
  unsigned threads = 0;  ///< Of the `cpu` device. 0: as many as the process may use.

  std::vector<std::string> defines{};  ///< Each is `NAME` or `NAME=VALUE`.
  std::vector<std::string> include_paths{};
  std::vector<std::string> arguments{};  ///< The `argv` of `main`, the program's name first.

  bool checks = true;   ///< Without them a script can corrupt or crash the process.
  bool strict = false;  ///< An inference that OpenACC does not promise is an error.
  bool fast_math = false;

  /// A sandboxed script has only the permissions in `allow`; any other has all. With none, it can include
  /// only built-in headers, and files under `include_paths` or under the folder of a script given to
  /// `eval_file`.
  bool sandboxed = true;
  Permissions allow{};

  /// Whether `Engine::interrupt` stops running code. For that, loops and kernels look up now and then, which
  /// costs them a little speed. A `time_limit` implies it.
  bool interruptible = true;

  /// For each `eval`, and each call of a script's function. Past it they throw an `Error` of the kind
  /// "timeout". 0: none.
  std::chrono::nanoseconds time_limit{0};

  /// Bytes for the script's variables and heap, and for its data on each device that has memory of its own.
  /// Past them `malloc` and `acc_malloc` give null, and anything else is an `Error` of the kind
  /// "out-of-memory". 0: none.
  std::size_t memory_limit = 0;
  std::size_t device_memory_limit = 0;

  TextCallback on_output{};        ///< The script's standard output. Empty: the process's.
  TextCallback on_error_output{};  ///< The same for its standard error.
  TextCallback on_warning{};       ///< Each warning, with its source line and notes. Empty: standard error.
  MessageCallback on_message{};    ///< Takes the warnings as values, in place of `on_warning`.

  /// Each region, launch and transfer, once it has ended. Timing them makes small launches slower.
  EventCallback on_event{};

  /// C libraries whose functions and variables scripts may declare and use: each a name, as `-l` takes it, or
  /// a path. They stay loaded until the process ends. A sandbox must allow `native_libraries`.
  std::vector<std::string> libraries{};
  std::vector<std::string> library_paths{};  ///< Searched first, as those of `-L` are.

  /// As `--check`: interprets, and finds races, stale and unset data and missing waits. An `eval` or a call
  /// that makes such mistakes runs to its end, and then throws an `Error` with those that are new.
  bool check = false;
};

namespace detail {
void call(engine::Handle* handle, const View* arguments, Receiver result);
Value call(engine::Handle* handle, std::span<const Value> arguments);
}  // namespace detail

template <typename Signature>
class Function;

/// A script's function, from `Engine::function`. It is cheap to copy, and always calls the latest definition.
template <typename Result, typename... Parameters>
class Function<Result(Parameters...)> {
 public:
  Function() = default;

  /// Returns when the function's synchronous work is done; see `Engine::wait` for the rest. The script has
  /// spans and references for this call only. A span that comes back reaches to the end of the script's
  /// allocation, and is good until the script frees that.
  ///
  /// Throws `Error` for a fault, for `exit`, if the latest definition has another type, or if the engine is
  /// gone.
  Result operator()(Parameters... arguments) const {
    const std::array<detail::View, sizeof...(Parameters)> views{
        detail::Convert<Parameters>::give(arguments)...};
    return detail::receive<Result>(
        [&](detail::Receiver result) { detail::call(handle_.get(), views.data(), result); });
  }

  /// False if it did not come from an engine.
  explicit operator bool() const { return handle_ != nullptr; }

 private:
  friend class Engine;
  friend struct detail::Convert<Function>;
  explicit Function(std::shared_ptr<engine::Handle> handle) : handle_(std::move(handle)) {}

  std::shared_ptr<engine::Handle> handle_;
};

template <typename Result, typename... Parameters>
struct detail::Convert<Function<Result(Parameters...)>> {
  using Taken = Function<Result(Parameters...)>;
  static constexpr Type type{.kind = Type::Kind::function,
                             .size = sizeof(void*),
                             .signature = signature_of<Result, Parameters...>.data(),
                             .signature_size = 1 + sizeof...(Parameters)};
  static constexpr Passage passage{Passage::Way::function, &type};
  static View give(const Taken& function) = delete;  // Scripts call the host's functions by name.
  static Taken take(View view) { return Taken(*elements_of<const std::shared_ptr<engine::Handle>>(view)); }
};

/// A `Function` of any signature. Each call checks its arguments against the latest definition.
class DynamicFunction {
 public:
  /// A number converts to its parameter's type, unless an integer would change, a real would become an
  /// integer or a complex number a real. A `Buffer` must have the parameter's elements, and be writable
  /// unless they are const. Structs by value and `...` are refused. Throws `Error`.
  Value operator()(std::span<const Value> arguments) const { return detail::call(handle_.get(), arguments); }

 private:
  friend class Engine;
  explicit DynamicFunction(std::shared_ptr<engine::Handle> handle) : handle_(std::move(handle)) {}

  std::shared_ptr<engine::Handle> handle_;
};

/// Holds a script's functions, variables and device data. Engines are independent of one another; each is
/// for one thread at a time. Any member may throw `Error`, and the engine then works on.
class Engine {
 public:
  /// Throws `Error` if `Device::gpu` is asked for and there is none.
  explicit Engine(Options options = {});
  Engine(Engine&& other) noexcept;
  Engine& operator=(Engine&& other) noexcept;

  /// Abandons any `async` work, and copies nothing back from a device. From a callback, it takes effect when
  /// the engine returns; a script that calls a defined function, or is in one, stops with a `usage` error.
  ~Engine();

  /// Compiles `source`, which sees all that earlier sources defined, and runs it: its top-level statements,
  /// its `main` if it defines one, then its `atexit` handlers. Returns when all queued work is done, with the
  /// status that `main` or `exit` gave, else 0. Messages call the source `name`. Throws `Error`.
  int eval(std::string_view source, std::string_view name = "<eval>");

  /// As `eval`, on the text of a file.
  int eval_file(const std::string& path);

  /// Whether there is a function or a variable of this name.
  [[nodiscard]] bool contains(std::string_view name) const;

  /// The function `name`, if it has just that signature: `function<double(std::span<const float>, int)>`.
  template <typename Signature>
  [[nodiscard]] Function<Signature> function(std::string_view name) {
    return look_up(name, static_cast<Signature*>(nullptr));
  }

  /// The function `name`, whatever its signature.
  [[nodiscard]] DynamicFunction function(std::string_view name) {
    return DynamicFunction(make_handle(name, {}));
  }

  /// The functions that scripts have defined, in the order of their names.
  [[nodiscard]] std::vector<Prototype> functions() const;

  /// Compiles and runs an expression, and gives its value as `get` would give a variable's.
  template <typename T>
  [[nodiscard]] T evaluate(std::string_view expression) {
    return detail::receive<T>(
        [&](detail::Receiver value) { compute(expression, detail::Convert<T>::passage, value); });
  }

  /// The same, whatever its type.
  [[nodiscard]] Value evaluate(std::string_view expression);

  /// The value of a variable, as the host has it and not a device. A number converts to another type unless
  /// an integer would change. `get<std::span<T>>` is a view of an array, or of what a pointer leads to.
  template <typename T>
  [[nodiscard]] T get(std::string_view name) {
    return detail::receive<T>(
        [&](detail::Receiver value) { read(name, detail::Convert<T>::passage, value); });
  }

  /// Gives a variable a copy of `value`, converted as by `get`. If there is no such variable, this defines
  /// it.
  template <typename T>
  void set(std::string_view name, const T& value) {
    using Passed = std::conditional_t<std::is_convertible_v<const T&, const char*>, const char*, T>;
    static_assert(
        detail::is_copied(detail::Convert<Passed>::passage),
        "set copies a number, a plain struct, an array, text or a handle; to share memory, bind it");
    write(name, detail::Convert<Passed>::passage, detail::Convert<Passed>::give(value));
  }

  /// Shows the elements of a vector, span or array to scripts as the array `name`, with no copy. Scripts get
  /// its length from `sizeof`, and cannot write it if the elements are const. With `extents`, such as
  /// `{rows, columns}`, it is `name[rows][columns]`.
  ///
  /// The memory must stay where it is until it is unbound, the name is bound again or the engine ends.
  /// Binding again is cheap, and is what a resized vector needs. While scripts run, no two names may overlap.
  template <detail::Elements Elements>
  void bind(std::string_view name, Elements&& elements, std::initializer_list<std::size_t> extents = {}) {
    using Element = std::remove_reference_t<std::ranges::range_reference_t<Elements>>;
    share(name, detail::passage_of<Element>(detail::Passage::Way::span),
          {std::ranges::data(elements), std::ranges::size(elements)}, extents);
  }

  /// The same for memory that is on the GPU already. It is present in every compute region, and is never
  /// copied.
  template <typename T>
  void bind(std::string_view name, DeviceSpan<T> elements, std::initializer_list<std::size_t> extents = {}) {
    share(name, detail::Convert<DeviceSpan<T>>::passage, {elements.data, elements.size}, extents);
  }

  /// The same for one number or plain struct. Binding the name to another object has scripts compiled anew.
  template <typename T>
    requires(!detail::Elements<T&> && !detail::Elements<T>)
  void bind(std::string_view name, T& object) {
    share(name, detail::passage_of<T>(detail::Passage::Way::reference), {&object}, {});
  }
  template <typename T>
    requires(!detail::Elements<T>)
  void bind(std::string_view name, const T&& temporary) = delete;

  /// Takes bound memory back, once queued work is done. Its copy on a device is dropped, and not copied back.
  /// To use the array is then a fault; a number or a struct lives on as a copy.
  void unbind(std::string_view name);

  /// Lets scripts call a lambda or a function, outside compute regions. A `std::span` parameter reaches from
  /// the script's pointer to the end of its allocation. Text that is returned lasts until the next call.
  ///
  /// What the function throws goes through the script to the caller. It may call a `Function`, `get`, `set`
  /// and `wait`. The threads of an OpenMP team take turns in calling it.
  template <typename Callable>
  void define(std::string_view name, Callable callable) {
    using Adapter = detail::Adapter<decltype(std::function(std::move(callable)))>;
    offer(name, Adapter::signature,
          [kept = std::make_shared<Callable>(std::move(callable))](const detail::View* arguments,
                                                                   detail::Receiver result) {
            Adapter::call(*kept, arguments, result);
          });
  }

  /// Shows a plain struct to scripts, as the type `name` and as `struct name`:
  /// `define_struct<Point>("Point", {{"x", &Point::x}, {"y", &Point::y}})`. Members that are left out become
  /// padding, which a script can read and write too.
  template <typename T>
  void define_struct(std::string_view name, std::initializer_list<Member<T>> members) {
    describe(name, detail::type_of<T>, {members.begin(), members.end()});
  }

  /// Lets a `std::shared_ptr<T>` pass as `name*`, which scripts can keep, compare and hand back, but not
  /// follow or forge. The engine shares each object that scripts have been given until `revoke`, or its end.
  template <typename T>
  void define_handle(std::string_view name) {
    describe(name, detail::Convert<std::shared_ptr<T>>::type, {});
  }

  /// Lets go of an object that has passed as a handle; a script that hands it back then gets a fault. A
  /// defined function may call this. Gives whether the engine had the object.
  bool revoke(const std::shared_ptr<const void>& object);

  /// Waits for the `async` work that calls have left running, and throws the fault of a kernel among it.
  void wait();

  /// Makes the `eval` or call that is under way throw an `Error` of the kind "interrupted"; if there is none,
  /// it does nothing. Any thread may call it, and so may a signal handler.
  void interrupt() noexcept;

 private:
  friend struct engine::Backstage;
  Engine(Options options, engine::Instruments instruments);

  template <typename Result, typename... Parameters>
  Function<Result(Parameters...)> look_up(std::string_view name, Result (* /*signature*/)(Parameters...)) {
    return Function<Result(Parameters...)>(make_handle(name, detail::signature_of<Result, Parameters...>));
  }

  std::shared_ptr<engine::Handle> make_handle(std::string_view name, detail::Signature signature);
  void read(std::string_view name, detail::Passage passage, detail::Receiver value);
  void compute(std::string_view expression, detail::Passage passage, detail::Receiver value);
  void write(std::string_view name, detail::Passage passage, detail::View value);
  void share(std::string_view name, detail::Passage passage, detail::View memory,
             std::span<const std::size_t> extents);
  void offer(std::string_view name, detail::Signature signature, detail::Callback callback);
  void describe(std::string_view name, const detail::Type& type, std::vector<detail::Member> members);

  std::unique_ptr<engine::Embedding> embedding_;
};

}  // namespace accsh

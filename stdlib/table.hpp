// The form in which each part of the library lists its headers, types and functions.
//
//   void add_example(Table& table) {
//     table.header("example.h", "#define EXAMPLE_MAX 8\n");
//     table.text("example_t example_low example_high", "typedef enum { example_low, example_high }
//     example_t;"); table.host("int example_fill(void*, size_t);", [](Call& call, Pointer to, std::size_t
//     bytes) { ... });
//   }
//
// Texts are string literals, which the table only points to.
#pragma once

#include <concepts>
#include <cstddef>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/builtin.hpp"
#include "runtime/alarm.hpp"
#include "runtime/runtime.hpp"
#include "support/library_text.hpp"

namespace accsh::stdlib {

using runtime::Call;
using runtime::Pointer;

/// The register type of a C++ parameter or result.
template <typename T>
constexpr Scalar scalar_of() {
  if constexpr (std::is_void_v<T>) {
    return Scalar::none;
  } else if constexpr (std::same_as<T, Pointer>) {
    return Scalar::ptr;
  } else if constexpr (std::floating_point<T>) {
    return sizeof(T) == 4 ? Scalar::f32 : sizeof(T) == 8 ? Scalar::f64 : Scalar::f80;
  } else {
    static_assert(std::integral<T> && sizeof(T) >= 4,
                  "use int, long, their unsigned forms, a float or Pointer");
    if (sizeof(T) == 4) return std::is_signed_v<T> ? Scalar::i32 : Scalar::u32;
    return std::is_signed_v<T> ? Scalar::i64 : Scalar::u64;
  }
}

/// The member of `value` that holds a T.
template <typename T>
constexpr auto& member_for(auto& value) {
  if constexpr (std::same_as<T, Pointer>) {
    return value.pointer;
  } else if constexpr (std::same_as<T, float>) {
    return value.f32;
  } else if constexpr (std::same_as<T, double>) {
    return value.f64;
  } else if constexpr (std::same_as<T, long double>) {
    return value.f80;
  } else {
    return value.integer;
  }
}

/// The result's type, then each parameter's.
template <typename... Types>
inline constexpr Scalar scalars_of[] = {scalar_of<Types>()...};

/// `Thread::catch_up`, for the thread that makes the call.
void catch_up(const Call& call);
[[gnu::cold]] void catch_up_and_invoke(Call& call, void (*invoke)(Call&));

/// Gives a lambda `(Call&, parameters...)` its signature, and the form in which engines call it.
template <typename Lambda, typename = decltype(&Lambda::operator())>
struct Adapter;

template <typename Lambda, typename Result, typename... Parameters>
struct Adapter<Lambda, Result (Lambda::*)(Call&, Parameters...) const> {
  static constexpr std::span<const Scalar> types = scalars_of<Result, Parameters...>;

  /// Kept whole, so that the lambda has one caller and is inlined there.
  [[gnu::noinline]] static void invoke(Call& call) { apply(call, std::index_sequence_for<Parameters...>{}); }

  /// Any function of the library may show a kernel's time, or that it has not ended.
  static void invoke_observing(Call& call) {
    if (call.thread->ahead_of != nullptr || call.thread->runtime().alarm().is_raised()) [[unlikely]]
      return catch_up_and_invoke(call, invoke);
    invoke(call);
  }

  template <std::size_t... Index>
  static void apply(Call& call, std::index_sequence<Index...> /*indices*/) {
    if constexpr (std::is_void_v<Result>) {
      Lambda{}(call, static_cast<Parameters>(member_for<Parameters>(call.arguments[Index]))...);
    } else {
      auto& result = member_for<Result>(call.result);
      result = static_cast<std::remove_reference_t<decltype(result)>>(
          Lambda{}(call, static_cast<Parameters>(member_for<Parameters>(call.arguments[Index]))...));
    }
  }
};

/// `text`, with `type` for each `$` and `suffix` for each `@`.
std::string instantiate(std::string_view text, std::string_view type, std::string_view suffix);

/// What a name stands for.
struct Entry {
  std::string_view text;  ///< C. Empty for a hidden builtin, and for a math function whose types say it all.
  bool is_generic = false;  ///< `text` serves three precisions: see `Table::generic`.

  std::span<const Scalar> types;  ///< Of a builtin: the result's, then each parameter's.
  ir::Builtin::Kind kind = ir::Builtin::Kind::host;
  bool is_variadic = false;
  bool keeps_pointers = true;
  ir::Op operation = ir::Op::math;
  void (*invoke)(Call&) = nullptr;
  void (*native)() = nullptr;
};

class Table {
 public:
  /// The whole library. It is made once for the process, and never changes.
  static const Table& standard();

  /// A header whose macros, each `#define` on one line, may also be used without it.
  void header(std::string_view name, std::string_view lines);
  /// A header whose macros need the include.
  void strict_header(std::string_view name, std::string_view lines);

  /// Lets another file of a header's name, added before, be found first. Projects have their own `glob.h`.
  void yield(std::string_view header, LibraryText::Yields to) { yielding_.emplace(header, to); }

  /// C text that introduces `names`, which blanks separate. A tag is spelled "struct tm".
  void text(std::string_view names, std::string_view text);
  /// One C typedef, variable or function definition. Its name is the last word before `(`, `[`, ` =` or `;`.
  void define(std::string_view text);
  /// A function in three precisions: `$` in the text is the real type, and `@`, which ends its name, is the
  /// suffix "f", "" or "l".
  void generic(std::string_view text);
  /// A function from such a text, for one type.
  void instance(std::string_view text, std::string_view type, std::string_view suffix);

  /// Standard names that accsh lacks, with the reason or the way round. "pthread_" stands for a family.
  void refuse(std::string_view names, std::string_view advice);

  /// A builtin. The lambda takes `Call&`, then the prototype's parameters; what a `...` takes is in the
  /// `Call`.
  template <typename Lambda>
  void builtin(ir::Builtin::Kind kind, std::string_view prototype, Lambda /*implementation*/) {
    add_builtin(kind, prototype, Adapter<Lambda>::types, Adapter<Lambda>::invoke_observing);
  }
  template <typename Lambda>
  void host(std::string_view prototype, Lambda implementation) {
    builtin(ir::Builtin::Kind::host, prototype, implementation);
  }

  /// A host builtin that shows nothing of the kernels under way, or else calls `catch_up` itself.
  template <typename Lambda>
  void unobserving(std::string_view prototype, Lambda /*implementation*/) {
    add_builtin(ir::Builtin::Kind::host, prototype, Adapter<Lambda>::types, Adapter<Lambda>::invoke);
  }

  /// A builtin of the kind `shortcut`, for the library's own C text.
  template <typename Lambda>
  void shortcut(std::string_view prototype, Lambda /*implementation*/) {
    add_builtin(ir::Builtin::Kind::shortcut, prototype, Adapter<Lambda>::types, Adapter<Lambda>::invoke);
  }

  /// A host builtin that only the compiler calls. It has no declaration, takes any further arguments, and
  /// does not wait for kernels.
  template <typename Lambda>
  void hidden(std::string_view name, Lambda /*implementation*/,
              ir::Builtin::Kind kind = ir::Builtin::Kind::host) {
    add(name, {.types = Adapter<Lambda>::types,
               .kind = kind,
               .is_variadic = true,
               .invoke = Adapter<Lambda>::invoke});
  }

  /// Builtins, added before, that use a pointer only while they run or only for themselves: see
  /// `ir::Builtin`.
  void borrow_pointers(std::string_view names);
  /// Puts `wrapper` in the place of a builtin that was added before. It is given the builtin's own code.
  template <void (*wrapper)(Call&, void (*)(Call&))>
  void wrap(std::string_view name) {
    static void (*const wrapped)(Call&) = entries_.at(name).invoke;
    entries_.at(name).invoke = [](Call& call) { wrapper(call, wrapped); };
  }

  /// Math functions, added before, that do what an operator of the IR does.
  void equate(std::string_view names, ir::Op operation);

  /// A function of the system's libm.
  template <typename Result, typename... Parameters>
  void math(std::string_view name, Result (*function)(Parameters...), std::string_view prototype = {}) {
    add_native(name, prototype, scalars_of<Result, Parameters...>, reinterpret_cast<void (*)()>(function));
  }

  [[nodiscard]] std::optional<std::string_view> find_header(std::string_view name) const;
  [[nodiscard]] std::optional<std::string_view> find_macro(std::string_view name) const;
  [[nodiscard]] std::optional<std::string_view> find_refusal(std::string_view name) const;
  [[nodiscard]] LibraryText::Yields yielding(std::string_view header) const;
  [[nodiscard]] const Entry* find(std::string_view name) const;
  [[nodiscard]] const std::unordered_map<std::string_view, Entry>& entries() const { return entries_; }

 private:
  void add(std::string_view name, const Entry& entry);
  void add_builtin(ir::Builtin::Kind kind, std::string_view prototype, std::span<const Scalar> types,
                   void (*invoke)(Call&));
  void add_native(std::string_view name, std::string_view prototype, std::span<const Scalar> types,
                  void (*native)());

  std::unordered_map<std::string_view, std::string_view> headers_;
  std::unordered_map<std::string_view, LibraryText::Yields> yielding_;
  std::unordered_map<std::string_view, std::string_view> macros_;
  std::unordered_map<std::string_view, std::string_view> refusals_;
  std::unordered_map<std::string_view, Entry> entries_;
  std::deque<std::string> instances_;
};

// The parts of the library, each in the file of its name.
void add_adoptions(Table& table);
void add_allocation(Table& table);
void add_atomic_header(Table& table);
void add_characters(Table& table);
void add_complex(Table& table);
void add_data_files(Table& table);
void add_directives(Table& table);  ///< The builtins of `ir::directive_call`.
void add_emulated_numbers(Table& table);
void add_files(Table& table);
void add_folders(Table& table);
void add_general(Table& table);
void add_getopt(Table& table);
void add_gnu_builtins(Table& table);
void add_language(Table& table);
void add_long_jumps(Table& table);
void add_mapped_memory(Table& table);
void add_math(Table& table);
void add_numbers(Table& table);
void add_openacc(Table& table);  ///< openacc.h, accel.h and accsh.h.
void add_openmp(Table& table);   ///< All of omp.h, and the builtins that OpenMP's directives become.

void add_philox(Table& table);
void add_pictures(Table& table);
void add_posix(Table& table);
void add_prefix_sums(Table& table);
void add_print(Table& table);
void add_process(Table& table);
void add_progress(Table& table);
void add_random(Table& table);
void add_scan(Table& table);
void add_searching(Table& table);
void add_sort(Table& table);
void add_strings(Table& table);
void add_threads_of_posix(Table& table);  ///< The parts of `stdlib/threads/`.
void add_time(Table& table);
void add_wide(Table& table);

}  // namespace accsh::stdlib

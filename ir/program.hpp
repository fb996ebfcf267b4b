// Variables, functions, and the program that owns them.
#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/builtin.hpp"
#include "ir/stmt.hpp"
#include "ir/types.hpp"

namespace accsh::ir {

enum class Storage : std::uint8_t {
  local,     ///< A parameter too.
  global,    ///< Anything of static duration, string literals included. No kernel names one.
  argument,  ///< A scalar argument of the running kernel. All its functions can read it, none can set it.
  shared,    ///< GPU only: an aggregate of constant size, with one copy for the gang.
};

struct Variable {
  std::string name;  ///< Empty for a temporary.
  Location where;
  const Type* type = nullptr;    ///< May be null for a temporary.
  Scalar scalar = Scalar::none;  ///< `none` for an array, struct or union.
  Storage storage = Storage::local;
  std::uint32_t index = 0;  ///< Of a global in `Program::globals`, or of an argument in its kernel's.

  std::uint64_t size = 0;  ///< In bytes, unless `is_dynamic`.
  std::uint32_t align = 1;
  bool is_dynamic = false;  ///< Its `Declare` gives its size; `type->size_variable` then holds that too.
  bool is_address_taken = false;  ///< Set by `ir::address`.
  bool is_read_only = false;      ///< A global that checked code may not write: a literal, a const object.
  bool is_thread_local = false;   ///< Of a global: the plan gives each thread of the host its own.
  std::vector<std::byte> image;   ///< The first bytes of a global; the rest are zero.

  /// `image` has its value for good. For a kernel's argument, that of the array which it points to.
  bool is_table = false;
  /// A pointer argument into an allocation that no other argument points into. If it `is_read_only` too,
  /// the kernel writes nothing there.
  bool is_unaliased = false;

  std::optional<DataAction> declared;  ///< The clause of a `declare` that names it.
  /// A partial result of a reduction. Each thread has its own, and may reorder its sums and products.
  bool is_accumulator = false;
  /// It helps to count a loop whose directive promises that the loop changes nothing which its count needs.
  bool is_loop_bound = false;
  bool is_loop_index = false;  ///< A counted loop's own, which each iteration sets first.

  /// A parameter that is in memory gets its argument stored there on entry.
  [[nodiscard]] bool in_memory() const {
    return scalar == Scalar::none || is_address_taken || storage == Storage::global;
  }
};

/// A struct is passed as a pointer to it, which the callee copies from, and returned through a pointer that
/// comes first. What a `...` takes is packed in memory, each argument in a multiple of 8 bytes, behind a
/// pointer that comes last; see support/variadic.hpp.
struct Function {
  std::string name;
  Location where;
  const Type* type = nullptr;
  Signature signature;
  std::uint32_t index = 0;  ///< In `Program::functions`; it survives a redefinition.
  bool is_defined = false;
  bool is_library = false;        ///< Its text is the built-in library's.
  bool is_outlined = false;       ///< The plan made it of a `parallel` region, and it ends with the plan.
  bool is_address_taken = false;  ///< Set by `ir::function_pointer`.
  bool is_bound = false;          ///< Kernels call it in the place of another, as `bind` says.
  std::optional<RoutineDirective> routine;

  std::vector<Variable*> parameters;
  Block body;
  std::uint32_t label_count = 0;

  bool has_constructs = false;   ///< `body` holds a `Compute` or a `Data`, or names a thread-local.
  std::optional<Block> planned;  ///< Then this is the body with calls to the runtime in their place.

  /// What a back end runs.
  [[nodiscard]] const Block& code() const { return planned ? *planned : body; }
};

/// Owns what IR points to. Nothing in it moves, and nothing dies before it does but by `keep_only`.
class Arena {
 public:
  Variable* add(Variable variable);
  const Site* add(Site site);
  Function* add(Function function);
  Type* add(Type type);
  Record* add(Record record);

  /// A local scalar, nameless unless a name helps in print.
  Variable* temporary(Scalar scalar, std::string name = {});

  /// How many objects it holds.
  [[nodiscard]] std::size_t size() const;

  /// Empties the other objects, whose places later ones take.
  void keep_only(const std::function<bool(const void*)>& is_needed);

 private:
  template <typename T>
  struct Pool {
    T* add(T object);
    void keep_only(const std::function<bool(const void*)>& is_needed);
    [[nodiscard]] std::size_t size() const { return objects.size() - spare.size(); }

    std::deque<T> objects;
    std::vector<T*> spare;
  };

  Pool<Variable> variables_;
  Pool<Site> sites_;
  Pool<Function> functions_;
  Pool<Type> types_;
  Pool<Record> records_;
};

/// The functions and globals, by their indices.
struct Program {
  [[nodiscard]] bool has(const Function& function) const;
  [[nodiscard]] bool has(const Variable& global) const;

  std::vector<Function*> functions;
  std::vector<Variable*> globals;
  std::vector<std::uint32_t> vacant_functions;
  std::vector<std::uint32_t> vacant_globals;

  /// Gives it an index: a vacant one, if there is one.
  Function* add(Function* function);
  Variable* add(Variable* global);

  void remove(const Function& function);
  void remove(const Variable& global);

  Arena arena;
  bool has_unaligned_pointers = false;  ///< It takes the address of a packed member.

  // What a vacant index holds: a function with no body, and a global with no memory.
  Function no_function;
  Variable no_global{.storage = Storage::global, .is_dynamic = true};
};

/// A kernel made ready for one processor: plain functions, with its loops shared out. They are its own,
/// outside `Program::functions`, call only each other and builtins, and name no global.
struct LoweredKernel {
  Arena arena;
  std::string name;  ///< A C identifier.
  KernelVariant variant;
  std::vector<Scalar> arguments;  ///< The kernel's own, then a pointer for each of `scratch`.
  std::vector<ScratchRequest> scratch;
  bool fuses = false;                ///< For a CPU: see `fused_operand`.
  bool has_tiles = false;            ///< For a CPU: neighbouring iterations stand side by side in its code.
  bool polls = true;                 ///< False for one that soon ends, and must not be stopped halfway.
  bool expects_fault = false;        ///< A range test has failed, so its speed matters little.
  std::uint32_t batched_loads = 0;   ///< See jit/gpu_batches.hpp.
  Function* entry = nullptr;         ///< Has no parameters. Each gang runs it; on a GPU, each thread.
  std::vector<Function*> functions;  ///< The entry too.
};

}  // namespace accsh::ir

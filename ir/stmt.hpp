// Statements of the IR. Control flow stays structured, so each analysis of loops is written once.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <type_traits>
#include <variant>
#include <vector>

#include "ir/directive.hpp"
#include "ir/expr.hpp"
#include "ir/schedule.hpp"

namespace accsh::ir {

struct Stmt;
using Block = std::vector<Stmt>;

/// Marks where a local begins, a temporary too: it is used only inside the block that holds this.
/// With no size it does nothing: a local lives as long as its function's call, and one in a register
/// that is read before it is set gives zero or an earlier value, never a stray pointer. With a size
/// (i64 bytes) it makes an array anew, local or static, and ends the one that it made before.
struct Declare {
  Variable* variable = nullptr;
  Expr size;
};

/// Sets a scalar variable, in a register or in memory.
struct Assign {
  Variable* variable = nullptr;
  Expr value;
};

struct Store {
  Expr address;
  Expr value;
  Access access;
};

/// As memmove. The size is an i64; a negative one is out of bounds, and zero checks nothing.
struct Copy {
  Expr to, from, size;
  Access to_access, from_access;
};

/// As memset, with a u8.
struct Fill {
  Expr to, byte, size;
  Access access;
};

/// Calls one of a function, a builtin or a pointer. The arguments of a function match its signature.
struct Call {
  Variable* result = nullptr;  ///< A register, or null to drop the value.
  Function* function = nullptr;
  const Builtin* builtin = nullptr;
  Expr pointer;
  Scalar returns = Scalar::none;
  std::vector<Expr> arguments;
  const Site* site = nullptr;
};

/// In one indivisible step, `previous = *address` and `*address = desired`. `desired` reads nothing but
/// `previous`, other registers and constants; it is null for an atomic read. `previous` is a register
/// of at most 8 bytes, or else a pointer.
struct Atomic {
  Expr address;
  Variable* previous = nullptr;
  Expr desired;
  Access access;
};

/// A condition is an integer, true if it is not zero.
struct If {
  Expr condition;
  Block then, otherwise;
};

/// `for`, `while` and `do`: init, then over and over: test, leave unless condition, body, step.
/// A `Continue` goes to the step. An increment whose value is unused is a single `Assign`.
struct Loop {
  Block init, test;
  Expr condition;
  Block body, step;
  bool tests_first = true;  ///< False for `do`, which begins at its body.
  std::shared_ptr<const LoopDirective>
      directive;  ///< Back ends ignore it: outside a kernel it means nothing.
};

/// `for (counter = begin; counter < end; counter += step)` in i64, made by the plan. The three are
/// evaluated once, the step is positive, the counter does not overflow, and the body never sets it.
struct For {
  Variable* counter = nullptr;
  Expr begin, end, step;
  Block body;
  bool is_simd = false;  ///< No iteration touches memory that another one writes.
  std::shared_ptr<Schedule> schedule;
  std::uint32_t unroll = 0;  ///< Advice: turns to compile as one, or 0 to leave that to the back end.

  /// If set, `end` is only a guess, and the loop runs while this holds. The guess is right where
  /// `cannot_wrap` holds on entry and the loop writes nothing that this reads. Back ends see no such loop.
  Expr test;
  Expr cannot_wrap;
};

/// `Break` and `Continue` belong to the innermost `Loop` or `For`; a `switch` is left by a `Goto`.
struct Break {};
struct Continue {};

/// A label's number is unique in its function. A jump may enter any `If` or `Loop`.
struct Label {
  std::uint32_t number = 0;
};
struct Goto {
  std::uint32_t label = 0;
};

struct Switch {
  struct Case {
    std::int64_t low = 0, high = 0;  ///< As `wrap` leaves them for the type of the value.
    std::uint32_t label = 0;
  };
  Expr value;
  std::vector<Case> cases;
  std::uint32_t otherwise = 0;
};

/// Running off the end of a function returns zero.
struct Return {
  Expr value;
};

// Constructs that sema makes and the plan removes.

struct Compute {
  std::shared_ptr<const ComputeDirective> directive;
  Block body;
};

struct Data {
  std::shared_ptr<const DataDirective> directive;
  Block body;  ///< Of a region.
};

// Statements that only kernels have.

/// The threads at `levels` combine their values, and each gets the result. Lowering removes it.
struct Fold {
  Variable* result = nullptr;
  Expr value;
  ReductionOp op = ReductionOp::add;
  bool is_boolean = false;
  Levels levels;
};

/// Faults with a fixed message; the site's name is its text.
struct Fail {
  enum class Reason : std::uint8_t { bad_call, out_of_memory };
  Reason reason = Reason::bad_call;
  const Site* site = nullptr;
};

/// Orders this thread's earlier accesses before its later ones, as the whole device sees them.
struct Fence {};

/// GPU only. Threads are numbered `worker * lanes + lane`. Waits for an aligned group of them, a power of
/// two up to 32, or with 0 for the whole gang, and orders their accesses to memory.
struct Barrier {
  std::uint32_t threads = 0;
};

/// GPU only. All of an aligned group of `threads` (a power of two up to 32) take part. Each gets the value
/// of the thread whose number differs in the bits of `butterfly`, or with 0 that of the group's first.
/// The value has any type, and a pointer keeps its bounds.
struct Shuffle {
  Variable* result = nullptr;
  Expr value;
  std::uint32_t threads = 32;
  std::uint32_t butterfly = 0;
  std::int32_t rotation = 0;  ///< If not 0, it is that of the thread so many places on, round the group.
};

/// GPU only. As `Shuffle` from the first thread, but for the whole gang and several registers at once.
/// After either, a thread that was handed a pointer ends if any thread has faulted: the first may be gone.
struct Broadcast {
  std::vector<Variable*> variables;
};

/// GPU only. A whole warp adds the product of a 16 by 4 and a 4 by 8 matrix to a third, all of `double`. With
/// `g = lane / 4` and `q = lane % 4`, a thread holds `left` at (g, q) and (g + 8, q), `right` at (q, g), and
/// the rest at (g, 2q), (g, 2q + 1), (g + 8, 2q) and (g + 8, 2q + 1).
struct MatrixMultiply {
  std::array<Variable*, 4> results{};
  std::array<Expr, 2> left;
  Expr right;
  std::array<Expr, 4> addends;
};

template <typename T, typename Variant>
constexpr bool is_alternative = false;
template <typename T, typename... Alternatives>
constexpr bool is_alternative<T, std::variant<Alternatives...>> = (std::is_same_v<T, Alternatives> || ...);

struct Stmt {
  using Node = std::variant<Declare, Assign, Store, Copy, Fill, Call, Atomic, If, Loop, For, Break, Continue,
                            Label, Goto, Switch, Return, Compute, Data, Fold, Fail, Fence, Barrier, Shuffle,
                            Broadcast, MatrixMultiply>;

  template <typename T>
    requires is_alternative<T, Node>
  Stmt(T statement, Location place = {}) : node(std::move(statement)), where(place) {}

  // Out of line, since every file would otherwise compile them for each alternative.
  Stmt(const Stmt& other);
  Stmt(Stmt&& other) noexcept;
  Stmt& operator=(const Stmt& other);
  Stmt& operator=(Stmt&& other) noexcept;
  ~Stmt();

  template <typename T>
  [[nodiscard]] T* as() {
    return std::get_if<T>(&node);
  }
  template <typename T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(&node);
  }
  template <typename... T>
  [[nodiscard]] bool is() const {
    return (std::holds_alternative<T>(node) || ...);
  }

  Node node;
  Location where;
};

}  // namespace accsh::ir

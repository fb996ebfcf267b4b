// Expressions of the IR: immutable trees that change nothing, though they may fault.
#pragma once

#include <cstdint>
#include <memory>
#include <variant>
#include <vector>

#include "support/scalar.hpp"
#include "support/source.hpp"

namespace accsh::ir {

struct Builtin;
struct Function;
struct Type;
struct Variable;

/// How memory is read or written.
struct Access {
  const Site* site = nullptr;  ///< Names the base of the access: `a` for `a[i]`. Set if it is checked.
  const Type* type = nullptr;  ///< Of the lvalue; null for an access that the compiler made.
  std::uint32_t align = 1;     ///< What the address must be a multiple of, on a device that cares.
  std::uint32_t row_length =
      0;  ///< If not 0, the address ends in a subscript of a row that has so many elements.
  bool is_checked = true;
  bool is_volatile = false;
  bool is_member = false;    ///< The lvalue is a member of a struct or union.
  bool is_in_union = false;  ///< The lvalue names a member of a union, so it may overlap any type.
};

/// What a kernel can ask about where it runs. All are i64.
enum class Query : std::uint8_t {
  gang_x,  ///< This gang's index in each dimension,
  gang_y,
  gang_z,
  gangs_x,  ///< and the number of gangs in it.
  gangs_y,
  gangs_z,
  worker,  ///< GPU only: threadIdx.y.
  lane,    ///< GPU only: threadIdx.x.
};

// Operands of arithmetic have the type of the result. Nothing is undefined: integers wrap, a shift
// count is taken modulo the width, and a float out of an integer's range converts to some value.
enum class Op : std::uint8_t {
  constant,  ///< An integer (as `wrap` leaves it), a float, or a pointer that has no allocation.
  read,      ///< A scalar variable, in a register or in memory.
  address,   ///< Of a variable that is in memory, with that variable's bounds.
  function,  ///< The address of a function: `function_address(index)`.
  handle,    ///< A u64 that is the address of a description for the runtime. Host code only.
  query,
  load,  ///< (address)

  negate,  ///< These take integers and floats; complex arithmetic is spelled out in parts.
  add,
  subtract,
  multiply,
  divide,   ///< Of integers, with a site: faults on zero. Without one the divisor is neither 0 nor -1.
  minimum,  ///< Of floats, as fmin and fmax.
  maximum,
  remainder,  ///< These take integers. The site is as for `divide`.
  bit_and,
  bit_or,
  bit_xor,
  shift_left,
  shift_right,

  equal,  ///< Compare two integers, floats or pointers of one type, giving the i32 0 or 1.
  not_equal,
  less,
  less_equal,

  convert,  ///< Among integers and floats; ptr to u64; u64 to ptr, which looks up the allocation.
  select,   ///< (integer, if it is not zero, if it is). Evaluates only the operand that it chooses.
  math,     ///< A builtin of the kind `math`, on its operands.
  complex,  ///< (real, imaginary)
  real,
  imaginary,

  offset,    ///< (pointer, i64 bytes). Keeps the pointer's allocation, wherever it lands.
  readable,  ///< (pointer, i64 bytes >= 0): 1 if all those bytes may be read, else 0. Never faults.
  writable,
  window,  ///< (pointer, i64 bytes): the same address with those bytes as its bounds. GPU only.
};

/// The detail of floating-point arithmetic under `#pragma STDC FP_CONTRACT OFF`: its operands and its result
/// are rounded, so it is no part of a fused multiply-add.
struct Uncontracted {};

struct Node;
using Expr = std::shared_ptr<const Node>;

struct Node {
  using Detail = std::variant<std::monostate, std::int64_t, long double, Variable*, Function*, const Builtin*,
                              const Site*, const void*, Query, Access, Uncontracted>;

  Op op = Op::constant;
  Scalar type = Scalar::none;
  std::uint32_t depth = 1;  ///< Of the tree. Whoever builds a tree keeps it near `deepest_expression`.
  std::vector<Expr> operands;
  Detail detail;

  [[nodiscard]] std::int64_t integer() const { return std::get<std::int64_t>(detail); }
  [[nodiscard]] long double floating() const { return std::get<long double>(detail); }
  [[nodiscard]] Variable* variable() const { return std::get<Variable*>(detail); }
  [[nodiscard]] Function* function() const { return std::get<Function*>(detail); }
  [[nodiscard]] const Builtin* builtin() const { return std::get<const Builtin*>(detail); }
  [[nodiscard]] const Site* site() const { return std::get<const Site*>(detail); }
  [[nodiscard]] const void* handle() const { return std::get<const void*>(detail); }
  [[nodiscard]] Query query() const { return std::get<Query>(detail); }
  [[nodiscard]] const Access& access() const { return std::get<Access>(detail); }
  [[nodiscard]] bool is_uncontracted() const { return std::holds_alternative<Uncontracted>(detail); }
};

/// Passes recurse over expressions, so a deeper one is cut by a temporary.
constexpr std::uint32_t deepest_expression = 128;

}  // namespace accsh::ir

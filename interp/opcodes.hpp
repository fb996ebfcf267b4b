// The instruction set, listed once. The enums, the printer and the machine's labels all derive from the list.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "support/scalar.hpp"

// The types that an operation has opcodes for. T takes a name and a type, U the name of an untyped operation.
// clang-format off
#define ACCSH_UNTYPED(T, U, name)  U(name)
#define ACCSH_NARROW(T, U, name)   T(name, i8) T(name, u8) T(name, i16) T(name, u16) T(name, i32) T(name, u32)
#define ACCSH_INTEGERS(T, U, name) ACCSH_NARROW(T, U, name) T(name, i64) T(name, u64)
#define ACCSH_COUNTERS(T, U, name) T(name, i32) T(name, u32) T(name, i64) T(name, u64)
#define ACCSH_SSE(T, U, name)      T(name, f32) T(name, f64)
#define ACCSH_FLOATS(T, U, name)   ACCSH_SSE(T, U, name) T(name, f80)
#define ACCSH_NUMBERS(T, U, name)  ACCSH_INTEGERS(T, U, name) ACCSH_FLOATS(T, U, name)
#define ACCSH_COMMON(T, U, name)   ACCSH_COUNTERS(T, U, name) ACCSH_SSE(T, U, name)
#define ACCSH_TESTED(T, U, name)   T(name, i64) T(name, u64) ACCSH_SSE(T, U, name)
#define ACCSH_COMPARED(T, U, name) ACCSH_TESTED(T, U, name) T(name, f80)
#define ACCSH_TARGETS(T, U, name)  T(name, i32) ACCSH_COMPARED(T, U, name)
#define ACCSH_WIDTHS(T, U, name)   T(name, i64) T(name, ptr) T(name, c64) T(name, c80)
#define ACCSH_STORED(T, U, name)   T(name, u8) T(name, u16) T(name, u32) ACCSH_WIDTHS(T, U, name)
#define ACCSH_LOADED(T, U, name)   ACCSH_NARROW(T, U, name) ACCSH_WIDTHS(T, U, name)
#define ACCSH_ATOMIC(T, U, name)   ACCSH_NARROW(T, U, name) T(name, i64) T(name, ptr)

// Each row has a name, its types, and a letter for each of the operands a to e: `r` is a register, `j` a
// jump, `n` a number, `-` unused. `W` is a 64-bit number and `P` a pointer, either of which fills d and e.
// What an operation does is the member of `Core` (core.hpp) with its name.
#define ACCSH_OPERATIONS(X)                            \
  X(move, WIDTHS, "rr")                                \
  X(constant, UNTYPED, "r--W")                         \
  X(constants, UNTYPED, "rn-P")                        \
  X(clear, UNTYPED, "rn")                              \
  X(point_to, UNTYPED, "r--P")                         \
  X(argument, WIDTHS, "rn")                            \
  X(query, UNTYPED, "rn")                              \
                                                       \
  X(negate, NUMBERS, "rr")                             \
  X(add, NUMBERS, "rrr")                               \
  X(subtract, NUMBERS, "rrr")                          \
  X(multiply, NUMBERS, "rrr")                          \
  X(divide, NUMBERS, "rrr")                            \
  X(minimum, NUMBERS, "rrr")                           \
  X(maximum, NUMBERS, "rrr")                           \
  X(remainder, INTEGERS, "rrr")                        \
  X(shift_left, INTEGERS, "rrr")                       \
  X(shift_right, INTEGERS, "rrr")                      \
  X(bit_and, UNTYPED, "rrr")                           \
  X(bit_or, UNTYPED, "rrr")                            \
  X(bit_xor, UNTYPED, "rrr")                           \
  X(add_immediate, COUNTERS, "rr-W")                   \
  X(product_plus, COMMON, "rrrr")                      \
  X(product_minus, SSE, "rrrr")                        \
  X(minus_product, SSE, "rrrr")                        \
  X(fused_plus, SSE, "rrrr")                           \
  X(fused_minus, SSE, "rrrr")                          \
  X(minus_fused, SSE, "rrrr")                          \
  X(equal, COMPARED, "rrr")                            \
  X(not_equal, COMPARED, "rrr")                        \
  X(less, COMPARED, "rrr")                             \
  X(less_equal, COMPARED, "rrr")                       \
  X(narrow, NARROW, "rr")                              \
  X(from_i64, FLOATS, "rr")                            \
  X(from_u64, FLOATS, "rr")                            \
  X(from_f32, TARGETS, "rr")                           \
  X(from_f64, TARGETS, "rr")                           \
  X(from_f80, TARGETS, "rr")                           \
  X(make_complex, FLOATS, "rrr")                       \
  X(imaginary_f32, UNTYPED, "rr")                      \
  X(math_unary, SSE, "rr-P")                           \
  X(math, UNTYPED, "rr-P")                             \
                                                       \
  X(to_pointer, UNTYPED, "rr")                         \
  X(from_pointer, UNTYPED, "rr")                       \
  X(offset, UNTYPED, "rr--n")                          \
  X(offset_indexed, UNTYPED, "rrrnn")                  \
  X(accessible, UNTYPED, "rrrn")                       \
  X(require, UNTYPED, "-rrn")                          \
  X(load, LOADED, "rr--n")                             \
  X(load_indexed, LOADED, "rrrnn")                     \
  X(load_trusted, LOADED, "rr--n")                     \
  X(load_trusted_indexed, LOADED, "rrrnn")             \
  X(load_fixed, LOADED, "r--P")                        \
  X(store, STORED, "rr--n")                            \
  X(store_indexed, STORED, "rrrnn")                    \
  X(store_trusted, STORED, "rr--n")                    \
  X(store_trusted_indexed, STORED, "rrrnn")            \
  X(store_fixed, STORED, "r--P")                       \
  X(copy, UNTYPED, "rrr")                              \
  X(fill, UNTYPED, "rrr")                              \
  X(atomic_load, ATOMIC, "rrn")                        \
  X(atomic_replace, ATOMIC, "jrrr")                    \
  X(fence, UNTYPED, "")                                \
                                                       \
  X(mark_locals, UNTYPED, "r")                         \
  X(release_locals, UNTYPED, "r")                      \
  X(make_local, UNTYPED, "r--P")                       \
  X(remake_local, UNTYPED, "rr-P")                     \
  X(remake_global, UNTYPED, "-r-P")                    \
  X(find_global, UNTYPED, "r--P")                      \
                                                       \
  X(poll, UNTYPED, "---P")                             \
  X(count_turn, UNTYPED, "-r-P")                       \
  X(jump, UNTYPED, "j")                                \
  X(jump_table, UNTYPED, "-rnW")                       \
  X(table_entry, UNTYPED, "j")                         \
  X(if_equal, TESTED, "jrr")                           \
  X(if_not_equal, TESTED, "jrr")                       \
  X(if_less, TESTED, "jrr")                            \
  X(if_not_less, TESTED, "jrr")                        \
  X(if_less_equal, TESTED, "jrr")                      \
  X(if_not_less_equal, TESTED, "jrr")                  \
  X(if_equal_immediate, UNTYPED, "jr-W")               \
  X(if_not_equal_immediate, UNTYPED, "jr-W")           \
  X(if_less_immediate, UNTYPED, "jr-W")                \
  X(if_not_less_immediate, UNTYPED, "jr-W")            \
  X(if_less_equal_immediate, UNTYPED, "jr-W")          \
  X(if_not_less_equal_immediate, UNTYPED, "jr-W")      \
  X(loop_less, COUNTERS, "jrrr")                       \
  X(loop_less_equal, COUNTERS, "jrrr")                 \
  X(loop_greater, COUNTERS, "jrrr")                    \
  X(loop_greater_equal, COUNTERS, "jrrr")              \
                                                       \
  X(call, UNTYPED, "rr-P")                             \
  X(call_outside, UNTYPED, "rr-P")                     \
  X(call_pointer, UNTYPED, "rrrP")                     \
  X(call_builtin, UNTYPED, "rr-P")                     \
  X(return_value, WIDTHS, "r")                         \
  X(return_nothing, UNTYPED, "")                       \
  X(fail, UNTYPED, "n")
// clang-format on

/// Expands to ACCSH_TYPED_OPCODE or ACCSH_UNTYPED_OPCODE, which its user defines, for each opcode.
#define ACCSH_OPCODES_OF(name, types, operands) ACCSH_##types(ACCSH_TYPED_OPCODE, ACCSH_UNTYPED_OPCODE, name)
#define ACCSH_OPCODES ACCSH_OPERATIONS(ACCSH_OPCODES_OF)

namespace accsh::interp {

enum class Operation : std::uint8_t {
#define X(name, types, operands) name,
  ACCSH_OPERATIONS(X)
#undef X
};

/// An operation on one type.
enum class Opcode : std::uint16_t {
#define ACCSH_TYPED_OPCODE(name, type) name##_##type,
#define ACCSH_UNTYPED_OPCODE(name) name,
  ACCSH_OPCODES
#undef ACCSH_TYPED_OPCODE
#undef ACCSH_UNTYPED_OPCODE
      stop,  ///< Leaves the machine's loop. No function has one: it follows the call that the host makes.
};

/// Nothing if the operation has no opcode for that type. An untyped operation takes `none`.
std::optional<Opcode> find_opcode(Operation operation, Scalar type);

Operation operation_of(Opcode opcode);
std::string_view spelling(Opcode opcode);
std::string_view operand_letters(Operation operation);

}  // namespace accsh::interp

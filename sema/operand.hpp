// What an expression comes to, and how an lvalue is read, written and pointed at.
#pragma once

#include <optional>

#include "sema/context.hpp"

namespace accsh::sema {

/// An rvalue. Its tree is evaluated where it is used, which C's rules of order allow.
struct Value {
  const Type* type = nullptr;
  ir::Expr expr;      ///< Null for void. For a struct or union, which stays where it is, its address.
  ir::Access access;  ///< How to copy from a struct or union.
};

/// An expression before it is converted to a value.
struct Operand {
  enum class Form : std::uint8_t { value, variable, memory, function };
  enum class Part : std::uint8_t { whole, real, imaginary };

  Form form = Form::value;
  const Type* type = nullptr;
  ir::Expr expr;  ///< The value; the address in memory; what a variable is known to hold, or null.
  bool is_lvalue = false;

  ir::Variable* variable = nullptr;  ///< A scalar one.
  Part part = Part::whole;           ///< Of a complex variable.

  ir::Function* function = nullptr;
  const ir::Builtin* builtin = nullptr;

  // Of memory.
  const grammar::Expr* base = nullptr;  ///< What a fault calls it,
  const Site* site = nullptr;           ///< or else this. With neither, the access needs no check.
  std::uint32_t align = 1;
  const ir::Member* bit_field = nullptr;
  bool is_member = false;
  bool is_in_union = false;
  std::uint32_t row_length = 0;  ///< As in `ir::Access`.
};

/// Whether anything takes the value of an expression. If not, it may have none.
enum class Use : std::uint8_t { value, effect };

Operand rvalue(const Type* type, ir::Expr expr);
Operand rvalue(const Value& value);
Operand nothing(const Context& cx);
Operand in_memory(const Type* type, ir::Expr address, const grammar::Expr* base);

/// A variable as the type that a declaration gave it. `name` is for the faults of an array or struct.
Operand variable_operand(ir::Variable* variable, const Type* type, const grammar::Expr* name = nullptr);

/// What lies `offset` bytes inside an object in memory.
Operand part_at(const Operand& whole, const Type* type, std::uint64_t offset);
Operand member_of(Context& cx, const Operand& record, const ir::Member& member);

/// The conversions of C11 6.3.2.1: an lvalue is read, and an array or function becomes a pointer.
Value value_of(Context& cx, const Operand& operand, Location where);

/// Of anything but a plain value or a bit-field.
ir::Expr address_of(Context& cx, const Operand& operand, Location where);

ir::Access access_to(Context& cx, const Operand& memory);

/// Throws unless `target`, written as `syntax`, can be assigned.
void check_modifiable(const Operand& target, const grammar::Expr& syntax);

/// `value` has the target's type already.
void store(Context& cx, const Operand& target, const Value& value);

/// An integer in memory that holds bits of a bit-field.
struct Chunk {
  Operand memory;
  int position = 0;  ///< Of its lowest bit, counted from the field's.
};

/// The smallest aligned chunk that holds all of a bit-field. Only in a packed struct may there be none.
std::optional<Chunk> word_around(Context& cx, const Operand& field);

/// The field's value where such a word has the value `held`; and a chunk's once the field is set to `value`.
Value bit_field_in(Context& cx, const Operand& field, const Chunk& chunk, const ir::Expr& held);
ir::Expr with_bit_field(const Operand& field, const Chunk& chunk, const ir::Expr& held,
                        const ir::Expr& value);

/// What `target` will hold once `value` is stored: a bit-field drops the high bits.
Value as_stored(Context& cx, const Operand& target, const Value& value);

}  // namespace accsh::sema

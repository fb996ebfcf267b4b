#include "sema/operand.hpp"

#include <algorithm>
#include <bit>

#include "ir/build.hpp"
#include "sema/atomic_objects.hpp"
#include "sema/emulated_numbers.hpp"
#include "sema/linker.hpp"

namespace accsh::sema {
namespace {

using ir::Op;
using Form = Operand::Form;

ir::Expr u64(std::uint64_t bits) { return ir::integer(Scalar::u64, static_cast<std::int64_t>(bits)); }

/// Moves bits up, or down if `count` is negative.
ir::Expr shifted(ir::Expr bits, int count) {
  return ir::binary(count < 0 ? Op::shift_right : Op::shift_left, std::move(bits), u64(std::abs(count)));
}

const Type* unsigned_like(Context& cx, const Operand& field, std::uint32_t bytes) {
  constexpr std::array scalars{Scalar::u8, Scalar::u16, Scalar::u32, Scalar::u64};
  return cx.types.qualified_like(cx.types.of(scalars.at(std::countr_zero(bytes))), field.type);
}

/// Covers just the bytes that hold a bit-field, as its neighbours may belong to another thread or be absent.
std::vector<Chunk> chunks_of(Context& cx, const Operand& field) {
  const ir::Member& member = *field.bit_field;
  const std::uint32_t bytes = (member.bit_offset + *member.bit_width + 7) / 8;
  std::vector<Chunk> chunks;
  for (std::uint32_t done = 0; done < bytes;) {
    const std::uint32_t size = std::bit_floor(bytes - done);
    const Type* type = unsigned_like(cx, field, size);
    chunks.push_back(
        {part_at(field, type, done), static_cast<int>(8 * done) - static_cast<int>(member.bit_offset)});
    done += size;
  }
  return chunks;
}

ir::Expr load(Context& cx, const Operand& memory) {
  return ir::load(memory.type->scalar, memory.expr, access_to(cx, memory));
}

/// The low bits of `bits` as the value of a bit-field, which is an `int` if that holds it.
Value bit_field_value(Context& cx, const Operand& field, ir::Expr bits) {
  const std::uint32_t width = *field.bit_field->bit_width;
  const bool has_sign = is_signed(field.type->scalar);
  const Type* type = cx.types.unqualified(field.type);
  if (width <= 32) type = cx.types.of(has_sign || width < 32 ? Scalar::i32 : Scalar::u32);

  const Scalar wide = has_sign ? Scalar::i64 : Scalar::u64;
  const ir::Expr spare = ir::integer(wide, 64 - width);
  const ir::Expr at_top = ir::binary(Op::shift_left, ir::convert(wide, std::move(bits)), spare);
  return {type, ir::convert(type->scalar, ir::binary(Op::shift_right, at_top, spare))};
}

Value read_bit_field(Context& cx, const Operand& field) {
  ir::Expr bits = u64(0);
  for (const Chunk& chunk : chunks_of(cx, field)) {
    bits = ir::binary(Op::bit_or, bits,
                      shifted(ir::convert(Scalar::u64, load(cx, chunk.memory)), chunk.position));
  }
  return bit_field_value(cx, field, bits);
}

void write_bit_field(Context& cx, const Operand& field, const ir::Expr& value) {
  std::vector<Chunk> chunks = chunks_of(cx, field);
  ir::Expr bits = ir::convert(Scalar::u64, value);
  if (chunks.size() > 1) {
    // The first store may change what either depends on.
    bits = cx.out().spill(bits);
    Operand fixed = field;
    fixed.expr = cx.out().spill(field.expr);
    chunks = chunks_of(cx, fixed);
  }
  for (const Chunk& chunk : chunks) {
    cx.out().emit(ir::Store{chunk.memory.expr, with_bit_field(field, chunk, load(cx, chunk.memory), bits),
                            access_to(cx, chunk.memory)});
  }
}

ir::Expr read_variable(const Operand& operand) {
  ir::Expr whole = operand.expr ? operand.expr : ir::read(operand.variable);
  if (operand.part == Operand::Part::whole) return whole;
  return operand.part == Operand::Part::real ? ir::real(whole) : ir::imaginary(whole);
}

void write_variable(Context& cx, const Operand& target, ir::Expr value) {
  if (target.part == Operand::Part::real)
    value = ir::complex(value, ir::imaginary(ir::read(target.variable)));
  if (target.part == Operand::Part::imaginary)
    value = ir::complex(ir::real(ir::read(target.variable)), value);
  cx.out().emit(ir::Assign{target.variable, std::move(value)});
}

}  // namespace

Operand rvalue(const Type* type, ir::Expr expr) { return {.type = type, .expr = std::move(expr)}; }

Operand rvalue(const Value& value) {
  if (!is_record(value.type)) return rvalue(value.type, value.expr);
  return {.form = Form::memory,
          .type = value.type,
          .expr = value.expr,
          .site = value.access.site,
          .align = value.access.align};
}

Operand nothing(const Context& cx) { return rvalue(cx.types.void_type(), nullptr); }

Operand in_memory(const Type* type, ir::Expr address, const grammar::Expr* base) {
  return {.form = Form::memory,
          .type = type,
          .expr = std::move(address),
          .is_lvalue = true,
          .base = base,
          .align = ir::align_of(*type)};
}

Operand variable_operand(ir::Variable* variable, const Type* type, const grammar::Expr* name) {
  if (!is_scalar(type)) return in_memory(type, ir::address(variable), name);
  return {.form = Form::variable, .type = type, .is_lvalue = true, .variable = variable};
}

Operand part_at(const Operand& whole, const Type* type, std::uint64_t offset) {
  Operand part = whole;
  part.type = type;
  part.expr = ir::offset(whole.expr, ir::i64(static_cast<std::int64_t>(offset)));
  part.align = 1U << std::countr_zero(whole.align | offset);
  part.bit_field = nullptr;
  part.row_length = 0;
  return part;
}

Operand member_of(Context& cx, const Operand& record, const ir::Member& member) {
  Operand result = part_at(record, cx.types.qualified_like(member.type, record.type), member.offset);
  if (member.bit_width) result.bit_field = &member;
  result.is_member = true;
  result.is_in_union |= record.type->record->is_union;
  return result;
}

Value value_of(Context& cx, const Operand& operand, Location where) {
  const Type* type = operand.type;
  if (operand.form == Form::value) return {type, operand.expr};
  if (is_function(type)) return {cx.types.pointer_to(type), address_of(cx, operand, where)};
  if (is_array(type)) return {cx.types.pointer_to(type->element), operand.expr};
  if (is_void(type)) return {cx.types.void_type()};
  if (!is_complete(type)) throw Fault(Kind::type, where, "this has the incomplete type {}", quoted(type));
  if (operand.bit_field) return read_bit_field(cx, operand);
  if (type->is_atomic) return value_of(cx, rvalue(load_atomic_object(cx, operand, where)), where);
  if (is_emulated(type)) return read_emulated(cx, operand, where);

  type = cx.types.unqualified(type);
  if (is_record(type)) return {type, operand.expr, access_to(cx, operand)};
  return {type, operand.form == Form::variable ? read_variable(operand) : load(cx, operand)};
}

ir::Expr address_of(Context& cx, const Operand& operand, Location where) {
  switch (operand.form) {
    case Form::function:
      return ir::function_pointer(operand.builtin ? wrapper_of(cx, *operand.builtin, where)
                                                  : operand.function);
    case Form::variable:
      return ir::offset(ir::address(operand.variable),
                        operand.part == Operand::Part::imaginary ? bytes_of(operand.type) : ir::i64(0));
    default: return operand.expr;
  }
}

ir::Access access_to(Context& cx, const Operand& memory) {
  // No access needs more than its scalar's alignment, whatever an attribute promises.
  const std::uint32_t needed = is_scalar(memory.type) ? align_of(memory.type->scalar) : align_of(Scalar::ptr);
  const Site* site =
      memory.base ? cx.site(grammar::start(*memory.base), grammar::spelling(*memory.base)) : memory.site;
  return {.site = site,
          .type = memory.type,
          .align = std::min(memory.align, needed),
          .row_length = memory.row_length,
          .is_checked = site != nullptr,
          .is_volatile = memory.type->is_volatile,
          .is_member = memory.is_member,
          .is_in_union = memory.is_in_union};
}

void check_modifiable(const Operand& target, const grammar::Expr& syntax) {
  const Type* type = target.type;
  const char* reason = nullptr;
  if (!target.is_lvalue || is_function(type)) {
    reason = "it is not an lvalue";
  } else if (is_array(type)) {
    reason = "it is an array; assign its elements, or use memcpy";
  } else if (type->is_const) {
    reason = "it is const";
  } else if (!is_complete(type)) {
    reason = "its type is incomplete";
  } else if (is_record(type) && type->record->has_const_member) {
    reason = "it has a const member";
  }
  if (reason)
    throw Fault(Kind::type, grammar::start(syntax), "cannot assign to '{}': {}", grammar::spelling(syntax),
                reason);
}

void store(Context& cx, const Operand& target, const Value& value) {
  if (target.type->is_atomic && !target.bit_field) {
    store_atomic_object(cx, target, value);
  } else if (is_emulated(target.type)) {
    write_emulated(cx, target, value);
  } else if (target.form == Form::variable) {
    write_variable(cx, target, value.expr);
  } else if (target.bit_field) {
    write_bit_field(cx, target, value.expr);
  } else if (is_record(target.type)) {
    cx.out().emit(
        ir::Copy{target.expr, value.expr, bytes_of(target.type), access_to(cx, target), value.access});
  } else {
    cx.out().emit(ir::Store{target.expr, value.expr, access_to(cx, target)});
  }
}

std::optional<Chunk> word_around(Context& cx, const Operand& field) {
  const ir::Member& member = *field.bit_field;
  for (std::uint32_t bytes = 1; bytes <= size_of(field.type->scalar); bytes *= 2) {
    const std::uint64_t before = member.offset % bytes, first_bit = 8 * before + member.bit_offset;
    if (first_bit + *member.bit_width > 8ULL * bytes) continue;
    Operand word = part_at(field, unsigned_like(cx, field, bytes), 0);
    word.expr = ir::offset(word.expr, ir::i64(-static_cast<std::int64_t>(before)));
    word.align = bytes;
    return Chunk{word, -static_cast<int>(first_bit)};
  }
  return std::nullopt;
}

Value bit_field_in(Context& cx, const Operand& field, const Chunk& chunk, const ir::Expr& held) {
  return bit_field_value(cx, field, shifted(ir::convert(Scalar::u64, held), chunk.position));
}

ir::Expr with_bit_field(const Operand& field, const Chunk& chunk, const ir::Expr& held,
                        const ir::Expr& value) {
  const ir::Expr mask = shifted(u64(~0ULL >> (64 - *field.bit_field->bit_width)), -chunk.position);
  const ir::Expr kept =
      ir::binary(Op::bit_and, ir::convert(Scalar::u64, held), ir::binary(Op::bit_xor, mask, u64(~0ULL)));
  const ir::Expr added =
      ir::binary(Op::bit_and, shifted(ir::convert(Scalar::u64, value), -chunk.position), mask);
  return ir::convert(held->type, ir::binary(Op::bit_or, kept, added));
}

Value as_stored(Context& cx, const Operand& target, const Value& value) {
  return target.bit_field ? bit_field_value(cx, target, value.expr) : value;
}

}  // namespace accsh::sema

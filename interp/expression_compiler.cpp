// Constants, arithmetic and conversions.
#include "interp/expression_compiler.hpp"

#include <cstring>

#include "ir/build.hpp"
#include "ir/exposure.hpp"
#include "ir/rounding.hpp"
#include "support/diagnostic.hpp"
#include "support/offload.hpp"

namespace accsh::interp {
namespace {

using ir::Op;

Constant float_constant(Scalar type, long double value) {
  if (type == Scalar::f32) return {{std::bit_cast<std::uint32_t>(static_cast<float>(value))}};
  if (type == Scalar::f64) return {{std::bit_cast<std::uint64_t>(static_cast<double>(value))}};
  Constant constant{.slots = 2};
  std::memcpy(constant.words.data(), &value, f80_bytes);
  return constant;
}

Constant pointer_constant(runtime::Pointer pointer) {
  return {{pointer.address, reinterpret_cast<std::uintptr_t>(pointer.bounds)}, 2};
}

/// Integers are kept extended to 64 bits, so a conversion that loses nothing has nothing to do.
bool is_free_conversion(Scalar from, Scalar to) {
  if (!is_integer(from) || !is_integer(to)) return false;
  return size_of(to) == slot_bytes || (size_of(from) < size_of(to) && (is_signed(to) || !is_signed(from)));
}

Operation conversion_from(Scalar type) {
  switch (type) {
    case Scalar::u64: return Operation::from_u64;
    case Scalar::f32: return Operation::from_f32;
    case Scalar::f64: return Operation::from_f64;
    case Scalar::f80: return Operation::from_f80;
    default: return Operation::from_i64;
  }
}

Operation arithmetic_operation(Op op) {
  switch (op) {
    case Op::add: return Operation::add;
    case Op::subtract: return Operation::subtract;
    case Op::multiply: return Operation::multiply;
    case Op::divide: return Operation::divide;
    case Op::minimum: return Operation::minimum;
    case Op::maximum: return Operation::maximum;
    case Op::remainder: return Operation::remainder;
    case Op::bit_and: return Operation::bit_and;
    case Op::bit_or: return Operation::bit_or;
    case Op::bit_xor: return Operation::bit_xor;
    case Op::shift_left: return Operation::shift_left;
    case Op::shift_right: return Operation::shift_right;
    default: throw Fault(Kind::internal, {}, "the interpreter cannot run operator {}", static_cast<int>(op));
  }
}

}  // namespace

const ir::Expr& without_free_conversions(const ir::Expr& expr) {
  const bool is_free = expr->op == Op::convert && is_free_conversion(expr->operands[0]->type, expr->type);
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): the trees outlive the compiler.
  return is_free ? without_free_conversions(expr->operands[0]) : expr;
}

Register ExpressionCompiler::value(const ir::Expr& expr) {
  const ir::Expr& plain = without_free_conversions(expr);
  if (const std::optional<Register> existing = existing_register(*plain)) return *existing;
  const Register result = out_.temporary(plain->type);
  compute(plain, result);
  return result;
}

void ExpressionCompiler::compute(const ir::Expr& expr, Register result) {
  const Assembler::Scope scope(out_);
  const ir::Expr& plain = without_free_conversions(expr);
  if (const std::optional<Constant> constant = as_constant(*plain); constant && constant->slots == 1) {
    load_constant(*constant, result);
  } else if (const std::optional<Register> existing = existing_register(*plain)) {
    move(plain->type, result, *existing);
  } else if (constant) {
    const auto* bounds = reinterpret_cast<const runtime::Bounds*>(constant->words[1]);
    if (plain->type == Scalar::ptr && constant->words[0] == bounds->base) {
      out_.emit(Operation::point_to, {result}).set_wide(bounds);
    } else {
      load_constant(*constant, result);
    }
  } else if (plain->op == Op::offset) {
    offset(plain, result);
  } else {
    compute_node(*plain, result);
  }
}

Register ExpressionCompiler::as_values(std::span<const ir::Expr> arguments) {
  const Register first = out_.argument_area(static_cast<std::int32_t>(arguments.size()) * value_bytes);
  for (Register next = first; const ir::Expr& argument : arguments) {
    compute(argument, next);
    next += value_bytes;
  }
  return first;
}

std::optional<Constant> ExpressionCompiler::as_constant(const ir::Node& node) const {
  switch (node.op) {
    case Op::constant: {
      if (is_float(node.type)) return float_constant(node.type, node.floating());
      const auto bits = static_cast<std::uint64_t>(node.integer());
      return node.type == Scalar::ptr ? pointer_constant({bits, &runtime::no_bounds}) : Constant{{bits}};
    }
    case Op::function:
      return pointer_constant({function_address(node.function()->index), &runtime::no_bounds});
    case Op::handle: return Constant{{reinterpret_cast<std::uintptr_t>(node.handle())}};
    case Op::address:
      if (const auto pointer = fixed_global(*node.variable())) return pointer_constant(*pointer);
      return std::nullopt;
    default: return std::nullopt;
  }
}

std::optional<Register> ExpressionCompiler::existing_register(const ir::Node& node) {
  if (const std::optional<Constant> constant = as_constant(node)) return out_.pooled(*constant);
  if (node.op == Op::read && !node.variable()->in_memory()) return register_of(*node.variable());
  if (node.op == Op::address && node.variable()->storage != ir::Storage::global) {
    return register_of(*node.variable());
  }
  if (node.op == Op::real || (node.op == Op::imaginary && node.type != Scalar::f32)) {
    const std::optional<Register> whole = existing_register(*node.operands[0]);
    if (whole) return *whole + (node.op == Op::real ? 0 : register_bytes(node.type));
  }
  return std::nullopt;
}

void ExpressionCompiler::load_constant(const Constant& constant, Register result) {
  out_.emit(Operation::constant, {result}).set_wide(constant.words[0]);
  if (constant.slots == 2) out_.emit(Operation::constant, {result + slot_bytes}).set_wide(constant.words[1]);
}

void ExpressionCompiler::move(Scalar type, Register result, Register source) {
  if (result != source) out_.emit(Operation::move, moved_as(type), {result, source});
}

void ExpressionCompiler::compute_node(const ir::Node& node, Register result) {
  const auto operand = [&](std::size_t index) { return value(node.operands[index]); };
  switch (node.op) {
    case Op::read: access_variable(*node.variable(), result, false); break;
    case Op::address: find_global(*node.variable(), result); break;
    case Op::query: out_.emit(Operation::query, {result, static_cast<std::int32_t>(node.query())}); break;
    case Op::load: load(node, result); break;
    case Op::negate: out_.emit(Operation::negate, node.type, {result, operand(0)}); break;
    case Op::equal:
    case Op::not_equal:
    case Op::less:
    case Op::less_equal: compare(node, result); break;
    case Op::convert: convert(node, result); break;
    case Op::select: select(node, result); break;
    case Op::math: math(node, result); break;
    case Op::complex:
      out_.emit(Operation::make_complex, part_of(node.type), {result, operand(0), operand(1)});
      break;
    case Op::real:
    case Op::imaginary: take_part(node, result); break;
    case Op::readable:
    case Op::writable: {
      const Check check = node.op == Op::writable ? Check::write : Check::read;
      out_.emit(Operation::accessible, {result, operand(0), operand(1), static_cast<std::int32_t>(check)});
      break;
    }
    default: arithmetic(node, result);
  }
}

void ExpressionCompiler::arithmetic(const ir::Node& node, Register result) {
  const Operation operation = arithmetic_operation(node.op);
  if (fuse_product(node, result) || fuse_immediate(node, result)) return;
  const bool is_bitwise = find_opcode(operation, Scalar::none).has_value();
  const auto* site = std::get_if<const Site*>(&node.detail);
  const auto operand = [&](std::size_t index) {
    // A pointer's register begins with its address.
    const ir::Expr pointer = ir::forgotten_pointer(node, node.operands[index]);
    return value(pointer ? pointer : node.operands[index]);
  };
  out_.emit(operation, is_bitwise ? Scalar::none : node.type, {result, operand(0), operand(1)},
            site != nullptr ? *site : nullptr);
}

/// A product and a sum in one instruction, which rounds twice unless the code fuses them.
bool ExpressionCompiler::fuse_product(const ir::Node& node, Register result) {
  if (node.op != Op::add && node.op != Op::subtract) return false;
  const ir::Expr& left = node.operands[0];
  const ir::Expr& right = node.operands[1];
  const std::optional<std::size_t> fused =
      environment_.options.fuses ? ir::fused_operand(node) : std::nullopt;
  const bool product_first = fused ? fused == 0 : left->op == Op::multiply;
  if (!product_first && right->op != Op::multiply) return false;

  constexpr std::array twice{Operation::product_plus, Operation::product_minus, Operation::minus_product};
  constexpr std::array once{Operation::fused_plus, Operation::fused_minus, Operation::minus_fused};
  const Operation operation = (fused ? once : twice)[node.op == Op::add ? 0 : product_first ? 1 : 2];
  if (!find_opcode(operation, node.type)) return false;

  // Operands are computed from left to right, so that the first fault is the one that is reported.
  Assembler::Operands operands{result};
  const ir::Node& product = product_first ? *left : *right;
  if (!product_first) operands.d = value(left);
  operands.b = value(product.operands[0]);
  operands.c = value(product.operands[1]);
  if (product_first) operands.d = value(right);
  out_.emit(operation, node.type, operands);
  return true;
}

bool ExpressionCompiler::fuse_immediate(const ir::Node& node, Register result) {
  if (node.op != Op::add && node.op != Op::subtract) return false;
  if (!find_opcode(Operation::add_immediate, node.type)) return false;
  const bool constant_first = node.op == Op::add && node.operands[0]->op == Op::constant;
  const std::optional<std::int64_t> constant = ir::constant_of(node.operands[constant_first ? 0 : 1]);
  if (!constant) return false;
  const auto amount = static_cast<std::uint64_t>(*constant);
  out_.emit(Operation::add_immediate, node.type, {result, value(node.operands[constant_first ? 1 : 0])})
      .set_wide(node.op == Op::add ? amount : 0 - amount);
  return true;
}

void ExpressionCompiler::convert(const ir::Node& node, Register result) {
  const Scalar from = node.operands[0]->type;
  const Scalar to = node.type;
  const Register source = value(node.operands[0]);
  if (to == Scalar::ptr) {
    out_.emit(Operation::to_pointer, {result, source});
  } else if (from == Scalar::ptr) {
    out_.emit(Operation::from_pointer, {result, source});
  } else if (is_integer(from) && is_integer(to)) {
    out_.emit(Operation::narrow, to, {result, source});
  } else if (find_opcode(conversion_from(from), to)) {
    out_.emit(conversion_from(from), to, {result, source});
  } else {
    // As on x86, a float reaches a small integer by way of the next signed one that the processor has.
    out_.emit(conversion_from(from), to == Scalar::u32 ? Scalar::i64 : Scalar::i32, {result, source});
    out_.emit(Operation::narrow, to, {result, result});
  }
}

void ExpressionCompiler::select(const ir::Node& node, Register result) {
  const Label other = out_.new_label();
  const Label end = out_.new_label();
  branch(node.operands[0], false, other);
  compute(node.operands[1], result);
  out_.emit(Operation::jump, {end});
  out_.bind(other);
  compute(node.operands[2], result);
  out_.bind(end);
}

void ExpressionCompiler::math(const ir::Node& node, Register result) {
  const ir::Builtin& builtin = *node.builtin();
  const Signature& signature = builtin.signature;
  if (ir::is_square(node)) {
    const Register base = value(node.operands[0]);
    out_.emit(Operation::multiply, node.type, {result, base, base});
    return;
  }
  const bool is_unary = signature.parameters.size() == 1 && signature.parameters[0] == node.type;
  if (is_unary && find_opcode(Operation::math_unary, node.type)) {
    out_.emit(Operation::math_unary, node.type, {result, value(node.operands[0])}).set_wide(builtin.native);
    return;
  }
  const MathCaller caller = find_math_caller(signature);
  if (caller == nullptr) throw Fault(Kind::internal, {}, "the interpreter cannot call '{}'", builtin.name);
  const MathCall& call = out_.code().math_calls.emplace_back(MathCall{caller, builtin.native});
  out_.emit(Operation::math, {result, as_values(node.operands)}).set_wide(&call);
  if (find_opcode(Operation::narrow, node.type)) out_.emit(Operation::narrow, node.type, {result, result});
}

void ExpressionCompiler::take_part(const ir::Node& node, Register result) {
  const Register whole = value(node.operands[0]);
  if (node.op == Op::real) {
    move(node.type, result, whole);
  } else if (node.type == Scalar::f32) {
    out_.emit(Operation::imaginary_f32, {result, whole});
  } else {
    move(node.type, result, whole + register_bytes(node.type));
  }
}

}  // namespace accsh::interp

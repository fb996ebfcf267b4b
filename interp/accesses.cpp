// Addresses, loads and stores, and the variables that are in memory.
#include <utility>

#include "interp/expression_compiler.hpp"
#include "ir/build.hpp"
#include "runtime/runtime.hpp"

namespace accsh::interp {
namespace {

using ir::Op;

/// A constant so small that the sum of two still fits in an operand.
std::optional<std::int32_t> small_constant(const ir::Expr& expr) {
  constexpr std::int64_t limit = 1 << 30;
  const std::optional<std::int64_t> constant = ir::constant_of(expr);
  if (!constant || *constant <= -limit || *constant >= limit) return std::nullopt;
  return static_cast<std::int32_t>(*constant);
}

/// Gives the pointer of `pointer + constant`, and adds the constant to `displacement`.
ir::Expr without_displacement(const ir::Expr& address, std::int32_t& displacement) {
  if (address->op != Op::offset) return address;
  const std::optional<std::int32_t> bytes = small_constant(address->operands[1]);
  displacement += bytes.value_or(0);
  return bytes ? address->operands[0] : address;
}

/// Gives the index of `index * constant`, and sets `scale` to the constant.
ir::Expr without_scale(const ir::Expr& bytes, std::int32_t& scale) {
  if (bytes->op != Op::multiply) return bytes;
  const bool constant_first = bytes->operands[0]->op == Op::constant;
  const std::optional<std::int32_t> factor = small_constant(bytes->operands[constant_first ? 0 : 1]);
  scale = factor.value_or(1);
  return factor ? bytes->operands[constant_first ? 1 : 0] : bytes;
}

}  // namespace

Scalar moved_as(Scalar type) {
  if (slots_of(type) == 1) return Scalar::i64;
  return type == Scalar::f80 ? Scalar::c64 : type;
}

Scalar loaded_as(Scalar type) {
  if (size_of(type) >= slot_bytes) return moved_as(type);
  return type == Scalar::f32 ? Scalar::u32 : type;
}

Scalar stored_as(Scalar type) {
  switch (size_of(type)) {
    case 1: return Scalar::u8;
    case 2: return Scalar::u16;
    case 4: return Scalar::u32;
    default: return moved_as(type);
  }
}

Check ExpressionCompiler::check_for(const ir::Access& access, bool is_write) const {
  if (!access.is_checked || environment_.options.unchecked) return Check::none;
  return is_write ? Check::write : Check::read;
}

void ExpressionCompiler::tell_watcher(Register pointer, Register bytes, const ir::Access& access,
                                      bool is_write) {
  if (access.site != nullptr || environment_.options.unchecked) return;
  out_.emit(Operation::accessible, {out_.temporary(Scalar::i32), pointer, bytes,
                                    static_cast<std::int32_t>(is_write ? Check::write : Check::read)});
}

void ExpressionCompiler::tell_watcher(const ir::Expr& address, Scalar type, const ir::Access& access,
                                      bool is_write) {
  if (access.site != nullptr) return;
  const ir::Node* root = address.get();
  while (root->op == Op::offset) root = root->operands[0].get();
  if (root->op == Op::address && root->variable()->size > runtime::largest_unwatched)
    tell_watcher(value(address), value(ir::i64(size_of(type))), access, is_write);
}

const Site* ExpressionCompiler::site_of(const ir::Variable& variable) const {
  return environment_.runtime.site(variable.where, variable.name);
}

/// Nothing for a global that may yet move: one of run-time size, or one that is still to be defined.
std::optional<runtime::Pointer> ExpressionCompiler::fixed_global(const ir::Variable& variable) const {
  if (variable.storage != ir::Storage::global || variable.is_dynamic) return std::nullopt;
  const runtime::Pointer pointer = environment_.runtime.global(variable.index);
  if (pointer.bounds == &runtime::no_bounds) return std::nullopt;
  return pointer;
}

ExpressionCompiler::Place ExpressionCompiler::place_of(const ir::Expr& address) {
  Place place;
  const ir::Expr& indexed = without_displacement(address, place.displacement);
  if (indexed->op == Op::offset) {
    place.base = value(without_displacement(indexed->operands[0], place.displacement));
    place.index = value(without_scale(indexed->operands[1], place.scale));
  } else {
    place.base = value(indexed);
  }
  return place;
}

void ExpressionCompiler::offset(const ir::Expr& address, Register result) {
  const Place place = place_of(address);
  out_.emit(place.index ? Operation::offset_indexed : Operation::offset,
            {result, place.base, place.index.value_or(0), place.scale, place.displacement});
}

void ExpressionCompiler::load(const ir::Node& node, Register result) {
  tell_watcher(node.operands[0], node.type, node.access(), false);
  const Place place = place_of(node.operands[0]);
  const Operation checked = place.index ? Operation::load_indexed : Operation::load;
  const Operation trusted = place.index ? Operation::load_trusted_indexed : Operation::load_trusted;
  out_.emit(check_for(node.access(), false) == Check::none ? trusted : checked, loaded_as(node.type),
            {result, place.base, place.index.value_or(0), place.scale, place.displacement},
            node.access().site);
}

void ExpressionCompiler::store(const ir::Store& store) {
  const Register source = value(store.value);
  tell_watcher(store.address, store.value->type, store.access, true);
  const Place place = place_of(store.address);
  const Operation checked = place.index ? Operation::store_indexed : Operation::store;
  const Operation trusted = place.index ? Operation::store_trusted_indexed : Operation::store_trusted;
  out_.emit(check_for(store.access, true) == Check::none ? trusted : checked, stored_as(store.value->type),
            {source, place.base, place.index.value_or(0), place.scale, place.displacement},
            store.access.site);
}

void ExpressionCompiler::assign(const ir::Variable& variable, const ir::Expr& expr) {
  if (variable.in_memory()) {
    store_variable(variable, value(expr));
  } else {
    compute(expr, register_of(variable));
  }
}

void ExpressionCompiler::store_variable(const ir::Variable& variable, Register source) {
  access_variable(variable, source, true);
}

void ExpressionCompiler::find_global(const ir::Variable& variable, Register result) {
  out_.emit(Operation::find_global, {result}).set_wide(&environment_.runtime.global(variable.index));
}

void ExpressionCompiler::access_variable(const ir::Variable& variable, Register data, bool is_write) {
  const Scalar type = is_write ? stored_as(variable.scalar) : loaded_as(variable.scalar);
  if (variable.storage != ir::Storage::global) {
    out_.emit(is_write ? Operation::store_trusted : Operation::load_trusted, type,
              {data, register_of(variable)});
  } else if (const std::optional<runtime::Pointer> pointer = fixed_global(variable)) {
    out_.emit(is_write ? Operation::store_fixed : Operation::load_fixed, type, {data})
        .set_wide(pointer->address);
  } else {
    const Register address = out_.temporary(Scalar::ptr);
    find_global(variable, address);
    out_.emit(is_write ? Operation::store : Operation::load, type, {data, address}, site_of(variable));
  }
}

}  // namespace accsh::interp

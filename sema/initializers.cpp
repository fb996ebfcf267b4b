#include "sema/initializers.hpp"

#include <algorithm>
#include <cstring>

#include "ir/build.hpp"
#include "sema/initial_value.hpp"
#include "sema/linker.hpp"

namespace accsh::sema {
namespace {

using Piece = InitialValue::Piece;

constexpr std::uint64_t largest_image = 1ULL << 30;

/// With more constants than this, a local is copied from an image and not set piece by piece.
constexpr std::size_t most_constant_stores = 256;

bool is_bytes(const Piece& piece) { return !is_record(piece.value.type) && is_constant(piece.value.expr); }

void write_scalar(std::byte* to, const ir::Expr& value) {
  const auto write = [&](auto number, std::size_t size) { std::memcpy(to, &number, size); };
  constexpr std::size_t long_double_bytes = 10;
  if (is_complex(value->type)) {
    write_scalar(to, ir::real(value));
    write_scalar(to + size_of(part_of(value->type)), ir::imaginary(value));
  } else if (value->type == Scalar::f32) {
    write(static_cast<float>(value->floating()), sizeof(float));
  } else if (value->type == Scalar::f64) {
    write(static_cast<double>(value->floating()), sizeof(double));
  } else if (value->type == Scalar::f80) {
    write(value->floating(), long_double_bytes);
  } else {
    write(value->integer(), size_of(value->type));
  }
}

void write_to_image(ir::Variable& variable, std::uint64_t first_bit, const Piece& piece) {
  const ir::Expr& value = piece.value.expr;
  const std::uint32_t width = piece.bit_field ? *piece.bit_field->bit_width : 8 * size_of(value->type);
  const std::uint64_t end = (first_bit + width + 7) / 8;
  if (end > largest_image) {
    throw Fault(Kind::limit, variable.where, "an initialiser may reach at most {} bytes into its variable",
                largest_image);
  }
  std::vector<std::byte>& image = variable.image;
  if (image.size() < end) image.resize(end);
  if (!piece.bit_field) return write_scalar(&image[first_bit / 8], value);
  for (std::uint32_t i = 0; i < width; ++i) {
    const std::uint64_t bit = first_bit + i;
    image[bit / 8] |=
        static_cast<std::byte>((static_cast<std::uint64_t>(value->integer()) >> i & 1) << bit % 8);
  }
}

void store_piece(Context& cx, ir::Variable& variable, std::uint64_t first_bit, const Piece& piece) {
  Operand target = variable_operand(&variable, variable.type);
  if (!is_scalar(variable.type)) {
    target = part_at(target, piece.value.type, first_bit / 8);
    target.bit_field = piece.bit_field;
  }
  store(cx, target, piece.value);
}

void fill_with_zero(Context& cx, ir::Variable& variable) {
  if (is_scalar(variable.type)) return cx.out().emit(ir::Assign{&variable, ir::number(variable.scalar, 0)});
  const ir::Expr size =
      variable.is_dynamic ? bytes_of(variable.type) : ir::i64(static_cast<std::int64_t>(variable.size));
  cx.out().emit(ir::Fill{ir::address(&variable),
                         ir::number(Scalar::u8, 0),
                         size,
                         {.align = std::min(variable.align, 8U), .is_checked = false}});
}

bool leaves_gaps(const InitialValue& value) {
  std::uint64_t covered = 0;
  for (const auto& [bit, piece] : value.pieces) {
    if (piece.bit_field || bit > 8 * covered) return true;
    covered = std::max(covered, bit / 8 + ir::size_of(*piece.value.type).value());
  }
  return covered < value.size;
}

void set_by_code(Context& cx, ir::Variable& variable, const InitialValue& value) {
  const bool is_table =
      value.pieces.size() > most_constant_stores &&
      std::ranges::all_of(value.pieces, [](const auto& entry) { return is_bytes(entry.second); });
  if (is_table && value.size == ir::size_of(*value.type)) {
    ir::Variable* table = add_global(cx, {{}, variable.where}, value.type);
    table->is_read_only = true;
    for (const auto& [bit, piece] : value.pieces) write_to_image(*table, bit, piece);
    const ir::Access access{.align = std::min(table->align, 8U), .is_checked = false};
    cx.out().emit(ir::Copy{ir::address(&variable), ir::address(table), bytes_of(value.type), access, access});
    return;
  }
  if (leaves_gaps(value)) fill_with_zero(cx, variable);
  for (const auto& [bit, piece] : value.pieces) store_piece(cx, variable, bit, piece);
}

/// Whether a piece can be set before any statement runs.
bool is_known_at_load(const Context& cx, const Piece& piece) {
  const ir::Expr& expr = piece.value.expr;
  if (!is_record(piece.value.type)) return is_static(expr);
  // At file scope even a const struct may get its value from a statement.
  return !cx.scopes.at_file_scope() && is_static(expr) && expr->op == ir::Op::address &&
         (expr->variable()->name.empty() || expr->variable()->is_read_only);
}

Fault not_constant(const ir::Variable& variable, Location where) {
  return {Kind::type, where,
          "the static variable '{}' needs a constant initialiser; assign it in a statement instead",
          variable.name};
}

void set_global(Context& cx, ir::Variable& variable, const InitialValue& value, Location where) {
  variable.is_table = variable.is_read_only && std::ranges::all_of(value.pieces, [](const auto& entry) {
                        return is_bytes(entry.second);
                      });
  std::uint64_t copied_to = 0;  // Bits of a struct that code copies, which would overwrite an image.
  for (const auto& [bit, piece] : value.pieces) {
    const bool is_overlaid = bit < copied_to;
    if (is_record(piece.value.type))
      copied_to = std::max(copied_to, bit + 8 * piece.value.type->record->size);
    const auto by_code = [&, &bit = bit, &piece = piece] { store_piece(cx, variable, bit, piece); };
    if (is_bytes(piece) && !is_overlaid) {
      write_to_image(variable, bit, piece);
    } else if (is_known_at_load(cx, piece) && !(is_overlaid && cx.scopes.at_file_scope())) {
      std::ranges::move(cx.out().capture(by_code), std::back_inserter(cx.pending.load_time));
    } else if (cx.scopes.at_file_scope()) {
      by_code();
    } else {
      throw not_constant(variable, where);
    }
  }
}

}  // namespace

ir::Expr initialize(Context& cx, ir::Variable& variable, const grammar::Initializer& initializer) {
  const Type* type = variable.type;
  if (variable.is_dynamic && !initializer.expr && initializer.items.empty()) {
    fill_with_zero(cx, variable);
    return nullptr;
  }
  if (!ir::size_of(is_array(type) && !variable.is_dynamic ? *type->element : *type)) {
    throw Fault(Kind::type, initializer.where, "{} has no constant size, so it cannot be initialised",
                quoted(type));
  }
  const bool is_global = variable.storage == ir::Storage::global;
  const bool must_be_constant = is_global && !cx.scopes.at_file_scope();
  const Override constant(cx.in_static_initializer, must_be_constant);
  InitialValue value;
  ir::Block effects = cx.out().capture([&] { value = read_initializer(cx, type, initializer); });
  if (must_be_constant && !effects.empty()) throw not_constant(variable, initializer.where);
  cx.out().append(std::move(effects));

  const bool exists_already = is_global && cx.is_old(variable);
  if (exists_already) {
    cx.pending.reinitialized.push_back(&variable);
    variable.is_table = false;
  }
  if (exists_already && value.size > variable.size) {
    throw Fault(Kind::type, initializer.where, "'{}' has no room for the elements of its flexible array",
                variable.name);
  }
  lay_out(variable, value.type);
  variable.size = value.size;
  if (is_global && !exists_already) {
    set_global(cx, variable, value, initializer.where);
  } else {
    set_by_code(cx, variable, value);
  }
  const bool is_number =
      is_arithmetic(type) && !value.pieces.empty() && is_bytes(value.pieces.begin()->second);
  return is_number ? value.pieces.begin()->second.value.expr : nullptr;
}

ir::Variable* make_compound_literal(Context& cx, const Type* type, const grammar::Initializer& initializer) {
  if (type->size_variable)
    throw Fault(Kind::type, initializer.where, "a compound literal must have a constant size");
  const bool is_static = cx.scopes.at_file_scope() || cx.in_static_initializer;
  ir::Variable* object = is_static ? add_global(cx, {{}, initializer.where}, type) : cx.out().temporary(type);
  initialize(cx, *object, initializer);
  return object;
}

}  // namespace accsh::sema

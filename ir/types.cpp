#include "ir/types.hpp"

#include <fmt/core.h>

#include <array>
#include <string_view>

namespace accsh::ir {
namespace {

std::string integer_name(const Type& type) {
  constexpr std::array<std::string_view, 8> names{"",      "_Bool", "char", "char",
                                                  "short", "int",   "long", "long long"};
  std::string name(names[static_cast<std::size_t>(type.rank)]);
  if (type.rank == Rank::boolean || type.rank == Rank::plain_char) return name;
  if (!is_signed(type.scalar)) return "unsigned " + name;
  return type.rank == Rank::char_ ? "signed char" : name;
}

std::string float_name(Scalar scalar) {
  if (is_complex(scalar)) return float_name(part_of(scalar)) + " _Complex";
  if (scalar == Scalar::f32) return "float";
  return scalar == Scalar::f64 ? "double" : "long double";
}

std::string tagged(const std::string& keyword, const std::string& tag) {
  return keyword + " " + (tag.empty() ? "<anonymous>" : tag);
}

std::string base_name(const Type& type) {
  if (type.kind == TypeKind::void_type) return "void";
  if (type.record && type.record->number != Record::Number::none) return type.record->tag;
  if (type.record) return tagged(type.record->is_union ? "union" : "struct", type.record->tag);
  if (type.enumeration) return tagged("enum", type.enumeration->tag);
  return is_integer(type.scalar) ? integer_name(type) : float_name(type.scalar);
}

/// Each with a space after it.
std::string qualifiers(const Type& type) {
  return std::string(type.is_const ? "const " : "") + (type.is_volatile ? "volatile " : "") +
         (type.is_restrict ? "restrict " : "") + (type.is_atomic ? "_Atomic " : "");
}

std::string declaration(const Type& type, std::string inner, int lists_left);

std::string parameter_list(const Type& function, int lists_left) {
  if (!function.has_prototype) return "";
  if (lists_left == 0) return "...";
  std::string text;
  for (const Type* parameter : function.parameters) {
    text += (text.empty() ? "" : ", ") + declaration(*parameter, "", lists_left - 1);
  }
  if (function.is_variadic) text += text.empty() ? "..." : ", ...";
  return text.empty() ? "void" : text;
}

/// Wraps the declarator `inner` from the inside out. Typedefs can make parameter lists grow exponentially,
/// so only `lists_left` levels of them are spelled out.
std::string declaration(const Type& type, std::string inner, int lists_left) {
  const bool is_suffix = type.kind == TypeKind::array || type.kind == TypeKind::function;
  if (is_suffix && inner.starts_with('*')) inner = "(" + inner + ")";
  switch (type.kind) {
    case TypeKind::pointer:
      inner = fmt::format("*{}{}", qualifiers(type), inner);
      if (inner.ends_with(' ')) inner.pop_back();
      break;
    case TypeKind::array:
      inner += type.count ? fmt::format("[{}]", *type.count) : type.count_variable ? "[*]" : "[]";
      break;
    case TypeKind::function: inner += fmt::format("({})", parameter_list(type, lists_left)); break;
    default:
      return qualifiers(type) + base_name(type) + (inner.empty() || inner[0] == '[' ? "" : " ") + inner;
  }
  return declaration(*type.element, std::move(inner), lists_left);
}

}  // namespace

std::optional<std::uint64_t> size_of(const Type& type) {
  switch (type.kind) {
    case TypeKind::void_type:
    case TypeKind::function: return std::nullopt;
    case TypeKind::record: return type.record->is_complete ? std::optional(type.record->size) : std::nullopt;
    case TypeKind::array: {
      const std::optional<std::uint64_t> element = size_of(*type.element);
      return element && type.count ? std::optional(*element * *type.count) : std::nullopt;
    }
    default: return accsh::size_of(type.scalar);
  }
}

std::uint32_t align_of(const Type& type) {
  if (type.alignment != 0) return type.alignment;
  switch (type.kind) {
    case TypeKind::void_type:
    case TypeKind::function: return 1;
    case TypeKind::record: return type.record->align;
    case TypeKind::array: return align_of(*type.element);
    default: return accsh::align_of(type.scalar);
  }
}

std::string to_string(const Type& type) { return declaration(type, "", 2); }

}  // namespace accsh::ir

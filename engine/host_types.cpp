#include "engine/host_types.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "runtime/memory.hpp"
#include "support/diagnostic.hpp"

namespace accsh::engine {
namespace {

using TypeKind = detail::Type::Kind;

std::string_view name_of(const detail::Type& type) {
  constexpr std::array<std::string_view, 15> names{
      "void",   "signed char", "unsigned char",  "short",           "unsigned short",
      "int",    "unsigned",    "long",           "unsigned long",   "float",
      "double", "long double", "float _Complex", "double _Complex", "long double _Complex"};
  if (type.kind == TypeKind::boolean) return "_Bool";
  if (type.kind == TypeKind::character) return "char";
  return names[static_cast<std::size_t>(scalar_of(type))];
}

std::string padding(std::size_t from, std::size_t to) {
  return fmt::format(" char __at_{}[{}];", from, to - from);
}

}  // namespace

Scalar scalar_of(const detail::Type& type) {
  // Each family of scalars is listed by size.
  const auto sized = [&](Scalar least, int step) {
    const int doublings = std::countr_zero(type.size) - std::countr_zero(size_of(least));
    return static_cast<Scalar>(static_cast<int>(least) + step * doublings);
  };
  switch (type.kind) {
    case TypeKind::character:
    case TypeKind::signed_integer: return sized(Scalar::i8, 2);
    case TypeKind::boolean:
    case TypeKind::unsigned_integer: return sized(Scalar::u8, 2);
    case TypeKind::real: return sized(Scalar::f32, 1);
    case TypeKind::complex: return sized(Scalar::c32, 1);
    default: return Scalar::none;
  }
}

void require_identifier(std::string_view name) {
  constexpr std::string_view digits = "0123456789";
  const auto belongs = [&](char letter) {
    return letter == '_' || (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
           digits.find(letter) != std::string_view::npos;
  };
  if (name.find_first_not_of(digits) == 0 && std::ranges::all_of(name, belongs)) return;
  throw Fault(Kind::usage, {}, "'{}' is not a name in C; use letters, digits and '_', and no digit first",
              name);
}

bool is_constant(const ir::Type& type) {
  return type.kind == ir::TypeKind::array ? is_constant(*type.element) : type.is_const;
}

const HostTypes::Struct* HostTypes::find(const detail::Type& type) const {
  const auto found = structs_.find(&type);
  return found != structs_.end() ? &found->second : nullptr;
}

void HostTypes::add(const detail::Type& type, Struct described) {
  structs_.emplace(&type, std::move(described));
}

const HostTypes::Struct& HostTypes::described(const detail::Type& type) const {
  if (const Struct* known = find(type)) return *known;
  if (type.kind == TypeKind::handle)
    throw Fault(Kind::type, {}, "scripts do not know this kind of handle; name it with define_handle first");
  throw Fault(Kind::type, {},
              "scripts do not know this struct of {} bytes; describe it with define_struct first", type.size);
}

std::string HostTypes::definition(const detail::Type& type, const Struct& described) const {
  require_identifier(described.name);
  if (type.kind == TypeKind::handle) return fmt::format("typedef struct {0} {0};", described.name);
  std::string body;
  std::size_t end = 0;
  for (const auto& [name, offset, member] : described.members) {
    require_identifier(name);
    if (offset < end) {
      throw Fault(Kind::usage, {}, "the member '{}' of '{}' overlaps another; name each member once", name,
                  described.name);
    }
    if (offset % member->align != 0 || member->align > type.align) {
      throw Fault(Kind::unsupported, {}, "the member '{}' of '{}' is packed; leave it out, or align it", name,
                  described.name);
    }
    // Padding that C would add anyway has no name, so that initialisers skip it.
    if (runtime::align_up(end, member->align) != offset) body += padding(end, offset);
    body += fmt::format(" {};", declaration(*member, name));
    end = offset + member->size;
  }
  if (runtime::align_up(end, type.align) != type.size) body += padding(end, type.size);
  return fmt::format("typedef struct __attribute__((aligned({}))) {} {{{} }} {};", type.align, described.name,
                     body, described.name);
}

std::string HostTypes::declaration(const detail::Type& type, const std::string& declarator) const {
  if (type.kind == TypeKind::array) {
    const std::size_t count = type.size / type.element->size;
    return declaration(*type.element, declarator.starts_with('*') ? fmt::format("({})[{}]", declarator, count)
                                                                  : fmt::format("{}[{}]", declarator, count));
  }
  if (type.kind == TypeKind::function)
    return declaration(detail::Signature(type.signature, type.signature_size),
                       declarator.empty() ? "" : fmt::format("({})", declarator));
  const std::string_view gap = declarator.empty() || declarator.starts_with('[') ? "" : " ";
  if (type.kind == TypeKind::record || type.kind == TypeKind::handle)
    return fmt::format("struct {}{}{}", described(type).name, gap, declarator);
  return fmt::format("{}{}{}", name_of(type), gap, declarator);
}

std::string HostTypes::declaration(Passage passage, const std::string& declarator) const {
  if (passage.way == Way::value) return declaration(*passage.type, declarator);
  return fmt::format("{}{}", passage.is_const ? "const " : "",
                     declaration(*passage.type, fmt::format("*{}", declarator)));
}

std::string HostTypes::declaration(detail::Signature signature, const std::string& declarator) const {
  const bool names_parameters = !declarator.empty() && !declarator.starts_with('(');
  std::string parameters;
  for (std::size_t index = 1; index < signature.size(); ++index) {
    if (index > 1) parameters += ", ";
    parameters += declaration(signature[index], names_parameters ? fmt::format("__{}", index) : "");
  }
  return declaration(signature[0],
                     fmt::format("{}({})", declarator, parameters.empty() ? "void" : parameters));
}

bool HostTypes::matches(const detail::Type& type, const ir::Type& scripts) const {
  switch (type.kind) {
    case TypeKind::none: return scripts.kind == ir::TypeKind::void_type;
    case TypeKind::boolean: return scripts.kind == ir::TypeKind::boolean;
    case TypeKind::array:
      return scripts.kind == ir::TypeKind::array && ir::size_of(scripts) == type.size &&
             matches(*type.element, *scripts.element);
    case TypeKind::handle: return scripts.record != nullptr && scripts.record->tag == described(type).name;
    case TypeKind::function:
      return scripts.kind == ir::TypeKind::function &&
             is_callable_as({type.signature, type.signature_size}, scripts);
    case TypeKind::record: break;
    default:
      // The sign of an enumerated type is the compiler's choice.
      if (scripts.enumeration) return is_integer(scalar_of(type)) && size_of(scripts.scalar) == type.size;
      return scripts.kind == ir::TypeKind::arithmetic && scripts.scalar == scalar_of(type);
  }
  const auto is_there = [&](const Struct::Member& member) {
    return std::ranges::any_of(scripts.record->members, [&](const ir::Member& other) {
      return other.offset == member.offset && !other.bit_width && matches(*member.type, *other.type);
    });
  };
  const Struct& ours = described(type);
  return scripts.kind == ir::TypeKind::record && ir::size_of(scripts) == type.size &&
         std::ranges::all_of(ours.members, is_there);
}

bool HostTypes::holds(const detail::Type& type, const ir::Type& scripts) const {
  const ir::Type& element = *scripts.element;
  return matches(type, element) || (element.kind == ir::TypeKind::array && holds(type, element));
}

bool HostTypes::is_alike(Passage passage, const ir::Type& scripts) const {
  if (passage.way == Way::value) return matches(*passage.type, scripts);
  if (scripts.kind != ir::TypeKind::pointer && scripts.kind != ir::TypeKind::array) return false;
  const bool is_untyped = scripts.element->kind == ir::TypeKind::void_type;
  if (passage.way == Way::handle || passage.way == Way::function)
    return scripts.kind == ir::TypeKind::pointer && (is_untyped || matches(*passage.type, *scripts.element));
  return holds(*passage.type, scripts) || (is_untyped && passage.way != Way::text);
}

bool HostTypes::can_give(Passage passage, const ir::Type& scripts) const {
  // Text is copied, so the script may change it.
  const bool is_guarded = passage.is_const && passage.way != Way::value && passage.way != Way::text;
  return is_alike(passage, scripts) && (!is_guarded || is_constant(*scripts.element));
}

bool HostTypes::can_take(Passage passage, const ir::Type& scripts) const {
  return is_alike(passage, scripts) &&
         (passage.way == Way::value || passage.is_const || !is_constant(*scripts.element));
}

bool HostTypes::is_callable_as(detail::Signature signature, const ir::Type& function) const {
  const auto fits = [&](Passage passage, const ir::Type* type) { return can_give(passage, *type); };
  return !function.is_variadic && can_take(signature[0], *function.element) &&
         std::ranges::equal(signature.subspan(1), function.parameters, fits);
}

}  // namespace accsh::engine

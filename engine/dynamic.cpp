#include "engine/dynamic.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "engine/report.hpp"

namespace accsh::engine {
namespace {

template <typename... Types>
constexpr std::array<const detail::Type*, sizeof...(Types)> types_of{&detail::type_of<Types>...};

constexpr auto number_types =
    types_of<double, float, std::int32_t, std::int64_t, std::int8_t, std::int16_t, std::uint8_t,
             std::uint16_t, std::uint32_t, std::uint64_t, long double, std::complex<float>,
             std::complex<double>, std::complex<long double>, bool>;

template <typename Predicate>
const detail::Type* find_number_type(const Predicate& is_it) {
  const auto* found =
      std::ranges::find_if(number_types, [&](const detail::Type* type) { return is_it(*type); });
  return found != number_types.end() ? *found : nullptr;
}

/// Null if it is no number.
const detail::Type* number_type_of(const ir::Type& type) {
  if (type.kind == ir::TypeKind::boolean) return &detail::type_of<bool>;
  return find_number_type([&](const detail::Type& each) { return scalar_of(each) == type.scalar; });
}

const detail::Type* element_type_of(const Buffer& buffer) {
  using enum detail::Type::Kind;
  constexpr std::array kinds{boolean, signed_integer, unsigned_integer, real, complex};
  const detail::Type::Kind kind = kinds.at(static_cast<std::size_t>(buffer.family));
  return find_number_type(
      [&](const detail::Type& each) { return each.kind == kind && each.size == buffer.element_bytes; });
}

std::string target_of(const ir::Type& pointer) {
  ir::Type target = *pointer.element;
  target.is_const = false;
  return ir::to_string(target);
}

/// C puts a name inside its type: `double (*grid)[3]`.
std::string declared(std::string type, std::string_view name) {
  if (name.empty()) return type;
  const std::size_t place = std::min(type.find_first_of(")["), type.size());
  return type.insert(place, fmt::format("{}{}", type[place - 1] == '*' ? "" : " ", name));
}

std::string_view parameter_name(const ir::Function& function, std::size_t index) {
  // A struct is returned through a pointer that comes first.
  if (function.type->element->kind == ir::TypeKind::record) ++index;
  return index < function.parameters.size() ? function.parameters[index]->name : std::string_view();
}

template <typename T>
T converted(Scalar from, const void* bytes) {
  T number{};
  std::ignore = convert_number(from, bytes, scalar_of(detail::type_of<T>), false, &number);
  return number;
}

std::string_view description_of(const Value& value) {
  constexpr std::array<std::string_view, std::variant_size_v<Value>> descriptions{
      "a null pointer",   "a truth value", "an integer", "an integer", "a real number",
      "a complex number", "text",          "an array",   "a pointer"};
  return descriptions[value.index()];
}

}  // namespace

Prototype prototype_of(const ir::Function& function, const Sources& sources) {
  const ir::Type& type = *function.type;
  Prototype prototype{.name = function.name,
                      .result = ir::to_string(*type.element),
                      .is_variadic = type.is_variadic,
                      .place = place_of(function.where, sources)};
  std::string list;
  for (const ir::Type* parameter : type.parameters) {
    const std::string name(parameter_name(function, prototype.parameters.size()));
    prototype.parameters.push_back({name, ir::to_string(*parameter)});
    list.append(list.empty() ? "" : ", ").append(declared(prototype.parameters.back().type, name));
  }
  if (type.is_variadic) list += list.empty() ? "..." : ", ...";
  prototype.text =
      declared(prototype.result, fmt::format("{}({})", function.name, list.empty() ? "void" : list));
  return prototype;
}

Passage passage_for(const Site& site, const ir::Type& type) {
  if (type.kind == ir::TypeKind::void_type) return detail::Convert<void>::passage;
  if (type.kind == ir::TypeKind::pointer) return {Way::address, &detail::type_of<char>, true};
  if (const detail::Type* number = number_type_of(type)) return {Way::value, number};
  throw Fault(Kind::unsupported, site.where,
              "'{}' gives a '{}', but only numbers, text and pointers can be taken; give a pointer to it",
              site.name, ir::to_string(type));
}

Value value_of(runtime::Thread& thread, const Border& border, const Site& site, const ir::Type& type,
               View view) {
  if (type.kind == ir::TypeKind::pointer) {
    const auto address = reinterpret_cast<runtime::Address>(view.data);
    if (address == 0) return {};
    if (type.element->rank != ir::Rank::plain_char)
      return Reference{address, target_of(type), type.element->is_const};
    using Text = detail::Convert<std::string>;
    return Text::take(view_behind(thread, border, site, Text::passage, thread.look_up(address)));
  }
  if (type.kind == ir::TypeKind::boolean) return detail::Convert<bool>::take(view);
  if (type.scalar == Scalar::u64) return converted<std::uint64_t>(type.scalar, view.data);
  if (is_integer(type.scalar)) return converted<std::int64_t>(type.scalar, view.data);
  if (!is_complex(type.scalar)) return converted<double>(type.scalar, view.data);
  const Scalar part = part_of(type.scalar);
  return std::complex(converted<double>(part, view.data),
                      converted<double>(part, static_cast<const std::byte*>(view.data) + size_of(part)));
}

DynamicArguments::DynamicArguments(const HostTypes& types, const ir::Function& function, const Site& site,
                                   std::span<const Value> arguments)
    : types_(types), function_(function), site_(site) {
  const std::size_t count = function.type->parameters.size();
  signature_.reserve(1 + count);
  signature_.push_back(passage_for(site, *function.type->element));
  if (function.signature.parameters.size() != count || count > most_parameters) {
    throw Fault(Kind::unsupported, site.where,
                "the host can call '{}' only if it has a prototype, no '...' and at most {} parameters",
                site.name, most_parameters);
  }
  if (arguments.size() != count) {
    throw Fault(Kind::type, site.where, "'{}' takes {} argument{}, but was given {}", site.name, count,
                count == 1 ? "" : "s", arguments.size());
  }
  views_.reserve(count);
  numbers_.reserve(count);
  for (const Value& argument : arguments) {
    if (wanted().kind == ir::TypeKind::pointer) {
      add_pointer(argument);
    } else {
      add_number(argument);
    }
  }
}

bool DynamicArguments::has_device_memory() const {
  return std::ranges::count(signature_, Way::device_span, &Passage::way) != 0;
}

void DynamicArguments::add_number(const Value& value) {
  const detail::Type* type = number_type_of(wanted());
  if (type == nullptr) {
    throw Fault(Kind::unsupported, site_.where,
                "'{}' takes a '{}' by value, which cannot be given; have it take a pointer", site_.name,
                ir::to_string(wanted()));
  }
  const Scalar scalar = wanted().scalar, part = is_complex(scalar) ? part_of(scalar) : scalar;
  auto* bytes = reinterpret_cast<std::byte*>(&numbers_.emplace_back());
  std::memset(bytes, 0, type->size);
  const auto store = [&]<typename T>(T number, std::size_t offset) {
    if (!convert_number(scalar_of(detail::type_of<T>), &number, part, wanted().kind == ir::TypeKind::boolean,
                        bytes + offset))
      refuse(fmt::format("{}, which does not fit", number));
  };
  std::visit(
      [&]<typename T>(const T& given) {
        if constexpr (std::is_arithmetic_v<T>) {
          if (std::is_integral_v<T> || !is_integer(scalar)) return store(given, 0);
        } else if constexpr (detail::Complex<T>) {
          if (is_complex(scalar)) {
            store(given.real(), 0);
            return store(given.imag(), size_of(part));
          }
        }
        refuse(description_of(value));
      },
      value);
  add({Way::value, type}, {bytes});
}

void DynamicArguments::add_pointer(const Value& value) {
  using Text = detail::Convert<std::string>;
  const ir::Type& target = *wanted().element;
  if (const auto* buffer = std::get_if<Buffer>(&value)) return add_buffer(*buffer);
  if (const auto* text = std::get_if<std::string>(&value);
      text != nullptr && target.rank == ir::Rank::plain_char)
    return add(Text::passage, Text::give(*text));
  if (std::holds_alternative<std::monostate>(value)) return add(passage_for(site_, wanted()), {});
  const auto* reference = std::get_if<Reference>(&value);
  if (reference == nullptr) refuse(description_of(value));
  const bool is_untyped = target.kind == ir::TypeKind::void_type || reference->target == "void";
  if ((reference->is_const && !target.is_const) || (!is_untyped && reference->target != target_of(wanted())))
    refuse(fmt::format("a pointer to '{}{}'", reference->is_const ? "const " : "", reference->target));
  add(passage_for(site_, wanted()), {reinterpret_cast<const void*>(reference->address)});
}

void DynamicArguments::add_buffer(const Buffer& buffer) {
  const detail::Type* element = element_type_of(buffer);
  if (element == nullptr)
    refuse(fmt::format("an array of {}-byte numbers that C has no type for", buffer.element_bytes));
  const Passage passage{buffer.is_on_device ? Way::device_span : Way::span, element,
                        is_constant(*wanted().element)};
  if (!types_.can_give(passage, wanted()))
    refuse(fmt::format("an array of '{}'", types_.declaration(*element, "")));
  if (!passage.is_const && !buffer.is_writable)
    refuse("a read-only array; pass a writable one, or make the parameter const");
  add(passage, {buffer.data, buffer.size});
}

void DynamicArguments::add(Passage passage, View view) {
  signature_.push_back(passage);
  views_.push_back(view);
}

void DynamicArguments::refuse(std::string_view given) const {
  throw Fault(Kind::type, site_.where, "argument {} of '{}' is '{}', but was given {}", views_.size() + 1,
              site_.name, declared(ir::to_string(wanted()), parameter_name(function_, views_.size())), given);
}

}  // namespace accsh::engine

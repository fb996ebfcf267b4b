#include "sema/type_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "ir/build.hpp"

namespace accsh::sema {
namespace {

using ir::Rank;

struct Basic {
  Scalar scalar;
  Rank rank;
};

/// In the order of `BasicType`.
constexpr std::array<Basic, 16> basic_types{{
    {Scalar::none, Rank::none},
    {Scalar::u8, Rank::boolean},
    {Scalar::i8, Rank::plain_char},
    {Scalar::i8, Rank::char_},
    {Scalar::u8, Rank::char_},
    {Scalar::i16, Rank::short_},
    {Scalar::u16, Rank::short_},
    {Scalar::i32, Rank::int_},
    {Scalar::u32, Rank::int_},
    {Scalar::i64, Rank::long_},
    {Scalar::u64, Rank::long_},
    {Scalar::i64, Rank::long_long},
    {Scalar::u64, Rank::long_long},
    {Scalar::f32, Rank::none},
    {Scalar::f64, Rank::none},
    {Scalar::f80, Rank::none},
}};

bool compatible_parameters(const Type* a, const Type* b) {
  // Calls through a type with no prototype are put right when the program is linked.
  if (!a->has_prototype || !b->has_prototype) return !a->is_variadic && !b->is_variadic;
  return a->is_variadic == b->is_variadic &&
         std::ranges::equal(a->parameters, b->parameters, loosely_compatible);
}

Scalar real_part(Scalar scalar) { return is_complex(scalar) ? part_of(scalar) : scalar; }

}  // namespace

bool is_complete(const Type* type) { return type->size_variable || ir::size_of(*type); }

bool is_variably_modified(const Type* type) {
  while (type && !type->size_variable) type = type->element;
  return type != nullptr;
}

const Type* innermost(const Type* type) {
  while (is_array(type)) type = type->element;
  return type;
}

bool compatible(const Type* a, const Type* b) {
  return a->is_const == b->is_const && a->is_volatile == b->is_volatile && a->is_atomic == b->is_atomic &&
         loosely_compatible(a, b);
}

bool loosely_compatible(const Type* a, const Type* b) {
  if (a == b) return true;
  if (a->kind != b->kind || a->scalar != b->scalar || a->rank != b->rank) return false;
  switch (a->kind) {
    case TypeKind::pointer: return compatible(a->element, b->element);
    case TypeKind::array:
      return (!a->count || !b->count || a->count == b->count) && compatible(a->element, b->element);
    case TypeKind::record: return ir::is_same_record(a->record, b->record);
    case TypeKind::function: return loosely_compatible(a->element, b->element) && compatible_parameters(a, b);
    default:
      return !a->enumeration || !b->enumeration || ir::is_same_enumeration(*a->enumeration, *b->enumeration);
  }
}

const Type* composite(const Type* earlier, const Type* later) {
  const bool says_less =
      is_function(later) ? !later->has_prototype && earlier->has_prototype : !is_complete(later);
  return says_less ? earlier : later;
}

std::string quoted(const Type* type) { return fmt::format("'{}'", ir::to_string(*type)); }

Signature signature_of(const Type* function) {
  Signature signature{.result = function->element->scalar};
  if (is_record(function->element)) signature.parameters.push_back(Scalar::ptr);
  for (const Type* parameter : function->parameters) {
    signature.parameters.push_back(is_record(parameter) ? Scalar::ptr : parameter->scalar);
  }
  if (function->is_variadic) signature.parameters.push_back(Scalar::ptr);
  return signature;
}

void lay_out(ir::Variable& variable, const Type* type) {
  variable.type = type;
  variable.scalar = type->scalar;
  variable.size = ir::size_of(*type).value_or(0);
  variable.align = std::max(variable.align, ir::align_of(*type));
  variable.is_dynamic = type->size_variable != nullptr;
}

ir::Expr bytes_of(const Type* type) {
  if (type->size_variable) return ir::read(type->size_variable);
  // GNU C gives void and functions one byte.
  return ir::i64(static_cast<std::int64_t>(ir::size_of(*type).value_or(1)));
}

ir::Expr length_of(const Type* array) {
  if (array->count_variable) return ir::read(array->count_variable);
  return ir::i64(static_cast<std::int64_t>(array->count.value()));
}

std::vector<const ir::Member*> path_to_member(const ir::Record& record, std::string_view name) {
  for (const ir::Member& member : record.members) {
    if (member.name == name) return {&member};
    if (!member.name.empty() || !is_record(member.type)) continue;
    if (auto path = path_to_member(*member.type->record, name); !path.empty()) {
      path.insert(path.begin(), &member);
      return path;
    }
  }
  return {};
}

TypeTable::TypeTable(ir::Arena& arena) : arena_(arena) {
  const auto slot = [&](Scalar scalar) -> const Type*& { return scalars_[static_cast<std::size_t>(scalar)]; };
  for (std::size_t i = 0; i < basic_types.size(); ++i) {
    const auto [scalar, rank] = basic_types[i];
    const TypeKind kind = scalar == Scalar::none  ? TypeKind::void_type
                          : rank == Rank::boolean ? TypeKind::boolean
                                                  : TypeKind::arithmetic;
    basics_[i] = add({.kind = kind, .scalar = scalar, .rank = rank});
    if (rank != Rank::long_long) slot(scalar) = basics_[i];
  }
  for (const Scalar scalar : {Scalar::c32, Scalar::c64, Scalar::c80}) {
    slot(scalar) = add({.kind = TypeKind::arithmetic, .scalar = scalar});
  }
  slot(Scalar::ptr) = pointer_to(void_type());

  using Number = ir::Record::Number;
  add_emulated(BasicType::float16, Number::float16, "_Float16", Scalar::u16, 1);
  add_emulated(BasicType::int128, Number::int128, "__int128", Scalar::u64, 2);
  add_emulated(BasicType::unsigned_int128, Number::unsigned_int128, "unsigned __int128", Scalar::u64, 2);
}

void TypeTable::add_emulated(BasicType type, ir::Record::Number number, std::string name, Scalar word,
                             std::uint32_t words) {
  const std::uint32_t bytes = words * size_of(word);
  ir::Record* record = arena_.add(ir::Record{
      .tag = std::move(name), .number = number, .is_complete = true, .size = bytes, .align = bytes});
  record->members.push_back({words == 1 ? "__bits" : "__low", of(word)});
  if (words == 2) record->members.push_back({"__high", of(word), size_of(word)});
  basics_.at(static_cast<std::size_t>(type)) = add({.kind = TypeKind::record, .record = record});
}

const Type* TypeTable::add(Type type) {
  if (type.element) type.depth = type.element->depth + 1;
  for (const Type* parameter : type.parameters) type.depth = std::max(type.depth, parameter->depth + 1);
  return arena_.add(std::move(type));
}

const Type* TypeTable::pointer_to(const Type* target) {
  const Type*& pointer = pointers_[target];
  if (!pointer) pointer = add({.kind = TypeKind::pointer, .scalar = Scalar::ptr, .element = target});
  return pointer;
}

const Type* TypeTable::array_of(const Type* element, std::optional<std::uint64_t> count) {
  return add({.kind = TypeKind::array, .element = element, .count = count});
}

const Type* TypeTable::function(const Type* result, std::vector<const Type*> parameters, bool is_variadic) {
  return add({.kind = TypeKind::function,
              .element = result,
              .parameters = std::move(parameters),
              .has_prototype = true,
              .is_variadic = is_variadic});
}

const Type* TypeTable::unprototyped(const Type* result) {
  return add({.kind = TypeKind::function, .element = result});
}

const Type* TypeTable::qualified(const Type* type, grammar::Qualifiers more) {
  if (is_function(type) || !(more.is_const || more.is_volatile || more.is_restrict || more.is_atomic))
    return type;
  Type copy = *type;
  if (is_array(type)) {
    copy.element = qualified(type->element, more);
  } else {
    copy.is_const |= more.is_const;
    copy.is_volatile |= more.is_volatile;
    copy.is_restrict |= more.is_restrict;
    copy.is_atomic |= more.is_atomic;
    if (const std::uint64_t bytes = ir::size_of(copy).value_or(0);
        more.is_atomic && std::has_single_bit(bytes) && bytes <= 16)
      copy.alignment = std::max(ir::align_of(copy), static_cast<std::uint32_t>(bytes));
  }
  return add(std::move(copy));
}

const Type* TypeTable::qualified_like(const Type* type, const Type* model) {
  return qualified(type, {.is_const = model->is_const, .is_volatile = model->is_volatile});
}

const Type* TypeTable::unqualified(const Type* type) {
  const Type* inner = innermost(type);
  if (!inner->is_const && !inner->is_volatile && !inner->is_restrict && !inner->is_atomic &&
      !type->declared_array)
    return type;
  if (const auto known = unqualified_.find(type); known != unqualified_.end()) return known->second;
  Type copy = *type;
  copy.is_const = copy.is_volatile = copy.is_restrict = copy.is_atomic = false;
  copy.declared_array = nullptr;
  if (is_array(type)) copy.element = unqualified(type->element);
  return unqualified_[type] = add(std::move(copy));
}

void TypeTable::trace(ir::Tracer& tracer) const {
  for (const Type* type : basics_) tracer.mark(type);
  for (const Type* type : scalars_) tracer.mark(type);
}

void TypeTable::forget_unmarked(const ir::Tracer& tracer) {
  const auto is_gone = [&](const auto& entry) {
    return !tracer.has(entry.first) || !tracer.has(entry.second);
  };
  std::erase_if(pointers_, is_gone);
  std::erase_if(unqualified_, is_gone);
}

const Type* TypeTable::integer(Rank rank, bool has_sign) const {
  return *std::ranges::find_if(
      basics_, [&](const Type* type) { return type->rank == rank && is_signed(type->scalar) == has_sign; });
}

const Type* TypeTable::promoted(const Type* type) const {
  if (!is_integral(type)) return type;
  return type->rank < Rank::int_ ? int_type() : integer(type->rank, is_signed(type->scalar));
}

const Type* TypeTable::promoted_argument(const Type* type) const {
  return type->scalar == Scalar::f32 ? of(Scalar::f64) : promoted(type);
}

const Type* TypeTable::common(const Type* a, const Type* b) const {
  if (!is_integral(a) || !is_integral(b)) {
    const Scalar widest = std::max(real_part(a->scalar), real_part(b->scalar));
    return of(is_complex(a->scalar) || is_complex(b->scalar) ? complex_of(widest) : widest);
  }
  a = promoted(a);
  b = promoted(b);
  if (a->rank < b->rank) std::swap(a, b);
  const bool holds_both = is_signed(b->scalar) || size_of(a->scalar) > size_of(b->scalar);
  return integer(a->rank, is_signed(a->scalar) && holds_both);
}

}  // namespace accsh::sema

#include "sema/tags.hpp"

#include <algorithm>
#include <limits>

#include "ir/build.hpp"
#include "sema/declarations.hpp"
#include "sema/declarators.hpp"
#include "sema/expressions.hpp"

namespace accsh::sema {
namespace {

std::uint64_t round_up(std::uint64_t value, std::uint64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

std::string_view keyword_of(const Type* type) {
  return !type->record ? "enum" : type->record->is_union ? "union" : "struct";
}

/// The tag that a specifier refers to, if there is one. One that declares it looks only in the current scope.
const Tag* find_tag(Context& cx, grammar::Name name, std::string_view keyword, bool declares) {
  if (name.text.empty()) return nullptr;
  const Tag* tag = declares ? find_in(cx.scopes.current().tags, name.text) : cx.scopes.find_tag(name.text);
  if (!tag) return nullptr;
  const bool is_library = tag == find_in(cx.scopes.library().tags, name.text) && !cx.scopes.in_library();
  // A source that defines a tag anew means its own throughout, as in `typedef struct N N; struct N {...};`.
  const bool is_outdated = tag->is_defined && tag->generation != cx.generation && !cx.scopes.in_library();
  if ((is_library || is_outdated) && cx.unit.own_tags.contains(name.text)) return nullptr;
  if (keyword_of(tag->type) == keyword) return tag;
  if (is_library || (declares && cx.is_stale(tag->generation))) return nullptr;
  throw Fault(Kind::type, name.where, "'{}' is the tag of {}, so it cannot follow '{}'", name.text,
              quoted(tag->type), keyword)
      .note(tag->where, "it was declared here");
}

void check_not_defined(const Context& cx, const Tag* tag, grammar::Name name) {
  if (!tag || !tag->is_defined || cx.is_stale(tag->generation)) return;
  throw Fault(Kind::type, name.where, "{} is defined twice", quoted(tag->type))
      .note(tag->where, "it was first defined here");
}

void set_tag(Context& cx, grammar::Name name, const Type* type, bool is_defined) {
  if (!name.text.empty())
    cx.scopes.current().tags[std::string(name.text)] = {type, name.where, is_defined, cx.generation};
}

/// Places the members of one struct or union, by the System V rules and gcc's attributes.
class Layout {
 public:
  Layout(Context& cx, const grammar::RecordSpecifier& specifier) : cx_(cx), specifier_(specifier) {
    record_.tag = specifier.tag.text;
    record_.is_union = specifier.is_union;
    record_.generation = cx.generation;
  }

  void add(const grammar::Declaration& declaration) {
    const grammar::Specifiers& specifiers = *declaration.specifiers;
    const Type* base = resolve(cx_, specifiers);
    const auto* const* nested = std::get_if<const grammar::RecordSpecifier*>(&specifiers.type);
    if (declaration.declarators.empty() && nested && (*nested)->tag.text.empty()) {
      add(specifiers, {.declarator = {.name = {{}, specifiers.where}}}, base);
    }
    for (const grammar::InitDeclarator& each : declaration.declarators) {
      cx_.recover([&] { add(specifiers, each, derive(cx_, base, each.declarator)); });
    }
  }

  ir::Record finish() {
    record_.align = std::max(record_.align, requested_alignment(cx_, specifier_.attributes));
    record_.size = round_up(round_up(end_, 8) / 8, record_.align);
    record_.is_complete = true;
    return std::move(record_);
  }

 private:
  void add(const grammar::Specifiers& specifiers, const grammar::InitDeclarator& declared, const Type* type) {
    const grammar::Name name = declared.declarator.name;
    check_type(name, type);
    ir::Member member{.name = std::string(name.text), .type = type};
    note_names(member, name.where);
    if (declared.bit_width) member.bit_width = width_of(*declared.bit_width, member);

    const bool is_packed = specifier_.attributes.is_packed || specifiers.attributes.is_packed ||
                           declared.declarator.attributes.is_packed;
    place(member, is_packed, requested_alignment(cx_, specifiers, declared.declarator));

    const Type* inner = innermost(type);
    record_.has_const_member |= inner->is_const || (inner->record && inner->record->has_const_member);
    record_.depth = std::max(record_.depth, type->depth + (inner->record ? inner->record->depth : 0));
    if (end_ / 8 > largest_object || record_.depth > deepest_type) {
      throw Fault(Kind::limit, name.where,
                  "this member makes its struct too large, or more than {} levels deep", deepest_type);
    }
    record_.members.push_back(std::move(member));
  }

  /// `requested` is the member's own alignment attribute, or 0.
  void place(ir::Member& member, bool is_packed, std::uint32_t requested) {
    const std::uint32_t natural = ir::align_of(*member.type);
    const std::uint64_t unit = 8 * ir::size_of(*member.type).value_or(0);
    std::uint32_t align = std::max(is_packed ? 1 : natural, requested);
    if (specifier_.pack != 0) align = std::min(align, specifier_.pack);

    std::uint64_t start = record_.is_union ? 0 : end_;
    if (!member.bit_width || requested != 0) start = round_up(start, 8ULL * align);
    if (member.bit_width) {
      const bool may_straddle = is_packed || specifier_.pack != 0;
      const bool straddles = start % (8ULL * natural) + *member.bit_width > unit;
      if (*member.bit_width == 0 || (straddles && !may_straddle)) start = round_up(start, 8ULL * natural);
    }
    if (!member.bit_width || !member.name.empty()) record_.align = std::max(record_.align, align);
    member.offset = start / 8;
    member.bit_offset = start % 8;
    end_ = std::max(end_, start + (member.bit_width ? *member.bit_width : unit));
  }

  void check_type(grammar::Name name, const Type* type) const {
    if (!record_.members.empty() && !is_complete(record_.members.back().type) && !record_.is_union) {
      throw Fault(Kind::type, name.where, "no member may follow the flexible array '{}'",
                  record_.members.back().name);
    }
    if (is_variably_modified(type)) {
      throw Fault(Kind::unsupported, name.where,
                  "the type of the member '{}' has a size that is not constant", name.text);
    }
    if (!is_complete(type) && !is_array(type)) {
      throw Fault(Kind::type, name.where, "the member '{}' has the type {}, which has no size", name.text,
                  quoted(type));
    }
  }

  void note_names(const ir::Member& member, Location where) {
    if (member.name.empty() && is_record(member.type)) {
      for (const ir::Member& inner : member.type->record->members) note_names(inner, where);
    } else if (!member.name.empty() && !names_.insert(member.name).second) {
      throw Fault(Kind::type, where, "there is already a member '{}'", member.name);
    }
  }

  std::uint32_t width_of(const grammar::Expr& expr, const ir::Member& member) {
    const std::int64_t width = constant_value(cx_, expr, "the width of a bit-field");
    if (!is_integral(member.type) || member.type->is_atomic)
      throw Fault(Kind::type, expr.where, "a bit-field cannot have the type {}", quoted(member.type));
    const std::int64_t least = member.name.empty() ? 0 : 1;
    const std::int64_t most = member.type->kind == TypeKind::boolean ? 1 : 8 * size_of(member.type->scalar);
    if (width < least || width > most) {
      throw Fault(Kind::type, expr.where, "this bit-field must have {} to {} bits, not {}", least, most,
                  width);
    }
    return static_cast<std::uint32_t>(width);
  }

  Context& cx_;
  const grammar::RecordSpecifier& specifier_;
  ir::Record record_;
  std::set<std::string> names_;
  std::uint64_t end_ = 0;  ///< In bits.
};

/// The smallest type that holds the values, from `int` on unless it is packed; unsigned if it can be.
Scalar underlying_scalar(std::int64_t lowest, std::int64_t highest, bool is_packed) {
  for (const Scalar scalar : {Scalar::u8, Scalar::i8, Scalar::u16, Scalar::i16, Scalar::u32, Scalar::i32}) {
    const auto holds = [&](std::int64_t value) {
      return wrap(scalar, static_cast<std::uint64_t>(value)) == value;
    };
    if ((is_packed || size_of(scalar) == 4) && holds(lowest) && holds(highest)) return scalar;
  }
  return lowest < 0 ? Scalar::i64 : Scalar::u64;
}

/// Declares the enumerators, and gives the integer type that suits them.
const Type* declare_enumerators(Context& cx, const grammar::EnumSpecifier& specifier, const Type* fixed) {
  std::int64_t value = -1;
  std::int64_t lowest = 0;
  std::int64_t highest = 0;
  for (const grammar::Enumerator& enumerator : specifier.enumerators) {
    value = wrap(Scalar::i64, static_cast<std::uint64_t>(value) + 1);
    if (enumerator.value) cx.recover([&] { value = constant_value(cx, *enumerator.value, "an enumerator"); });
    const bool is_int = wrap(Scalar::i32, static_cast<std::uint64_t>(value)) == value;
    const Type* type =
        fixed ? fixed : cx.types.of(is_int ? Scalar::i32 : underlying_scalar(value, value, false));
    declare(cx, enumerator.name,
            {.kind = Symbol::Kind::enumerator, .type = type, .constant = ir::integer(type->scalar, value)});
    lowest = std::min(lowest, value);
    highest = std::max(highest, value);
  }
  return fixed ? fixed : cx.types.of(underlying_scalar(lowest, highest, specifier.attributes.is_packed));
}

}  // namespace

const Type* resolve_record(Context& cx, const grammar::RecordSpecifier& specifier, bool stands_alone) {
  const bool declares = specifier.has_body || (stands_alone && !cx.scopes.at_file_scope());
  const Tag* tag = find_tag(cx, specifier.tag, specifier.is_union ? "union" : "struct", declares);
  if (tag && !specifier.has_body) return tag->type;
  check_not_defined(cx, tag, specifier.tag);

  const Type* type = tag && !tag->is_defined ? tag->type : nullptr;
  if (!type) {
    ir::Record* record = cx.program.arena.add(ir::Record{
        .tag = std::string(specifier.tag.text), .is_union = specifier.is_union, .generation = cx.generation});
    type = cx.types.add({.kind = TypeKind::record, .record = record});
  }
  set_tag(cx, specifier.tag, type, specifier.has_body);
  if (!specifier.has_body) return type;

  Layout layout(cx, specifier);
  for (const grammar::Stmt* member : specifier.members) {
    cx.recover([&] {
      if (const auto* declaration = std::get_if<grammar::Declaration>(&member->node))
        return layout.add(*declaration);
      check_assertion(cx, std::get<grammar::StaticAssert>(member->node));
    });
  }
  cx.remember(type->record);
  *type->record = layout.finish();
  return type;
}

const Type* resolve_enum(Context& cx, const grammar::EnumSpecifier& specifier) {
  const Tag* tag = find_tag(cx, specifier.tag, "enum", specifier.has_body);
  if (tag && !specifier.has_body) return tag->type;
  check_not_defined(cx, tag, specifier.tag);

  const Type* fixed =
      specifier.underlying ? cx.types.unqualified(resolve(cx, *specifier.underlying)) : nullptr;
  if (fixed && !is_integral(fixed))
    throw Fault(Kind::type, specifier.where, "an enum cannot be based on {}", quoted(fixed));
  auto identity =
      tag ? tag->type->enumeration
          : std::make_shared<const ir::Enumeration>(std::string(specifier.tag.text), cx.generation);
  Type type = *declare_enumerators(cx, specifier, fixed);
  type.enumeration = std::move(identity);
  const Type* result = cx.types.add(std::move(type));
  set_tag(cx, specifier.tag, result, specifier.has_body);
  return result;
}

std::string_view defined_tag(const grammar::Specifiers& specifiers) {
  if (const auto* const* record = std::get_if<const grammar::RecordSpecifier*>(&specifiers.type)) {
    return (*record)->has_body ? (*record)->tag.text : std::string_view();
  }
  const auto* const* enumeration = std::get_if<const grammar::EnumSpecifier*>(&specifiers.type);
  return enumeration && (*enumeration)->has_body ? (*enumeration)->tag.text : std::string_view();
}

}  // namespace accsh::sema

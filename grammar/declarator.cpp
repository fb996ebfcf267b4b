// Declarators and type names (C11 6.7.6, 6.7.7). Each is read once, and its derivations are ordered
// afterwards.
#include "grammar/rules.hpp"

namespace accsh::grammar {
namespace {

// Parameters.

Parameter parameter(Parser& in) {
  if (!starts_type_name(in) && !starts_attribute(in)) {
    if (starts_identifier(in)) in.unknown_type(in.current());
    in.expected("the type of a parameter");
  }
  const Parameter result{specifiers(in, Naming::optional), declarator(in, Naming::optional)};
  in.declare(result.declarator.name.text, Meaning::ordinary);
  return result;
}

Parameter old_style_parameter(Parser& in) {
  const Name name = identifier(in);
  return {in.make(Specifiers{.where = name.where, .type = BasicSpecifier{.is_implicit = true}}), {name}};
}

bool starts_old_style(Parser& in) {
  if (in.kind() == ")"_tok) return true;
  const bool is_bare = !starts_type_name(in) && starts_identifier(in);
  return is_bare && (in.following().kind == ","_tok || in.following().kind == ")"_tok);
}

void lacks_prototype(Parser& /*in*/, FunctionReturning& function) { function.has_prototype = false; }

struct OldStyleList
    : seq<When<starts_old_style>, Do<lacks_prototype>,
          opt<NotBefore<")">, Commas<Add<&FunctionReturning::parameters, old_style_parameter>>>> {};
struct Ellipsis : Mark<"...", &FunctionReturning::is_variadic> {};
struct NextParameter : Add<&FunctionReturning::parameters, parameter> {};
struct PrototypeList
    : sor<Ellipsis,
          seq<NextParameter, star<Is<",">, NotBefore<"...">, NextParameter>, opt<Is<",">, Ellipsis>>> {};
struct FunctionSuffix : Make<FunctionReturning,
                             Parens<Scoped<sor<seq<Is<"void">, Before<")">>, OldStyleList, PrototypeList>>>> {
};

// Arrays and pointers.

bool starts_array(Parser& in) { return in.kind() == "["_tok && !starts_attribute(in); }
bool is_at_lone_star(Parser& in) { return in.kind() == "*"_tok && in.following().kind == "]"_tok; }

struct ArraySuffix
    : Make<ArrayOf, When<starts_array>,
           Brackets<star<sor<Within<&ArrayOf::qualifiers, Qualifier>, Mark<"static", &ArrayOf::is_static>>>,
                    sor<Before<"]">, seq<When<is_at_lone_star>, Mark<"*", &ArrayOf::is_star>>,
                        Set<&ArrayOf::size, assignment_expression>>>> {};

void pointer_attributes(Parser& in, PointerTo& /*pointer*/) { skip_attributes(in); }

struct PointerPrefix : Make<PointerTo, Is<"*">, Do<pointer_attributes>,
                            star<Within<&PointerTo::qualifiers, Qualifier>, Do<pointer_attributes>>> {};

/// Reads derivations for as long as `Rule` matches.
template <typename Rule>
std::span<const Derivation> derivations(Parser& in) {
  std::span<const Derivation> result;
  for (Derivation next{in.current().where}; match<Rule>(in, next.node); next.where = in.current().where) {
    in.deepen();
    in.context.arena.append(result, next);
  }
  return result;
}

/// Whether a parenthesis groups a declarator, as in `int (*)[3]`, or starts the parameters, as in `int
/// (char)`.
bool starts_group(Parser& in, Naming naming) {
  if (in.kind() != "("_tok) return false;
  if (naming == Naming::required) return true;
  Token& inside = *after_attributes(&in.following());
  return inside.kind != ")"_tok && inside.kind != "..."_tok && !starts_specifiers(in, inside);
}

/// The name, or the declarator in parentheses, that the suffixes follow.
Declarator core(Parser& in, Naming naming) {
  if (starts_group(in, naming)) {
    const Token& opening = in.take();
    const Declarator inner = declarator(in, naming);
    in.expect_closing(")"_tok, opening);
    return inner;
  }
  if (naming == Naming::required || (naming == Naming::optional && starts_identifier(in)))
    return {identifier(in)};
  return {{"", in.current().where}};
}

}  // namespace

Declarator declarator(Parser& in, Naming naming) {
  const Parser::Nest nest(in);
  Attributes leading;
  attributes(in, leading);
  std::span<const Derivation> ordered = derivations<PointerPrefix>(in);
  Declarator result = core(in, naming);
  attributes(in, result.attributes);
  const std::span<const Derivation> suffixes = derivations<sor<ArraySuffix, FunctionSuffix>>(in);
  if (naming == Naming::required && starts_assembly(in)) result.link_name = link_name(in);
  attributes(in, result.attributes);

  Arena& arena = in.context.arena;
  for (auto suffix = suffixes.rbegin(); suffix != suffixes.rend(); ++suffix) arena.append(ordered, *suffix);
  for (const Derivation& inner : result.derivations) arena.append(ordered, inner);
  result.derivations = ordered;
  result.attributes.is_packed = result.attributes.is_packed || leading.is_packed;
  for (const Alignment& alignment : leading.alignments) arena.append(result.attributes.alignments, alignment);
  return result;
}

const TypeName* type_name(Parser& in) {
  const Parser::Nest nest(in);
  if (!starts_type_name(in)) {
    if (starts_identifier(in)) in.unknown_type(in.current());
    in.expected("a type");
  }
  const TypeName type{specifiers(in, Naming::none), declarator(in, Naming::none)};
  if (type.specifiers->storage != Storage::none) {
    throw Fault(Kind::syntax, type.specifiers->where, "a type in a cast or 'sizeof' takes no storage class");
  }
  return in.make(type);
}

}  // namespace accsh::grammar

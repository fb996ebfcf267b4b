// Declaration specifiers (C11 6.7.1 to 6.7.5), with structs, unions and enums.
#include <optional>
#include <utility>

#include "grammar/rules.hpp"

namespace accsh::grammar {
namespace {

// Structs, unions and enums.

bool is_before_member(Parser& in) { return in.kind() != "}"_tok && in.kind() != tok::end; }

struct Members
    : Braces<star<
          sor<Is<";">, seq<When<is_before_member>, Add<&RecordSpecifier::members, member_declaration>>>>> {};

template <typename Tagged>
using Tag =
    seq<AttributesOf<&Tagged::attributes>, opt<When<starts_identifier>, Set<&Tagged::tag, identifier>>>;

/// Reads the `Body` of a struct, union or enum, which only one with a tag may lack.
template <typename Body, typename Tagged>
void read_body(Parser& in, Tagged& tagged) {
  const Parser::Nest nest(in);
  tagged.has_body = match<Body, AttributesOf<&Tagged::attributes>>(in, tagged);
  if (!tagged.has_body && tagged.tag.text.empty()) in.expected("a tag or '{'");
}

const RecordSpecifier* record_specifier(Parser& in) {
  const Token& keyword = in.take();
  auto record = read<RecordSpecifier, Tag<RecordSpecifier>>(
      in, {.where = keyword.where, .is_union = keyword.kind == "union"_tok, .pack = keyword.pack});
  read_body<Members>(in, record);
  return in.make(record);
}

Enumerator enumerator(Parser& in) {
  Enumerator result{identifier(in)};
  skip_attributes(in);
  match<Is<"=">, Set<&Enumerator::value, constant_expression>>(in, result);
  in.declare(result.name.text, Meaning::ordinary);
  return result;
}

/// Tells `enum e : int` from the bit-field `enum e : 3`.
bool starts_underlying_type(Parser& in) {
  return in.kind() == ":"_tok && starts_specifiers(in, in.following());
}

const EnumSpecifier* enum_specifier(Parser& in) {
  using Underlying = opt<When<starts_underlying_type>, Is<":">, Set<&EnumSpecifier::underlying, type_name>>;
  auto result = read<EnumSpecifier, Tag<EnumSpecifier>, Underlying>(in, {.where = in.take().where});
  read_body<BracedItems<Add<&EnumSpecifier::enumerators, enumerator>>>(in, result);
  if (result.has_body && result.enumerators.empty())
    throw Fault(Kind::syntax, result.where, "an enum needs at least one name");
  return in.make(result);
}

struct TypeofRule : seq<sor<Is<"typeof">, Mark<"typeof_unqual", &Typeof::drops_qualifiers>>,
                        MustParens<sor<seq<When<starts_type_name>, Set<&Typeof::type, type_name>>,
                                       Set<&Typeof::expr, expression>>>> {};

// The keywords of the basic types, which come in any order.

struct TypeKeywords {
  TokenKind base = tok::end;  ///< `void`, `_Bool`, `char`, `int`, `float` or `double`.
  TokenKind sign = tok::end;
  int longs = 0;
  bool is_short = false;
  bool is_complex = false;

  [[nodiscard]] bool has_integer_words() const { return sign != tok::end || longs != 0 || is_short; }
  [[nodiscard]] bool is_empty() const { return base == tok::end && !has_integer_words() && !is_complex; }

  /// Gives whether the words so far are part of some type.
  bool add(TokenKind word) {
    switch (word) {
      case "long"_tok: return ++longs <= 2 && is_possible();
      case "short"_tok: return !std::exchange(is_short, true) && is_possible();
      case "_Complex"_tok: return !std::exchange(is_complex, true) && is_possible();
      case "signed"_tok:
      case "unsigned"_tok: return std::exchange(sign, word) == tok::end && is_possible();
      default: return std::exchange(base, word) == tok::end && is_possible();
    }
  }

  [[nodiscard]] bool is_possible() const {
    switch (base) {
      case "__int128"_tok: return !is_short && longs == 0 && !is_complex;
      case "_Float16"_tok:
      case "void"_tok:
      case "_Bool"_tok: return !has_integer_words() && !is_complex;
      case "float"_tok: return !has_integer_words();
      case "double"_tok: return sign == tok::end && !is_short && longs <= 1;
      case "char"_tok: return !is_short && longs == 0;
      default: return !is_short || longs == 0;
    }
  }

  [[nodiscard]] BasicType type() const {
    const bool is_unsigned = sign == "unsigned"_tok;
    if (base == "void"_tok) return BasicType::void_;
    if (base == "_Bool"_tok) return BasicType::bool_;
    if (base == "float"_tok) return BasicType::float_;
    if (base == "_Float16"_tok) return BasicType::float16;
    if (base == "__int128"_tok) return is_unsigned ? BasicType::unsigned_int128 : BasicType::int128;
    if (base == "double"_tok) return longs == 0 ? BasicType::double_ : BasicType::long_double;
    if (base == "char"_tok && sign == tok::end) return BasicType::char_;
    if (base == "char"_tok) return is_unsigned ? BasicType::unsigned_char : BasicType::signed_char;
    if (is_short) return is_unsigned ? BasicType::unsigned_short : BasicType::short_;
    if (longs == 1) return is_unsigned ? BasicType::unsigned_long : BasicType::long_;
    if (longs == 2) return is_unsigned ? BasicType::unsigned_long_long : BasicType::long_long;
    if (is_complex && base == tok::end && sign == tok::end) return BasicType::double_;
    return is_unsigned ? BasicType::unsigned_int : BasicType::int_;
  }
};

// A whole run of specifiers.

struct Run {
  Naming naming;
  Specifiers result;
  TypeKeywords keywords;
  std::optional<Specifiers::Type> other_type;  ///< One that is not made of keywords.
  bool has_auto = false;

  [[nodiscard]] bool has_type() const { return other_type || !keywords.is_empty(); }
};

Fault second_type(const Token& token) {
  return {Kind::syntax, token.where, "'{}' does not go with the type before it; is a ';' missing?",
          token.text()};
}

void type_keyword(Parser& in, Run& run) {
  if (run.other_type || !run.keywords.add(in.kind())) throw second_type(in.current());
  in.take();
}

template <auto production>
void other_type(Parser& in, Run& run) {
  if (run.has_type()) throw second_type(in.current());
  run.other_type = production(in);
}

Typeof typeof_specifier(Parser& in) { return read<Typeof, TypeofRule>(in); }

bool starts_atomic_type(Parser& in) { return in.kind() == "_Atomic"_tok && in.following().kind == "("_tok; }

Typeof atomic_operand(Parser& in) {
  return read<Typeof, Is<"_Atomic">, MustParens<Set<&Typeof::type, type_name>>>(in);
}

void atomic_type(Parser& in, Run& run) {
  other_type<atomic_operand>(in, run);
  run.result.qualifiers.is_atomic = true;
}

InferredType auto_type(Parser& in) {
  in.take();
  return {};
}

template <Fixed keyword, Storage storage>
struct StorageClass {
  static bool step(Parser& in, Specifiers& result) {
    if (in.kind() != keyword.kind) return false;
    if (result.storage != Storage::none) {
      throw Fault(Kind::syntax, in.current().where, "'{}' is a second storage class; keep one",
                  in.current().text());
    }
    in.take();
    result.storage = storage;
    return true;
  }
};

/// After a type, an identifier is the declared name, whatever it meant before (C11 6.7.2).
struct TypedefNameRule {
  static bool step(Parser& in, Run& run) {
    if (run.has_type() || !starts_identifier(in) || in.meaning(in.current()) != Meaning::type) return false;
    run.other_type = TypedefName{identifier(in)};
    return true;
  }
};

/// Settles the next identifier, unless it stands where the declared name would: `complex` is a keyword in
/// `double complex z`, and a name in `double complex = 1`.
void settle_specifier(Parser& in, Run& run) {
  if (!starts_identifier(in)) return;
  const Token& after = in.following();
  const bool declaration_goes_on = after.kind == tok::identifier || after.kind == "*"_tok ||
                                   (after.kind >= "typedef"_tok && after.kind != "__attribute__"_tok);
  const bool is_keyword_call = in.current().symbol->soft_keyword == "_Alignas"_tok && after.kind == "("_tok;
  if (!run.has_type() || run.naming == Naming::none || declaration_goes_on || is_keyword_call)
    in.settle(in.current());
}

struct TypeSpecifier : sor<seq<Before<"int", "double", "float", "char", "long", "void", "unsigned", "short",
                                      "signed", "_Bool", "_Complex", "__int128", "_Float16">,
                               Do<type_keyword>>,
                           seq<When<starts_atomic_type>, Do<atomic_type>>,
                           seq<Before<"struct", "union">, Do<other_type<record_specifier>>>,
                           seq<Before<"enum">, Do<other_type<enum_specifier>>>,
                           seq<Before<"typeof", "typeof_unqual">, Do<other_type<typeof_specifier>>>,
                           seq<Before<"__auto_type">, Do<other_type<auto_type>>>, TypedefNameRule> {};

struct OtherSpecifier
    : sor<Within<&Specifiers::qualifiers, Qualifier>, StorageClass<"static", Storage::static_>,
          StorageClass<"typedef", Storage::typedef_>, StorageClass<"extern", Storage::extern_>,
          StorageClass<"register", Storage::register_>, Mark<"inline", &Specifiers::is_inline>,
          Mark<"_Noreturn", &Specifiers::is_noreturn>, Mark<"constexpr", &Specifiers::is_constexpr>,
          Mark<"_Thread_local", &Specifiers::is_thread_local>,
          Within<&Specifiers::attributes, Is<"_Alignas">, Add<&Attributes::alignments, alignment>>,
          seq<When<starts_attribute>, AttributesOf<&Specifiers::attributes>>> {};

struct SpecifiersRule
    : star<Do<settle_specifier>,
           sor<TypeSpecifier, Within<&Run::result, OtherSpecifier>, Mark<"auto", &Run::has_auto>>> {};

/// The type of a run that names none: `int`, unless the next word was meant as one.
Specifiers::Type missing_type(Parser& in, const Run& run) {
  if (in.kind() == tok::unsupported) in.expected("a type");
  const TokenKind after = in.following().kind;
  if (starts_identifier(in) && (run.naming == Naming::none || after == tok::identifier || after == "*"_tok)) {
    in.unknown_type(in.current());
  }
  if (run.has_auto && (after == "="_tok || in.kind() == "*"_tok)) return InferredType{};
  return BasicSpecifier{.is_implicit = true};
}

}  // namespace

bool starts_specifiers(Parser& in, Token& token) {
  in.settle(token);
  return token.kind >= "typedef"_tok || (token.kind == tok::identifier && in.meaning(token) == Meaning::type);
}

bool starts_type_name(Parser& in) { return starts_specifiers(in, in.current()); }

const Specifiers* specifiers(Parser& in, Naming naming) {
  Run run = read<Run, SpecifiersRule>(in, {naming, {.where = in.current().where}});
  Specifiers& result = run.result;
  if (run.other_type) {
    result.type = *run.other_type;
  } else if (run.keywords.is_empty()) {
    result.type = missing_type(in, run);
  } else {
    result.type = BasicSpecifier{run.keywords.type(), run.keywords.is_complex};
  }
  if (run.has_auto && result.storage == Storage::none && !std::holds_alternative<InferredType>(result.type)) {
    result.storage = Storage::auto_;
  }
  return in.make(result);
}

}  // namespace accsh::grammar

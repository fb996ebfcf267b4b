// GNU's `__attribute__((...))` and C23's `[[...]]`.
#include <algorithm>
#include <array>

#include "grammar/rules.hpp"

namespace accsh::grammar {
namespace {

/// These change what a program does, so they cannot be dropped like the others.
constexpr auto refused =
    std::to_array<std::string_view>({"alias", "cleanup", "ext_vector_type", "ifunc", "mode", "ms_struct",
                                     "scalar_storage_order", "transparent_union", "vector_size", "weakref"});

bool opens_attribute(const Token& token) {
  return token.kind == "__attribute__"_tok || (token.kind == "["_tok && token.next->kind == "["_tok);
}

bool starts_word(Parser& in) { return in.current().is_word(); }

/// `gnu::packed` and `__packed__` are `packed`.
Name attribute_name(Parser& in) {
  const Token* word = &in.take();
  if (match<Is<":">, Is<":">, When<starts_word>>(in, word)) word = &in.take();
  std::string_view text = word->text();
  if (text.size() > 4 && text.starts_with("__") && text.ends_with("__"))
    text = text.substr(2, text.size() - 4);
  return {text, word->where};
}

void skip_arguments(Parser& in) {
  const Token& opening = in.current();
  const Token* stop = after_brackets(&opening);
  while (&in.current() != stop && in.kind() != tok::end) in.take();
  if (stop == nullptr) in.expect_closing(")"_tok, opening);
}

void attribute(Parser& in, Attributes& result) {
  const Name name = attribute_name(in);
  if (std::ranges::find(refused, name.text) != refused.end()) {
    throw Fault(Kind::unsupported, name.where, "the attribute '{}' is not supported", name.text);
  }
  if (name.text == "packed") result.is_packed = true;
  if (name.text == "weak") result.is_weak = true;
  if (name.text == "constructor" || name.text == "destructor") {
    if (in.kind() == "("_tok)
      throw Fault(Kind::unsupported, name.where, "the attribute '{}' with a priority is not supported",
                  name.text);
    (name.text == "constructor" ? result.is_constructor : result.is_destructor) = true;
  }
  if (name.text == "aligned") {
    in.context.arena.append(result.alignments, in.kind() == "("_tok ? alignment(in) : Alignment{name.where});
  } else if (in.kind() == "("_tok) {
    skip_arguments(in);
  }
}

struct AttributeList : Commas<opt<When<starts_word>, Do<attribute>>> {};
struct AttributeGroup : sor<seq<Is<"__attribute__">, MustParens<MustParens<AttributeList>>>,
                            Brackets<Brackets<AttributeList>>> {};

struct AlignmentRule : MustParens<sor<seq<When<starts_type_name>, Set<&Alignment::type, type_name>>,
                                      Set<&Alignment::bytes, constant_expression>>> {};

}  // namespace

bool starts_attribute(Parser& in) { return opens_attribute(in.current()); }

Token* after_attributes(Token* token) {
  while (opens_attribute(*token)) {
    Token* after = after_brackets(token);
    if (after == nullptr) break;
    token = after;
  }
  return token;
}

void attributes(Parser& in, Attributes& result) {
  match<star<When<starts_attribute>, AttributeGroup>>(in, result);
}

void skip_attributes(Parser& in) {
  Attributes dropped;
  attributes(in, dropped);
}

Alignment alignment(Parser& in) { return read<Alignment, AlignmentRule>(in, {in.position.previous->where}); }

}  // namespace accsh::grammar

// PEGTL over tokens: the adapter, and the rules that the grammar is written with.
//
// A rule fills in the node that it is matched with: `Set<&While::body, statement>` runs the production
// `statement` and stores its result. A production either gives a result or throws a Fault, and a choice is
// made by its first tokens, so no action is ever undone and no token is read more than a few times.
//
// The adapter leans on the `internal::marker` of PEGTL 3.2.
#pragma once

#include <tao/pegtl/internal/marker.hpp>
#include <tao/pegtl/nothing.hpp>
#include <tao/pegtl/rules.hpp>

#include "grammar/productions.hpp"

namespace accsh::grammar {

namespace peg = tao::pegtl;
using peg::list, peg::opt, peg::seq, peg::sor, peg::star;

/// What PEGTL's combinators need of an input.
struct TokenInput {
  Parser& parser;

  template <peg::rewind_mode mode>
  [[nodiscard]] peg::internal::marker<Parser::Position, mode> mark() const {
    return peg::internal::marker<Parser::Position, mode>(parser.position);
  }
};

/// Lets a rule be a plain function, `step`.
template <typename Rule>
struct Control {
  template <peg::apply_mode apply, peg::rewind_mode rewind, template <typename...> class Action,
            template <typename...> class Self, typename Node>
  static bool match(TokenInput& input, Node& node) {
    if constexpr (requires { Rule::step(input.parser, node); }) {
      return Rule::step(input.parser, node);
    } else {
      return Rule::template match<apply, rewind, Action, Self>(input, node);
    }
  }
};

template <typename... Rules, typename Node>
bool match(Parser& in, Node& node) {
  TokenInput input{in};
  return Control<seq<Rules...>>::template match<peg::apply_mode::action, peg::rewind_mode::required,
                                                peg::nothing, Control>(input, node);
}

/// The node that `Rules`, which cannot fail to match, fill in.
template <typename Node, typename... Rules>
Node read(Parser& in, Node node = {}) {
  match<Rules...>(in, node);
  return node;
}

/// A punctuator or keyword as a template argument.
struct Fixed {
  consteval Fixed(const char* spelling) : kind(kind_of(spelling)) {}
  TokenKind kind;
};

template <Fixed token>
struct Is {
  template <typename Node>
  static bool step(Parser& in, Node& /*node*/) {
    return in.accept(token.kind);
  }
};

template <Fixed token>
struct Expect {
  template <typename Node>
  static bool step(Parser& in, Node& /*node*/) {
    in.expect(token.kind);
    return true;
  }
};

/// Looks at the next token without taking it.
template <Fixed... tokens>
struct Before {
  template <typename Node>
  static bool step(Parser& in, Node& /*node*/) {
    return ((in.kind() == tokens.kind) || ...);
  }
};

template <Fixed... tokens>
struct NotBefore {
  template <typename Node>
  static bool step(Parser& in, Node& /*node*/) {
    return ((in.kind() != tokens.kind) && ...);
  }
};

template <bool (*predicate)(Parser&)>
struct When {
  template <typename Node>
  static bool step(Parser& in, Node& /*node*/) {
    return predicate(in);
  }
};

template <auto action>
struct Do {
  template <typename Node>
  static bool step(Parser& in, Node& node) {
    action(in, node);
    return true;
  }
};

template <auto member, auto production>
struct Set {
  template <typename Node>
  static bool step(Parser& in, Node& node) {
    node.*member = production(in);
    return true;
  }
};

/// Appends to a list.
template <auto member, auto production>
struct Add {
  template <typename Node>
  static bool step(Parser& in, Node& node) {
    in.context.arena.append(node.*member, production(in));
    return true;
  }
};

/// Takes `token`, and notes that it was there.
template <Fixed token, auto member, auto value = true>
struct Mark {
  template <typename Node>
  static bool step(Parser& in, Node& node) {
    if (!in.accept(token.kind)) return false;
    node.*member = value;
    return true;
  }
};

/// Matches `Rules` with a member of the node.
template <auto member, typename... Rules>
struct Within {
  template <typename Node>
  static bool step(Parser& in, Node& node) {
    return match<Rules...>(in, node.*member);
  }
};

/// Matches `Rules` with a new `Alternative`, which on success the variant takes.
template <typename Alternative, typename... Rules>
struct Make {
  template <typename Variant>
  static bool step(Parser& in, Variant& variant) {
    Alternative node{};
    if (!match<Rules...>(in, node)) return false;
    variant = node;
    return true;
  }
};

template <typename... Rules>
struct Scoped {
  template <typename Node>
  static bool step(Parser& in, Node& node) {
    const Parser::Scope scope(in);
    return match<Rules...>(in, node);
  }
};

/// Commits at the opening bracket.
template <Fixed open, Fixed close, typename... Rules>
struct Between {
  template <typename Node>
  static bool step(Parser& in, Node& node) {
    const Token& opening = in.current();
    if (!in.accept(open.kind)) return false;
    match<Rules...>(in, node);
    in.expect_closing(close.kind, opening);
    return true;
  }
};

template <typename... Rules>
using Parens = Between<"(", ")", Rules...>;
template <typename... Rules>
using Brackets = Between<"[", "]", Rules...>;
template <typename... Rules>
using Braces = Between<"{", "}", Rules...>;
template <typename... Rules>
using MustParens = sor<Parens<Rules...>, Expect<"(">>;

template <typename Rule>
using Commas = list<Rule, Is<",">>;

/// Items of a list in braces, which may be empty and may end with a comma.
template <typename Rule>
using BracedItems = Braces<opt<NotBefore<"}">, Rule, star<Is<",">, NotBefore<"}">, Rule>, opt<Is<",">>>>;

/// `const`, `volatile`, `restrict` or `_Atomic`, into Qualifiers.
struct Qualifier : sor<Mark<"const", &Qualifiers::is_const>, Mark<"volatile", &Qualifiers::is_volatile>,
                       Mark<"restrict", &Qualifiers::is_restrict>, Mark<"_Atomic", &Qualifiers::is_atomic>> {
};

/// Any number of attributes, into a node's Attributes.
template <auto member>
using AttributesOf = Within<member, Do<attributes>>;

}  // namespace accsh::grammar

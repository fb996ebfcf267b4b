// The state that the grammar works on: the place in the tokens, the names in scope and the depth of the tree.
#pragma once

#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include "grammar/context.hpp"
#include "grammar/syntax.hpp"

namespace accsh::grammar {

class Parser {
 public:
  struct Position {
    Token* current = nullptr;
    const Token* previous = nullptr;
  };

  Parser(Context& reading, Layer layer, Token* first)
      : context(reading), position{first, first}, layer_(layer) {}

  [[nodiscard]] Token& current() const { return *position.current; }
  [[nodiscard]] Token& following() const { return *position.current->next; }
  [[nodiscard]] TokenKind kind() const { return position.current->kind; }

  const Token& take() {
    position = {position.current->next, position.current};
    return *position.previous;
  }
  bool accept(TokenKind wanted) {
    if (kind() != wanted) return false;
    take();
    return true;
  }
  void expect(TokenKind wanted);
  void expect_closing(TokenKind wanted, const Token& opening);

  /// Throws the Fault that says that `what` should come next.
  [[noreturn]] void expected(std::string_view what);
  [[noreturn]] void unknown_type(const Token& name) const;

  /// Call where `token` would use a name, not declare one. If nothing declares it, a word such as `bool`
  /// becomes a keyword, and a standard macro is expanded.
  Token& settle(Token& token) {
    if (token.kind == tok::identifier && token.symbol->meaning[layer_] == Meaning::undeclared)
      settle_undeclared(token);
    return token;
  }

  [[nodiscard]] Meaning meaning(const Token& token) const {
    const Meaning own = token.symbol->meaning[layer_];
    return own != Meaning::undeclared ? own : token.symbol->meaning[Layer::library];
  }
  void declare(std::string_view name, Meaning meaning);
  [[nodiscard]] bool is_at_file_scope() const { return scopes_ == 0; }

  template <typename T>
  const T* make(const T& node) {
    return context.arena.make(node);
  }
  /// An expression from `first` to the token last taken.
  const Expr* make_expr(const Token& first, Location where, const Expr::Node& node) {
    return make(Expr{where, node, &first, position.previous});
  }

  /// Counts a node that is put above what the innermost Nest has read, as a suffix is above its operand.
  void deepen();

  /// Counts a level of recursion, and with `deepen` bounds the height of the tree.
  class Nest {
   public:
    explicit Nest(Parser& parser);
    Nest(const Nest&) = delete;
    Nest& operator=(const Nest&) = delete;
    ~Nest();

   private:
    Parser& parser_;
    int outer_deepest_;
  };

  /// Names that are declared while this lives are forgotten with it.
  class Scope {
   public:
    explicit Scope(Parser& parser);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Parser& parser_;
    std::size_t outer_names_;
  };

  Context& context;
  Position position;
  bool allows_subarrays = false;
  bool has_given_up = false;  ///< An error is on its way out that must not be recovered from.

 private:
  void settle_undeclared(Token& token);
  void check_depth(int depth) const;
  Fault unexpected(std::string_view what, Location where);

  Layer layer_;
  int depth_ = 0;
  int deepest_ = 0;
  int scopes_ = 0;
  std::vector<std::pair<Symbol*, Meaning>> hidden_;  ///< What each local name meant before.
};

/// The token after the bracket that closes `opening`, or null if none does.
Token* after_brackets(const Token* opening);

}  // namespace accsh::grammar

#include "grammar/syntax.hpp"

#include <array>

#include "grammar/token.hpp"

namespace accsh::grammar {

std::string spelling(const Expr& expr) {
  constexpr std::size_t longest = 60;
  std::string text;
  for (const Token* token = expr.first;; token = token->next) {
    if (token->follows_space && !text.empty()) text += ' ';
    text += token->text().substr(0, longest + 1);
    if (text.size() > longest) return text.substr(0, longest) + "...";
    if (token == expr.last || token->kind == tok::end) return text;
  }
}

std::string_view spelling(BinaryOp op) {
  constexpr auto spellings =
      std::to_array<std::string_view>({"*", "/", "%", "+", "-", "<<", ">>", "<", ">",
                                       "<=", ">=", "==", "!=", "&", "^", "|", "&&", "||", ","});
  return spellings.at(static_cast<std::size_t>(op));
}

Location start(const Expr& expr) { return expr.first->where; }

}  // namespace accsh::grammar

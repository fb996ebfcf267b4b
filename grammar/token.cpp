#include "grammar/token.hpp"

namespace accsh::grammar {

std::string join(std::span<const Token> tokens) {
  std::string text;
  for (const Token& token : tokens) {
    if (token.follows_space && !text.empty()) text += ' ';
    text += token.text();
  }
  return text;
}

}  // namespace accsh::grammar

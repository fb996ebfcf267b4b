// Characters to preprocessing tokens (C11 5.1.1.2, phases 1 to 3).
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "grammar/symbols.hpp"
#include "grammar/token.hpp"

namespace accsh::grammar {

class Lexer {
 public:
  /// `text` must outlive the lexer. Its tokens are placed in `file`.
  Lexer(std::string_view text, std::uint32_t file, Symbols& symbols);

  /// The next token, or for ever the end token.
  Token next();

  /// The tokens up to the end of the line.
  std::vector<Token> rest_of_line();

  /// Where a comment starts that the text does not close; otherwise no place.
  [[nodiscard]] Location open_comment() const { return open_comment_; }

 private:
  void splice_lines(std::string_view text);
  void skip_blanks();
  Location locate();

  Symbols* symbols_;
  std::uint32_t file_;
  std::vector<char> spliced_;  ///< The text without its line splices, if it has any.
  std::string_view text_;
  std::vector<std::size_t> line_starts_{0};  ///< Where in `text_` each line of the file starts.
  std::size_t offset_ = 0;
  std::size_t line_ = 1;
  bool starts_line_ = true;
  bool follows_space_ = false;
  Location open_comment_;
};

/// The tokens of a text that the preprocessor made, all placed at `where`.
std::vector<Token> tokenize(std::string_view text, Location where, Symbols& symbols);

}  // namespace accsh::grammar

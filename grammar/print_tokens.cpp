#include "grammar/print_tokens.hpp"

#include <fmt/core.h>

#include <utility>

namespace accsh::grammar {
namespace {

class TokenPrinter {
 public:
  TokenPrinter(const Sources& sources, bool marks_lines) : sources_(sources), marks_lines_(marks_lines) {}

  void print(const Token& token) {
    if (token.kind == tok::directive_end) {
      is_in_directive_ = false;
      return end_line();
    }
    if (!is_in_directive_) {
      repeat_pragmas(token);
      if (token.kind == tok::directive_begin) end_line();
      move_to(token.where);
    }
    if (token.kind == tok::directive_begin) {
      is_in_directive_ = true;
      text_ += "#pragma ";
    } else if (!is_line_empty() && (token.follows_space || might_join(token))) {
      text_ += ' ';
    }
    text_ += token.text();
    previous_ = &token;
  }

  std::string finish() && {
    end_line();
    return std::move(text_);
  }

 private:
  [[nodiscard]] bool is_line_empty() const { return text_.empty() || text_.back() == '\n'; }

  void end_line() {
    if (is_line_empty()) return;
    text_ += '\n';
    ++place_.line;
  }

  /// Neighbours that different macros made could read as one token.
  [[nodiscard]] bool might_join(const Token& token) const {
    const auto stands_alone = [](const Token& each) { return each.text().find_first_of("()[]{},;") == 0; };
    return (token.where.expansion != 0 || previous_->where.expansion != 0) && !stands_alone(token) &&
           !stands_alone(*previous_);
  }

  /// The pragmas that the preprocessor has turned into marks on tokens.
  void repeat_pragmas(const Token& token) {
    const auto add = [&](const std::string& pragma) {
      end_line();
      text_ += "#pragma " + pragma;
      end_line();
    };
    if (std::exchange(pack_, token.pack) != token.pack) add(fmt::format("pack({})", pack_));
    if (std::exchange(may_contract_, token.may_contract) != token.may_contract)
      add(may_contract_ ? "STDC FP_CONTRACT ON" : "STDC FP_CONTRACT OFF");
  }

  void move_to(Location where) {
    constexpr std::uint32_t most_empty_lines = 8;
    if (where.file == place_.file && where.line == place_.line) return;
    end_line();
    if (marks_lines_ && where.file == place_.file && where.line - place_.line <= most_empty_lines) {
      text_.append(where.line - place_.line, '\n');
    } else if (marks_lines_) {
      text_ += fmt::format("# {} \"", where.line);
      for (const char letter : sources_.file(where.file).name) {
        if (letter == '"' || letter == '\\' || letter == '\n') text_ += '\\';
        text_ += letter == '\n' ? 'n' : letter;
      }
      text_ += "\"\n";
    }
    place_ = where;
  }

  const Sources& sources_;
  bool marks_lines_;
  std::string text_;
  Location place_;  ///< Of the line that is being written.
  const Token* previous_ = nullptr;
  bool is_in_directive_ = false;
  std::uint8_t pack_ = 0;
  bool may_contract_ = true;
};

}  // namespace

std::string print_tokens(const Token* first, const Sources& sources, bool marks_lines) {
  TokenPrinter printer(sources, marks_lines);
  for (const Token* token = first; token->kind != tok::end; token = token->next) printer.print(*token);
  return std::move(printer).finish();
}

}  // namespace accsh::grammar

#include "shell/repl/brackets.hpp"

#include "shell/repl/text.hpp"

namespace accsh::shell {

void Brackets::add_line(std::string_view line) {
  if (line = trim(line); line.starts_with('#') && !is_in_comment_) {
    const std::string_view directive = trim_start(line.substr(1));
    depth_ += directive.starts_with("if") ? 1 : directive.starts_with("endif") ? -1 : 0;
    return;
  }
  char quote = '\0';
  for (std::size_t at = 0; at < line.size(); ++at) {
    const std::string_view rest = line.substr(at);
    if (quote != '\0') {
      at += rest[0] == '\\' ? 1 : 0;
      if (rest[0] == quote) quote = '\0';
    } else if (rest.starts_with(is_in_comment_ ? "*/" : "/*")) {
      is_in_comment_ = !is_in_comment_;
      ++at;
    } else if (!is_in_comment_) {
      if (rest.starts_with("//")) return;
      if (rest[0] == '"' || rest[0] == '\'') quote = rest[0];
      depth_ += rest.substr(0, 1).find_first_of("([{") == 0   ? 1
                : rest.substr(0, 1).find_first_of(")]}") == 0 ? -1
                                                              : 0;
    }
  }
}

}  // namespace accsh::shell

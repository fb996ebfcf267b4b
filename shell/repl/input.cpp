#include "shell/repl/input.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>
#include <vector>

namespace accsh::shell {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

std::optional<std::string> read_plain_line() {
  std::string line;
  for (int letter = 0; !line.ends_with('\n') && (letter = std::getchar()) != EOF;)
    line += static_cast<char>(letter);
  return line.empty() ? std::nullopt : std::optional(line);
}

}  // namespace

Input::Input(CtrlC& ctrl_c, Editor::Completer completer) : ctrl_c_(ctrl_c) {
  std::setvbuf(stdin, nullptr, _IONBF, 0);
  if (isatty(STDIN_FILENO) != 0) editor_.emplace(std::move(completer));
}

std::optional<std::string> Input::read(std::string_view prompt) {
  std::optional<std::string> line;
  if (!put_back_.empty()) {
    line = std::move(put_back_.front());
    put_back_.pop_front();
    return line;
  }
  std::clearerr(stdin);  // A read of the script's may have been interrupted.
  line = editor_ ? editor_->read(std::string(prompt)) : read_plain_line();
  if (ctrl_c_.take() && !line) throw Cancelled();
  if (line && line->starts_with(byte_order_mark)) line->erase(0, byte_order_mark.size());
  if (line && !line->ends_with('\n')) *line += '\n';
  if (line && editor_) {
    typed_ += *line;
    const std::size_t first_length = line->find('\n') + 1;
    put_back(std::string_view(*line).substr(first_length));
    line->resize(first_length);
  }
  return line;
}

void Input::put_back(std::string_view lines) {
  std::vector<std::string> split;
  while (!lines.empty()) {
    lines.remove_prefix(
        split.emplace_back(lines.substr(0, std::min(lines.find('\n'), lines.size() - 1) + 1)).size());
  }
  put_back_.insert(put_back_.begin(), split.begin(), split.end());
}

void Input::unread(std::string_view lines) {
  if (editor_ || !put_back_.empty()) return put_back(lines);
  for (; !lines.empty(); lines.remove_suffix(1))
    std::ungetc(static_cast<unsigned char>(lines.back()), stdin);  // glibc takes back any number.
}

void Input::end_entry() {
  std::size_t length = typed_.size();
  for (const std::string& line : put_back_) length -= std::min(length, line.size());
  if (editor_) editor_->remember(std::string_view(typed_).substr(0, length));
  typed_.erase(0, length);
}

void Input::discard() { put_back_.clear(); }

}  // namespace accsh::shell

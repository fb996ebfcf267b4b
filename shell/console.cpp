#include "shell/console.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

#include "shell/json.hpp"
#include "shell/streams.hpp"

namespace accsh::shell {
namespace {

struct Label {
  std::string_view word, colour;
};
constexpr std::array<Label, 4> labels{
    {{"error: ", "1;31"}, {"warning: ", "1;35"}, {"note: ", "1;36"}, {"info: ", "1;34"}}};
constexpr std::string_view bold = "1", caret_colour = "1;32";

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string painted(std::string_view colour, std::string_view text) {
  return text.empty() ? "" : fmt::format("\x1b[{}m{}\x1b[0m", colour, text);
}

bool is_caret(std::string_view line) {
  return line.ends_with('^') && line.find_first_not_of(" \t") == line.size() - 1;
}

/// The place in bold, and the first label in its colour.
std::string painted_heading(std::string_view line) {
  const Label label = std::ranges::min(labels, {}, [&](const Label& each) { return line.find(each.word); });
  const std::size_t at = line.find(label.word);
  if (at == std::string_view::npos) return std::string(line);
  return fmt::format("{}{}{}", painted(bold, line.substr(0, at)), painted(label.colour, label.word),
                     line.substr(at + label.word.size()));
}

/// A line above a caret is the script's own, and stays as it is whatever it says.
std::string in_colour(std::string_view text) {
  std::vector<std::string_view> lines;
  for (std::size_t end = 0; (end = text.find('\n')) != std::string_view::npos; text.remove_prefix(end + 1))
    lines.push_back(text.substr(0, end));

  std::string result;
  for (std::size_t k = 0; k < lines.size(); ++k) {
    if (k + 1 < lines.size() && is_caret(lines[k + 1]) && k != 0) {
      result += fmt::format("{}\n{}\n", lines[k], painted(caret_colour, lines[k + 1]));
      ++k;
    } else {
      result += fmt::format("{}\n", painted_heading(lines[k]));
    }
  }
  return result;
}

Message usage_message(Message::Level level, std::string_view summary) {
  Message message;
  message.level = level;
  message.kind = "usage";
  message.summary = summary;
  message.text =
      fmt::format("accsh: {}: {} [usage]\n", level == Message::Level::error ? "error" : "warning", summary);
  return message;
}

}  // namespace

Console::Console(Format format)
    : format_(format),
      has_colour_(isatty(STDERR_FILENO) != 0 && environment("NO_COLOR").empty() &&
                  environment("TERM") != "dumb") {}

void Console::show(const Message& message) const {
  print_report(format_ == Format::json ? to_json(message)
               : has_colour_           ? in_colour(message.text)
                                       : message.text);
}

void Console::show(const Error& error) const {
  for (const Message& message : error.messages()) show(message);
}

void Console::refuse(std::string_view summary, std::string_view hint) const {
  Message message = usage_message(Message::Level::error, summary);
  if (!hint.empty()) {
    message.notes.emplace_back().summary = hint;
    message.text += fmt::format("note: {}\n", hint);
  }
  show(message);
}

void Console::warn(std::string_view summary) const { show(usage_message(Message::Level::warning, summary)); }

void Console::report(std::string_view text) const {
  if (text.empty()) return;
  if (format_ == Format::text) return print_report(text);
  Message message;
  message.level = Message::Level::info;
  message.summary = text.substr(0, text.find('\n'));
  message.text = text;
  show(message);
}

}  // namespace accsh::shell

#include "stdlib/data/csv_records.hpp"

#include <algorithm>

#include "stdlib/data/text.hpp"
#include "support/diagnostic.hpp"

namespace accsh::stdlib::data {
namespace {

constexpr std::size_t npos = std::string_view::npos;

bool ends_line(char letter) { return letter == '\n' || letter == '\r'; }

std::size_t length_until(std::string_view text, const auto& is_end) {
  return static_cast<std::size_t>(std::ranges::find_if(text, is_end) - text.begin());
}

void skip_to_line_end(std::string_view& text) { text.remove_prefix(length_until(text, ends_line)); }

/// The place of the quote that closes the one at the start of `text`.
std::size_t closing_quote(std::string_view text) {
  std::size_t at = text.find('"', 1);
  while (at != npos && text.substr(at + 1).starts_with('"')) at = text.find('"', at + 2);
  return at;
}

}  // namespace

std::string Field::unescaped() const {
  std::string plain;
  for (std::size_t at = 0; at < text.size(); ++at) {
    plain += text[at];
    if (is_quoted && text[at] == '"') ++at;
  }
  return plain;
}

std::size_t Record::filled() const {
  std::size_t count = fields.size();
  while (count != 0 && fields[count - 1].text.empty()) --count;
  return count;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, length_until(text, ends_line));
  text.remove_prefix(line.size());
  take_prefix(text, "\r");
  take_prefix(text, "\n");
  return line;
}

bool Records::next(Record& record) {
  while (!rest_.empty()) {
    read(record);
    // A lone "" is how a missing value is told from an empty line.
    if (record.filled() != 0 || (record.fields.size() == 1 && record.fields.front().is_quoted)) return true;
  }
  return false;
}

void Records::read(Record& record) {
  record.line = line_;
  record.onward = rest_;
  record.fields.clear();
  record.has_open_quote = false;
  split(rest_, record);
  take_line(rest_);
  ++line_;
}

bool Records::begins_comment(std::string_view text) const {
  return !dialect_.comment_mark.empty() && text.starts_with(dialect_.comment_mark);
}

void Records::split(std::string_view& text, Record& record) {
  const bool is_spaced = dialect_.separator == Dialect::blanks;
  for (;;) {
    skip_padding(text);
    if (begins_comment(text)) skip_to_line_end(text);
    if (is_spaced && (text.empty() || ends_line(text.front()))) return;
    if (record.fields.size() == dialect_.most_fields) {
      throw Fault(Kind::out_of_memory, {}, "line {} has more than the {} fields that there is room for",
                  record.line, dialect_.most_fields);
    }
    if (!text.starts_with('"') || !take_quoted(text, record)) take_plain(text, record);
    if (text.empty() || ends_line(text.front())) return;
    text.remove_prefix(1);
  }
}

/// Gives false, and takes nothing, if the quotes do not enclose the whole field.
bool Records::take_quoted(std::string_view& text, Record& record) {
  const std::size_t close = closing_quote(text);
  if (close == npos) {
    record.has_open_quote = true;
    return false;
  }
  std::string_view after = text.substr(close + 1);
  if (dialect_.separator != Dialect::blanks) skip_padding(after);
  if (!after.empty() && !ends_field(after.front())) return false;

  std::string_view inside = text.substr(1, close - 1);
  record.fields.push_back({trim(inside), true});
  for (skip_to_line_end(inside); !inside.empty(); skip_to_line_end(inside)) {
    take_line(inside);
    ++line_;
  }
  text = after;
  return true;
}

/// Within a field, a comment begins only after a blank.
void Records::take_plain(std::string_view& text, Record& record) const {
  std::size_t length = 0;
  while (length < text.size() && !ends_field(text[length]) &&
         !(text[length] == ' ' && begins_comment(text.substr(length + 1)))) {
    ++length;
  }
  record.fields.push_back({trim(text.substr(0, length))});
  text.remove_prefix(length);
  if (!text.empty() && !ends_field(text.front())) skip_to_line_end(text);
}

void Records::skip_padding(std::string_view& text) const {
  while (text.starts_with(' ') || (text.starts_with('\t') && dialect_.separator != '\t'))
    text.remove_prefix(1);
}

bool Records::ends_field(char letter) const {
  return letter == dialect_.separator || ends_line(letter) ||
         (letter == '\t' && dialect_.separator == Dialect::blanks);
}

}  // namespace accsh::stdlib::data

// Splits the text of a CSV file into records and fields.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace accsh::stdlib::data {

struct Field {
  std::string_view text;  ///< Without the quotes and blanks around it. A quote within is still doubled.
  bool is_quoted = false;

  /// With single quotes for doubled ones.
  [[nodiscard]] std::string unescaped() const;
};

struct Record {
  std::uint64_t line = 0;
  std::string_view onward;  ///< The file from the record's start.
  std::vector<Field> fields;
  bool has_open_quote = false;

  /// The number of fields, less the empty ones at the end.
  [[nodiscard]] std::size_t filled() const;
};

struct Dialect {
  static constexpr char blanks = ' ';  ///< Any run of spaces and tabs separates.
  static constexpr char none = '\n';   ///< There is one column.

  char separator = ',';
  std::string comment_mark;  ///< Empty if there is none.
  std::size_t most_fields = SIZE_MAX;
};

class Records {
 public:
  /// `text` begins at the start of line `line`.
  Records(std::string_view text, std::uint64_t line, const Dialect& dialect)
      : rest_(text), line_(line), dialect_(dialect) {}

  /// Passes over comments, empty lines, and those of only separators. Gives false at the end.
  bool next(Record& record);

 private:
  void read(Record& record);
  [[nodiscard]] bool begins_comment(std::string_view text) const;
  void split(std::string_view& text, Record& record);
  bool take_quoted(std::string_view& text, Record& record);
  void take_plain(std::string_view& text, Record& record) const;
  void skip_padding(std::string_view& text) const;
  [[nodiscard]] bool ends_field(char letter) const;

  std::string_view rest_;
  std::uint64_t line_;
  const Dialect& dialect_;
};

/// Takes a line off `text`, and gives it without its LF, CRLF or CR.
std::string_view take_line(std::string_view& text);

}  // namespace accsh::stdlib::data

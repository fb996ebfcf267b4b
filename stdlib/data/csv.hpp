// Reads the numbers of a CSV file as people save it, and writes files that read back exactly.
// docs/data.md has the rules. What is wrong with a file is thrown as a `Fault` that gives its line.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "stdlib/data/csv_layout.hpp"
#include "stdlib/data/elements.hpp"
#include "support/diagnostic.hpp"

namespace accsh::stdlib::data {

/// Goes through the text twice, to learn the shape and to store the values, and keeps nothing for a cell.
class CsvTable {
 public:
  /// Where one column's values go.
  struct Target {
    Element element;
    char* first = nullptr;
    std::size_t stride = 0;  ///< In bytes.
  };

  /// `poll` is called for each row, and may throw.
  CsvTable(std::string bytes, CsvOptions options, std::function<void()> poll = [] {});
  CsvTable(const CsvTable&) = delete;
  CsvTable& operator=(const CsvTable&) = delete;

  [[nodiscard]] std::uint64_t rows() const { return rows_; }
  [[nodiscard]] std::uint64_t columns() const { return chosen_.size(); }

  /// Takes a target for each of `columns()`, with room for `rows()`.
  void store(std::span<const Target> targets) const;

 private:
  /// The first cell of some sort.
  struct Sighting {
    std::uint64_t line = 0;
    std::string_view text;

    explicit operator bool() const { return line != 0; }
  };
  struct Column {
    Sighting number, text, missing, point, comma, either_point, either_comma;
    std::optional<std::string_view> unit;  ///< That all its text has after a number; empty if there is none.
  };
  struct Choice {
    std::size_t column;
    char decimal_mark;
  };

  void for_each_row(const std::function<void(const Record&)>& visit, std::uint64_t most) const;
  [[nodiscard]] bool is_note(const Record& record) const;
  [[nodiscard]] bool repeats_header(const Record& record) const;
  void survey();
  void survey_row(const Record& record);
  void check_comments() const;
  [[nodiscard]] Fault wrong_width(std::uint64_t line, std::size_t fields) const;

  void choose();
  [[nodiscard]] bool is_blank(std::size_t column) const;
  [[nodiscard]] bool holds_numbers(std::size_t column) const;
  [[nodiscard]] std::size_t find_column(std::string_view name) const;
  [[nodiscard]] char decimal_mark_of(std::size_t column, std::optional<char> usual) const;
  [[nodiscard]] std::string_view heading_of(std::size_t column) const;
  [[nodiscard]] std::string place_of(std::uint64_t line, std::size_t column) const;

  std::string text_;
  CsvOptions options_;
  std::function<void()> poll_;
  Layout layout_;
  std::uint64_t rows_ = 0;
  std::uint64_t short_line_ =
      0;  ///< The first that lacks only the last field, which may be a blank column's.
  std::vector<Column> columns_;
  std::vector<Choice> chosen_;
};

struct CsvStyle {
  char separator = ',';
  char decimal_mark = '.';
  std::vector<std::string> headings;  ///< One for each column, or none.
};

/// Writes `arrays` side by side. They have one or two axes, and the same number of rows.
void write_csv(std::span<const View> arrays, const CsvStyle& style,
               const std::function<void(std::string_view)>& write);

}  // namespace accsh::stdlib::data

// Reads a table of numbers whole or not at all, and writes files that read back exactly.
// docs/data.md has the rules. What is wrong with a file is thrown as a `Fault` that gives its line.
#pragma once

#include <array>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "stdlib/data/csv_cell.hpp"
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
    std::array<Sighting, static_cast<std::size_t>(Cell::either_comma) + 1> first;

    [[nodiscard]] const Sighting& operator[](Cell sort) const {
      return first[static_cast<std::size_t>(sort)];
    }
    [[nodiscard]] bool has(Cell from, Cell to) const;
  };

  void for_each_row(const std::function<void(const Record&)>& visit, std::uint64_t most) const;
  void survey();
  void choose_columns();
  [[nodiscard]] std::size_t find_column(std::string_view name) const;
  [[nodiscard]] char find_decimal_mark() const;
  [[nodiscard]] std::string_view advice_for(std::uint64_t line, std::string_view text) const;
  [[nodiscard]] std::string describe(const Sighting& cell, std::size_t column) const;

  std::string text_;
  CsvOptions options_;
  std::function<void()> poll_;
  Layout layout_;
  std::uint64_t rows_ = 0;
  std::vector<Column> columns_;
  std::vector<std::size_t> chosen_;
  char decimal_mark_ = '.';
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

// Finds the table in a CSV file from its first records: what separates it, where it begins, and its headings.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stdlib/data/csv_records.hpp"

namespace accsh::stdlib::data {

/// What a script can settle. Whatever it leaves open is inferred, or is an error if that would be a guess.
struct CsvOptions {
  std::optional<char> separator;
  std::optional<char> decimal_mark;
  std::optional<std::string> comment_mark;  ///< Without one, only the lines at the top that begin "# " are.
  std::optional<bool> has_header;
  std::uint64_t skipped_lines = 0;
  std::uint64_t footer_rows = 0;
  bool skips_text = false;  ///< Leave out the columns that have text and no number.
  bool fills_short_rows = false;
  std::vector<std::string> columns;  ///< Headings, or places from 1. None: all.

  /// For what is kept of each column, which is far more than its text.
  std::uint64_t spare_bytes = UINT64_MAX;
};

struct Layout {
  Dialect dialect;
  std::vector<std::string> headings;  ///< None if there is no header.
  std::string_view body;              ///< The file from its first row of data.
  std::uint64_t body_line = 0;
};

/// Throws a `Fault` if there is no table, or more than one way to see it.
Layout find_layout(std::string_view text, const CsvOptions& options);

}  // namespace accsh::stdlib::data

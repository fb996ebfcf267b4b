// One cell of a CSV file: a number, a missing value, or text.
#pragma once

#include <cstdint>
#include <string_view>

#include "stdlib/data/elements.hpp"

namespace accsh::stdlib::data {

/// What a cell is, before its file's decimal mark is known.
enum class Cell : std::uint8_t {
  empty,
  missing,  ///< `NA`, `#N/A`
  text,
  plain,         ///< A number that is the same with either mark: `12`, `1e3`, `inf`, `TRUE`.
  with_point,    ///< A number only if the mark is a point: `1.5`, `1,234.5`.
  with_comma,    ///< `1,5`, `1.234,5`
  either_point,  ///< `1.234`, which a point may have divided into thousands.
  either_comma,  ///< `1,234`
};

constexpr bool is_number(Cell cell) { return cell >= Cell::plain; }

/// `text` has no blanks around it.
Cell classify(std::string_view text);

enum class Stored : std::uint8_t { done, no_number, cannot_hold };

/// Stores the value of a cell, rounded once. A missing one is NaN.
Stored store_cell(std::string_view text, char decimal_mark, Element element, char* to);

}  // namespace accsh::stdlib::data

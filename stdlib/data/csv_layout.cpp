#include "stdlib/data/csv_layout.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "stdlib/data/csv_cell.hpp"
#include "stdlib/data/text.hpp"
#include "support/diagnostic.hpp"

namespace accsh::stdlib::data {
namespace {

/// Whether a field that is no number would be several, or one and a separator, if it were split otherwise.
bool is_badly_split(std::string_view field) {
  constexpr std::string_view separators = " \t,;|";
  if (field.find_first_of(separators) == std::string_view::npos) return false;
  while (!field.empty()) {
    const std::string_view part = field.substr(0, field.find_first_of(separators));
    if (classify(part) == Cell::text) return false;
    field.remove_prefix(std::min(part.size() + 1, field.size()));
  }
  return true;
}

/// `1.000-2.000`, where fields of a fixed width have left no room for a blank.
bool is_run_together(std::string_view field) {
  const std::size_t sign = field.find('-', 1);
  const auto is_real = [](std::string_view text) {
    return text.find('.') != std::string_view::npos && is_number(classify(text));
  };
  if (sign == std::string_view::npos || !is_real(field.substr(0, sign))) return false;
  return is_real(field.substr(sign, field.find('-', sign + 1) - sign));
}

/// A record, and what each of its fields is.
struct Row : Record {
  std::vector<Cell> cells;

  [[nodiscard]] bool has_number() const { return !is_comment && std::ranges::any_of(cells, is_number); }
  [[nodiscard]] bool has_text() const { return std::ranges::count(cells, Cell::text) != 0; }

  [[nodiscard]] bool is_clean() const {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      if (cells[i] == Cell::text && !fields[i].is_quoted && is_badly_split(fields[i].text)) return false;
    }
    return true;
  }

  /// Whether it is a row of numbers that have some other separator.
  [[nodiscard]] bool is_unsplit() const { return !is_comment && cells.size() == 1 && !is_clean(); }

  /// Whether it is meant for a row of numbers, and so no title, though it cannot be read as one.
  [[nodiscard]] bool is_broken() const {
    return is_unsplit() || std::ranges::any_of(fields, is_run_together, &Field::text);
  }
};

/// `5 kg` above `7 kg` is data, where `5 min` above `7` is a heading.
void take_quantities_for_numbers(Row& above, Row& row) {
  for (std::size_t i = 0; i < std::min(above.cells.size(), row.cells.size()); ++i) {
    const std::string_view unit = row.cells[i] == Cell::text ? unit_of(row.fields[i].text) : "";
    if (!unit.empty() && unit == unit_of(above.fields[i].text)) above.cells[i] = row.cells[i] = Cell::plain;
  }
}

/// The first records of a file, as one separator splits them.
struct Sample {
  Sample(std::string_view text, std::uint64_t line, Dialect tried) : dialect(std::move(tried)) {
    constexpr std::size_t most_rows = 2000, enough_rows = 200, enough_cells = 1U << 16;
    std::map<std::size_t, std::size_t> rows_of_width;
    std::size_t numeric_rows = 0, cells = 0;
    Records records(text, line, dialect);
    for (Row row; rows.size() < most_rows && numeric_rows < enough_rows &&
                  (cells < enough_cells || rows.size() < 8) && records.next(row);) {
      if (row.is_comment && !rows.empty() && rows.back().is_comment) rows.pop_back();
      row.cells.clear();
      for (const Field& field : row.fields) row.cells.push_back(classify(field.text));
      if (!rows.empty()) take_quantities_for_numbers(rows.back(), row);
      rows.push_back(row);
      if (!row.is_comment) cells += row.cells.size();
      if (!row.has_number()) continue;
      ++numeric_rows;
      const std::size_t count = ++rows_of_width[row.cells.size()];
      if (count > support || (count == support && row.cells.size() > width)) {
        support = count;
        width = row.cells.size();
      }
    }
  }

  [[nodiscard]] bool is_typical(const Row& row) const {
    return row.cells.size() == width && row.has_number();
  }

  /// How many rows speak for this separator; if `is_strict`, less those that speak against it.
  [[nodiscard]] std::ptrdiff_t score(bool is_strict) const {
    if (width < 2 && dialect.separator != Dialect::none) return 0;
    if (!is_strict) return static_cast<std::ptrdiff_t>(support);
    return std::ranges::count_if(rows, [&](const Row& row) { return is_typical(row) && row.is_clean(); }) -
           std::ranges::count_if(rows, &Row::is_unsplit);
  }

  Dialect dialect;
  std::vector<Row> rows;    ///< Of comments that follow one another, only the last.
  std::size_t width = 0;    ///< The commonest among the rows that have a number,
  std::size_t support = 0;  ///< and how many have it.
};

/// Commas and blanks occur within cells too, so a rarer separator wins if it serves at least half as well.
Sample sample_with_best_separator(std::string_view text, std::uint64_t line, Dialect dialect,
                                  const CsvOptions& options) {
  std::string candidates{'\t', ';', '|', ',', Dialect::blanks, Dialect::none};
  if (options.decimal_mark == ',') candidates = {'\t', ';', '|', Dialect::none, Dialect::blanks, ','};
  std::vector<Sample> samples;
  for (const char separator : candidates) {
    dialect.separator = separator;
    samples.emplace_back(text, line, dialect);
  }
  for (const bool is_strict : {true, false}) {
    std::vector<std::ptrdiff_t> scores(samples.size());
    std::ranges::transform(samples, scores.begin(),
                           [&](const Sample& each) { return each.score(is_strict); });
    const std::ptrdiff_t best = std::ranges::max(scores);
    for (std::size_t i = 0; best > 0 && i < samples.size(); ++i) {
      if ((candidates[i] == Dialect::blanks ? 1 : 2) * scores[i] >= best) return std::move(samples[i]);
    }
  }
  // With no number to go by, the header decides.
  const auto splits = [](const Sample& each) {
    return !each.rows.empty() && each.rows.back().cells.size() > 1;
  };
  const auto found = std::ranges::find_if(samples, splits);
  return std::move(found != samples.end() ? *found : samples.back());
}

/// Whether the fields from `first` on are the integers from `start` on.
bool counts_up(const Row& row, std::size_t first, std::uint64_t start) {
  for (std::size_t i = first; i < row.filled(); ++i) {
    if (whole_number(row.fields[i].text) != start++) return false;
  }
  return row.filled() > first;
}

/// "1.2.3", "<0.5" and "about 1.5", but no unit or name such as "1/s" or "Sensor 2".
bool is_mistyped_number(Cell cell, std::string_view text) {
  if (cell != Cell::text) return false;
  const bool is_bound = text.find_first_of("<>~") == 0 && is_number(classify(trim(text.substr(1))));
  return is_bound || (is_digit(text.front()) && !text.starts_with("1/")) ||
         classify(text.substr(text.rfind(' ') + 1)) > Cell::plain;
}

/// Parts the titles and headings at the top of a sample from its data.
class Top {
 public:
  Top(const Sample& sample, const CsvOptions& options)
      : sample_(sample), options_(options), width_(sample.width) {
    for (const Row& row : sample.rows) {
      if (!row.is_comment) rows_.push_back(&row);
    }
    if (rows_.empty()) throw Fault(Kind::file, {}, "it is empty, or has only comments");
    if (width_ == 0) width_ = rows_.back()->cells.size();
    find_numeric_columns();
  }

  [[nodiscard]] Layout layout() const {
    const std::size_t first = first_of_data();
    Layout layout{.dialect = sample_.dialect, .width = width_, .headings = headings_above(first)};
    if (first < rows_.size()) {
      check_split(first);
      // Comments may turn out to be rows, so those just above the first belong to the body.
      const Row* start = rows_[first];
      if (first != 0 && start[-1].is_comment) --start;
      layout.body = start->onward;
      layout.body_line = start->line;
    } else if (sample_.support != 0 || layout.headings.empty() || rows_.size() > 1) {
      throw Fault(Kind::file, {}, "it has no row of numbers; line {} begins with {}", rows_.back()->line,
                  excerpt(rows_.back()->fields.front().text));
    }
    return layout;
  }

 private:
  void find_numeric_columns() {
    std::vector<int> balance(width_);
    is_numeric_.assign(width_, sample_.support == 0);
    for (const Row* row : rows_) {
      for (std::size_t i = 0; i < width_ && sample_.is_typical(*row); ++i) {
        if (is_number(row->cells[i])) is_numeric_[i] = true;
        balance[i] += is_number(row->cells[i]) ? 1 : row->cells[i] == Cell::text ? -1 : 0;
      }
    }
    for (std::size_t i = 0; i < width_; ++i) is_numeric_[i] = is_numeric_[i] && balance[i] >= 0;
  }

  /// A separator at the end of a line may come and go.
  [[nodiscard]] bool fits(const Row& row) const {
    return row.cells.size() + 1 >= width_ && row.filled() <= width_;
  }

  /// How many of the row's cells in the columns of numbers are as `is_wanted` asks.
  [[nodiscard]] std::size_t count(const Row& row, const auto& is_wanted) const {
    std::size_t found = 0;
    for (std::size_t i = 0; i < std::min(width_, row.cells.size()); ++i)
      found += is_numeric_[i] && is_wanted(row.cells[i], row.fields[i].text) ? 1 : 0;
    return found;
  }

  /// In a row with no number, a dash is a column's lack of a unit.
  [[nodiscard]] std::size_t words_in(const Row& row) const {
    const bool has_number = row.has_number();
    return count(row, [&](Cell cell, std::string_view text) {
      return cell == Cell::text || (text == "-" && !has_number);
    });
  }

  [[nodiscard]] bool is_heading(const Row& row) const {
    return fits(row) && !row.has_number() && !row.is_broken() && words_in(row) != 0;
  }

  /// "Samples,100", which a spreadsheet pads to the width of the table below it.
  [[nodiscard]] bool may_be_title(const Row& row) const {
    return !fits(row) || words_in(row) != 0 || !row.has_number() ||
           (row.cells.front() == Cell::text && row.filled() <= 2 && width_ > 2);
  }

  [[nodiscard]] std::size_t first_of_data() const {
    if (options_.has_header == false) return 0;
    // All is titles down to the fullest heading that no sure row of data comes before.
    std::optional<std::size_t> header;
    for (std::size_t i = 0; i < rows_.size() && may_be_title(*rows_[i]); ++i) {
      const bool is_better = !header || rows_[i]->filled() > rows_[*header]->filled() ||
                             rows_[i - 1]->filled() == 0 || rows_[i]->line > rows_[i - 1]->line + 1;
      if (is_heading(*rows_[i]) && is_better) header = i;
    }
    const bool is_sure =
        header && rows_[*header]->filled() + 1 >= width_ && (width_ == 1 || rows_[*header]->filled() > 1);
    std::size_t first = header ? *header + 1 : 0;
    while (first < rows_.size() && !begins_table(*rows_[first], is_sure)) ++first;
    return !is_sure && first < rows_.size() && is_header_of_numbers(first) ? first + 1 : first;
  }

  [[nodiscard]] bool begins_table(const Row& row, bool is_below_header) const {
    if (row.is_broken()) return true;
    if (row.has_number()) return is_below_header || !row.has_text() || row.cells.size() == width_;
    if (!fits(row)) return false;
    const std::string_view label = row.fields.front().text;
    const bool has_date = !label.empty() && is_digit(label.front());
    if (words_in(row) != 0)
      return is_below_header &&
             ((has_date && !is_numeric_.front()) || count(row, is_mistyped_number) == words_in(row));
    // All its values are missing.
    return is_below_header || !row.has_text() || has_date ||
           count(row, [](Cell cell, std::string_view) { return cell == Cell::missing; }) != 0;
  }

  /// Whether a first row that has numbers is the header all the same.
  [[nodiscard]] bool is_header_of_numbers(std::size_t index) const {
    if (options_.has_header) return *options_.has_header;
    const Row& row = *rows_[index];
    if (index + 1 == rows_.size() || row.cells.size() != width_ || width_ < 2) return false;
    const Row& next = *rows_[index + 1];
    // pandas numbers the columns that have no names.
    if (row.cells.front() == Cell::empty && counts_up(row, 1, 0) && next.cells.front() != Cell::empty)
      return true;
    const auto has_digit = [](Cell cell, std::string_view text) {
      return cell == Cell::text && text.find_first_of(decimal_digits) != std::string_view::npos;
    };
    if (is_numeric_.front() && row.cells.front() == Cell::text && count(row, has_digit) == 0) return true;
    if (words_in(row) == 0 && !looks_like_labels(row, next)) return false;
    throw Fault(Kind::file, {},
                R"(line {} may be the header or a row of data; give "header=yes" or "header=no")", row.line);
  }

  /// Years, percentiles or the numbers of the columns, above values of another sort.
  [[nodiscard]] bool looks_like_labels(const Row& row, const Row& next) const {
    const auto is_share = [](const Field& field) { return field.text.ends_with('%'); };
    if (std::ranges::all_of(row.fields, is_share) && std::ranges::none_of(next.fields, is_share)) return true;
    if (width_ < 3) return false;
    if (counts_up(row, 0, 0)) return std::ranges::count(next.cells, Cell::plain) == 0;
    const auto first =
        static_cast<std::size_t>(std::ranges::find_if(row.cells, is_number) - row.cells.begin());
    if (first == 0 || first + 2 > row.filled()) return false;
    const std::uint64_t year = whole_number(row.fields[first].text).value_or(0);
    return year >= 1800 && year <= 2200 && counts_up(row, first, year);
  }

  /// Below a heading that has no comma, `1,5` may be one number.
  void check_split(std::size_t first) const {
    if (sample_.dialect.separator != ',' || options_.separator || options_.decimal_mark || width_ != 2 ||
        first == 0 || rows_[first - 1]->cells.size() != 1) {
      return;
    }
    const auto is_one_number = [](const Row* row) {
      std::string_view rest = row->onward;
      return is_number(classify(trim(take_line(rest))));
    };
    if (!std::ranges::all_of(std::span(rows_).subspan(first), is_one_number)) return;
    throw Fault(Kind::file, {}, R"(line {} may hold two numbers or one; give "separator=," or "decimal=,")",
                rows_[first]->line);
  }

  [[nodiscard]] std::vector<std::vector<std::string>> headings_above(std::size_t first) const {
    std::vector<std::vector<std::string>> headings;
    const Row* data = first < rows_.size() ? rows_[first] : nullptr;
    for (std::size_t i = first; i > 0 && fits(*rows_[i - 1]) && headings.size() < most_headings; --i)
      headings.insert(headings.begin(), names_in(*rows_[i - 1], data));
    // NumPy writes its header as a comment.
    if (headings.empty() && data != nullptr && data != sample_.rows.data() && data[-1].is_comment &&
        data[-1].cells.size() == width_ && data[-1].has_text()) {
      headings.push_back(names_in(data[-1], data));
    }
    std::ranges::stable_sort(headings, {}, [](const auto& names) { return std::ranges::count(names, ""); });
    return headings;
  }

  /// Whether the rows from this one on begin with numbers that stand apart in quotes, or that count them.
  [[nodiscard]] bool has_row_names(const Row& first) const {
    if (first.fields.front().is_quoted && !first.fields.back().is_quoted) return true;
    std::uint64_t number = 0;
    const auto is_next = [&](const Row* row) { return whole_number(row->fields.front().text) == ++number; };
    return std::all_of(std::ranges::find(rows_, &first), rows_.end(), is_next) && number > 1 && width_ > 2;
  }

  /// R puts no heading at all above the names of the rows.
  [[nodiscard]] std::vector<std::string> names_in(const Row& row, const Row* data) const {
    const bool lacks_first = row.cells.size() < width_ && data != nullptr && data->filled() == width_;
    if (lacks_first && is_numeric_.front() && !has_row_names(*data)) return std::vector<std::string>(width_);
    std::vector<std::string> names(lacks_first ? 1 : 0);
    for (const Field& field : row.fields) names.push_back(field.unescaped());
    names.resize(width_);
    return names;
  }

  static constexpr std::size_t most_headings = 4;

  const Sample& sample_;
  const CsvOptions& options_;
  std::size_t width_;
  std::vector<const Row*> rows_;  ///< All but the comments.
  std::vector<bool> is_numeric_;  ///< For each column, by most of its cells.
};

/// Excel takes its separator from a first line such as `sep=;`.
std::optional<char> take_separator_line(std::string_view& text) {
  std::string_view rest = text;
  std::string_view line = take_line(rest);
  take_prefix(line, "\"");
  if (line.size() < 5 || !same_but_for_case(line.substr(0, 4), "sep=")) return std::nullopt;
  text = rest;
  return line[4];
}

}  // namespace

Layout find_layout(std::string_view text, const CsvOptions& options) {
  std::uint64_t line = 1;
  for (; line <= options.skipped_lines && !text.empty(); ++line) take_line(text);
  const std::optional<char> announced = take_separator_line(text);
  if (announced) ++line;

  constexpr std::uint64_t bytes_for_column = 512, most_columns = 1U << 22;
  Dialect dialect{.comment_marks = {"#", "% ", "//", "```"},
                  .most_fields = std::min(most_columns, options.spare_bytes / bytes_for_column)};
  if (options.comment_mark)
    dialect.comment_marks.assign(options.comment_mark->empty() ? 0 : 1, *options.comment_mark);
  const std::optional<char> separator = options.separator ? options.separator : announced;
  if (separator) dialect.separator = *separator;
  const Sample sample =
      separator ? Sample(text, line, dialect) : sample_with_best_separator(text, line, dialect, options);
  return Top(sample, options).layout();
}

}  // namespace accsh::stdlib::data

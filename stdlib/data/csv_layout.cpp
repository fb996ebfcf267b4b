#include "stdlib/data/csv_layout.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <span>

#include "stdlib/data/csv_cell.hpp"
#include "stdlib/data/text.hpp"
#include "support/diagnostic.hpp"

namespace accsh::stdlib::data {
namespace {

bool holds_number(const Field& field) { return is_number(classify(field.text)); }
bool holds_text(const Field& field) { return classify(field.text) == Cell::text; }

/// A number, or what no one would take for a name: `15%`, `<0.5`, `2024-01-31`.
bool holds_value(const Field& field) {
  const auto is_letter = [](unsigned char letter) { return letter < 0x80 && std::isalpha(letter) != 0; };
  return holds_number(field) ||
         (std::ranges::any_of(field.text, is_digit) && std::ranges::none_of(field.text, is_letter));
}

/// The first records of a file, as one separator splits them.
struct Sample {
  Sample(std::string_view text, std::uint64_t line, Dialect tried) : dialect(std::move(tried)) {
    constexpr std::size_t most_rows = 2000, enough_rows = 200, enough_fields = 1U << 16;
    const auto is_cut_wrongly = [](const Field& field) {
      return !field.is_quoted && (field.text.ends_with(',') || field.text.ends_with(';'));
    };
    std::map<std::size_t, std::size_t> rows_of_size;
    std::size_t fields = 0, best = 0;
    Records records(text, line, dialect);
    for (Record record; rows.size() < most_rows && support < enough_rows && fields < enough_fields &&
                        records.next(record);) {
      rows.push_back(record);
      fields += record.fields.size();
      if (std::ranges::none_of(record.fields, holds_number)) continue;
      const bool is_split = record.fields.size() > 1 || dialect.separator == Dialect::none;
      if (is_split && std::ranges::none_of(record.fields, is_cut_wrongly)) ++support;
      if (++rows_of_size[record.fields.size()] < best) continue;
      size = record.fields.size();
      best = rows_of_size[size];
    }
    if (best == 0 && !rows.empty()) size = rows.back().fields.size();
    for (const Record& row : rows) {
      if (row.fields.size() == size && (best == 0 || std::ranges::any_of(row.fields, holds_number)))
        width = std::max(width, row.filled());
    }
  }

  /// A line of names, one for each column. The same word all along a line is a reading that failed.
  [[nodiscard]] bool is_header(const Record& row) const {
    const auto is_first = [&](const Field& field) { return field.text == row.fields.front().text; };
    return row.filled() >= width && row.filled() <= size && std::ranges::any_of(row.fields, holds_text) &&
           std::ranges::none_of(row.fields, holds_value) &&
           (width < 2 || !std::ranges::all_of(row.fields, is_first));
  }

  /// Whether it begins with text and has another width than the table. A spreadsheet pads such a line.
  [[nodiscard]] bool may_be_title(const Record& row) const {
    const bool is_prose = holds_text(row.fields.front()) || std::ranges::none_of(row.fields, holds_value);
    return is_prose && std::ranges::any_of(row.fields, holds_text) &&
           (row.filled() < width || row.filled() > size);
  }

  Dialect dialect;
  std::vector<Record> rows;
  std::size_t support = 0;  ///< How many rows the separator splits so that a number stands alone.
  std::size_t size = 0;     ///< The commonest number of fields among the rows that have a number,
  std::size_t width = 0;    ///< and how many of these are in use.
};

/// Commas and blanks occur within cells too, so a rarer separator wins if it serves over half as well.
Sample sample_with_best_separator(std::string_view text, std::uint64_t line, Dialect dialect,
                                  const CsvOptions& options) {
  std::string candidates{'\t', ';', '|', ',', Dialect::blanks, Dialect::none};
  if (options.decimal_mark == ',') candidates = {'\t', ';', '|', Dialect::none, Dialect::blanks, ','};
  std::vector<Sample> samples;
  std::size_t best = 0;
  for (const char separator : candidates) {
    dialect.separator = separator;
    best = std::max(best, samples.emplace_back(text, line, dialect).support);
  }
  const auto serves = [&](const Sample& each) {
    if (best == 0) return each.size > 1;  // With no number to go by, the header decides.
    return each.dialect.separator == Dialect::blanks ? each.support == best : 2 * each.support > best;
  };
  const auto found = std::ranges::find_if(samples, serves);
  return std::move(found != samples.end() ? *found : samples.back());
}

/// The place of the header among the rows, if there is one. Only titles stand above it.
std::optional<std::size_t> find_header(const Sample& sample, bool is_certain) {
  const std::vector<Record>& rows = sample.rows;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const bool stands_apart = index + 1 < rows.size() && rows[index + 1].line > rows[index].line + 1;
    if (sample.is_header(rows[index]) && stands_apart && sample.is_header(rows[index + 1])) continue;
    if (sample.is_header(rows[index])) return index;
    if (!sample.may_be_title(rows[index])) return is_certain ? std::optional(index) : std::nullopt;
  }
  return std::nullopt;
}

/// With no header to mark where the table begins, a title must be nothing like a row.
std::size_t count_titles(const Sample& sample) {
  const auto is_title = [&](const Record& row) {
    return sample.may_be_title(row) && row.fields.size() != sample.size &&
           std::ranges::none_of(row.fields, holds_value);
  };
  return static_cast<std::size_t>(std::ranges::find_if_not(sample.rows, is_title) - sample.rows.begin());
}

/// Below a line that has no comma, `1,5` may be one number.
void check_split(const Sample& sample, std::size_t first) {
  if (sample.dialect.separator != ',' || first == 0 || sample.rows[first - 1].fields.size() != 1) return;
  const auto is_one_number = [](const Record& row) {
    std::string_view rest = row.onward;
    return is_number(classify(trim(take_line(rest))));
  };
  if (!std::ranges::all_of(std::span(sample.rows).subspan(first), is_one_number)) return;
  throw Fault(Kind::file, {}, R"(line {} may hold two numbers or one; give "separator=," or "decimal=,")",
              sample.rows[first].line);
}

/// Below a single word, `1 200` may be one number.
void check_groups(const Sample& sample, std::size_t first) {
  if (sample.dialect.separator != Dialect::blanks || first == 0 || sample.rows[first - 1].fields.size() != 1)
    return;
  const auto digits_of = [](const Field& field) {
    return std::ranges::find_if_not(field.text, is_digit) - field.text.begin();
  };
  const auto is_grouped = [&](const Record& row) {
    return row.fields.size() > 1 && digits_of(row.fields.front()) <= 3 &&
           std::ranges::all_of(std::span(row.fields).subspan(1),
                               [&](const Field& each) { return digits_of(each) == 3; });
  };
  if (!std::ranges::all_of(std::span(sample.rows).subspan(first), is_grouped)) return;
  throw Fault(Kind::file, {},
              R"(line {} may hold several numbers or one; remove its blanks, or give "skip={}")",
              sample.rows[first].line, sample.rows[first - 1].line);
}

/// A list of names right above wider rows may be their header, and those rows split at decimal commas.
void check_last_title(const Sample& sample, std::size_t first) {
  if (first == 0 || sample.dialect.separator == Dialect::blanks) return;
  const Record& title = sample.rows[first - 1];
  std::string_view rest = title.onward;
  const bool is_prose = take_line(rest).find(", ") != std::string_view::npos;
  if (is_prose || title.filled() < 2 || title.line + 1 != sample.rows[first].line) return;
  throw Fault(Kind::file, {},
              R"(line {0} has {1} names, but line {2} has {3} fields; if it is a title, give "skip={0}")",
              title.line, title.filled(), title.line + 1, sample.size);
}

/// What stands above all else: the line `sep=;` of Excel, and comments such as NumPy's header.
struct Preamble {
  Preamble(std::string_view& text, std::uint64_t& line, const CsvOptions& options) {
    const std::string mark = options.comment_mark.value_or("# ");
    for (std::string_view rest = text; !rest.empty(); text = rest, ++line) {
      std::string_view next = take_line(rest);
      if (line <= options.skipped_lines || trim(next).empty()) continue;
      if (!mark.empty() && (take_prefix(next, mark) || next == trim(mark))) {
        last_comment = next;
        continue;
      }
      take_prefix(next, "\"");
      if (next.size() < 5 || !same_but_for_case(next.substr(0, 4), "sep=")) return;
      separator = next[4];
    }
  }

  std::optional<char> separator;
  std::string_view last_comment;
};

std::vector<std::string> names_in(const Record& header) {
  std::vector<std::string> names(header.filled());
  for (std::size_t index = 0; index < names.size(); ++index) names[index] = header.fields[index].unescaped();
  return names;
}

}  // namespace

Layout find_layout(std::string_view text, const CsvOptions& options) {
  constexpr std::uint64_t bytes_for_column = 512, most_columns = 1U << 22;
  std::uint64_t line = 1;
  const Preamble preamble(text, line, options);
  const std::optional<char> separator = options.separator ? options.separator : preamble.separator;
  const Dialect dialect{separator.value_or(','), options.comment_mark.value_or(""),
                        std::min(most_columns, options.spare_bytes / bytes_for_column)};
  const Sample sample =
      separator ? Sample(text, line, dialect) : sample_with_best_separator(text, line, dialect, options);
  if (sample.rows.empty()) throw Fault(Kind::file, {}, "it is empty, or has only comments");

  Layout layout{.dialect = sample.dialect};
  const auto header =
      options.has_header == false ? std::nullopt : find_header(sample, options.has_header.has_value());
  const std::size_t first = header ? *header + 1 : options.has_header == false ? 0 : count_titles(sample);
  if (header) {
    layout.headings = names_in(sample.rows[*header]);
  } else if (Record names;
             Records(preamble.last_comment, 0, sample.dialect).next(names) && sample.is_header(names)) {
    layout.headings = names_in(names);
  }
  if (first == sample.rows.size()) return layout;
  if (!separator && !options.decimal_mark) check_split(sample, first);
  if (!separator) check_groups(sample, first);
  if (!header) check_last_title(sample, first);
  layout.body = sample.rows[first].onward;
  layout.body_line = sample.rows[first].line;
  return layout;
}

}  // namespace accsh::stdlib::data

#include "stdlib/data/csv.hpp"

#include <algorithm>
#include <utility>

#include "stdlib/data/text.hpp"

namespace accsh::stdlib::data {
namespace {

std::string field_for(std::string_view text, char separator) {
  const std::string special{separator, '"', '\n', '\r'};
  if (text.find_first_of(special) == std::string_view::npos && !text.starts_with('#'))
    return std::string(text);
  std::string field(1, '"');
  for (const char letter : text) field.append(letter == '"' ? 2 : 1, letter);
  return field += '"';
}

/// In a file of one column, no separator shows that a comma is a decimal mark; quotes do.
std::string cell_for(const View& array, std::uint64_t index, const CsvStyle& style, bool is_alone) {
  std::string text = to_text(array.element, array.at(index));
  if (style.decimal_mark == '.' && style.separator != ';') return text;
  // A reader could take three decimals for thousands.
  if (classify(text) == Cell::either_point) text.insert(text.find('.') + 4, 1, '0');
  std::ranges::replace(text, '.', style.decimal_mark);
  return field_for(text, is_alone ? ',' : style.separator);
}

}  // namespace

CsvTable::CsvTable(std::string bytes, CsvOptions options, std::function<void()> poll)
    : text_(decode_text(std::move(bytes))),
      options_(std::move(options)),
      poll_(std::move(poll)),
      layout_(find_layout(text_, options_)),
      columns_(layout_.headings.size()) {
  survey();
  choose_columns();
  decimal_mark_ = options_.decimal_mark ? *options_.decimal_mark : find_decimal_mark();
}

bool CsvTable::Column::has(Cell from, Cell to) const {
  return std::any_of(&(*this)[from], &(*this)[to] + 1, [](const Sighting& cell) { return cell.line != 0; });
}

void CsvTable::for_each_row(const std::function<void(const Record&)>& visit, std::uint64_t most) const {
  Records records(layout_.body, layout_.body_line, layout_.dialect);
  for (Record record; most != 0 && records.next(record); --most) {
    poll_();
    visit(record);
  }
}

/// The table is as wide as its widest row or its header, less the empty fields at their ends.
void CsvTable::survey() {
  std::uint64_t most = UINT64_MAX;
  if (options_.footer_rows != 0) {
    std::uint64_t all = 0;
    for_each_row([&](const Record& /*record*/) { ++all; }, most);
    most = all - std::min(all, options_.footer_rows);
  }
  Sighting shortest;
  std::size_t fewest = SIZE_MAX;
  std::string widest = "the header";
  const auto survey_row = [&](const Record& record) {
    if (record.has_open_quote)
      throw Fault(Kind::file, {}, "line {} opens a quote that is never closed", record.line);
    ++rows_;
    if (record.fields.size() < fewest) {
      fewest = record.fields.size();
      shortest = {record.line, record.fields.front().text};
    }
    const std::size_t filled = std::max<std::size_t>(record.filled(), 1);
    if (filled > columns_.size()) {
      columns_.resize(filled);
      widest = fmt::format("line {}", record.line);
    }
    for (std::size_t index = 0; index < filled; ++index) {
      const std::string_view text = record.fields[index].text;
      Sighting& first = columns_[index].first[static_cast<std::size_t>(classify(text))];
      if (!first) first = {record.line, text};
    }
  };
  for_each_row(survey_row, most);
  if (fewest >= columns_.size() || options_.fills_short_rows) return;
  throw Fault(Kind::file, {},
              R"(line {} has {} field{}, but {} has {}; {}give "short=fill" to take the rest as missing)",
              shortest.line, fewest, fewest == 1 ? "" : "s", widest, columns_.size(),
              advice_for(shortest.line, shortest.text));
}

void CsvTable::choose_columns() {
  const auto is_all_text = [](const Column& column) {
    return column[Cell::text] && !column.has(Cell::plain, Cell::either_comma);
  };
  for (const std::string& name : options_.columns) chosen_.push_back(find_column(name));
  for (std::size_t index = 0; index < columns_.size() && options_.columns.empty(); ++index) {
    if (!options_.skips_text || !is_all_text(columns_[index])) chosen_.push_back(index);
  }
  if (chosen_.empty()) throw Fault(Kind::file, {}, "it has no column of numbers");
  for (const std::size_t column : chosen_) {
    const Sighting& text = columns_[column][Cell::text];
    if (!text) continue;
    const bool is_of_labels = is_all_text(columns_[column]);
    throw Fault(Kind::file, {}, R"({}, which is no number; {}pick the other columns with "column=NAME")",
                describe(text, column),
                is_of_labels ? R"(give "text=skip" to leave out such columns, or )"
                             : advice_for(text.line, text.text));
  }
}

/// For a line that may be no row of the table. It ends in "or".
std::string_view CsvTable::advice_for(std::uint64_t line, std::string_view text) const {
  if (text.starts_with('#')) return R"(give "comment=#" if it is a comment, or )";
  if (line == layout_.body_line) return R"(give "header=yes" or "skip=N" if it is no data, or )";
  return R"(mend it, give "footer=N" if the table ends above it, or )";
}

std::size_t CsvTable::find_column(std::string_view name) const {
  const std::vector<std::string>& names = layout_.headings;
  for (const bool is_exact : {true, false}) {
    const auto matches = [&](std::string_view heading) {
      return is_exact ? heading == trim(name) : same_but_for_case(heading, trim(name));
    };
    const auto place = static_cast<std::size_t>(std::ranges::find_if(names, matches) - names.begin());
    if (place == names.size()) continue;
    if (std::ranges::count_if(names, matches) == 1) return place;
    throw Fault(Kind::file, {}, R"(it has several columns {}; pick one by its place, as in "column={}")",
                excerpt(name), place + 1);
  }
  if (const auto place = whole_number(name); place && *place >= 1 && *place <= columns_.size())
    return *place - 1;
  if (names.empty()) {
    throw Fault(Kind::file, {},
                R"(it has no header, so no column {}; give "header=yes", or a place from 1 to {})",
                excerpt(name), columns_.size());
  }
  constexpr std::size_t most_shown = 12;
  std::string known;
  for (std::size_t i = 0; i < std::min(names.size(), most_shown); ++i)
    known += fmt::format("{}{}", i == 0 ? "" : ", ", excerpt(names[i]));
  throw Fault(Kind::file, {}, "it has no column {}; it has {}{}", excerpt(name), known,
              names.size() > most_shown ? " and more" : "");
}

/// A file has one mark. A cell that may have thousands is taken to have decimals only if others show that
/// mark, or if the mark is a point and the separator does not speak of decimal commas.
char CsvTable::find_decimal_mark() const {
  const auto first = [&](Cell sort) -> std::string {
    const auto found =
        std::ranges::find_if(chosen_, [&](std::size_t column) { return columns_[column][sort].line != 0; });
    return found == chosen_.end() ? "" : describe(columns_[*found][sort], *found);
  };
  const std::string point = first(Cell::with_point), comma = first(Cell::with_comma);
  if (!point.empty() && !comma.empty())
    throw Fault(Kind::file, {}, "{}, but {}; write both with the same decimal mark", comma, point);
  std::string doubt = comma.empty() ? first(Cell::either_comma) : "";
  if (doubt.empty() && point.empty() && (!comma.empty() || layout_.dialect.separator == ';'))
    doubt = first(Cell::either_point);
  if (doubt.empty()) return comma.empty() ? '.' : ',';
  throw Fault(Kind::file, {}, R"({}, which may have decimals or thousands; give "decimal=." or "decimal=,")",
              doubt);
}

std::string CsvTable::describe(const Sighting& cell, std::size_t column) const {
  const bool has_heading = column < layout_.headings.size() && !layout_.headings[column].empty();
  return fmt::format("line {}, column {} is {}", cell.line,
                     has_heading ? excerpt(layout_.headings[column]) : std::to_string(column + 1),
                     cell.text.empty() ? "empty" : excerpt(cell.text));
}

void CsvTable::store(std::span<const Target> targets) const {
  std::uint64_t row = 0;
  const auto store_row = [&](const Record& record) {
    for (std::size_t i = 0; i < chosen_.size(); ++i) {
      const auto& [element, first, stride] = targets[i];
      const std::string_view text = chosen_[i] < record.fields.size() ? record.fields[chosen_[i]].text : "";
      const Stored outcome = store_cell(text, decimal_mark_, element, first + row * stride);
      if (outcome == Stored::done) continue;
      const std::string cell = describe({record.line, text}, chosen_[i]);
      if (outcome == Stored::no_number)
        throw Fault(Kind::file, {}, "{}, which is no number if the decimal mark is '{}'", cell,
                    decimal_mark_);
      throw Fault(Kind::file, {}, "{}, which '{}' cannot hold; load it as a type that can", cell,
                  element.name());
    }
    ++row;
  };
  for_each_row(store_row, rows_);
}

void write_csv(std::span<const View> arrays, const CsvStyle& style,
               const std::function<void(std::string_view)>& write) {
  constexpr std::size_t piece_bytes = 1U << 16;
  std::string text;
  for (const std::string& heading : style.headings)
    (text += field_for(heading, style.separator)) += style.separator;
  if (!text.empty()) text.back() = '\n';
  if (std::ranges::all_of(arrays, [](const View& array) { return array.bytes().empty(); }))
    return write(text);
  for (std::uint64_t row = 0; row < arrays.front().shape.front(); ++row) {
    for (const View& array : arrays) {
      const std::uint64_t width = count_of(std::span(array.shape).subspan(1));
      for (std::uint64_t i = 0; i < width; ++i)
        (text += cell_for(array, row * width + i, style, arrays.size() == 1 && width == 1)) +=
            style.separator;
    }
    text.back() = '\n';
    if (text.size() >= piece_bytes) write(std::exchange(text, {}));
  }
  write(text);
}

}  // namespace accsh::stdlib::data

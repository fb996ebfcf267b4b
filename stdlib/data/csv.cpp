#include "stdlib/data/csv.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "stdlib/data/csv_cell.hpp"
#include "stdlib/data/text.hpp"

namespace accsh::stdlib::data {
namespace {

/// Whether a row's label says that it sums up the others.
bool is_summary(std::string_view label) {
  constexpr std::array<std::string_view, 9> words{"total", "totals",  "grand total", "sum",   "mean",
                                                  "avg",   "average", "summe",       "gesamt"};
  take_suffix(label, ":");
  return std::ranges::any_of(words, [&](std::string_view word) { return same_but_for_case(label, word); });
}

std::string_view label_of(const Record& record) {
  const auto found =
      std::ranges::find_if(record.fields, [](const Field& field) { return !field.text.empty(); });
  return found == record.fields.end() ? std::string_view() : found->text;
}

std::string field_for(std::string_view text, char separator) {
  const std::string special{separator, '"', '\n', '\r'};
  if (text.find_first_of(special) == std::string_view::npos && text.find_first_of("#%/`") != 0)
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
      columns_(layout_.width) {
  survey();
  check_comments();
  choose();
}

// The rows

void CsvTable::for_each_row(const std::function<void(const Record&)>& visit, std::uint64_t most) const {
  Records records(layout_.body, layout_.body_line, layout_.dialect);
  std::optional<Record> note;
  for (Record record; most != 0 && records.next(record);) {
    poll_();
    if (record.is_comment || repeats_header(record)) continue;
    if (is_note(record)) {
      if (!note) note = record;
      continue;
    }
    if (note) {
      throw Fault(Kind::file, {}, "line {} has {} in the midst of the table; put '#' before it", note->line,
                  excerpt(label_of(*note)));
    }
    visit(record);
    --most;
  }
}

/// A line of prose, which may stand below the table. One that begins with a digit may be a row cut short.
bool CsvTable::is_note(const Record& record) const {
  const std::string_view first = record.fields.front().text;
  if (record.fields.size() >= layout_.width || first.empty() || is_digit(first.front())) return false;
  if (options_.fills_short_rows || options_.footer_rows) return false;
  return std::ranges::none_of(record.fields,
                              [](const Field& field) { return is_number(classify(field.text)); });
}

/// Files that were joined have their header several times.
bool CsvTable::repeats_header(const Record& record) const {
  return !layout_.headings.empty() &&
         std::ranges::equal(record.fields, layout_.headings.front(), {}, &Field::text) &&
         std::ranges::any_of(record.fields,
                             [](const Field& field) { return classify(field.text) == Cell::text; });
}

void CsvTable::survey() {
  std::uint64_t most = UINT64_MAX;
  if (options_.footer_rows.value_or(0) != 0) {
    std::uint64_t all = 0;
    for_each_row([&](const Record& /*record*/) { ++all; }, most);
    most = all - std::min(all, *options_.footer_rows);
  }
  Sighting last;
  for_each_row(
      [&](const Record& record) {
        survey_row(record);
        last = {record.line, label_of(record)};
      },
      most);
  for (Column& column : columns_) {
    if (!column.number && !column.unit.value_or("").empty()) column.number = std::exchange(column.text, {});
  }
  if (short_line_ != 0 && !is_blank(layout_.width - 1)) throw wrong_width(short_line_, layout_.width - 1);
  if (!options_.footer_rows && rows_ > 1 && is_summary(last.text)) {
    throw Fault(
        Kind::file, {},
        R"(line {} begins with {}, and may be no data; give "footer=1" to leave it out, or "footer=0")",
        last.line, excerpt(last.text));
  }
}

void CsvTable::survey_row(const Record& record) {
  const std::size_t size = record.fields.size();
  if (record.has_open_quote)
    throw Fault(Kind::file, {}, "line {} opens a quote that is never closed", record.line);
  if (record.filled() > layout_.width) throw wrong_width(record.line, record.filled());
  if (size < layout_.width && !options_.fills_short_rows) {
    if (size + 1 != layout_.width) throw wrong_width(record.line, size);
    if (short_line_ == 0) short_line_ = record.line;
  }
  ++rows_;
  for (std::size_t i = 0; i < std::min(size, layout_.width); ++i) {
    const auto note = [&](Sighting& first) {
      if (!first) first = {record.line, record.fields[i].text};
    };
    Column& column = columns_[i];
    std::string_view text = record.fields[i].text;
    Cell cell = classify(text);
    if (is_number(cell)) note(column.number);
    if (cell == Cell::text) {
      note(column.text);
      const std::string_view unit = column.unit == "" ? "" : unit_of(text);
      column.unit = column.unit.value_or(unit) == unit ? unit : "";
      if (!unit.empty() && take_suffix(text, unit)) cell = classify(text);
    }
    if (cell == Cell::missing) note(column.missing);
    if (cell == Cell::with_point) note(column.point);
    if (cell == Cell::with_comma) note(column.comma);
    if (cell == Cell::either_point) note(column.either_point);
    if (cell == Cell::either_comma) note(column.either_comma);
  }
}

/// Where rows begin with text, `#7,1.5` may be one of them.
void CsvTable::check_comments() const {
  if (options_.comment_mark || !columns_.front().text) return;
  Records records(layout_.body, layout_.body_line, layout_.dialect);
  for (Record record; records.next(record);) {
    poll_();
    if (!record.is_comment || record.fields.size() != layout_.width) continue;
    const auto agrees = [](const Field& field, const Column& column) {
      return !column.number || classify(field.text) != Cell::text;
    };
    if (!std::ranges::equal(record.fields, columns_, agrees)) continue;
    throw Fault(Kind::file, {},
                R"(line {} may be a comment or a row; give "comment={}", or "comment=" for none)",
                record.line, trim(record.onward).front());
  }
}

Fault CsvTable::wrong_width(std::uint64_t line, std::size_t fields) const {
  const std::string_view advice =
      fields > layout_.width      ? R"(mend it, or give "separator=" and the right one)"
      : line == layout_.body_line ? R"(if it is no data, give "skip=" and the number of lines to pass over)"
                                  : R"(mend it, or give "short=fill" to take the rest as missing)";
  return {Kind::file,    {},     "line {} has {} field{}, but the table has {}; {}",
          line,          fields, fields == 1 ? "" : "s",
          layout_.width, advice};
}

// The columns

void CsvTable::choose() {
  std::vector<std::size_t> places;
  places.reserve(options_.columns.size());
  for (const std::string& name : options_.columns) places.push_back(find_column(name));
  for (std::size_t i = 0; i < layout_.width && options_.columns.empty(); ++i) {
    if (holds_numbers(i)) places.push_back(i);
  }
  if (places.empty()) throw Fault(Kind::file, {}, "it has no column of numbers");

  const auto any_has = [&](Sighting Column::* sort) {
    return std::ranges::any_of(columns_, [&](const Column& column) { return column.*sort && !column.text; });
  };
  std::optional<char> usual;
  if (any_has(&Column::point) != any_has(&Column::comma)) usual = any_has(&Column::point) ? '.' : ',';
  for (const std::size_t place : places) {
    if (const Sighting& text = columns_[place].text) {
      throw Fault(Kind::file, {},
                  R"({} is {}, which is no number; mend it, or pick the others with "column=NAME")",
                  place_of(text.line, place), excerpt(text.text));
    }
    chosen_.push_back({place, decimal_mark_of(place, usual)});
  }
}

bool CsvTable::is_blank(std::size_t column) const {
  const Column& seen = columns_[column];
  return !seen.number && !seen.text && !seen.missing && heading_of(column).empty();
}

/// pandas and R put no heading above their index, and name all other columns.
bool CsvTable::holds_numbers(std::size_t column) const {
  const bool is_index = column == 0 && layout_.width > 1 && !layout_.headings.empty() &&
                        heading_of(0).empty() && std::ranges::count(layout_.headings.front(), "") == 1;
  return !is_index && !is_blank(column) && (columns_[column].number || !columns_[column].text);
}

std::size_t CsvTable::find_column(std::string_view name) const {
  for (const bool is_exact : {true, false}) {
    const auto matches = [&](std::string_view heading) {
      return is_exact ? heading == trim(name) : same_but_for_case(heading, trim(name));
    };
    for (const std::vector<std::string>& names : layout_.headings) {
      const auto found = std::ranges::find_if(names, matches);
      if (found == names.end()) continue;
      const auto place = static_cast<std::size_t>(found - names.begin());
      if (std::ranges::count_if(names, matches) == 1) return place;
      throw Fault(Kind::file, {}, R"(it has several columns {}; pick one by its place, as in "column={}")",
                  excerpt(name), place + 1);
    }
  }
  if (const auto place = whole_number(name); place && *place >= 1 && *place <= layout_.width)
    return *place - 1;
  if (layout_.headings.empty())
    throw Fault(Kind::file, {}, "it has no header, so no column {}; give a place from 1 to {}", excerpt(name),
                layout_.width);
  constexpr std::size_t most_shown = 12;
  std::string known;
  for (std::size_t i = 0; i < std::min(layout_.width, most_shown); ++i)
    known += fmt::format("{}{}", i == 0 ? "" : ", ", excerpt(heading_of(i)));
  throw Fault(Kind::file, {}, "it has no column {}; it has {}{}", excerpt(name), known,
              layout_.width > most_shown ? " and more" : "");
}

/// The column's own cells decide; else those of the others, which gave `usual`; else the separator.
char CsvTable::decimal_mark_of(std::size_t column, std::optional<char> usual) const {
  if (options_.decimal_mark) return *options_.decimal_mark;
  const Column& seen = columns_[column];
  if (seen.point && seen.comma) {
    throw Fault(Kind::file, {}, "{} is {}, but line {} has {}; write both with the same decimal mark",
                place_of(seen.comma.line, column), excerpt(seen.comma.text), seen.point.line,
                excerpt(seen.point.text));
  }
  if (seen.point || seen.comma) return seen.point ? '.' : ',';
  if (usual) return *usual;
  const char separator = layout_.dialect.separator;
  const bool is_quoted = seen.either_comma && seen.either_comma.text.data() != text_.data() &&
                         seen.either_comma.text.data()[-1] == '"';
  const bool is_comma_clear = separator == ',' || (separator == Dialect::none && is_quoted);
  const Sighting doubt = seen.either_comma && !is_comma_clear ? seen.either_comma
                         : separator == ';'                   ? seen.either_point
                                                              : Sighting{};
  if (!doubt) return '.';
  throw Fault(Kind::file, {},
              R"({} is {}, which may have decimals or thousands; give "decimal=." or "decimal=,")",
              place_of(doubt.line, column), excerpt(doubt.text));
}

std::string_view CsvTable::heading_of(std::size_t column) const {
  return layout_.headings.empty() ? std::string_view() : layout_.headings.front()[column];
}

std::string CsvTable::place_of(std::uint64_t line, std::size_t column) const {
  const std::string_view heading = heading_of(column);
  return fmt::format("line {}, column {}", line,
                     heading.empty() ? std::to_string(column + 1) : excerpt(heading));
}

// The values

void CsvTable::store(std::span<const Target> targets) const {
  std::uint64_t row = 0;
  const auto store_row = [&](const Record& record) {
    for (std::size_t i = 0; i < chosen_.size(); ++i) {
      const auto [column, mark] = chosen_[i];
      const auto& [element, first, stride] = targets[i];
      std::string_view text = column < record.fields.size() ? record.fields[column].text : "";
      take_suffix(text, columns_[column].unit.value_or(""));
      const Stored outcome = store_cell(text, mark, element, first + row * stride);
      if (outcome == Stored::done) continue;
      const std::string cell =
          fmt::format("{} is {}", place_of(record.line, column), text.empty() ? "empty" : excerpt(text));
      if (outcome == Stored::no_number)
        throw Fault(Kind::file, {}, "{}, which is no number if the decimal mark is '{}'", cell, mark);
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

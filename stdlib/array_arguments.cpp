#include "stdlib/array_arguments.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "runtime/runtime.hpp"
#include "stdlib/data/csv_cell.hpp"
#include "stdlib/data/text.hpp"

namespace accsh::stdlib {
namespace {

using Form = ArgumentType::Form;
using Family = data::Element::Family;

data::Element element_of(Scalar scalar) {
  const Family family = is_complex(scalar)  ? Family::complex
                        : is_float(scalar)  ? Family::real
                        : is_signed(scalar) ? Family::integer
                                            : Family::natural;
  return {family, size_of(scalar)};
}

std::string listed(std::initializer_list<std::string_view> words) {
  std::string text;
  for (const std::string_view& word : words)
    text += fmt::format("{}'{}'", text.empty() ? "" : &word + 1 == words.end() ? " or " : ", ", word);
  return text;
}

}  // namespace

data::Element Argument::element() const {
  return type.is_bool ? data::Element{Family::boolean, 1} : element_of(type.element);
}

bool Argument::is_string() const {
  const bool is_flat = extents.size() == (type.form == Form::array ? 1 : 0);
  return type.is_plain_char && !is_number() && !is_indirect() && is_flat;
}

data::Number Argument::number() const {
  return data::load_number(element_of(passed_as), reinterpret_cast<const char*>(value));
}

// Options

std::vector<std::string> NamedOptions::all(std::string_view name) const {
  std::vector<std::string> values;
  for (const auto& [key, value] : given_) {
    if (key == name) values.push_back(value);
  }
  return values;
}

std::optional<std::string> NamedOptions::text(std::string_view name) const {
  const std::vector<std::string> values = all(name);
  if (values.empty()) return std::nullopt;
  if (values.size() == 1) return values.front();
  throw Fault(Kind::usage, call_.site->where, "in '{}': the option '{}' is given {} times", call_.site->name,
              name, values.size());
}

std::optional<double> NamedOptions::real(std::string_view name) const {
  const auto value = text(name);
  if (!value) return std::nullopt;
  double number = NAN;
  const data::Stored outcome =
      data::store_cell(data::trim(*value), '.', {}, reinterpret_cast<char*>(&number));
  if (outcome != data::Stored::done || !std::isfinite(number)) refuse(name, "a number");
  return number;
}

std::optional<std::uint64_t> NamedOptions::count(std::string_view name, std::uint64_t least,
                                                 std::uint64_t most) const {
  const auto value = text(name);
  if (!value) return std::nullopt;
  const auto number = data::whole_number(data::trim(*value));
  if (number && *number >= least && *number <= most) return number;
  refuse(name, most == UINT64_MAX ? "a count" : fmt::format("a count from {} to {}", least, most));
}

std::optional<std::size_t> NamedOptions::choice(std::string_view name,
                                                std::initializer_list<std::string_view> choices) const {
  const auto value = text(name);
  if (!value) return std::nullopt;
  const auto* found = std::ranges::find(choices, *value);
  if (found == choices.end()) refuse(name, listed(choices));
  return static_cast<std::size_t>(found - choices.begin());
}

void NamedOptions::refuse(std::string_view name, std::string_view wanted) const {
  throw Fault(Kind::usage, call_.site->where, "in '{}': the option '{}' takes {}, not {}", call_.site->name,
              name, wanted, data::excerpt(*text(name)));
}

// Arguments

Arguments::Arguments(const Call& call)
    : call_(call), all_(static_cast<std::size_t>(call.arguments[call.count - 1].integer)) {
  const runtime::Value* word = call.arguments + all_.size();
  for (std::size_t i = 0; i < all_.size(); ++i) {
    const auto type = std::bit_cast<ArgumentType>(word++->integer);
    all_[i] = {i + 1, type, data::Shape(type.extents), &call.arguments[i], call.types[i]};
    for (std::uint64_t& extent : all_[i].extents) extent = static_cast<std::uint64_t>(word++->integer);
  }
}

const Argument* Arguments::peek(std::size_t ahead) const {
  return next_ + ahead < all_.size() ? &all_[next_ + ahead] : nullptr;
}

const Argument& Arguments::take_pointer() {
  if (peek() == nullptr || peek()->is_number()) fail(Kind::usage, "argument {} must be an array", next_ + 1);
  return take();
}

data::Shape Arguments::take_extents() {
  data::Shape extents;
  while (peek() != nullptr && peek()->is_extent()) {
    const Argument& extent = take();
    if (extent.value->integer < 0)
      fail(Kind::bounds, "argument {} is the negative extent {}", extent.place, extent.value->integer);
    extents.push_back(static_cast<std::uint64_t>(extent.value->integer));
  }
  return extents;
}

Array Arguments::take_array() {
  const Argument& argument = take_pointer();
  return array_of(argument, take_extents());
}

std::vector<Array> Arguments::take_arrays() {
  std::vector<std::pair<const Argument*, data::Shape>> given;
  do {
    const Argument& argument = take_pointer();
    given.emplace_back(&argument, take_extents());
  } while (peek() != nullptr && !peek()->is_number() && !peek()->is_string());

  std::vector<Array> arrays(given.size());
  data::Shape length;
  for (std::size_t i = given.size(); i-- > 0;) {
    const auto& [argument, extents] = given[i];
    const bool is_flat = argument->extents.size() == (argument->type.form == Form::array ? 1 : 0);
    arrays[i] = array_of(*argument, extents.empty() && is_flat ? length : extents);
    if (!extents.empty() && arrays[i].shape.size() == 1) length = extents;
  }
  return arrays;
}

Array Arguments::array_of(const Argument& argument, const data::Shape& given) const {
  if (argument.is_indirect()) return rows_of(argument, given);
  const Pointer start = argument.value->pointer;
  Array array{argument.element(), argument.extents, true, {start}};
  if (argument.type.form == Form::pointer) {
    // With no extent to go by, a null or dangling pointer must not pass for an empty array.
    const runtime::Allocation* allocation = runtime::allocation_of(start);
    if (given.empty() && (allocation == nullptr || !allocation->is_live || !start.allows(0, false)))
      fail_argument(call_, start, 1, false);
    array.shape.insert(array.shape.begin(), room_at(start) / std::max<std::uint64_t>(array.bytes(), 1));
    array.has_own_shape = !given.empty() || array.shape.size() > 1;
  }
  const data::Shape declared = array.shape;
  array.shape.resize(std::max(declared.size(), given.size()));
  std::ranges::copy(given, array.shape.begin());

  if (given.size() > declared.size() ||
      std::equal(declared.begin() + 1, declared.end(), array.shape.begin() + 1)) {
    if (array.bytes() != 0 && !start.allows(array.bytes(), false))
      fail_argument(call_, start, array.bytes(), false);
    return array;
  }
  // The corner of a larger array.
  const std::uint64_t row_bytes = data::count_of(std::span(declared).subspan(1)) * array.element.bytes;
  if (array.shape[0] > declared[0] || array.shape[1] > declared[1] ||
      !std::equal(declared.begin() + 2, declared.end(), array.shape.begin() + 2)) {
    fail(Kind::bounds, "argument {} is {}, so {} cannot be its shape", argument.place,
         data::to_text(declared), data::to_text(array.shape));
  }
  for (std::uint64_t row = 1; row < array.shape[0] && array.bytes() != 0; ++row)
    array.runs.push_back(start + row * row_bytes);
  return array;
}

Array Arguments::rows_of(const Argument& argument, const data::Shape& given) const {
  if (given.size() != 2)
    fail(Kind::usage, "argument {} points to rows, so two extents must follow it", argument.place);
  Array array{argument.element(), given};
  array.shape.insert(array.shape.end(), argument.extents.begin(), argument.extents.end());
  if (array.bytes() == 0) array.runs = {null_pointer};
  const std::uint64_t row_bytes =
      total_bytes(data::count_of(std::span(array.shape).subspan(1)), array.element.bytes);
  for (std::uint64_t row = 0; row < given[0] && row_bytes != 0; ++row) {
    array.runs.push_back(load_pointer(call_, argument.value->pointer + row * sizeof(runtime::Address)));
    if (!array.runs.back().allows(row_bytes, false))
      fail_argument(call_, array.runs.back(), row_bytes, false);
  }
  return array;
}

NamedOptions Arguments::take_options(std::initializer_list<std::string_view> names) {
  std::vector<std::pair<std::string, std::string>> given;
  while (peek() != nullptr) {
    const Argument& argument = take();
    if (!argument.is_string() || names.size() == 0) {
      fail(Kind::usage, "argument {} is neither an extent after its array{}", argument.place,
           names.size() == 0 ? ", nor the address of one" : R"(, nor an option such as "name=value")");
    }
    const std::string text = copy_of_string(call_, argument.value->pointer);
    const std::size_t equals = text.find('=');
    const std::string name = text.substr(0, equals);
    if (equals == std::string::npos || std::ranges::count(names, name) == 0) {
      fail(Kind::usage, R"({} is no option; write "name=value", where the name is {})", data::excerpt(text),
           listed(names));
    }
    given.emplace_back(name, text.substr(equals + 1));
  }
  return {call_, std::move(given)};
}

data::View Arguments::view_of(const Array& array) {
  const std::uint64_t run_bytes = array.bytes() / array.runs.size();
  if (array.runs.size() == 1)
    return {array.element, array.shape, readable(call_, array.runs.front(), run_bytes)};
  require_room(call_, array.bytes());
  std::string& copy = copies_.emplace_back();
  copy.reserve(array.bytes());
  for (const Pointer run : array.runs) copy.append(readable(call_, run, run_bytes), run_bytes);
  return {array.element, array.shape, copy.data()};
}

void Arguments::write(const Array& array, const std::function<void(char*)>& fill) const {
  const std::uint64_t run_bytes = array.bytes() / array.runs.size();
  if (array.runs.size() == 1) return fill(writable(call_, array.runs.front(), run_bytes));
  require_room(call_, array.bytes());
  std::string whole(array.bytes(), '\0');
  fill(whole.data());
  for (std::size_t i = 0; i < array.runs.size(); ++i)
    store_bytes(call_, array.runs[i], std::string_view(whole).substr(i * run_bytes, run_bytes));
}

}  // namespace accsh::stdlib

// The arguments of a `...` function of accsh.h: arrays with their extents, places for results, and options.
#pragma once

#include <deque>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "stdlib/checked.hpp"
#include "stdlib/data/elements.hpp"
#include "support/argument_type.hpp"

namespace accsh::stdlib {

/// One argument, with what its C type says.
struct Argument {
  std::size_t place = 0;  ///< From 1, as messages count.
  ArgumentType type;
  data::Shape extents;
  const runtime::Value* value = nullptr;
  Scalar passed_as = Scalar::none;

  [[nodiscard]] data::Element element() const;
  [[nodiscard]] bool is_number() const { return type.form == ArgumentType::Form::number; }
  [[nodiscard]] bool is_indirect() const { return type.form == ArgumentType::Form::indirect; }
  [[nodiscard]] bool is_extent() const { return is_number() && is_integer(type.element); }
  [[nodiscard]] bool is_string() const;
  [[nodiscard]] data::Number number() const;
};

/// An array in the script's memory, which has not been touched yet.
struct Array {
  data::Element element;
  data::Shape shape;
  bool has_own_shape = true;  ///< Else it is just the rest of a flat allocation.

  /// One for the whole; or one for each row, if those lie apart.
  std::vector<Pointer> runs;

  [[nodiscard]] std::uint64_t bytes() const { return total_bytes(data::count_of(shape), element.bytes); }
};

/// Strings such as "title=Decay".
class NamedOptions {
 public:
  NamedOptions(const Call& call, std::vector<std::pair<std::string, std::string>> given)
      : call_(call), given_(std::move(given)) {}

  /// For an option that may be repeated.
  [[nodiscard]] std::vector<std::string> all(std::string_view name) const;

  [[nodiscard]] std::optional<std::string> text(std::string_view name) const;
  [[nodiscard]] std::optional<double> real(std::string_view name) const;
  [[nodiscard]] std::optional<std::uint64_t> count(std::string_view name, std::uint64_t least = 0,
                                                   std::uint64_t most = UINT64_MAX) const;

  /// The place of the value among `choices`.
  [[nodiscard]] std::optional<std::size_t> choice(std::string_view name,
                                                  std::initializer_list<std::string_view> choices) const;

 private:
  [[noreturn]] void refuse(std::string_view name, std::string_view wanted) const;

  const Call& call_;
  std::vector<std::pair<std::string, std::string>> given_;
};

/// Takes the arguments in order, after the first, which is the name of a file.
class Arguments {
 public:
  explicit Arguments(const Call& call);

  /// The argument that is `ahead` of the next one; null past the end.
  [[nodiscard]] const Argument* peek(std::size_t ahead = 0) const;
  const Argument& take() { return all_[next_++]; }

  /// An array, and any extents after it. Those that are missing come from its type, or from its allocation.
  Array take_array();

  /// One or more. An array with no extents after it has the first that is given for a later one, if it is
  /// flat.
  std::vector<Array> take_arrays();

  /// The rest, which must be options with these names.
  NamedOptions take_options(std::initializer_list<std::string_view> names);

  /// Reads an array, as `--check` sees. One whose rows lie apart is copied, for as long as this lives.
  data::View view_of(const Array& array);

  /// Has `fill` write all of an array, as if its rows were together.
  void write(const Array& array, const std::function<void(char*)>& fill) const;

  template <typename... Values>
  [[noreturn]] void fail(Kind kind, fmt::format_string<Values...> text, Values&&... values) const {
    throw Fault(kind, call_.site->where, "in '{}': {}", call_.site->name,
                fmt::format(text, std::forward<Values>(values)...));
  }

 private:
  const Argument& take_pointer();
  data::Shape take_extents();
  [[nodiscard]] Array array_of(const Argument& argument, const data::Shape& given) const;
  [[nodiscard]] Array rows_of(const Argument& argument, const data::Shape& given) const;

  const Call& call_;
  std::vector<Argument> all_;
  std::size_t next_ = 1;
  std::deque<std::string> copies_;
};

}  // namespace accsh::stdlib

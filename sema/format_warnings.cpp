#include "sema/format_warnings.hpp"

#include "sema/words.hpp"
#include "support/format_text.hpp"

namespace accsh::sema {
namespace {

using namespace format_text;

/// What a conversion takes, or what its pointer must lead to.
struct Wanted {
  enum class Sort : std::uint8_t { integer, real, pointer };

  Sort sort;
  std::size_t bytes = 0;  ///< 0 for any size.
  bool is_pointed_to = false;

  [[nodiscard]] bool is_met_by(const Type* type) const {
    if (is_pointed_to) {
      if (!is_pointer(type)) return false;
      type = innermost(type->element);
      if (is_void(type)) return true;
    }
    if (sort == Sort::pointer) return is_pointer(type);
    return (sort == Sort::real ? is_float(type->scalar) : is_integer(type->scalar)) &&
           size_of(type->scalar) == bytes;
  }

  [[nodiscard]] std::string text() const {
    const std::string_view real = bytes == 4 ? "a float" : bytes == 8 ? "a double" : "a long double";
    const std::string_view integer = bytes == 1   ? "a char"
                                     : bytes == 2 ? "a short"
                                     : bytes == 4 ? "an int"
                                                  : "a long";
    return fmt::format("{}{}", is_pointed_to ? "a pointer to " : "",
                       sort == Sort::pointer ? "a pointer"
                       : sort == Sort::real  ? real
                                             : integer);
  }
};

std::optional<Wanted> wanted_by(char letter, Length length, bool scans) {
  using enum Wanted::Sort;
  const auto is_one_of = [&](std::string_view letters) {
    return letters.find(letter) != std::string_view::npos;
  };
  if (is_one_of("diouxXbn")) {
    const bool is_stored = scans || letter == 'n';
    return Wanted{integer, is_stored ? length.integer_bytes : std::max(length.integer_bytes, sizeof(int)),
                  is_stored};
  }
  if (is_one_of("aAeEfFgG"))
    return Wanted{real,
                  length.is_long_double      ? sizeof(long double)
                  : scans && !length.is_long ? sizeof(float)
                                             : sizeof(double),
                  scans};
  if (letter == 'c' && !scans) return Wanted{integer, sizeof(int)};
  if (is_one_of("cs[")) return Wanted{integer, length.is_long ? sizeof(wchar_t) : 1, true};
  return letter == 'p' ? std::optional(Wanted{pointer, 0, scans}) : std::nullopt;
}

/// Gives what each conversion takes, with its text; nothing for a format with positions or unknown letters.
std::optional<std::vector<std::pair<Wanted, std::string_view>>> conversions_in(std::string_view text,
                                                                               bool scans) {
  std::vector<std::pair<Wanted, std::string_view>> all;
  for (std::size_t start = 0; (start = text.find('%')) != std::string_view::npos;) {
    const std::string_view whole = text.substr(start);
    text = whole.substr(1);
    if (take(text, '%')) continue;
    const std::string_view options = text.substr(0, text.find_first_not_of("-+ #'.*0123456789"));
    text.remove_prefix(options.size());
    const Length length = take_length(text);
    const std::optional<Wanted> wanted = text.empty() ? std::nullopt : wanted_by(text.front(), length, scans);
    // A set may begin with its own closing bracket.
    const std::size_t last = text.starts_with('[') ? text.find(']', text.starts_with("[^") ? 3 : 2) : 0;
    if (!wanted || last == std::string_view::npos) return std::nullopt;
    text.remove_prefix(last + 1);
    const std::string_view conversion = whole.substr(0, whole.size() - text.size());
    const auto stars = static_cast<std::size_t>(std::ranges::count(options, '*'));
    if (!scans) all.insert(all.end(), stars, {{Wanted::Sort::integer, sizeof(int)}, conversion});
    if (!scans || stars == 0) all.emplace_back(*wanted, conversion);
  }
  return all;
}

}  // namespace

void warn_of_format(Context& cx, std::string_view function, const grammar::Call& call,
                    std::span<const Value> arguments, std::size_t format) {
  const bool scans = has_word("scanf fscanf sscanf", function);
  if (!scans && !has_word("printf fprintf sprintf snprintf dprintf asprintf", function)) return;
  const auto* literal = std::get_if<grammar::StringLiteral>(&call.arguments[format]->node);
  const auto conversions =
      literal ? conversions_in(literal->bytes.substr(0, literal->bytes.find('\0')), scans) : std::nullopt;
  if (!conversions) return;

  std::size_t place = format + 1;
  for (const auto& [wanted, text] : *conversions) {
    if (place == arguments.size())
      return cx.warn(Kind::format, grammar::start(*call.arguments[format]), "'{}' has no argument", text);
    if (const Type* type = arguments[place].type; !wanted.is_met_by(type)) {
      return cx.warn(Kind::format, grammar::start(*call.arguments[place]),
                     "'{}' needs {}, but argument {} of '{}' is {}", text, wanted.text(), place + 1, function,
                     quoted(type));
    }
    ++place;
  }
  if (place < arguments.size())
    cx.warn(Kind::format, grammar::start(*call.arguments[place]),
            "the format has no conversion for argument {} of '{}'", place + 1, function);
}

}  // namespace accsh::sema

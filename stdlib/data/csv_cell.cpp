#include "stdlib/data/csv_cell.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <optional>
#include <string>

#include "stdlib/data/text.hpp"

namespace accsh::stdlib::data {
namespace {

using Words = std::initializer_list<std::string_view>;

bool is_one_of(std::string_view text, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return same_but_for_case(text, word); });
}

bool take_any_prefix(std::string_view& text, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return take_prefix(text, word); });
}

bool is_missing(std::string_view text) {
  return is_one_of(text, {"NA", "N/A", "#N/A", "<NA>", "null", "none"});
}

std::string_view take_digits(std::string_view& text) {
  std::size_t count = 0;
  while (count < text.size() && is_digit(text[count])) ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

/// A real number as it is written, with nothing rounded yet.
class Decimal {
 public:
  static std::optional<Decimal> parse(std::string_view text, char mark) {
    Decimal number;
    number.is_negative_ = take_prefix(text, "-");
    if (!number.is_negative_) take_prefix(text, "+");
    if (number.take_word(text) || number.take_numeral(text, mark)) return number;
    return std::nullopt;
  }

  /// Its value, rounded straight to the precision of `element`. Nothing if that is sure not to hold it.
  [[nodiscard]] std::optional<Number> value(Element element) const {
    if (word_) return Number{is_negative_ ? -*word_ : *word_};
    if (element.is_whole() && has_fraction()) return std::nullopt;
    const bool is_whole = element.is_whole() || (is_integer_ && digits_.size() <= exact_digits);
    const long double magnitude = is_whole                    ? extended()
                                  : element.part_bytes() == 4 ? rounded<float>()
                                  : element.part_bytes() == 8 ? rounded<double>()
                                                              : extended();
    if (std::isinf(magnitude)) return std::nullopt;
    return Number{.real = is_negative_ ? -magnitude : magnitude, .is_whole = is_whole};
  }

 private:
  /// No integer of 64 bits has more, and a longer numeral is a real that was printed in full.
  static constexpr std::size_t exact_digits = 19;

  bool take_word(std::string_view text) {
    if (text.empty() || is_digit(text.front())) return false;
    if (is_one_of(text, {"nan"})) word_ = NAN;
    if (is_one_of(text, {"inf", "infinity"})) word_ = INFINITY;
    if (is_one_of(text, {"true"})) word_ = 1;
    if (is_one_of(text, {"false"})) word_ = 0;
    return word_.has_value();
  }

  bool take_numeral(std::string_view text, char mark) {
    digits_ = take_digits(text);
    // The other mark may part the thousands.
    const bool may_group = !digits_.empty() && digits_.size() <= 3 && digits_.front() != '0';
    while (may_group && take_prefix(text, mark == '.' ? "," : ".")) {
      const std::string_view group = take_digits(text);
      if (group.size() != 3 || text.find_first_of("eEdD") != std::string_view::npos) return false;
      digits_ += group;
    }
    is_integer_ = text.empty();
    // "1," is a number and a separator.
    if (text != "," && take_prefix(text, {&mark, 1})) {
      const std::string_view fraction = take_digits(text);
      digits_ += fraction;
      exponent_ -= std::ssize(fraction);
    }
    return !digits_.empty() && (text.empty() || take_exponent(text));
  }

  /// Fortran has `D` for `E`.
  bool take_exponent(std::string_view text) {
    constexpr std::uint64_t beyond_any_file = 1ULL << 60;
    if (!take_any_prefix(text, {"e", "E", "d", "D"})) return false;
    const bool is_negative = take_prefix(text, "-");
    if (!is_negative) take_prefix(text, "+");
    const std::string_view digits = take_digits(text);
    if (digits.empty() || !text.empty()) return false;
    const auto size =
        static_cast<std::int64_t>(std::min(whole_number(digits).value_or(UINT64_MAX), beyond_any_file));
    exponent_ += is_negative ? -size : size;
    return true;
  }

  [[nodiscard]] bool has_fraction() const {
    const std::size_t last = digits_.find_last_not_of('0');
    return last != std::string::npos && exponent_ + static_cast<std::int64_t>(digits_.size() - 1 - last) < 0;
  }

  /// It has no decimal mark, and so means the same in every locale.
  [[nodiscard]] std::string spelling() const { return (digits_ + 'e').append(std::to_string(exponent_)); }

  [[nodiscard]] long double extended() const {
    if (const auto whole = exponent_ == 0 ? whole_number(digits_) : std::nullopt) return *whole;
    return std::strtold(spelling().c_str(), nullptr);
  }

  /// What is out of the range of `Real` is left for the caller to refuse, or to round to zero.
  template <typename Real>
  [[nodiscard]] long double rounded() const {
    const std::string text = spelling();
    Real result{};
    return std::from_chars(text.data(), text.data() + text.size(), result).ec == std::errc() ? result
                                                                                             : extended();
  }

  std::string digits_;
  std::int64_t exponent_ = 0;
  std::optional<long double> word_;
  bool is_negative_ = false;
  bool is_integer_ = true;  ///< It is spelled as one.
};

/// The parts of a complex number such as `(1+2j)`. Any other text is all real.
std::array<std::string_view, 2> parts_of(std::string_view text) {
  std::string_view inner = text;
  if (take_prefix(inner, "(")) take_suffix(inner, ")");
  if (!take_suffix(inner, "j") && !take_suffix(inner, "i")) return {text, {}};
  for (std::size_t at = inner.size(); at-- > 1;) {
    if ((inner[at] == '+' || inner[at] == '-') && inner[at - 1] != 'e' && inner[at - 1] != 'E')
      return {inner.substr(0, at), inner.substr(at)};
  }
  return {inner.empty() ? text : "0", inner};
}

bool reads_with(std::string_view text, char mark) {
  const auto [real, imaginary] = parts_of(text);
  return Decimal::parse(real, mark) && (imaginary.empty() || Decimal::parse(imaginary, mark));
}

}  // namespace

Cell classify(std::string_view text) {
  if (text.empty()) return Cell::empty;
  const bool has_point = text.find('.') != std::string_view::npos;
  const bool has_mark = has_point || text.find(',') != std::string_view::npos;
  const bool takes_point = reads_with(text, '.');
  if (takes_point && !has_mark) return Cell::plain;
  const bool takes_comma = has_mark && reads_with(text, ',');
  if (takes_point && takes_comma) return has_point ? Cell::either_point : Cell::either_comma;
  if (takes_point || takes_comma) return takes_point ? Cell::with_point : Cell::with_comma;
  return is_missing(text) ? Cell::missing : Cell::text;
}

Stored store_cell(std::string_view text, char decimal_mark, Element element, char* to) {
  const auto store = [&](const Number& number) {
    return store_number(number, element, to) ? Stored::done : Stored::cannot_hold;
  };
  const auto [real_text, imaginary_text] = parts_of(text);
  const auto real = Decimal::parse(real_text, decimal_mark);
  const auto imaginary = Decimal::parse(imaginary_text, decimal_mark);
  if (!real || (!imaginary && !imaginary_text.empty()))
    return text.empty() || is_missing(text) ? store({NAN}) : Stored::no_number;
  std::optional<Number> number = real->value(element);
  const std::optional<Number> second = imaginary ? imaginary->value(element) : Number{};
  if (!number || !second) return Stored::cannot_hold;
  number->imaginary = second->real;
  return store(*number);
}

}  // namespace accsh::stdlib::data

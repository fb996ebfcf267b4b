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

bool take_any_suffix(std::string_view& text, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return take_suffix(text, word); });
}

bool is_missing(std::string_view text) {
  // A spreadsheet's errors, such as `#DIV/0!` and `#NAME?`, are in its user's language.
  const bool is_error = text.starts_with('#') && (text.ends_with('!') || text.ends_with('?'));
  return is_error || is_one_of(text, {"NA", "N/A", "n.a.", "n.d.", "<NA>", "null", "none", "missing", "\\N",
                                      "-", "--", "–", "—", "?", ".", "..", "#N/A", "#NV", "#N/D"});
}

std::string_view take_digits(std::string_view& text) {
  std::size_t count = 0;
  while (count < text.size() && is_digit(text[count])) ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

/// East Asian keyboards type wide forms of ASCII. Those of digits and signs begin so in UTF-8.
constexpr std::string_view full_width_lead = "\xEF\xBC";

std::string to_half_width(std::string_view text) {
  std::string narrow;
  for (; !text.empty(); text.remove_prefix(1)) {
    const bool is_wide = take_prefix(text, full_width_lead);
    if (text.empty()) break;
    narrow += is_wide ? static_cast<char>((text.front() & 0x3F) + ' ') : text.front();
  }
  return narrow;
}

/// A real number as it is written, with nothing rounded yet.
class Decimal {
 public:
  static std::optional<Decimal> parse(std::string_view text, char mark) {
    if (text.empty()) return std::nullopt;
    if (text.find(full_width_lead) != std::string_view::npos) return parse(to_half_width(text), mark);
    Decimal number;
    if (!is_digit(text.front()) || !is_digit(text.back())) number.take_ornaments(text);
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

  /// Signs, and what spreadsheets put around a number: `(1.5)`, `$1.50`, `1,5 €`, `15%`, `1.5-`.
  void take_ornaments(std::string_view& text) {
    const auto take_sign = [&] {
      if (!is_negative_) is_negative_ = take_any_prefix(text, {"-", "−"});
      if (!is_negative_) take_prefix(text, "+");
    };
    const auto take_currency = [&] {
      const Words currencies{"$", "€", "£", "¥", "₹"};
      if (!take_any_prefix(text, currencies) && !take_any_suffix(text, currencies)) return;
      text = trim(text);
      if (text == "-") text = "0";  // As accountants write it.
    };
    take_sign();
    take_currency();
    if (!is_negative_ && text.starts_with('(') && take_suffix(text, ")")) {
      is_negative_ = take_prefix(text, "(");
      take_currency();
    }
    take_sign();
    if (!is_negative_) is_negative_ = take_suffix(text, "-");
    if (take_suffix(text, "%")) {
      text = trim(text);
      exponent_ = -2;
      is_integer_ = false;
    }
  }

  bool take_word(std::string_view text) {
    if (text.empty() || is_digit(text.front())) return false;
    if (is_one_of(text, {"nan", "nan(ind)"})) word_ = NAN;
    if (is_one_of(text, {"inf", "infinity", "∞"})) word_ = INFINITY;
    if (is_one_of(text, {"true", "wahr", "vrai", "verdadero"})) word_ = 1;
    if (is_one_of(text, {"false", "falsch", "faux", "falso"})) word_ = 0;
    return word_.has_value();
  }

  bool take_numeral(std::string_view text, char mark) {
    digits_ = take_digits(text);
    if (!text.empty() && text.front() != mark && !take_groups(text, mark)) return false;
    // "1," is a number and a separator.
    const bool has_mark = text != "," && take_prefix(text, {&mark, 1});
    if (has_mark) {
      const std::string_view fraction = take_digits(text);
      digits_ += fraction;
      exponent_ -= std::ssize(fraction);
    }
    if (has_mark || !text.empty()) is_integer_ = false;
    return !digits_.empty() && (text.empty() || take_exponent(text, has_mark));
  }

  /// Thousands come in threes, but in India those before the last come in twos.
  bool take_groups(std::string_view& text, char mark) {
    if (digits_.empty() || digits_.size() > 3 || digits_.front() == '0') return true;
    std::size_t last = 3;
    while (take_any_prefix(text, {mark == '.' ? "," : ".", " ", "\u00A0", "\u202F", "\u2009", "'", "’"})) {
      const std::string_view group = take_digits(text);
      last = group.size();
      if (last != 3 && (last != 2 || !text.starts_with(',') || mark == ',')) return false;
      digits_ += group;
    }
    return last == 3;
  }

  /// Fortran has `D` for `E`, and leaves the letter out before three digits.
  bool take_exponent(std::string_view text, bool has_mark) {
    constexpr std::uint64_t beyond_any_file = 1ULL << 60;
    const bool has_letter = take_any_prefix(text, {"e", "E", "d", "D"});
    const bool is_negative = take_any_prefix(text, {"-", "−"});
    const bool has_sign = is_negative || take_prefix(text, "+");
    const std::string_view digits = take_digits(text);
    if (digits.empty() || !text.empty() || !(has_letter || (has_mark && has_sign && digits.size() == 3)))
      return false;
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
  if (!take_any_suffix(inner, {"j", "i"})) return {text, {}};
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
  if (takes_point && takes_comma) {
    // Nobody puts thousands before an exponent.
    if (text.find_first_of("eEdD") != std::string_view::npos)
      return has_point ? Cell::with_point : Cell::with_comma;
    return has_point ? Cell::either_point : Cell::either_comma;
  }
  if (takes_point || takes_comma) return takes_point ? Cell::with_point : Cell::with_comma;
  return is_missing(text) ? Cell::missing : Cell::text;
}

std::string_view unit_of(std::string_view text) {
  const std::size_t end = text.find_last_of(decimal_digits) + 1;
  const std::string_view unit = text.substr(end);
  const bool stands_apart = unit.starts_with(' ') || unit.starts_with("°") || unit.starts_with("\u00A0");
  return stands_apart && is_number(classify(text.substr(0, end))) ? unit : std::string_view();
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

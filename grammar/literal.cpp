#include "grammar/literal.hpp"

#include <algorithm>
#include <charconv>
#include <clocale>
#include <cstdlib>
#include <limits>
#include <new>
#include <string>
#include <vector>

namespace accsh::grammar {
namespace {

constexpr std::size_t none = std::string_view::npos;

/// Takes one of `letters` from either end of a suffix.
bool take_letter(std::string_view& suffix, std::string_view letters) {
  if (suffix.empty()) return false;
  if (letters.find(suffix.front()) != none) {
    suffix.remove_prefix(1);
  } else if (letters.find(suffix.back()) != none) {
    suffix.remove_suffix(1);
  } else {
    return false;
  }
  return true;
}

Fault bad_suffix(const Token& token, std::string_view suffix) {
  return {Kind::syntax, token.where, "'{}' is not a number: '{}' is no suffix that C knows", token.text(),
          suffix};
}

/// The first type of the list in C11 6.4.4.1 that holds `value`.
BasicType integer_type(std::uint64_t value, bool is_decimal, bool is_unsigned, std::size_t longs) {
  if (longs == 0) {
    if (!is_unsigned && value <= std::numeric_limits<std::int32_t>::max()) return BasicType::int_;
    if ((is_unsigned || !is_decimal) && value <= std::numeric_limits<std::uint32_t>::max()) {
      return BasicType::unsigned_int;
    }
  }
  if (is_unsigned || value > std::numeric_limits<std::int64_t>::max()) {
    return longs == 2 ? BasicType::unsigned_long_long : BasicType::unsigned_long;
  }
  return longs == 2 ? BasicType::long_long : BasicType::long_;
}

Expr::Node decode_integer(const Token& token, int base) {
  const std::string_view digits = token.text().substr(base == 16 || base == 2 ? 2 : 0);
  std::uint64_t value = 0;
  const auto [stop, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error == std::errc::result_out_of_range) {
    throw Fault(Kind::syntax, token.where, "the constant {} does not fit in 64 bits", token.text());
  }
  const std::string_view written(stop, digits.end());
  if (!written.empty() && written.front() >= '0' && written.front() <= '9') {
    throw Fault(Kind::syntax, token.where, "'{}' is not a digit of the {} constant {}", written.front(),
                base == 8 ? "octal" : "binary", token.text());
  }
  if (error != std::errc())
    throw Fault(Kind::syntax, token.where, "the constant '{}' has no digits", token.text());

  std::string_view suffix = written;
  const bool is_imaginary = take_letter(suffix, "iIjJ");
  const bool is_unsigned = take_letter(suffix, "uU");
  if (!suffix.empty() && suffix != "l" && suffix != "L" && suffix != "ll" && suffix != "LL") {
    throw bad_suffix(token, written);
  }
  if (is_imaginary) return FloatLiteral{static_cast<long double>(value), BasicType::double_, true};
  return IntegerLiteral{value, integer_type(value, base == 10, is_unsigned, suffix.size())};
}

FloatLiteral decode_float(const Token& token, bool is_hexadecimal) {
  const std::string text(token.text());
  if (is_hexadecimal && text.find_first_of("pP") == none) {
    throw Fault(Kind::syntax, token.where, "the hexadecimal constant '{}' needs an exponent, such as 'p0'",
                text);
  }
  // The host program may have set a locale with a decimal comma.
  const std::unique_ptr<std::remove_pointer_t<locale_t>, void (*)(locale_t)> locale(
      newlocale(LC_ALL_MASK, "C", nullptr), freelocale);
  if (!locale) throw std::bad_alloc();

  char* stop = nullptr;
  FloatLiteral literal{strtod_l(text.c_str(), &stop, locale.get())};
  std::string_view suffix = stop;
  literal.is_imaginary = take_letter(suffix, "iIjJ");
  // Each type is read from the text, as rounding twice could be wrong in the last bit.
  // As with gcc, a `_Float16` has the precision that it is computed with until it is stored.
  if (suffix == "f" || suffix == "F" || suffix == "f16" || suffix == "F16") {
    literal.value = strtof_l(text.c_str(), nullptr, locale.get());
    literal.type = BasicType::float_;
  } else if (suffix == "l" || suffix == "L") {
    literal.value = strtold_l(text.c_str(), nullptr, locale.get());
    literal.type = BasicType::long_double;
  } else if (!suffix.empty()) {
    throw bad_suffix(token, stop);
  }
  return literal;
}

BasicType element_type(const Token& token) {
  const std::string_view text = token.text();
  if (text.starts_with('L')) return BasicType::int_;
  if (text.starts_with('U')) return BasicType::unsigned_int;
  if (text.starts_with('u') && !text.starts_with("u8")) return BasicType::unsigned_short;
  return BasicType::char_;
}

/// Turns the text between quotes into the elements of an array.
class Decoder {
 public:
  Decoder(BasicType element, Diagnostics& diagnostics) : diagnostics_(diagnostics) {
    if (element != BasicType::char_) width_ = element == BasicType::unsigned_short ? 2 : 4;
  }

  void add(const Token& token) {
    where_ = token.where;
    rest_ = token.text().substr(token.text().find_first_of("'\"") + 1);
    rest_.remove_suffix(1);
    while (!rest_.empty()) {
      const unsigned char byte = take();
      if (byte == '\\') {
        add_escape();
      } else if (width_ == 1 || byte < 0xC0) {
        elements_.push_back(byte);
      } else {
        add_code_point(finish_utf8(byte));
      }
    }
  }

  [[nodiscard]] const std::vector<std::uint32_t>& elements() const { return elements_; }

  [[nodiscard]] std::string bytes() const {
    std::string bytes;
    for (const std::uint32_t element : elements_) {
      for (unsigned i = 0; i < width_; ++i) bytes += static_cast<char>(element >> (8 * i));
    }
    return bytes;
  }

 private:
  unsigned char take() {
    const char c = rest_.front();
    rest_.remove_prefix(1);
    return static_cast<unsigned char>(c);
  }

  std::uint32_t finish_utf8(unsigned char lead) {
    const int length = std::countl_one(lead);
    std::uint32_t point = lead & (0xFFU >> length);
    for (int i = 1; i < length; ++i) {
      if (rest_.empty() || (rest_.front() & 0xC0) != 0x80) {
        throw Fault(Kind::syntax, where_,
                    "this wide literal is not valid UTF-8; save the file in that encoding");
      }
      point = point << 6 | (take() & 0x3FU);
    }
    return point;
  }

  std::uint32_t take_digits(int base, std::size_t least, std::size_t most) {
    const std::string_view digits = rest_.substr(0, most);
    std::uint32_t value = 0;
    const auto [stop, error] = std::from_chars(digits.begin(), digits.end(), value, base);
    const auto count = static_cast<std::size_t>(stop - digits.begin());
    if (count < least) throw Fault(Kind::syntax, where_, "an escape sequence in this literal lacks digits");
    if (error != std::errc())
      throw Fault(Kind::syntax, where_, "an escape sequence in this literal exceeds 32 bits");
    rest_.remove_prefix(count);
    return value;
  }

  void add_escape() {
    constexpr std::string_view letters = "abefnrtvE\\'\"?";
    constexpr std::string_view values = "\a\b\x1b\f\n\r\t\v\x1b\\'\"?";
    const char letter = rest_.front();
    if (letter >= '0' && letter <= '7') return add_numeric(take_digits(8, 1, 3));
    take();
    if (letter == 'x') return add_numeric(take_digits(16, 1, none));
    if (letter == 'u') return add_code_point(take_digits(16, 4, 4));
    if (letter == 'U') return add_code_point(take_digits(16, 8, 8));
    const std::size_t known = letters.find(letter);
    if (known == none)
      diagnostics_.warning(Kind::syntax, where_, "'\\{0}' is no escape sequence, and is read as '{0}'",
                           letter);
    elements_.push_back(static_cast<unsigned char>(known == none ? letter : values[known]));
  }

  void add_numeric(std::uint32_t value) {
    const std::uint32_t largest = std::numeric_limits<std::uint32_t>::max() >> (32 - 8 * width_);
    if (value > largest) {
      diagnostics_.warning(Kind::syntax, where_, "the escape sequence for {} is cut to {} bits", value,
                           8 * width_);
    }
    elements_.push_back(value & largest);
  }

  void add_code_point(std::uint32_t point) {
    if (point > 0x10FFFF || (point >= 0xD800 && point <= 0xDFFF)) {
      throw Fault(Kind::syntax, where_, "U+{:04X} is not a Unicode character", point);
    }
    if (width_ == 1 && point >= 0x80) {
      int following = 1 + static_cast<int>(point >= 0x800) + static_cast<int>(point >= 0x10000);
      elements_.push_back(((0xFF80U >> following) & 0xFF) | point >> (6 * following));
      while (following-- > 0) elements_.push_back(0x80 | ((point >> (6 * following)) & 0x3F));
    } else if (width_ == 2 && point >= 0x10000) {
      elements_.push_back(0xD800 | (point - 0x10000) >> 10);
      elements_.push_back(0xDC00 | (point & 0x3FF));
    } else {
      elements_.push_back(point);
    }
  }

  Diagnostics& diagnostics_;
  unsigned width_ = 1;  ///< Of an element, in bytes.
  Location where_;
  std::string_view rest_;
  std::vector<std::uint32_t> elements_;
};

}  // namespace

Expr::Node decode_number(const Token& token) {
  const std::string_view text = token.text();
  const bool is_hexadecimal = text.starts_with("0x") || text.starts_with("0X");
  if (text.find_first_of(is_hexadecimal ? ".pP" : ".eE") != none) return decode_float(token, is_hexadecimal);
  if (is_hexadecimal) return decode_integer(token, 16);
  if (text.starts_with("0b") || text.starts_with("0B")) return decode_integer(token, 2);
  return decode_integer(token, text.starts_with('0') ? 8 : 10);
}

IntegerLiteral decode_character(const Token& token, Diagnostics& diagnostics) {
  const BasicType element = element_type(token);
  Decoder decoder(element, diagnostics);
  decoder.add(token);
  const std::vector<std::uint32_t>& elements = decoder.elements();
  if (elements.empty()) throw Fault(Kind::syntax, token.where, "a character constant cannot be empty");
  if (elements.size() > 1) {
    diagnostics.warning(Kind::syntax, token.where,
                        "{} holds several characters; a string takes double quotes", token.text());
  }

  std::uint32_t bits = 0;
  for (const std::uint32_t next : elements) bits = element == BasicType::char_ ? bits << 8 | next : next;
  if (token.text().starts_with("u8")) return {bits & 0xFF, BasicType::unsigned_char};
  if (element != BasicType::char_ && element != BasicType::int_) return {bits, element};
  // `char` is signed.
  if (element == BasicType::char_ && elements.size() == 1 && bits >= 0x80) bits |= 0xFFFFFF00;
  return {static_cast<std::uint64_t>(std::int64_t{static_cast<std::int32_t>(bits)}), BasicType::int_};
}

StringLiteral decode_strings(std::span<const Token* const> tokens, Arena& arena, Diagnostics& diagnostics) {
  BasicType element = BasicType::char_;
  for (const Token* token : tokens) {
    const BasicType own = element_type(*token);
    if (own == BasicType::char_) continue;
    if (element != BasicType::char_ && element != own) {
      throw Fault(Kind::syntax, token->where, "string literals with different prefixes cannot be joined");
    }
    element = own;
  }
  Decoder decoder(element, diagnostics);
  for (const Token* token : tokens) decoder.add(*token);
  return {arena.keep(decoder.bytes()), element};
}

}  // namespace accsh::grammar

// The printf family. The format is read here, and plain numbers are printed here. The system's snprintf sees
// the others, one checked conversion at a time.
#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <cstdio>

#include <fmt/format.h>

#include "stdlib/allocation.hpp"
#include "stdlib/format.hpp"
#include "stdlib/numerals.hpp"
#include "stdlib/stream_use.hpp"
#include "stdlib/utf8.hpp"

namespace accsh::stdlib {
namespace {

constexpr std::string_view flag_letters = "-+ #0'";

/// Zero for a letter that is no flag.
constexpr unsigned flag_bit(char letter) {
  for (std::size_t index = 0; index < flag_letters.size(); ++index) {
    if (flag_letters[index] == letter) return 1U << index;
  }
  return 0;
}

struct Conversion {
  std::string_view text;  ///< All of it, as written.
  unsigned flags = 0;
  int width = 0;       ///< Negative: justified to the left.
  int precision = -1;  ///< Negative: none.
  Length length;
  char letter = '\0';

  [[nodiscard]] bool has(char flag) const { return (flags & flag_bit(flag)) != 0; }
  [[nodiscard]] bool is_to_left() const { return width < 0 || has('-'); }
};

/// The characters that `text` has, when each wide one counts once.
std::size_t wide_length(std::string_view text) { return utf8::widen(text).size(); }

/// No number has more digits than this, so a greater width or precision only adds padding.
constexpr int most_digits = 20'000;

/// Room for any plain number: a double has up to 309 digits before its point.
constexpr int most_plain_precision = 100;
using Digits = std::array<char, 448>;

/// Each of these prints a number that is not negative, and gives its end; or null if it is not a plain one.
char* print_plain(const Conversion& conversion, std::uint64_t value, char* first, char* last) {
  if (conversion.precision >= 0) return nullptr;
  switch (conversion.letter) {
    case 'b':
    case 'o': return nullptr;
    case 'x':
    case 'X': return std::to_chars(first, last, value, 16).ptr;
    default: return std::to_chars(first, last, value).ptr;
  }
}

char* print_plain(const Conversion& conversion, double value, char* first, char* last) {
  if (conversion.precision > most_plain_precision || !std::isfinite(value) || !rounds_to_nearest())
    return nullptr;
  const int precision = conversion.precision < 0 ? 6 : conversion.precision;
  switch (conversion.letter | ' ') {
    case 'e': return std::to_chars(first, last, value, std::chars_format::scientific, precision).ptr;
    case 'f': return std::to_chars(first, last, value, std::chars_format::fixed, precision).ptr;
    case 'g': return std::to_chars(first, last, value, std::chars_format::general, precision).ptr;
    default: return nullptr;
  }
}

class Printer {
 public:
  /// The output of a wide format is UTF-8 too, but its widths count characters.
  Printer(const Call& call, const FormatArguments& arguments, bool is_wide, std::size_t kept = unlimited)
      : call_(call), arguments_(arguments), is_wide_(is_wide), kept_(kept) {}

  /// Gives the first `kept` bytes of the output, which last as long as the printer.
  std::string_view print(std::string_view format) {
    while (true) {
      const auto percent = static_cast<std::size_t>(std::ranges::find(format, '%') - format.begin());
      put(format.substr(0, percent));
      format.remove_prefix(percent);
      if (format.empty()) return {text_.data(), text_.size()};
      convert(take_conversion(format));
    }
  }

  /// Of all the output.
  [[nodiscard]] std::size_t length() const { return length_; }

 private:
  Conversion take_conversion(std::string_view& format) {
    const std::string_view start = format;
    Conversion conversion;
    format.remove_prefix(1);
    take_position(format, arguments_);

    for (; !format.empty() && flag_bit(format.front()) != 0; format.remove_prefix(1))
      conversion.flags |= flag_bit(format.front());
    conversion.width = take_amount(format);
    if (take(format, '.')) conversion.precision = take_amount(format);
    conversion.length = take_length(format);
    if (!format.empty()) {
      conversion.letter = format.front();
      format.remove_prefix(1);
    }
    conversion.text = start.substr(0, start.size() - format.size());
    return conversion;
  }

  /// A width or a precision.
  int take_amount(std::string_view& format) {
    if (!take(format, '*')) return take_number(format).value_or(0);
    const std::size_t before = format.size();
    FormatArguments selected = arguments_;
    take_position(format, selected);
    FormatArguments& source = format.size() == before ? arguments_ : selected;
    return std::max(static_cast<int>(source.integer("*")), -INT_MAX);
  }

  void convert(const Conversion& conversion) {
    const std::string_view text = conversion.text;
    switch (conversion.letter) {
      case 'd':
      case 'i':
      case 'b':
      case 'o':
      case 'u':
      case 'x':
      case 'X': return print_integer(conversion);
      case 'a':
      case 'A':
      case 'e':
      case 'E':
      case 'f':
      case 'F':
      case 'g':
      case 'G':
        if (conversion.length.is_long_double)
          return print_number(conversion, "L", arguments_.long_real(text));
        return print_real(conversion, arguments_.real(text));
      case 'p': return print_number(conversion, "", reinterpret_cast<void*>(arguments_.integer(text)));
      case 'c':
      case 'C': return print_character(conversion);
      case 's':
      case 'S': return print_string(conversion);
      case 'm': return pad(conversion, error_text(load<int>(call_, errno_cell(call_))));
      case 'n':
        return store_integer(call_, arguments_.pointer(text), length_, conversion.length.integer_bytes);
      case '%': return put("%");
      default: put(text);  // As glibc does, for the sake of "100%\n".
    }
  }

  void print_integer(const Conversion& conversion) {
    const std::size_t bytes = conversion.length.integer_bytes;
    const std::int64_t value = arguments_.integer(conversion.text);
    const bool is_signed = conversion.letter == 'd' || conversion.letter == 'i';
    const std::size_t unused_bits = 64 - 8 * bytes;
    const std::uint64_t at_top = static_cast<std::uint64_t>(value) << unused_bits;
    const bool is_negative = is_signed && static_cast<std::int64_t>(at_top) < 0;
    const std::uint64_t magnitude = (is_negative ? -at_top : at_top) >> unused_bits;
    if (put_plain(conversion, is_signed ? sign_for(conversion, is_negative) : '\0', magnitude)) return;
    if (bytes == 8) return print_number(conversion, "l", value);
    print_number(conversion, bytes == 1 ? "hh" : bytes == 2 ? "h" : "", static_cast<int>(value));
  }

  void print_real(const Conversion& conversion, double value) {
    if (!put_plain(conversion, sign_for(conversion, std::signbit(value)), std::abs(value)))
      print_number(conversion, "", value);
  }

  static char sign_for(const Conversion& conversion, bool is_negative) {
    return is_negative ? '-' : conversion.has('+') ? '+' : conversion.has(' ') ? ' ' : '\0';
  }

  template <typename Number>
  bool put_plain(const Conversion& conversion, char sign, Number magnitude) {
    if (conversion.has('#') || conversion.has('\'')) return false;
    Digits digits;
    digits[0] = sign;
    char* end =
        print_plain(conversion, magnitude, &digits[sign == '\0' ? 0 : 1], digits.data() + digits.size());
    if (end == nullptr) return false;
    if (conversion.letter < 'a') {
      for (char& letter : std::span(digits.data(), end))
        letter = letter >= 'a' ? static_cast<char>(letter ^ ' ') : letter;
    }
    const std::string_view text(digits.data(), end);
    conversion.width == 0 ? put(text) : pad_number(conversion, text, std::is_floating_point_v<Number>);
    return true;
  }

  template <typename Number>
  void print_number(const Conversion& conversion, std::string_view length, Number value) {
    std::string format = "%";
    for (const char flag : flag_letters) format.append(conversion.has(flag) ? 1 : 0, flag);
    format.append("*.*").append(length) += conversion.letter;
    const bool is_long = std::abs(conversion.width) > most_digits || conversion.precision > most_digits;
    const auto print_to = [&](char* buffer, std::size_t size) {
      const int needed = std::snprintf(buffer, size, format.c_str(), is_long ? 0 : conversion.width,
                                       std::min(conversion.precision, most_digits), value);
      return static_cast<std::size_t>(std::max(needed, 0));
    };
    std::array<char, 64> small;
    const std::size_t size = print_to(small.data(), small.size());
    std::string large(size < small.size() ? 0 : size, ' ');
    if (!large.empty()) print_to(large.data(), size + 1);
    const std::string_view text(large.empty() ? small.data() : large.data(), size);
    is_long ? pad_number(conversion, text, std::is_floating_point_v<Number>) : put(text);
  }

  /// Adds the width's zeros or blanks, and those of a precision beyond `most_digits`.
  void pad_number(const Conversion& conversion, std::string_view text, bool is_real) {
    std::size_t start = text.starts_with('-') || text.starts_with('+') || text.starts_with(' ') ? 1 : 0;
    if (text.starts_with('(') || (is_real && !is_digit(text[start])))
      return pad(conversion, text);  // "(nil)", "inf"
    if (text.size() > start + 1 && (text[start + 1] | ' ') == 'x') start += 2;
    // '%g' drops the zeros at its end.
    const bool is_cut = conversion.precision > most_digits && text.size() >= most_digits;
    const std::size_t zeros = is_cut ? conversion.precision - most_digits : 0;
    const bool is_hexadecimal = conversion.letter == 'a' || conversion.letter == 'A';
    const std::size_t end = is_real && is_cut
                                ? std::min(text.find_first_of(is_hexadecimal ? "pP" : "eE"), text.size())
                                : text.size();
    const auto width = static_cast<std::size_t>(std::abs(conversion.width));
    const std::size_t padding = width - std::min(width, text.size() + zeros);
    const bool to_left = conversion.is_to_left();
    const bool with_zeros = !to_left && conversion.has('0') && (is_real || conversion.precision < 0);

    put(to_left || with_zeros ? 0 : padding, ' ');
    put(text.substr(0, start));
    put((with_zeros ? padding : 0) + (is_real ? 0 : zeros), '0');
    put(text.substr(start, end - start));
    put(is_real ? zeros : 0, '0');
    put(text.substr(end));
    put(to_left ? padding : 0, ' ');
  }

  void print_character(const Conversion& conversion) {
    const std::int64_t code = arguments_.integer(conversion.text);
    if (conversion.length.is_long || conversion.letter == 'C') {
      return pad(conversion, utf8::narrow(std::wstring(1, static_cast<wchar_t>(code))));
    }
    const auto letter = static_cast<char>(code);
    pad(conversion, {&letter, 1});
  }

  void print_string(const Conversion& conversion) {
    const Pointer string = arguments_.pointer(conversion.text);
    const std::size_t most =
        conversion.precision < 0 ? unlimited : static_cast<std::size_t>(conversion.precision);
    if (!conversion.length.is_long && conversion.letter == 's')
      return pad(conversion, string_at(call_, string, most));

    std::string bytes;
    for (const wchar_t letter : wide_string_at(call_, string, most)) {
      const std::string next = utf8::narrow({&letter, 1});
      if (!is_wide_ && bytes.size() + next.size() > most) break;
      bytes += next;
    }
    pad(conversion, bytes);
  }

  void pad(const Conversion& conversion, std::string_view text) {
    const auto width = static_cast<std::size_t>(std::abs(conversion.width));
    const std::size_t blanks = width - std::min(width, is_wide_ ? wide_length(text) : text.size());
    put(conversion.is_to_left() ? 0 : blanks, ' ');
    put(text);
    put(conversion.is_to_left() ? blanks : 0, ' ');
  }

  void put(std::string_view text) {
    const std::span<char> place = make_room(text.size());
    move_text(place.data(), text.substr(0, place.size()));
  }
  void put(std::size_t count, char letter) { std::ranges::fill(make_room(count), letter); }

  /// Gives the place of those of these bytes that are to be kept.
  std::span<char> make_room(std::size_t bytes) {
    constexpr std::size_t always_granted = 1U << 16;
    length_ += bytes;
    const std::size_t before = text_.size(), wanted = std::min(bytes, kept_ - before);
    if (wanted == 0) return {};
    // The text is copied as it grows, and a wide one at four bytes for each.
    if (before + wanted > always_granted) require_room(call_, (is_wide_ ? 8 : 2) * (before + wanted));
    text_.resize(before + wanted);
    return {text_.data() + before, wanted};
  }

  const Call& call_;
  FormatArguments arguments_;
  bool is_wide_;
  std::size_t kept_;
  fmt::memory_buffer text_;
  std::size_t length_ = 0;
};

std::string wide_printed(const Call& call, Pointer format, const FormatArguments& arguments) {
  return std::string(Printer(call, arguments, true).print(utf8::narrow(wide_string_at(call, format))));
}

int to_stream(const Call& call, Pointer handle, Pointer format, const FormatArguments& arguments) {
  return write_text(call, handle, Printer(call, arguments, false).print(string_at(call, format)));
}

/// Stores what fits in `size` bytes, and gives the whole length.
int to_buffer(const Call& call, Pointer buffer, std::size_t size, Pointer format,
              const FormatArguments& arguments) {
  const std::size_t room = size == 0 ? 0 : size - 1;
  Printer printer(call, arguments, false, std::min(room, room_at(buffer)));
  const std::string_view text = printer.print(string_at(call, format));
  const std::size_t stored = std::min(room, printer.length());
  if (stored > text.size()) fail_argument(call, buffer, stored + 1, true);
  if (size != 0) store_string(call, buffer, text);
  return printer.length() > INT_MAX ? failure(call, EOVERFLOW) : static_cast<int>(printer.length());
}

int to_new_buffer(const Call& call, Pointer cell, Pointer format, const FormatArguments& arguments) {
  Printer printer(call, arguments, false);
  const Pointer copy = duplicate(call, printer.print(string_at(call, format)));
  store_pointer(call, cell, copy);
  return is_null(copy) ? -1 : static_cast<int>(printer.length());
}

int to_wide_buffer(const Call& call, Pointer buffer, std::size_t size, std::string_view text) {
  const std::wstring wide = utf8::widen(text);
  if (size != 0) store_wide_string(call, buffer, wide.substr(0, size - 1));
  return wide.size() < size ? static_cast<int>(wide.size()) : -1;
}

int to_wide_stream(const Call& call, Pointer handle, std::string_view text) {
  return write_text(call, handle, text) < 0 ? -1 : static_cast<int>(wide_length(text));
}

void add_narrow_printing(Table& table) {
  using enum ir::Builtin::Kind;
  table.builtin(output, "int printf(const char*, ...);", [](Call& call, Pointer format) {
    return to_stream(call, standard_output, format, {call, 1});
  });
  table.builtin(
      output, "int fprintf(FILE*, const char*, ...);",
      [](Call& call, Pointer handle, Pointer format) { return to_stream(call, handle, format, {call, 2}); });
  table.host("int sprintf(char*, const char*, ...);", [](Call& call, Pointer buffer, Pointer format) {
    return to_buffer(call, buffer, unlimited, format, {call, 2});
  });
  table.host("int snprintf(char*, size_t, const char*, ...);",
             [](Call& call, Pointer buffer, std::size_t size, Pointer format) {
               return to_buffer(call, buffer, size, format, {call, 3});
             });
  table.host("int asprintf(char**, const char*, ...);", [](Call& call, Pointer cell, Pointer format) {
    return to_new_buffer(call, cell, format, {call, 2});
  });

  table.host("int vprintf(const char*, va_list);", [](Call& call, Pointer format, Pointer list) {
    return to_stream(call, standard_output, format, {call, list});
  });
  table.host("int vfprintf(FILE*, const char*, va_list);",
             [](Call& call, Pointer handle, Pointer format, Pointer list) {
               return to_stream(call, handle, format, {call, list});
             });
  table.host("int vsprintf(char*, const char*, va_list);",
             [](Call& call, Pointer buffer, Pointer format, Pointer list) {
               return to_buffer(call, buffer, unlimited, format, {call, list});
             });
  table.host("int vsnprintf(char*, size_t, const char*, va_list);",
             [](Call& call, Pointer buffer, std::size_t size, Pointer format, Pointer list) {
               return to_buffer(call, buffer, size, format, {call, list});
             });
  table.host("int vasprintf(char**, const char*, va_list);",
             [](Call& call, Pointer cell, Pointer format, Pointer list) {
               return to_new_buffer(call, cell, format, {call, list});
             });
}

void add_wide_printing(Table& table) {
  table.host("int wprintf(const wchar_t*, ...);", [](Call& call, Pointer format) {
    return to_wide_stream(call, standard_output, wide_printed(call, format, {call, 1}));
  });
  table.host("int fwprintf(FILE*, const wchar_t*, ...);", [](Call& call, Pointer handle, Pointer format) {
    return to_wide_stream(call, handle, wide_printed(call, format, {call, 2}));
  });
  table.host("int swprintf(wchar_t*, size_t, const wchar_t*, ...);",
             [](Call& call, Pointer buffer, std::size_t size, Pointer format) {
               return to_wide_buffer(call, buffer, size, wide_printed(call, format, {call, 3}));
             });
  table.host("int vwprintf(const wchar_t*, va_list);", [](Call& call, Pointer format, Pointer list) {
    return to_wide_stream(call, standard_output, wide_printed(call, format, {call, list}));
  });
  table.host("int vfwprintf(FILE*, const wchar_t*, va_list);",
             [](Call& call, Pointer handle, Pointer format, Pointer list) {
               return to_wide_stream(call, handle, wide_printed(call, format, {call, list}));
             });
  table.host("int vswprintf(wchar_t*, size_t, const wchar_t*, va_list);",
             [](Call& call, Pointer buffer, std::size_t size, Pointer format, Pointer list) {
               return to_wide_buffer(call, buffer, size, wide_printed(call, format, {call, list}));
             });
}

}  // namespace

void add_print(Table& table) {
  add_narrow_printing(table);
  add_wide_printing(table);
}

}  // namespace accsh::stdlib

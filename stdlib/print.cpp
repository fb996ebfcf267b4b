// The printf family. The format is read here, and the system's snprintf sees one checked conversion at a
// time.
#include <algorithm>
#include <array>
#include <climits>
#include <cstdio>

#include "stdlib/format.hpp"
#include "stdlib/streams.hpp"
#include "stdlib/utf8.hpp"

namespace accsh::stdlib {
namespace {

struct Conversion {
  std::string_view text;  ///< All of it, as written.
  std::string flags;
  int width = 0;       ///< Negative: justified to the left.
  int precision = -1;  ///< Negative: none.
  Length length;
  char letter = '\0';

  [[nodiscard]] bool has(char flag) const { return flags.find(flag) != std::string::npos; }
  [[nodiscard]] bool is_to_left() const { return width < 0 || has('-'); }
};

/// The characters that `text` has, when each wide one counts once.
std::size_t wide_length(std::string_view text) { return utf8::widen(text).size(); }

/// No number has more digits than this, so a greater width or precision only adds padding.
constexpr int most_digits = 20'000;

/// The output of a format, of which only the start may be wanted.
struct Printed {
  std::string text;
  std::size_t length = 0;  ///< Of all of it.
};

class Printer {
 public:
  /// The output of a wide format is UTF-8 too, but its widths count characters.
  Printer(const Call& call, FormatArguments arguments, bool is_wide, std::size_t kept = unlimited)
      : call_(call), arguments_(arguments), is_wide_(is_wide), kept_(kept) {}

  Printed print(std::string_view format) && {
    while (true) {
      const std::size_t percent = format.find('%');
      put(format.substr(0, percent));
      if (percent == std::string_view::npos) return std::move(output_);
      format.remove_prefix(percent);
      convert(take_conversion(format));
    }
  }

 private:
  Conversion take_conversion(std::string_view& format) {
    const std::string_view start = format;
    Conversion conversion;
    format.remove_prefix(1);
    take_position(format, arguments_);

    const std::size_t flags = std::min(format.find_first_not_of("-+ #0'"), format.size());
    conversion.flags = format.substr(0, flags);
    format.remove_prefix(flags);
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
        return print_number(conversion, "", arguments_.real(text));
      case 'p': return print_number(conversion, "", reinterpret_cast<void*>(arguments_.integer(text)));
      case 'c':
      case 'C': return print_character(conversion);
      case 's':
      case 'S': return print_string(conversion);
      case 'm': return pad(conversion, error_text(load<int>(call_, errno_cell(call_))));
      case 'n':
        return store_integer(call_, arguments_.pointer(text), output_.length,
                             conversion.length.integer_bytes);
      case '%': return put("%");
      default: put(text);  // As glibc does, for the sake of "100%\n".
    }
  }

  void print_integer(const Conversion& conversion) {
    const std::size_t bytes = conversion.length.integer_bytes;
    const std::int64_t value = arguments_.integer(conversion.text);
    if (bytes == 8) return print_number(conversion, "l", value);
    print_number(conversion, bytes == 1 ? "hh" : bytes == 2 ? "h" : "", static_cast<int>(value));
  }

  template <typename Number>
  void print_number(const Conversion& conversion, std::string_view length, Number value) {
    const std::string format = ('%' + conversion.flags + "*.*").append(length) + conversion.letter;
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

  /// Adds the zeros and blanks that the system would have taken memory and time for.
  void pad_number(const Conversion& conversion, std::string_view text, bool is_real) {
    const std::size_t first_digit = text.find_first_of("0123456789");
    if (first_digit == std::string_view::npos) return pad(conversion, text);
    const std::size_t start = text.find_first_of("xX") == first_digit + 1 ? first_digit + 2 : first_digit;
    const bool is_hexadecimal = conversion.letter == 'a' || conversion.letter == 'A';
    const std::size_t end =
        is_real ? std::min(text.find_first_of(is_hexadecimal ? "pP" : "eE"), text.size()) : text.size();
    // '%g' drops the zeros at its end.
    const bool is_cut = conversion.precision > most_digits && text.size() >= most_digits;
    const std::size_t zeros = is_cut ? conversion.precision - most_digits : 0;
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
    pad(conversion, std::string(1, static_cast<char>(code)));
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

  void put(std::string_view text) { output_.text.append(text, 0, make_room(text.size())); }
  void put(std::size_t count, char letter) { output_.text.append(make_room(count), letter); }

  /// Gives how many of these bytes are to be kept.
  std::size_t make_room(std::size_t bytes) {
    constexpr std::size_t always_granted = 1U << 16;
    output_.length += bytes;
    const std::size_t wanted = std::min(bytes, kept_ - output_.text.size());
    // A string doubles as it grows, and a wide one is copied at four bytes for each.
    if (const std::size_t size = output_.text.size() + wanted; size > always_granted && wanted != 0)
      require_room(call_, (is_wide_ ? 8 : 2) * size);
    return wanted;
  }

  const Call& call_;
  FormatArguments arguments_;
  bool is_wide_;
  std::size_t kept_;
  Printed output_;
};

std::string printed(const Call& call, Pointer format, const FormatArguments& arguments) {
  return Printer(call, arguments, false).print(string_at(call, format)).text;
}

std::string wide_printed(const Call& call, Pointer format, const FormatArguments& arguments) {
  return Printer(call, arguments, true).print(utf8::narrow(wide_string_at(call, format))).text;
}

/// Stores what fits in `size` bytes, and gives the whole length.
int to_buffer(const Call& call, Pointer buffer, std::size_t size, Pointer format,
              const FormatArguments& arguments) {
  const std::size_t room = size == 0 ? 0 : size - 1;
  const Printed output =
      Printer(call, arguments, false, std::min(room, room_at(buffer))).print(string_at(call, format));
  const std::size_t stored = std::min(room, output.length);
  if (stored > output.text.size()) fail_argument(call, buffer, stored + 1, true);
  if (size != 0) store_string(call, buffer, output.text);
  return output.length > INT_MAX ? failure(call, EOVERFLOW) : static_cast<int>(output.length);
}

int to_new_buffer(const Call& call, Pointer cell, std::string_view text) {
  const Pointer copy = duplicate(call, text);
  store_pointer(call, cell, copy);
  return is_null(copy) ? -1 : static_cast<int>(text.size());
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
    return write_text(call, standard_output, printed(call, format, {call, 1}));
  });
  table.builtin(output, "int fprintf(FILE*, const char*, ...);",
                [](Call& call, Pointer handle, Pointer format) {
                  return write_text(call, handle, printed(call, format, {call, 2}));
                });
  table.host("int sprintf(char*, const char*, ...);", [](Call& call, Pointer buffer, Pointer format) {
    return to_buffer(call, buffer, unlimited, format, {call, 2});
  });
  table.host("int snprintf(char*, size_t, const char*, ...);",
             [](Call& call, Pointer buffer, std::size_t size, Pointer format) {
               return to_buffer(call, buffer, size, format, {call, 3});
             });
  table.host("int asprintf(char**, const char*, ...);", [](Call& call, Pointer cell, Pointer format) {
    return to_new_buffer(call, cell, printed(call, format, {call, 2}));
  });

  table.host("int vprintf(const char*, va_list);", [](Call& call, Pointer format, Pointer list) {
    return write_text(call, standard_output, printed(call, format, {call, list}));
  });
  table.host("int vfprintf(FILE*, const char*, va_list);",
             [](Call& call, Pointer handle, Pointer format, Pointer list) {
               return write_text(call, handle, printed(call, format, {call, list}));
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
               return to_new_buffer(call, cell, printed(call, format, {call, list}));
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

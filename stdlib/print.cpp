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
};

/// The characters that `text` has, when each wide one counts once.
std::size_t wide_length(std::string_view text) { return utf8::widen(text).size(); }

class Printer {
 public:
  /// The output of a wide format is UTF-8 too, but its widths count characters.
  Printer(const Call& call, FormatArguments arguments, bool is_wide)
      : call_(call), arguments_(arguments), is_wide_(is_wide) {}

  std::string print(std::string_view format) && {
    while (true) {
      const std::size_t percent = format.find('%');
      output_ += format.substr(0, percent);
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
        return store_integer(call_, arguments_.pointer(text), output_.size(),
                             conversion.length.integer_bytes);
      case '%': output_ += '%'; return;
      default: output_ += text;  // As glibc does, for the sake of "100%\n".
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
    const auto print_to = [&](char* buffer, std::size_t size) {
      const int needed =
          std::snprintf(buffer, size, format.c_str(), conversion.width, conversion.precision, value);
      return static_cast<std::size_t>(std::max(needed, 0));
    };
    std::array<char, 64> small;
    const std::size_t size = print_to(small.data(), small.size());
    if (size < small.size()) {
      output_.append(small.data(), size);
    } else {
      output_.append(size, ' ');
      print_to(&output_[output_.size() - size], size + 1);
    }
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
    const bool to_left = conversion.width < 0 || conversion.flags.find('-') != std::string::npos;
    output_.append(to_left ? 0 : blanks, ' ').append(text).append(to_left ? blanks : 0, ' ');
  }

  const Call& call_;
  FormatArguments arguments_;
  bool is_wide_;
  std::string output_;
};

std::string printed(const Call& call, Pointer format, const FormatArguments& arguments) {
  return Printer(call, arguments, false).print(string_at(call, format));
}

std::string wide_printed(const Call& call, Pointer format, const FormatArguments& arguments) {
  return Printer(call, arguments, true).print(utf8::narrow(wide_string_at(call, format)));
}

/// Stores what fits in `size` bytes, and gives the whole length.
int to_buffer(const Call& call, Pointer buffer, std::size_t size, std::string_view text) {
  if (size != 0) store_string(call, buffer, text.substr(0, size - 1));
  return static_cast<int>(text.size());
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
    return to_buffer(call, buffer, unlimited, printed(call, format, {call, 2}));
  });
  table.host("int snprintf(char*, size_t, const char*, ...);",
             [](Call& call, Pointer buffer, std::size_t size, Pointer format) {
               return to_buffer(call, buffer, size, printed(call, format, {call, 3}));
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
               return to_buffer(call, buffer, unlimited, printed(call, format, {call, list}));
             });
  table.host("int vsnprintf(char*, size_t, const char*, va_list);",
             [](Call& call, Pointer buffer, std::size_t size, Pointer format, Pointer list) {
               return to_buffer(call, buffer, size, printed(call, format, {call, list}));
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

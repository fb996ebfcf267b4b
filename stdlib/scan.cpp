// The scanf family. The system's scanf makes one conversion at a time into memory of ours, and the result is
// then stored with a check.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "stdlib/format.hpp"
#include "stdlib/streams.hpp"
#include "stdlib/utf8.hpp"

namespace accsh::stdlib {
namespace {

/// A file or a string, and how much of it has been read.
class Input {
 public:
  explicit Input(std::shared_ptr<Stream> stream) : stream_(std::move(stream)) {}
  explicit Input(std::string text) : text_(std::move(text)) {}

  /// Whether the input matches `directive`, which has one conversion if there is a target.
  template <typename... Target>
  bool match(std::string directive, Target*... target) {
    directive += "%n";
    int count = -1;
    const int result = stream_ ? std::fscanf(stream_->input(), directive.c_str(), target..., &count)
                               : std::sscanf(text_.c_str() + consumed_, directive.c_str(), target..., &count);
    if (count < 0) {
      has_ended_ = result == EOF;
      return false;
    }
    consumed_ += static_cast<std::size_t>(count);
    return true;
  }

  [[nodiscard]] std::size_t consumed() const { return consumed_; }
  [[nodiscard]] bool has_ended() const { return has_ended_; }

 private:
  std::shared_ptr<Stream> stream_;
  std::string text_;
  std::size_t consumed_ = 0;
  bool has_ended_ = false;
};

struct ScanConversion {
  std::string_view text;  ///< All of it, as written.
  bool is_discarded = false;
  bool allocates = false;  ///< `%ms`
  std::string width;
  Length length;
  std::string_view specifier;  ///< A letter, or a set in brackets.
};

class Scanner {
 public:
  Scanner(const Call& call, Input input, FormatArguments arguments)
      : call_(call), input_(std::move(input)), arguments_(arguments) {}

  int scan(std::string_view format) && {
    while (!format.empty() && step(format)) continue;
    return assigned_ == 0 && input_.has_ended() ? EOF : assigned_;
  }

 private:
  bool step(std::string_view& format) {
    if (format.starts_with('%')) return convert(take_conversion(format));
    const std::string_view literal = format.substr(0, format.find('%'));
    format.remove_prefix(literal.size());
    return input_.match(std::string(literal));
  }

  ScanConversion take_conversion(std::string_view& format) {
    const std::string_view start = format;
    ScanConversion conversion;
    format.remove_prefix(1);
    take_position(format, arguments_);
    conversion.is_discarded = take(format, '*');
    if (const int width = take_number(format).value_or(0); width != 0)
      conversion.width = std::to_string(width);
    conversion.allocates = take(format, 'm');
    conversion.length = take_length(format);

    // A `]` that comes first in a set belongs to it.
    const std::size_t last = format.starts_with('[') ? format.find(']', format.starts_with("[^") ? 3 : 2) : 0;
    if (last >= format.size()) fail_conversion(start);
    conversion.specifier = format.substr(0, last + 1);
    format.remove_prefix(last + 1);
    conversion.text = start.substr(0, start.size() - format.size());
    return conversion;
  }

  bool convert(const ScanConversion& conversion) {
    const Length& length = conversion.length;
    switch (conversion.specifier.front()) {
      case 'd':
      case 'i':
      case 'o':
      case 'u':
      case 'x':
      case 'X': return scan_number<long>(conversion, "l", length.integer_bytes);
      case 'p': return scan_number<void*>(conversion, "");
      case 'a':
      case 'A':
      case 'e':
      case 'E':
      case 'f':
      case 'F':
      case 'g':
      case 'G':
        if (length.is_long_double) return scan_number<long double>(conversion, "L");
        return length.is_long ? scan_number<double>(conversion, "l") : scan_number<float>(conversion, "");
      case 'c':
      case 's':
      case '[': return scan_text(conversion);
      case 'n':
        if (conversion.is_discarded) return true;
        store_integer(call_, arguments_.pointer(conversion.text), input_.consumed(), length.integer_bytes);
        return true;
      case '%': return input_.match("%%");
      default: fail_conversion(conversion.text);
    }
  }

  /// A narrower integer takes the low `bytes` of a long.
  template <typename Number>
  bool scan_number(const ScanConversion& conversion, std::string_view length,
                   std::size_t bytes = sizeof(Number)) {
    Number value{};
    if (!input_.match(fmt::format("%{}{}{}", conversion.width, length, conversion.specifier), &value))
      return false;
    if (!conversion.is_discarded)
      store_bytes(call_, next_target(conversion), {reinterpret_cast<char*>(&value), bytes});
    return true;
  }

  bool scan_text(const ScanConversion& conversion) {
    const bool is_terminated = conversion.specifier != "c";
    const std::size_t start = input_.consumed();
    char* found = nullptr;
    const bool matches = input_.match(fmt::format("%{}m{}", conversion.width, conversion.specifier), &found);
    const std::unique_ptr<char, void (*)(void*)> owner(found, std::free);
    if (!matches || conversion.is_discarded) return matches;

    const std::string_view text(found, is_terminated ? std::strlen(found) : input_.consumed() - start);
    std::string bytes(text);
    if (conversion.length.is_long) {
      const std::wstring wide = utf8::widen(text);
      bytes.assign(reinterpret_cast<const char*>(wide.data()), wide.size() * sizeof(wchar_t));
    }
    if (is_terminated) bytes.append(conversion.length.is_long ? sizeof(wchar_t) : 1, '\0');

    if (conversion.allocates) {
      store_pointer(call_, next_target(conversion), duplicate(call_, bytes));
    } else {
      store_bytes(call_, next_target(conversion), bytes);
    }
    return true;
  }

  Pointer next_target(const ScanConversion& conversion) {
    ++assigned_;
    return arguments_.pointer(conversion.text);
  }

  [[noreturn]] void fail_conversion(std::string_view text) const {
    throw Fault(Kind::format, call_.site->where,
                "'{}' is no conversion that '{}' knows; it takes a width, but no precision or flags", text,
                call_.site->name);
  }

  const Call& call_;
  Input input_;
  FormatArguments arguments_;
  int assigned_ = 0;
};

int scan_stream(const Call& call, Pointer handle, std::string_view format, const FormatArguments& arguments) {
  return Scanner(call, Input(stream_of(call, handle)), arguments).scan(format);
}

int scan_string(const Call& call, std::string text, std::string_view format,
                const FormatArguments& arguments) {
  return Scanner(call, Input(std::move(text)), arguments).scan(format);
}

std::string narrowed(const Call& call, Pointer wide) { return utf8::narrow(wide_string_at(call, wide)); }

}  // namespace

void add_scan(Table& table) {
  table.host("int scanf(const char*, ...);", [](Call& call, Pointer format) {
    return scan_stream(call, standard_input, copy_of_string(call, format), {call, 1});
  });
  table.host("int fscanf(FILE*, const char*, ...);", [](Call& call, Pointer handle, Pointer format) {
    return scan_stream(call, handle, copy_of_string(call, format), {call, 2});
  });
  table.host("int sscanf(const char*, const char*, ...);", [](Call& call, Pointer text, Pointer format) {
    return scan_string(call, copy_of_string(call, text), copy_of_string(call, format), {call, 2});
  });
  table.host("int vscanf(const char*, va_list);", [](Call& call, Pointer format, Pointer list) {
    return scan_stream(call, standard_input, copy_of_string(call, format), {call, list});
  });
  table.host("int vfscanf(FILE*, const char*, va_list);",
             [](Call& call, Pointer handle, Pointer format, Pointer list) {
               return scan_stream(call, handle, copy_of_string(call, format), {call, list});
             });
  table.host("int vsscanf(const char*, const char*, va_list);", [](Call& call, Pointer text, Pointer format,
                                                                   Pointer list) {
    return scan_string(call, copy_of_string(call, text), copy_of_string(call, format), {call, list});
  });

  table.host("int wscanf(const wchar_t*, ...);", [](Call& call, Pointer format) {
    return scan_stream(call, standard_input, narrowed(call, format), {call, 1});
  });
  table.host("int fwscanf(FILE*, const wchar_t*, ...);", [](Call& call, Pointer handle, Pointer format) {
    return scan_stream(call, handle, narrowed(call, format), {call, 2});
  });
  table.host("int swscanf(const wchar_t*, const wchar_t*, ...);",
             [](Call& call, Pointer text, Pointer format) {
               return scan_string(call, narrowed(call, text), narrowed(call, format), {call, 2});
             });
  table.borrow_pointers("scanf fscanf sscanf");
}

}  // namespace accsh::stdlib

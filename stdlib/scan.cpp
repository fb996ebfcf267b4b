// The scanf family. A plain conversion that succeeds is made here. The system's scanf makes each other one
// into memory of ours. Either result is then stored with a check.
#include <algorithm>
#include <bitset>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "stdlib/allocation.hpp"
#include "stdlib/format.hpp"
#include "stdlib/numerals.hpp"
#include "stdlib/stream_use.hpp"
#include "stdlib/utf8.hpp"

namespace accsh::stdlib {
namespace {

/// A file or a string, and how much of it has been read.
class Input {
 public:
  explicit Input(Reader& reader) : reader_(&reader) {}
  explicit Input(std::string_view text) : text_(text) {}

  /// What can be seen of the rest without waiting.
  [[nodiscard]] std::string_view ahead() const {
    return reader_ != nullptr ? reader_->buffered() : text_.substr(consumed_);
  }

  /// Takes the start of `ahead` as a whole field, unless that might go on beyond it.
  bool take_field(std::size_t length) {
    if (reader_ != nullptr) {
      if (length >= ahead().size()) return false;
      reader_->skip(length);
    }
    consumed_ += length;
    return true;
  }

  /// Whether the input matches `directive`, which has one conversion if there is a target.
  template <typename... Target>
  bool match(std::string directive, Target*... target) {
    directive += "%n";
    int count = -1;
    if (reader_ == nullptr && copy_.empty()) copy_ = text_;
    const int result = reader_ != nullptr
                           ? std::fscanf(reader_->file(), directive.c_str(), target..., &count)
                           : std::sscanf(&copy_[consumed_], directive.c_str(), target..., &count);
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
  Reader* reader_ = nullptr;
  std::string_view text_;
  std::string copy_;  ///< Of `text_`, for the system.
  std::size_t consumed_ = 0;
  bool has_ended_ = false;
};

struct ScanConversion {
  std::string_view text;  ///< All of it, as written.
  bool is_discarded = false;
  bool allocates = false;  ///< `%ms`
  int width = 0;           ///< Zero: none.
  Length length;
  std::string_view specifier;  ///< A letter, or a set in brackets.

  /// As much of `input` as it may take.
  [[nodiscard]] std::string_view limit(std::string_view input) const {
    return width == 0 ? input : input.substr(0, static_cast<std::size_t>(width));
  }

  /// For the system, with `modifier` in the place of its own.
  [[nodiscard]] std::string directive(std::string_view modifier) const {
    return fmt::format("%{}{}{}", width == 0 ? "" : std::to_string(width), modifier, specifier);
  }
};

/// The letters that `%[...]` takes.
std::bitset<256> letters_of(std::string_view set) {
  set = set.substr(1, set.size() - 2);
  const bool is_inverse = take(set, '^');
  const auto code = [&](std::size_t index) { return static_cast<unsigned char>(set[index]); };
  std::bitset<256> letters;
  for (std::size_t index = 0; index < set.size(); ++index) {
    const bool is_range =
        set[index] == '-' && index != 0 && index + 1 < set.size() && code(index - 1) <= code(index + 1);
    if (is_range) {
      for (unsigned each = code(index - 1); each < code(index + 1); ++each) letters.set(each);
    } else {
      letters.set(code(index));
    }
  }
  return is_inverse ? ~letters : letters;
}

/// The length of the field of `%c`, `%s` or `%[` at the start of `input`; or 0.
std::size_t field_length(const ScanConversion& conversion, std::string_view input) {
  if (conversion.specifier == "c") return conversion.width <= 1 && !input.empty() ? 1 : 0;
  input = conversion.limit(input);
  if (conversion.specifier == "s")
    return static_cast<std::size_t>(std::ranges::find_if(input, is_blank) - input.begin());
  const std::bitset<256> letters = letters_of(conversion.specifier);
  const auto is_taken = [&](char letter) { return letters[static_cast<unsigned char>(letter)]; };
  return static_cast<std::size_t>(std::ranges::find_if_not(input, is_taken) - input.begin());
}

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
    return take_literal(literal) || input_.match(std::string(literal));
  }

  bool take_literal(std::string_view literal) {
    const std::string_view ahead = input_.ahead();
    std::string_view rest = ahead;
    for (const char letter : literal) {
      if (is_blank(letter)) {
        rest.remove_prefix(count_blanks(rest));
      } else if (!take(rest, letter)) {
        return false;
      }
    }
    return input_.take_field(ahead.size() - rest.size());
  }

  ScanConversion take_conversion(std::string_view& format) {
    const std::string_view start = format;
    ScanConversion conversion;
    format.remove_prefix(1);
    take_position(format, arguments_);
    conversion.is_discarded = take(format, '*');
    conversion.width = take_number(format).value_or(0);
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
    if (!take_plain(conversion, value) && !input_.match(conversion.directive(length), &value)) return false;
    if (!conversion.is_discarded)
      store_bytes(call_, next_target(conversion), {reinterpret_cast<char*>(&value), bytes});
    return true;
  }

  template <typename Number>
  bool take_plain(const ScanConversion& conversion, Number& value) {
    if constexpr (std::is_pointer_v<Number>) {
      return false;
    } else {
      if (std::integral<Number> && conversion.specifier != "d" && conversion.specifier != "u") return false;
      const std::string_view ahead = input_.ahead();
      const std::size_t blanks = count_blanks(ahead);
      const std::size_t length = read_plain(conversion.limit(ahead.substr(blanks)), value);
      return length != 0 && input_.take_field(blanks + length);
    }
  }

  bool scan_text(const ScanConversion& conversion) {
    const std::string_view ahead = input_.ahead();
    const std::size_t blanks = conversion.specifier == "s" ? count_blanks(ahead) : 0;
    const std::size_t length = field_length(conversion, ahead.substr(blanks));
    if (length != 0 && input_.take_field(blanks + length)) {
      store_text(conversion, ahead.substr(blanks, length));
      return true;
    }

    const std::size_t start = input_.consumed();
    char* found = nullptr;
    const bool matches = input_.match(conversion.directive("m"), &found);
    const std::unique_ptr<char, void (*)(void*)> owner(found, std::free);
    if (matches)
      store_text(conversion,
                 {found, conversion.specifier == "c" ? input_.consumed() - start : std::strlen(found)});
    return matches;
  }

  void store_text(const ScanConversion& conversion, std::string_view text) {
    if (conversion.is_discarded) return;
    const bool is_terminated = conversion.specifier != "c";
    if (is_terminated && !conversion.length.is_long && !conversion.allocates)
      return store_string(call_, next_target(conversion), text);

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
  Reader reader(call, handle);
  return Scanner(call, Input(reader), arguments).scan(format);
}

int scan_string(const Call& call, std::string_view text, std::string_view format,
                const FormatArguments& arguments) {
  return Scanner(call, Input(text), arguments).scan(format);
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
    return scan_string(call, string_at(call, text), copy_of_string(call, format), {call, 2});
  });
  table.host("int vscanf(const char*, va_list);", [](Call& call, Pointer format, Pointer list) {
    return scan_stream(call, standard_input, copy_of_string(call, format), {call, list});
  });
  table.host("int vfscanf(FILE*, const char*, va_list);",
             [](Call& call, Pointer handle, Pointer format, Pointer list) {
               return scan_stream(call, handle, copy_of_string(call, format), {call, list});
             });
  table.host("int vsscanf(const char*, const char*, va_list);",
             [](Call& call, Pointer text, Pointer format, Pointer list) {
               return scan_string(call, string_at(call, text), copy_of_string(call, format), {call, list});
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

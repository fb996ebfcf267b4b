// Integer arithmetic of <stdlib.h> and <inttypes.h>, and numbers read from strings.
#include <cctype>
#include <cstdlib>

#include "stdlib/checked.hpp"
#include "stdlib/numerals.hpp"

namespace accsh::stdlib {
namespace {

/// A copy of as much of a string as could be a number, so that reading a long text takes linear time.
template <typename Char>
std::string numeral_at(const Call& call, Pointer string) {
  constexpr std::string_view blanks = " \t\n\v\f\r";
  constexpr std::string_view marks = "+-._()";
  std::string text;
  for (bool is_leading = true;;) {
    const auto code = load<Char>(call, string + text.size() * sizeof(Char));
    if (code <= 0 || code >= 127) return text;
    const auto letter = static_cast<char>(code);
    is_leading = is_leading && blanks.find(letter) != std::string_view::npos;
    if (!is_leading && std::isalnum(letter) == 0 && marks.find(letter) == std::string_view::npos) return text;
    text += letter;
  }
}

/// Runs one of the system's `strto...` functions on a string of `Char`.
template <typename Char, typename Number, typename... Base>
Number convert(const Call& call, Number (*function)(const char*, char**, Base...), Pointer string,
               Pointer end_cell, Base... base) {
  // `--check` is to see each byte that is read.
  if (std::same_as<Char, char> && ((base == 10) && ...) && monitor_of(call) == nullptr) {
    const std::string_view rest = rest_of(string);
    const std::size_t blanks = count_blanks(rest);
    Number plain{};
    const std::size_t length = read_plain(rest.substr(blanks), plain);
    if (length != 0 && blanks + length < rest.size()) {
      if (!is_null(end_cell)) store_pointer(call, end_cell, string + (blanks + length));
      return plain;
    }
  }
  std::string text = numeral_at<Char>(call, string);
  char* end = text.data();
  errno = 0;
  const Number number = function(text.c_str(), &end, base...);
  if (errno != 0) set_errno(call, errno);
  const auto used = static_cast<std::size_t>(end - text.data());
  if (!is_null(end_cell)) store_pointer(call, end_cell, string + used * sizeof(Char));
  return number;
}

void add_narrow_numbers(Table& table) {
  table.host("long strtol(const char*, char**, int);", [](Call& call, Pointer string, Pointer end, int base) {
    return convert<char>(call, std::strtol, string, end, base);
  });
  table.host("unsigned long strtoul(const char*, char**, int);",
             [](Call& call, Pointer string, Pointer end, int base) {
               return convert<char>(call, std::strtoul, string, end, base);
             });
  table.host("float strtof(const char*, char**);", [](Call& call, Pointer string, Pointer end) {
    return convert<char>(call, std::strtof, string, end);
  });
  table.host("double strtod(const char*, char**);", [](Call& call, Pointer string, Pointer end) {
    return convert<char>(call, std::strtod, string, end);
  });
  table.host("long double strtold(const char*, char**);", [](Call& call, Pointer string, Pointer end) {
    return convert<char>(call, std::strtold, string, end);
  });

  table.define("long long strtoll(const char* s, char** end, int base) { return strtol(s, end, base); }");
  table.define(
      "unsigned long long strtoull(const char* s, char** end, int base) { return strtoul(s, end, base); }");
  table.define("intmax_t strtoimax(const char* s, char** end, int base) { return strtol(s, end, base); }");
  table.define("uintmax_t strtoumax(const char* s, char** end, int base) { return strtoul(s, end, base); }");
  table.define("int atoi(const char* s) { return strtol(s, NULL, 10); }");
  table.define("long atol(const char* s) { return strtol(s, NULL, 10); }");
  table.define("long long atoll(const char* s) { return strtol(s, NULL, 10); }");
  table.define("double atof(const char* s) { return strtod(s, NULL); }");
}

void add_wide_numbers(Table& table) {
  table.host("long wcstol(const wchar_t*, wchar_t**, int);",
             [](Call& call, Pointer string, Pointer end, int base) {
               return convert<wchar_t>(call, std::strtol, string, end, base);
             });
  table.host("unsigned long wcstoul(const wchar_t*, wchar_t**, int);",
             [](Call& call, Pointer string, Pointer end, int base) {
               return convert<wchar_t>(call, std::strtoul, string, end, base);
             });
  table.host("float wcstof(const wchar_t*, wchar_t**);", [](Call& call, Pointer string, Pointer end) {
    return convert<wchar_t>(call, std::strtof, string, end);
  });
  table.host("double wcstod(const wchar_t*, wchar_t**);", [](Call& call, Pointer string, Pointer end) {
    return convert<wchar_t>(call, std::strtod, string, end);
  });
  table.host("long double wcstold(const wchar_t*, wchar_t**);", [](Call& call, Pointer string, Pointer end) {
    return convert<wchar_t>(call, std::strtold, string, end);
  });
  table.define(
      "long long wcstoll(const wchar_t* s, wchar_t** end, int base) { return wcstol(s, end, base); }");
  table.define(
      "unsigned long long wcstoull(const wchar_t* s, wchar_t** end, int base) { return wcstoul(s, end, "
      "base); }");
}

void add_arithmetic(Table& table) {
  table.define("int abs(int x) { return x < 0 ? -x : x; }");
  table.define("long labs(long x) { return x < 0 ? -x : x; }");
  table.define("long long llabs(long long x) { return x < 0 ? -x : x; }");
  table.define("intmax_t imaxabs(intmax_t x) { return x < 0 ? -x : x; }");
  table.define("typedef struct { int quot, rem; } div_t;");
  table.define("typedef struct { long quot, rem; } ldiv_t;");
  table.define("typedef struct { long long quot, rem; } lldiv_t;");
  table.define("typedef struct { intmax_t quot, rem; } imaxdiv_t;");
  table.define("div_t div(int x, int y) { return (div_t){x / y, x % y}; }");
  table.define("ldiv_t ldiv(long x, long y) { return (ldiv_t){x / y, x % y}; }");
  table.define("lldiv_t lldiv(long long x, long long y) { return (lldiv_t){x / y, x % y}; }");
  table.define("imaxdiv_t imaxdiv(intmax_t x, intmax_t y) { return (imaxdiv_t){x / y, x % y}; }");
}

}  // namespace

void add_numbers(Table& table) {
  add_narrow_numbers(table);
  add_wide_numbers(table);
  add_arithmetic(table);
}

}  // namespace accsh::stdlib

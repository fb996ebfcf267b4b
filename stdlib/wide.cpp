// <wchar.h>, and the multibyte conversions of <stdlib.h>.
#include <cstdio>
#include <cwchar>

#include "stdlib/checked.hpp"
#include "stdlib/stream_use.hpp"
#include "stdlib/utf8.hpp"

namespace accsh::stdlib {
namespace {

void add_arrays(Table& table) {
  table.define(
      "wchar_t* wmemcpy(wchar_t* to, const wchar_t* from, size_t n) { return memcpy(to, from, n * sizeof "
      "*to); }");
  table.define(
      "wchar_t* wmemmove(wchar_t* to, const wchar_t* from, size_t n) { return memmove(to, from, n * sizeof "
      "*to); }");
  table.define("wchar_t* wmemset(wchar_t* to, wchar_t c, size_t n) { while (n) to[--n] = c; return to; }");
  table.define(R"(int wmemcmp(const wchar_t* first, const wchar_t* second, size_t n) {
    for (size_t i = 0; i < n; i++)
      if (first[i] != second[i]) return first[i] < second[i] ? -1 : 1;
    return 0;
  })");
  table.define(R"(wchar_t* wmemchr(const wchar_t* string, wchar_t c, size_t n) {
    for (size_t i = 0; i < n; i++)
      if (string[i] == c) return (wchar_t*)string + i;
    return NULL;
  })");
}

void add_wide_copies(Table& table) {
  table.define(R"(size_t wcsnlen(const wchar_t* string, size_t most) {
    size_t n = 0;
    while (n < most && string[n]) n++;
    return n;
  })");
  table.define("size_t wcslen(const wchar_t* string) { return wcsnlen(string, SIZE_MAX); }");
  table.define(
      "wchar_t* wcscpy(wchar_t* to, const wchar_t* from) { return wmemcpy(to, from, wcslen(from) + 1); }");
  table.define(R"(wchar_t* wcsncpy(wchar_t* to, const wchar_t* from, size_t size) {
    return wmemcpy(wmemset(to, 0, size), from, wcsnlen(from, size));
  })");
  table.define(R"(wchar_t* wcsncat(wchar_t* to, const wchar_t* from, size_t most) {
    size_t n = wcsnlen(from, most);
    wmemcpy(to + wcslen(to), from, n)[n] = 0;
    return to;
  })");
  table.define("wchar_t* wcscat(wchar_t* to, const wchar_t* from) { return wcsncat(to, from, SIZE_MAX); }");
  table.define(R"(wchar_t* wcsdup(const wchar_t* from) {
    wchar_t* to = calloc(wcslen(from) + 1, sizeof *to);
    return to ? wcscpy(to, from) : NULL;
  })");
}

void add_wide_searches(Table& table) {
  table.define(R"(int wcsncmp(const wchar_t* first, const wchar_t* second, size_t most) {
    size_t n = wcsnlen(first, most);
    return wmemcmp(first, second, n < most ? n + 1 : n);
  })");
  table.define("int wcscmp(const wchar_t* a, const wchar_t* b) { return wcsncmp(a, b, SIZE_MAX); }");
  table.define("int wcscoll(const wchar_t* a, const wchar_t* b) { return wcscmp(a, b); }");
  table.define(
      "wchar_t* wcschr(const wchar_t* string, wchar_t c) { return wmemchr(string, c, wcslen(string) + 1); }");
  table.define(R"(wchar_t* wcsrchr(const wchar_t* string, wchar_t c) {
    for (size_t i = wcslen(string) + 1; i--;)
      if (string[i] == c) return (wchar_t*)string + i;
    return NULL;
  })");
  table.define(R"(wchar_t* wcsstr(const wchar_t* string, const wchar_t* part) {
    for (size_t n = wcslen(part); wcsncmp(string, part, n); string++)
      if (!*string) return NULL;
    return (wchar_t*)string;
  })");
  table.define(R"(size_t wcsspn(const wchar_t* string, const wchar_t* set) {
    size_t n = 0;
    while (string[n] && wcschr(set, string[n])) n++;
    return n;
  })");
  table.define(R"(size_t wcscspn(const wchar_t* string, const wchar_t* set) {
    size_t n = 0;
    while (!wcschr(set, string[n])) n++;
    return n;
  })");
  table.define(R"(wchar_t* wcspbrk(const wchar_t* string, const wchar_t* set) {
    string += wcscspn(string, set);
    return *string ? (wchar_t*)string : NULL;
  })");
  table.define(R"(wchar_t* wcstok(wchar_t* string, const wchar_t* set, wchar_t** rest) {
    if (!string && !(string = *rest)) return NULL;
    string += wcsspn(string, set);
    if ((*rest = wcspbrk(string, set))) *(*rest)++ = 0;
    return *string ? string : NULL;
  })");
}

void add_conversions(Table& table) {
  table.host("int mbtowc(wchar_t*, const char*, size_t);",
             [](Call& call, Pointer to, Pointer from, std::size_t most) {
               if (is_null(from) || most == 0) return 0;
               const std::size_t bytes = std::min(most, utf8::sequence_length(load<char>(call, from)));
               const std::string_view text = string_at(call, from, bytes);
               const auto decoded = bytes == 1 && text.empty() ? utf8::Decoded{0, 0} : utf8::decode(text);
               if (!decoded) return failure(call, EILSEQ);
               if (!is_null(to)) store(call, to, decoded->letter);
               return static_cast<int>(decoded->bytes);
             });
  table.host("int wctomb(char*, wchar_t);", [](Call& call, Pointer to, int letter) {
    if (is_null(to)) return 0;
    const std::string bytes = utf8::narrow(std::wstring(1, letter));
    store_bytes(call, to, bytes);
    return static_cast<int>(bytes.size());
  });
  table.host("size_t mbstowcs(wchar_t*, const char*, size_t);",
             [](Call& call, Pointer to, Pointer from, std::size_t size) {
               const std::string_view text = string_at(call, from);
               const std::wstring wide = utf8::widen(text);
               if (utf8::narrow(wide) != text) return static_cast<std::size_t>(failure(call, EILSEQ));
               if (is_null(to)) return wide.size();
               const std::size_t bytes = std::min(size, wide.size() + 1) * sizeof(wchar_t);
               store_bytes(call, to, {reinterpret_cast<const char*>(wide.c_str()), bytes});
               return std::min(size, wide.size());
             });
  table.define(R"(size_t wcstombs(char* to, const wchar_t* from, size_t size) {
    char bytes[4];
    for (size_t done = 0, n;; done += n, from++) {
      n = wctomb(bytes, *from);
      if (to && n > size - done) return done;
      if (to) memcpy(to + done, bytes, n);
      if (!*from) return done;
    }
  })");
  table.define("typedef struct { int __unused[2]; } mbstate_t;");
  table.define("int mblen(const char* from, size_t most) { return mbtowc(NULL, from, most); }");
  table.define("int mbsinit(const mbstate_t* state) { return 1; }");
  table.define(
      "size_t mbrlen(const char* from, size_t most, mbstate_t* state) { return mblen(from, most); }");
  table.define(
      "size_t mbrtowc(wchar_t* to, const char* from, size_t n, mbstate_t* state) { return mbtowc(to, from, "
      "n); }");
  table.define("size_t wcrtomb(char* to, wchar_t c, mbstate_t* state) { return to ? wctomb(to, c) : 1; }");
  table.define("wint_t btowc(int c) { return isascii(c) ? c : WEOF; }");
  table.define("int wctob(wint_t c) { return isascii(c) ? (int)c : EOF; }");
}

void add_streams(Table& table) {
  table.host("wint_t fgetwc(FILE*);", [](Call& call, Pointer handle) -> unsigned {
    Reader reader(call, handle);
    std::string bytes;
    do {
      const int byte = reader.get();
      if (byte == EOF) return WEOF;
      bytes += static_cast<char>(byte);
    } while (bytes.size() < utf8::sequence_length(bytes.front()));
    const auto decoded = utf8::decode(bytes);
    return static_cast<unsigned>(decoded ? decoded->letter : failure(call, EILSEQ));
  });
  table.define("wint_t getwc(FILE* file) { return fgetwc(file); }");
  table.define("wint_t getwchar(void) { return fgetwc(stdin); }");
  table.define(R"(wint_t ungetwc(wint_t c, FILE* file) {
    char bytes[4];
    for (int n = c == WEOF ? 0 : wctomb(bytes, c); n--;) ungetc((unsigned char)bytes[n], file);
    return c;
  })");
  table.define(R"(wchar_t* fgetws(wchar_t* line, int size, FILE* file) {
    int n = 0;
    for (wint_t c = 0; n + 1 < size && c != 10 && (c = fgetwc(file)) != WEOF;) line[n++] = c;
    if (n == 0) return NULL;
    line[n] = 0;
    return line;
  })");
  table.define(R"(wint_t fputwc(wchar_t c, FILE* file) { return fprintf(file, "%lc", c) < 0 ? WEOF : c; })");
  table.define("wint_t putwc(wchar_t c, FILE* file) { return fputwc(c, file); }");
  table.define("wint_t putwchar(wchar_t c) { return fputwc(c, stdout); }");
  table.define(
      R"(int fputws(const wchar_t* text, FILE* file) { return fprintf(file, "%ls", text) < 0 ? EOF : 1; })");
  table.define("int fwide(FILE* file, int mode) { return mode; }");
}

}  // namespace

void add_wide(Table& table) {
  table.header("wchar.h", "#include <stddef.h>\n#define WEOF 0xffffffffU\n");
  table.define("typedef unsigned wint_t;");
  add_arrays(table);
  add_wide_copies(table);
  add_wide_searches(table);
  add_conversions(table);
  add_streams(table);
}

}  // namespace accsh::stdlib

// <ctype.h>, <wctype.h> and <locale.h>. Characters are those of the "C" locale.
#include "stdlib/table.hpp"

namespace accsh::stdlib {
namespace {

/// A test gives the same number for true as it does with gcc and glibc.
void add_narrow(Table& table) {
  table.header("ctype.h", "");
  table.define("int isupper(int c) { return c >= 'A' && c <= 'Z' ? 0x100 : 0; }");
  table.define("int islower(int c) { return c >= 'a' && c <= 'z' ? 0x200 : 0; }");
  table.define("int isalpha(int c) { return (c | 32) >= 'a' && (c | 32) <= 'z' ? 0x400 : 0; }");
  table.define("int isdigit(int c) { return c >= '0' && c <= '9' ? 0x800 : 0; }");
  table.define(
      "int isxdigit(int c) { return isdigit(c) || ((c | 32) >= 'a' && (c | 32) <= 'f') ? 0x1000 : 0; }");
  table.define("int isspace(int c) { return c == ' ' || (c >= 9 && c <= 13) ? 0x2000 : 0; }");
  table.define("int isprint(int c) { return c >= ' ' && c < 127 ? 0x4000 : 0; }");
  table.define("int isgraph(int c) { return c > ' ' && c < 127 ? 0x8000 : 0; }");
  table.define("int isblank(int c) { return c == ' ' || c == 9; }");
  table.define("int iscntrl(int c) { return (c >= 0 && c < ' ') || c == 127 ? 2 : 0; }");
  table.define("int ispunct(int c) { return isgraph(c) && !isalnum(c) ? 4 : 0; }");
  table.define("int isalnum(int c) { return isalpha(c) || isdigit(c) ? 8 : 0; }");
  table.define("int isascii(int c) { return c >= 0 && c < 128; }");
  table.define("int toascii(int c) { return c & 127; }");
  table.define("int tolower(int c) { return c >= 'A' && c <= 'Z' ? c + 32 : c; }");
  table.define("int toupper(int c) { return c >= 'a' && c <= 'z' ? c - 32 : c; }");
}

void add_wide_forms(Table& table) {
  table.header("wctype.h", "#include <wchar.h>\n");
  table.define("int iswupper(wint_t c) { return isupper(c); }");
  table.define("int iswlower(wint_t c) { return islower(c); }");
  table.define("int iswalpha(wint_t c) { return isalpha(c); }");
  table.define("int iswdigit(wint_t c) { return isdigit(c); }");
  table.define("int iswxdigit(wint_t c) { return isxdigit(c); }");
  table.define("int iswspace(wint_t c) { return isspace(c); }");
  table.define("int iswprint(wint_t c) { return isprint(c); }");
  table.define("int iswgraph(wint_t c) { return isgraph(c); }");
  table.define("int iswblank(wint_t c) { return isblank(c); }");
  table.define("int iswcntrl(wint_t c) { return iscntrl(c); }");
  table.define("int iswpunct(wint_t c) { return ispunct(c); }");
  table.define("int iswalnum(wint_t c) { return isalnum(c); }");
  table.define("wint_t towlower(wint_t c) { return tolower(c); }");
  table.define("wint_t towupper(wint_t c) { return toupper(c); }");
}

void add_locale(Table& table) {
  table.header("locale.h", R"(
#include <stddef.h>
#define LC_CTYPE 0
#define LC_NUMERIC 1
#define LC_TIME 2
#define LC_COLLATE 3
#define LC_MONETARY 4
#define LC_MESSAGES 5
#define LC_ALL 6
)");
  table.define(R"(char* setlocale(int category, const char* name) {
    if (!name || !*name || !strcmp(name, "C") || !strcmp(name, "POSIX")) return "C";
    return strcmp(name, "C.UTF-8") ? NULL : "C.UTF-8";
  })");
  table.text("struct lconv", R"(struct lconv {
    char *decimal_point, *thousands_sep, *grouping, *int_curr_symbol, *currency_symbol, *mon_decimal_point,
        *mon_thousands_sep, *mon_grouping, *positive_sign, *negative_sign;
    char int_frac_digits, frac_digits, p_cs_precedes, p_sep_by_space, n_cs_precedes, n_sep_by_space, p_sign_posn, n_sign_posn;
  };)");
  table.define(R"(struct lconv* localeconv(void) {
    static struct lconv plain = {".", "", "", "", "", "", "", "", "", "", 127, 127, 127, 127, 127, 127, 127, 127};
    return &plain;
  })");
}

}  // namespace

void add_characters(Table& table) {
  add_narrow(table);
  add_wide_forms(table);
  add_locale(table);
}

}  // namespace accsh::stdlib

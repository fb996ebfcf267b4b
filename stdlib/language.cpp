// The headers that describe the language itself: limits, integer types, `...`, and what accsh refuses.
#include "stdlib/table.hpp"

namespace accsh::stdlib {
namespace {

void add_definitions(Table& table) {
  table.header("stddef.h", R"(
#define NULL ((void*)0)
#define offsetof(type, member) __builtin_offsetof(type, member)
)");
  table.define("typedef unsigned long size_t;");
  table.define("typedef long ptrdiff_t;");
  table.define("typedef int wchar_t;");
  table.define("typedef struct { long long __integer; long double __real; } max_align_t;");

  table.header("stdarg.h", R"(
#define va_start(list, ...) __builtin_va_start(list, 0)
#define va_arg(list, type) __builtin_va_arg(list, type)
#define va_end(list) __builtin_va_end(list)
#define va_copy(to, from) __builtin_va_copy(to, from)
)");
  table.define("typedef __builtin_va_list va_list;");
  table.define("typedef __builtin_va_list __gnuc_va_list;");

  table.header("stdbool.h", R"(
#define bool _Bool
#define true 1
#define false 0
#define __bool_true_false_are_defined 1
)");
  table.header("stdalign.h", R"(
#define alignas _Alignas
#define alignof _Alignof
#define __alignas_is_defined 1
#define __alignof_is_defined 1
)");
  table.strict_header("stdnoreturn.h", "#define noreturn _Noreturn\n");
  table.strict_header("iso646.h", R"(
#define and &&
#define and_eq &=
#define bitand &
#define bitor |
#define compl ~
#define not !
#define not_eq !=
#define or ||
#define or_eq |=
#define xor ^
#define xor_eq ^=
)");
  table.header("uchar.h", "#include <stddef.h>\n");
  table.define("typedef unsigned short char16_t;");
  table.define("typedef unsigned char32_t;");
}

void add_limits(Table& table) {
  table.header("limits.h", R"(
#define CHAR_BIT 8
#define SCHAR_MIN (-128)
#define SCHAR_MAX 127
#define UCHAR_MAX 255
#define CHAR_MIN (-128)
#define CHAR_MAX 127
#define MB_LEN_MAX 16
#define SHRT_MIN (-32768)
#define SHRT_MAX 32767
#define USHRT_MAX 65535
#define INT_MIN (-2147483647 - 1)
#define INT_MAX 2147483647
#define UINT_MAX 4294967295U
#define LONG_MIN (-9223372036854775807L - 1)
#define LONG_MAX 9223372036854775807L
#define ULONG_MAX 18446744073709551615UL
#define LLONG_MIN (-9223372036854775807LL - 1)
#define LLONG_MAX 9223372036854775807LL
#define ULLONG_MAX 18446744073709551615ULL
#define SSIZE_MAX 9223372036854775807L
#define PATH_MAX 4096
#define NAME_MAX 255
#define LINE_MAX 2048
#define HOST_NAME_MAX 64
)");
  table.header("float.h", R"(
#define FLT_RADIX 2
#define FLT_ROUNDS 1
#define FLT_EVAL_METHOD 0
#define DECIMAL_DIG 21
#define FLT_MANT_DIG 24
#define FLT_DIG 6
#define FLT_DECIMAL_DIG 9
#define FLT_MIN_EXP (-125)
#define FLT_MIN_10_EXP (-37)
#define FLT_MAX_EXP 128
#define FLT_MAX_10_EXP 38
#define FLT_MAX 0x1.fffffep+127F
#define FLT_MIN 0x1p-126F
#define FLT_TRUE_MIN 0x1p-149F
#define FLT_EPSILON 0x1p-23F
#define FLT_HAS_SUBNORM 1
#define DBL_MANT_DIG 53
#define DBL_DIG 15
#define DBL_DECIMAL_DIG 17
#define DBL_MIN_EXP (-1021)
#define DBL_MIN_10_EXP (-307)
#define DBL_MAX_EXP 1024
#define DBL_MAX_10_EXP 308
#define DBL_MAX 0x1.fffffffffffffp+1023
#define DBL_MIN 0x1p-1022
#define DBL_TRUE_MIN 0x1p-1074
#define DBL_EPSILON 0x1p-52
#define DBL_HAS_SUBNORM 1
#define LDBL_MANT_DIG 64
#define LDBL_DIG 18
#define LDBL_DECIMAL_DIG 21
#define LDBL_MIN_EXP (-16381)
#define LDBL_MIN_10_EXP (-4931)
#define LDBL_MAX_EXP 16384
#define LDBL_MAX_10_EXP 4932
#define LDBL_MAX 0x1.fffffffffffffffep+16383L
#define LDBL_MIN 0x1p-16382L
#define LDBL_TRUE_MIN 0x1p-16445L
#define LDBL_EPSILON 0x1p-63L
#define LDBL_HAS_SUBNORM 1
)");
  table.strict_header("values.h", R"(
#include <float.h>
#include <limits.h>
#define MAXINT INT_MAX
#define MAXLONG LONG_MAX
#define MAXFLOAT FLT_MAX
#define MAXDOUBLE DBL_MAX
#define MINFLOAT FLT_MIN
#define MINDOUBLE DBL_MIN
)");
}

// The sized types of <stdint.h> come in families, so their lines are pasted together.
// clang-format off
#define SIGNED_LIMITS(family, max) \
  "#define INT" family "_MIN (-" max " - 1)\n#define INT" family "_MAX " max "\n"
#define LIMITS(family, max, unsigned_max) \
  SIGNED_LIMITS(family, max) "#define UINT" family "_MAX " unsigned_max "\n"
#define LONG_LIMITS(family) LIMITS(family, "9223372036854775807L", "18446744073709551615UL")

constexpr std::string_view stdint_lines =
    LIMITS("8", "127", "255") LIMITS("_LEAST8", "127", "255") LIMITS("_FAST8", "127", "255")
    LIMITS("16", "32767", "65535") LIMITS("_LEAST16", "32767", "65535") LONG_LIMITS("_FAST16")
    LIMITS("32", "2147483647", "4294967295U") LIMITS("_LEAST32", "2147483647", "4294967295U")
    LONG_LIMITS("_FAST32") LONG_LIMITS("64") LONG_LIMITS("_LEAST64") LONG_LIMITS("_FAST64")
    LONG_LIMITS("PTR") LONG_LIMITS("MAX") R"(
#define PTRDIFF_MIN (-9223372036854775807L - 1)
#define PTRDIFF_MAX 9223372036854775807L
#define SIZE_MAX 18446744073709551615UL
#define WCHAR_MIN (-2147483647 - 1)
#define WCHAR_MAX 2147483647
#define WINT_MIN 0U
#define WINT_MAX 4294967295U
#define INT8_C(value) value
#define INT16_C(value) value
#define INT32_C(value) value
#define INT64_C(value) value##L
#define INTMAX_C(value) value##L
#define UINT8_C(value) value
#define UINT16_C(value) value
#define UINT32_C(value) value##U
#define UINT64_C(value) value##UL
#define UINTMAX_C(value) value##UL
)";

#define FORMAT(use, letter, family, length) "#define " use letter family " \"" length letter "\"\n"
#define FORMATS_OF(use, family, length) \
  FORMAT(use, "d", family, length) FORMAT(use, "i", family, length) FORMAT(use, "o", family, length) \
  FORMAT(use, "u", family, length) FORMAT(use, "x", family, length)
#define FORMATS(family, printed, scanned) \
  FORMATS_OF("PRI", family, printed) FORMAT("PRI", "X", family, printed) FORMATS_OF("SCN", family, scanned)

constexpr std::string_view inttypes_lines = "#include <stdint.h>\n"
    FORMATS("8", "", "hh") FORMATS("LEAST8", "", "hh") FORMATS("FAST8", "", "hh")
    FORMATS("16", "", "h") FORMATS("LEAST16", "", "h") FORMATS("FAST16", "l", "l")
    FORMATS("32", "", "") FORMATS("LEAST32", "", "") FORMATS("FAST32", "l", "l")
    FORMATS("64", "l", "l") FORMATS("LEAST64", "l", "l") FORMATS("FAST64", "l", "l")
    FORMATS("PTR", "l", "l") FORMATS("MAX", "l", "l");
// clang-format on

void add_integer_types(Table& table) {
  table.header("stdint.h", stdint_lines);
  table.header("inttypes.h", inttypes_lines);
  for (const char* type : {
           "typedef signed char int8_t;",
           "typedef unsigned char uint8_t;",
           "typedef short int16_t;",
           "typedef unsigned short uint16_t;",
           "typedef int int32_t;",
           "typedef unsigned uint32_t;",
           "typedef long int64_t;",
           "typedef unsigned long uint64_t;",
           "typedef signed char int_least8_t;",
           "typedef unsigned char uint_least8_t;",
           "typedef short int_least16_t;",
           "typedef unsigned short uint_least16_t;",
           "typedef int int_least32_t;",
           "typedef unsigned uint_least32_t;",
           "typedef long int_least64_t;",
           "typedef unsigned long uint_least64_t;",
           "typedef signed char int_fast8_t;",
           "typedef unsigned char uint_fast8_t;",
           "typedef long int_fast16_t;",
           "typedef unsigned long uint_fast16_t;",
           "typedef long int_fast32_t;",
           "typedef unsigned long uint_fast32_t;",
           "typedef long int_fast64_t;",
           "typedef unsigned long uint_fast64_t;",
           "typedef long intptr_t;",
           "typedef unsigned long uintptr_t;",
           "typedef long intmax_t;",
           "typedef unsigned long uintmax_t;",
       }) {
    table.define(type);
  }
}

/// Programs include <signal.h> without using it, so only a use is an error.
void add_refusals(Table& table) {
  table.header("signal.h", "#include <stddef.h>\n");
  table.refuse(
      "signal raise kill sigaction sigemptyset sigaddset sigset_t alarm SIG_DFL SIG_IGN SIG_ERR SIGABRT "
      "SIGALRM SIGFPE SIGILL SIGINT SIGKILL SIGSEGV SIGTERM",
      "a script shares its process with a host, so it cannot handle or send signals");

  table.refuse("fork execl execlp execv execvp", "only 'system' and 'popen' can start another program");
}

}  // namespace

void add_language(Table& table) {
  add_definitions(table);
  add_limits(table);
  add_integer_types(table);
  add_refusals(table);
}

}  // namespace accsh::stdlib

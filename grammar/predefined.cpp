#include "grammar/predefined.hpp"

#include <algorithm>
#include <array>

#include "grammar/lexer.hpp"

namespace accsh::grammar {
namespace {

/// One definition a line. The types and limits are those of the x86-64 Linux ABI, under gcc's names.
constexpr std::string_view definitions = R"(__STDC__ 1
__STDC_VERSION__ 201112L
__STDC_HOSTED__ 1
__STDC_UTF_16__ 1
__STDC_UTF_32__ 1
_OPENACC 202506
_OPENMP 202111
__ACCSH__ 1
__VERSION__ "accsh"
__GNUC__ 12
__GNUC_MINOR__ 2
__GNUC_PATCHLEVEL__ 0
__GNUC_STDC_INLINE__ 1
__USER_LABEL_PREFIX__
__ELF__ 1
__ATOMIC_RELAXED 0
__ATOMIC_CONSUME 1
__ATOMIC_ACQUIRE 2
__ATOMIC_RELEASE 3
__ATOMIC_ACQ_REL 4
__ATOMIC_SEQ_CST 5
__GCC_HAVE_SYNC_COMPARE_AND_SWAP_1 1
__GCC_HAVE_SYNC_COMPARE_AND_SWAP_2 1
__GCC_HAVE_SYNC_COMPARE_AND_SWAP_4 1
__GCC_HAVE_SYNC_COMPARE_AND_SWAP_8 1
__SIZEOF_INT128__ 16
__FLT16_MANT_DIG__ 11
__FLT16_MAX__ 0x1.ffcp15F16
__FLT16_MIN__ 0x1p-14F16
__FLT16_EPSILON__ 0x1p-10F16
__FLT16_DENORM_MIN__ 0x1p-24F16
__gnu_linux__ 1
__ORDER_PDP_ENDIAN__ 3412
__FLOAT_WORD_ORDER__ __ORDER_LITTLE_ENDIAN__
__extension__
__x86_64__ 1
__x86_64 1
__amd64__ 1
__linux__ 1
__linux 1
__unix__ 1
__unix 1
__LP64__ 1
_LP64 1
__ORDER_LITTLE_ENDIAN__ 1234
__ORDER_BIG_ENDIAN__ 4321
__BYTE_ORDER__ __ORDER_LITTLE_ENDIAN__
__BIGGEST_ALIGNMENT__ 16
__CHAR16_TYPE__ short unsigned int
__CHAR32_TYPE__ unsigned int
__CHAR_BIT__ 8
__DBL_DECIMAL_DIG__ 17
__DBL_DIG__ 15
__DBL_MANT_DIG__ 53
__DBL_MAX_10_EXP__ 308
__DBL_MAX_EXP__ 1024
__DBL_MIN_10_EXP__ (-307)
__DBL_MIN_EXP__ (-1021)
__DECIMAL_DIG__ 21
__FLT_DECIMAL_DIG__ 9
__FLT_DIG__ 6
__FLT_EVAL_METHOD__ 0
__FLT_MANT_DIG__ 24
__FLT_MAX_10_EXP__ 38
__FLT_MAX_EXP__ 128
__FLT_MIN_10_EXP__ (-37)
__FLT_MIN_EXP__ (-125)
__FLT_RADIX__ 2
__INT16_MAX__ 0x7fff
__INT16_TYPE__ short int
__INT32_MAX__ 0x7fffffff
__INT32_TYPE__ int
__INT64_MAX__ 0x7fffffffffffffffL
__INT64_TYPE__ long int
__INT8_MAX__ 0x7f
__INT8_TYPE__ signed char
__INTMAX_MAX__ 0x7fffffffffffffffL
__INTMAX_TYPE__ long int
__INTPTR_MAX__ 0x7fffffffffffffffL
__INTPTR_TYPE__ long int
__INT_MAX__ 0x7fffffff
__LDBL_DECIMAL_DIG__ 21
__LDBL_DIG__ 18
__LDBL_MANT_DIG__ 64
__LDBL_MAX_10_EXP__ 4932
__LDBL_MAX_EXP__ 16384
__LDBL_MIN_10_EXP__ (-4931)
__LDBL_MIN_EXP__ (-16381)
__LONG_LONG_MAX__ 0x7fffffffffffffffLL
__LONG_MAX__ 0x7fffffffffffffffL
__PTRDIFF_MAX__ 0x7fffffffffffffffL
__PTRDIFF_TYPE__ long int
__SCHAR_MAX__ 0x7f
__SHRT_MAX__ 0x7fff
__SIZEOF_DOUBLE__ 8
__SIZEOF_FLOAT__ 4
__SIZEOF_INT__ 4
__SIZEOF_LONG_DOUBLE__ 16
__SIZEOF_LONG_LONG__ 8
__SIZEOF_LONG__ 8
__SIZEOF_POINTER__ 8
__SIZEOF_PTRDIFF_T__ 8
__SIZEOF_SHORT__ 2
__SIZEOF_SIZE_T__ 8
__SIZEOF_WCHAR_T__ 4
__SIZEOF_WINT_T__ 4
__SIZE_MAX__ 0xffffffffffffffffUL
__SIZE_TYPE__ long unsigned int
__UINT16_MAX__ 0xffff
__UINT16_TYPE__ short unsigned int
__UINT32_MAX__ 0xffffffffU
__UINT32_TYPE__ unsigned int
__UINT64_MAX__ 0xffffffffffffffffUL
__UINT64_TYPE__ long unsigned int
__UINT8_MAX__ 0xff
__UINT8_TYPE__ unsigned char
__UINTMAX_MAX__ 0xffffffffffffffffUL
__UINTMAX_TYPE__ long unsigned int
__UINTPTR_MAX__ 0xffffffffffffffffUL
__UINTPTR_TYPE__ long unsigned int
__WCHAR_MAX__ 0x7fffffff
__WCHAR_MIN__ (-__WCHAR_MAX__ - 1)
__WCHAR_TYPE__ int
__WINT_MAX__ 0xffffffffU
__WINT_MIN__ 0U
__WINT_TYPE__ unsigned int
__FLT_MAX__ 0x1.fffffep127F
__FLT_MIN__ 0x1p-126F
__FLT_EPSILON__ 0x1p-23F
__FLT_DENORM_MIN__ 0x1p-149F
__DBL_MAX__ 0x1.fffffffffffffp1023
__DBL_MIN__ 0x1p-1022
__DBL_EPSILON__ 0x1p-52
__DBL_DENORM_MIN__ 0x1p-1074
__LDBL_MAX__ 0x1.fffffffffffffffep16383L
__LDBL_MIN__ 0x1p-16382L
__LDBL_EPSILON__ 0x1p-63L
__LDBL_DENORM_MIN__ 0x1p-16445L
)";

constexpr auto computed_macros = std::to_array<std::pair<std::string_view, Macro::Form>>({
    {"__FILE__", Macro::Form::file},
    {"__LINE__", Macro::Form::line},
    {"__COUNTER__", Macro::Form::counter},
    {"__DATE__", Macro::Form::date},
    {"__TIME__", Macro::Form::time},
    {"__has_include", Macro::Form::query},
    {"__has_attribute", Macro::Form::query},
    {"__has_builtin", Macro::Form::query},
});

void define(Environment& environment, Macro definition) {
  Macro& macro = environment.macros.emplace_back(std::move(definition));
  macro.name->macro[Layer::program] = macro.name->macro[Layer::library] = &macro;
}

}  // namespace

void predefine_macros(Environment& environment) {
  const std::uint32_t file = environment.sources.add("<built-in>", std::string(definitions), true);
  Lexer lexer(definitions, file, environment.symbols);
  for (Token name = lexer.next(); name.kind != tok::end; name = lexer.next()) {
    define(environment, {.name = name.symbol, .where = name.where, .body = lexer.rest_of_line()});
  }
  for (const auto& [name, form] : computed_macros) {
    define(environment, {.name = &environment.symbols.intern(name), .where = {file, 1, 1}, .form = form});
  }
}

std::string option_lines(const ReaderOptions& options) {
  std::string lines;
  for (const MacroOption& option : options.macros) {
    std::string text = option.text;
    std::ranges::replace(text, '\n', ' ');
    const std::size_t equals = text.find('=');
    if (option.undefine) {
      lines += fmt::format("#undef {}\n", text);
    } else {
      lines += fmt::format("#define {} {}\n", text.substr(0, equals),
                           equals == std::string::npos ? "1" : text.substr(equals + 1));
    }
  }
  return lines;
}

}  // namespace accsh::grammar

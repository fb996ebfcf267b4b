// <math.h> and <fenv.h>. The primitives are the system's libm, and those that every GPU library has by the
// same names. The rest is written in C over them, so it is checked and runs in kernels too.
#include <cfenv>
#include <cmath>

#include "stdlib/checked.hpp"

namespace accsh::stdlib {
namespace {

void add_primitives(Table& table) {
#define PRECISIONS(name) \
  (table.math(#name "f", ::name##f), table.math(#name, ::name), table.math(#name "l", ::name##l))
  PRECISIONS(sin), PRECISIONS(cos), PRECISIONS(tan), PRECISIONS(asin), PRECISIONS(acos), PRECISIONS(atan),
      PRECISIONS(atan2);
  PRECISIONS(sinh), PRECISIONS(cosh), PRECISIONS(tanh), PRECISIONS(asinh), PRECISIONS(acosh),
      PRECISIONS(atanh);
  PRECISIONS(exp), PRECISIONS(exp2), PRECISIONS(exp10), PRECISIONS(expm1), PRECISIONS(log), PRECISIONS(log2),
      PRECISIONS(log10), PRECISIONS(log1p);
  PRECISIONS(pow), PRECISIONS(sqrt), PRECISIONS(cbrt), PRECISIONS(hypot);
  PRECISIONS(erf), PRECISIONS(erfc), PRECISIONS(lgamma), PRECISIONS(tgamma), PRECISIONS(j0), PRECISIONS(j1),
      PRECISIONS(jn), PRECISIONS(y0), PRECISIONS(y1), PRECISIONS(yn);
  PRECISIONS(ceil), PRECISIONS(floor), PRECISIONS(trunc), PRECISIONS(round), PRECISIONS(rint),
      PRECISIONS(nearbyint), PRECISIONS(llround), PRECISIONS(llrint);
  PRECISIONS(fmod), PRECISIONS(remainder), PRECISIONS(fabs), PRECISIONS(fdim), PRECISIONS(fmax),
      PRECISIONS(fmin), PRECISIONS(fma);
  PRECISIONS(copysign), PRECISIONS(nextafter), PRECISIONS(ldexp), PRECISIONS(scalbn), PRECISIONS(logb),
      PRECISIONS(ilogb);
#undef PRECISIONS
  table.equate("fmaxf fmax fmaxl", ir::Op::maximum);
  table.equate("fminf fmin fminl", ir::Op::minimum);
}

void add_derived(Table& table) {
  table.generic("long lround@($ x) { return llround@(x); }");
  table.generic("long lrint@($ x) { return llrint@(x); }");
  table.generic("$ roundeven@($ x) { return __finite@(x) ? copysign@(x - remainder@(x, 1), x) : x; }");
  table.generic("$ nan@(const char* payload) { return NAN; }");
  table.generic(
      "$ scalbln@($ x, long n) { return scalbn@(x, n > INT_MAX ? INT_MAX : n < INT_MIN ? INT_MIN : n); }");
  table.generic("void sincos@($ x, $* sine, $* cosine) { *sine = sin@(x); *cosine = cos@(x); }");
  table.generic(R"($ nexttoward@($ x, long double y) {
    return x < y ? nextafter@(x, INFINITY) : x > y ? nextafter@(x, -INFINITY) : x == y ? ($)y : NAN;
  })");
  table.generic(R"($ frexp@($ x, int* exponent) {
    int e = x == 0 || !__finite@(x) ? 0 : ilogb@(x) + 1;
    *exponent = e;
    return scalbn@(x, -e);
  })");
  table.generic(R"($ modf@($ x, $* whole) {
    $ part = trunc@(x);
    *whole = part;
    return copysign@(x == part ? 0 : x - part, x);
  })");
  // C asks for the last three bits of the quotient, and fmod is exact.
  table.generic(R"($ remquo@($ x, $ y, int* quotient) {
    $ step = fabs@(y), rest = fmod@(fabs@(x), 8 * step);
    int low = rest == rest ? (int)round@(rest / step - remainder@(rest, step) / step) : 0;
    *quotient = (x < 0) != (y < 0) ? -low : low;
    return remainder@(x, y);
  })");
}

void add_classes(Table& table) {
  table.generic("int __isnan@($ x) { return x != x; }");
  table.generic("int __isinf@($ x) { return (x == INFINITY) - (x == -INFINITY); }");
  table.generic("int __finite@($ x) { return fabs@(x) < INFINITY; }");
  table.generic("int __signbit@($ x) { return copysign@(1, x) < 0; }");
  table.generic("int __isunordered@($ x, $ y) { return x != x || y != y; }");
  table.generic("int __islessgreater@($ x, $ y) { return x < y || x > y; }");
  table.generic(R"(int __fpclassify@($ x) {
    $ least = sizeof x == 4 ? ($)FLT_MIN : sizeof x == 8 ? ($)DBL_MIN : ($)LDBL_MIN;
    if (!__finite@(x)) return x != x ? FP_NAN : FP_INFINITE;
    return x == 0 ? FP_ZERO : fabs@(x) < least ? FP_SUBNORMAL : FP_NORMAL;
  })");
}

constexpr std::string_view math_lines = R"(
#define HUGE_VAL __builtin_huge_val()
#define HUGE_VALF __builtin_huge_valf()
#define HUGE_VALL __builtin_huge_vall()
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4
#define FP_ILOGB0 (-2147483647 - 1)
#define FP_ILOGBNAN (-2147483647 - 1)
#define MATH_ERRNO 1
#define MATH_ERREXCEPT 2
#define math_errhandling MATH_ERREXCEPT
#define M_E 2.7182818284590452354
#define M_LOG2E 1.4426950408889634074
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.78539816339744830962
#define M_1_PI 0.31830988618379067154
#define M_2_PI 0.63661977236758134308
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.70710678118654752440
#define M_PIl 3.141592653589793238462643383279502884L
#define __BY_PRECISION(x, f, d, l) _Generic((x), float: f, long double: l, default: d)
#define fpclassify(x) __BY_PRECISION(x, __fpclassifyf, __fpclassify, __fpclassifyl)(x)
#define isnan(x) __BY_PRECISION(x, __isnanf, __isnan, __isnanl)(x)
#define isinf(x) __BY_PRECISION(x, __isinff, __isinf, __isinfl)(x)
#define isfinite(x) __BY_PRECISION(x, __finitef, __finite, __finitel)(x)
#define signbit(x) __BY_PRECISION(x, __signbitf, __signbit, __signbitl)(x)
#define isnormal(x) (__BY_PRECISION(x, __fpclassifyf, __fpclassify, __fpclassifyl)(x) == 4)
#define isunordered(x, y) __BY_PRECISION((x) + (y), __isunorderedf, __isunordered, __isunorderedl)(x, y)
#define islessgreater(x, y) __BY_PRECISION((x) + (y), __islessgreaterf, __islessgreater, __islessgreaterl)(x, y)
#define isgreater(x, y) ((x) > (y))
#define isgreaterequal(x, y) ((x) >= (y))
#define isless(x, y) ((x) < (y))
#define islessequal(x, y) ((x) <= (y))
)";

void add_float_environment(Table& table) {
  table.header("fenv.h", R"(
#define FE_INVALID 0x01
#define FE_DIVBYZERO 0x04
#define FE_OVERFLOW 0x08
#define FE_UNDERFLOW 0x10
#define FE_INEXACT 0x20
#define FE_ALL_EXCEPT 0x3d
#define FE_TONEAREST 0
#define FE_DOWNWARD 0x400
#define FE_UPWARD 0x800
#define FE_TOWARDZERO 0xc00
#define FE_DFL_ENV ((const fenv_t*)-1)
)");
  table.host("int fegetround(void);", [](Call& /*call*/) { return std::fegetround(); });
  table.host("int fesetround(int);", [](Call& /*call*/, int mode) { return std::fesetround(mode); });
  table.host("int fetestexcept(int);", [](Call& /*call*/, int flags) { return std::fetestexcept(flags); });
  table.host("int feclearexcept(int);", [](Call& /*call*/, int flags) { return std::feclearexcept(flags); });
  table.host("int feraiseexcept(int);", [](Call& /*call*/, int flags) { return std::feraiseexcept(flags); });

  // An environment is never loaded as it is: its bits could turn on traps, which would end the process.
  table.refuse("feenableexcept fedisableexcept",
               "a floating-point trap would end the process; use 'fetestexcept'");
  table.define("typedef unsigned short fexcept_t;");
  table.define("typedef struct { int __rounding, __flags, __unused[6]; } fenv_t;");
  table.define(
      "int fegetexceptflag(fexcept_t* saved, int flags) { *saved = fetestexcept(flags); return 0; }");
  table.define(R"(int fesetexceptflag(const fexcept_t* saved, int flags) {
    return feclearexcept(flags) | feraiseexcept(*saved & flags);
  })");
  table.define(R"(int fegetenv(fenv_t* saved) {
    saved->__rounding = fegetround();
    saved->__flags = fetestexcept(FE_ALL_EXCEPT);
    return 0;
  })");
  table.define(R"(int fesetenv(const fenv_t* saved) {
    feclearexcept(FE_ALL_EXCEPT);
    if (saved == FE_DFL_ENV) return fesetround(FE_TONEAREST);
    return fesetround(saved->__rounding) | feraiseexcept(saved->__flags);
  })");
  table.define("int feholdexcept(fenv_t* saved) { fegetenv(saved); return feclearexcept(FE_ALL_EXCEPT); }");
  table.define(R"(int feupdateenv(const fenv_t* saved) {
    int raised = fetestexcept(FE_ALL_EXCEPT);
    return fesetenv(saved) || feraiseexcept(raised);
  })");
}

}  // namespace

void add_math(Table& table) {
  table.header("math.h", math_lines);
  table.define("typedef float float_t;");
  table.define("typedef double double_t;");
  add_primitives(table);
  add_derived(table);
  add_classes(table);
  add_float_environment(table);
}

}  // namespace accsh::stdlib

// <complex.h> and <tgmath.h>, in C over the real functions. The inverse functions follow Kahan's "Branch cuts
// for complex elementary functions", so the sign of a zero picks the side of a cut.
#include "stdlib/table.hpp"

namespace accsh::stdlib {
namespace {

void add_parts(Table& table) {
  table.generic("$ _Complex __complex@($ x, $ y) { return __builtin_complex(x, y); }");
  table.generic("$ _Complex __times_i@($ _Complex z) { return __complex@(-__imag__ z, __real__ z); }");
  table.generic("$ _Complex __over_i@($ _Complex z) { return __complex@(__imag__ z, -__real__ z); }");

  table.generic("$ creal@($ _Complex z) { return __real__ z; }");
  table.generic("$ cimag@($ _Complex z) { return __imag__ z; }");
  table.generic("$ cabs@($ _Complex z) { return hypot@(__real__ z, __imag__ z); }");
  table.generic("$ carg@($ _Complex z) { return atan2@(__imag__ z, __real__ z); }");
  table.generic("$ _Complex conj@($ _Complex z) { return __complex@(__real__ z, -__imag__ z); }");
  table.generic(R"($ _Complex cproj@($ _Complex z) {
    return __isinf@(__real__ z) || __isinf@(__imag__ z) ? __complex@(INFINITY, copysign@(0, __imag__ z)) : z;
  })");
}

void add_powers(Table& table) {
  table.generic(R"($ _Complex cexp@($ _Complex z) {
    $ size = exp@(__real__ z), y = __imag__ z;
    return y == 0 ? __complex@(size, y) : __complex@(size * cos@(y), size * sin@(y));
  })");
  table.generic(R"($ _Complex clog@($ _Complex z) {
    $ x = fabs@(__real__ z), y = fabs@(__imag__ z), size = hypot@(x, y);
    if (!(2 * size > 1 && size < 2)) return __complex@(log@(size), carg@(z));
    $ high = fmax@(x, y), low = fmin@(x, y);
    return __complex@(log1p@((high - 1) * (high + 1) + low * low) / 2, carg@(z));
  })");
  table.generic(
      "$ _Complex cpow@($ _Complex z, $ _Complex w) { return w == 0 ? 1 : z == 0 ? 0 : cexp@(w * clog@(z)); "
      "}");
  table.generic(R"($ _Complex csqrt@($ _Complex z) {
    $ x = __real__ z, y = __imag__ z;
    if (__isinf@(y)) return __complex@(INFINITY, y);
    if (x == 0 && y == 0) return __complex@(0, y);
    $ large = sqrt@(fabs@(x) / 2 + hypot@(x / 2, y / 2)), small = fabs@(y) / (2 * large);
    return x >= 0 ? __complex@(large, copysign@(small, y)) : __complex@(small, copysign@(large, y));
  })");
}

void add_circular(Table& table) {
  table.generic(R"($ _Complex csinh@($ _Complex z) {
    $ x = __real__ z, y = __imag__ z;
    return __complex@(sinh@(x) * cos@(y), y == 0 ? y : cosh@(x) * sin@(y));
  })");
  table.generic(R"($ _Complex ccosh@($ _Complex z) {
    $ x = __real__ z, y = __imag__ z;
    return __complex@(cosh@(x) * cos@(y), y == 0 ? y * copysign@(1, x) : sinh@(x) * sin@(y));
  })");
  table.generic(R"($ _Complex ctanh@($ _Complex z) {
    $ x = __real__ z, sine = sin@(__imag__ z), cosine = cos@(__imag__ z);
    if (fabs@(x) > 32) return __complex@(copysign@(1, x), 4 * sine * cosine * exp@(-2 * fabs@(x)));
    $ odd = sinh@(x), divisor = odd * odd + cosine * cosine;
    return __complex@(odd * cosh@(x) / divisor, sine * cosine / divisor);
  })");
  table.generic("$ _Complex csin@($ _Complex z) { return __over_i@(csinh@(__times_i@(z))); }");
  table.generic("$ _Complex ccos@($ _Complex z) { return ccosh@(__times_i@(z)); }");
  table.generic("$ _Complex ctan@($ _Complex z) { return __over_i@(ctanh@(__times_i@(z))); }");
}

void add_inverses(Table& table) {
  table.generic(R"($ _Complex casin@($ _Complex z) {
    $ x = __real__ z, y = __imag__ z;
    $ _Complex a = csqrt@(__complex@(1 - x, -y)), b = csqrt@(__complex@(1 + x, y));
    return __complex@(atan2@(x, __real__ a * __real__ b - __imag__ a * __imag__ b),
                      asinh@(__real__ a * __imag__ b - __imag__ a * __real__ b));
  })");
  table.generic(R"($ _Complex cacos@($ _Complex z) {
    $ x = __real__ z, y = __imag__ z;
    $ _Complex a = csqrt@(__complex@(1 - x, -y)), b = csqrt@(__complex@(1 + x, y));
    return __complex@(2 * atan2@(__real__ a, __real__ b), asinh@(__real__ b * __imag__ a - __imag__ b * __real__ a));
  })");
  table.generic(R"($ _Complex cacosh@($ _Complex z) {
    $ _Complex angle = cacos@(z);
    return __complex@(fabs@(__imag__ angle), copysign@(__real__ angle, __imag__ z));
  })");
  table.generic(R"($ _Complex catanh@($ _Complex z) {
    $ x = fabs@(__real__ z), y = __imag__ z;
    return __complex@(copysign@(log1p@(4 * x / ((1 - x) * (1 - x) + y * y)) / 4, __real__ z),
                      atan2@(2 * y, (1 - x) * (1 + x) - y * y) / 2);
  })");
  table.generic("$ _Complex casinh@($ _Complex z) { return __over_i@(casin@(__times_i@(z))); }");
  table.generic("$ _Complex catan@($ _Complex z) { return __over_i@(catanh@(__times_i@(z))); }");
}

// Each line picks a function by the type of its arguments; an integer counts as a double.
// clang-format off
#define PICK(kind, name, parameters, type) \
  "#define " name "(" parameters ") __TG_" kind "(" type ", " name ")(" parameters ")\n"
#define REAL(name) PICK("REAL", #name, "x", "(x)")
#define REAL_FIRST(name) PICK("REAL", #name, "x, y", "(x)")
#define REAL_PAIR(name) PICK("REAL", #name, "x, y", "__TG_TYPE(x) + __TG_TYPE(y)")
#define ANY(name) PICK("ANY", #name, "x", "(x)")
#define COMPLEX(name) PICK("COMPLEX", #name, "x", "(x)")

constexpr std::string_view tgmath_lines = R"(
#include <complex.h>
#include <math.h>
#define __TG_TYPE(x) ((x) + _Generic((x), float: 0, float _Complex: 0, default: 0.0))
#define __TG_REAL(x, name) _Generic(x, float: name##f, long double: name##l, default: name)
#define __TG_EITHER(x, name, cname) _Generic(x, float _Complex: cname##f, double _Complex: cname, \
    long double _Complex: cname##l, float: name##f, long double: name##l, default: name)
#define __TG_ANY(x, name) __TG_EITHER(x, name, c##name)
#define __TG_COMPLEX(x, name) __TG_EITHER(x, name, name)
#define fabs(x) __TG_EITHER((x), fabs, cabs)(x)
)"
    ANY(acos) ANY(asin) ANY(atan) ANY(acosh) ANY(asinh) ANY(atanh) ANY(cos) ANY(sin) ANY(tan)
    ANY(cosh) ANY(sinh) ANY(tanh) ANY(exp) ANY(log) ANY(sqrt)
    PICK("ANY", "pow", "x, y", "__TG_TYPE(x) + __TG_TYPE(y)")
    PICK("REAL", "fma", "x, y, z", "__TG_TYPE(x) + __TG_TYPE(y) + __TG_TYPE(z)")
    PICK("REAL", "remquo", "x, y, quotient", "__TG_TYPE(x) + __TG_TYPE(y)")
    REAL(cbrt) REAL(ceil) REAL(erf) REAL(erfc) REAL(exp2) REAL(expm1) REAL(floor) REAL(ilogb) REAL(lgamma)
    REAL(llrint) REAL(llround) REAL(log10) REAL(log1p) REAL(log2) REAL(logb) REAL(lrint) REAL(lround)
    REAL(nearbyint) REAL(rint) REAL(round) REAL(roundeven) REAL(tgamma) REAL(trunc)
    REAL_FIRST(frexp) REAL_FIRST(ldexp) REAL_FIRST(nexttoward) REAL_FIRST(scalbn) REAL_FIRST(scalbln)
    REAL_PAIR(atan2) REAL_PAIR(copysign) REAL_PAIR(fdim) REAL_PAIR(fmax) REAL_PAIR(fmin) REAL_PAIR(fmod)
    REAL_PAIR(hypot) REAL_PAIR(nextafter) REAL_PAIR(remainder)
    COMPLEX(carg) COMPLEX(cimag) COMPLEX(conj) COMPLEX(cproj) COMPLEX(creal);
// clang-format on

}  // namespace

void add_complex(Table& table) {
  // `I` is too common a name for a variable to be taken unasked.
  table.strict_header("bits/imaginary.h", "#define I _Complex_I\n");
  table.header("complex.h", R"(
#include <bits/imaginary.h>
#define complex _Complex
#define _Complex_I __builtin_complex(0.0f, 1.0f)
#define CMPLX(x, y) __builtin_complex((double)(x), (double)(y))
#define CMPLXF(x, y) __builtin_complex((float)(x), (float)(y))
#define CMPLXL(x, y) __builtin_complex((long double)(x), (long double)(y))
)");
  table.strict_header("tgmath.h", tgmath_lines);
  add_parts(table);
  add_powers(table);
  add_circular(table);
  add_inverses(table);
}

}  // namespace accsh::stdlib

// What sema/emulated_numbers.hpp calls. It is C, so kernels have it too, and the type's keyword brings it in.
#include "stdlib/table.hpp"

namespace accsh::stdlib {
namespace {

/// Rounding is to the nearest, and from a tie to the even one. A carry out of the fraction steps the
/// exponent.
constexpr std::string_view float16_text = R"(
unsigned short __float16_bits(double x) {
  union { double real; unsigned long bits; } given = {x};
  unsigned sign = given.bits >> 48 & 0x8000;
  unsigned long size = given.bits << 1 >> 1;
  int exponent = (int)(size >> 52) - 1023;
  if (exponent > 15) return sign | (size > 0x7ff0000000000000 ? 0x7e00 : 0x7c00);
  if (exponent < -25) return sign;
  unsigned long digits = size << 12 >> 12 | 1UL << 52;
  int dropped = exponent < -14 ? 28 - exponent : 42;
  unsigned kept = (digits + (1UL << (dropped - 1)) - 1 + (digits >> dropped & 1)) >> dropped;
  return sign | (exponent < -14 ? kept : kept + ((exponent + 14) << 10));
}

float __float16_value(unsigned short bits) {
  unsigned exponent = bits >> 10 & 31, fraction = bits & 1023;
  union { unsigned bits; float real; } normal = {(exponent == 31 ? 255 : exponent + 112) << 23 | fraction << 13};
  float size = exponent == 0 ? fraction * 0x1p-24f : normal.real;
  return bits >> 15 ? -size : size;
}
)";

/// All operands are unsigned halves. `part` is 0 or 1 for those of the quotient, and 2 or 3 for the
/// remainder's. A divisor of one word takes two steps of long division in base 2^32; a longer one has at most
/// 64 bits of quotient. With its sign as a 129th bit, a number of any integer type is exact.
constexpr std::string_view int128_text = R"(
unsigned long __int128_divide(unsigned long low, unsigned long high, unsigned long by, unsigned long by_high, int part) {
  unsigned long quotient = 0;
  if (by_high != 0) {
    if (part == 1) return 0;
    for (int bit = __builtin_clzll(by_high); bit >= 0; bit--) {
      unsigned long x = by << bit, x_high = by_high << bit | by >> 1 >> (63 - bit);
      if (high < x_high || (high == x_high && low < x)) continue;
      high -= x_high + (low < x), low -= x, quotient |= 1UL << bit;
    }
    return part == 0 ? quotient : part == 2 ? low : high;
  }
  if (part & 1) return part == 1 ? high / by : 0;
  if (high >= by) high %= by;
  if (high == 0) return part == 0 ? low / by : low % by;

  int shift = __builtin_clzll(by);
  high = high << shift | low >> 1 >> (63 - shift), low <<= shift, by <<= shift;
  for (int step = 0; step < 2; step++, low <<= 32) {
    unsigned long digit = high / (by >> 32), rest = high % (by >> 32);
    while (rest >> 32 == 0 && (digit >> 32 || digit * (by & 0xffffffff) > (rest << 32 | low >> 32)))
      digit--, rest += by >> 32;
    high = (high << 32 | low >> 32) - digit * by;
    quotient = quotient << 32 | digit;
  }
  return part == 0 ? quotient : high >> shift;
}

int __int128_is_exact(int op, unsigned long a_low, unsigned long a_high, int a_sign, unsigned long b_low,
                      unsigned long b_high, int b_sign, unsigned long low, unsigned long high, int sign) {
  unsigned __int128 a = (unsigned __int128)a_high << 64 | a_low, b = (unsigned __int128)b_high << 64 | b_low;
  unsigned __int128 result = (unsigned __int128)high << 64 | low;
  if (op == '+') return a + b == result && (result < a) - a_sign - b_sign == -sign;
  if (op == '-') return a - b == result && b_sign - a_sign - (a < b) == -sign;
  if (a == 0 || b == 0) return 1;
  if (a_sign) a = -a;
  if (b_sign) b = -b;
  if (sign) result = -result;
  return sign == (a_sign ^ b_sign) && a * b == result && result / a == b;
}

unsigned long __int128_top(unsigned long low, unsigned long high, int zeros) {
  return high << zeros | low >> 1 >> (63 - zeros) | (low << zeros != 0);
}

double __int128_double(unsigned long low, unsigned long high) {
  int zeros = __builtin_clzll(high);
  return high == 0 ? (double)low : (double)__int128_top(low, high, zeros) * (1UL << (63 - zeros)) * 2;
}

float __int128_float(unsigned long low, unsigned long high) {
  int zeros = __builtin_clzll(high);
  return high == 0 ? (float)low : (float)__int128_top(low, high, zeros) * (1UL << (63 - zeros)) * 2;
}
)";

}  // namespace

void add_emulated_numbers(Table& table) {
  table.text("_Float16", float16_text);
  table.text("__int128", int128_text);
  table.define("typedef __int128 __int128_t;");
  table.define("typedef unsigned __int128 __uint128_t;");
}

}  // namespace accsh::stdlib

// The `__builtin_*` of GNU C that can be written in C. LLVM knows these idioms, and makes one instruction of
// each.
#include "stdlib/table.hpp"

namespace accsh::stdlib {
namespace {

void add_bit_counts(Table& table) {
  table.define(R"(int __builtin_popcountll(unsigned long long x) {
    x -= x >> 1 & 0x5555555555555555;
    x = (x & 0x3333333333333333) + (x >> 2 & 0x3333333333333333);
    return ((x + (x >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
  })");
  table.define(R"(int __builtin_clzll(unsigned long long x) {
    x |= x >> 1, x |= x >> 2, x |= x >> 4, x |= x >> 8, x |= x >> 16, x |= x >> 32;
    return __builtin_popcountll(~x);
  })");
  table.define("int __builtin_ctzll(unsigned long long x) { return __builtin_popcountll(~x & (x - 1)); }");
  table.define("int __builtin_parityll(unsigned long long x) { return __builtin_popcountll(x) & 1; }");
  table.define("int ffsll(long long x) { return x ? __builtin_ctzll(x) + 1 : 0; }");

  table.define("int __builtin_popcountl(unsigned long x) { return __builtin_popcountll(x); }");
  table.define("int __builtin_clzl(unsigned long x) { return __builtin_clzll(x); }");
  table.define("int __builtin_ctzl(unsigned long x) { return __builtin_ctzll(x); }");
  table.define("int __builtin_parityl(unsigned long x) { return __builtin_parityll(x); }");
  table.define("int ffsl(long x) { return ffsll(x); }");

  table.define("int __builtin_popcount(unsigned x) { return __builtin_popcountll(x); }");
  table.define("int __builtin_clz(unsigned x) { return __builtin_clzll(x) - 32; }");
  table.define("int __builtin_ctz(unsigned x) { return __builtin_popcount(~x & (x - 1)); }");
  table.define("int __builtin_parity(unsigned x) { return __builtin_parityll(x); }");
  table.define("int ffs(int x) { return ffsll(x); }");

  table.define("int __builtin_clrsbll(long long x) { return __builtin_clzll(x ^ x >> 63) - 1; }");
  table.define("int __builtin_clrsbl(long x) { return __builtin_clrsbll(x); }");
  table.define("int __builtin_clrsb(int x) { return __builtin_clrsbll(x) - 32; }");
}

void add_byte_swaps(Table& table) {
  table.define("uint16_t __builtin_bswap16(uint16_t x) { return x << 8 | x >> 8; }");
  table.define(R"(uint32_t __builtin_bswap32(uint32_t x) {
    return x << 24 | (x & 0xff00) << 8 | (x >> 8 & 0xff00) | x >> 24;
  })");
  table.define(R"(uint64_t __builtin_bswap64(uint64_t x) {
    return (uint64_t)__builtin_bswap32(x) << 32 | __builtin_bswap32(x >> 32);
  })");
}

}  // namespace

void add_gnu_builtins(Table& table) {
  // No program includes this header: it serves through its implicit macros.
  table.header("bits/builtins.h", R"(
#define __builtin_isnan(x) isnan(x)
#define __builtin_isinf(x) isinf(x)
#define __builtin_isinf_sign(x) isinf(x)
#define __builtin_isfinite(x) isfinite(x)
#define __builtin_isnormal(x) isnormal(x)
#define __builtin_signbit(x) signbit(x)
#define __builtin_isgreater(x, y) isgreater(x, y)
#define __builtin_isgreaterequal(x, y) isgreaterequal(x, y)
#define __builtin_isless(x, y) isless(x, y)
#define __builtin_islessequal(x, y) islessequal(x, y)
#define __builtin_islessgreater(x, y) islessgreater(x, y)
#define __builtin_isunordered(x, y) isunordered(x, y)
#define __builtin_powi(x, n) pow(x, (int)(n))
#define __builtin_powif(x, n) powf(x, (int)(n))
#define __builtin_object_size(pointer, kind) ((kind) & 2 ? 0UL : ~0UL)
#define __builtin_cpu_init() ((void)0)
#define __builtin_cpu_supports(feature) 0
#define __builtin_ia32_pause() ((void)0)
#define __builtin_LINE() __LINE__
#define __builtin_FILE() __FILE__
#define __builtin_FUNCTION() __func__
)");
  add_bit_counts(table);
  add_byte_swaps(table);
}

}  // namespace accsh::stdlib

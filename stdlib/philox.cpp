// The random numbers of <accsh.h>. They are written in C, so that kernels can call them.
//
// Philox is by Salmon, Moraes, Dror and Shaw: "Parallel random numbers: as easy as 1, 2, 3" (SC11).

#include "stdlib/table.hpp"

namespace accsh::stdlib {
namespace {

void add_bits(Table& table) {
  // Numbers go in and out, and no array, so that it all stays in registers. LLVM makes one of two calls that
  // differ only in `half`.
  table.define(
      R"(unsigned long __accsh_philox(unsigned long key, unsigned long high, unsigned long low, int half) {
  unsigned a = low, b = low >> 32, c = high, d = high >> 32, k = key, l = key >> 32;
  for (int turn = 0; turn < 10; turn++) {
    unsigned long first = 0xD2511F53ul * a, second = 0xCD9E8D57ul * c;
    a = (unsigned)(second >> 32) ^ b ^ k;
    b = second;
    c = (unsigned)(first >> 32) ^ d ^ l;
    d = first;
    k += 0x9E3779B9u;
    l += 0xBB67AE85u;
  }
  return half == 0 ? (unsigned long)b << 32 | a : (unsigned long)d << 32 | c;
})");
  table.define(R"(void accsh_philox(const unsigned* counter, const unsigned* key, unsigned* result) {
  unsigned long seed = (unsigned long)key[1] << 32 | key[0];
  unsigned long low = (unsigned long)counter[1] << 32 | counter[0];
  unsigned long high = (unsigned long)counter[3] << 32 | counter[2];
  unsigned long first = __accsh_philox(seed, high, low, 0), second = __accsh_philox(seed, high, low, 1);
  result[0] = first;
  result[1] = first >> 32;
  result[2] = second;
  result[3] = second >> 32;
})");
  table.define(R"(unsigned long accsh_random(unsigned long seed, unsigned long stream, unsigned long index) {
  return __accsh_philox(seed, stream, index, 0);
})");
}

// Each is the middle of a step, so it is neither 0 nor 1, and no operation rounds.
void add_uniform(Table& table) {
  table.define("double __accsh_unit(unsigned long bits) { return ((long)(bits >> 12) + 0.5) * 0x1p-52; }");
  table.define(R"(double accsh_uniform(unsigned long seed, unsigned long stream, unsigned long index) {
  return __accsh_unit(__accsh_philox(seed, stream, index, 0));
})");
  table.define(R"(float accsh_uniformf(unsigned long seed, unsigned long stream, unsigned long index) {
  return ((int)(__accsh_philox(seed, stream, index, 0) >> 41) + 0.5f) * 0x1p-23f;
})");
}

// Box and Muller's method. Each device's `log` and `sin` round in their own way, so these are series, in
// which every product that is added to is an explicit `fma`.
void add_normal(Table& table) {
  // With u = m * 2^e and m near 1, log m = 2 atanh((m - 1) / (m + 1)).
  table.define(R"(double __accsh_log_of_unit(double u) {
  double e = 0;
  for (int step = 32; step > 0; step /= 2) {
    double scaled = u * (double)(1ul << step);
    e = scaled < 1.4142135623730951 ? e - step : e;
    u = scaled < 1.4142135623730951 ? scaled : u;
  }
  double s = (u - 1) / (u + 1), square = s * s, sum = 0;
  for (int power = 21; power > 0; power -= 2) sum = fma(sum, square, 2.0 / power);
  return fma(e, 0.6931471805599453, s * sum);
})");
  // For x within a quarter turn of 0, which gives each value as often as a whole turn does.
  table.define(R"(double __accsh_small_sine(double x) {
  double square = x * x, sum = 0, term = 1.0 / 51090942171709440000.0;
  for (int power = 21; power > 0; power -= 2) {
    sum = fma(sum, -square, term);
    term *= power * (power - 1);
  }
  return x * sum;
})");
  table.define(R"(double accsh_normal(unsigned long seed, unsigned long stream, unsigned long index) {
  double u = __accsh_unit(__accsh_philox(seed, stream, index, 0));
  double v = __accsh_unit(__accsh_philox(seed, stream, index, 1));
  return sqrt(-2 * __accsh_log_of_unit(u)) * __accsh_small_sine(3.141592653589793 * (v - 0.5));
})");
}

}  // namespace

void add_philox(Table& table) {
  add_bits(table);
  add_uniform(table);
  add_normal(table);
}

}  // namespace accsh::stdlib

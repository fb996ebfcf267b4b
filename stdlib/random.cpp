// Random numbers: glibc's own sequences, from state that the engine keeps.
#include <cstdlib>

#include "stdlib/checked.hpp"
#include "stdlib/state.hpp"

namespace accsh::stdlib {
namespace {

std::unique_lock<std::mutex> lock_unless_alone(const Call& call, std::mutex& mutex) {
  return call.thread->is_alone() ? std::unique_lock<std::mutex>() : std::unique_lock(mutex);
}

int next_additive(const Call& call) {
  State& state = state_of(call);
  const auto lock = lock_unless_alone(call, state.mutex);
  std::int32_t number = 0;
  ::random_r(&state.generators.additive, &number);
  return number;
}

template <typename Number>
Number next_congruential(const Call& call, int (*draw)(drand48_data*, Number*)) {
  State& state = state_of(call);
  const auto lock = lock_unless_alone(call, state.mutex);
  Number number{};
  draw(&state.generators.congruential, &number);
  return number;
}

/// These are in C: their state is the caller's, so a kernel can use them.
void add_reentrant(Table& table) {
  table.define(R"(int rand_r(unsigned* seed) {
    unsigned a = *seed * 1103515245 + 12345, b = a * 1103515245 + 12345, c = b * 1103515245 + 12345;
    *seed = c;
    return (a >> 16 & 2047) << 20 | (b >> 16 & 1023) << 10 | (c >> 16 & 1023);
  })");
  table.define(R"(unsigned long __next48(unsigned short* seed) {
    unsigned long x = ((unsigned long)seed[2] << 32 | (unsigned long)seed[1] << 16 | seed[0]) * 0x5DEECE66D + 11;
    seed[0] = x, seed[1] = x >> 16, seed[2] = x >> 32;
    return x & 0xFFFFFFFFFFFF;
  })");
  table.define("double erand48(unsigned short* seed) { return __next48(seed) * 0x1p-48; }");
  table.define("long nrand48(unsigned short* seed) { return __next48(seed) >> 17; }");
  table.define("long jrand48(unsigned short* seed) { return (int)(__next48(seed) >> 16); }");
}

}  // namespace

void add_random(Table& table) {
  table.host("int rand(void);", [](Call& call) { return next_additive(call); });
  table.host("long random(void);", [](Call& call) -> long { return next_additive(call); });
  table.host("void srand(unsigned);", [](Call& call, unsigned seed) {
    State& state = state_of(call);
    const std::scoped_lock lock(state.mutex);
    ::srandom_r(seed, &state.generators.additive);
  });
  table.define("void srandom(unsigned seed) { srand(seed); }");

  table.host("double drand48(void);", [](Call& call) { return next_congruential(call, ::drand48_r); });
  table.host("long lrand48(void);", [](Call& call) { return next_congruential(call, ::lrand48_r); });
  table.host("long mrand48(void);", [](Call& call) { return next_congruential(call, ::mrand48_r); });
  table.host("void srand48(long);", [](Call& call, long seed) {
    State& state = state_of(call);
    const std::scoped_lock lock(state.mutex);
    ::srand48_r(seed, &state.generators.congruential);
  });
  add_reentrant(table);
}

}  // namespace accsh::stdlib

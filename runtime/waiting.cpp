#include "runtime/waiting.hpp"

#include <sched.h>

namespace accsh::runtime {
namespace {

/// About half a millisecond: longer than the host code between the launches of a time step.
constexpr unsigned spins_before_sleep = 16384;

}  // namespace

void relax(unsigned spins) {
  if (spins % 1024 == 1023) {
    sched_yield();
  } else {
    __builtin_ia32_pause();
  }
}

bool spin_for_change(const std::atomic<std::uint32_t>& word, std::uint32_t seen) {
  for (unsigned spins = 0; spins < spins_before_sleep && word == seen; ++spins) relax(spins);
  return word != seen;
}

void await_change(const std::atomic<std::uint32_t>& word, std::uint32_t seen, bool may_spin) {
  if (!may_spin || !spin_for_change(word, seen)) word.wait(seen);
}

}  // namespace accsh::runtime

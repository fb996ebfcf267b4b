// How one host thread waits for another.
#pragma once

#include <atomic>
#include <cstdint>

namespace accsh::runtime {

/// Gives the core away now and then, as the thread that is waited for may need it.
void relax(unsigned spins);

/// Spins for a moment, and gives whether `word` is no longer `seen`.
bool spin_for_change(const std::atomic<std::uint32_t>& word, std::uint32_t seen);

/// Waits until `word` is no longer `seen`, spinning for a moment first if `may_spin`.
void await_change(const std::atomic<std::uint32_t>& word, std::uint32_t seen, bool may_spin);

}  // namespace accsh::runtime

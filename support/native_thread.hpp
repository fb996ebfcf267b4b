// Starts threads of the process with the stacks that checked code and the compiler need.
#pragma once

#include <pthread.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

namespace accsh {

/// Eight times a C program's, since checked code has larger frames.
constexpr std::size_t large_stack_bytes = 64UL << 20;

/// The limit of `ulimit -v`, if there is one.
std::optional<std::uint64_t> address_space_limit();

/// `wanted`, or less if that many `stacks` would take too much of a limited address space.
std::size_t affordable_stack(std::size_t wanted, std::size_t stacks);

/// Starts one of `threads` like it, to be joined. Nothing if the system refuses.
std::optional<pthread_t> start_thread(std::size_t threads, std::function<void()> body);

struct StackExtent {
  std::uintptr_t lowest = 0;
  std::size_t bytes = 0;  ///< 0 if it is not known.
};

/// Of the calling thread.
const StackExtent& own_stack();

/// Runs `work` on a stack that has `least_bytes` left, which by default suffices for the deepest nesting that
/// a source may have: on this one if it has, and otherwise on another thread, which this one waits for.
void on_large_stack(const std::function<void()>& work, std::size_t least_bytes = 6UL << 20);

/// Goes up in the child of each `fork`, which has none of its parent's other threads. It is never 0.
std::uint64_t process_generation();

}  // namespace accsh

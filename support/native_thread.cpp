#include "support/native_thread.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <future>
#include <memory>

namespace accsh {

std::optional<std::uint64_t> address_space_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return std::nullopt;
  return limit.rlim_cur;
}

std::size_t affordable_stack(std::size_t wanted, std::size_t stacks) {
  constexpr std::size_t unit = 1UL << 20, parts = 12;
  const std::optional<std::uint64_t> limit = address_space_limit();
  return limit ? std::clamp(*limit / parts / stacks / unit * unit, unit, wanted) : wanted;
}

std::optional<pthread_t> start_thread(std::size_t threads, std::function<void()> body) {
  using Body = std::function<void()>;
  const auto start = [](void* argument) -> void* {
    (*std::unique_ptr<Body>(static_cast<Body*>(argument)))();
    return nullptr;
  };
  Body* handed = new Body(std::move(body));
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, affordable_stack(large_stack_bytes, threads));
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, start, handed);
  pthread_attr_destroy(&attributes);
  if (error == 0) return thread;
  delete handed;
  return std::nullopt;
}

const StackExtent& own_stack() {
  // Asking costs the main thread a read of /proc, and the answer never changes.
  thread_local const StackExtent extent = [] {
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return StackExtent{};
    void* lowest = nullptr;
    std::size_t bytes = 0;
    pthread_attr_getstack(&attributes, &lowest, &bytes);
    pthread_attr_destroy(&attributes);
    return StackExtent{reinterpret_cast<std::uintptr_t>(lowest), bytes};
  }();
  return extent;
}

void on_large_stack(const std::function<void()>& work, std::size_t least_bytes) {
  if (least_bytes < large_stack_bytes) {
    const std::uintptr_t left =
        reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) - own_stack().lowest;
    if (left >= least_bytes && left <= own_stack().bytes) return work();
  }
  std::packaged_task<void()> task(std::cref(work));
  const std::optional<pthread_t> thread = start_thread(1, std::ref(task));
  if (!thread) return work();
  pthread_join(*thread, nullptr);
  task.get_future().get();
}

std::uint64_t process_generation() {
  static std::uint64_t generation = 1;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation;
}

}  // namespace accsh

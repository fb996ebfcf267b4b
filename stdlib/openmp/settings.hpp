// What OpenMP keeps for a whole engine.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "runtime/tasks.hpp"

namespace accsh::stdlib::openmp {

struct Settings {
  std::atomic<int> teams = 0, teams_thread_limit = 0;  ///< 0 until the program sets them.
  std::atomic<int> default_allocator = 1;
  std::atomic<bool> shares_memory = false;  ///< `requires unified_shared_memory`

  std::mutex mutex;  ///< Guards the rest.
  std::string affinity_format = "team %t level %L thread %n of %N affinity %A";
  std::map<runtime::Address, std::string>
      initial_values;  ///< Of thread-local variables, less their last zeros.
  std::map<std::uint64_t, std::shared_ptr<runtime::Task>> events;  ///< Those that are yet to be fulfilled.
  std::uint64_t last_event = 0;
};

}  // namespace accsh::stdlib::openmp

// The native calls that are under way, and the callbacks within them.
//
// No exception may pass through C. So a callback's fault is kept, the library gets zero from that callback
// and from all later ones, and the fault goes on when the native call returns.
#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "runtime/thread.hpp"

namespace accsh::stdlib::native {

class Visits {
 public:
  /// Runs native code for a thread of the script, with its `errno` and its device.
  void call_out(const runtime::Call& call, const std::function<void()>& code);

  /// Runs the script's function `name` for native code. A thread of the library's own gets a script thread
  /// for the time, but only while a native call is under way: otherwise the engine might be doing anything.
  void call_back(const std::string& name, const std::function<void(const runtime::Call&)>& code) noexcept;

  /// Throws the fault of a callback that came outside any native call.
  void raise_stray(Location where);

 private:
  struct Visit;

  static void run_on_caller(Visit& visit, const std::function<void(const runtime::Call&)>& code);
  static void run_as_guest(Visit& visit, const std::string& name,
                           const std::function<void(const runtime::Call&)>& code);
  void leave(Visit& visit);

  std::mutex mutex_;  ///< Guards the rest, and each visit's `failure` and `guests`.
  std::condition_variable guest_left_;
  std::vector<Visit*> visits_;  ///< Oldest first.
  std::string stray_;           ///< The name of the first such callback.
};

}  // namespace accsh::stdlib::native

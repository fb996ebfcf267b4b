// The memory of native libraries that a script may use, with its bounds.
#pragma once

#include <map>
#include <mutex>

#include "runtime/runtime.hpp"

namespace accsh::stdlib::native {

/// A library does not tell when it frees memory, so a new adoption ends those in its way. No two overlap, but
/// for constant strings that end together.
class Adoptions {
 public:
  /// Gives `start` with bounds that allow `bytes`. What the script can reach already stays as it is.
  runtime::Pointer adopt(const runtime::Call& call, runtime::Address start, std::uint64_t bytes);

  /// The same for a string, with its terminator.
  runtime::Pointer adopt_string(const runtime::Call& call, runtime::Address start, bool is_writable);

  /// Gives false, and does nothing, unless an adoption begins at `start`.
  bool disown(const runtime::Call& call, runtime::Address start);

  /// The same, but the memory goes back to the system's `malloc` too.
  bool free(const runtime::Call& call, runtime::Address start);

 private:
  using Records = std::map<runtime::Address, runtime::Allocation*>;

  runtime::Pointer add(const runtime::Call& call, runtime::Address start, std::uint64_t bytes,
                       bool is_writable);
  Records::iterator end(const runtime::Call& call, Records::iterator record);
  [[nodiscard]] const runtime::Allocation* holder_of(runtime::Address address) const;

  std::mutex mutex_;
  Records records_;
};

}  // namespace accsh::stdlib::native

// How the tests of the public API tell its errors apart.
#pragma once

#include <accsh/accsh.hpp>
#include <functional>
#include <string>

namespace accsh::testing {

/// The kind of the `Error` that `action` throws.
inline std::string failure(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.kind();
  }
  return "none";
}

}  // namespace accsh::testing

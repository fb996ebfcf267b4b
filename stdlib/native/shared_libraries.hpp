// Finds and opens the libraries that `-l` names, and looks symbols up in them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/native.hpp"

namespace accsh::stdlib::native {

/// They are never closed: a library may have left threads running, or handed out pointers to its code.
class SharedLibraries {
 public:
  /// Each name is `NAME` for libNAME.so, `:FILE`, or a path. Throws a `Fault` for one that cannot be opened.
  SharedLibraries(std::span<const std::string> names, std::span<const std::string> folders);

  /// As a linker would: in each library in turn, and only then in those that they depend on.
  [[nodiscard]] std::optional<ir::NativeSymbol> find(const std::string& name) const;

  /// Whether any is more than a part of the system's C library.
  [[nodiscard]] bool has_third_party() const { return has_third_party_; }

 private:
  std::vector<void*> handles_;
  bool has_third_party_ = false;
};

/// Whether the address lies in the executable or in a library, as code and static data do.
bool is_in_loaded_object(std::uint64_t address);

}  // namespace accsh::stdlib::native

// What the plans of a program took for granted, and a later source may overturn without redefining anything.
#pragma once

#include <optional>
#include <vector>

#include "ir/program.hpp"

namespace accsh::engine {

/// Which functions a kernel can reach through a pointer, which scalars no pointer reaches, and which
/// variables are declared to be on the device.
class Premises {
 public:
  explicit Premises(const ir::Program& program);

  /// Whether all that was planned at first would still be planned so.
  [[nodiscard]] bool hold() const;

 private:
  struct Global {
    explicit Global(const ir::Variable* global);
    bool operator==(const Global&) const = default;

    const ir::Variable* variable;
    bool is_unaliased;
    std::optional<DataAction> declared;
  };

  const ir::Program& program_;
  std::optional<std::ptrdiff_t> pointer_targets_;  ///< None if there was no plan.
  std::vector<Global> globals_;
};

}  // namespace accsh::engine

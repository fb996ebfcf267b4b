// The places where bytecode counts its turns, and from which compiled code takes over.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <string_view>

#include "ir/fragment.hpp"
#include "runtime/code.hpp"

namespace accsh::interp {

/// The entry of a function, the head of a loop, or a label that is jumped back to.
struct HotSpot {
  /// Counts a turn. Gives whether the interpreter goes on. Threads may lose each other's counts.
  bool counts_on() {
    const std::int64_t now = left.load(std::memory_order_relaxed);
    if (now > 0) left.store(now - 1, std::memory_order_relaxed);
    return now > 0;
  }

  [[nodiscard]] std::int64_t turns() const {
    return granted.load(std::memory_order_relaxed) - left.load(std::memory_order_relaxed);
  }

  /// The innermost `For` around it, or else the entry of the function.
  [[nodiscard]] const HotSpot& counted_scope() const {
    return outer->stmt == nullptr || outer->stmt->is<ir::For>() ? *outer : outer->counted_scope();
  }

  std::atomic<std::int64_t> left = 0;
  std::atomic<std::int64_t> granted = 0;
  std::atomic<runtime::Entry> entry = nullptr;
  std::shared_ptr<const void> native_code;
  bool has_asked = false;  ///< Whether an earlier run has found it hot.
  bool is_due = false;     ///< It is compiled when `left` runs out, whatever the spots around it are.

  const ir::Stmt* stmt = nullptr;  ///< Null for the entry of the function.
  HotSpot* outer = nullptr;        ///< The loop around it, or else the entry.
  std::size_t first = 0,
              end = 0;  ///< Its own place among the function's spots, and the place after its last.

  std::int64_t loops = 0;  ///< That would be compiled with it.

  // In instructions.
  std::int64_t size = 0;    ///< What would be compiled with it.
  std::int64_t weight = 1;  ///< What a turn runs, apart from inner loops and calls.

  // Of a loop: the instructions that a `Continue` and a `Break` lead to, and the registers of a `For`.
  std::size_t next = 0, after = 0;
  std::int32_t end_register = 0, step_register = 0;
};

/// Compiles what has become hot. Any thread may call it.
class Optimizer {
 public:
  virtual ~Optimizer() = default;

  /// What was hot in an earlier run is likely to be in the disk cache. Names need not be unique.
  [[nodiscard]] virtual bool was_hot(std::string_view name) const = 0;
  virtual void note_hot(std::string_view name) = 0;
  /// Whether the code keeps launching kernels on a GPU.
  [[nodiscard]] virtual bool is_feeding_gpu() const { return false; }

  virtual runtime::NativeCode compile(const ir::Function& function, const runtime::Profile& profile) = 0;
  virtual runtime::NativeCode compile(ir::Fragment fragment, const runtime::Profile& profile) = 0;
};

}  // namespace accsh::interp

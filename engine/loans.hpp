// Memory of the host program that scripts have for a while: bound to a name, or for one call.
#pragma once

#include <vector>

#include "engine/host_types.hpp"
#include "runtime/runtime.hpp"

namespace accsh::engine {

struct HostRange {
  runtime::Address start = 0;
  std::uint64_t bytes = 0;
  bool is_writable = false;
  bool is_on_device = false;

  [[nodiscard]] bool overlaps(const HostRange& other) const {
    return bytes != 0 && other.bytes != 0 && start < other.start + other.bytes && other.start < start + bytes;
  }
  bool operator==(const HostRange&) const = default;
};

/// Throws a `Fault` for elements that no object can have: null, misaligned or endless ones.
HostRange range_of(Passage passage, View elements);

/// Loans never overlap, since a device has one copy of each byte and a kernel takes two allocations to be
/// apart.
class Loans {
 public:
  /// Device memory is that of the current device of `thread`.
  explicit Loans(const runtime::Thread& thread) : thread_(thread), runtime_(thread.runtime()) {}

  /// The script's pointer to `range`. Unless scripts have all of that already, it is a new loan.
  /// Throws a `Fault` if they have only a part, or if a device cannot use it.
  runtime::Pointer lend(const HostRange& range);

  /// Throws a `Fault` if `range` is the engine's own memory, or could not be lent even if it overlapped no
  /// loan.
  void require_hosts(const HostRange& range);

  /// How many loans there are; the latest comes last.
  [[nodiscard]] std::size_t count() const { return loans_.size(); }
  [[nodiscard]] const HostRange& range(std::size_t index) const { return loans_[index].range; }

  /// Ends a loan, and drops its copies on devices. No queued work may use it.
  void take_back(std::size_t index);

  /// A pointer through which every access is a fault.
  runtime::Pointer revoked();

 private:
  struct Loan {
    HostRange range;
    runtime::Allocation* allocation;
  };

  runtime::Allocation& adopt(const HostRange& range);
  runtime::Allocation& make_empty();

  const runtime::Thread& thread_;
  runtime::Runtime& runtime_;
  std::vector<Loan> loans_;
  runtime::Allocation* empty_ = nullptr;
  runtime::Allocation* revoked_ = nullptr;
};

}  // namespace accsh::engine

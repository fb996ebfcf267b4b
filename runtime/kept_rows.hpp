// The part of the `residency` pass for a pack of rows: which of its allocations the device has, and which the
// host lacks. While all are alike, a region costs nothing for each row.
#pragma once

#include <vector>

#include "runtime/device.hpp"

namespace accsh::runtime {

class Residency;

/// The convoy's blocks must lie side by side, and last until `give_up`.
class KeptRows final : public Watcher {
 public:
  KeptRows(Residency& residency, Memory& memory, Device& device, Convoy& convoy);
  ~KeptRows() override;
  KeptRows(const KeptRows&) = delete;
  KeptRows& operator=(const KeptRows&) = delete;

  /// As the pack comes to the device. It `is_replaced` if it will be copied out before the host runs again.
  void arrive(bool is_replaced, bool needs_zeros);
  void leave();

  /// Both give false, having done nothing, if the rows must move now.
  [[nodiscard]] bool copy_in(const Site& site);
  [[nodiscard]] bool copy_out(const Site& site);

  void before_launch(bool may_write);

  /// Makes the host's rows current, and ends their watches.
  void give_up();

  void before_access(Allocation& allocation, AddressRange range, bool for_writing) override;
  void report() override;
  void unwatch(Allocation& allocation, bool is_ending) override;
  void unwatch_all(bool only_shared) override;
  bool make_room() override;

 private:
  enum class State : std::uint8_t {
    apart,   ///< The two sides may differ, and the allocation is not watched.
    agreed,  ///< Both have the host's bytes.
    stale,   ///< Only the device has.
  };
  struct Member : Watch {
    Allocation* allocation = nullptr;
    std::span<const Piece> pieces;
    State state = State::apart;
  };

  [[nodiscard]] bool can_watch_all();
  void set(Member& member, State state);
  void set_one(Member& member, State state);
  void set_all(State state);
  [[nodiscard]] bool is_time_for_all();
  void fetch(Member& member);
  void fetch_all();
  void clear();

  Residency& residency_;
  Memory& memory_;
  Device& device_;
  Convoy& convoy_;
  std::vector<Member> members_;
  State common_ = State::apart;
  std::vector<Member*> exceptions_;  ///< Those that may be in another state. Some may be listed twice.
  const Site* site_ = nullptr;       ///< Of the copy out that was put off.
  std::uint64_t failures_seen_;
  bool is_on_device_ = false;
  bool is_replaced_ = false;
  bool needs_zeros_ = false;  ///< They are written only when a kernel could see them.
  bool has_changed_ = false;  ///< In place, as it `is_replaced_`.
};

}  // namespace accsh::runtime

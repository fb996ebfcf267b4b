// Moves many short rows with one launch: the GPU's own threads fetch them from the host's heap, and put them
// back there. The host copies nothing, and the rows may lie in any order.
#pragma once

#include <cstdint>
#include <string_view>

#include "runtime/gpu/blocks.hpp"
#include "runtime/gpu/mover.hpp"

namespace accsh::runtime::gpu {

/// What one warp moves. Its two addresses are equal modulo 16.
struct Parcel {
  Address host, device;
  std::uint64_t bytes;
};

/// The one parameter of the ferry's kernel.
struct Crossing {
  Address parcels;
  std::uint64_t count;
  std::uint64_t is_upload;
};

/// The kernel, as PTX. It touches no byte outside its parcels.
extern const std::string_view ferry_kernel;

class Ferry {
 public:
  Ferry(Card& card, Memory& memory, Pins& pins, Streams& streams, Pool& pool, Mover& mover)
      : card_(card), memory_(memory), pins_(pins), streams_(streams), pool_(pool), mover_(mover) {}
  ~Ferry();
  Ferry(const Ferry&) = delete;
  Ferry& operator=(const Ferry&) = delete;

  /// Whether the convoy is best moved this way, and can be. It may use the setup stream.
  [[nodiscard]] bool accepts(const Convoy& convoy);

  /// For a convoy that it accepts.
  void carry(Direction direction, const Convoy& convoy, Stream& stream, bool is_async);

 private:
  [[nodiscard]] Manifest draw_up(const Convoy& convoy);
  [[nodiscard]] bool pin(const Convoy& convoy);
  void load_kernel();

  Card& card_;
  Memory& memory_;
  Pins& pins_;
  Streams& streams_;
  Pool& pool_;
  Mover& mover_;
  cuda::Module module_ = nullptr;
  cuda::Function kernel_ = nullptr;
};

}  // namespace accsh::runtime::gpu

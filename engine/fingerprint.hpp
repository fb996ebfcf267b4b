// Tells whether the host's bytes of a transfer have changed, in far less time than the transfer takes.
#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "runtime/device.hpp"

namespace accsh::engine {

struct Fingerprint {
  std::size_t sample = 0;            ///< The hash of a few spots, which the sizes of the pieces settle.
  std::optional<std::size_t> whole;  ///< The hash of all bytes, if they are few or it was asked for.
};

Fingerprint fingerprint_of(std::span<const runtime::Piece> pieces, bool wants_whole);

}  // namespace accsh::engine

// The PNG format.
#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace accsh::stdlib::picture {

/// The encoder counts its bytes in an `int`.
constexpr std::uint64_t most_pixels = 1U << 28, longest_side = 1'000'000;

/// `pixels` has rows from the top, with 3 bytes a pixel for RGB or 4 for RGBA. There is at least one.
std::string encode_png(std::span<const std::uint8_t> pixels, int width, int height);

}  // namespace accsh::stdlib::picture

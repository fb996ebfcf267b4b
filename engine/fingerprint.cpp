#include "engine/fingerprint.hpp"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string_view>

namespace accsh::engine {
namespace {

using runtime::Piece;

constexpr std::uint64_t most_bytes_hashed = 64 << 10;
constexpr std::uint64_t spots = 256, spot_bytes = 64;

std::string_view bytes_of(const Piece& piece) {
  return {reinterpret_cast<const char*>(piece.host), piece.size};
}

void mix(std::size_t& hash, std::string_view bytes) {
  hash = hash * 31 + std::hash<std::string_view>()(bytes);
}

std::size_t hash_whole(std::span<const Piece> pieces) {
  std::size_t hash = 0;
  for (const Piece& piece : pieces) mix(hash, bytes_of(piece));
  return hash;
}

/// Takes both ends, where a grid has its boundaries. The step is odd, so as not to stay in one column of it.
std::size_t hash_spots(std::span<const Piece> pieces, std::uint64_t bytes) {
  const std::uint64_t step = (bytes / spots + spot_bytes) | 1;
  std::size_t hash = 0;
  std::uint64_t next = 0;
  for (const Piece& piece : pieces) {
    for (; next < piece.size; next += step) mix(hash, bytes_of(piece).substr(next, spot_bytes));
    next -= piece.size;
  }
  const std::string_view last = bytes_of(pieces.back());
  mix(hash, last.substr(last.size() - std::min(last.size(), spot_bytes)));
  return hash;
}

}  // namespace

Fingerprint fingerprint_of(std::span<const Piece> pieces, bool wants_whole) {
  std::uint64_t bytes = 0;
  for (const Piece& piece : pieces) bytes += piece.size;
  if (bytes <= most_bytes_hashed) {
    const std::size_t hash = hash_whole(pieces);
    return {hash, hash};
  }
  return {hash_spots(pieces, bytes), wants_whole ? std::optional(hash_whole(pieces)) : std::nullopt};
}

}  // namespace accsh::engine

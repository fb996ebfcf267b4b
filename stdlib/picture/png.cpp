// The encoder is stb's, as the static libpng of Debian cannot be linked into a shared library.
#include "stdlib/picture/png.hpp"

#include <zlib.h>

#include <cstdlib>
#include <new>

namespace {

/// zlib packs a plot far tighter than stb does by itself. The caller frees the result.
unsigned char* deflated(const unsigned char* bytes, int size, int* packed_size, int /*quality*/) {
  uLongf room = ::compressBound(static_cast<uLong>(size));
  auto* packed = static_cast<unsigned char*>(std::malloc(room));
  if (packed == nullptr || ::compress(packed, &room, bytes, static_cast<uLong>(size)) != Z_OK) {
    std::free(packed);
    return nullptr;
  }
  *packed_size = static_cast<int>(room);
  return packed;
}

}  // namespace

#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#define STBI_WRITE_NO_STDIO
#define STBIW_ZLIB_COMPRESS deflated
#include <stb/stb_image_write.h>

namespace accsh::stdlib::picture {

std::string encode_png(std::span<const std::uint8_t> pixels, int width, int height) {
  const int channels = static_cast<int>(pixels.size()) / width / height;
  std::string file;
  const auto append = [](void* to, void* bytes, int size) {
    static_cast<std::string*>(to)->append(static_cast<const char*>(bytes), static_cast<std::size_t>(size));
  };
  if (stbi_write_png_to_func(append, &file, width, height, channels, pixels.data(), 0) == 0)
    throw std::bad_alloc();
  return file;
}

}  // namespace accsh::stdlib::picture

#include "stdlib/picture/font.hpp"

#define STB_TRUETYPE_IMPLEMENTATION
#define STBTT_STATIC
#include <stb/stb_truetype.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "stdlib/utf8.hpp"

asm(".pushsection .rodata\n"
    "accsh_font:\n"
    ".incbin \"" ACCSH_FONT_FILE
    "\"\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const unsigned char accsh_font[];

namespace accsh::stdlib::picture {
namespace {

constexpr Colour ink{34, 34, 34};

/// One line of text, laid out.
class Line {
 public:
  Line(std::string_view text, int size) {
    constexpr std::size_t longer_than_any_picture = 8192;
    stbtt_InitFont(&font_, accsh_font, 0);
    scale_ = stbtt_ScaleForPixelHeight(&font_, static_cast<float>(size));
    for (const wchar_t letter : utf8::widen(text.substr(0, longer_than_any_picture))) {
      const int glyph = stbtt_FindGlyphIndex(&font_, std::max(letter, L' '));
      glyphs_.push_back({glyph, width_});
      int advance = 0;
      stbtt_GetGlyphHMetrics(&font_, glyph, &advance, nullptr);
      width_ += scale_ * static_cast<float>(advance);
    }
  }

  [[nodiscard]] int width() const { return static_cast<int>(std::ceil(width_)); }

  /// Calls `put(x, y, cover)` for each pixel, measured from the start of the baseline.
  void render(const auto& put) const {
    for (const auto& [glyph, start] : glyphs_) {
      const float whole = std::floor(start);
      int width = 0, height = 0, left = 0, top = 0;
      unsigned char* bitmap = stbtt_GetGlyphBitmapSubpixel(&font_, scale_, scale_, start - whole, 0, glyph,
                                                           &width, &height, &left, &top);
      for (int i = 0; bitmap != nullptr && i < width * height; ++i)
        put(static_cast<int>(whole) + left + i % width, top + i / width, bitmap[i] / 255.0);
      stbtt_FreeBitmap(bitmap, nullptr);
    }
  }

 private:
  struct Placed {
    int glyph;
    float start;
  };

  stbtt_fontinfo font_{};
  float scale_ = 0, width_ = 0;
  std::vector<Placed> glyphs_;
};

}  // namespace

int text_width(std::string_view text, int size) { return Line(text, size).width(); }

void draw_text(Canvas& canvas, int x, int y, std::string_view text, Lettering lettering) {
  const Line line(text, lettering.size);
  const int start = -static_cast<int>(lettering.anchor * line.width());
  const int baseline = lettering.size / 3;
  line.render([&](int along, int down, double cover) {
    if (lettering.is_upright) return canvas.blend(x + start + along, y + baseline + down, ink, cover);
    canvas.blend(x + baseline + down, y - start - along, ink, cover);
  });
}

}  // namespace accsh::stdlib::picture

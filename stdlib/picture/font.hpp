// Sets UTF-8 text in DejaVu Sans, which is embedded so that a picture is the same on every machine.
#pragma once

#include <string_view>

#include "stdlib/picture/canvas.hpp"

namespace accsh::stdlib::picture {

struct Lettering {
  int size = 15;           ///< The height of a line, in pixels.
  double anchor = 0.5;     ///< Which point of the text is placed: 0 is its start, and 1 its end.
  bool is_upright = true;  ///< Else it reads from bottom to top.
};

int text_width(std::string_view text, int size);

/// The middle of the height of a digit comes to lie at `x` and `y`.
void draw_text(Canvas& canvas, int x, int y, std::string_view text, Lettering lettering = {});

}  // namespace accsh::stdlib::picture

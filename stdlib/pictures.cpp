// Of <accsh.h>, plots and images. The drawing itself is in picture/.
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "runtime/alarm.hpp"
#include "stdlib/array_arguments.hpp"
#include "stdlib/picture/plot.hpp"
#include "stdlib/picture/png.hpp"
#include "stdlib/state.hpp"
#include "stdlib/stream_use.hpp"
#include "stdlib/whole_files.hpp"

namespace accsh::stdlib {
namespace {

using data::to_text;
using data::View;

View real_view_of(Arguments& arguments, const Array& array) {
  if (array.element.family == data::Element::Family::complex)
    arguments.fail(Kind::usage, "complex numbers cannot be drawn; draw an array of their 'cabs' or 'creal'");
  return arguments.view_of(array);
}

bool is_logarithmic(const NamedOptions& options, std::string_view name) {
  return options.choice(name, {"linear", "log"}) == 1U;
}

picture::ScaleOptions scale_in(const Arguments& arguments, const NamedOptions& options) {
  const picture::ScaleOptions scale{options.real("min"), options.real("max"),
                                    is_logarithmic(options, "scale")};
  if (scale.min && scale.max && *scale.min >= *scale.max)
    arguments.fail(Kind::usage, "'min' is {}, which is not below the 'max' of {}", *scale.min, *scale.max);
  if (scale.is_logarithmic && (scale.min.value_or(1) <= 0 || scale.max.value_or(1) <= 0))
    arguments.fail(Kind::usage, "'min' and 'max' must be above zero on a logarithmic scale");
  return scale;
}

void save_png(const Call& call, Pointer path, std::span<const std::uint8_t> pixels, std::uint64_t width,
              std::uint64_t height) {
  const std::string_view name = string_at(call, path);
  for (const std::string_view ending :
       {".pdf", ".svg", ".eps", ".jpg", ".jpeg", ".gif", ".tif", ".tiff", ".bmp"}) {
    if (name.ends_with(ending))
      throw Fault(Kind::file, call.site->where,
                  "'{}' would be a PNG, the only kind of picture; end its name in .png", name);
  }
  save_file(call, path, [&](const WriteBytes& write) {
    write(picture::encode_png(pixels, static_cast<int>(width), static_cast<int>(height)));
  });
}

// Plots

/// Each row of an array with two axes is a series.
void add_series(const Arguments& arguments, const View& array, picture::Plot& plot) {
  constexpr std::size_t most_series = 1000;
  const std::uint64_t length = array.shape.back(), count = array.shape.size() == 2 ? array.shape.front() : 1;
  if (length != plot.x->shape.front()) {
    arguments.fail(Kind::bounds,
                   "there are {} values of x, but a series has {}; give the length after the last",
                   plot.x->shape.front(), length);
  }
  if (count == 0 || count > most_series - plot.series.size())
    arguments.fail(Kind::usage, "a plot has from 1 to {} series; draw {} alone for a heat map", most_series,
                   to_text(array.shape));
  for (std::uint64_t row = 0; row < count; ++row)
    plot.series.push_back({array.element, {length}, array.at(row * length)});
}

picture::Plot take_data(Arguments& arguments) {
  const std::vector<Array> arrays = arguments.take_arrays();
  picture::Plot plot;
  for (const Array& array : arrays) {
    const View view = real_view_of(arguments, array);
    if (view.shape.size() > 2)
      arguments.fail(Kind::usage, "a plot shows one or two axes, not {}; index the first",
                     to_text(view.shape));
    if (arrays.size() == 1) {
      plot.series = {view};
    } else if (plot.x) {
      add_series(arguments, view, plot);
    } else if (view.shape.size() == 1) {
      plot.x = view;
    } else {
      arguments.fail(Kind::usage, "the first of several arrays is x, and must be flat, not {}",
                     to_text(view.shape));
    }
  }
  if (plot.is_heat_map() && arrays.front().bytes() == 0)
    arguments.fail(Kind::bounds, "the array is {}, and has nothing to draw", to_text(arrays.front().shape));
  return plot;
}

std::optional<picture::Edges> edges_in(const Arguments& arguments, const NamedOptions& options,
                                       std::string_view low_name, std::string_view high_name) {
  const std::optional<double> low = options.real(low_name), high = options.real(high_name);
  if (!low && !high) return std::nullopt;
  if (!low || !high || !std::isnormal(*high - *low) || *low > *high)
    arguments.fail(Kind::usage,
                   "'{}' and '{}' are the edges of a heat map; give both, the first below the second",
                   low_name, high_name);
  return picture::Edges{*low, *high};
}

bool output_has_colour(const Call& call) {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string_view(value != nullptr ? value : "");
  };
  return !call.thread->runtime().options().output && ::isatty(STDOUT_FILENO) != 0 &&
         variable("NO_COLOR").empty() && variable("TERM") != "dumb";
}

void plot_arrays(Call& call, Pointer path) {
  constexpr std::uint64_t least_side = 200, most_side = 8000, bytes_for_pixel = 16;
  Arguments arguments(call);
  picture::Plot plot = take_data(arguments);
  const NamedOptions options =
      arguments.take_options({"title", "xlabel", "ylabel", "label", "min", "max", "scale", "xscale", "xmin",
                              "xmax", "ymin", "ymax", "width", "height"});
  plot.labels = options.all("label");
  plot.title = options.text("title").value_or("");
  plot.x_label = options.text("xlabel").value_or("");
  plot.y_label = options.text("ylabel").value_or("");
  plot.values = scale_in(arguments, options);
  plot.is_x_logarithmic = is_logarithmic(options, "xscale");
  plot.x_edges = edges_in(arguments, options, "xmin", "xmax");
  plot.y_edges = edges_in(arguments, options, "ymin", "ymax");
  if (!plot.is_heat_map() && (plot.x_edges || plot.y_edges))
    arguments.fail(Kind::usage, "'xmin', 'xmax', 'ymin' and 'ymax' are for a heat map, and this has lines");
  plot.poll = [&] { call.thread->runtime().alarm().check(call.site->where); };
  if (plot.is_heat_map() && (plot.is_x_logarithmic || !plot.labels.empty()))
    arguments.fail(Kind::usage, "'label' and 'xscale' are for lines, and this is a heat map");
  if (plot.labels.size() > plot.series.size())
    arguments.fail(Kind::usage, "there are {} labels for {} series", plot.labels.size(), plot.series.size());
  const std::uint64_t width =
      options.count("width", least_side, most_side).value_or(plot.is_heat_map() ? 700 : 800);
  const std::uint64_t height =
      options.count("height", least_side, most_side).value_or(plot.is_heat_map() ? 600 : 500);

  if (is_null(path)) {
    write_text(call, standard_output, picture::print_plot(plot, output_has_colour(call)));
    return;
  }
  require_room(call, width * height * bytes_for_pixel);
  const picture::Canvas canvas = picture::draw_plot(plot, static_cast<int>(width), static_cast<int>(height));
  save_png(call, path, canvas.bytes(), width, height);
}

// Images

std::vector<std::uint8_t> mapped_pixels(const View& grid, const picture::ScaleOptions& options) {
  const picture::Scale scale({&grid, 1}, options);
  const picture::ColourMap colours;
  std::vector<std::uint8_t> pixels;
  pixels.reserve(3 * data::count_of(grid.shape));
  for (std::uint64_t i = 0, count = data::count_of(grid.shape); i < count; ++i) {
    const picture::Colour colour = colours(scale.share_of(grid.real_at(i)));
    pixels.insert(pixels.end(), {colour.red, colour.green, colour.blue});
  }
  return pixels;
}

/// A real may miss its range by the rounding of a sum.
std::vector<std::uint8_t> given_pixels(const Arguments& arguments, const View& image) {
  const bool is_level = image.element.is_whole() && image.element.family != data::Element::Family::boolean;
  std::vector<std::uint8_t> pixels(data::count_of(image.shape));
  for (std::uint64_t i = 0; i < pixels.size(); ++i) {
    const double level = std::round(image.real_at(i) * (is_level ? 1 : 255));
    if (!(level >= 0 && level <= 255)) {
      const data::Shape index{i / image.shape[2] / image.shape[1], i / image.shape[2] % image.shape[1],
                              i % image.shape[2]};
      arguments.fail(Kind::usage, "element {} is {}, but a colour of the type '{}' is from 0 to {}",
                     to_text(index), to_text(image.element, image.at(i)), image.element.name(),
                     is_level ? 255 : 1);
    }
    pixels[i] = static_cast<std::uint8_t>(level);
  }
  return pixels;
}

void save_image(Call& call, Pointer path) {
  constexpr std::uint64_t bytes_for_pixel = 12;
  Arguments arguments(call);
  const View image = real_view_of(arguments, arguments.take_array());
  const data::Shape& shape = image.shape;
  const bool has_channels = shape.size() == 3 && (shape[2] == 3 || shape[2] == 4);
  if (shape.size() != 2 && !has_channels)
    arguments.fail(Kind::usage, "an image is [height][width], with [3] or [4] for colours, not {}",
                   to_text(shape));
  if (image.bytes().empty() || std::max(shape[0], shape[1]) > picture::longest_side ||
      shape[0] * shape[1] > picture::most_pixels) {
    arguments.fail(Kind::limit, "an image has from 1 to {} pixels, and at most {} a side, so it cannot be {}",
                   picture::most_pixels, picture::longest_side, to_text(shape));
  }
  const picture::ScaleOptions scale = scale_in(
      arguments, has_channels ? arguments.take_options({}) : arguments.take_options({"min", "max", "scale"}));
  require_room(call, shape[0] * shape[1] * bytes_for_pixel);
  save_png(call, path, has_channels ? given_pixels(arguments, image) : mapped_pixels(image, scale), shape[1],
           shape[0]);
}

}  // namespace

void add_pictures(Table& table) {
  table.host("void accsh_plot(const char*, ...);", [](Call& call, Pointer path) { plot_arrays(call, path); });
  table.host("void accsh_save_image(const char*, ...);",
             [](Call& call, Pointer path) { save_image(call, path); });
}

}  // namespace accsh::stdlib

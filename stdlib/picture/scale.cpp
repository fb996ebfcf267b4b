#include "stdlib/picture/scale.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>

namespace accsh::stdlib::picture {
namespace {

/// The least of 1, 2 or 5 times a power of ten that is at least `least`.
long double round_step(long double least) {
  const long double unit = std::pow(10.0L, std::floor(std::log10(least)));
  for (const int factor : {1, 2, 5}) {
    if (factor * unit >= least) return factor * unit;
  }
  return 10 * unit;
}

int exponent_of(long double value) { return static_cast<int>(std::floor(std::log10(value) + 1e-9L)); }

/// "2.5e-7", where printf would give "2.5e-07".
std::string scientific(double value, int decimals) {
  const std::string text = fmt::format("{:.{}e}", value, decimals);
  const std::size_t mark = text.find('e');
  return fmt::format("{}e{}", text.substr(0, mark), std::stoi(text.substr(mark + 1)));
}

/// With just the digits that tell ticks `step` apart, in the notation that suits the `largest` of them.
std::string label_for(double value, long double step, double largest) {
  if (value == 0) return "0";
  if (largest < 1e6 && largest >= 1e-3) return fmt::format("{:.{}f}", value, std::max(0, -exponent_of(step)));
  return scientific(value, std::max(0, exponent_of(std::fabs(value)) - exponent_of(step)));
}

std::uint8_t encode_srgb(double light) {
  light = std::clamp(light, 0.0, 1.0);
  const double value = light <= 0.0031308 ? 12.92 * light : 1.055 * std::pow(light, 1 / 2.4) - 0.055;
  return static_cast<std::uint8_t>(std::lround(255 * value));
}

/// From Oklab, in which distance is close to how different two colours look.
Colour from_oklab(double lightness, double chroma, double degrees) {
  const double a = chroma * std::cos(degrees * std::numbers::pi / 180);
  const double b = chroma * std::sin(degrees * std::numbers::pi / 180);
  const double l = std::pow(lightness + 0.396338 * a + 0.215804 * b, 3);
  const double m = std::pow(lightness - 0.105561 * a - 0.063854 * b, 3);
  const double s = std::pow(lightness - 0.089484 * a - 1.291486 * b, 3);
  return {encode_srgb(4.076742 * l - 3.307712 * m + 0.230970 * s),
          encode_srgb(-1.268438 * l + 2.609757 * m - 0.341319 * s),
          encode_srgb(-0.004196 * l - 0.703419 * m + 1.707615 * s)};
}

}  // namespace

Scale::Scale(std::span<const data::View> arrays, const ScaleOptions& options, double margin)
    : low_(DBL_MAX), high_(-DBL_MAX), is_logarithmic_(options.is_logarithmic) {
  for (const data::View& array : arrays) {
    for (std::uint64_t i = 0, count = data::count_of(array.shape); i < count; ++i) {
      const double position = position_of(array.real_at(i));
      if (!std::isfinite(position)) continue;
      low_ = std::min(low_, position);
      high_ = std::max(high_, position);
    }
  }
  if (low_ > high_) low_ = high_ = 0;
  if (options.min) high_ = std::max(high_, low_ = position_of(*options.min));
  if (options.max) low_ = std::min(low_, high_ = position_of(*options.max));
  widen(options, margin);
}

/// Values that differ by no more than rounding are shown as the constant that they are.
void Scale::widen(const ScaleOptions& options, double margin) {
  const double size = std::max(std::fabs(low_), std::fabs(high_));
  const bool is_constant = high_ - low_ <= std::max(size * 1e-13, DBL_MIN);
  const double room = !is_constant                       ? margin * high_ - margin * low_
                      : size < 1e-300 || is_logarithmic_ ? 1
                                                         : size / 10;
  const bool is_stuck = is_constant && options.min && options.max;
  const double limit = is_logarithmic_ ? std::log10(DBL_MAX) : DBL_MAX;
  if (!options.min || is_stuck) low_ = std::max(low_ - room, -DBL_MAX);
  if (!options.max || is_stuck) high_ = std::min(high_ + room, limit);
}

double Scale::position_of(double value) const {
  if (!is_logarithmic_) return value;
  return value > 0 ? std::log10(value) : NAN;
}

/// The differences may be too large for a `double`.
double Scale::share_of(double value) const {
  const long double low = low_;
  return static_cast<double>((position_of(value) - low) / (high_ - low));
}

/// One label alone tells nothing of the scale. A step is at most 2.5 times what was asked for, so asking for
/// six always gives two.
std::vector<Tick> Scale::ticks(int most, bool is_whole) const {
  constexpr int enough = 6;
  std::vector<Tick> found = round_ticks(most, is_whole);
  while (found.size() < 2 && ++most <= enough) found = round_ticks(most, is_whole);
  return found;
}

std::vector<Tick> Scale::round_ticks(int most, bool is_whole) const {
  const bool has_decades = is_logarithmic_ && std::floor(high_) > std::ceil(low_);
  const bool is_narrow = is_logarithmic_ && !has_decades;
  const long double low = is_narrow ? std::pow(10.0L, low_) : low_,
                    high = is_narrow ? std::pow(10.0L, high_) : high_;
  const long double step =
      round_step(std::max((high - low) / std::max(most, 2), is_whole || has_decades ? 1.0L : 0));
  const long double first = std::ceil(low / step - 1e-9L);
  const auto largest = static_cast<double>(std::max(std::fabs(low), std::fabs(high)));
  std::vector<Tick> ticks;
  for (int i = 0; i <= most + 2 && (first + i) * step <= high + step * 1e-9L; ++i) {
    const auto value = static_cast<double>((first + i) * step);
    if (has_decades) {
      ticks.push_back({(value - low_) / (high_ - low_), fmt::format("1e{}", std::lround(value))});
    } else if (const double share = share_of(value); std::isfinite(share)) {
      ticks.push_back({share, label_for(value, step, largest)});
    }
  }
  return ticks;
}

ColourMap::ColourMap() : colours_(256) {
  for (std::size_t i = 0; i < colours_.size(); ++i) {
    const double share = static_cast<double>(i) / static_cast<double>(colours_.size() - 1);
    // Screens have the least room for chroma at teal.
    const double chroma = 0.095 + (share < 0.45 ? 0.12 : 0.29) * (share - 0.45) * (share - 0.45);
    colours_[i] = from_oklab(std::lerp(0.26, 0.94, share), chroma, std::lerp(305.0, 104.0, share));
  }
}

Colour ColourMap::operator()(double share) const {
  constexpr Colour grey{190, 190, 190};
  if (std::isnan(share)) return grey;
  return colours_[static_cast<std::size_t>(std::lround(std::clamp(share, 0.0, 1.0) * 255))];
}

}  // namespace accsh::stdlib::picture

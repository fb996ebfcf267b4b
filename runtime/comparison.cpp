#include "runtime/comparison.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

namespace accsh::runtime {
namespace {

template <typename T>
T element_at(std::span<const std::byte> bytes, std::uint64_t offset) {
  T value{};
  std::memcpy(&value, bytes.data() + offset, std::min<std::uint64_t>(sizeof value, bytes.size() - offset));
  return value;
}

long double float_at(std::span<const std::byte> bytes, std::uint64_t offset, Scalar type) {
  if (type == Scalar::f32) return element_at<float>(bytes, offset);
  return type == Scalar::f64 ? element_at<double>(bytes, offset) : element_at<long double>(bytes, offset);
}

std::string text_at(std::span<const std::byte> bytes, std::uint64_t offset, Scalar type) {
  if (type == Scalar::f32) return fmt::to_string(element_at<float>(bytes, offset));
  if (is_float(type)) return fmt::to_string(static_cast<double>(float_at(bytes, offset, type)));
  const std::uint32_t unused = 64 - 8 * size_of(type);
  const std::uint64_t high = element_at<std::uint64_t>(bytes, offset) << unused;
  return is_signed(type) ? fmt::to_string(static_cast<std::int64_t>(high) >> unused)
                         : fmt::to_string(high >> unused);
}

/// Of a sample of the finite elements.
double mean_magnitude(std::span<const std::byte> bytes, Scalar type) {
  constexpr std::uint64_t samples = 4093;
  const std::uint64_t count = bytes.size() / size_of(type), step = (count / samples) | 1;
  double sum = 0, taken = 0;
  for (std::uint64_t index = 0; index < count; index += step) {
    const auto value = static_cast<double>(float_at(bytes, index * size_of(type), type));
    if (std::isfinite(value)) sum += std::abs(value), ++taken;
  }
  return taken == 0 ? 0 : sum / taken;
}

class BlockComparison {
 public:
  /// `noise` is the largest mean magnitude of any array that the kernel reads.
  BlockComparison(const MemoryUse& use, std::span<const std::byte> expected,
                  std::span<const std::byte> actual, double noise, double sum_error)
      : use_(use), expected_(expected), actual_(actual), noise_(noise), sum_error_(sum_error) {
    if (use.stored.size() == 1 && is_float(*use.stored.begin()))
      mean_ = mean_magnitude(expected, *use.stored.begin());
  }

  [[nodiscard]] std::optional<std::uint64_t> first_difference() const {
    for (std::uint64_t offset = 0;;) {
      offset = static_cast<std::uint64_t>(
          std::ranges::mismatch(expected_.subspan(offset), actual_.subspan(offset)).in1 - expected_.begin());
      if (offset == expected_.size()) return std::nullopt;
      const auto type = std::ranges::find_if(
          use_.stored, [&](Scalar each) { return is_rounding(offset - offset % size_of(each), each); });
      if (type == use_.stored.end()) return offset;
      offset = std::min<std::uint64_t>(offset - offset % size_of(*type) + size_of(*type), expected_.size());
    }
  }

 private:
  /// Half of the digits must agree. What is left of a difference of larger numbers may have none.
  [[nodiscard]] bool is_rounding(std::uint64_t offset, Scalar type) const {
    if (!is_float(type)) return false;
    constexpr double ulps_of_noise = 1024;
    const long double wanted = float_at(expected_, offset, type), found = float_at(actual_, offset, type);
    if (use_.is_reduced || (std::isnan(wanted) && std::isnan(found))) return true;
    const long double largest = std::max(std::abs(wanted), std::abs(found));
    const bool is_single = type == Scalar::f32;
    // Beside other types, so small a number is likely to be an integer.
    if (use_.stored.size() > 1 &&
        largest < (is_single ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min()))
      return false;
    const double epsilon =
        is_single ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
    return std::isfinite(largest) &&
           std::abs(wanted - found) <= std::sqrt(epsilon) * std::max<long double>(largest, mean_) +
                                           ulps_of_noise * epsilon * noise_ + sum_error_;
  }

  const MemoryUse& use_;
  std::span<const std::byte> expected_, actual_;
  double noise_, sum_error_, mean_ = 0;
};

MemoryUse use_of(const Launch& launch, const Allocation& block) {
  MemoryUse all;
  const auto add = [&](const MemoryUse& use) {
    if (all.stored.empty()) all.name = use.name;
    all.loaded.insert(use.loaded.begin(), use.loaded.end());
    all.stored.insert(use.stored.begin(), use.stored.end());
    all.is_reduced |= use.is_reduced;
  };
  for (std::size_t index = 0; index < launch.arguments.size(); ++index) {
    if (launch.kernel.arguments[index] == Scalar::ptr && launch.arguments[index].pointer.bounds == &block)
      add(launch.kernel.compared[index]);
  }
  if (all.stored.empty()) add(launch.kernel.compared.back());
  return all;
}

std::vector<std::byte> bytes_of_block(Device& device, const Allocation& block, const Site& site) {
  if (device.processor() != Processor::gpu || device.find(block.base) == nullptr)
    return {block.data(), block.data() + block.extent()};
  std::vector<std::byte> bytes(block.size);
  const Piece piece{reinterpret_cast<Address>(bytes.data()), block.base, block.size, nullptr, &block};
  device.transfer(Direction::download, {&piece, 1}, queue_sync, site);
  device.wait(queue_sync);
  return bytes;
}

}  // namespace

// The errors of the additions mostly cancel, and so grow as the root of their number.
double error_of_sum(double sum, double size, double count, double epsilon) {
  constexpr double margin = 4;
  const double error = margin * std::sqrt(count) * epsilon * size;
  return std::isfinite(error) && error > std::sqrt(epsilon) * std::abs(sum) ? error : 0;
}

void compare_results(Device& device, const Launch& launch, Expectation expected) {
  device.wait_all();
  std::ranges::sort(expected.blocks, {}, [](const auto& entry) { return entry.first->base; });
  double noise = 0;
  for (const auto& [block, bytes] : expected.blocks) {
    const MemoryUse use = use_of(launch, *block);
    if (use.loaded.size() == 1 && is_float(*use.loaded.begin()))
      noise = std::max(noise, mean_magnitude(bytes, *use.loaded.begin()));
  }
  for (const auto& [block, bytes] : expected.blocks) {
    const MemoryUse use = use_of(launch, *block);
    if (use.stored.empty() || bytes.empty()) continue;
    const std::vector<std::byte> actual = bytes_of_block(device, *block, launch.kernel.site);
    const std::optional<std::uint64_t> offset =
        BlockComparison(use, bytes, actual, noise, expected.sum_error).first_difference();
    if (!offset) continue;

    const bool has_one_type = use.stored.size() == 1;
    const Scalar type = has_one_type ? *use.stored.begin() : Scalar::u8;
    const std::uint64_t start = *offset - *offset % size_of(type);
    const std::uint64_t index =
        (start + (block->origin == Origin::device ? block->section_offset : 0)) / size_of(type);
    throw Fault(Kind::differs, launch.kernel.site.where,
                "{}'{}' is {} after this region, but {} if its loops run in order; run a small case with "
                "--check to find the race",
                bytes.size() == size_of(type)
                    ? ""
                    : fmt::format("{} {} of ", has_one_type ? "element" : "byte", index),
                use.name, text_at(actual, start, type), text_at(bytes, start, type));
  }
}

}  // namespace accsh::runtime

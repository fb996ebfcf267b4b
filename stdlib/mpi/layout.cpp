#include "stdlib/mpi/layout.hpp"

#include <algorithm>
#include <utility>

namespace accsh::stdlib::mpi {
namespace {

/// Beyond any address, and far from where the library's own arithmetic would wrap.
constexpr Wide farthest = Wide{1} << 48;

constexpr int deepest = 200;

bool is_one_run(const Part& part) {
  const Layout& element = *part.type;
  return element.is_one_run && (part.length == 1 || element.extent == element.size) &&
         (part.repeats == 1 || part.stride == Wide{part.length} * element.size);
}

}  // namespace

void Span::cover(Span other) {
  if (other.is_empty()) return;
  *this = is_empty() ? other : Span{std::min(low, other.low), std::max(high, other.high)};
}

Span Span::repeated(Wide count, Wide stride) const {
  if (count == 0 || is_empty()) return {};
  const Wide last = (count - 1) * stride;
  return {low + std::min<Wide>(last, 0), high + std::max<Wide>(last, 0)};
}

Span Part::span() const {
  return type->span.repeated(length, type->extent).repeated(repeats, stride).shifted(offset);
}

std::optional<Layout> lay_out(std::vector<Part> parts) {
  std::erase_if(parts, [](const Part& part) { return part.span().is_empty(); });
  Layout layout;
  for (const Part& part : parts) {
    const Span span = part.span();
    const Wide size = layout.size + Wide{part.repeats} * part.length * part.type->size;
    if (size > farthest || span.low < -farthest || span.high > farthest || part.type->depth == deepest)
      return std::nullopt;
    layout.is_one_run &= is_one_run(part) && (layout.size == 0 || span.low == layout.span.high);
    layout.size = static_cast<std::int64_t>(size);
    layout.span.cover(span);
    layout.depth = std::max(layout.depth, part.type->depth + 1);
  }
  layout.parts = std::move(parts);
  return layout;
}

void for_each_run(const Layout& layout, std::int64_t offset, std::int64_t count, const VisitRun& visit) {
  if (count == 0 || layout.size == 0) return;
  const auto low = static_cast<std::int64_t>(layout.span.low);
  if (layout.is_one_run && layout.extent == layout.size) return visit(offset + low, count * layout.size);
  for (std::int64_t element = 0; element < count; ++element) {
    const std::int64_t start = offset + element * layout.extent;
    if (layout.is_one_run) {
      visit(start + low, layout.size);
      continue;
    }
    for (const Part& part : layout.parts) {
      for (std::int64_t row = 0; row < part.repeats; ++row)
        for_each_run(*part.type, static_cast<std::int64_t>(start + part.offset + row * part.stride),
                     part.length, visit);
    }
  }
}

}  // namespace accsh::stdlib::mpi

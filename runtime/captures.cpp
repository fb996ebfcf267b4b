#include "runtime/captures.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/faults.hpp"
#include "runtime/memory.hpp"

namespace accsh::runtime {
namespace {

std::byte* bytes_at(Address address) { return reinterpret_cast<std::byte*>(address); }

}  // namespace

bool Captures::Copy::is_usable() const { return Pointer{start, original}.allows(other->size, true); }

void Captures::add(const Region& region, const Section& section, const Layout& layout) {
  for (const Span& span : layout.spans) {
    const auto overlaps = [&](const Copy& copy) {
      return copy.start < span.start + span.size && span.start < copy.start + copy.other->size;
    };
    if (span.size == 0 || span.level + 1 != layout.shapes.size() || std::ranges::any_of(copies_, overlaps))
      continue;
    Allocation* other = memory_.allocate(span.size, 16, Origin::library, section.site);
    if (other == nullptr) fail_object_size(section.site, span.size);
    memory_.hold(*span.allocation);
    const Copy& copy =
        copies_.emplace_back(&region, span.allocation, span.start, other, section.copies_out());
    if ((section.copies_in() || layout.has_gaps(span)) && copy.is_usable())
      std::memcpy(other->data(), bytes_at(span.start), span.size);
  }
}

void Captures::close(const Region& region, bool copies_out) {
  std::erase_if(copies_, [&](const Copy& copy) {
    if (copy.region != &region) return false;
    if (copies_out && copy.goes_out && copy.is_usable())
      std::memcpy(bytes_at(copy.start), copy.other->data(), copy.other->size);
    memory_.release(*copy.other);
    memory_.drop(*copy.original);
    return true;
  });
}

void Captures::update(const Layout& layout, bool goes_in) {
  for (const Copy& copy : copies_) {
    const auto move = [&](Address start, std::uint64_t bytes) {
      const Address low = std::max(start, copy.start),
                    high = std::min(start + bytes, copy.start + copy.other->size);
      std::byte* kept = low < high && copy.is_usable() ? copy.other->data() + (low - copy.start) : nullptr;
      if (kept != nullptr)
        std::memcpy(goes_in ? kept : bytes_at(low), goes_in ? bytes_at(low) : kept, high - low);
    };
    for (const Span& span : layout.spans) layout.for_each_run(span, move);
  }
}

void Captures::trade_places() {
  for (const Copy& copy : copies_) {
    if (copy.is_usable())
      std::swap_ranges(copy.other->data(), copy.other->data() + copy.other->size, bytes_at(copy.start));
  }
}

}  // namespace accsh::runtime

#include "runtime/known_rows.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/present_table.hpp"

namespace accsh::runtime {
namespace {

constexpr std::size_t most_arrays = 64;

}  // namespace

void KnownRows::add(const Section& section, const Layout& layout) {
  Array array{section.base.address, section.dimensions, {}};
  for (const Span& span : layout.spans) {
    // Memory that the host program takes back could not be compared.
    if (span.size == 0 || span.mapping == nullptr || span.allocation->origin == Origin::foreign) return;
    span.mapping->is_remembered = true;
    if (span.level + 1 == layout.shapes.size()) continue;
    const auto* first = reinterpret_cast<const std::byte*>(span.start);
    array.tables.push_back({span.allocation, span.start, {first, first + span.size}});
  }
  if (arrays_.size() == most_arrays) arrays_.erase(arrays_.begin());
  arrays_.push_back(std::move(array));
}

bool KnownRows::contains(const Section& section) const {
  const auto is_unchanged = [](const Table& table) {
    before_host_access(*table.owner, table.start, table.pointers.size(), false);
    return std::memcmp(reinterpret_cast<const void*>(table.start), table.pointers.data(),
                       table.pointers.size()) == 0;
  };
  return std::ranges::any_of(arrays_, [&](const Array& array) {
    return array.base == section.base.address && array.dimensions == section.dimensions &&
           std::ranges::all_of(array.tables, is_unchanged);
  });
}

}  // namespace accsh::runtime

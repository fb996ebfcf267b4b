#include "runtime/section.hpp"

#include <algorithm>
#include <cstring>
#include <span>

#include "runtime/faults.hpp"
#include "runtime/present_table.hpp"
#include "runtime/thread.hpp"

namespace accsh::runtime {
namespace {

[[noreturn]] void fail_extent(const Section& section, std::string_view problem) {
  throw Fault(Kind::bounds, section.site->where, "{} {}; write it as [start:length]", section.spelling(),
              problem);
}

std::int64_t add_product(const Section& section, std::int64_t sum, std::int64_t count, std::int64_t stride) {
  std::int64_t product = 0;
  if (__builtin_mul_overflow(count, stride, &product) || __builtin_add_overflow(sum, product, &sum)) {
    fail_extent(section, "is larger than any memory");
  }
  return sum;
}

/// Of dimensions with no pointer between them.
SpanShape shape_of(const Section& section, std::span<const Dimension> dimensions) {
  SpanShape shape;
  std::int64_t size = dimensions.back().stride;
  bool is_empty = size <= 0;
  for (const Dimension& dimension : dimensions) {
    if (dimension.length < 0) fail_extent(section, "has a negative length");
    is_empty |= dimension.length == 0 || dimension.stride <= 0;
    shape.offset = add_product(section, shape.offset, dimension.start, dimension.stride);
    size = add_product(section, size, dimension.length - 1, dimension.stride);
  }
  if (is_empty) return shape;
  shape.size = size;

  std::int64_t run = dimensions.back().stride;
  for (auto dimension = dimensions.rbegin(); dimension != dimensions.rend(); ++dimension) {
    if (dimension->length == 1) continue;
    if (shape.repeats.empty() && run >= dimension->stride) {
      run += (dimension->length - 1) * dimension->stride;
    } else {
      shape.repeats.insert(shape.repeats.begin(), *dimension);
    }
  }
  shape.run = run;
  return shape;
}

class Expander {
 public:
  Expander(const Thread& thread, const Section& section, const PresentTable& present)
      : thread_(thread), section_(section), present_(present) {}

  Layout run() {
    if (section_.dimensions.empty()) {
      add_whole_allocation();
      return std::move(layout_);
    }
    layout_.shapes = shapes_of(section_);
    add(section_.base, section_.holder, 0);
    // The loop meets the spans that it adds, so it goes level by level.
    for (std::size_t index = 0; index < layout_.spans.size(); ++index) {
      const Span table = layout_.spans[index];
      if (table.level + 1 == layout_.shapes.size()) break;
      if (is_readable(table)) add_rows(table);
    }
    return std::move(layout_);
  }

 private:
  void add_whole_allocation() {
    const Bounds& bounds = *section_.base.bounds;
    // What is freed has no size, but must not pass for an empty section.
    const Allocation* allocation = allocation_of(section_.base);
    const std::uint64_t size = allocation != nullptr && allocation->is_live ? allocation->extent() : 1;
    const Address start = allocation != nullptr ? bounds.base : section_.base.address;
    layout_.shapes.push_back(
        {.offset = static_cast<std::int64_t>(start - section_.base.address), .size = size});
    add(section_.base, section_.holder, 0);
  }

  [[nodiscard]] bool is_readable(const Span& table) const {
    if (table.size == 0 || table.allocation->is_live) return true;
    // A mapping holds its memory, unless that is the host program's.
    const Mapping* mapping = present_.find(table.start, table.size);
    return table.allocation->origin != Origin::foreign && mapping != nullptr &&
           mapping->contains(table.start, table.size);
  }

  void add_rows(const Span& table) {
    if (table.size != 0) before_host_access(*table.allocation, table.start, table.size, false);
    if (table.level == 0) layout_.spans.reserve(1 + table.size / sizeof(Address));
    layout_.for_each_run(table, [&](Address start, std::uint64_t bytes) {
      for (Address holder = start; holder + sizeof(Address) <= start + bytes; holder += sizeof(Address)) {
        add(load_pointer(thread_.memory(), holder), holder, table.level + 1);
      }
    });
  }

  void add(Pointer pointer, Address holder, std::uint32_t level) {
    if (pointer.address == 0) return;
    const SpanShape& shape = layout_.shapes[level];
    const Pointer first{pointer.address + shape.offset, pointer.bounds};
    Allocation* allocation = allocation_of(pointer);
    if (shape.size != 0 && !lies_within(first, shape.size)) {
      const bool is_freed = allocation != nullptr && !allocation->is_live;
      if (!is_freed || section_.action != DataAction::release) fail(first, shape, level);
    }
    // A member is reached through a pointer to its struct.
    const bool is_member = level == 0 && holder != 0 && section_.is_member();
    layout_.spans.push_back(
        {.start = first.address,
         .size = shape.size,
         .allocation = allocation,
         .origin = is_member ? load_pointer(thread_.memory(), holder).address : pointer.address,
         .holder = holder,
         .level = level});
  }

  [[noreturn]] void fail(Pointer first, const SpanShape& shape, std::uint32_t level) const {
    const Site& site = *section_.site;
    const Allocation* allocation = allocation_of(first);
    if (allocation == nullptr) fail_range(thread_, site, first, shape.size, false);
    const std::string subject = fmt::format("{}{}", level == 0 ? "" : "a row of ", section_.spelling());
    if (!allocation->is_live) {
      Fault fault(Kind::use_after_free, site.where,
                  "{} is in a data clause, but its memory was freed; free it after its last data clause",
                  subject);
      if (allocation->origin == Origin::heap && allocation->freed_at != nullptr) {
        fault.diagnostic.note(allocation->freed_at->where, "it was freed here");
      }
      throw std::move(fault);
    }
    const std::int64_t unit = level + 1 == layout_.shapes.size() ? section_.dimensions.back().stride
                                                                 : std::int64_t{sizeof(Address)};
    const std::int64_t from = static_cast<std::int64_t>(first.address - allocation->base) / unit;
    const std::string_view noun = unit == 1 ? "bytes" : "elements";
    throw Fault(Kind::bounds, site.where,
                "{} takes {} {} from number {}, but its allocation has only {}; a subarray is [start:length]",
                subject, shape.size / unit, noun, from, allocation->extent() / unit);
  }

  const Thread& thread_;
  const Section& section_;
  const PresentTable& present_;
  Layout layout_;
};

}  // namespace

bool Section::has_rows() const {
  return dimensions.size() > 1 && std::any_of(dimensions.begin() + 1, dimensions.end(),
                                              [](const Dimension& next) { return next.through_pointer; });
}

Section Section::without_rows() const {
  Section table = *this;
  const auto rows = std::find_if(table.dimensions.begin() + 1, table.dimensions.end(),
                                 [](const Dimension& next) { return next.through_pointer; });
  table.dimensions.erase(rows, table.dimensions.end());
  return table;
}

std::string Section::spelling() const {
  if (is_of_routine) return fmt::format("the data of '{}'", site->name);
  if (!is_subarray) return fmt::format("'{}'", site->name);
  std::string text = "'" + site->name;
  for (const Dimension& dimension : dimensions)
    text += fmt::format("[{}:{}]", dimension.start, dimension.length);
  return text + "'";
}

std::vector<SpanShape> shapes_of(const Section& section) {
  std::vector<SpanShape> shapes;
  const auto end = section.dimensions.end();
  for (auto first = section.dimensions.begin(); first != end;) {
    const auto last =
        std::find_if(first + 1, end, [](const Dimension& next) { return next.through_pointer; });
    shapes.push_back(shape_of(section, {first, last}));
    first = last;
  }
  return shapes;
}

Layout lay_out(const Thread& thread, const Section& section, const PresentTable& present) {
  return Expander(thread, section, present).run();
}

Pointer load_pointer(const Memory& memory, Address holder) {
  if (Allocation* object = allocation_of({holder, memory.look_up(holder, Side::host)}))
    before_host_access(*object, holder, sizeof(Address), false);
  Address address = 0;
  std::memcpy(&address, reinterpret_cast<const void*>(holder), sizeof address);
  return {address, memory.look_up(address, Side::host)};
}

}  // namespace accsh::runtime

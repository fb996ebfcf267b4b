// Turns what a data clause names into the stretches of host memory that it covers.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/memory.hpp"
#include "support/offload.hpp"

namespace accsh::runtime {

struct Mapping;
class PresentTable;

/// One `[start:length]`.
struct Dimension {
  std::int64_t start = 0;
  std::int64_t length = 0;
  std::int64_t stride = 0;       ///< Bytes in one element.
  bool through_pointer = false;  ///< The elements of the dimension before are pointers that lead here.

  bool operator==(const Dimension&) const = default;
};

/// One variable of a data clause, or the range of a call such as `acc_copyin`, with its values known.
struct Section {
  const Site* site = nullptr;
  DataAction action = DataAction::copy;
  Pointer base = null_pointer;
  std::vector<Dimension> dimensions;  ///< None: the allocation that `base` points into.
  Address holder = 0;                 ///< Where `base` was loaded from, if that pointer is to be attached.
  DataModifiers modifiers;
  bool finalize = false;
  bool if_present = false;
  bool is_subarray = false;
  bool is_of_routine = false;  ///< Then the site's name is the routine's.

  [[nodiscard]] bool copies_in() const { return action == DataAction::copy || action == DataAction::copyin; }
  [[nodiscard]] bool copies_out() const {
    return action == DataAction::copy || action == DataAction::copyout;
  }
  [[nodiscard]] bool creates() const {
    return copies_in() || copies_out() || action == DataAction::create ||
           action == DataAction::device_resident;
  }
  [[nodiscard]] bool is_member() const { return modifiers.struct_bytes != 0; }
  [[nodiscard]] bool has_rows() const;
  [[nodiscard]] Section without_rows() const;

  /// `'a[2:10]'`, with its quotes, for messages.
  [[nodiscard]] std::string spelling() const;
};

/// The part of a section that lies in one allocation: an array, a table of row pointers, or a row.
struct Span {
  Address start = 0;
  std::uint64_t size = 0;  ///< From its first byte to its last, with any gaps. May be zero.
  Allocation* allocation = nullptr;
  Address origin = 0;          ///< The pointer that it was reached through,
  Address holder = 0;          ///< and where that is stored, or 0.
  Mapping* mapping = nullptr;  ///< Set by the data manager, as are the next two.
  Mapping* parent = nullptr;   ///< The mapping of `holder`, while the clause is being carried out.
  bool is_attached = false;
  std::uint32_t level = 0;  ///< How many pointers lie between it and the section's base.
};

/// The shape that all spans of one level have.
struct SpanShape {
  std::int64_t offset = 0;  ///< Of the first byte, from the pointer.
  std::uint64_t size = 0;
  std::uint64_t run = 0;           ///< Contiguous bytes,
  std::vector<Dimension> repeats;  ///< which these repeat, if the span has gaps.
};

struct Layout {
  std::vector<SpanShape> shapes;  ///< By level.
  std::vector<Span> spans;        ///< In order of level. Null pointers have none.

  [[nodiscard]] bool has_gaps(const Span& span) const { return !shapes[span.level].repeats.empty(); }

  /// Calls `visit(start, bytes)` for each contiguous run of a span.
  template <typename Visit>
  void for_each_run(const Span& span, const Visit& visit) const {
    const SpanShape& shape = shapes[span.level];
    if (span.size == 0) return;
    if (shape.repeats.empty()) {
      visit(span.start, span.size);
    } else {
      repeat(shape, 0, span.start, visit);
    }
  }

 private:
  template <typename Visit>
  static void repeat(const SpanShape& shape, std::size_t depth, Address start, const Visit& visit) {
    if (depth == shape.repeats.size()) {
      visit(start, shape.run);
      return;
    }
    const Dimension& dimension = shape.repeats[depth];
    for (std::int64_t index = 0; index < dimension.length; ++index) {
      repeat(shape, depth + 1, start + index * dimension.stride, visit);
    }
  }
};

/// By level, for a section that has dimensions.
std::vector<SpanShape> shapes_of(const Section& section);

/// Follows a section's row pointers, and checks each span against its allocation. `delete` may name memory
/// that was freed: then `present` tells which of it can still be read.
Layout lay_out(const Thread& thread, const Section& section, const PresentTable& present);

/// The pointer that is stored at a host address.
Pointer load_pointer(const Memory& memory, Address holder);

}  // namespace accsh::runtime

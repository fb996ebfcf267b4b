#include "stdlib/native/layout.hpp"

#include <algorithm>
#include <map>

namespace accsh::stdlib::native {
namespace {

using ir::TypeKind;
using What = Shape::Part::What;

constexpr std::uint64_t word = 8;

/// The elements of an array of any rank, or else the one object. An unknown length counts as none.
struct Row {
  explicit Row(const ir::Type& type) : element(&type) {
    for (; element->kind == TypeKind::array; element = element->element) count *= element->count.value_or(0);
  }

  const ir::Type* element;
  std::uint64_t count = 1;
};

Carrier merged(Carrier one, Carrier other) {
  if (one == other || one == Carrier::none) return other;
  const bool has_integer = one == Carrier::integer || other == Carrier::integer;
  return has_integer && one != Carrier::memory && other != Carrier::memory ? Carrier::integer
                                                                           : Carrier::memory;
}

void merge(std::span<Carrier> words, std::uint64_t offset, std::uint64_t bytes, Carrier carrier) {
  for (std::uint64_t index = offset / word; bytes != 0 && index * word < offset + bytes; ++index)
    words[index] = merged(words[index], carrier);
}

Carrier carrier_of(Scalar type, std::uint64_t offset) {
  if (offset % align_of(type) != 0) return Carrier::memory;
  if (type == Scalar::f80) return Carrier::x87;
  return is_float(type) || is_complex(type) ? Carrier::sse : Carrier::integer;
}

void classify(const ir::Record& record, std::uint64_t offset, std::span<Carrier> words) {
  for (const ir::Member& member : record.members) {
    std::uint64_t at = offset + member.offset;
    if (member.bit_width) {
      if (*member.bit_width != 0)
        merge(words, at, (member.bit_offset + *member.bit_width + 7) / 8, Carrier::integer);
      continue;
    }
    const Row row(*member.type);
    const std::uint64_t size = ir::size_of(*row.element).value_or(0);
    for (std::uint64_t index = 0; size != 0 && index < row.count; ++index, at += size) {
      if (row.element->kind == TypeKind::record) {
        classify(*row.element->record, at, words);
      } else {
        merge(words, at, size, carrier_of(row.element->scalar, at));
      }
    }
  }
}

std::vector<Carrier> carriers_of(const ir::Record& record) {
  if (record.size > 2 * word) return {Carrier::memory};
  std::vector<Carrier> words((record.size + word - 1) / word);
  classify(record, 0, words);
  const auto halves = std::ranges::count(words, Carrier::x87);
  if (halves == 2) return {Carrier::x87};
  if (halves == 1 || std::ranges::count(words, Carrier::memory) != 0) return {Carrier::memory};
  std::erase(words, Carrier::none);
  return words;
}

class Describer {
 public:
  explicit Describer(CallLayout& layout) : layout_(layout) {}

  Passed passed(const ir::Type& type) {
    const bool is_record = type.kind == TypeKind::record;
    const bool is_string = type.kind == TypeKind::pointer && type.element->is_const &&
                           type.element->rank == ir::Rank::plain_char;
    return {.scalar = type.scalar,
            .is_record = is_record,
            .is_string = is_string,
            .align = is_record ? type.record->align : 1,
            .size = is_record ? type.record->size : size_of(type.scalar),
            .shape = shape_of(type, false),
            .carriers = is_record ? carriers_of(*type.record) : std::vector<Carrier>()};
  }

 private:
  std::uint32_t shape_of(const ir::Type& type, bool is_stored) {
    const auto number = static_cast<std::uint32_t>(layout_.shapes.size());
    if (type.kind == TypeKind::record) {
      const auto [known, is_new] = records_.try_emplace(type.record, number);
      if (!is_new) return known->second;
    }
    layout_.shapes.push_back({.size = ir::size_of(type).value_or(0)});
    std::vector<Shape::Part> parts;
    if (type.kind == TypeKind::record) {
      for (const ir::Member& member : type.record->members) add_part(*member.type, member.offset, parts);
    } else {
      add_part(type, 0, parts);
    }
    if (is_stored || type.kind == TypeKind::record)
      layout_.has_stored_functions |=
          std::ranges::count(parts, What::function_pointer, &Shape::Part::what) != 0;
    layout_.shapes[number].parts = std::move(parts);
    return number;
  }

  void add_part(const ir::Type& type, std::uint64_t offset, std::vector<Shape::Part>& parts) {
    const Row row(type);
    if (row.element->kind == TypeKind::record) {
      parts.push_back({What::record, offset, row.count, shape_of(*row.element, true)});
    } else if (row.element->kind == TypeKind::pointer) {
      const ir::Type& target = *Row(*row.element->element).element;
      parts.push_back(
          target.kind == TypeKind::function
              ? Shape::Part{What::function_pointer, offset, row.count}
              : Shape::Part{What::data_pointer, offset, row.count, shape_of(target, true), target.is_const});
    }
  }

  CallLayout& layout_;
  std::map<const ir::Record*, std::uint32_t> records_;
};

}  // namespace

CallLayout::CallLayout(const ir::Type& result_type, std::span<const ir::Type* const> argument_types) {
  Describer describer(*this);
  for (const ir::Type* type : argument_types) arguments.push_back(describer.passed(*type));
  result = describer.passed(result_type);
}

}  // namespace accsh::stdlib::native

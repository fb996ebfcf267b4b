#include "sema/initial_value.hpp"

#include <algorithm>
#include <cstring>

#include "ir/build.hpp"
#include "sema/conversions.hpp"
#include "sema/emulated_numbers.hpp"
#include "sema/expressions.hpp"

namespace accsh::sema {
namespace {

constexpr std::size_t most_repeated_pieces = 1 << 22;

struct Subobject {
  const Type* type = nullptr;
  std::uint64_t offset = 0;
  const ir::Member* bit_field = nullptr;

  [[nodiscard]] std::uint64_t first_bit() const {
    return 8 * offset + (bit_field ? bit_field->bit_offset : 0);
  }
  [[nodiscard]] std::uint64_t end_bit() const {
    return first_bit() + (bit_field ? *bit_field->bit_width : 8 * ir::size_of(*type).value_or(0));
  }
};

/// An aggregate, and the element or member of it that is next.
struct Level {
  Subobject object;
  std::uint64_t index = 0;

  /// Steps over unnamed bit-fields, and tells whether anything is left.
  bool has_next() {
    const Type* type = object.type;
    if (is_array(type)) return !type->count || index < *type->count;
    const std::vector<ir::Member>& members = type->record->members;
    while (index < members.size() && members[index].bit_width && members[index].name.empty()) ++index;
    return index < members.size();
  }

  [[nodiscard]] Subobject next() const {
    const Type* type = object.type;
    if (is_array(type)) return {type->element, object.offset + index * ir::size_of(*type->element).value()};
    const ir::Member& member = type->record->members[index];
    return {member.type, object.offset + member.offset, member.bit_width ? &member : nullptr};
  }

  void advance() { index = is_union() ? object.type->record->members.size() : index + 1; }
  [[nodiscard]] bool is_union() const { return is_record(object.type) && object.type->record->is_union; }
};

/// The levels from a pair of braces down to the next subobject: more than one where braces were left out.
using Cursor = std::vector<Level>;

/// A GNU range `[first ... last]`: the last element is initialised, then copied to those before it.
struct Repeat {
  std::uint64_t copies = 0;
  std::uint64_t stride_bits = 0;
};

const grammar::StringLiteral* string_for(const Type* type, const grammar::Expr* expr) {
  const auto* string = expr ? std::get_if<grammar::StringLiteral>(&expr->node) : nullptr;
  return string && is_array(type) && is_integral(type->element) ? string : nullptr;
}

bool is_one_value(const Type* type) { return is_scalar(type) || is_emulated(type); }

class Reader {
 public:
  explicit Reader(Context& cx) : cx_(cx) {}

  InitialValue read(const Type* type, const grammar::Initializer& initializer) {
    outermost_ = type;
    const Subobject whole{type};
    if (!initializer.expr) {
      read_braces(whole, initializer);
    } else if (const auto* string = string_for(type, initializer.expr)) {
      read_string(whole, *string, initializer.where);
    } else if (is_array(type)) {
      throw Fault(Kind::type, initializer.where, "an array is initialised by a list in braces");
    } else {
      put(whole, lower_value(cx_, *initializer.expr), initializer.where);
    }
    if (!is_complete(type)) type = cx_.types.array_of(type->element, outer_length_);
    return {type, std::max(ir::size_of(*type).value(), (end_bit_ + 7) / 8), std::move(pieces_)};
  }

 private:
  void read_braces(const Subobject& object, const grammar::Initializer& list) {
    clear(object);
    if (list.items.empty()) return;
    const grammar::InitializerItem& first = list.items.front();
    const auto* string = first.designators.empty() ? string_for(object.type, first.value->expr) : nullptr;
    if (!string && !is_one_value(object.type)) return read_items(object, list);

    if (!first.designators.empty()) throw no_such_part(object.type, first.designators.front());
    if (list.items.size() > 1) warn_excess(object, list.items[1].value->where);
    if (string) return read_string(object, *string, first.value->where);
    if (!first.value->expr) return read_braces(object, *first.value);
    put(object, lower_value(cx_, *first.value->expr), first.value->where);
  }

  void read_items(const Subobject& object, const grammar::Initializer& list) {
    Cursor cursor{{object}};
    for (const grammar::InitializerItem& item : list.items) {
      std::vector<Repeat> repeats;
      if (!item.designators.empty()) repeats = designate(cursor, item.designators);
      const std::optional<Subobject> filled = read_item(cursor, *item.value);
      if (!filled) {
        warn_excess(object, item.value->where);
        continue;
      }
      repeat(*filled, repeats, item.value->where);
      if (is_outermost(object)) {
        outer_length_ = std::max(outer_length_, cursor.front().index + 1);
      }
      cursor.back().advance();
    }
  }

  /// Fills the next subobject that `item` suits, going into aggregates whose braces were left out.
  std::optional<Subobject> read_item(Cursor& cursor, const grammar::Initializer& item) {
    std::optional<Value> value;
    while (settle(cursor)) {
      const Subobject next = cursor.back().next();
      if (!item.expr) {
        read_braces(next, item);
        return next;
      }
      if (const auto* string = string_for(next.type, item.expr)) {
        read_string(next, *string, item.where);
        return next;
      }
      const bool is_string = std::holds_alternative<grammar::StringLiteral>(item.expr->node);
      if (!value && (is_one_value(next.type) || !is_string)) value = lower_value(cx_, *item.expr);
      if (is_one_value(next.type) ||
          (value && is_record(next.type) && ir::is_same_record(next.type->record, value->type->record))) {
        put(next, *value, item.where);
        return next;
      }
      // gcc spends the item on an aggregate that is empty.
      if (ir::size_of(*next.type) == 0) return next;
      cursor.push_back({next});
    }
    return std::nullopt;
  }

  /// Leaves the aggregates that are full. False if the outermost is.
  static bool settle(Cursor& cursor) {
    while (!cursor.back().has_next()) {
      if (cursor.size() == 1) return false;
      cursor.pop_back();
      cursor.back().advance();
    }
    return true;
  }

  std::vector<Repeat> designate(Cursor& cursor, std::span<const grammar::Designator> designators) {
    std::vector<Repeat> repeats;
    cursor.resize(1);
    for (const grammar::Designator& step : designators) {
      if (&step != designators.data()) cursor.push_back({cursor.back().next()});
      const Type* type = cursor.back().object.type;
      if (step.index ? !is_array(type) : !is_record(type)) throw no_such_part(type, step);
      if (!step.index) {
        designate_member(cursor, step);
        continue;
      }
      const std::uint64_t first = index_in(type, *step.index);
      const std::uint64_t last = step.last ? index_in(type, *step.last) : first;
      if (last < first) throw Fault(Kind::type, step.where, "the range {} ... {} is empty", first, last);
      cursor.back().index = last;
      if (last != first) repeats.push_back({last - first, 8 * ir::size_of(*type->element).value()});
    }
    return repeats;
  }

  void designate_member(Cursor& cursor, const grammar::Designator& step) {
    const std::vector<const ir::Member*> path =
        find_member(cursor.back().object.type, {step.member, step.where});
    for (const ir::Member* member : path) {
      if (member != path.front()) cursor.push_back({cursor.back().next()});
      Level& level = cursor.back();
      const ir::Record* record = level.object.type->record;
      level.index = static_cast<std::uint64_t>(member - record->members.data());
      if (!level.is_union()) continue;
      // Naming another member of a union forgets the one before.
      if (std::exchange(chosen_[{level.object.offset, record}], level.index) != level.index)
        clear(level.object);
    }
  }

  std::uint64_t index_in(const Type* array, const grammar::Expr& expr) {
    const std::int64_t index = constant_value(cx_, expr, "the index of a designator");
    const std::uint64_t each = std::max<std::uint64_t>(ir::size_of(*array->element).value(), 1);
    if (index < 0 || static_cast<std::uint64_t>(index) >= array->count.value_or(largest_object / each)) {
      throw Fault(Kind::type, grammar::start(expr), "the index {} is outside {}", index, quoted(array));
    }
    return static_cast<std::uint64_t>(index);
  }

  void read_string(const Subobject& array, const grammar::StringLiteral& string, Location where) {
    const Type* element = cx_.types.unqualified(array.type->element);
    const std::size_t each = size_of(element->scalar);
    if (each != size_of(cx_.types.basic(string.element)->scalar)) {
      throw Fault(Kind::type, where, "a string of {} cannot initialise {}",
                  quoted(cx_.types.basic(string.element)), quoted(array.type));
    }
    const std::uint64_t length = string.bytes.size() / each;
    const std::uint64_t room = array.type->count.value_or(length + 1);
    if (length > room)
      cx_.warn(Kind::type, where, "a string of {} characters is cut to fit {}", length, quoted(array.type));
    clear(array);
    for (std::uint64_t i = 0; i < std::min(length + 1, room); ++i) {
      std::int64_t code = 0;
      if (i < length) std::memcpy(&code, string.bytes.data() + i * each, each);
      put({element, array.offset + i * each}, {element, ir::integer(element->scalar, code)}, where);
    }
    if (is_outermost(array)) outer_length_ = room;
  }

  void repeat(const Subobject& filled, std::span<const Repeat> repeats, Location where) {
    if (repeats.empty()) return;
    std::vector<std::uint64_t> distances{0};
    const std::vector<std::pair<std::uint64_t, InitialValue::Piece>> original(
        pieces_.lower_bound(filled.first_bit()), pieces_.lower_bound(filled.end_bit()));
    for (const Repeat& range : repeats) {
      const std::size_t known = distances.size();
      if (range.copies >= most_repeated_pieces / known / std::max<std::size_t>(original.size(), 1)) {
        throw Fault(Kind::limit, where, "a range may set at most {} values; use a loop",
                    most_repeated_pieces);
      }
      for (std::size_t i = 0; i < known * range.copies; ++i)
        distances.push_back(distances[i] + range.stride_bits);
    }
    for (const std::uint64_t distance : std::span(distances).subspan(1)) {
      clear(filled.first_bit() - distance, filled.end_bit() - distance);
      for (const auto& [bit, piece] : original) pieces_[bit - distance] = piece;
    }
  }

  void put(const Subobject& object, const Value& value, Location where) {
    Value stored = assigned(cx_, value, object.type, where, "in this initialiser");
    clear(object);
    const std::vector<Value> words = constant_words(stored);
    if (words.empty()) pieces_[object.first_bit()] = {std::move(stored), object.bit_field};
    for (std::size_t i = 0; i < words.size(); ++i) pieces_[object.first_bit() + 64 * i] = {words[i]};
    end_bit_ = std::max(end_bit_, object.end_bit());
  }

  void clear(const Subobject& object) { clear(object.first_bit(), object.end_bit()); }
  void clear(std::uint64_t first_bit, std::uint64_t end_bit) {
    if (first_bit < end_bit_) pieces_.erase(pieces_.lower_bound(first_bit), pieces_.lower_bound(end_bit));
  }

  void warn_excess(const Subobject& object, Location where) {
    cx_.warn(Kind::type, where, "{} has no room for this value", quoted(object.type));
  }

  static Fault no_such_part(const Type* type, const grammar::Designator& step) {
    return {Kind::type, step.where, "{} has no {} to designate", quoted(type),
            step.index ? "element" : "member"};
  }

  [[nodiscard]] bool is_outermost(const Subobject& object) const { return object.type == outermost_; }

  Context& cx_;
  const Type* outermost_ = nullptr;
  std::map<std::uint64_t, InitialValue::Piece> pieces_;
  std::map<std::pair<std::uint64_t, const ir::Record*>, std::uint64_t>
      chosen_;  ///< The member of each union.
  std::uint64_t end_bit_ = 0;
  std::uint64_t outer_length_ = 0;
};

}  // namespace

InitialValue read_initializer(Context& cx, const Type* type, const grammar::Initializer& initializer) {
  return Reader(cx).read(type, initializer);
}

}  // namespace accsh::sema

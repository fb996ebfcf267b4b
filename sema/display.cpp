#include "sema/display.hpp"

#include "ir/build.hpp"
#include "sema/calls.hpp"
#include "sema/conversions.hpp"
#include "sema/expressions.hpp"

namespace accsh::sema {
namespace {

constexpr std::int64_t most_elements = 10;
constexpr std::int64_t most_characters = 200;
constexpr int most_values = 100;

std::string_view number_format(Scalar scalar) {
  switch (scalar) {
    case Scalar::f32: return ".7g";
    case Scalar::f64: return ".15g";
    case Scalar::f80: return ".18Lg";
    case Scalar::i64: return "ld";
    case Scalar::u64: return "lu";
    case Scalar::u32: return "u";
    default: return "d";
  }
}

class Display {
 public:
  Display(Context& cx, Location where) : cx_(cx), where_(where) {}

  void show(const Operand& operand) {
    --values_left_;
    if (is_record(operand.type) && is_complete(operand.type)) return show_record(operand);
    if (is_array(operand.type) && is_complete(operand.type)) return show_array(operand);
    if (is_function(operand.type)) return print("%s", {text(ir::to_string(*operand.type))});
    Value value = value_of(cx_, operand, where_);
    value.expr = cx_.out().spill(value.expr);
    show_scalar(value);
  }

  /// A pointer shows what it leads to, and so do the rows of a pointer to pointers. Members are not followed.
  void show_through(const Operand& operand) {
    const Type* element = is_pointer(operand.type) ? operand.type->element : nullptr;
    if (element == nullptr || element->rank == ir::Rank::plain_char || is_function(element) ||
        !is_complete(element))
      return show(operand);
    Value pointer = value_of(cx_, operand, where_);
    pointer.expr = cx_.out().spill(pointer.expr);
    const auto has = [&](std::int64_t index) {
      return ir::accessible(pointer.expr, ir::binary(ir::Op::multiply, ir::i64(index + 1), bytes_of(element)),
                            false);
    };
    choose(
        has(0),
        [&] { show_elements(in_memory(element, pointer.expr, nullptr), has, &Display::show_through); },
        [&] { print("%p", {pointer}); });
  }

  void print(std::string_view format, std::vector<Value> arguments = {}) {
    arguments.insert(arguments.begin(), text(format));
    call_library(cx_, "printf", std::move(arguments), where_);
  }

 private:
  Value text(std::string_view characters) { return value_of(cx_, string_operand(cx_, {characters}), where_); }

  void show_scalar(const Value& value) {
    const Scalar scalar = value.type->scalar;
    if (is_complex(scalar)) {
      const Type* part = cx_.types.of(part_of(scalar));
      print(fmt::format("%{0}%+{0}i", number_format(part->scalar)),
            {{part, ir::real(value.expr)}, {part, ir::imaginary(value.expr)}});
    } else if (value.type->kind == TypeKind::boolean) {
      choose(value.expr, [&] { print("true"); }, [&] { print("false"); });
    } else if (!is_pointer(value.type)) {
      print(fmt::format("%{}", number_format(scalar)), {value});
    } else if (value.type->element->rank == ir::Rank::plain_char) {
      choose(
          ir::accessible(value.expr, ir::i64(1), false),
          [&] { show_string(value, ir::i64(most_characters)); }, [&] { print("%p", {value}); });
    } else {
      print("%p", {value});
    }
  }

  void show_string(const Value& pointer, const ir::Expr& room) {
    const ir::Expr length = ir::binary(ir::Op::minimum, room, ir::i64(most_characters));
    print("\"%.*s\"", {{cx_.types.int_type(), ir::convert(Scalar::i32, length)}, pointer});
  }

  void show_array(const Operand& array) {
    const Type* element = array.type->element;
    const ir::Expr length = length_of(array.type);
    if (element->rank == ir::Rank::plain_char) return show_string(value_of(cx_, array, where_), length);
    show_elements(
        part_at(array, element, 0),
        [&](std::int64_t index) { return ir::binary(ir::Op::less, ir::i64(index), length); }, &Display::show);
  }

  void show_elements(const Operand& first, const std::function<ir::Expr(std::int64_t)>& has,
                     void (Display::*show_element)(const Operand&)) {
    const Type* element = first.type;
    print("{");
    std::int64_t shown = 0;
    for (; shown < most_elements && values_left_ > 0 && ir::constant_of(has(shown)) != 0; ++shown) {
      Operand next = first;
      next.expr = ir::offset(first.expr, ir::binary(ir::Op::multiply, ir::i64(shown), bytes_of(element)));
      next.align = std::min(first.align, ir::align_of(*element));
      choose(
          has(shown),
          [&] {
            if (shown != 0) print(", ");
            (this->*show_element)(next);
          },
          [] {});
    }
    choose(has(shown), [&] { print(shown == 0 ? "..." : ", ..."); }, [] {});
    print("}");
  }

  void show_record(const Operand& record) {
    print("{");
    std::string_view separator;
    for (const ir::Member& member : record.type->record->members) {
      if ((member.name.empty() && member.bit_width) || !is_complete(member.type)) continue;
      if (values_left_ <= 0) {
        print(fmt::format("{}...", separator));
        break;
      }
      print(member.name.empty() ? std::string(separator) : fmt::format("{}.{} = ", separator, member.name));
      show(member_of(cx_, record, member));
      separator = ", ";
    }
    print("}");
  }

  void choose(const ir::Expr& condition, const std::function<void()>& then,
              const std::function<void()>& otherwise) {
    cx_.out().emit(ir::If{condition, cx_.out().capture(then), cx_.out().capture(otherwise)});
  }

  Context& cx_;
  Location where_;
  int values_left_ = most_values;
};

}  // namespace

void display(Context& cx, const Operand& result, Location where) {
  if (is_void(result.type)) return;
  Display display(cx, where);
  display.show_through(result);
  display.print("\n");
}

}  // namespace accsh::sema

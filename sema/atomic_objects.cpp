#include "sema/atomic_objects.hpp"

#include <bit>

#include "ir/build.hpp"
#include "sema/conversions.hpp"
#include "sema/expressions.hpp"
#include "sema/words.hpp"

namespace accsh::sema {
namespace {

/// An atomic step of the IR is relaxed, so an order is a fence on one side of it or on both.
struct Fences {
  bool before = true, after = true;
};

/// An object as the one word that an atomic step takes.
class AtomicWord {
 public:
  /// A struct is taken as an integer of its size; so is a float, if it is to be compared.
  AtomicWord(Context& cx, const Operand& object, Location where, bool is_compared = false)
      : cx_(cx), where_(where), type_(cx.types.unqualified(object.type)), memory_(object) {
    constexpr std::array integers{Scalar::u8, Scalar::u16, Scalar::u32, Scalar::u64};
    const std::uint64_t bytes = ir::size_of(*type_).value_or(0);
    if (!std::has_single_bit(bytes) || bytes > size_of(Scalar::u64) || is_array(type_)) {
      throw Fault(Kind::unsupported, where,
                  "an atomic access to {} is not supported: it takes 1, 2, 4 or 8 bytes; use a lock",
                  quoted(type_));
    }
    if (object.form != Operand::Form::memory) {
      memory_ = in_memory(type_, address_of(cx, object, where), nullptr);
      memory_.site = cx.site(where, object.variable->name);
    }
    is_punned_ = !is_integral(type_) && !is_pointer(type_) && (is_compared || !is_real(type_));
    memory_.type = is_punned_ ? cx.types.of(integers.at(std::countr_zero(bytes))) : type_;
    memory_.expr = cx.out().spill(memory_.expr);
    previous_ = cx.out().temporary(memory_.type->scalar);
  }

  [[nodiscard]] const Type* type() const { return type_; }
  [[nodiscard]] ir::Expr previous() const { return ir::read(previous_); }

  /// A value of the object's type as a word that stays as it is, and the reverse.
  [[nodiscard]] ir::Expr word_of(const Value& value) const {
    if (!is_punned_) return cx_.out().spill(value.expr);
    const Operand copy = scratch();
    store(cx_, copy, value);
    return cx_.out().spill(value_of(cx_, part_at(copy, memory_.type, 0), where_).expr);
  }

  [[nodiscard]] Value value_from(const ir::Expr& word) const {
    if (!is_punned_) return {type_, word};
    const Operand copy = scratch();
    store(cx_, part_at(copy, memory_.type, 0), {memory_.type, word});
    return is_record(type_) ? Value{type_, copy.expr, access_to(cx_, copy)} : value_of(cx_, copy, where_);
  }

  /// Stores `desired`, unless that is null.
  void step(const ir::Expr& desired, Fences fences) const {
    if (fences.before && desired) cx_.out().emit(ir::Fence{});
    cx_.out().emit(ir::Atomic{memory_.expr, previous_, desired, access_to(cx_, memory_)});
    if (fences.after) cx_.out().emit(ir::Fence{});
  }

  /// Gives the earlier value.
  [[nodiscard]] Value exchange(const ir::Expr& desired, Fences fences) const {
    step(desired, fences);
    return value_from(previous());
  }

  /// Gives whether it held `expected`.
  [[nodiscard]] ir::Expr exchange_if(const ir::Expr& expected, const ir::Expr& desired, Fences fences) const {
    const ir::Expr matches = ir::binary(ir::Op::equal, previous(), expected);
    step(ir::select(matches, desired, previous()), fences);
    return ir::convert(Scalar::u8, matches);
  }

 private:
  [[nodiscard]] Operand scratch() const {
    return in_memory(type_, ir::address(cx_.out().temporary(type_)), nullptr);
  }

  Context& cx_;
  Location where_;
  const Type* type_;
  Operand memory_;
  bool is_punned_ = false;
  ir::Variable* previous_ = nullptr;
};

/// One call of a builtin. The `__sync` ones have no argument for the order.
struct AtomicCall {
  [[nodiscard]] Operand pointee(std::size_t index) const {
    const Value pointer = lower_value(cx, *arguments[index]);
    if (!is_pointer(pointer.type))
      throw Fault(Kind::type, where, "argument {} of '{}' must be a pointer, not {}", index + 1, name,
                  quoted(pointer.type));
    return in_memory(pointer.type->element, cx.out().spill(pointer.expr), arguments[index]);
  }

  [[nodiscard]] AtomicWord object(bool is_compared = false) const {
    return {cx, pointee(0), where, is_compared};
  }

  [[nodiscard]] Value fitted(const Value& value, const Type* type) const {
    return assigned(cx, value, type, where, fmt::format("for '{}'", name));
  }

  /// The generic forms take a pointer to the value.
  [[nodiscard]] ir::Expr word(const AtomicWord& object, std::size_t index, bool is_indirect) const {
    const Value value =
        is_indirect ? value_of(cx, pointee(index), where) : lower_value(cx, *arguments[index]);
    return object.word_of(fitted(value, object.type()));
  }

  /// Stores a result through an argument, or gives it.
  [[nodiscard]] Operand deliver(const Value& value, const std::optional<Operand>& place) const {
    if (!place) return rvalue(value);
    store(cx, *place, fitted(value, place->type));
    return nothing(cx);
  }

  /// Of all the orders from `first` on.
  [[nodiscard]] Fences fences(std::size_t first) const {
    constexpr std::int64_t relaxed = 0, acquire = 2, release = 3;
    if (name.starts_with("__sync")) return {};
    Fences all{false, false};
    for (const grammar::Expr* argument : arguments.subspan(first)) {
      const std::optional<std::int64_t> order =
          ir::constant_of(lower_integer(cx, *argument, "a memory order"));
      all.before |= !order || *order > acquire;
      all.after |= order != relaxed && order != release;
    }
    return all;
  }

  [[nodiscard]] Operand truth(ir::Expr value) const {
    return rvalue(cx.types.basic(BasicType::bool_), std::move(value));
  }

  Context& cx;
  std::string_view name;
  std::span<const grammar::Expr* const> arguments;
  Location where;
};

template <bool is_generic>
Operand builtin_load(const AtomicCall& call) {
  const AtomicWord object = call.object();
  const auto place = is_generic ? std::optional(call.pointee(1)) : std::nullopt;
  return call.deliver(object.exchange(nullptr, call.fences(is_generic ? 2 : 1)), place);
}

template <bool is_generic>
Operand builtin_store(const AtomicCall& call) {
  const AtomicWord object = call.object();
  const ir::Expr desired = call.word(object, 1, is_generic);
  object.step(desired, call.fences(2));
  return nothing(call.cx);
}

template <bool is_generic>
Operand builtin_exchange(const AtomicCall& call) {
  const AtomicWord object = call.object();
  const ir::Expr desired = call.word(object, 1, is_generic);
  const auto place = is_generic ? std::optional(call.pointee(2)) : std::nullopt;
  return call.deliver(object.exchange(desired, call.fences(is_generic ? 3 : 2)), place);
}

template <bool is_generic>
Operand builtin_compare_exchange(const AtomicCall& call) {
  Context& cx = call.cx;
  const AtomicWord object = call.object(true);
  const Operand expected = call.pointee(1);
  const ir::Expr desired = call.word(object, 2, is_generic);
  lower(cx, *call.arguments[3], Use::effect);  // Whether it may fail for no reason, which it never does.
  const Fences fences = call.fences(4);
  const ir::Expr wanted = object.word_of(call.fitted(value_of(cx, expected, call.where), object.type()));
  const ir::Expr matched = object.exchange_if(wanted, desired, fences);
  ir::Block tell = cx.out().capture(
      [&] { store(cx, expected, call.fitted(object.value_from(object.previous()), expected.type)); });
  cx.out().emit(ir::If{matched, {}, std::move(tell)});
  return call.truth(matched);
}

template <bool gives_value>
Operand builtin_compare_and_swap(const AtomicCall& call) {
  const AtomicWord object = call.object(true);
  const ir::Expr expected = call.word(object, 1, false);
  const ir::Expr matched = object.exchange_if(expected, call.word(object, 2, false), {});
  return gives_value ? rvalue(object.value_from(object.previous())) : call.truth(matched);
}

/// A flag is the first byte of its object.
template <int value>
Operand builtin_set_flag(const AtomicCall& call) {
  const AtomicWord flag(call.cx, part_at(call.pointee(0), call.cx.types.of(Scalar::u8), 0), call.where);
  flag.step(ir::integer(Scalar::u8, value), call.fences(1));
  return value == 0 ? nothing(call.cx) : call.truth(ir::convert(Scalar::u8, ir::truth(flag.previous())));
}

Operand builtin_release(const AtomicCall& call) {
  const AtomicWord object = call.object(true);
  object.step(ir::number(object.previous()->type, 0), {.after = false});
  return nothing(call.cx);
}

Operand builtin_fence(const AtomicCall& call) {
  if (const Fences fences = call.fences(0); fences.before || fences.after) call.cx.out().emit(ir::Fence{});
  return nothing(call.cx);
}

Operand builtin_is_lock_free(const AtomicCall& call) {
  const ir::Expr bytes = call.cx.out().spill(lower_integer(call.cx, *call.arguments[0], "a size"));
  lower(call.cx, *call.arguments[1], Use::effect);
  ir::Expr is_word = ir::i32(0);
  for (const int size : {1, 2, 4, 8})
    is_word = ir::logical_or(is_word, ir::binary(ir::Op::equal, bytes, ir::i64(size)));
  return call.truth(ir::convert(Scalar::u8, is_word));
}

/// As in gcc, a pointer moves by bytes.
Operand builtin_arithmetic(const AtomicCall& call, std::string_view operation, bool gives_before) {
  const AtomicWord object = call.object();
  const Type* type = object.type();
  const bool is_sum = operation == "add" || operation == "sub";
  if ((!is_integral(type) && !(is_pointer(type) && is_sum)) || type->kind == TypeKind::boolean)
    throw Fault(Kind::type, call.where, "'{}' cannot be applied to {}", call.name, quoted(type));

  const Value given = lower_value(call.cx, *call.arguments[1]);
  const ir::Expr operand =
      call.cx.out().spill(call.fitted(given, is_pointer(type) ? call.cx.types.of(Scalar::i64) : type).expr);
  ir::Expr desired;
  if (is_pointer(type)) {
    desired = ir::offset(object.previous(), operation == "add" ? operand : ir::negate(operand));
  } else {
    const ir::Op op = operation == "add"   ? ir::Op::add
                      : operation == "sub" ? ir::Op::subtract
                      : operation == "or"  ? ir::Op::bit_or
                      : operation == "xor" ? ir::Op::bit_xor
                                           : ir::Op::bit_and;
    desired = ir::binary(op, object.previous(), operand);
    if (operation == "nand") desired = ir::binary(ir::Op::bit_xor, desired, ir::integer(type->scalar, -1));
  }
  object.step(desired, call.fences(2));
  return rvalue(type, gives_before ? object.previous() : desired);
}

struct AtomicBuiltin {
  std::string_view names;
  std::size_t arguments;
  Operand (*lower)(const AtomicCall&);
};

constexpr std::array atomic_builtins{
    AtomicBuiltin{"__atomic_load_n", 2, builtin_load<false>},
    AtomicBuiltin{"__atomic_load", 3, builtin_load<true>},
    AtomicBuiltin{"__atomic_store_n", 3, builtin_store<false>},
    AtomicBuiltin{"__atomic_store", 3, builtin_store<true>},
    AtomicBuiltin{"__atomic_exchange_n", 3, builtin_exchange<false>},
    AtomicBuiltin{"__atomic_exchange", 4, builtin_exchange<true>},
    AtomicBuiltin{"__atomic_compare_exchange_n", 6, builtin_compare_exchange<false>},
    AtomicBuiltin{"__atomic_compare_exchange", 6, builtin_compare_exchange<true>},
    AtomicBuiltin{"__atomic_test_and_set", 2, builtin_set_flag<1>},
    AtomicBuiltin{"__atomic_clear", 2, builtin_set_flag<0>},
    AtomicBuiltin{"__atomic_thread_fence __atomic_signal_fence", 1, builtin_fence},
    AtomicBuiltin{"__atomic_is_lock_free __atomic_always_lock_free", 2, builtin_is_lock_free},
    AtomicBuiltin{"__sync_bool_compare_and_swap", 3, builtin_compare_and_swap<false>},
    AtomicBuiltin{"__sync_val_compare_and_swap", 3, builtin_compare_and_swap<true>},
    AtomicBuiltin{"__sync_lock_test_and_set", 2, builtin_exchange<false>},
    AtomicBuiltin{"__sync_lock_release", 1, builtin_release},
    AtomicBuiltin{"__sync_synchronize", 0, builtin_fence},
};

}  // namespace

Value load_atomic_object(Context& cx, const Operand& object, Location where) {
  return AtomicWord(cx, object, where).exchange(nullptr, {});
}

void store_atomic_object(Context& cx, const Operand& object, const Value& value) {
  const AtomicWord word(cx, object, cx.out().where);
  word.step(word.word_of(value), {});
}

AtomicChange update_atomic_object(Context& cx, const Operand& object,
                                  const std::function<Value(const Value&)>& change, Location where) {
  const AtomicWord word(cx, object, where);
  AtomicChange step;
  const ir::Block effects = cx.out().capture([&] {
    step.before = word.value_from(word.previous());
    if (is_scalar(word.type())) step.after = change(step.before);
  });
  if (!effects.empty()) {
    throw Fault(Kind::unsupported, where,
                "this update of {} is not supported; use atomic_compare_exchange_weak in a loop",
                quoted(object.type));
  }
  word.step(step.after.expr, {});
  return step;
}

std::optional<Operand> lower_atomic_builtin(Context& cx, const grammar::Call& call, Location where) {
  const auto* callee = std::get_if<grammar::Identifier>(&call.callee->node);
  if (!callee || !(callee->name.starts_with("__atomic_") || callee->name.starts_with("__sync_")))
    return std::nullopt;

  const std::string_view name = callee->name;
  const auto taking = [&](std::size_t count) {
    if (call.arguments.size() != count)
      throw Fault(Kind::type, where, "'{}' takes {} arguments, but is given {}", name, count,
                  call.arguments.size());
    return AtomicCall{cx, name, call.arguments, where};
  };
  for (const AtomicBuiltin& builtin : atomic_builtins) {
    if (has_word(builtin.names, name)) return builtin.lower(taking(builtin.arguments));
  }
  for (const std::string_view operation : words_of("add sub and or xor nand")) {
    const bool gives_before =
        has_word(fmt::format("__atomic_fetch_{0} __sync_fetch_and_{0}", operation), name);
    if (gives_before || has_word(fmt::format("__atomic_{0}_fetch __sync_{0}_and_fetch", operation), name))
      return builtin_arithmetic(taking(name.starts_with("__sync") ? 2 : 3), operation, gives_before);
  }
  return std::nullopt;
}

}  // namespace accsh::sema

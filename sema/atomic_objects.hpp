// Objects that are `_Atomic`, and GNU C's `__atomic` and `__sync` builtins, which <stdatomic.h> is made of.
#pragma once

#include <functional>
#include <optional>

#include "sema/operand.hpp"

namespace accsh::sema {

struct AtomicChange {
  Value before, after;
};

// These are sequentially consistent.
Value load_atomic_object(Context& cx, const Operand& object, Location where);
void store_atomic_object(Context& cx, const Operand& object, const Value& value);

/// What `change` gives may be evaluated again, so beside its operand it must read only what is fixed.
AtomicChange update_atomic_object(Context& cx, const Operand& object,
                                  const std::function<Value(const Value&)>& change, Location where);

/// Nothing if `call` is of no such builtin.
std::optional<Operand> lower_atomic_builtin(Context& cx, const grammar::Call& call, Location where);

}  // namespace accsh::sema

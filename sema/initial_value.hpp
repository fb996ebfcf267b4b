// Reads an initialiser (C11 6.7.9) into a flat list of what goes where.
#pragma once

#include <map>

#include "sema/operand.hpp"

namespace accsh::sema {

struct InitialValue {
  /// A scalar, or a whole struct that is copied.
  struct Piece {
    Value value;
    const ir::Member* bit_field = nullptr;
  };

  const Type* type = nullptr;             ///< An array of unknown length now has one.
  std::uint64_t size = 0;                 ///< More than the type's, if a flexible array has elements.
  std::map<std::uint64_t, Piece> pieces;  ///< By their offsets in bits. The rest is zero.
};

/// Emits the side effects of the expressions in `initializer`.
InitialValue read_initializer(Context& cx, const Type* type, const grammar::Initializer& initializer);

}  // namespace accsh::sema

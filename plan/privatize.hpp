// Gives code its own copies of the variables and subarrays that a clause names.
#pragma once

#include "plan/context.hpp"

namespace accsh::plan {

/// The part of an aggregate, or of what a pointer points to, that a section covers.
struct Extent {
  Expr origin;  ///< Where index 0 of the original is.
  Expr start;   ///< Bytes from there.
  Expr size;
};

inline bool is_plain_scalar(const ir::Section& section) {
  return section.variable->scalar != Scalar::none && section.is_direct && !section.is_subarray &&
         (section.variable->scalar != Scalar::ptr || !section.base);
}

/// Throws for a section that is a member, or is not one block.
Extent extent_of(const ir::Section& section);

/// Makes `users` refer to the copy of `extent` at `copy` in place of the section.
void redirect(const ir::Section& section, const Extent& extent, const Expr& copy, Block& users, Emitter& out);

/// Declares an array for `extent`, and makes `users` refer to it in place of the section.
Variable* private_array(const ir::Section& section, const Extent& extent, Block& users, Emitter& out);

/// Declares a scalar, and makes `users` refer to it in place of `original`.
Variable* private_scalar(Variable* original, Block& users, Emitter& out);

/// Begins `body` with a private copy of each section.
void privatize(Block& body, const std::vector<ir::Section>& sections, ir::Arena& arena);

/// A section for a scalar that the plan itself puts in a clause.
ir::Section section_for(Variable* scalar, Location where);

}  // namespace accsh::plan

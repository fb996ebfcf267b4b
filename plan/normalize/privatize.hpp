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

// A private copy of `a[i:n][j:m]` with row pointers is a table of its own, whose rows lie one after another
// in one array.

bool is_table_of_rows(const ir::Section& section);

struct Rows {
  Expr table;                 ///< The address of the first row's pointer.
  Expr row_start, row_bytes;  ///< Of the section in each row.
  Expr size;                  ///< Of all rows together.
};
Rows rows_of(const ir::Section& section);

/// The pointer `table[row]`.
Expr load_row(const Expr& table, const Expr& row, const Site* site);

/// The array for the rows, which gets the values of the originals if it `is_filled`.
Variable* declare_rows(const ir::Section& section, bool is_filled, Emitter& out);

/// Makes `users` reach the rows at `storage`, and gives their table. `schedule` is of the loop that sets it.
Variable* private_table(const ir::Section& section, const Expr& storage, Block& users, Emitter& out,
                        std::shared_ptr<ir::Schedule> schedule = {});

/// Both of those.
void private_rows(const ir::Section& section, bool is_filled, Block& users, Emitter& out);

}  // namespace accsh::plan

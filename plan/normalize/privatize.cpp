#include "plan/normalize/privatize.hpp"

#include <algorithm>

namespace accsh::plan {
namespace {

Variable* declare_array(const ir::Section& section, const ir::Type* type, const Expr& size, Emitter& out) {
  constexpr std::uint32_t widest_alignment = 16;
  const auto known = ir::constant_of(size);
  Variable* array = out.arena().add(Variable{
      .name = section.site.name,
      .where = section.site.where,
      .type = type,
      .size = static_cast<std::uint64_t>(known.value_or(0)),
      .align = section.element != nullptr ? std::max(ir::align_of(*section.element), section.variable->align)
                                          : widest_alignment,
      .is_dynamic = !known});
  out.emit(ir::Declare{array, known ? nullptr : out.keep(size)});
  return array;
}

Expr row_count(const ir::Section& section) { return maximum(section.dimensions[0].length, i64(0)); }

ir::Section table_of(ir::Section section) {
  section.dimensions.pop_back();
  section.element = nullptr;
  return section;
}

}  // namespace

bool is_table_of_rows(const ir::Section& section) {
  return section.dimensions.size() == 2 && section.dimensions[1].through_pointer;
}

Rows rows_of(const ir::Section& section) {
  const ir::Dimension& columns = section.dimensions[1];
  const Extent table = extent_of(table_of(section));
  const Expr row_bytes = multiply(maximum(columns.length, i64(0)), columns.stride);
  return {.table = ir::offset(table.origin, table.start),
          .row_start = multiply(columns.start, columns.stride),
          .row_bytes = row_bytes,
          .size = multiply(row_count(section), row_bytes)};
}

Expr load_row(const Expr& table, const Expr& row, const Site* site) {
  return ir::load(Scalar::ptr, ir::offset(table, multiply(row, bytes(size_of(Scalar::ptr)))),
                  {.site = site, .align = align_of(Scalar::ptr)});
}

Variable* declare_rows(const ir::Section& section, bool is_filled, Emitter& out) {
  const Rows rows = rows_of(section);
  Variable* storage = declare_array(section, nullptr, rows.size, out);
  if (!is_filled) return storage;
  const ir::Access access{.site = out.arena().add(section.site)};
  out.repeat(row_count(section), [&](Emitter& body, const Expr& row) {
    body.emit(ir::Copy{ir::offset(ir::address(storage), multiply(row, rows.row_bytes)),
                       ir::offset(load_row(rows.table, row, access.site), rows.row_start), rows.row_bytes,
                       access, access});
  });
  return storage;
}

Variable* private_table(const ir::Section& section, const Expr& storage, Block& users, Emitter& out,
                        std::shared_ptr<ir::Schedule> schedule) {
  const Rows rows = rows_of(section);
  const ir::Section pointers = table_of(section);
  Variable* table = private_array(pointers, extent_of(pointers), users, out);
  const ir::Access access{.site = out.arena().add(section.site), .align = align_of(Scalar::ptr)};
  const auto set_row = [&](Emitter& body, const Expr& row) {
    body.emit(ir::Store{ir::offset(ir::address(table), multiply(row, bytes(size_of(Scalar::ptr)))),
                        ir::offset(storage, subtract(multiply(row, rows.row_bytes), rows.row_start)),
                        access});
  };
  out.repeat(row_count(section), set_row, std::move(schedule));
  return table;
}

void private_rows(const ir::Section& section, bool is_filled, Block& users, Emitter& out) {
  private_table(section, ir::address(declare_rows(section, is_filled, out)), users, out);
}

Extent extent_of(const ir::Section& section) {
  Variable* variable = section.variable;
  const bool has_rows = std::ranges::any_of(section.dimensions, &ir::Dimension::through_pointer);
  if (!section.is_direct || has_rows || section.dimensions.empty()) {
    throw Fault(Kind::unsupported, section.site.where,
                "'{}' cannot have a private copy: name a whole variable, or a subarray that is one block",
                section.site.name);
  }
  // Whole rows are taken, so that indices keep their strides.
  const ir::Dimension& rows = section.dimensions[0];
  return {.origin = variable->scalar == Scalar::none ? ir::address(variable) : ir::read(variable),
          .start = multiply(rows.start, rows.stride),
          .size = multiply(maximum(rows.length, i64(0)), rows.stride)};
}

void redirect(const ir::Section& section, const Extent& extent, const Expr& copy, Block& users,
              Emitter& out) {
  Variable* original = section.variable;
  const Expr origin = ir::offset(copy, ir::negate(extent.start));
  if (original->scalar == Scalar::none && origin->op == Op::address)
    return rename(users, {{original, origin->variable()}});
  // Clauses further in name the variable, so a pointer stands for it.
  Variable* pointer = out.variable(origin, original->name);
  ir::rewrite(users, [&](const Expr& node) {
    const bool is_origin = node->op == extent.origin->op && node->variable() == original;
    return is_origin ? ir::read(pointer) : nullptr;
  });
  rename(users, {{original, pointer}});
}

Variable* private_array(const ir::Section& section, const Extent& extent, Block& users, Emitter& out) {
  const ir::Type* type = section.variable->scalar == Scalar::none ? section.variable->type : nullptr;
  Variable* copy = declare_array(section, type, extent.size, out);
  redirect(section, extent, ir::address(copy), users, out);
  return copy;
}

Variable* private_scalar(Variable* original, Block& users, Emitter& out) {
  Variable* copy = local_like(*original, out.arena());
  out.emit(ir::Declare{copy});
  rename(users, {{original, copy}});
  return copy;
}

void privatize(Block& body, const std::vector<ir::Section>& sections, ir::Arena& arena) {
  Block result;
  for (const ir::Section& section : sections) {
    Emitter out(arena, result, section.site.where);
    if (is_plain_scalar(section)) {
      private_scalar(section.variable, body, out);
    } else if (is_table_of_rows(section)) {
      private_rows(section, false, body, out);
    } else {
      private_array(section, extent_of(section), body, out);
    }
  }
  body.insert(body.begin(), result.begin(), result.end());
}

ir::Section section_for(Variable* scalar, Location where) {
  return {.site = {where, scalar->name}, .variable = scalar, .element = scalar->type};
}

}  // namespace accsh::plan

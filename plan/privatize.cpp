#include "plan/privatize.hpp"

#include <algorithm>

namespace accsh::plan {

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
  constexpr std::uint32_t widest_alignment = 16;
  Variable* original = section.variable;
  const auto size = ir::constant_of(extent.size);
  Variable* copy = out.arena().add(Variable{
      .name = original->name,
      .where = section.site.where,
      .type = original->scalar == Scalar::none ? original->type : nullptr,
      .size = static_cast<std::uint64_t>(size.value_or(0)),
      .align = section.element != nullptr ? std::max(ir::align_of(*section.element), 1U) : widest_alignment,
      .is_dynamic = !size});
  out.emit(ir::Declare{copy, size ? nullptr : out.keep(extent.size)});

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

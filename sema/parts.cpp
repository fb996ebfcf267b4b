#include "sema/parts.hpp"

#include <ranges>

#include "ir/build.hpp"
#include "sema/expressions.hpp"

namespace accsh::sema {
namespace {

/// What a member, an element or a dereference is a part of; null for any other expression.
const grammar::Expr* whole_of(const grammar::Expr& expr) {
  if (const auto* member = std::get_if<grammar::Member>(&expr.node)) return member->base;
  if (const auto* index = std::get_if<grammar::Index>(&expr.node)) return index->base;
  if (const auto* subarray = std::get_if<grammar::Subarray>(&expr.node)) return subarray->base;
  const auto* unary = std::get_if<grammar::Unary>(&expr.node);
  return unary && unary->op == grammar::UnaryOp::dereference ? unary->operand : nullptr;
}

NamedPart* named_as(Context& cx, const grammar::Expr& expr) {
  if (cx.frame->parts.empty() || !whole_of(expr)) return nullptr;
  const ir::Variable* root = root_variable(cx, expr);
  for (NamedPart& part : std::views::reverse(cx.frame->parts)) {
    if (part.root == root && part.site.name == grammar::spelling(expr)) return &part;
  }
  return nullptr;
}

}  // namespace

ir::Variable* root_variable(const Context& cx, const grammar::Expr& reference) {
  const grammar::Expr* expr = &reference;
  while (const grammar::Expr* whole = whole_of(*expr)) expr = whole;
  const auto* identifier = std::get_if<grammar::Identifier>(&expr->node);
  const Symbol* symbol = identifier ? cx.scopes.find(identifier->name) : nullptr;
  return symbol ? symbol->variable : nullptr;
}

ir::Variable* name_part(Context& cx, const grammar::Expr& reference, const ir::Expr& address,
                        bool is_pointer_value) {
  // Nested loops that name one part share its pointer, so that no code comes between them.
  const NamedPart* outer = named_as(cx, reference);
  if (outer && ir::same(address, ir::read(outer->pointer))) return outer->pointer;

  const Site site{grammar::start(reference), grammar::spelling(reference)};
  if (site.name.ends_with("...")) {
    throw Fault(Kind::unsupported, site.where,
                "'{}' is too long for a clause; set a pointer to it, and name that", site.name);
  }
  const Type* type = lower_unevaluated(cx, reference).type;
  if (is_pointer_value && is_array(type)) type = cx.types.pointer_to(type->element);
  ir::Variable* pointer = cx.out().temporary(is_pointer_value ? type : cx.types.pointer_to(type));
  cx.out().emit(ir::Assign{pointer, address});
  cx.frame->parts.push_back({site, root_variable(cx, reference), type, pointer, is_pointer_value});
  return pointer;
}

std::optional<Operand> find_part(Context& cx, const grammar::Expr& expr) {
  NamedPart* part = named_as(cx, expr);
  if (!part) return std::nullopt;
  part->is_used = true;
  const ir::Expr pointer = ir::read(part->pointer);
  return part->is_pointer_value ? rvalue(part->type, pointer) : in_memory(part->type, pointer, &expr);
}

void with_own_parts(Context& cx, const std::function<void()>& lower_construct) {
  std::vector<NamedPart>& parts = cx.frame->parts;
  const std::size_t outer = parts.size();
  try {
    lower_construct();
  } catch (...) {
    parts.resize(outer);
    throw;
  }
  for (const NamedPart& part : parts | std::views::drop(outer)) {
    if (part.is_used) continue;
    cx.warn(Kind::directive, part.site.where,
            "the clause has no effect, as its construct never says '{}'; spell it the same in both",
            part.site.name);
  }
  parts.resize(outer);
}

}  // namespace accsh::sema

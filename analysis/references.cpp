#include "analysis/references.hpp"

#include <algorithm>

#include "analysis/updates.hpp"

namespace accsh::analysis {
namespace {

bool have_one_form(const Subscript& a, const Subscript& b) {
  if (!a.form || !b.form) return !a.form && !b.form;
  return a.levels->back().loop == b.levels->back().loop && a.form->strides == b.form->strides &&
         (a.form->start - b.form->start).as_constant();
}

bool are_one_family(const Reference& a, const Reference& b) {
  return have_one_form(a.bytes, b.bytes) &&
         (!a.row || (have_one_form(*a.row, *b.row) && a.row->form->start == b.row->form->start));
}

void add_to(Array& array, Reference reference) {
  if (std::ranges::none_of(array.uses, [&](const Use& use) { return use.is_like(reference.use); }))
    array.uses.push_back(reference.use);
  auto family = std::ranges::find_if(array.families,
                                     [&](const Family& each) { return are_one_family(each[0], reference); });
  if (family == array.families.end()) family = array.families.emplace(family);
  const auto [first, last] = std::ranges::equal_range(*family, reference.offset(), {}, &Reference::offset);
  const auto is_same = [&](const Reference& other) {
    return other.bytes.size == reference.bytes.size && other.use.is_like(reference.use) &&
           ir::same(other.bytes.own_element, reference.bytes.own_element) &&
           ir::same(other.bytes.is_exact, reference.bytes.is_exact) &&
           (!other.row || ir::same(other.row->is_exact, reference.row->is_exact));
  };
  if (std::none_of(first, last, is_same)) family->insert(last, std::move(reference));
}

std::string name_of(const NestAccess& access) {
  if (names_variable(*access.address.base) &&
      (access.access.site == nullptr || access.kind == NestAccess::Kind::called))
    return access.address.base->variable()->name.empty() ? "memory" : access.address.base->variable()->name;
  return access.access.site != nullptr ? access.access.site->name : "memory";
}

}  // namespace

bool Use::is_like(const Use& other) const {
  return is_write == other.is_write && is_named == other.is_named && is_guessed == other.is_guessed &&
         op == other.op && type == other.type && ir::same(constant, other.constant);
}

Use References::use_of(const NestAccess& access) const {
  Use use{.is_write = access.is_write, .is_named = access.kind == NestAccess::Kind::named};
  const ir::Atomic* atomic = access.atomic;
  if (atomic == nullptr || !atomic->desired) return use;
  const auto update = find_update(ir::read(atomic->previous), atomic->desired);
  const bool is_reduction = update && update->is_exact && !update->is_conditional;
  const bool is_flag = atomic->desired->op == Op::constant;
  // The order shows in any other use of what the location held.
  if ((!is_reduction && !is_flag) || reads_.of(atomic->previous) != (is_reduction ? 1 : 0)) return use;
  use.type = access.type;
  if (is_reduction) use.op = update->op;
  if (is_flag) use.constant = atomic->desired;
  return use;
}

void References::add(const NestAccess& access, bool is_guessed) {
  Reference reference{.bytes = tests_.subscript_for(access.address, access, access.size.value_or(0)),
                      .use = use_of(access)};
  reference.use.is_guessed = is_guessed;
  Expr base = nest_.is_invariant(access.address.base) ? access.address.base : nullptr;
  if (!base && access.address.base->op == Op::load) {
    const Address holder = address_of(access.address.base->operands[0]);
    const Subscript row = tests_.subscript_for(holder, access, size_of(Scalar::ptr));
    const auto is_dense = [&](const Polynomial& stride) {
      return stride.ratio_to(Polynomial(row.size)).value_or(2) / 2 == 0;
    };
    if (nest_.is_invariant(holder.base) && row.form && std::ranges::all_of(row.form->strides, is_dense)) {
      base = holder.base;
      reference.row = row;
    }
  }
  if (!base) reference.bytes.form.reset();

  auto array = std::ranges::find_if(arrays_, [&](const Array& each) {
    return ir::same(each.base, base) && each.has_rows == reference.row.has_value() &&
           (base || each.targets == access.targets);
  });
  if (array == arrays_.end())
    array = arrays_.insert(array, {base, reference.row.has_value(), name_of(access)});
  array->targets.insert(access.targets.begin(), access.targets.end());
  add_to(*array, std::move(reference));
}

Reference hull_of(std::span<const Reference> references) {
  Reference hull = references.front();
  for (const Reference& each : references.subspan(1)) {
    hull.bytes.size = std::max(hull.bytes.size, each.offset() - hull.offset() + each.bytes.size);
    if (!ir::same(hull.bytes.own_element, each.bytes.own_element)) hull.bytes.own_element = nullptr;
    if (!ir::same(hull.bytes.is_exact, each.bytes.is_exact))
      hull.bytes.is_exact = both(hull.bytes.is_exact, each.bytes.is_exact);
    if (hull.row && !ir::same(hull.row->is_exact, each.row->is_exact))
      hull.row->is_exact = both(hull.row->is_exact, each.row->is_exact);
    if (!hull.use.is_like(each.use))
      hull.use = {.is_write = hull.use.is_write || each.use.is_write,
                  .is_guessed = hull.use.is_guessed || each.use.is_guessed};
  }
  return hull;
}

}  // namespace accsh::analysis

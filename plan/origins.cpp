#include "plan/origins.hpp"

#include <algorithm>

namespace accsh::plan {
namespace {

const ir::Type* without_arrays(const ir::Type* type) {
  while (type != nullptr && type->kind == ir::TypeKind::array) type = type->element;
  return type;
}

/// Whether two types are the same but for qualifiers and lengths. An unknown type is like any other.
bool are_alike(const ir::Type* a, const ir::Type* b) {
  if (a == nullptr || b == nullptr) return true;
  return a->kind == b->kind && a->scalar == b->scalar && ir::is_same_record(a->record, b->record) &&
         are_alike(a->element, b->element);
}

}  // namespace

Origins::Origins(const Block& body, const std::vector<Variable*>& written_pointers) {
  do {
    has_grown_ = false;
    scanned_.clear();
    scan(body, nullptr);
  } while (has_grown_);
  for (Variable* pointer : written_pointers) flow(ir::read(pointer), written_);
}

void Origins::flow(const Expr& pointer, OriginSet& into) {
  if (!pointer || pointer->type != Scalar::ptr) return;
  const auto add = [&](const Origin& origin) { has_grown_ = into.insert(origin).second || has_grown_; };
  switch (pointer->op) {
    case Op::read:
      for (const Origin& origin : OriginSet(held_[pointer->variable()])) add(origin);
      // Through its address, anything may have been put in it.
      if (pointer->variable()->is_address_taken) add({nullptr, pointer->variable()->type});
      [[fallthrough]];
    case Op::address: return add({pointer->variable(), nullptr});
    case Op::load: return add({nullptr, pointer->access().type});
    case Op::convert: return add({nullptr, nullptr});
    default:
      for (const Expr& operand : pointer->operands) flow(operand, into);
  }
}

void Origins::scan(const Block& body, const ir::Function* function) {
  ir::walk_nodes(body, [&](const ir::Node& node) {
    if (node.op == Op::load && node.type == Scalar::ptr) loaded_.insert(node.access().type);
    if (node.op == Op::convert) flow(node.operands[0], stored_);
    if (node.op == Op::address && node.variable()->scalar == Scalar::ptr)
      flow(ir::read(node.variable()), stored_);
  });
  ir::walk(body, [&](const Stmt& stmt) {
    if (const auto* assign = stmt.as<ir::Assign>()) flow(assign->value, held_[assign->variable]);
    if (const auto* exit = stmt.as<ir::Return>()) flow(exit->value, returned_[function]);
    if (const auto* copy = stmt.as<ir::Copy>()) flow(copy->to, written_);
    if (const auto* fill = stmt.as<ir::Fill>()) flow(fill->to, written_);
    if (const auto* atomic = stmt.as<ir::Atomic>(); atomic && atomic->desired)
      flow(atomic->address, written_);
    if (const auto* store = stmt.as<ir::Store>()) {
      flow(store->address, written_);
      flow(store->value, stored_);
    }
    const auto* call = stmt.as<ir::Call>();
    if (call == nullptr || call->function == nullptr) return;
    for (std::size_t k = 0; k < call->arguments.size(); ++k)
      flow(call->arguments[k], held_[call->function->parameters[k]]);
    if (scanned_.insert(call->function).second) scan(call->function->body, call->function);
    if (call->result == nullptr) return;
    for (const Origin& origin : returned_[call->function])
      has_grown_ = held_[call->result].insert(origin).second || has_grown_;
  });
}

bool Origins::writes_through(Variable* root) const {
  if (root->is_read_only && root->scalar != Scalar::ptr) return false;
  return written_.contains({root, nullptr}) || (writes_anywhere() && stored_.contains({root, nullptr}));
}

bool Origins::writes_anywhere() const {
  return std::ranges::any_of(written_, [](const Origin& origin) { return origin.first == nullptr; });
}

bool Origins::writes_loaded(const ir::Type& pointer) const {
  return std::ranges::any_of(written_, [&](const Origin& origin) {
    return origin.first == nullptr &&
           (are_alike(origin.second, &pointer) || stored_.contains({nullptr, &pointer}));
  });
}

const Reach* Origins::reach_of(Variable* root, Descriptions& descriptions) {
  const ir::Type* type = root->type;
  if (root->scalar == Scalar::ptr && type != nullptr) type = type->element;
  return reach_of(type, writes_through(root), descriptions);
}

const Reach* Origins::reach_of_scalar(Variable* scalar, bool is_written, Descriptions& descriptions) {
  // The shapes that were made so far stop at a pointer of this type.
  if (scalar->scalar == Scalar::ptr && loaded_.insert(scalar->type).second) reaches_.clear();
  return reach_of(scalar->type, is_written, descriptions);
}

const Reach* Origins::reach_of(const ir::Type* element, bool is_written, Descriptions& descriptions) {
  element = without_arrays(element);
  const Reach*& known = reaches_[{element, is_written}];
  if (known != nullptr) return known;
  Reach& reach = descriptions.reaches.emplace_back(Reach{.is_written = is_written});
  known = &reach;
  if (element == nullptr) return known;
  reach.element_size = std::max<std::uint64_t>(ir::size_of(*element).value_or(1), 1);
  add_links(*element, 0, reach, descriptions);
  return &reach;
}

void Origins::add_links(const ir::Type& type, std::uint64_t offset, Reach& reach,
                        Descriptions& descriptions) {
  if (type.kind == ir::TypeKind::record) {
    for (const ir::Member& member : type.record->members)
      add_links(*member.type, offset + member.offset, reach, descriptions);
  } else if (type.kind == ir::TypeKind::array) {
    const std::size_t before = reach.links.size();
    const std::uint64_t stride = ir::size_of(*type.element).value_or(0);
    for (std::uint64_t k = 0; k < type.count.value_or(0) && (k == 0 || reach.links.size() > before); ++k) {
      add_links(*type.element, offset + k * stride, reach, descriptions);
    }
  } else if (type.kind == ir::TypeKind::pointer && type.element->kind != ir::TypeKind::function &&
             std::ranges::any_of(loaded_, [&](const ir::Type* loaded) { return are_alike(loaded, &type); })) {
    const Reach* target = reach_of(type.element, writes_loaded(type), descriptions);
    reach.links.push_back({offset, target});
  }
}

}  // namespace accsh::plan

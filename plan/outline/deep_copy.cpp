#include "plan/outline/deep_copy.hpp"

#include <algorithm>

#include "analysis/effects.hpp"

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

bool has_loaded(const Objects& objects, const ir::Type* type) {
  return std::any_of(objects.lower_bound({Object::Kind::loaded}), objects.end(),
                     [&](const Object& object) { return are_alike(object.type, type); });
}

}  // namespace

DeepCopy::DeepCopy(const Block& body, const PointsTo& points_to,
                   const std::vector<Variable*>& written_pointers)
    : written_(ModRef(body, &points_to).footprint().written), escaped_(points_to.escaped()) {
  for (Variable* pointer : written_pointers) written_.merge(points_to.targets(ir::read(pointer)));
  CallGraph(body).walk([&](const Stmt& stmt, const CallGraph::Node& /*function*/) {
    ir::for_each_operand(stmt, [&](const Expr& operand) {
      ir::walk_nodes(operand, [&](const ir::Node& node) {
        if (node.op == Op::load && node.type == Scalar::ptr) moved_.insert(node.access().type);
      });
    });
    for (const MemoryAccess& access : effects_of(stmt).accesses) {
      if (access.type == Scalar::ptr && access.access.type != nullptr) moved_.insert(access.access.type);
    }
    const auto* copy = stmt.as<ir::Copy>();
    copies_bytes_ |= copy != nullptr && copy->to_access.type == nullptr;
  });
}

bool DeepCopy::writes(const Object& object) const {
  return written_.contains(object) || written_.contains({Object::Kind::anything}) ||
         (writes_anywhere() && escaped_.contains(object));
}

bool DeepCopy::writes_to(Variable* variable) const {
  return !variable->is_read_only && writes({Object::Kind::variable, variable});
}

bool DeepCopy::writes_through(Variable* root) const {
  return root->scalar == Scalar::ptr ? writes({Object::Kind::pointee, root}) : writes_to(root);
}

bool DeepCopy::writes_anywhere() const { return has_loaded(written_, nullptr); }

bool DeepCopy::writes_loaded(const ir::Type& pointer) const {
  return has_loaded(written_, &pointer) ||
         (writes_anywhere() && (copies_bytes_ || has_loaded(escaped_, &pointer)));
}

const Reach* DeepCopy::reach_of(Variable* root, Descriptions& descriptions) {
  const ir::Type* type = root->type;
  if (root->scalar == Scalar::ptr && type != nullptr) type = type->element;
  return reach_of(type, writes_through(root), descriptions);
}

const Reach* DeepCopy::reach_of_scalar(Variable* scalar, bool is_written, Descriptions& descriptions) {
  // The shapes that were made so far stop at a pointer of this type.
  if (scalar->scalar == Scalar::ptr && moved_.insert(scalar->type).second) reaches_.clear();
  return reach_of(scalar->type, is_written, descriptions);
}

const Reach* DeepCopy::reach_of(const ir::Type* element, bool is_written, Descriptions& descriptions) {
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

void DeepCopy::add_links(const ir::Type& type, std::uint64_t offset, Reach& reach,
                         Descriptions& descriptions) {
  if (type.kind == ir::TypeKind::record) {
    for (const ir::Member& member : type.record->members)
      add_links(*member.type, offset + member.offset, reach, descriptions);
  } else if (type.kind == ir::TypeKind::array) {
    const std::size_t before = reach.links.size();
    const std::uint64_t stride = ir::size_of(*type.element).value_or(0);
    if (type.count.value_or(0) == 0) {
      add_links(*type.element, offset, reach, descriptions);
      for (Reach::Link& link : std::span(reach.links).subspan(before)) link.stride = stride;
    }
    for (std::uint64_t k = 0; k < type.count.value_or(0) && (k == 0 || reach.links.size() > before); ++k) {
      add_links(*type.element, offset + k * stride, reach, descriptions);
    }
  } else if (type.kind == ir::TypeKind::pointer && type.element->kind != ir::TypeKind::function &&
             std::ranges::any_of(moved_, [&](const ir::Type* loaded) { return are_alike(loaded, &type); })) {
    const Reach* target = reach_of(type.element, writes_loaded(type), descriptions);
    reach.links.push_back({offset, target});
  }
}

}  // namespace accsh::plan

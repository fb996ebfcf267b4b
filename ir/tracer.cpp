#include "ir/tracer.hpp"

#include "ir/directive_parts.hpp"
#include "ir/walk.hpp"

namespace accsh::ir {

void Tracer::mark(const Site* site) {
  if (site != nullptr && objects_.insert(site).second) mark(site->where);
}

void Tracer::mark(const Expr& expr) {
  if (!expr) return;
  walk_nodes(expr, [this](const Node& node) {
    std::visit(
        Overloaded{[this](Variable* variable) { mark(variable); },
                   [this](Function* function) { mark(function); }, [this](const Site* site) { mark(site); },
                   [this](const Access& access) { follow(access); }, [](const auto&) {}},
        node.detail);
  });
}

void Tracer::finish() {
  while (!unfollowed_.empty()) {
    const auto next = unfollowed_.back();
    unfollowed_.pop_back();
    std::visit([this](const auto* object) { this->follow(*object); }, next);
  }
}

void Tracer::follow(const Function& function) {
  mark(function.where);
  mark(function.type);
  if (function.routine) {
    mark(function.routine->where);
    mark(function.routine->bound);
  }
  for (const Variable* parameter : function.parameters) mark(parameter);
  walk(function.body, [this](const Stmt& stmt) { follow(stmt); });
}

void Tracer::follow(const Variable& variable) {
  mark(variable.where);
  mark(variable.type);
}

void Tracer::follow(const Type& type) {
  mark(type.element);
  mark(type.declared_array);
  mark(type.size_variable);
  mark(type.count_variable);
  add(type.record);
  for (const Type* parameter : type.parameters) mark(parameter);
}

void Tracer::follow(const Record& record) {
  for (const Member& member : record.members) mark(member.type);
}

void Tracer::follow(const Stmt& stmt) {
  mark(stmt.where);
  for_each_operand(stmt, [this](const Expr& operand) { mark(operand); });
  for_each_target(stmt, [this](const Variable* target) { mark(target); });
  const Overloaded part{[this](const Expr& expr) { mark(expr); },
                        [this](const Section& section) { follow(section); }};
  std::visit(Overloaded{[this](const Declare& declare) { mark(declare.variable); },
                        [this](const Store& store) { follow(store.access); },
                        [this](const Fill& fill) { follow(fill.access); },
                        [this](const Atomic& atomic) { follow(atomic.access); },
                        [this](const Copy& copy) {
                          follow(copy.to_access);
                          follow(copy.from_access);
                        },
                        [this](const Call& call) {
                          mark(call.function);
                          mark(call.site);
                        },
                        [&](const Loop& loop) {
                          if (loop.directive) for_each_part(*loop.directive, part);
                        },
                        [&](const Compute& compute) { for_each_part(*compute.directive, part); },
                        [&](const Data& data) { for_each_part(*data.directive, part); },
                        [this](const Fail& fail) { mark(fail.site); }, [](const auto&) {}},
             stmt.node);
}

void Tracer::follow(const Access& access) {
  mark(access.site);
  mark(access.type);
}

void Tracer::follow(const Section& section) {
  mark(section.variable);
  mark(section.element);
  for (const Expr& expr : {section.base, section.holder}) mark(expr);
  for (const Dimension& dimension : section.dimensions) {
    for (const Expr& expr : {dimension.start, dimension.length, dimension.stride}) mark(expr);
  }
}

}  // namespace accsh::ir

#include "ir/tracer.hpp"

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
                        [this](const Loop& loop) {
                          if (loop.directive) follow(*loop.directive);
                        },
                        [this](const Compute& compute) { follow(*compute.directive); },
                        [this](const Data& data) { follow(*data.directive); },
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

void Tracer::follow(const Queueing& queueing) {
  mark(queueing.queue);
  for (const Expr& queue : queueing.waits) mark(queue);
}

void Tracer::follow(const LoopDirective& directive) {
  for (const Expr& size : {directive.gangs, directive.workers, directive.lanes}) mark(size);
  follow(directive.privates);
  follow(directive.last_privates);
  follow(directive.reductions);
}

void Tracer::follow(const ComputeDirective& directive) {
  for (const Expr& expr : {directive.condition, directive.workers, directive.lanes}) mark(expr);
  for (const Expr& gangs : directive.gangs) mark(gangs);
  if (directive.team) {
    for (const Expr& expr : {directive.team->threads, directive.team->chunk}) mark(expr);
    follow(directive.team->copied_privates);
  }
  follow(directive.queueing);
  follow(directive.data);
  follow(directive.privates);
  follow(directive.first_privates);
  follow(directive.reductions);
}

void Tracer::follow(const DataDirective& directive) {
  mark(directive.condition);
  follow(directive.queueing);
  follow(directive.data);
}

}  // namespace accsh::ir

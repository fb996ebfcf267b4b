#include "plan/residency/accesses.hpp"

#include <fmt/core.h>
#include <algorithm>

#include "analysis/access_paths.hpp"
#include "analysis/effects.hpp"
#include "ir/print.hpp"
#include "ir/walk.hpp"
#include "plan/code.hpp"
#include "plan/kernel.hpp"
#include "plan/outline/deep_copy.hpp"
#include "plan/residency/overwrites.hpp"

namespace accsh::plan {
namespace {

bool is_in_member_array(const ir::Access& access) {
  return access.row_length != 0 && !access.is_in_union && access.site != nullptr &&
         access.site->name.find_first_of(".>") != std::string::npos;
}

void tell_members_apart(const Kernel& kernel, const AccessPaths& paths, KernelAccesses& accesses) {
  accesses.written_at_large = {.is_anywhere = accesses.written.is_anywhere};
  accesses.stores_pointers = false;
  CallGraph(kernel.body).walk([&](const Stmt& stmt, const CallGraph::Node& /*function*/) {
    const auto* store = stmt.as<ir::Store>();
    if (store != nullptr && store->value->type == Scalar::ptr) accesses.stores_pointers = true;
    if (stmt.is<ir::Copy>()) accesses.stores_pointers = true;
    if (store != nullptr && is_in_member_array(store->access)) {
      accesses.written_members.insert(store->access.site->name);
      return;
    }
    for (const MemoryAccess& access : effects_of(stmt).accesses) {
      if (access.is_write) paths.add_targets(access.address, false, accesses.written_at_large);
    }
  });
  for (const GangReduction& reduction : kernel.reductions)
    paths.add_targets(ir::read(reduction.target), reduction.what.row_bytes != nullptr,
                      accesses.written_at_large);
}

}  // namespace

KernelAccesses accesses_of(const KernelInfo& info) {
  const auto& kernel = static_cast<const Kernel&>(info);
  const AccessPaths paths{CallGraph(kernel.body)};
  KernelAccesses accesses{paths.read(), paths.written()};
  // The code that folds a result into its target is added later.
  for (const GangReduction& reduction : kernel.reductions) {
    const Expr target = ir::read(reduction.target);
    paths.add_targets(target, false, accesses.read);
    for (PathSet* used : {&accesses.read, &accesses.written})
      paths.add_targets(target, reduction.what.row_bytes != nullptr, *used);
  }
  if (accesses.written.is_anywhere) {
    const DeepCopy deep_copy(kernel.body, PointsTo(kernel.body));
    for (Variable* parameter : kernel.parameters) {
      if (parameter->scalar == Scalar::ptr && deep_copy.writes_through(parameter))
        accesses.written.paths.insert({parameter->index});
    }
  }
  tell_members_apart(kernel, paths, accesses);
  // Most kernels are never asked.
  accesses.overwrites = [&kernel, found = std::shared_ptr<Overwrites>()](const LaunchValues& values) mutable {
    if (found == nullptr) found = std::make_shared<Overwrites>(kernel);
    return found->at(values);
  };
  return accesses;
}

bool may_find_pointers(const KernelInfo& kernel) {
  const auto finds = [](const Block& code) {
    bool is_found = ir::any_stmt(code, [](const Stmt& stmt) {
      const auto* atomic = stmt.as<ir::Atomic>();
      return builtin_of(stmt) != nullptr || (atomic != nullptr && atomic->previous->scalar == Scalar::ptr);
    });
    ir::walk_nodes(code, [&](const ir::Node& node) {
      is_found |= node.type == Scalar::ptr && (node.op == Op::load || node.op == Op::convert ||
                                               (node.op == Op::read && node.variable()->in_memory()));
    });
    return is_found;
  };
  const auto& planned = static_cast<const Kernel&>(kernel);
  return finds(planned.body) || std::ranges::any_of(planned.functions, finds, &ir::Function::body);
}

bool may_need_much_memory(const KernelInfo& kernel) {
  constexpr std::uint64_t largest_small = 1024;
  const auto& planned = static_cast<const Kernel&>(kernel);
  const auto needs = [&](const Block& code) {
    return ir::any_stmt(code, [&](const Stmt& stmt) {
      const Variable* local = stmt.is<ir::Declare>() ? stmt.as<ir::Declare>()->variable : nullptr;
      if (local != nullptr) return local->is_dynamic || local->size > largest_small;
      const auto* call = stmt.as<ir::Call>();
      return call != nullptr && (call->function == nullptr || &code != &planned.body);
    });
  };
  return needs(planned.body) || std::ranges::any_of(planned.functions, needs, &ir::Function::body);
}

std::string describe_accesses(const KernelInfo& info) {
  const auto& kernel = static_cast<const Kernel&>(info);
  const auto list = [&](const PathSet& set) {
    std::string text;
    for (const AccessPath& path : set.paths) {
      const std::string& name = kernel.parameters[path.argument]->name;
      text += name.empty() ? fmt::format(" argument{}", path.argument) : " " + name;
      for (const auto& offset : path.loads) text += offset ? fmt::format("[{}]", *offset) : "[*]";
    }
    return set.is_anywhere ? text + " anything" : text;
  };
  const KernelAccesses accesses = accesses_of(kernel);
  return fmt::format("// kernel of {}, line {}\n// reads:{}\n// writes:{}\n{}\n", kernel.site.name,
                     kernel.site.where.line, list(accesses.read), list(accesses.written),
                     ir::to_string(kernel.body));
}

}  // namespace accsh::plan

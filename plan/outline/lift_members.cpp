#include "plan/outline/lift_members.hpp"

#include <algorithm>

#include "analysis/dataflow.hpp"
#include "analysis/mod_ref.hpp"
#include "plan/bounds/range_test.hpp"
#include "plan/parallelize/automatic.hpp"
#include "plan/schedule/specialize.hpp"

namespace accsh::plan {
namespace {

/// Those that the code after the kernel's body uses.
VariableSet reduction_variables(const Kernel& kernel) {
  VariableSet variables;
  for (const GangReduction& each : kernel.reductions)
    variables.insert({each.partial, each.target, each.what.row_bytes, each.what.row_start});
  return variables;
}

class MemberLifter {
 public:
  MemberLifter(const Context& context, Block& body, Emitter host)
      : context_(context),
        body_(body),
        host_(host),
        locals_(declared(body)),
        written_(ModRef(body).footprint().written) {
    const auto note = [&](const ir::Node& node) {
      if (node.op == Op::load && node.access().is_member) sizes_.insert(node.access().site);
    };
    for_each_size(body, note);
    // A test for an edge names a size too.
    ir::walk_nodes(body, [&](const ir::Node& node) {
      if (node.op < Op::equal || node.op > Op::less_equal || !is_integer(node.operands[0]->type)) return;
      for (const Expr& operand : node.operands) ir::walk_nodes(operand, note);
    });
  }

  /// Gives whether any member was lifted.
  bool run() {
    const Dataflow dataflow(body_);
    ir::edit(body_, [&](Stmt& stmt) {
      ir::for_each_operand(stmt, [&](Expr& operand) {
        operand = ir::rewrite(
            operand, [&](const Expr& node) { return node->op == Op::load ? lifted(*node) : nullptr; });
      });
      const auto* assign = stmt.as<ir::Assign>();
      const Expr value = assign != nullptr ? on_host(assign->value) : nullptr;
      if (value && dataflow.sole_definition(assign->variable) == &stmt) values_[assign->variable] = value;
    });
    return !members_.empty();
  }

  /// Nothing if the kernel writes through a pointer that the host does not have.
  std::optional<LaunchTest> test_on_host() {
    const ModRef mod_ref(body_);
    if (mod_ref.is_opaque() || mod_ref.frees()) return std::nullopt;
    const Objects& written = mod_ref.footprint().written;
    if (std::ranges::any_of(written, [](const Object& each) { return each.kind > Object::Kind::heap; }))
      return std::nullopt;
    // All are zero if the host has no copy of the struct.
    Expr has_values = i32(0);
    std::vector<Expr> read;
    for (const Member& member : members_) {
      has_values = host_.keep(either(has_values, ir::truth(ir::read(member.value))));
      read.insert(read.end(), {member.address, i64(-1), i64(0), i64(size_of(member.value->scalar)), i64(0)});
    }
    LaunchTest test{{has_values}};
    VariableList named = mentioned(body_);
    for (Variable* global : mod_ref.globals_of_callees()) named.add(global);
    for (Variable* pointer : named) {
      if (!written.contains({Object::Kind::pointee, pointer})) continue;
      test.overlaps.push_back({read, i32(0)});
      std::vector<Expr>& footprints = test.overlaps.back().arguments;
      footprints.insert(footprints.end(),
                        {ir::read(pointer), i64(-1), i64(INT64_MIN / 2), i64(INT64_MAX / 2), i64(1)});
    }
    return test;
  }

  Expr are_all_known() {
    Expr all = i32(1);
    for (const Member& member : members_) {
      const Expr size = i64(size_of(member.value->scalar));
      const Expr is_aligned =
          equal(ir::binary(Op::bit_and, wide(member.address), subtract(size, i64(1))), i64(0));
      all = host_.keep(both(both(all, is_aligned), host_.call(context_.builtin(ir::directive_call::is_known),
                                                              {member.address, size})));
    }
    return all;
  }

  /// A pointer is compared by its address, which takes no look-up.
  [[nodiscard]] Expr test_on_device(Emitter out) const {
    Conjunction all(out);
    for (const Member& member : members_)
      all.require_access(member.address, i64(size_of(member.value->scalar)), member.access.align, false);
    ir::If compare{all.holds()};
    Variable* holds = out.variable(all.holds());
    for (const Member& member : members_) {
      const Scalar type = member.value->scalar == Scalar::ptr ? Scalar::u64 : member.value->scalar;
      const Expr is_same =
          equal(ir::load(type, member.address, ir::trusted(type)), ir::convert(type, ir::read(member.value)));
      out.into(compare.then).emit(ir::Assign{holds, both(ir::read(holds), is_same)});
    }
    out.emit(std::move(compare));
    return ir::read(holds);
  }

 private:
  struct Member {
    Expr address;  ///< In terms of the host's variables.
    ir::Access access;
    Variable* value = nullptr;
  };

  /// The same in terms of the host's variables; null if it cannot be had there.
  [[nodiscard]] Expr on_host(const Expr& expr) const {
    constexpr int most_nodes = 32;
    const Expr value = ir::rewrite(expr, [&](const Expr& node) {
      return node->op == Op::read && values_.contains(node->variable()) ? values_.at(node->variable())
                                                                        : nullptr;
    });
    int nodes = 0;
    const auto is_unknown = [&](const ir::Node& node) {
      const bool is_portable = is_integer(node.type) || (node.type == Scalar::ptr && node.op != Op::convert);
      return ++nodes > most_nodes || !is_portable || can_fault(node) || node.op == Op::address ||
             (node.op == Op::read && locals_.contains(node.variable()));
    };
    return ir::any_node(value, is_unknown) ? nullptr : value;
  }

  Expr lifted(const ir::Node& load) {
    constexpr std::size_t most_members = 64;
    const ir::Access& access = load.access();
    const bool is_wanted =
        load.type == Scalar::ptr || (is_integer(load.type) && sizes_.contains(access.site));
    const Expr address =
        is_wanted && access.is_member && !access.is_volatile && access.align >= size_of(load.type)
            ? on_host(load.operands[0])
            : nullptr;
    const Expr holder = address ? split_address(address).first : nullptr;
    if (!holder || holder->op != Op::read || written_.contains({Object::Kind::pointee, holder->variable()}))
      return nullptr;
    for (const Member& member : members_) {
      if (member.value->scalar == load.type && ir::same(member.address, address))
        return ir::read(member.value);
    }
    if (members_.size() == most_members) return nullptr;
    const Expr guess = load.type == Scalar::ptr
                           ? host_.call(context_.builtin(ir::directive_call::guess_pointer), {address})
                           : host_.call(context_.builtin(ir::directive_call::guess_integer),
                                        {address, i64(size_of(load.type))});
    return ir::read(
        members_.emplace_back(Member{address, access, host_.variable(ir::convert(load.type, guess))}).value);
  }

  const Context& context_;
  Block& body_;
  Emitter host_;
  VariableSet locals_;
  Objects written_;
  std::set<const Site*> sizes_;
  std::map<Variable*, Expr> values_;  ///< Of the locals that the host can compute.
  std::vector<Member> members_;
};

}  // namespace

std::optional<GeneralVersion> lift_members(const Context& context, Kernel& kernel, Emitter& host) {
  // Each version would have its own copy of such an array.
  const auto is_sized = [](const Stmt& stmt) {
    return stmt.is<ir::Declare>() && stmt.as<ir::Declare>()->size;
  };
  if (!kernel.levels.any() || kernel.is_serial || kernel.has_long_double || context.options.is_for_check ||
      std::ranges::any_of(kernel.body, declares_memory) || ir::any_stmt(kernel.body, is_sized))
    return std::nullopt;

  Block lifted = kernel.body, guesses;
  MemberLifter lifter(context, lifted, host.into(guesses));
  const std::optional<LaunchTest> test = lifter.run() ? lifter.test_on_host() : std::nullopt;
  if (!test) return std::nullopt;
  const Expr is_certain = lifter.are_all_known();
  host.append(std::move(guesses));
  GeneralVersion general{host.variable(emit_launch_test(context, *test, host)), host.variable(is_certain)};
  general.holds = lifter.test_on_device(host.into(general.test));

  const VariableSet shared = reduction_variables(kernel);
  Block original = std::exchange(kernel.body, std::move(lifted));
  std::erase_if(original, [&](const Stmt& stmt) {
    return stmt.is<ir::Declare>() && shared.contains(stmt.as<ir::Declare>()->variable);
  });
  VariableMap names;
  general.body = clone(original, context.arena(), names);
  relabel(general.body, kernel.label_count);

  context.remark(kernel.site.where, "the pointers and sizes in structs are loaded once, for the launch");
  return general;
}

void add_general_version(Kernel& kernel, GeneralVersion general, ir::Arena& arena) {
  ir::If choice{general.holds};
  // What is known of an argument holds only for the lifted version, so this one reaches them through copies.
  Emitter out(arena, choice.otherwise, kernel.site.where);
  const VariableSet shared = reduction_variables(kernel), locals = declared(general.body);
  VariableMap copies;
  for (Variable* variable : mentioned(general.body)) {
    if (variable->scalar == Scalar::ptr && !locals.contains(variable) && !shared.contains(variable))
      copies[variable] = out.variable(ir::read(variable), variable->name);
  }
  rename(general.body, copies);
  ir::walk(general.body, [](const Stmt& stmt) {
    if (schedule_of(stmt) != nullptr) stmt.as<ir::For>()->schedule->is_fallback = true;
  });
  out.append(std::move(general.body));

  Block body;
  for (Stmt& stmt : kernel.body) {
    const bool is_shared = stmt.is<ir::Declare>() && shared.contains(stmt.as<ir::Declare>()->variable);
    (is_shared ? body : choice.then).push_back(std::move(stmt));
  }
  Emitter whole = out.into(body);
  whole.append(std::move(general.test));
  choice.condition = ir::select(ir::read(general.has_guess),
                                ir::select(ir::read(general.is_certain), i32(1), choice.condition), i32(0));
  whole.emit(std::move(choice));
  kernel.body = std::move(body);
  kernel.has_fixed_rows = false;
}

}  // namespace accsh::plan

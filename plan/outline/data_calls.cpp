#include "plan/outline/data_calls.hpp"

#include <algorithm>
#include <array>

#include "analysis/effects.hpp"
#include "support/construct.hpp"

namespace accsh::plan {
namespace {

namespace calls = ir::directive_call;

Expr queue_of(const ir::Queueing& queueing) { return queueing.queue ? queueing.queue : i64(queue_sync); }

void emit_waits(const Context& context, const ir::Queueing& queueing, Emitter& out) {
  const auto emit = [&](std::string_view name, std::vector<Expr> arguments) {
    if (queueing.wait_device) arguments.push_back(queueing.wait_device);
    out.call(context.builtin(name), std::move(arguments));
  };
  if (queueing.waits_for_all) emit(calls::wait_all, {queue_of(queueing)});
  for (const Expr& other : queueing.waits) emit(calls::wait, {queue_of(queueing), other});
}

/// A struct or a table of pointers goes to the device before what it points to, and leaves after it.
std::vector<const ir::DataItem*> in_order(const std::vector<ir::DataItem>& items, bool is_leaving) {
  std::vector<const ir::DataItem*> order;
  order.reserve(items.size());
  for (const ir::DataItem& item : items) order.push_back(&item);
  const auto rank = [is_leaving](const ir::DataItem* item) {
    const bool is_pointer_only = item->action == DataAction::attach || item->action == DataAction::detach;
    const auto depth = std::ranges::count_if(item->section.site.name,
                                             [](char c) { return c == '.' || c == '>' || c == '['; });
    const std::ptrdiff_t place = is_pointer_only ? PTRDIFF_MAX : depth;
    return is_leaving ? -place : place;
  };
  std::ranges::stable_sort(order, {}, rank);
  return order;
}

void refuse_inferred_extent(const Context& context, const ir::DataItem& item) {
  const ir::Section& section = item.section;
  const bool is_parameter = section.is_direct && !section.is_subarray &&
                            section.variable->scalar == Scalar::ptr && section.base &&
                            section.base->op != Op::address;
  if (item.action > DataAction::create || !(section.dimensions.empty() || is_parameter)) return;
  context.tolerate(
      Kind::inferred, section.site.where,
      fmt::format("to OpenACC '{0}' is only the pointer; name what it points to, as in '{0}[0:n]'",
                  section.site.name));
}

/// The clause's description, then `queue` if it has one, then its section.
std::vector<Expr> arguments_for(const Context& context, const ir::DataItem& item,
                                const ir::DataDirective* executable) {
  const ir::Section& section = item.section;
  if (context.options.strict) refuse_inferred_extent(context, item);
  if (item.modifiers.capture && executable != nullptr)
    throw Fault(Kind::directive, section.site.where,
                "'capture' is only for 'data' and the compute constructs");
  const DataClause& clause = context.descriptions.clauses.emplace_back(
      DataClause{.site = section.site,
                 .action = item.action,
                 .modifiers = item.modifiers,
                 .finalize = executable != nullptr && executable->finalize,
                 .if_present = executable != nullptr && executable->if_present,
                 .is_subarray = section.is_subarray,
                 .whole_allocation = section.dimensions.empty()});
  std::vector<Expr> arguments{ir::handle(&clause)};
  if (executable != nullptr) arguments.push_back(queue_of(executable->queueing));
  arguments.insert(arguments.end(), {section.base, section.holder ? section.holder : null()});
  for (const ir::Dimension& dimension : section.dimensions) {
    arguments.insert(arguments.end(),
                     {dimension.start, dimension.length, dimension.stride, i64(dimension.through_pointer)});
  }
  return arguments;
}

/// `deviceptr` only says how kernels are to read a variable, and `link` waits for another clause.
bool moves_data(const ir::DataItem& item) {
  return item.action != DataAction::deviceptr && item.action != DataAction::link;
}

bool is_part_of_launch(const ir::Call& call) {
  if (call.builtin == nullptr) return false;
  const std::string_view name = call.builtin->name;
  if (name == calls::begin) return ir::constant_of(call.arguments[0]).value_or(0) != 0;
  if (name == calls::map)
    return !static_cast<const DataClause*>(call.arguments[0]->handle())->modifiers.always();
  constexpr std::array others{calls::end,           calls::map_implicit,
                              calls::map_result,    calls::translate,
                              calls::launch,        calls::queue,
                              calls::apart,         calls::to_host,
                              calls::wait,          construct_call::entered,
                              construct_call::left, calls::wait_all,
                              calls::guess_integer, calls::guess_pointer};
  return std::ranges::count(others, name) != 0;
}

}  // namespace

bool has_only_kernels(const Block& code) {
  bool loads = false;
  ir::walk_nodes(code, [&](const ir::Node& node) { loads |= node.op == Op::load; });
  return !loads && !ir::any_stmt(code, [](const Stmt& stmt) {
    const auto* call = stmt.as<ir::Call>();
    return call != nullptr ? !is_part_of_launch(*call) : !effects_of(stmt).accesses.empty();
  });
}

void emit_region_begin(const Context& context, const Expr& condition, const ir::Queueing& queueing,
                       const std::vector<ir::DataItem>& items, Emitter& out, bool has_only_kernels) {
  emit_waits(context, queueing, out);
  out.call(context.builtin(calls::begin),
           {condition ? condition : i32(1), queue_of(queueing), i32(has_only_kernels)});
  for (const ir::DataItem* item : in_order(items, false)) {
    if (moves_data(*item)) emit_clause(context, *item, out);
  }
}

void emit_clause(const Context& context, const ir::DataItem& item, Emitter& out) {
  out.call(context.builtin(calls::map), arguments_for(context, item, nullptr));
}

void emit_region_end(const Context& context, Emitter& out) { out.call(context.builtin(calls::end), {}); }

void emit_executable(const Context& context, const ir::DataDirective& directive, Emitter& out) {
  using Kind = ir::DataDirective::Kind;
  Block code;
  Emitter inner = out.into(code);
  emit_waits(context, directive.queueing, inner);
  const std::string_view name = directive.is_declare            ? calls::declare
                                : directive.kind == Kind::enter ? calls::enter
                                : directive.kind == Kind::exit  ? calls::exit
                                                                : calls::update;
  for (const ir::DataItem* item : in_order(directive.data, directive.kind == Kind::exit)) {
    if (moves_data(*item)) inner.call(context.builtin(name), arguments_for(context, *item, &directive));
  }
  if (!directive.condition) return out.append(std::move(code));
  out.emit(ir::If{directive.condition, std::move(code), {}});
}

}  // namespace accsh::plan

#include "sema/openacc.hpp"

#include <algorithm>

#include "ir/build.hpp"
#include "sema/atomics.hpp"
#include "sema/calls.hpp"
#include "sema/device_types.hpp"
#include "sema/expressions.hpp"
#include "sema/routines.hpp"
#include "sema/sections.hpp"
#include "sema/statements.hpp"
#include "sema/words.hpp"

namespace accsh::sema {
namespace {

using ComputeKind = ir::ComputeDirective::Kind;
using DataKind = ir::DataDirective::Kind;
using Default = ir::ComputeDirective::Default;
using Mode = ir::LoopDirective::Mode;

constexpr std::string_view region_clauses =
    "if async wait device_type default copy copyin copyout create no_create present deviceptr attach";
constexpr std::string_view loop_clauses =
    "collapse gang worker vector seq independent auto tile private reduction";

DataAction action_of(std::string_view clause) {
  constexpr std::array<std::pair<std::string_view, DataAction>, 15> actions{{
      {"copy", DataAction::copy},
      {"copyin", DataAction::copyin},
      {"copyout", DataAction::copyout},
      {"create", DataAction::create},
      {"present", DataAction::present},
      {"no_create", DataAction::no_create},
      {"device_resident", DataAction::device_resident},
      {"link", DataAction::link},
      {"deviceptr", DataAction::deviceptr},
      {"attach", DataAction::attach},
      {"detach", DataAction::detach},
      {"delete", DataAction::release},
      {"self", DataAction::update_self},
      {"host", DataAction::update_self},
      {"device", DataAction::update_device},
  }};
  return std::ranges::find(actions, clause, [](const auto& entry) { return entry.first; })->second;
}

void read_wait(Context& cx, const Clause& clause, ir::Queueing& queueing) {
  const std::size_t before = queueing.waits.size();
  for (const grammar::Argument& argument : clause.arguments) {
    ir::Expr number = fixed_integer(cx, clause, argument);
    (argument.label == "devnum" ? queueing.wait_device : queueing.waits.emplace_back()) = std::move(number);
  }
  if (queueing.waits.size() == before) queueing.waits_for_all = true;
}

Default read_default(const Clause& clause) {
  const grammar::Argument& argument = only_argument(clause);
  if (argument.word == "none") return Default::none;
  if (argument.word == "present") return Default::present;
  throw Fault(Kind::directive, argument.where, "'default' takes 'none' or 'present', not '{}'",
              argument.word);
}

/// The clauses that compute and data directives share. False for any other.
template <typename Construct>
bool read_common(Context& cx, const Clause& clause, Construct& construct) {
  if (clause.name == "if") {
    construct.condition = fixed_condition(cx, clause);
  } else if (clause.name == "async") {
    construct.queueing.queue =
        clause.arguments.empty() ? ir::i64(queue_noval) : fixed_integer(cx, clause, only_argument(clause));
  } else if (clause.name == "wait") {
    read_wait(cx, clause, construct.queueing);
  } else if (clause.name == "default") {
    construct.data_default = read_default(clause);
  } else {
    return false;
  }
  return true;
}

void read_gang(Context& cx, const Clause& clause, ir::LoopDirective& loop) {
  loop.levels.gang = true;
  for (const grammar::Argument& argument : clause.arguments) {
    if (argument.label == "static") {
      check_count(cx, clause, argument);
      loop.is_static = true;
    } else if (argument.label == "dim") {
      const std::int64_t dimension =
          argument.expr ? constant_value(cx, *argument.expr, "a gang's dimension") : 0;
      if (dimension < 1 || dimension > 3)
        throw Fault(Kind::directive, argument.where, "a gang's dimension is 1, 2 or 3");
      loop.gang_dimension = static_cast<std::uint32_t>(dimension);
    } else {
      loop.gangs = lower_count(cx, clause, argument);
    }
  }
}

void read_mode(const Clause& clause, ir::LoopDirective& loop) {
  const Mode mode = clause.name == "seq"    ? Mode::sequential
                    : clause.name == "auto" ? Mode::automatic
                                            : Mode::independent;
  if (loop.mode != Mode::unstated && loop.mode != mode) {
    throw Fault(Kind::directive, clause.where, "a loop takes just one of 'seq', 'independent' and 'auto'");
  }
  loop.mode = mode;
}

void read_loop_clause(Context& cx, const Clause& clause, ir::LoopDirective& loop) {
  const auto size = [&] {
    return clause.arguments.empty() ? nullptr : lower_count(cx, clause, only_argument(clause));
  };
  if (clause.name == "gang") {
    read_gang(cx, clause, loop);
  } else if (clause.name == "worker") {
    loop.levels.worker = true;
    loop.workers = size();
  } else if (clause.name == "vector") {
    loop.levels.vector = true;
    loop.lanes = size();
  } else if (clause.name == "collapse") {
    loop.collapse = std::max(loop.collapse, collapse_count(cx, clause));
    loop.force = only_argument(clause).label == "force";
  } else if (clause.name == "tile") {
    for (const grammar::Argument& argument : clause.arguments) check_count(cx, clause, argument);
    loop.collapse = std::max(loop.collapse, static_cast<std::uint32_t>(clause.arguments.size()));
  } else if (clause.name == "private") {
    add_private_parts(cx, clause, loop.privates);
  } else if (clause.name == "reduction") {
    add_reductions(cx, clause, loop.reductions);
  } else {
    read_mode(clause, loop);
  }
}

/// Reads those of `clauses` that belong to a loop, and leaves the rest.
std::shared_ptr<ir::LoopDirective> take_loop_clauses(Context& cx, const Directive& directive,
                                                     Clauses& clauses) {
  auto loop = std::make_shared<ir::LoopDirective>(ir::LoopDirective{.where = directive.where});
  Clauses written;
  for (const Clause& clause : directive.clauses) written.push_back(&clause);
  loop->is_seq_on_host = find_clause(written, "device_type") != nullptr && is_seq_on_host(cx, written);
  const auto belongs = [](const Clause* clause) { return has_word(loop_clauses, clause->name); };
  for (const Clause* clause : clauses) {
    if (belongs(clause)) cx.recover([&] { read_loop_clause(cx, *clause, *loop); });
  }
  std::erase_if(clauses, belongs);
  prefer_reductions(cx, loop->privates, loop->reductions);
  if (loop->mode == Mode::sequential && loop->levels.any()) {
    throw Fault(Kind::directive, directive.where, "a 'seq' loop cannot also be 'gang', 'worker' or 'vector'");
  }
  return loop;
}

void emit_loop(Context& cx, const grammar::DirectiveStmt& stmt,
               std::shared_ptr<ir::LoopDirective> directive) {
  ir::Stmt loop = lower_associated_loop(cx, *stmt.directive, *stmt.body);
  loop.as<ir::Loop>()->directive = std::move(directive);
  cx.out().append(std::move(loop));
}

void lower_loop_directive(Context& cx, const grammar::DirectiveStmt& stmt) {
  Clauses clauses =
      for_this_device(cx, checked_clauses(*stmt.directive, fmt::format("{} device_type", loop_clauses)));
  emit_loop(cx, stmt, take_loop_clauses(cx, *stmt.directive, clauses));
}

std::string allowed_on_compute(ComputeKind kind, bool is_combined) {
  std::string allowed = fmt::format("{} self", region_clauses);
  if (kind != ComputeKind::serial) allowed += " num_gangs num_workers vector_length";
  if (kind != ComputeKind::kernels)
    allowed += is_combined ? " firstprivate" : " firstprivate private reduction";
  return is_combined ? fmt::format("{} {}", allowed, loop_clauses) : allowed;
}

void read_gang_counts(Context& cx, const Clause& clause, ir::ComputeDirective& compute) {
  if (clause.arguments.size() > compute.gangs.size()) {
    throw Fault(Kind::directive, clause.where, "'num_gangs' takes at most 3 numbers, not {}",
                clause.arguments.size());
  }
  for (std::size_t i = 0; i < clause.arguments.size(); ++i)
    compute.gangs[i] = cx.out().spill(lower_count(cx, clause, clause.arguments[i]));
}

void read_compute_clauses(Context& cx, const Clauses& clauses, RegionData data,
                          ir::ComputeDirective& compute) {
  ir::Expr on_self;
  const auto read = [&](const Clause& clause) {
    if (read_common(cx, clause, compute)) return;
    if (clause.name == "self") {
      on_self = clause.arguments.empty() ? ir::i32(1) : fixed_condition(cx, clause);
    } else if (clause.name == "num_gangs") {
      read_gang_counts(cx, clause, compute);
    } else if (clause.name == "num_workers" || clause.name == "vector_length") {
      (clause.name == "num_workers" ? compute.workers : compute.lanes) =
          cx.out().spill(lower_count(cx, clause, only_argument(clause)));
    } else if (clause.name == "private" || clause.name == "firstprivate") {
      add_private_parts(cx, clause, clause.name == "private" ? compute.privates : compute.first_privates);
    } else if (clause.name == "reduction") {
      add_reductions(cx, clause, compute.reductions);
    } else {
      data.add(cx, clause, action_of(clause.name));
    }
  };
  for (const Clause* clause : clauses) cx.recover([&] { read(*clause); });
  compute.data = std::move(data.items);
  prefer_reductions(cx, compute.privates, compute.reductions);
  if (on_self) {
    compute.condition = cx.out().spill(
        ir::logical_and(compute.condition ? compute.condition : ir::i32(1), ir::logical_not(on_self)));
  }
}

void lower_compute(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Directive& directive = *stmt.directive;
  const bool is_combined = has_word(directive.name, "loop");
  const ComputeKind kind = has_word(directive.name, "parallel") ? ComputeKind::parallel
                           : has_word(directive.name, "serial") ? ComputeKind::serial
                                                                : ComputeKind::kernels;
  Clauses clauses = for_this_device(cx, checked_clauses(directive, allowed_on_compute(kind, is_combined)));
  RegionData data;
  if (kind != ComputeKind::kernels) data.note_reductions(clauses);
  const auto loop = is_combined ? take_loop_clauses(cx, directive, clauses) : nullptr;
  auto compute =
      std::make_shared<ir::ComputeDirective>(ir::ComputeDirective{.where = directive.where, .kind = kind});
  read_compute_clauses(cx, clauses, std::move(data), *compute);
  prefer_reductions(cx, compute->first_privates, loop ? loop->reductions : compute->reductions);
  const Override nest(cx.frame->openmp, {.in_kernel = true, .in_team = true});
  ir::Block body = lower_construct(
      cx, directive, [&] { loop ? emit_loop(cx, stmt, loop) : lower_statement(cx, *stmt.body); });
  cx.out().emit(ir::Compute{std::move(compute), std::move(body)});
}

std::shared_ptr<ir::DataDirective> read_data_directive(Context& cx, const Directive& directive, DataKind kind,
                                                       std::string_view allowed) {
  auto data = std::make_shared<ir::DataDirective>(ir::DataDirective{.where = directive.where, .kind = kind});
  const Naming naming = is_declare(directive) ? Naming::pointer_itself : Naming::data;
  RegionData region;
  const auto read = [&](const Clause& clause) {
    if (read_common(cx, clause, *data)) return;
    if (clause.name == "finalize" || clause.name == "if_present") {
      (clause.name == "finalize" ? data->finalize : data->if_present) = true;
    } else if (kind == DataKind::region) {
      region.add(cx, clause, action_of(clause.name), naming);
    } else {
      add_data(cx, clause, action_of(clause.name), data->data, naming);
    }
  };
  bool is_sound = true;
  for (const Clause* clause : for_this_device(cx, checked_clauses(directive, allowed)))
    is_sound &= cx.recover([&] { read(*clause); });
  if (kind == DataKind::region) data->data = std::move(region.items);
  const bool needs_data = kind != DataKind::wait && directive.name != "data";
  if (is_sound && needs_data && data->data.empty())
    throw Fault(Kind::directive, directive.where, "'{}' names no data", directive.name);
  return data;
}

void lower_data(Context& cx, const grammar::DirectiveStmt& stmt) {
  auto data = read_data_directive(cx, *stmt.directive, DataKind::region, region_clauses);
  ir::Block body = lower_construct(cx, *stmt.directive, [&] { lower_statement(cx, *stmt.body); });
  cx.out().emit(ir::Data{std::move(data), std::move(body)});
}

void lower_wait(Context& cx, const Directive& directive) {
  auto data = read_data_directive(cx, directive, DataKind::wait, "async if");
  read_wait(cx, directive.argument ? *directive.argument : Clause{}, data->queueing);
  cx.out().emit(ir::Data{std::move(data)});
}

void note_declared(Context& cx, const ir::DataItem& item) {
  const ir::Section& section = item.section;
  const bool names_variable =
      section.is_direct && !(section.is_subarray && is_pointer(section.variable->type));
  if (!names_variable) return;
  cx.remember(&section.variable->declared);
  section.variable->declared = item.action;
}

void lower_global_declare(Context& cx, const Directive& directive) {
  if (!cx.scopes.at_file_scope())
    throw Fault(Kind::directive, directive.where, "'declare' must stand in a block or at file scope");
  const auto data =
      read_data_directive(cx, directive, DataKind::region, "create copyin deviceptr device_resident link");
  declare_on_device(cx, std::move(data->data), directive.where);
}

void lower_host_data(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Clauses clauses = checked_clauses(*stmt.directive, "use_device if if_present");
  if (!find_clause(clauses, "use_device"))
    throw Fault(Kind::directive, stmt.directive->where, "'host_data' needs a 'use_device' clause");
  const Clause* test = find_clause(clauses, "if");
  const ir::Expr condition = test ? fixed_condition(cx, *test) : nullptr;
  cx.out().append(lower_construct(cx, *stmt.directive, [&] {
    for (const Clause* clause : clauses) {
      if (clause->name == "use_device")
        shadow_by_device_addresses(cx, *clause, condition, find_clause(clauses, "if_present") != nullptr);
    }
    lower_statement(cx, *stmt.body);
  }));
}

/// A hint: the plan finds for itself what is worth keeping near.
void check_cache(Context& cx, const Directive& directive) {
  checked_clauses(directive, "");
  for (const grammar::Argument& argument : directive.argument->arguments) {
    cx.out().capture([&] { read_section(cx, *argument.expr, Naming::privatized); });
  }
}

void emit_device_calls(Context& cx, const Directive& directive, const Clauses& clauses) {
  const auto call = [&](std::string_view name, const std::vector<ir::Expr>& numbers, Use use = Use::effect) {
    std::vector<Value> arguments;
    arguments.reserve(numbers.size());
    for (const ir::Expr& number : numbers) arguments.push_back({cx.types.of(number->type), number});
    return call_library(cx, name, std::move(arguments), directive.where, use).expr;
  };
  const auto number_in = [&](std::string_view name) {
    const Clause* clause = find_clause(clauses, name);
    return clause ? fixed_integer(cx, *clause, only_argument(*clause)) : nullptr;
  };
  const bool sets = directive.name == "set";
  const ir::Expr device = number_in("device_num");
  std::vector<ir::Expr> types;
  if (const Clause* clause = find_clause(clauses, "device_type")) {
    if (sets) only_argument(*clause);
    for (const grammar::Argument& word : clause->arguments)
      types.push_back(ir::i32(device_type_number(word)));
  } else if (device || !sets) {
    types.push_back(call("acc_get_device_type", {}, Use::value));
  }
  for (const ir::Expr& type : types) {
    if (device && directive.name != "shutdown") {
      call(sets ? "acc_set_device_num" : "acc_init_device", {device, type});
    } else {
      call(sets ? "acc_set_device_type" : fmt::format("acc_{}", directive.name), {type});
    }
  }
  if (const ir::Expr queue = number_in("default_async")) call("acc_set_default_async", {queue});
}

/// `init`, `shutdown` and `set` are the routines of the same names.
void lower_device_control(Context& cx, const Directive& directive) {
  const bool sets = directive.name == "set";
  const Clauses clauses = checked_clauses(
      directive, sets ? "device_type device_num default_async if" : "device_type device_num if");
  const Clause* test = find_clause(clauses, "if");
  if (sets && clauses.size() == (test ? 1 : 0)) {
    throw Fault(Kind::directive, directive.where,
                "'set' needs 'device_type', 'device_num' or 'default_async'");
  }
  if (!test) return emit_device_calls(cx, directive, clauses);
  const ir::Expr condition = fixed_condition(cx, *test);
  cx.out().emit(ir::If{condition, cx.out().capture([&] { emit_device_calls(cx, directive, clauses); }), {}});
}

}  // namespace

void lower_openacc(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Directive& directive = *stmt.directive;
  const std::string_view name = directive.name;
  const auto move_data = [&](DataKind kind, std::string_view allowed) {
    cx.out().emit(ir::Data{read_data_directive(cx, directive, kind, allowed)});
  };
  if (name == "loop") return lower_loop_directive(cx, stmt);
  if (name == "data") return lower_data(cx, stmt);
  if (name == "enter data") return move_data(DataKind::enter, "if async wait copyin create attach");
  if (name == "exit data") return move_data(DataKind::exit, "if async wait copyout delete detach finalize");
  if (name == "update")
    return move_data(DataKind::update, "if async wait device_type if_present self host device");
  if (name == "wait") return lower_wait(cx, directive);
  if (name == "declare") return lower_global_declare(cx, directive);
  if (name == "host_data") return lower_host_data(cx, stmt);
  if (name == "atomic")
    return lower_atomic(cx, checked_clauses(directive, "read write update capture if"), *stmt.body);
  if (name == "routine") return lower_routine(cx, directive);
  if (name == "cache") return check_cache(cx, directive);
  if (has_word("init shutdown set", name)) return lower_device_control(cx, directive);
  lower_compute(cx, stmt);
}

bool is_declare(const Directive& directive) {
  return directive.family == grammar::Family::acc && directive.name == "declare";
}

void lower_declare_region(Context& cx, std::span<const grammar::Stmt* const> items) {
  const Directive& directive = *std::get<grammar::DirectiveStmt>(items.front()->node).directive;
  const Override where(cx.out().where, items.front()->where);
  std::shared_ptr<ir::DataDirective> data;
  cx.recover([&] {
    data = read_data_directive(cx, directive, DataKind::region,
                               "copy copyin copyout create present deviceptr device_resident link");
    for (const ir::DataItem& item : data->data) {
      if (item.section.variable->storage == ir::Storage::local || item.action == DataAction::link)
        note_declared(cx, item);
    }
  });
  // The rest of the block stays in the block's own scope.
  cx.frame->jumps.guard(Kind::nesting, directive.where, "the scope of a 'declare' directive");
  ir::Block body = cx.out().capture([&] { lower_items(cx, items.subspan(1)); });
  cx.out().emit(ir::Data{std::move(data), std::move(body)});
}

void declare_on_device(Context& cx, std::vector<ir::DataItem> items, Location where) {
  for (const ir::DataItem& item : items) note_declared(cx, item);
  cx.out().emit(ir::Data{std::make_shared<ir::DataDirective>(ir::DataDirective{
      .where = where, .kind = DataKind::enter, .data = std::move(items), .is_declare = true})});
}

}  // namespace accsh::sema

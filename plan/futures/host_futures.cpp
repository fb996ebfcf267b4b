#include "plan/futures/host_futures.hpp"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "ir/build.hpp"
#include "ir/walk.hpp"
#include "plan/futures/formulas.hpp"

namespace accsh::plan {
namespace {

/// Where the kernel's own begin among the arguments of a launch.
constexpr std::size_t first_kernel_argument = 8;

bool is_call_of(const Stmt& stmt, std::string_view name) {
  return builtin_of(stmt) != nullptr && builtin_of(stmt)->name == name;
}

bool has_real_signature(const ir::Function& function) {
  return suits_formula(function.signature.result) ||
         std::ranges::any_of(function.signature.parameters, suits_formula);
}

bool is_real_register(const Variable* variable) {
  return variable != nullptr && suits_formula(variable->scalar) && !variable->in_memory();
}

/// The host's variable that a real result comes back in, if the statement maps one.
Variable* result_cell(const Stmt& stmt) {
  if (!is_call_of(stmt, ir::directive_call::map_result)) return nullptr;
  Variable* cell = stmt.as<ir::Call>()->arguments[1]->variable();
  return suits_formula(cell->scalar) ? cell : nullptr;
}

class HostFutures {
 public:
  HostFutures(const Context& context, const FunctionSet& launching, const ir::Function& function)
      : context_(context),
        launching_(launching),
        function_(function),
        passes_(has_real_signature(function)) {}

  void run(Block& code) {
    name_operands(code);
    const VariableList futures = find_futures(code);
    if (!passes_ && futures.begin() == futures.end()) return;
    Block result;
    Emitter out(context_.arena(), result, function_.where);
    first_ = call(future_call::open, {i64(1 + std::distance(futures.begin(), futures.end()))}, out);
    for (Variable* variable : futures) {
      const Expr place = add(first_, i64(1 + std::ssize(places_)));
      const bool is_parameter = std::ranges::count(function_.parameters, variable) != 0;
      places_[variable] = {place, out.variable(is_parameter ? call(future_call::has, {place}, out) : i32(0))};
      if (!is_parameter || !variable->in_memory()) continue;
      await(variable, out);
      places_[variable].flag = nullptr;
    }
    std::erase_if(places_, [](const auto& entry) { return entry.second.flag == nullptr; });
    block(code, out);
    call(future_call::close, {first_}, out);
    code = std::move(result);
  }

 private:
  struct Place {
    Expr number;
    Variable* flag = nullptr;
  };

  Expr call(std::string_view name, std::vector<Expr> arguments, Emitter& out) const {
    return out.call(context_.builtin(name), std::move(arguments));
  }

  [[nodiscard]] bool passes_to_callee(const Stmt& stmt) const {
    const ir::Function* callee = stmt.is<ir::Call>() ? stmt.as<ir::Call>()->function : nullptr;
    return callee != nullptr && launching_.contains(callee) && has_real_signature(*callee);
  }

  /// Gives what is passed or returned a variable, which can stand for a future.
  void name_operands(Block& code) const {
    expand(code, context_.arena(), [&](Stmt& stmt, Emitter& out) {
      if (passes_to_callee(stmt) || stmt.is<ir::Return>()) {
        ir::for_each_operand(stmt, [&](Expr& operand) {
          if (suits_formula(operand->type) && !operand->operands.empty()) operand = out.keep(operand);
        });
      }
      out.append(std::move(stmt));
    });
  }

  /// The real parameters come first.
  [[nodiscard]] VariableList find_futures(const Block& code) const {
    std::vector<Variable*> found;
    std::ranges::copy_if(function_.parameters, std::back_inserter(found),
                         [](const Variable* parameter) { return suits_formula(parameter->scalar); });
    std::multimap<Variable*, Variable*> users;
    ir::walk(code, [&](const Stmt& stmt) {
      if (Variable* cell = result_cell(stmt)) found.push_back(cell);
      if (passes_to_callee(stmt) && is_real_register(stmt.as<ir::Call>()->result))
        found.push_back(stmt.as<ir::Call>()->result);
      const auto* assign = stmt.as<ir::Assign>();
      if (assign == nullptr || !is_real_register(assign->variable)) return;
      formula_of(assign->value, [&](Variable* operand) {
        users.emplace(operand, assign->variable);
        return false;
      });
    });
    VariableList futures;
    for (std::size_t next = 0; next < found.size(); ++next) {
      if (futures.contains(found[next])) continue;
      futures.add(found[next]);
      const auto [first, last] = users.equal_range(found[next]);
      for (auto user = first; user != last; ++user) found.push_back(user->second);
    }
    return futures;
  }

  [[nodiscard]] const Place* place_of(const Expr& value) const {
    const auto found = value->op == Op::read ? places_.find(value->variable()) : places_.end();
    return found != places_.end() ? &found->second : nullptr;
  }

  /// Its place if it stands for a future at the moment, else -1.
  [[nodiscard]] Expr present_place(const Expr& value) const {
    const Place* place = place_of(value);
    return place != nullptr ? ir::select(ir::read(place->flag), place->number, i64(-1)) : i64(-1);
  }

  static void when(const Expr& condition, Emitter& out, const std::function<void(Emitter&)>& then) {
    ir::If branch{condition};
    Emitter inside = out.into(branch.then);
    then(inside);
    out.emit(std::move(branch));
  }

  void await(Variable* variable, Emitter& out) const {
    const auto found = places_.find(variable);
    if (found == places_.end()) return;
    const Place& place = found->second;
    when(ir::read(place.flag), out, [&](Emitter& at) {
      at.emit(
          ir::Assign{variable, ir::convert(variable->scalar, call(future_call::await, {place.number}, at))});
      at.emit(ir::Assign{place.flag, i32(0)});
    });
  }

  void await_all(const Expr& expr, Emitter& out) const {
    VariableList read;
    ir::walk_nodes(expr, [&](const ir::Node& node) {
      if (node.op == Op::read) read.add(node.variable());
    });
    for (Variable* variable : read) await(variable, out);
  }

  void assignment(Stmt& stmt, Emitter& out) const {
    const auto [variable, value] = *stmt.as<ir::Assign>();
    const Place& target = places_.at(variable);
    auto [formula, numbers] = formula_of(value, [&](Variable* operand) { return places_.contains(operand); });
    std::vector<Expr> arguments{target.number, nullptr};
    ir::If choice{i32(0)};
    for (const Expr& number : numbers) {
      const Place* place = place_of(number);
      if (place == nullptr) await_all(number, out);
      if (place != nullptr)
        choice.condition = ir::binary(Op::bit_or, choice.condition, ir::read(place->flag));
      arguments.insert(arguments.end(), {present_place(number), ir::convert(Scalar::f64, number)});
    }
    choice.otherwise = {std::move(stmt), {ir::Assign{target.flag, i32(0)}, out.where()}};
    if (ir::constant_of(choice.condition)) return out.append(std::move(choice.otherwise));
    arguments[1] = ir::handle(&context_.descriptions.formulas.emplace_back(std::move(formula)));
    Emitter later = out.into(choice.then);
    call(future_call::compute, std::move(arguments), later);
    later.emit(ir::Assign{target.flag, i32(1)});
    out.emit(std::move(choice));
  }

  void launch(Stmt& stmt, Emitter& out) const {
    const std::vector<Expr>& arguments = stmt.as<ir::Call>()->arguments;
    const auto& kernel = static_cast<const Kernel&>(*static_cast<const KernelInfo*>(arguments[0]->handle()));
    Block binding;
    Emitter last = out.into(binding);
    for (std::size_t index = 0; index < arguments.size(); ++index) {
      const Place* place = place_of(arguments[index]);
      const auto own = static_cast<std::uint32_t>(index - first_kernel_argument);
      if (place == nullptr || !can_compute(kernel, own)) {
        await_all(arguments[index], out);
      } else {
        when(ir::read(place->flag), last,
             [&](Emitter& at) { call(future_call::bind, {i64(own), place->number}, at); });
      }
    }
    out.append(std::move(binding));
    out.append(std::move(stmt));
  }

  void passing_call(Stmt& stmt, Emitter& out) const {
    const ir::Call& called = *stmt.as<ir::Call>();
    const auto result = places_.find(called.result);
    std::vector<Expr> places{result != places_.end() ? result->second.number : i64(-1)};
    for (const Expr& argument : called.arguments) {
      suits_formula(argument->type) ? places.push_back(present_place(argument)) : await_all(argument, out);
    }
    call(future_call::pass, std::move(places), out);
    out.append(std::move(stmt));
    if (result != places_.end()) look_for_future(result->second, out);
  }

  void look_for_future(const Place& place, Emitter& out) const {
    out.emit(ir::Assign{place.flag, call(future_call::has, {place.number}, out)});
  }

  void leaving(Stmt& stmt, Emitter& out) const {
    if (const Expr& value = stmt.as<ir::Return>()->value; value && place_of(value) != nullptr) {
      const Place& place = *place_of(value);
      when(ir::read(place.flag), out, [&](Emitter& at) {
        at.emit(ir::Assign{place.flag,
                           ir::logical_not(call(future_call::give_back, {first_, place.number}, at))});
      });
    }
    ir::for_each_operand(stmt, [&](const Expr& operand) { await_all(operand, out); });
    call(future_call::close, {first_}, out);
    out.append(std::move(stmt));
  }

  /// It is left as it was, and as fast.
  void plain_loop(Stmt& stmt, Emitter& out) const {
    Block loop{std::move(stmt)};
    const VariableSet own = declared(loop);
    for (Variable* variable : mentioned(loop)) {
      if (!own.contains(variable)) await(variable, out);
    }
    expand(loop, context_.arena(), [&](Stmt& inner, Emitter& at) {
      if (inner.is<ir::Return>()) call(future_call::close, {first_}, at);
      at.append(std::move(inner));
    });
    out.append(std::move(loop));
  }

  void any_other(Stmt& stmt, Emitter& out) {
    ir::for_each_block(stmt, [&](Block& inner) {
      Block source = std::exchange(inner, {});
      Emitter inside = out.into(inner);
      block(source, inside);
    });
    Emitter before = stmt.is<ir::Loop>() ? out.into(stmt.as<ir::Loop>()->test) : out;
    ir::for_each_operand(stmt, [&](const Expr& operand) { await_all(operand, before); });
    ir::for_each_target(stmt, [&](Variable* variable) {
      if (places_.contains(variable)) out.emit(ir::Assign{places_.at(variable).flag, i32(0)});
    });
    out.append(std::move(stmt));
  }

  void statement(Stmt& stmt, Emitter& out) {
    if (is_plain_loop(stmt, launching_)) return plain_loop(stmt, out);
    if (stmt.is<ir::Return>()) return leaving(stmt, out);
    if (is_call_of(stmt, ir::directive_call::launch)) return launch(stmt, out);
    if (passes_to_callee(stmt)) return passing_call(stmt, out);
    const Variable* target = stmt.is<ir::Assign>() ? stmt.as<ir::Assign>()->variable : nullptr;
    is_real_register(target) && places_.contains(stmt.as<ir::Assign>()->variable) ? assignment(stmt, out)
                                                                                  : any_other(stmt, out);
  }

  void block(Block& code, Emitter& outer) {
    std::vector<Variable*> promised;
    for (Stmt& stmt : code) {
      Block part;
      Emitter out(context_.arena(), part, stmt.where);
      Variable* cell = result_cell(stmt);
      const Expr slot = cell != nullptr ? ir::read(stmt.as<ir::Call>()->result) : nullptr;
      const bool ends_region = is_call_of(stmt, ir::directive_call::end);
      statement(stmt, out);
      if (cell != nullptr)
        call(future_call::promise, {slot, places_.at(promised.emplace_back(cell)).number}, out);
      for (; ends_region && !promised.empty(); promised.pop_back())
        look_for_future(places_.at(promised.back()), out);
      outer.append(std::move(part));
    }
  }

  const Context& context_;
  const FunctionSet& launching_;
  const ir::Function& function_;
  bool passes_;
  Expr first_;
  std::map<Variable*, Place> places_;
};

}  // namespace

bool passes_futures(const ir::Function& function) { return begins_by_calling(function, future_call::open); }

void add_futures(const Context& context, const FunctionSet& launching, ir::Function& function) {
  if (function.planned) HostFutures(context, launching, function).run(*function.planned);
}

}  // namespace accsh::plan

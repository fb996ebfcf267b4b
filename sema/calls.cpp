#include "sema/calls.hpp"

#include <algorithm>

#include "ir/build.hpp"
#include "sema/atomic_objects.hpp"
#include "sema/conversions.hpp"
#include "sema/expressions.hpp"
#include "sema/format_warnings.hpp"
#include "sema/intrinsics.hpp"
#include "sema/linker.hpp"
#include "sema/native.hpp"
#include "sema/openmp/variants.hpp"
#include "sema/typed_calls.hpp"
#include "sema/words.hpp"

namespace accsh::sema {
namespace {

constexpr std::uint32_t slot_align = 8;

struct Callee {
  const Type* type = nullptr;
  ir::Function* function = nullptr;
  const ir::Builtin* builtin = nullptr;
  ir::Expr pointer;
  const Site* site = nullptr;

  [[nodiscard]] std::string_view library_name() const {
    if (builtin) return builtin->name;
    return function && function->is_library ? std::string_view(function->name) : std::string_view();
  }
};

/// A call is known by its spelling, but one through `_Generic` by the function that was chosen. The library's
/// `__accsh_sort_32` is one type's form of `accsh_sort`.
std::string name_of_callee(const grammar::Expr& expr, const Operand& callee) {
  if (!std::holds_alternative<grammar::Generic>(expr.node) || callee.form != Operand::Form::function)
    return grammar::spelling(expr);
  const std::string name = callee.builtin ? std::string(callee.builtin->name) : callee.function->name;
  return name.starts_with("__accsh_") ? name.substr(2, name.rfind('_') - 2) : name;
}

Callee lower_callee(Context& cx, const grammar::Expr& expr) {
  const auto* identifier = std::get_if<grammar::Identifier>(&expr.node);
  if (identifier && !cx.scopes.find(identifier->name)) declare_implicitly(cx, {identifier->name, expr.where});
  const Operand operand = lower(cx, expr);
  const Site* site = cx.site(grammar::start(expr), name_of_callee(expr, operand));
  if (operand.form == Operand::Form::function)
    return {operand.type, operand.function, operand.builtin, {}, site};

  const Value pointer = value_of(cx, operand, expr.where);
  if (!is_pointer(pointer.type) || !is_function(pointer.type->element)) {
    throw Fault(Kind::type, site->where, "'{}' has the type {}, and cannot be called", site->name,
                quoted(operand.type));
  }
  return {.type = pointer.type->element, .pointer = pointer.expr, .site = site};
}

void check_argument_count(const Callee& callee, std::size_t given) {
  const Type* type = callee.type;
  const std::size_t wanted = type->parameters.size();
  if (!type->has_prototype || given == wanted || (given > wanted && type->is_variadic)) return;
  Fault fault(Kind::type, callee.site->where, "'{}' takes {}{} argument{}, but is given {}",
              callee.site->name, type->is_variadic ? "at least " : "", wanted, wanted == 1 ? "" : "s", given);
  const bool is_own = callee.function && !callee.function->is_library;
  throw std::move(fault).note(is_own ? callee.function->where : Location{}, "its type is {}", quoted(type));
}

Value pass(Context& cx, const Callee& callee, std::size_t index, const Value& value, Location where) {
  if (is_float(value.type->scalar) && has_word("abs labs llabs", callee.library_name())) {
    cx.warn(Kind::type, where, "'{}' takes an integer, so it drops the fraction of this {}; use 'fabs'",
            callee.library_name(), quoted(value.type));
  }
  if (callee.type->has_prototype && index < callee.type->parameters.size()) {
    return assigned(cx, value, callee.type->parameters[index], where,
                    fmt::format("for argument {} of '{}'", index + 1, callee.site->name));
  }
  if (is_void(value.type) || (callee.builtin && is_record(value.type))) {
    throw Fault(Kind::type, where, "argument {} of '{}' cannot have the type {}", index + 1,
                callee.site->name, quoted(value.type));
  }
  return is_record(value.type) ? value : converted(cx, value, cx.types.promoted_argument(value.type));
}

/// C leaves the order open. Programs are tried with gcc, so this has its order: from the right.
std::vector<Value> lower_arguments(Context& cx, const Callee& callee, const grammar::Call& call) {
  const std::size_t count = call.arguments.size();
  std::vector<Value> values(count);
  std::vector<ir::Block> effects(count);
  std::size_t first_with_effects = count;
  for (std::size_t i = 0; i < count; ++i) {
    const grammar::Expr& argument = *call.arguments[i];
    effects[i] = cx.out().capture(
        [&] { values[i] = pass(cx, callee, i, lower_value(cx, argument), grammar::start(argument)); });
    if (!effects[i].empty()) first_with_effects = std::min(first_with_effects, i);
  }
  for (std::size_t i = count; i-- > 0;) {
    cx.out().append(std::move(effects[i]));
    if (i > first_with_effects) values[i].expr = cx.out().spill(values[i].expr);
  }
  return values;
}

ir::Expr pack_variadic(Context& cx, std::span<const Value> arguments) {
  std::uint64_t size = 0;
  std::uint32_t pack_align = slot_align;
  std::vector<std::uint64_t> offsets;
  for (const Value& argument : arguments) {
    const std::uint32_t align = ir::align_of(*argument.type);
    pack_align = std::max(pack_align, align);
    size = offsets.emplace_back((size + align - 1) / align * align) + variadic_slot(argument.type);
  }
  ir::Variable* pack = cx.out().temporary(cx.types.array_of(cx.types.of(Scalar::u64), size / slot_align));
  pack->align = pack_align;
  const Operand whole = variable_operand(pack, pack->type);
  for (std::size_t i = 0; i < arguments.size(); ++i)
    store(cx, part_at(whole, arguments[i].type, offsets[i]), arguments[i]);
  return whole.expr;
}

/// The program may have declared the builtin with other types than it has.
Operand call_builtin(Context& cx, const Callee& callee, const std::vector<Value>& arguments, Use use) {
  const ir::Builtin& builtin = *callee.builtin;
  const Signature& signature = builtin.signature;
  std::vector<ir::Expr> operands;
  for (const Value& argument : arguments) {
    const std::size_t i = operands.size();
    operands.push_back(i < signature.parameters.size() ? ir::convert(signature.parameters[i], argument.expr)
                                                       : argument.expr);
  }
  const Type* type = callee.type->element;
  const bool has_value = use == Use::value && is_scalar(type) && signature.result != Scalar::none;
  ir::Expr value;
  if (builtin.kind == ir::Builtin::Kind::math) {
    value = ir::math(&builtin, std::move(operands));
  } else {
    ir::Variable* result = has_value ? cx.out().temporary(signature.result) : nullptr;
    cx.out().emit(ir::Call{.result = result,
                           .builtin = &builtin,
                           .returns = signature.result,
                           .arguments = std::move(operands),
                           .site = callee.site});
    if (result) value = ir::read(result);
  }
  return has_value ? rvalue(converted(cx, {cx.types.of(signature.result), value}, type)) : nothing(cx);
}

Operand call_function(Context& cx, const Callee& callee, std::span<const Value> arguments, Use use) {
  const Type* type = callee.type->element;
  if (!is_void(type) && !is_complete(type)) {
    throw Fault(Kind::type, callee.site->where, "'{}' returns the incomplete type {}", callee.site->name,
                quoted(type));
  }
  ir::Call call{
      .function = callee.function, .pointer = callee.pointer, .returns = type->scalar, .site = callee.site};
  Operand result = nothing(cx);
  if (is_record(type)) {
    result = variable_operand(cx.out().temporary(type), type);
    result.is_lvalue = false;
    call.arguments.push_back(result.expr);
  } else if (use == Use::value && !is_void(type)) {
    call.result = cx.out().temporary(type->scalar);
    result = rvalue(type, ir::read(call.result));
  }
  const std::size_t named = callee.type->is_variadic ? callee.type->parameters.size() : arguments.size();
  for (const Value& argument : arguments.first(named)) call.arguments.push_back(argument.expr);
  if (callee.type->is_variadic) call.arguments.push_back(pack_variadic(cx, arguments.subspan(named)));

  if (callee.function) {
    cx.pending.assumptions[callee.site] = callee.type;
    cx.out().emit(std::move(call));
  } else {
    emit_pointer_call(cx, std::move(call), type, arguments);
  }
  return result;
}

Operand emit_call(Context& cx, const Callee& callee, const std::vector<Value>& arguments, Use use) {
  return callee.builtin ? call_builtin(cx, callee, arguments, use)
                        : call_function(cx, callee, arguments, use);
}

/// `memcpy`, `memmove` and `memset` are statements of the IR, so the plan sees what they touch.
Operand lower_block_operation(Context& cx, const Callee& callee, const grammar::Call& call,
                              const std::vector<Value>& arguments, Use use) {
  const auto access = [&](std::size_t index) {
    const grammar::Expr& pointer = *call.arguments[index];
    return ir::Access{.site = cx.site(grammar::start(pointer), grammar::spelling(pointer))};
  };
  const ir::Expr to = use == Use::value ? cx.out().spill(arguments[0].expr) : arguments[0].expr;
  const ir::Expr size = ir::convert(Scalar::i64, arguments[2].expr);
  if (callee.library_name() == "memset") {
    cx.out().emit(ir::Fill{to, ir::convert(Scalar::u8, arguments[1].expr), size, access(0)});
  } else {
    cx.out().emit(ir::Copy{to, arguments[1].expr, size, access(0), access(1)});
  }
  return is_pointer(callee.type->element) ? rvalue(callee.type->element, to) : nothing(cx);
}

/// A pointer in a register has its bounds with it, so the variable that is adopted gets the new ones.
Operand lower_adoption(Context& cx, const Callee& callee, const std::vector<Value>& arguments) {
  Operand adopted = emit_call(cx, callee, arguments, Use::value);
  const ir::Expr& given = arguments[0].expr;
  if (given->op == ir::Op::read && !given->variable()->in_memory() && is_pointer(adopted.type))
    cx.out().emit(ir::Assign{given->variable(), adopted.expr});
  return adopted;
}

}  // namespace

Operand function_operand(const Symbol& symbol) {
  return {.form = Operand::Form::function,
          .type = symbol.type,
          .is_lvalue = true,
          .function = symbol.function,
          .builtin = symbol.builtin};
}

std::uint64_t variadic_slot(const Type* type) {
  return (ir::size_of(*type).value() + slot_align - 1) / slot_align * slot_align;
}

Operand lower_call(Context& cx, const grammar::Call& call, const grammar::Expr& syntax, Use use) {
  if (std::optional<Operand> result = lower_variant_call(cx, call, syntax, use)) return *result;
  return lower_plain_call(cx, call, syntax, use);
}

Operand lower_plain_call(Context& cx, const grammar::Call& call, const grammar::Expr& syntax, Use use,
                         std::span<const std::size_t> device_arguments) {
  if (std::optional<Operand> result = lower_intrinsic(cx, call, syntax.where)) return *result;
  if (std::optional<Operand> result = lower_atomic_builtin(cx, call, syntax.where)) return *result;
  const Callee callee = lower_callee(cx, *call.callee);
  check_argument_count(callee, call.arguments.size());
  if (callee.builtin && needs_argument_types(*callee.builtin))
    return lower_typed_call(cx, callee.builtin->name, call, use);
  const bool had_unaligned_pointers = cx.program.has_unaligned_pointers;
  std::vector<Value> arguments = lower_arguments(cx, callee, call);
  for (const std::size_t position : device_arguments) {
    if (position >= arguments.size() || !is_pointer(arguments[position].type)) continue;
    arguments[position].expr =
        call_hidden(cx, ir::directive_call::use_device, {arguments[position].expr, ir::i32(1)}, *callee.site);
  }
  // A builtin keeps no pointer, so `fread(&header.width, ...)` need not slow the kernels down.
  if (callee.builtin) cx.program.has_unaligned_pointers = had_unaligned_pointers;
  const std::string_view name = callee.library_name();
  if (callee.type->is_variadic) warn_of_format(cx, name, call, arguments, callee.type->parameters.size() - 1);
  if (name == "memcpy" || name == "memmove" || name == "memset") {
    return lower_block_operation(cx, callee, call, arguments, use);
  }
  if (name == "accsh_adopt" || name == "accsh_adopt_string") return lower_adoption(cx, callee, arguments);
  return emit_call(cx, callee, arguments, use);
}

ir::Expr call_hidden(Context& cx, std::string_view name, std::vector<ir::Expr> arguments, const Site& site) {
  const ir::Builtin* builtin = cx.library.find(name);
  if (!builtin) throw Fault(Kind::link, site.where, "this needs '{}', which the library lacks", name);
  const Scalar returns = builtin->signature.result;
  ir::Variable* result = returns != Scalar::none ? cx.out().temporary(returns) : nullptr;
  cx.out().emit(ir::Call{.result = result,
                         .builtin = builtin,
                         .returns = returns,
                         .arguments = std::move(arguments),
                         .site = cx.site(site.where, site.name)});
  return result ? ir::read(result) : nullptr;
}

Operand call_library(Context& cx, std::string_view name, std::vector<Value> arguments, Location where,
                     Use use) {
  const std::optional<Symbol> symbol = library_function(cx, name);
  if (!symbol) throw Fault(Kind::link, where, "this needs '{}', which the library lacks", name);
  const Callee callee{symbol->type, symbol->function, symbol->builtin, {}, cx.site(where, std::string(name))};
  for (std::size_t i = 0; i < arguments.size(); ++i) arguments[i] = pass(cx, callee, i, arguments[i], where);
  return emit_call(cx, callee, arguments, use);
}

}  // namespace accsh::sema

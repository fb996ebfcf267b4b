#include "sema/native.hpp"

#include <algorithm>

#include "ir/build.hpp"
#include "support/offload.hpp"

namespace accsh::sema {
namespace {

/// What a library has for an external name that the program leaves undefined.
std::optional<ir::NativeSymbol> find_native(Context& cx, grammar::Name name, const void* entity) {
  if (cx.natives == nullptr || cx.tables.definitions.contains(entity)) return std::nullopt;
  const Symbol* external = find_in(cx.tables.externals, name.text);
  if (!external || external->entity() != entity || cx.pending.promised.contains(name.text))
    return std::nullopt;
  const std::optional<ir::NativeSymbol> found = cx.natives->find(name.text);
  if (found && found->is_function != (external->function != nullptr)) {
    throw Fault(Kind::link, name.where, "'{}' is a {} in its native library; declare it as one", name.text,
                found->is_function ? "function" : "variable")
        .note(external->where, "it is declared here, as {}", quoted(external->type));
  }
  return found;
}

bool holds_float16(const Type* type) {
  type = innermost(type);
  return is_float16(type) ||
         (is_record(type) && std::ranges::any_of(type->record->members, holds_float16, &ir::Member::type));
}

void emit_native_call(Context& cx, std::string_view builtin, const ir::Call& call, const Type* result,
                      std::span<const Value> arguments) {
  ir::Variable* scalar = call.result ? cx.out().temporary(result) : nullptr;
  ir::Expr place = scalar ? ir::address(scalar) : ir::number(Scalar::ptr, 0);
  if (is_record(result)) place = call.arguments.front();

  std::vector<const Type*> types;
  std::vector<ir::Expr> operands{nullptr, call.pointer, place};
  for (const Value& argument : arguments) {
    types.push_back(argument.type);
    operands.push_back(argument.expr);
  }
  if (holds_float16(result) || std::ranges::any_of(types, holds_float16))
    throw Fault(Kind::unsupported, call.site->where,
                "a native function cannot take or give a '_Float16' by value");
  operands.front() = ir::handle(cx.natives->layout(*result, types));
  cx.out().emit(ir::Call{
      .builtin = &cx.natives->builtin(builtin), .arguments = std::move(operands), .site = call.site});
  if (scalar) cx.out().emit(ir::Assign{call.result, ir::read(scalar)});
}

/// The variable becomes a global like any other, whose memory is the library's.
void define_native(Context& cx, ir::Variable& variable, const ir::NativeSymbol& symbol, Location use) {
  if (symbol.size == 0) {
    throw Fault(Kind::unsupported, use,
                "'{}' is thread-local in its native library; reach it through a function of the library",
                variable.name);
  }
  if (variable.size > symbol.size) {
    throw Fault(Kind::link, use, "'{}' has {} bytes in its native library, not {}; declare it as that does",
                variable.name, symbol.size, variable.size)
        .note(variable.where, "it is declared here, as {}", quoted(variable.type));
  }
  cx.remember(&variable);
  if (variable.size == 0) variable.size = symbol.size;
  variable.is_address_taken = true;
  variable.is_read_only = innermost(variable.type)->is_const;
  cx.tables.definitions[&variable] = {variable.where, cx.generation};
  cx.enrol(&variable);
}

}  // namespace

std::optional<Operand> native_function(Context& cx, grammar::Name name, const Symbol& symbol) {
  if (!symbol.function) return std::nullopt;
  const std::optional<ir::NativeSymbol> found =
      find_native(cx, {symbol.function->name, name.where}, symbol.function);
  if (!found) return std::nullopt;
  return in_memory(symbol.type, ir::number(Scalar::ptr, static_cast<std::int64_t>(found->address)), nullptr);
}

void emit_pointer_call(Context& cx, ir::Call call, const Type* result, std::span<const Value> arguments) {
  if (cx.natives == nullptr) return cx.out().emit(std::move(call));
  if (ir::constant_of(call.pointer).value_or(0) != 0)
    return emit_native_call(cx, ir::native_call::direct, call, result, arguments);

  // Null wraps around, and so is left to the ordinary call.
  call.pointer = cx.out().repeatable(call.pointer);
  const ir::Expr below =
      ir::binary(ir::Op::subtract, ir::convert(Scalar::u64, call.pointer), ir::integer(Scalar::u64, 1));
  ir::If choice{ir::binary(ir::Op::less, below, ir::integer(Scalar::u64, first_function_address - 1))};
  choice.then = cx.out().capture(
      [&] { emit_native_call(cx, ir::native_call::through_pointer, call, result, arguments); });
  choice.otherwise.emplace_back(std::move(call), cx.out().where);
  cx.out().emit(std::move(choice));
}

std::vector<NativeVariable> link_natives(Context& cx) {
  std::vector<NativeVariable> variables;
  std::erase_if(cx.pending.uses, [&](const Pending::Use& use) {
    std::optional<ir::NativeSymbol> found;
    cx.recover([&] {
      found = find_native(cx, {use.site.name, use.site.where}, use.entity);
      if (!found || found->is_function) return;
      ir::Variable* variable = find_in(cx.tables.externals, use.site.name)->variable;
      define_native(cx, *variable, *found, use.site.where);
      variables.push_back({variable, found->address});
    });
    return found.has_value();
  });
  return variables;
}

}  // namespace accsh::sema

#include "plan/normalize/device_calls.hpp"

#include <algorithm>

#include "ir/native.hpp"

namespace accsh::plan {
namespace {

bool calls_builtin(const ir::Call& call, std::string_view name) {
  return call.builtin != nullptr && call.builtin->name == name;
}

/// A call that needs the host, then the calls that lead to it; or nothing.
std::vector<const Stmt*> find_host_call(const Block& code) {
  return CallGraph(code, {.follows_bind = true}).path_to([](const Stmt& stmt) {
    const auto* call = stmt.as<ir::Call>();
    if (call == nullptr) return false;
    if (call->function != nullptr) return !device_version(*call->function).is_defined;
    return call->builtin != nullptr &&
           (call->builtin->kind == ir::Builtin::Kind::host ||
            call->builtin->kind == ir::Builtin::Kind::setting) &&
           !calls_builtin(*call, ir::native_call::through_pointer);
  });
}

/// Leaves each call through a pointer only its way to the script's functions: see ir/native.hpp.
void drop_native_calls(Block& code, ir::Arena& arena) {
  const auto is_native = [](const Stmt& stmt) {
    return stmt.is<ir::Call>() && calls_builtin(*stmt.as<ir::Call>(), ir::native_call::through_pointer);
  };
  expand(code, arena, [&](Stmt& stmt, Emitter& out) {
    auto* choice = stmt.as<ir::If>();
    if (choice == nullptr || std::ranges::none_of(choice->then, is_native))
      return out.append(std::move(stmt));
    out.append(std::move(choice->otherwise));
  });
}

void emit_dispatch(const Context& context, const ir::Call& call, Emitter& out) {
  ir::Call direct = call;
  direct.pointer = nullptr;
  const Expr target = out.keep(ir::convert(Scalar::u64, call.pointer));
  for (Expr& argument : direct.arguments) argument = out.keep(argument);
  Variable* is_unknown = out.variable(i32(1));
  for (ir::Function* function : context.facts.device_linkage().pointer_targets) {
    if (!has_signature(call, function->signature) || !find_host_call(device_version(*function).body).empty())
      continue;
    direct.function = function;
    const Expr address =
        ir::integer(Scalar::u64, static_cast<std::int64_t>(function_address(function->index)));
    out.emit(ir::If{
        equal(target, address), {{direct, out.where()}, {ir::Assign{is_unknown, i32(0)}, out.where()}}, {}});
  }
  const std::string message =
      fmt::format("'{}' does not point to a function of this type that a kernel can call", call.site->name);
  const ir::Fail fail{ir::Fail::Reason::bad_call, out.arena().add(Site{call.site->where, message})};
  out.emit(ir::If{ir::read(is_unknown), {{fail, out.where()}}, {}});
}

}  // namespace

void require_device_code(const Block& code) {
  const std::vector<const Stmt*> path = find_host_call(code);
  if (path.empty()) return;
  const ir::Call& call = users_call(path);
  std::string_view reason = "only the host has it; call it before or after the region";
  if (call.site->name.find("rand") != std::string::npos)
    reason = "it uses the host's state; use 'accsh_uniform', or make the numbers before the region";
  if (call.function != nullptr && !call.function->is_library) reason = "it has no definition";
  if (calls_builtin(call, ir::native_call::direct))
    reason =
        "a native library has only host code; call it outside, under 'host_data' if it takes device arrays";
  Fault fault(Kind::no_device_code, call.site->where, "'{}' cannot be called in a compute region: {}",
              call.site->name, reason);
  const auto own = std::ranges::find(path, &call, [](const Stmt* stmt) { return stmt->as<ir::Call>(); });
  for (const Stmt* stmt : std::span(std::next(own), path.end())) {
    const ir::Call& outer = *stmt->as<ir::Call>();
    fault.diagnostic.note(outer.site->where, "reached through this call of '{}'", outer.function->name);
  }
  throw std::move(fault);
}

void resolve_pointer_calls(const Context& context, Block& code) {
  drop_native_calls(code, context.arena());
  expand(code, context.arena(), [&](Stmt& stmt, Emitter& out) {
    const auto* call = stmt.as<ir::Call>();
    call != nullptr && call->pointer ? emit_dispatch(context, *call, out) : out.append(std::move(stmt));
  });
}

}  // namespace accsh::plan

#include "plan/observed.hpp"

#include <algorithm>

#include "plan/kernel.hpp"
#include "support/construct.hpp"

namespace accsh::plan {
namespace {

Construct::Kind kind_of(const ir::ComputeDirective& directive) {
  if (directive.is_openmp) return directive.on_host ? Construct::Kind::parallel_for : Construct::Kind::target;
  switch (directive.kind) {
    case ir::ComputeDirective::Kind::serial: return Construct::Kind::serial;
    case ir::ComputeDirective::Kind::kernels: return Construct::Kind::kernels;
    case ir::ComputeDirective::Kind::parallel: break;
  }
  return Construct::Kind::parallel;
}

Construct::Kind kind_of(const ir::DataDirective& directive) {
  switch (directive.kind) {
    case ir::DataDirective::Kind::enter: return Construct::Kind::enter;
    case ir::DataDirective::Kind::exit: return Construct::Kind::exit;
    case ir::DataDirective::Kind::update: return Construct::Kind::update;
    case ir::DataDirective::Kind::wait: return Construct::Kind::wait;
    case ir::DataDirective::Kind::region: break;
  }
  return Construct::Kind::data;
}

}  // namespace

void emit_entering(const ir::Library& library, const Stmt& stmt, const ir::Function& function,
                   std::span<const Location> loops, Emitter& out) {
  const ir::Builtin* entered = library.find(construct_call::entered);
  if (entered == nullptr) return;
  const bool is_top_level = function.name.find(' ') != std::string::npos;  // No name of C has a space.
  const auto emit = [&](const auto& directive) {
    std::uint32_t last_line = directive.where.line;
    for (const ir::DataItem& item : directive.data)
      last_line = std::max(last_line, item.section.site.where.line);
    out.emit(ir::Call{.builtin = entered,
                      .arguments = {i64(static_cast<std::int64_t>(kind_of(directive))), i64(last_line),
                                    i64(is_top_level ? 0 : function.where.line),
                                    i64(loops.empty() ? 0 : loops.front().line),
                                    i64(loops.empty() ? 0 : loops.back().line)},
                      .site = out.arena().add(Site{directive.where, function.name})});
  };
  stmt.is<ir::Data>() ? emit(*stmt.as<ir::Data>()->directive) : emit(*stmt.as<ir::Compute>()->directive);
}

void emit_leaving(const ir::Library& library, Emitter& out) {
  if (const ir::Builtin* left = library.find(construct_call::left)) out.call(*left, {});
}

void remark_on_other_loops(const Block& body, std::size_t first, std::vector<Remark>& remarks) {
  ir::walk(body, [&](const Stmt& stmt) {
    const auto* loop = stmt.as<ir::Loop>();
    // `do ... while (0)` is how macros are written.
    if (loop == nullptr || ir::constant_of(loop->condition) == 0) return;
    const Location where = loop->directive ? loop->directive->where : stmt.where;
    const auto is_about_it = [&](const Remark& remark) {
      return remark.where == where && remark.text.starts_with("loop");
    };
    if (std::ranges::any_of(std::span(remarks).subspan(first), is_about_it)) return;
    const std::string_view reason = !loop->directive                            ? "it has no 'loop' directive"
                                    : loop->directive->mode == Mode::sequential ? "it is marked 'seq'"
                                                                                : "its region has one thread";
    remarks.push_back({where, fmt::format("loop runs in order: {}", reason)});
  });
}

}  // namespace accsh::plan

#include "engine/host_times.hpp"

#include <algorithm>
#include <functional>

#include "engine/observer.hpp"
#include "engine/report.hpp"
#include "engine/wording.hpp"
#include "ir/build.hpp"
#include "ir/walk.hpp"
#include "runtime/runtime.hpp"

namespace accsh::engine {
namespace {

template <void (HostTimes::*step)(std::size_t)>
void time_step(runtime::Call& call) {
  if (!call.thread->is_initial || call.thread->in_kernel()) return;
  HostTimes* times = static_cast<Observer*>(call.thread->runtime().options().listener)->host_times();
  (times->*step)(static_cast<std::size_t>(call.arguments[0].integer));
}

const ir::Builtin& timing_builtin(bool enters) {
  const auto make = [](std::string_view name, void (*invoke)(runtime::Call&)) {
    return ir::Builtin{.name = name,
                       .kind = ir::Builtin::Kind::marker,
                       .signature = {Scalar::none, {Scalar::i64}},
                       .invoke = invoke};
  };
  static const ir::Builtin enter = make("__accsh_time_enter", time_step<&HostTimes::enter>);
  static const ir::Builtin leave = make("__accsh_time_leave", time_step<&HostTimes::leave>);
  return enters ? enter : leave;
}

bool is_timed(const ir::Block& code) {
  const auto* first = code.empty() ? nullptr : code.front().as<ir::Call>();
  return first != nullptr && first->builtin == &timing_builtin(true);
}

void put_before_returns(ir::Block& block, const ir::Stmt& step) {
  for (auto stmt = block.begin(); stmt != block.end(); ++stmt) {
    ir::for_each_block(*stmt, [&](ir::Block& inner) { put_before_returns(inner, step); });
    if (stmt->is<ir::Return>()) stmt = block.insert(stmt, step) + 1;
  }
}

Location first_place(const ir::Block& code) {
  Location first;
  ir::walk(code, [&](const ir::Stmt& stmt) {
    if (!first && stmt.is<ir::Loop, ir::For>()) first = stmt.where;
  });
  return first;
}

}  // namespace

void HostTimes::instrument(ir::Program& program) {
  for (ir::Function* function : program.functions) {
    if (function->is_library || function->is_outlined || is_timed(function->code())) continue;
    const Location loop = first_place(function->code());
    if (!loop) continue;
    const bool is_top_level = function->name.find(' ') != std::string::npos;
    const Location where = is_top_level ? loop : function->where;
    const ir::Expr row =
        ir::i64(static_cast<std::int64_t>(row_of(where, is_top_level ? "" : function->name)));
    const Site* site = program.arena.add(Site{where, function->name});
    const auto step = [&](bool enters) {
      return ir::Stmt(ir::Call{.builtin = &timing_builtin(enters), .arguments = {row}, .site = site}, where);
    };
    ir::Block code = function->code();
    put_before_returns(code, step(false));
    code.insert(code.begin(), step(true));
    code.push_back(step(false));
    function->planned = std::move(code);
  }
}

/// A function keeps its row when it is planned again.
std::size_t HostTimes::row_of(Location where, const std::string& name) {
  const auto [entry, is_new] = numbers_.try_emplace({where.file, name}, rows_.size());
  if (is_new) rows_.push_back({where, name});
  return entry->second;
}

void HostTimes::charge() {
  const Clock::time_point now = Clock::now();
  if (!stack_.empty()) rows_[stack_.back()].time += now - charged_until_;
  charged_until_ = now;
}

void HostTimes::enter(std::size_t row) {
  charge();
  ++rows_[row].calls;
  stack_.push_back(row);
}

/// After a `longjmp` there are others above it.
void HostTimes::leave(std::size_t row) {
  charge();
  const auto latest = std::find(stack_.rbegin(), stack_.rend(), row);
  if (latest != stack_.rend()) stack_.erase(latest.base() - 1, stack_.end());
}

void HostTimes::leave_all() {
  charge();
  stack_.clear();
}

std::string HostTimes::report() const {
  std::vector<Row> rows(rows_.begin() + 1, rows_.end());
  std::ranges::stable_sort(rows, std::greater{}, &Row::time);
  Clock::duration total{};
  for (const Row& row : rows) total += row.time;
  std::string text;
  for (const Row& row : rows) {
    if (row.time < std::chrono::milliseconds(1) || row.time < total / 100) break;
    text +=
        fmt::format("{}: host code {}, {}\n", line_of(place_of(row.where, sources_)),
                    row.name.empty() ? "at top level"
                                     : fmt::format("in '{}' called {}", row.name, counted(row.calls, "time")),
                    milliseconds(std::chrono::duration<double>(row.time).count()));
  }
  return text;
}

}  // namespace accsh::engine

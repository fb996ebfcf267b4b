#include "check/checker.hpp"

#include "check/instrument.hpp"
#include "check/state.hpp"

namespace accsh::check {

Checker::Checker(runtime::Memory& memory, std::function<void(const Diagnostic&)> report)
    : memory_(memory), state_(std::make_unique<State>(memory, std::move(report))) {
  memory_.monitor = state_.get();
}

Checker::~Checker() { memory_.monitor = nullptr; }

const ir::Function& Checker::instrument(const ir::Function& function, ir::Arena& arena) {
  return check::instrument(function, *state_, arena);
}

void Checker::begin_gang(const runtime::Gang& gang) {
  const auto [x, y, z] = gang.index;
  state_->inspector.timeline.begin_gang((z * gang.count[1] + y) * gang.count[0] + x);
}

void Checker::trust(const runtime::Allocation& object) {
  if (object.size != 0) state_->inspector.shadow_of(object).set_mark(0, object.size, clean);
}

const Site* Checker::library_call() const { return state_->inspector.library_call; }

Tally Checker::conclude() {
  Findings& findings = state_->inspector.findings;
  findings.flush();
  return {findings.errors(), findings.warnings()};
}

}  // namespace accsh::check

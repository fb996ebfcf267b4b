#include "runtime/futures/future.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "runtime/offload.hpp"

namespace accsh::runtime {
namespace {

/// A `double` has so many more digits that it rounds to the very `float` which these operations would give.
double evaluate(Term::Kind kind, double first, double last) {
  switch (kind) {
    case Term::Kind::negate: return -last;
    case Term::Kind::root: return std::sqrt(last);
    case Term::Kind::magnitude: return std::fabs(last);
    case Term::Kind::add: return first + last;
    case Term::Kind::subtract: return first - last;
    case Term::Kind::multiply: return first * last;
    case Term::Kind::divide: return first / last;
    case Term::Kind::minimum: return std::fmin(first, last);
    case Term::Kind::maximum: return std::fmax(first, last);
    default: return last;
  }
}

}  // namespace

void Future::append(Step step) {
  const Term known{.type = step.term.type};
  if (const std::optional<double> value = step.result ? step.result->value : std::nullopt)
    step = {known, *value};
  const auto operands = std::span(steps_).last(step.term.operands());
  const auto is_number = [](const Step& operand) { return operand.term.kind == Term::Kind::number; };
  if (!operands.empty() && std::ranges::all_of(operands, is_number)) {
    const double value = evaluate(step.term.kind, operands.front().number, operands.back().number);
    steps_.resize(steps_.size() - operands.size());
    step = {known, known.type == Scalar::f32 ? static_cast<float>(value) : value};
  }
  steps_.push_back(std::move(step));
}

void Future::append(const Future& operand) {
  for (const Step& step : operand.steps_) append(step);
}

void Future::simplify() {
  if (std::ranges::none_of(steps_, [](const Step& step) { return step.result && step.result->value; }))
    return;
  append(std::exchange(*this, {}));
}

double Future::await(Thread& thread) {
  const PendingResult* latest = nullptr;
  for (simplify(); !is_known(); simplify(), latest = nullptr) {
    for (const Step& step : steps_) {
      if (step.result && (latest == nullptr || step.result->number > latest->number))
        latest = step.result.get();
    }
    if (latest != nullptr) Offload::wait_for_result(thread, *latest);
  }
  return steps_[0].number;
}

}  // namespace accsh::runtime

#include "runtime/futures/thread_futures.hpp"

#include <algorithm>

#include "runtime/fusion/fuser.hpp"
#include "runtime/offload.hpp"

namespace accsh::runtime {
namespace {

/// A recurrence, such as a sum of results, would grow without end.
constexpr std::size_t longest_formula = 24;

Value value_of(Scalar type, double number) {
  Value value{};
  type == Scalar::f32 ? void(value.f32 = static_cast<float>(number)) : void(value.f64 = number);
  return value;
}

/// Appends to `arguments` what the formula takes. A result that is there already is not added again.
Formula formula_for(const Future& future, std::size_t first_added, std::vector<Value>& arguments,
                    std::vector<const PendingResult*>& sources, Device& device) {
  Formula formula;
  formula.reserve(future.steps().size());
  for (const auto& [term, number, result] : future.steps()) {
    formula.push_back(term);
    if (term.operands() != 0) continue;
    const auto source = result ? std::ranges::find(sources, result.get()) : sources.end();
    formula.back().argument = static_cast<std::uint32_t>(first_added + (source - sources.begin()));
    if (source != sources.end()) continue;
    sources.push_back(result.get());
    arguments.push_back(result ? Value{.pointer = device.echo_of(*result->place.slot)->pointer()}
                               : value_of(term.type, number));
  }
  return formula;
}

}  // namespace

std::int64_t ThreadFutures::open(std::int64_t count) {
  const std::size_t first = std::exchange(depth_, depth_ + static_cast<std::size_t>(count));
  places_.resize(std::max(places_.size(), depth_));
  for (std::size_t index = first + std::exchange(passed_, 0); index < depth_; ++index) {
    places_[index].future.clear();
    places_[index].result = -1;
  }
  return static_cast<std::int64_t>(first);
}

void ThreadFutures::compute(Thread& thread, std::int64_t place, const Formula& formula,
                            std::span<const Value> operands) {
  spare_.clear();
  for (const Term& term : formula) {
    const bool is_operand = term.kind == Term::Kind::number;
    if (is_operand && operands[0].integer >= 0) {
      spare_.append(at(operands[0].integer));
    } else {
      spare_.append({term, is_operand ? operands[1].f64 : 0});
    }
    operands = operands.subspan(is_operand ? 2 : 0);
  }
  if (spare_.steps().size() > longest_formula) spare_.await(thread);
  std::swap(at(place), spare_);
}

void ThreadFutures::pass(std::int64_t result, std::span<const Value> arguments) {
  passed_ = 1 + arguments.size();
  places_.resize(std::max(places_.size(), depth_ + passed_));
  places_[depth_].result = result;
  for (std::size_t index = depth_; const Value& argument : arguments) {
    Future& parameter = places_[++index].future;
    argument.integer >= 0 ? void(parameter = at(argument.integer)) : parameter.clear();
  }
  if (result >= 0) at(result).clear();
}

bool ThreadFutures::give_back(std::int64_t first, std::int64_t place) {
  const std::int64_t result = places_.at(static_cast<std::size_t>(first)).result;
  if (result >= 0) std::swap(at(result), at(place));
  return result >= 0;
}

void ThreadFutures::launch(Thread& thread, const KernelInfo& kernel, LaunchRequest request,
                           std::span<const Value> arguments) {
  Offload& offload = thread.runtime().offload();
  if (bound_.empty()) return offload.launch(thread, kernel, request, arguments);
  const auto bound = std::exchange(bound_, {});
  const Region& region = *thread.regions.back();
  const bool can_read = region.queue == queue_sync && !kernel.has_long_double && !thread.has_company();
  const auto is_elsewhere = [&](const Future::Step& step) {
    return step.result && (!can_read || step.result->unit != region.unit);
  };
  for (const auto& [index, place] : bound) {
    if (std::ranges::any_of(at(place).steps(), is_elsewhere)) at(place).await(thread);
  }

  std::vector<Value> values;
  values.reserve(arguments.size() + longest_formula);
  values.assign(arguments.begin(), arguments.end());
  std::vector<ComputedArgument> computed;
  std::vector<const PendingResult*> sources;
  for (const auto& [index, place] : bound) {
    Future& future = at(place);
    future.simplify();
    values[index] = value_of(kernel.arguments[index], future.is_known() ? future.await(thread) : 0);
    if (!future.is_known())
      computed.push_back(
          {index, formula_for(future, arguments.size(), values, sources, *region.unit->device)});
  }
  if (const KernelInfo* reader =
          computed.empty() ? nullptr : thread.runtime().fuser->computing(kernel, computed)) {
    const auto number = [](const PendingResult* source) { return source != nullptr ? source->number : 0; };
    return offload.launch(thread, *reader, request, values, number(std::ranges::max(sources, {}, number)));
  }
  for (const auto& [index, place] : bound)
    values[index] = value_of(kernel.arguments[index], at(place).await(thread));
  offload.launch(thread, kernel, request, std::span(values).first(arguments.size()));
}

void ThreadFutures::keep_promises(Thread& thread) {
  Region& region = *thread.regions.back();
  const auto is_promised = [](const Result& result) { return result.future >= 0; };
  if (!region.has_marked_results || thread.has_company() || !std::ranges::all_of(region.results, is_promised))
    return;
  const LockedUnit unit(*region.unit);
  for (std::vector<Result>& results = region.results; !results.empty();) {
    const Result result = results.front();
    results.erase(results.begin());
    const Scalar type = result.size == sizeof(float) ? Scalar::f32 : Scalar::f64;
    at(result.future).append({{Term::Kind::result, type}, 0, unit->results.add(*unit, result)});
  }
}

void ThreadFutures::reset() {
  passed_ = 0;
  bound_.clear();
}

}  // namespace accsh::runtime

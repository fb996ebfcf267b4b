#include "interp/spot_marker.hpp"
#include "ir/build.hpp"

#include <algorithm>

namespace accsh::interp {

void SpotMarker::begin_function() {
  if (!is_on_) return;
  const Signature& signature = code_.function.signature;
  code_.result = out_.temporary(signature.result);
  const Assembler::Scope scope(out_);
  const Register arguments =
      out_.argument_area(static_cast<std::int32_t>(signature.parameters.size()) * value_bytes);
  out_.emit(Operation::count_turn, {0, arguments}).set_wide(&open(nullptr));
}

bool SpotMarker::end_function() {
  if (!is_on_) return false;
  close();
  // What a label's fragment takes in is not known where the label stands.
  for (HotSpot& spot : code_.spots) {
    if (spot.stmt != nullptr && spot.stmt->is<ir::Label>()) {
      spot.size = spot.counted_scope().size;
      spot.loops = spot.counted_scope().loops;
    }
  }
  code_.returning = code_.instructions.size();
  return true;
}

void SpotMarker::begin_loop(const ir::Stmt& loop, Register end, Register step) {
  if (!is_on_) return;
  HotSpot& spot = open(&loop);
  spot.end_register = end;
  spot.step_register = step;
}

void SpotMarker::count_turn() {
  if (is_on_) out_.emit(Operation::count_turn, {}).set_wide(open_.back().spot);
}

void SpotMarker::end_body() {
  if (is_on_) open_.back().spot->next = code_.instructions.size();
}

void SpotMarker::end_loop() {
  if (!is_on_) return;
  // The body of a `do ... while (0)` is a part of the turn around it.
  const auto* loop = open_.back().spot->stmt->as<ir::Loop>();
  const bool repeats = loop == nullptr || ir::constant_of(loop->condition) != 0;
  const std::int64_t before = open_.back().path;
  if (repeats) ++open_.back().spot->loops;
  close();
  if (repeats) skipped_ = size() - before;
}

void SpotMarker::pass_label(const ir::Stmt& label, bool repeats) {
  constexpr std::int64_t usual_turn = 16;
  if (!is_on_) return;
  const std::uint32_t number = label.as<ir::Label>()->number;
  code_.labels[number] = code_.instructions.size();
  if (const auto fork = case_paths_.find(number); fork != case_paths_.end()) skipped_ = size() - fork->second;
  if (!repeats) return;
  HotSpot& spot = open(&label);
  count_turn();
  close();
  spot.weight = usual_turn;
}

void SpotMarker::pass_switch(const ir::Switch& choice) {
  constexpr std::int64_t usual_case = 8;
  if (!is_on_) return;
  // Its table is not run.
  skipped_ += std::min(static_cast<std::int64_t>(choice.cases.size()), path() - open_.back().path);
  for (const ir::Switch::Case& each : choice.cases) case_paths_[each.label] = path() + usual_case;
}

HotSpot& SpotMarker::open(const ir::Stmt* stmt) {
  HotSpot& spot = code_.spots.emplace_back();
  spot.stmt = stmt;
  spot.outer = open_.empty() ? nullptr : open_.back().spot;
  spot.first = code_.spots.size() - 1;
  open_.push_back({&spot, size(), path()});
  return spot;
}

void SpotMarker::close() {
  const Open& start = open_.back();
  HotSpot& spot = *start.spot;
  spot.end = code_.spots.size();
  spot.after = code_.instructions.size();
  spot.size = size() - start.size;
  spot.weight = std::max<std::int64_t>(path() - start.path, 1);
  if (spot.outer != nullptr) spot.outer->loops += spot.loops;
  open_.pop_back();
}

}  // namespace accsh::interp

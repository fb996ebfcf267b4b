#include "plan/liveness.hpp"

#include <algorithm>

namespace accsh::plan {
namespace {

/// For each function that has been asked about, whether it may read the value that a global has at its call.
enum class Reading : std::uint8_t { being_asked, no, yes };
using Readers = std::map<const ir::Function*, Reading>;

/// A backward walk for one variable. What is known of labels and loop heads only grows, and the walk is
/// repeated until it stops growing.
class LivenessWalk {
 public:
  LivenessWalk(Variable* variable, const Stmt* probe, bool is_live_at_end, Readers& readers)
      : variable_(variable), probe_(probe), is_live_at_end_(is_live_at_end), readers_(readers) {}

  bool run(const Block& whole) {
    ir::walk(whole, [&](const Stmt& stmt) {
      if (const auto* label = stmt.as<ir::Label>()) labels_[label->number] = false;
    });
    bool is_live = false;
    do {
      has_grown_ = false;
      is_live = before(whole, is_live_at_end_, {is_live_at_end_, is_live_at_end_});
    } while (has_grown_);
    return is_live;
  }

  [[nodiscard]] bool is_live_after_probe() const { return is_live_after_probe_; }

 private:
  struct Targets {
    bool on_break;
    bool on_continue;
  };

  bool before(const Block& block, bool live, Targets targets) {
    for (auto stmt = block.rbegin(); stmt != block.rend(); ++stmt) live = before(*stmt, live, targets);
    return live;
  }

  bool before(const Stmt& stmt, bool after, Targets targets) {
    if (&stmt == probe_) is_live_after_probe_ = is_live_after_probe_ || after;
    bool reads = stmt.is<ir::Call>() && is_read_in(*stmt.as<ir::Call>());
    ir::for_each_operand(stmt, [&](const Expr& expr) { reads = reads || mentions(expr, variable_); });
    if (const auto* loop = stmt.as<ir::Loop>()) {
      bool& at_test = heads_[&stmt];
      const bool at_step = before(loop->step, at_test, targets);
      const bool at_body = before(loop->body, at_step, {after, at_step});
      grow(at_test, before(loop->test, reads || after || at_body, targets));
      return before(loop->init, loop->tests_first ? at_test : at_body, targets);
    }
    return through(stmt, after, targets) || reads;
  }

  bool is_read_in(const ir::Call& call) {
    if (variable_->storage != ir::Storage::global || call.builtin != nullptr) return false;
    if (call.function == nullptr) return true;
    const auto [entry, is_new] = readers_.try_emplace(call.function, Reading::being_asked);
    if (!is_new) return entry->second == Reading::yes;
    const bool reads = LivenessWalk(variable_, nullptr, false, readers_).run(call.function->body);
    entry->second = reads ? Reading::yes : Reading::no;
    // A function that calls this one back got its answer before this was known.
    if (reads) std::erase_if(readers_, [](const auto& each) { return each.second == Reading::no; });
    return reads;
  }

  /// Leaves out the statement's own operands.
  bool through(const Stmt& stmt, bool after, Targets targets) {
    return std::visit(
        ir::Overloaded{
            [&](const ir::If& branch) {
              const bool in_then = before(branch.then, after, targets);
              return before(branch.otherwise, after, targets) || in_then;
            },
            [&](const ir::For& loop) {
              bool& at_head = heads_[&stmt];
              grow(at_head, before(loop.body, at_head, {after, at_head}) || after);
              return at_head;
            },
            // What a region sets may be its own copy.
            [&](const ir::Compute& compute) { return before(compute.body, after, targets) || after; },
            [&](const ir::Data& data) { return before(data.body, after, targets); },
            [&](const ir::Declare& declare) { return after && declare.variable != variable_; },
            [&](const ir::Break&) { return targets.on_break; },
            [&](const ir::Continue&) { return targets.on_continue; },
            [&](const ir::Return&) { return is_live_at_end_; },
            [&](const ir::Goto& jump) { return at_label(jump.label); },
            [&](const ir::Label& label) {
              grow(labels_[label.number], after);
              return after;
            },
            [&](const ir::Switch& choice) {
              return at_label(choice.otherwise) || std::ranges::any_of(choice.cases, [&](const auto& each) {
                       return at_label(each.label);
                     });
            },
            [&](const auto&) {
              ir::for_each_target(stmt,
                                  [&](const Variable* target) { after = after && target != variable_; });
              return after;
            },
        },
        stmt.node);
  }

  [[nodiscard]] bool at_label(std::uint32_t number) const {
    const auto found = labels_.find(number);
    return found == labels_.end() ? is_live_at_end_ : found->second;
  }

  void grow(bool& known, bool live) {
    has_grown_ = has_grown_ || (live && !known);
    known = known || live;
  }

  Variable* variable_;
  const Stmt* probe_;
  bool is_live_at_end_;
  Readers& readers_;
  bool is_live_after_probe_ = false;
  bool has_grown_ = false;
  std::map<std::uint32_t, bool> labels_;
  std::map<const Stmt*, bool> heads_;
};

}  // namespace

bool is_live_before(const Block& block, Variable* variable, bool is_live_at_end) {
  Readers readers;
  return LivenessWalk(variable, nullptr, is_live_at_end, readers).run(block);
}

bool is_live_after(const Block& block, const Stmt& stmt, Variable* variable, bool is_live_at_end) {
  Readers readers;
  LivenessWalk walk(variable, &stmt, is_live_at_end, readers);
  walk.run(block);
  return walk.is_live_after_probe();
}

}  // namespace accsh::plan

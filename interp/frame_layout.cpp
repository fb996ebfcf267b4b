#include "interp/frame_layout.hpp"

#include <algorithm>
#include <array>
#include <limits>
#include <queue>

#include "ir/walk.hpp"

namespace accsh::interp {
namespace {

/// Counts statements in the order of their first run.
using Position = std::uint32_t;
constexpr std::size_t no_loop = std::numeric_limits<std::size_t>::max();

struct LoopSpan {
  const ir::Stmt* stmt = nullptr;
  std::size_t parent = no_loop;
  Position begin = 0, end = 0;
  std::uint32_t constants = 0;
  bool is_entered_by_jump = false;
};

struct LabelUse {
  std::size_t loop = no_loop;  ///< The innermost that holds the label.
  Position first_jump = std::numeric_limits<Position>::max(), last_jump = 0;
};

struct Life {
  const ir::Variable* variable = nullptr;
  Position first = 0, last = 0;
  std::size_t loop = no_loop;  ///< The last that the value is carried into, and so must outlast.
  bool is_set = false;  ///< On every path to the place that the scan has reached, jumps to labels aside.
  bool is_read_unset = false;
};

/// One pass over a function, which finds where each variable is live.
class Scan {
 public:
  explicit Scan(const ir::Block& code) {
    scan(code);
    for (const auto& [number, use] : labels_) mark_entered_loops(use);
    for (Life& life : lives_) {
      if (life.loop != no_loop) life.last = std::max(life.last, loops_[life.loop].end);
    }
  }

  /// In the order of `first`.
  [[nodiscard]] const std::vector<Life>& lives() const { return lives_; }
  [[nodiscard]] const std::vector<LoopSpan>& loops() const { return loops_; }

  /// A jump to a label inside a life may skip the statement that sets the variable.
  [[nodiscard]] bool may_be_read_unset(const Life& life) const {
    const auto label = std::ranges::lower_bound(label_positions_, life.first);
    return life.is_read_unset || (label != label_positions_.end() && *label <= life.last);
  }

 private:
  void scan(const ir::Block& block) {
    for (const ir::Stmt& stmt : block) scan(stmt);
  }

  void scan(const ir::Stmt& stmt) {
    ++now_;
    std::visit([&](const auto& node) { scan(stmt, node); }, stmt.node);
  }

  void scan(const ir::Stmt& stmt, const auto& /*node*/) {
    ir::for_each_operand(stmt, [this](const ir::Expr& operand) { scan(operand); });
    ir::for_each_target(stmt, [this](const ir::Variable* target) { set(target); });
  }

  void scan(const ir::Stmt& /*stmt*/, const ir::Declare& declare) {
    if (!declare.size) return;
    scan(declare.size);
    mention(declare.variable);
  }

  void scan(const ir::Stmt& /*stmt*/, const ir::Atomic& atomic) {
    scan(atomic.address);
    set(atomic.previous);
    scan(atomic.desired);
  }

  void scan(const ir::Stmt& /*stmt*/, const ir::If& branch) {
    scan(branch.condition);
    const std::vector<std::size_t> set_by_then = scan_optional(branch.then);
    const std::size_t known = set_.size();
    scan(branch.otherwise);
    std::vector<std::size_t> set_by_both;
    for (const std::size_t life : set_by_then) {
      if (lives_[life].is_set) set_by_both.push_back(life);
    }
    forget_since(known);
    for (const std::size_t life : set_by_both) mark_set(life);
  }

  void scan(const ir::Stmt& stmt, const ir::Loop& loop) {
    scan(loop.init);
    const std::size_t known = set_.size();
    const auto scan_test = [&] {
      scan(loop.test);
      ++now_;
      scan(loop.condition);
    };
    open_loop(stmt);
    if (loop.tests_first) scan_test();
    scan_optional(loop.body);
    scan_optional(loop.step);
    if (!loop.tests_first) scan_test();
    close_loop();
    forget_since(known);
  }

  void scan(const ir::Stmt& stmt, const ir::For& loop) {
    for (const ir::Expr& bound : {loop.begin, loop.end, loop.step}) scan(bound);
    set(loop.counter);
    open_loop(stmt);
    mention(loop.counter);
    scan_optional(loop.body);
    close_loop();
  }

  void scan(const ir::Stmt& /*stmt*/, const ir::Label& label) {
    label_positions_.push_back(now_);
    labels_[label.number].loop = loop_;
  }

  void scan(const ir::Stmt& /*stmt*/, const ir::Goto& jump) { note_jump(jump.label); }

  void scan(const ir::Stmt& /*stmt*/, const ir::Switch& choice) {
    scan(choice.value);
    for (const ir::Switch::Case& each : choice.cases) note_jump(each.label);
    note_jump(choice.otherwise);
  }

  void scan(const ir::Expr& expr) {
    if (!expr) return;
    if (expr->op == ir::Op::read || expr->op == ir::Op::address) {
      if (Life* life = mention(expr->variable()); life != nullptr && !life->is_set)
        life->is_read_unset = true;
    }
    if (loop_ != no_loop && expr->operands.empty() && expr->op != ir::Op::read) ++loops_[loop_].constants;
    for (const ir::Expr& operand : expr->operands) scan(operand);
  }

  /// Scans a block that may not run to its end, and gives the variables that only it sets.
  std::vector<std::size_t> scan_optional(const ir::Block& block) {
    const std::size_t known = set_.size();
    scan(block);
    std::vector<std::size_t> newly_set(set_.begin() + static_cast<std::ptrdiff_t>(known), set_.end());
    forget_since(known);
    return newly_set;
  }

  /// Null for a global.
  Life* mention(const ir::Variable* variable) {
    if (variable->storage == ir::Storage::global) return nullptr;
    const auto [entry, is_new] = life_of_.try_emplace(variable, lives_.size());
    if (is_new) lives_.push_back({.variable = variable, .first = now_});
    Life& life = lives_[entry->second];
    life.last = now_;
    for (std::size_t loop = loop_; loop != no_loop && loops_[loop].begin > life.first;
         loop = loops_[loop].parent) {
      life.loop = loop;
    }
    return &life;
  }

  void set(const ir::Variable* variable) {
    const Life* life = mention(variable);
    if (life != nullptr && !life->is_set) mark_set(static_cast<std::size_t>(life - lives_.data()));
  }

  void mark_set(std::size_t life) {
    lives_[life].is_set = true;
    set_.push_back(life);
  }

  void forget_since(std::size_t known) {
    for (; set_.size() > known; set_.pop_back()) lives_[set_.back()].is_set = false;
  }

  void open_loop(const ir::Stmt& stmt) {
    loops_.push_back({.stmt = &stmt, .parent = loop_, .begin = ++now_});
    loop_ = loops_.size() - 1;
  }

  void close_loop() {
    LoopSpan& loop = loops_[loop_];
    loop.end = ++now_;
    loop_ = loop.parent;
    if (loop_ != no_loop) loops_[loop_].constants += loop.constants;
  }

  void note_jump(std::uint32_t label) {
    LabelUse& use = labels_[label];
    use.first_jump = std::min(use.first_jump, now_);
    use.last_jump = now_;
  }

  void mark_entered_loops(const LabelUse& use) {
    for (std::size_t index = use.loop; index != no_loop; index = loops_[index].parent) {
      LoopSpan& loop = loops_[index];
      if (use.first_jump >= loop.begin && use.last_jump <= loop.end) return;
      loop.is_entered_by_jump = true;
    }
  }

  Position now_ = 0;
  std::vector<Life> lives_;
  std::unordered_map<const ir::Variable*, std::size_t> life_of_;
  std::vector<std::size_t> set_;  ///< The lives with `is_set`, oldest first.
  std::vector<LoopSpan> loops_;
  std::size_t loop_ = no_loop;
  std::unordered_map<std::uint32_t, LabelUse> labels_;
  std::vector<Position> label_positions_;
};

Register append(FrameLayout& layout, Scalar type) {
  const Register first = layout.end;
  layout.end += register_bytes(type);
  return first;
}

/// Linear scan: a register goes to the next variable of its width once its last one is dead.
void share_registers(FrameLayout& layout, const std::vector<const Life*>& lives) {
  using Busy = std::pair<Position, Register>;
  std::array<std::priority_queue<Busy, std::vector<Busy>, std::greater<>>, most_slots + 1> by_width;
  for (const Life* life : lives) {
    auto& registers = by_width[slots_of(life->variable->scalar)];
    const bool reuses = !registers.empty() && registers.top().first < life->first;
    const Register chosen = reuses ? registers.top().second : append(layout, life->variable->scalar);
    if (reuses) registers.pop();
    registers.emplace(life->last, chosen);
    layout.registers[life->variable] = chosen;
    layout.life_starts[life->variable] = life->first;
  }
}

}  // namespace

bool FrameLayout::is_kept_at(const ir::Variable& variable, const ir::Stmt& place) const {
  const auto life = life_starts.find(&variable);
  return life == life_starts.end() || (!place.is<ir::Label>() && life->second < loop_starts.at(&place));
}

FrameLayout lay_out_frame(const ir::Function& function) {
  FrameLayout layout;
  const auto place = [&](const ir::Variable* variable) {
    layout.registers[variable] = append(layout, variable->in_memory() ? Scalar::ptr : variable->scalar);
  };
  const auto place_in_memory = [&](const ir::Variable* variable) {
    place(variable);
    layout.has_memory = true;
    (variable->is_dynamic ? layout.null_pointers : layout.in_memory).push_back(variable);
  };

  for (const ir::Variable* parameter : function.parameters) {
    layout.registers[parameter] = append(layout, parameter->scalar);
  }
  for (const ir::Variable* parameter : function.parameters) {
    if (parameter->in_memory()) place_in_memory(parameter);
  }

  const Scan scan(function.code());
  std::vector<const ir::Variable*> cleared;
  std::vector<const Life*> sharing;
  for (const Life& life : scan.lives()) {
    const ir::Variable* variable = life.variable;
    if (layout.registers.contains(variable)) continue;
    if (variable->storage == ir::Storage::argument) {
      place(variable);
      layout.kernel_arguments.push_back(variable);
    } else if (variable->in_memory()) {
      place_in_memory(variable);
    } else if (!scan.may_be_read_unset(life) && !variable->is_loop_index) {  // A fault may show an index.
      sharing.push_back(&life);
    } else if (variable->scalar == Scalar::ptr) {
      place(variable);
      layout.null_pointers.push_back(variable);
    } else {
      cleared.push_back(variable);
    }
  }

  layout.first_cleared = layout.end;
  std::ranges::for_each(cleared, place);
  layout.cleared_slots = (layout.end - layout.first_cleared) / slot_bytes;
  share_registers(layout, sharing);

  for (const LoopSpan& loop : scan.loops()) {
    layout.loop_starts[loop.stmt] = loop.begin;
    if (!loop.is_entered_by_jump) layout.loop_constants[loop.stmt] = loop.constants;
  }
  return layout;
}

}  // namespace accsh::interp

#include "interp/fragments.hpp"

#include <set>
#include <unordered_set>

#include "interp/frame_layout.hpp"
#include "ir/build.hpp"
#include "ir/walk.hpp"

namespace accsh::interp {
namespace {

// The ways out of a fragment. Any other is the number of a label.
constexpr std::int64_t exit_by_break = -1, exit_by_continue = -2, exit_by_return = -3;

/// The loop whose `Break` and `Continue` leave the spot's fragment, or else the entry of the function.
const HotSpot& scope_of(const HotSpot& spot) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): spots live as long as their code.
  return spot.stmt->is<ir::Label>() ? spot.counted_scope() : spot;
}

class FragmentMaker {
 public:
  FragmentMaker(const Code& code, const HotSpot& spot) : code_(code), spot_(spot), layout_(*code.layout) {}

  ir::Fragment make() && {
    ir::Block body = cut();
    redirect_returns(body);
    body.emplace_back(ir::Return{ir::i64(exit_by_break)});
    add_outer_labels(body);
    find_homes(body);
    const ir::Function& whole = code_.function;
    fragment_.function =
        fragment_.arena.add(ir::Function{.name = whole.name,
                                         .where = whole.where,
                                         .signature = {Scalar::i64, {Scalar::u64}},
                                         .is_defined = true,
                                         .parameters = {fragment_.arena.temporary(Scalar::u64, "frame")},
                                         .body = std::move(body),
                                         .label_count = whole.label_count});
    return std::move(fragment_);
  }

 private:
  ir::Block cut() {
    if (const auto* label = spot_.stmt->as<ir::Label>()) return from_label(label->number);
    ir::Stmt rest = *spot_.stmt;
    if (auto* loop = rest.as<ir::Loop>()) loop->init.clear();
    if (auto* loop = rest.as<ir::For>()) {
      loop->begin = ir::read(stand_in(Scalar::i64, layout_.registers.at(loop->counter), false));
      loop->end = ir::read(stand_in(Scalar::i64, spot_.end_register, false));
      loop->step = loop->step->op == ir::Op::constant
                       ? loop->step
                       : ir::read(stand_in(Scalar::i64, spot_.step_register, false));
    }
    ir::walk(rest, [&](const ir::Stmt& stmt) {
      if (const auto* declare = stmt.as<ir::Declare>()) inner_.insert(declare->variable);
    });
    return {std::move(rest)};
  }

  ir::Block from_label(std::uint32_t label) {
    ir::Block body{ir::Goto{label}};
    if (const ir::Stmt* loop = scope_of(spot_).stmt) {
      body.emplace_back(
          ir::Loop{.condition = ir::i32(0), .body = loop->as<ir::For>()->body, .tests_first = false});
      turn_ = &body.back().as<ir::Loop>()->step;
    } else {
      body.insert(body.end(), code_.function.code().begin(), code_.function.code().end());
      body.emplace_back(ir::Return{});
    }
    return body;
  }

  /// A variable of the fragment's own, for a register that has none.
  ir::Variable* stand_in(Scalar type, Register place, bool is_set) {
    return fragment_.homes.emplace_back(fragment_.arena.temporary(type), place, is_set).variable;
  }

  void redirect_returns(ir::Block& body) {
    const Scalar type = code_.function.signature.result;
    std::vector<ir::Stmt*> returns;
    ir::edit(body, [&](ir::Stmt& stmt) {
      if (stmt.is<ir::Return>()) returns.push_back(&stmt);
    });
    ir::Variable* result =
        type != Scalar::none && !returns.empty() ? stand_in(type, code_.result, true) : nullptr;
    for (ir::Stmt* stmt : returns) {
      const ir::Expr value = stmt->as<ir::Return>()->value;
      ir::Block leaving;
      if (result != nullptr)
        leaving.emplace_back(ir::Assign{result, value ? value : ir::number(type, 0)}, stmt->where);
      leaving.emplace_back(ir::Return{ir::i64(exit_by_return)});
      stmt->node = ir::If{ir::i32(1), std::move(leaving), {}};
    }
    if (turn_ != nullptr) turn_->emplace_back(ir::Return{ir::i64(exit_by_continue)});
  }

  static void add_outer_labels(ir::Block& body) {
    std::set<std::uint32_t> wanted, defined;
    ir::walk(body, [&](const ir::Stmt& stmt) {
      if (const auto* label = stmt.as<ir::Label>()) defined.insert(label->number);
      if (const auto* jump = stmt.as<ir::Goto>()) wanted.insert(jump->label);
      if (const auto* choice = stmt.as<ir::Switch>()) {
        wanted.insert(choice->otherwise);
        for (const ir::Switch::Case& each : choice->cases) wanted.insert(each.label);
      }
    });
    for (const std::uint32_t label : wanted) {
      if (defined.contains(label)) continue;
      body.emplace_back(ir::Label{label});
      body.emplace_back(ir::Return{ir::i64(label)});
    }
  }

  void find_homes(const ir::Block& body) {
    ir::walk(body, [&](const ir::Stmt& stmt) {
      ir::for_each_target(stmt, [&](ir::Variable* target) { note(target, !target->in_memory()); });
      if (const auto* declare = stmt.as<ir::Declare>(); declare != nullptr && declare->size)
        note(declare->variable, true);
    });
    ir::walk_nodes(body, [&](const ir::Node& node) {
      if (node.op == ir::Op::read || node.op == ir::Op::address) note(node.variable(), false);
    });
  }

  /// What sets a variable is noted before what reads it.
  void note(ir::Variable* variable, bool is_set) {
    const auto place = layout_.registers.find(variable);
    if (variable->storage != ir::Storage::local || place == layout_.registers.end() ||
        !noted_.insert(variable).second)
      return;
    const bool is_inner = inner_.contains(variable);
    if (variable->in_memory() || (!is_inner && layout_.is_kept_at(*variable, *spot_.stmt)))
      fragment_.homes.push_back({variable, place->second, is_set, is_inner});
  }

  const Code& code_;
  const HotSpot& spot_;
  const FrameLayout& layout_;
  ir::Fragment fragment_;
  ir::Block* turn_ = nullptr;  ///< What runs when the body of a `For` has ended.
  std::unordered_set<const ir::Variable*> inner_, noted_;
};

}  // namespace

ir::Fragment make_fragment(Code& code, const HotSpot& spot) {
  if (code.layout == nullptr) code.layout = std::make_shared<FrameLayout>(lay_out_frame(code.function));
  return FragmentMaker(code, spot).make();
}

std::size_t target_of(const Code& code, const HotSpot& spot, std::int64_t exit) {
  switch (exit) {
    case exit_by_break: return scope_of(spot).after;
    case exit_by_continue: return scope_of(spot).next;
    case exit_by_return: return code.returning;
    default: return code.labels.at(static_cast<std::uint32_t>(exit));
  }
}

}  // namespace accsh::interp

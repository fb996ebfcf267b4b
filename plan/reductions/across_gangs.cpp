// Folds the partial results of all gangs, in the launch that made them.
#include "plan/lowering.hpp"
#include "plan/planner.hpp"
#include "plan/reductions/reduce.hpp"

namespace accsh::plan {
namespace {

constexpr Levels all_threads{.worker = true, .vector = true};

class Finish {
 public:
  Finish(Lowering& lowering, const GangReduction& reduction, const VariableMap& names)
      : lowering_(lowering),
        what_(reduction.what),
        partial_(names.at(reduction.partial)),
        target_(ir::read(names.at(reduction.target))),
        request_{.bytes = static_cast<std::uint64_t>(ir::constant_of(what_.count).value_or(0)) * what_.stride,
                 .bytes_argument = reduction.bytes_argument} {
    if (what_.row_bytes != nullptr) {
      what_.row_bytes = names.at(what_.row_bytes);
      what_.row_start = names.at(what_.row_start);
    }
    if (reduction.initial != nullptr && only_stores_results(lowering.kernel, lowering.variant()))
      initial_ = ir::read(lowering.parameters.at(reduction.initial->index));
    if (initial_ && reduction.echo != nullptr)
      echo_ = ir::offset(target_, ir::read(lowering.parameters.at(reduction.echo->index)));
    if (reduction.count_argument >= 0)
      what_.count = ir::read(lowering.parameters.at(reduction.count_argument));
  }

  void fold_own(Emitter& out) const {
    if (is_scalar()) return accumulate(what_, what_.numbers[0], target_, ir::read(partial_), out);
    for_each_number(
        what_, shared_out(), out, [&](Emitter& body, const Reduced::Number& number, const Expr& at) {
          accumulate(what_, number, place_in(what_, target_, at), body.keep(own(number, at)), body);
        });
  }

  void publish(Emitter& out) {
    results_ = ir::read(lowering_.request_scratch(request_));
    const auto store = [&](Emitter& at, const Reduced::Number& number, const Expr& offset) {
      at.emit(ir::Store{slot(lowering_.gang(), offset), own(number, offset), ir::trusted(number.type)});
    };
    // The thread that writes is the one that fences and takes the ticket.
    is_scalar() ? store(out, what_.numbers[0], i64(0)) : for_each_number(what_, nullptr, out, store);
  }

  void fold_all(Emitter& out) const {
    const auto fold = [&](Emitter& at, const Reduced::Number& number, const Expr& offset) {
      Variable* total = at.variable(identity(what_.op, number));
      ir::Access access = ir::trusted(number.type);
      access.is_volatile = true;
      const Expr gangs = lowering_.gangs(),
                 turns = at.keep(divide(add(gangs, i64(loads_at_once() - 1)), i64(loads_at_once())));
      at.repeat(
          turns,
          [&](Emitter& body, const Expr& turn) {
            std::vector<Expr> values;
            const auto gang = [&](std::int64_t k) { return add(turn, multiply(turns, i64(k))); };
            const Expr last = subtract(gangs, i64(1));
            values.reserve(loads_at_once());
            for (std::int64_t k = 0; k < loads_at_once(); ++k)
              values.push_back(body.keep(
                  ir::load(number.type, slot(k == 0 ? turn : minimum(gang(k), last), offset), access)));
            for (std::int64_t k = 0; k < loads_at_once(); ++k) {
              const Expr value =
                  k == 0 ? values[0]
                         : ir::select(less(gang(k), gangs), values[k], identity(what_.op, number));
              body.emit(ir::Assign{total, combined(what_.op, number, ir::read(total), value)});
            }
          },
          is_scalar() ? shared_out() : nullptr);
      if (is_scalar()) emit_fold({total, what_.op, number, all_threads}, at);
      if (!initial_) return accumulate(what_, number, place_in(what_, target_, offset), ir::read(total), at);
      const Expr result = at.keep(finished(what_, number, initial_, ir::read(total)));
      if (echo_) at.emit(ir::Store{echo_, result, ir::trusted(number.type)});
      at.emit(ir::Store{target_, result, access_for(what_, number)});
    };
    is_scalar() ? fold(out, what_.numbers[0], i64(0)) : for_each_number(what_, shared_out(), out, fold);
  }

 private:
  [[nodiscard]] bool is_scalar() const { return partial_->scalar != Scalar::none; }
  /// The whole GPU waits for the last gang, whose threads would wait for each of their loads in turn.
  [[nodiscard]] std::int64_t loads_at_once() const {
    constexpr std::size_t most_reductions = 8;
    return lowering_.variant().processor == Processor::gpu && is_scalar() &&
                   lowering_.kernel.reductions.size() <= most_reductions
               ? 8
               : 1;
  }
  static std::shared_ptr<Schedule> shared_out() {
    return std::make_shared<Schedule>(Schedule{.levels = all_threads});
  }

  [[nodiscard]] Expr own(const Reduced::Number& number, const Expr& offset) const {
    if (is_scalar()) return ir::read(partial_);
    return ir::load(number.type, ir::offset(ir::address(partial_), offset), access_for(what_, number));
  }

  [[nodiscard]] Expr slot(const Expr& gang, const Expr& offset) const {
    return ir::offset(results_, add(multiply(gang, lowering_.share_bytes(request_)), offset));
  }

  Lowering& lowering_;
  Reduced what_;
  Variable* partial_;
  Expr target_;
  Expr initial_;  ///< Null if the target is read, which for a GPU means across the link.
  Expr echo_;
  ScratchRequest request_;
  Expr results_;
};

}  // namespace

bool only_stores_results(const KernelInfo& kernel, const KernelVariant& variant) {
  return variant.processor == Processor::gpu && !variant.one_gang && variant.row_phase == RowPhase::none &&
         !static_cast<const Kernel&>(kernel).reads_results;
}

void finish_gang_reductions(Lowering& lowering, const VariableMap& names) {
  std::vector<Finish> finishes;
  finishes.reserve(lowering.kernel.reductions.size());
  for (const GangReduction& reduction : lowering.kernel.reductions)
    finishes.emplace_back(lowering, reduction, names);
  Emitter out(lowering.arena(), lowering.body(), lowering.kernel.site.where);
  if (finishes.empty() || lowering.variant().one_gang) {
    for (const Finish& finish : finishes) finish.fold_own(out);
    return;
  }

  const Expr ticket = ir::read(lowering.request_scratch({.owner = ScratchRequest::Owner::ticket}));
  Variable* earlier = out.declare(Scalar::u32);
  for (Finish& finish : finishes) finish.publish(out);
  out.emit(ir::Fence{});
  out.emit(ir::Atomic{ticket, earlier, add(ir::read(earlier), ir::integer(Scalar::u32, 1)),
                      ir::trusted(Scalar::u32)});

  ir::If last{equal(add(wide(ir::read(earlier)), i64(1)), lowering.gangs())};
  Emitter as_last = out.into(last.then);
  as_last.emit(ir::Fence{});
  as_last.emit(ir::Store{ticket, ir::integer(Scalar::u32, 0), ir::trusted(Scalar::u32)});
  for (const Finish& finish : finishes) finish.fold_all(as_last);
  out.emit(std::move(last));
}

}  // namespace accsh::plan

#include "plan/schedule/histogram.hpp"

#include <algorithm>

#include "analysis/mod_ref.hpp"
#include "plan/bounds/range_test.hpp"

namespace accsh::plan {
namespace {

enum Switch : std::uint8_t { has_few, covers_few, fits_table };

/// What an update adds; null if it does something else.
Expr amount_of(const ir::Atomic& atomic) {
  const Expr& sum = atomic.desired;
  if (!sum || (sum->op != Op::add && sum->op != Op::subtract) || size_of(sum->type) < 4) return nullptr;
  const bool is_first = is_read_of(sum->operands[0], atomic.previous);
  if (!is_first && (sum->op != Op::add || !is_read_of(sum->operands[1], atomic.previous))) return nullptr;
  const Expr& amount = sum->operands[is_first ? 1 : 0];
  if (mentions(amount, atomic.previous)) return nullptr;
  return sum->op == Op::add ? amount : ir::negate(amount);
}

/// Whether every use of `array` is to add to a whole element, with no one told what that was before.
bool is_only_added_to(const Block& body, const ReadCounts& reads, const Variable* array, Scalar type) {
  int updates = 0;
  ir::walk(body, [&](const Stmt& stmt) {
    const auto* atomic = stmt.as<ir::Atomic>();
    if (atomic == nullptr || !amount_of(*atomic) || atomic->previous->scalar != type) return;
    if (is_read_of(split_address(atomic->address).first, array) && reads.of(atomic->previous) == 1) ++updates;
  });
  return updates == reads.of(array);
}

class Table {
 public:
  Table(Lowering& lowering, bool is_small_array, bool is_covered)
      : histogram_(*lowering.kernel.histogram),
        array_(lowering.parameters.at(histogram_.array->index)),
        size_(size_of(histogram_.type)),
        is_gpu_(lowering.variant().processor == Processor::gpu),
        elements_(is_small_array ? Histogram::few_elements : Histogram::table_bytes / size_),
        // With a copy for each lane, no two lanes of a warp meet in a bank of shared memory.
        copies_(is_gpu_ ? Histogram::table_bytes / size_ / elements_ : 1),
        is_covered_(is_small_array && is_covered),
        copy_(ir::binary(Op::bit_and, lowering.thread(), i64(copies_ - 1))),
        memory_(lowering.arena().add(Variable{.name = "histogram",
                                              .size = static_cast<std::uint64_t>(elements_ * copies_ * size_),
                                              .align = 16})) {}

  void declare(Emitter& out) const {
    out.emit(ir::Declare{memory_});
    if (is_gpu_) return;  // Its threads clear a gang's shared memory together.
    out.emit(ir::Fill{ir::address(memory_), ir::integer(Scalar::u8, 0), bytes(memory_->size),
                      ir::trusted(Scalar::u8)});
  }

  /// An element beyond the table, or out of bounds, still gets the update itself.
  void redirect(Stmt& stmt, Emitter& out) const {
    const auto* atomic = stmt.as<ir::Atomic>();
    if (atomic == nullptr || !is_read_of(split_address(atomic->address).first, array_))
      return out.append(std::move(stmt));
    const Expr distance = out.keep(split_address(atomic->address).second);
    ir::Atomic direct = *atomic;
    direct.address = ir::offset(ir::read(array_), distance);
    Expr is_held = both(less(ir::convert(Scalar::u64, distance), ir::integer(Scalar::u64, elements_ * size_)),
                        equal(ir::binary(Op::bit_and, distance, i64(size_ - 1)), i64(0)));
    if (!is_covered_) is_held = both(is_held, ir::accessible(direct.address, i64(size_), true));

    const Expr slot =
        ir::offset(ir::address(memory_), add(multiply(distance, i64(copies_)), multiply(copy_, i64(size_))));
    const ir::Access access = ir::trusted(histogram_.type);
    ir::If branch{is_held, {}, {{direct, stmt.where}}};
    if (is_gpu_) {
      out.into(branch.then).emit(ir::Atomic{slot, atomic->previous, atomic->desired, access});
    } else {
      out.into(branch.then)
          .emit(ir::Store{slot, add(ir::load(histogram_.type, slot, access), amount_of(*atomic)), access});
    }
    out.emit(std::move(branch));
  }

  void add_to_array(Emitter& out) const {
    const auto add_element = [&](Emitter& body, const Expr& element) {
      Variable* sum = body.variable(ir::number(histogram_.type, 0));
      body.repeat(i64(copies_), [&](Emitter& inner, const Expr& k) {
        const Expr copy = ir::binary(Op::bit_and, add(k, element), i64(copies_ - 1));
        const Expr slot = ir::offset(ir::address(memory_),
                                     multiply(add(multiply(element, i64(copies_)), copy), i64(size_)));
        inner.emit(ir::Assign{
            sum, add(ir::read(sum), ir::load(histogram_.type, slot, ir::trusted(histogram_.type)))});
      });
      Variable* before = body.declare(histogram_.type);
      const ir::Atomic update{ir::offset(ir::read(array_), multiply(element, i64(size_))), before,
                              add(ir::read(before), ir::read(sum)), histogram_.access};
      body.emit(ir::If{ir::truth(ir::read(sum)), {{update, body.where()}}, {}});
    };
    if (is_gpu_) out.emit(ir::Barrier{});
    out.repeat(i64(elements_), add_element,
               std::make_shared<Schedule>(Schedule{.levels = {.worker = true, .vector = true}}));
  }

 private:
  const Histogram& histogram_;
  Variable* array_;
  std::int64_t size_;
  bool is_gpu_;
  std::int64_t elements_, copies_;
  bool is_covered_;
  Expr copy_;
  Variable* memory_;
};

}  // namespace

void find_histogram(Kernel& kernel) {
  if (kernel.layout == KernelInfo::Layout::nested || loads_pointers(kernel.body)) return;
  const VariableSet locals = declared(kernel.body);
  const ReadCounts reads(kernel.body);
  kernel.has_gang_tallies = ir::any_stmt(kernel.body, [&](const Stmt& stmt) {
    const auto* atomic = stmt.as<ir::Atomic>();
    if (atomic == nullptr || !amount_of(*atomic)) return false;
    const Expr array = split_address(atomic->address).first;
    const Scalar type = atomic->previous->scalar;
    if (array->op != Op::read || locals.contains(array->variable()) ||
        !is_only_added_to(kernel.body, reads, array->variable(), type))
      return false;
    const auto uses_array = [&](const ir::Function* function) {
      return mentioned(function->body).contains(array->variable());
    };
    if (std::ranges::any_of(kernel.functions, uses_array)) return false;
    kernel.histogram = {array->variable(), type, atomic->access};
    return true;
  });
}

std::vector<Variable*> add_histogram_switches(const Kernel& kernel, Emitter& host) {
  if (!kernel.histogram) return {};
  const auto has = [&](std::int64_t bytes) {
    return ir::accessible(ir::read(kernel.histogram->array), i64(bytes), true);
  };
  const std::int64_t few_bytes = Histogram::few_elements * size_of(kernel.histogram->type);
  // Without checks every range seems accessible. The size is then unknown, and a table is the better bet.
  const Expr is_unknown = has(INT64_MAX);
  return {host.variable(ir::logical_not(has(few_bytes + 1))), host.variable(has(few_bytes)),
          host.variable(either(ir::logical_not(has(Histogram::table_bytes + 1)), is_unknown))};
}

void privatize_histogram(Lowering& lowering) {
  const KernelVariant& variant = lowering.variant();
  const auto is_on = [&](Switch which) { return (variant.switches >> which & 1) != 0; };
  if (!lowering.kernel.histogram || variant.processor == Processor::interpreter ||
      !variant.has_distinct_pointers || !is_on(fits_table))
    return;

  const Table table(lowering, is_on(has_few), is_on(covers_few));
  Block body;
  Emitter out(lowering.arena(), body, lowering.kernel.site.where);
  table.declare(out);
  expand(lowering.body(), lowering.arena(), [&](Stmt& stmt, Emitter& at) { table.redirect(stmt, at); });
  out.append(std::move(lowering.body()));
  table.add_to_array(out);
  lowering.body() = std::move(body);
}

}  // namespace accsh::plan

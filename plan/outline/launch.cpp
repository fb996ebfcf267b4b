#include "plan/outline/launch.hpp"

#include <algorithm>
#include <array>

#include "analysis/mod_ref.hpp"
#include "plan/outline/deep_copy.hpp"
#include "plan/outline/host_values.hpp"
#include "plan/schedule/histogram.hpp"
#include "plan/schedule/product.hpp"
#include "plan/schedule/specialize.hpp"

namespace accsh::plan {
namespace {

/// What a launch is told beside its arguments.
struct LaunchSizes {
  std::array<Expr, 3> gangs;
  Expr workers, lanes, outer_trips, inner_trips;
};

class Launch {
 public:
  Launch(const Context& context, const Region& region, Kernel& kernel, const VariableMap& host_copies,
         Emitter& host)
      : context_(context),
        kernel_(kernel),
        host_(host),
        values_(kernel.body, host_copies, host),
        sizes_{region.directive.gangs, region.directive.workers, region.directive.lanes} {}

  void emit(const std::vector<Variable*>& range_tests, std::optional<GeneralVersion> general) {
    find_sizes(kernel_.body);
    std::vector<Variable*> switches = add_histogram_switches(kernel_, host_);
    const std::size_t first_test = switches.size();
    // What the host finds before the launch does not hold after a `free`.
    lift_range_tests(ModRef(kernel_.body).frees() ? std::vector<Variable*>{} : range_tests, switches);
    const std::size_t test_count = switches.size() - first_test;
    lift_object_sizes();
    if (context_.pipeline().is_on(Pass::tile_products)) lift_product_sizes();
    for (GangReduction& reduction : kernel_.reductions) {
      lift_count(reduction);
      for (Variable** given : {&reduction.initial, &reduction.echo}) {
        if (*given != nullptr) *given = parameter_for(*given);
      }
    }
    bind_free_variables();
    if (kernel_.histogram) kernel_.histogram->array = parameter_for(kernel_.histogram->array);
    mark_unwritten_pointers();
    if (general) add_general(std::move(*general), switches);
    for (Variable* each : switches) kernel_.switches.push_back(parameter_for(each)->index);
    std::ranges::copy(std::span(kernel_.switches).subspan(first_test, test_count),
                      std::back_inserter(kernel_.range_tests));
    kernel_.sizes = size_arguments(kernel_);

    const auto or_else = [](const Expr& value, std::int64_t otherwise) {
      return value ? value : i64(otherwise);
    };
    kernel_.stated_workers = ir::constant_of(or_else(sizes_.workers, 0)).value_or(0);
    kernel_.stated_lanes = ir::constant_of(or_else(sizes_.lanes, 0)).value_or(0);
    std::vector<Expr> arguments{ir::handle(static_cast<const KernelInfo*>(&kernel_)),
                                or_else(sizes_.gangs[0], 0),
                                or_else(sizes_.gangs[1], 0),
                                or_else(sizes_.gangs[2], 0),
                                or_else(sizes_.workers, 0),
                                or_else(sizes_.lanes, 0),
                                or_else(sizes_.outer_trips, -1),
                                or_else(sizes_.inner_trips, -1)};
    arguments.insert(arguments.end(), arguments_.begin(), arguments_.end());
    host_.call(context_.builtin(ir::directive_call::launch), std::move(arguments));
  }

 private:
  void add_general(GeneralVersion general, std::vector<Variable*>& switches) {
    Variable* has_guess = switches.emplace_back(general.has_guess);
    kernel_.guess_argument = parameter_for(has_guess)->index;
    kernel_.certainty_argument = parameter_for(switches.emplace_back(general.is_certain))->index;
    for (Expr* trips : {&sizes_.outer_trips, &sizes_.inner_trips}) {
      if (*trips) *trips = ir::select(ir::read(has_guess), *trips, i64(-1));
    }
    // Both versions call the same functions.
    for (const ir::Function* function : kernel_.functions) {
      for (Variable* variable : mentioned(function->body)) {
        if (variable->storage == ir::Storage::argument) variable->is_read_only = false;
      }
    }
    add_general_version(kernel_, std::move(general), context_.arena());
    bind_free_variables();
  }

  Expr trips_of(const ir::For& loop) {
    Expr own = values_.estimate(loop.end);
    const Schedule* last = loop.body.empty() ? nullptr : schedule_of(loop.body.back());
    if (!own || last == nullptr || !last->joins_outer) return own;
    const Expr inner = trips_of(*loop.body.back().as<ir::For>());
    return inner ? multiply(own, inner) : nullptr;
  }

  void find_sizes(const Block& code) {
    bool is_outer_known = true;
    ir::walk(code, [&](const Stmt& stmt) {
      const Schedule* schedule = schedule_of(stmt);
      if (schedule == nullptr || !schedule->levels.any()) return;
      const bool is_rows = kernel_.layout == KernelInfo::Layout::rows;
      const auto ask = [&](Expr& size, const Expr& asked) { size = size ? size : values_.estimate(asked); };
      if (!is_rows && schedule->levels.gang) ask(sizes_.gangs[0], schedule->directive.gangs);
      ask(sizes_.workers, schedule->directive.workers);
      if (schedule->levels.vector) ask(sizes_.lanes, schedule->directive.lanes);

      const bool is_outer = schedule->levels.gang && !(is_rows && schedule->levels.vector);
      if (!is_outer && !schedule->levels.vector) return;
      const Expr trips = trips_of(*stmt.as<ir::For>());
      Expr& most = is_outer ? sizes_.outer_trips : sizes_.inner_trips;
      if (trips) most = most && !ir::same(most, trips) ? maximum(most, trips) : trips;
      is_outer_known = is_outer_known && (trips || !is_outer);
    });
    if (!is_outer_known) sizes_.outer_trips = nullptr;
  }

  /// A range test that the host can make chooses the kernel's version. The counts are passed as well, to
  /// spare each thread a division.
  void lift_range_tests(const std::vector<Variable*>& tests, std::vector<Variable*>& switches) {
    constexpr std::size_t most_switches = 62;  // Two more are for the general version.
    VariableMap lifted;
    for (Variable* test : tests) {
      const Expr value = switches.size() < most_switches ? values_.exact(ir::read(test)) : nullptr;
      if (value) lifted[test] = switches.emplace_back(host_.variable(value));
    }
    ir::rewrite(kernel_.body, [&](const Expr& node) {
      return node->op == Op::read && lifted.contains(node->variable()) ? ir::read(lifted[node->variable()])
                                                                       : nullptr;
    });
    ir::edit(kernel_.body, [&](Stmt& stmt) {
      auto* loop = stmt.as<ir::For>();
      if (loop == nullptr) return;
      const Expr count = values_.exact(loop->end);
      if (count) loop->end = count;
      // A split row has one ticket, so the grid must cover the very rows that the kernel will count.
      if (!count && loop->schedule && (loop->schedule->levels.gang || loop->schedule->joins_outer))
        kernel_.has_fixed_rows = false;
    });
  }

  /// The runtime chooses a product's tile by its very sizes.
  void lift_product_sizes() {
    ir::walk(kernel_.body, [&](const Stmt& stmt) {
      const std::optional<Product> product = match_product(stmt, context_.arena());
      if (!product || kernel_.layout != KernelInfo::Layout::rows) return;
      std::vector<Expr> sizes{product->rows(), product->columns(), product->depth};
      if (!std::ranges::all_of(sizes, [&](Expr& size) { return (size = values_.exact(size)) != nullptr; }))
        return;
      const auto argument = [&](const Expr& size) { return parameter_for(host_.variable(size))->index; };
      ProductInfo info{argument(sizes[0]), argument(sizes[1]), argument(sizes[2]), 0,
                       product->factors.has_value()};
      for (const Variable* sum : product->sums) info.sum_bytes += std::max(size_of(sum->scalar), 4U);
      // Checks take registers too.
      if (!std::ranges::all_of(product->operands,
                               [](const Product::Operand& each) { return each.offset.has_value(); }))
        info.sum_bytes = std::max(info.sum_bytes, 16U);
      if (!kernel_.product) kernel_.product = info;
    });
  }

  /// A GPU needs the size of an array before the launch, to set memory aside for it.
  void lift_object_sizes() {
    ir::edit(kernel_.body, [&](Stmt& stmt) {
      auto* declare = stmt.as<ir::Declare>();
      const Expr size = declare != nullptr ? values_.exact(declare->size) : nullptr;
      if (size) declare->size = ir::read(host_.variable(maximum(size, i64(0))));
    });
  }

  void lift_count(GangReduction& reduction) {
    Reduced& what = reduction.what;
    if (ir::constant_of(what.count)) return;
    const Expr count = values_.estimate(what.count);
    if (!count) {
      throw Fault(Kind::unsupported, what.site->where,
                  "the length of '{}' must be known before the region starts, as it is reduced across gangs",
                  what.site->name);
    }
    constexpr std::int64_t longest = std::int64_t{1} << 40;
    Variable* elements = host_.variable(minimum(count, i64(longest)));
    reduction.count_argument = static_cast<int>(parameter_for(elements)->index);
    reduction.bytes_argument = static_cast<int>(
        parameter_for(host_.variable(multiply(ir::read(elements), bytes(what.stride))))->index);
  }

  Variable* parameter_for(Variable* value) {
    Variable*& parameter = parameters_[value];
    if (parameter != nullptr) return parameter;
    parameter = local_like(*value, context_.arena());
    parameter->storage = ir::Storage::argument;
    parameter->is_table = value->is_table;
    parameter->image = value->image;
    parameter->index = static_cast<std::uint32_t>(arguments_.size());
    kernel_.parameters.push_back(parameter);
    kernel_.arguments.push_back(value->scalar);
    arguments_.push_back(ir::read(value));
    return parameter;
  }

  void bind_free_variables() {
    const auto bind_in = [&](Block& body, const std::vector<Variable*>& parameters) {
      VariableSet locals = declared(body);
      locals.insert(parameters.begin(), parameters.end());
      for (Variable* variable : mentioned(body)) {
        if (!locals.contains(variable) && variable->storage != ir::Storage::argument) parameter_for(variable);
      }
      rename(body, parameters_);
    };
    bind_in(kernel_.body, {});
    for (ir::Function* function : kernel_.functions) bind_in(function->body, function->parameters);
  }

  void mark_unwritten_pointers() {
    std::vector<Variable*> results;
    results.reserve(kernel_.reductions.size());
    for (const GangReduction& reduction : kernel_.reductions) results.push_back(reduction.target);
    const DeepCopy deep_copy(kernel_.body, PointsTo(kernel_.body), results);
    for (Variable* parameter : kernel_.parameters) {
      parameter->is_read_only = parameter->scalar == Scalar::ptr && !deep_copy.writes_anywhere() &&
                                !deep_copy.writes_through(parameter);
    }
  }

  const Context& context_;
  Kernel& kernel_;
  Emitter& host_;
  HostValues values_;
  LaunchSizes sizes_;
  std::vector<Expr> arguments_;
  VariableMap parameters_;  ///< For each temporary of the host.
};

}  // namespace

void emit_launch(const Context& context, const Region& region, Kernel& kernel, const VariableMap& host_copies,
                 const std::vector<Variable*>& range_tests, std::optional<GeneralVersion> general,
                 Emitter& host) {
  Launch(context, region, kernel, host_copies, host).emit(range_tests, std::move(general));
}

}  // namespace accsh::plan

// The variables, members and subarrays that clauses name.
#pragma once

#include <set>

#include "sema/clauses.hpp"

namespace accsh::sema {

/// What a clause makes of a pointer with no subarray, and whether it needs the address of a scalar.
enum class Naming : std::uint8_t {
  data,            ///< The pointer stands for what it points to.
  strided,         ///< The same, and a subarray may have a stride.
  pointer_itself,  ///< As in `declare`, `attach` and `detach`.
  privatized,
  reduced,
};

ir::Section read_section(Context& cx, const grammar::Expr& reference, Naming naming);

/// The section that naming `variable` in a `declare` would give.
ir::Section whole_variable(Context& cx, ir::Variable& variable, Location where);

/// The variable of a clause that takes only pointers and arrays, by name. A subarray of one is tolerated.
const grammar::Expr& pointer_name(Context& cx, const Clause& clause, const grammar::Argument& argument);

/// These add to a list what a clause names.
void add_data(Context& cx, const Clause& clause, DataAction action, std::vector<ir::DataItem>& items,
              Naming naming = Naming::data);
void add_privates(Context& cx, const Clause& clause, std::vector<ir::Section>& sections);
/// As `add_privates`, but it takes members and elements too, as OpenACC does.
void add_private_parts(Context& cx, const Clause& clause, std::vector<ir::Section>& sections);
void add_reductions(Context& cx, const Clause& clause, std::vector<ir::Reduction>& reductions);

/// The data of a structured region, where two clauses that name the same, as in `copyin(a) copyout(a)`, make
/// one.
class RegionData {
 public:
  void add(Context& cx, const Clause& clause, DataAction action, Naming naming = Naming::data);

  /// A compute construct copies what it reduces in any case. So a plain `copy` of such a local is left out,
  /// and that stays in a register.
  void note_reductions(const Clauses& clauses);

  std::vector<ir::DataItem> items;

 private:
  [[nodiscard]] bool is_implied(Context& cx, const Clause& clause, const grammar::Argument& argument) const;

  std::set<std::string_view> reduced_;
  NameMap<std::size_t> places_;
};

/// Drops from `privates` what `reductions` names too.
void prefer_reductions(Context& cx, std::vector<ir::Section>& privates,
                       const std::vector<ir::Reduction>& reductions);

/// In the current scope, makes each name in the clause stand for its device address, unless `condition` is
/// zero.
void shadow_by_device_addresses(Context& cx, const Clause& clause, const ir::Expr& condition,
                                bool if_present);

}  // namespace accsh::sema

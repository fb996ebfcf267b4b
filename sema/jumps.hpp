// The labels of one function, and the regions that no jump may enter.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "grammar/syntax.hpp"
#include "sema/emitter.hpp"
#include "sema/scopes.hpp"
#include "support/diagnostic.hpp"

namespace accsh::sema {

class Jumps {
 public:
  /// Numbers a guarded region: a construct, a statement expression, or the scope of a variable-length array.
  /// 0 is the function itself.
  using Region = std::size_t;

  explicit Jumps(Emitter& emitter) : emitter_(emitter) {}

  /// Begins a region inside the current one. It lasts until `region` is restored.
  void guard(Kind kind, Location where, std::string description);

  void emit_label(grammar::Name name);
  void emit_goto(grammar::Name name);

  /// GNU's `&&name` and `goto *address`. An address is a number that no allocation has, and the jump is a
  /// `Switch` over the labels whose addresses the function takes. `failure` names the fault for any other
  /// value.
  ir::Expr address_of(grammar::Name name);
  void emit_computed_goto(const ir::Expr& address, const Site* failure);

  [[nodiscard]] bool has_labels() const { return !labels_.empty(); }

  /// Throws if a jump from `source` to the current region would enter one.
  void check_arrival(Region source, Location where) const { check(source, region, where); }

  /// At the function's end: completes the computed jumps, and reports each `goto` that has no label or enters
  /// a region.
  void check_gotos(Diagnostics& diagnostics);

  Region region = 0;

 private:
  struct Guard {
    Region parent = 0;
    Kind kind = Kind::type;
    Location where;
    std::string description;
  };
  struct Label {
    std::uint32_t number = 0;
    Location where;  ///< No place until it is defined.
    Region region = 0;
  };
  struct Goto {
    grammar::Name label;
    Region region = 0;
  };

  Label& label(std::string_view name);
  void check(Region source, Region target, Location where) const;
  void check(const Goto& jump) const;
  void complete_computed_gotos();

  Emitter& emitter_;
  std::vector<Guard> guards_{1};
  NameMap<Label> labels_;
  std::vector<Goto> gotos_;
  std::map<std::uint32_t, grammar::Name> addressed_;  ///< By their numbers.
  std::map<std::uint32_t, Region> computed_;          ///< By the label that each has for a bad address.
};

}  // namespace accsh::sema

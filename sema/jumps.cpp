#include "sema/jumps.hpp"

#include <set>

#include "ir/build.hpp"
#include "ir/walk.hpp"

namespace accsh::sema {
namespace {

constexpr std::int64_t first_label_address = 0x0D00'0000'0000'0000;

}  // namespace

void Jumps::guard(Kind kind, Location where, std::string description) {
  guards_.push_back({region, kind, where, std::move(description)});
  region = guards_.size() - 1;
}

Jumps::Label& Jumps::label(std::string_view name) {
  const auto [entry, is_new] = labels_.try_emplace(std::string(name));
  if (is_new) entry->second.number = emitter_.new_label();
  return entry->second;
}

void Jumps::emit_label(grammar::Name name) {
  Label& target = label(name.text);
  if (target.where) {
    throw Fault(Kind::type, name.where, "the label '{}' is defined twice", name.text)
        .note(target.where, "it was first defined here");
  }
  target.where = name.where;
  target.region = region;
  emitter_.emit(ir::Label{target.number});
}

void Jumps::emit_goto(grammar::Name name) {
  gotos_.push_back({name, region});
  emitter_.emit(ir::Goto{label(name.text).number});
}

void Jumps::check(Region source, Region target, Location where) const {
  // A region has a higher number than those around it.
  while (source > target) source = guards_[source].parent;
  if (source == target) return;
  const Guard& entered = guards_[target];
  throw Fault(entered.kind, where, "a jump may not enter {}", entered.description)
      .note(entered.where, "it begins here");
}

void Jumps::check(const Goto& jump) const {
  const Label& target = *find_in(labels_, jump.label.text);
  if (target.where) return check(jump.region, target.region, jump.label.where);
  std::vector<std::string_view> known;
  for (const auto& [name, other] : labels_) {
    if (other.where) known.emplace_back(name);
  }
  throw Fault(Kind::undeclared, jump.label.where, "this function has no label '{}'{}", jump.label.text,
              did_you_mean(jump.label.text, known));
}

ir::Expr Jumps::address_of(grammar::Name name) {
  const std::uint32_t number = label(name.text).number;
  addressed_.try_emplace(number, name);
  return ir::integer(Scalar::ptr, first_label_address + number);
}

void Jumps::emit_computed_goto(const ir::Expr& address, const Site* failure) {
  const std::uint32_t bad = emitter_.new_label();
  computed_[bad] = region;
  emitter_.emit(ir::Switch{
      ir::binary(ir::Op::subtract, ir::convert(Scalar::i64, address), ir::i64(first_label_address)),
      {},
      bad});
  emitter_.emit(ir::Label{bad});
  emitter_.emit(ir::Fail{ir::Fail::Reason::bad_call, failure});
}

void Jumps::complete_computed_gotos() {
  std::set<Region> sources;
  for (const auto& [bad, source] : computed_) sources.insert(source);
  std::vector<ir::Switch::Case> cases;
  for (const auto& [number, name] : addressed_) {
    cases.push_back({number, number, number});
    for (const Region source : sources) gotos_.push_back({name, source});
    if (sources.empty()) gotos_.push_back({name, label(name.text).region});
  }
  if (computed_.empty()) return;
  ir::edit(emitter_.body(), [&](ir::Stmt& stmt) {
    if (auto* jump = stmt.as<ir::Switch>(); jump && computed_.contains(jump->otherwise)) jump->cases = cases;
  });
}

void Jumps::check_gotos(Diagnostics& diagnostics) {
  complete_computed_gotos();
  for (const Goto& jump : gotos_) {
    try {
      check(jump);
    } catch (const Fault& fault) {
      diagnostics.add(fault.diagnostic);
    }
  }
}

}  // namespace accsh::sema

#include "sema/sections.hpp"

#include <algorithm>

#include "analysis/terms.hpp"
#include "ir/build.hpp"
#include "sema/calls.hpp"
#include "sema/declarations.hpp"
#include "sema/expressions.hpp"
#include "sema/parts.hpp"
#include "sema/words.hpp"

namespace accsh::sema {
namespace {

using ir::ReductionOp;

/// A reference, split where its first subarray begins.
struct Reference {
  const grammar::Expr* head = nullptr;
  std::vector<const grammar::Expr*> subscripts;  ///< Each a Subarray, or an Index after one.
};

const grammar::Expr* subscripted(const grammar::Expr& expr) {
  if (const auto* subarray = std::get_if<grammar::Subarray>(&expr.node)) return subarray->base;
  const auto* index = std::get_if<grammar::Index>(&expr.node);
  return index ? index->base : nullptr;
}

Reference split(const grammar::Expr& whole) {
  Reference reference{&whole};
  std::size_t kept = 0;
  for (const grammar::Expr* expr = &whole; const grammar::Expr* base = subscripted(*expr); expr = base) {
    reference.subscripts.push_back(expr);
    if (!std::holds_alternative<grammar::Subarray>(expr->node)) continue;
    reference.head = base;
    kept = reference.subscripts.size();
  }
  reference.subscripts.resize(kept);
  std::ranges::reverse(reference.subscripts);
  return reference;
}

ir::Variable* named_variable(const Context& cx, const grammar::Expr& head) {
  if (ir::Variable* variable = root_variable(cx, head)) return variable;
  throw Fault(Kind::directive, grammar::start(head), "'{}' is not a variable, a member or a subarray",
              grammar::spelling(head));
}

/// The length that an array has, or that a parameter was declared with; else null.
ir::Expr extent_of(const Type* type) {
  if (type->declared_array) type = type->declared_array;
  return is_array(type) && is_complete(type) ? length_of(type) : nullptr;
}

/// A flexible array member makes a struct as large as its allocation.
std::uint64_t reach_of_record(const Type* type) {
  const auto& members = type->record->members;
  return members.empty() || is_complete(members.back().type) ? ir::size_of(*type).value_or(0) : UINT64_MAX;
}

/// The size of the outermost struct or union that an lvalue lies in, with no pointer between; else 0.
std::uint64_t enclosing_struct_bytes(Context& cx, const grammar::Expr* lvalue) {
  for (std::uint64_t bytes = 0;;) {
    const auto* member = std::get_if<grammar::Member>(&lvalue->node);
    lvalue = member ? member->base : subscripted(*lvalue);
    if (!lvalue) return bytes;
    const Type* type = lower_unevaluated(cx, *lvalue).type;
    if (member) bytes = reach_of_record(is_record(type) ? type : type->element);
    if (!is_array(type) && !is_record(type)) return bytes;
  }
}

/// Where the pointer is stored that an address was computed from; null if that is in a register.
ir::Expr holder_under(ir::Expr address) {
  while (address->op == ir::Op::offset) address = address->operands[0];
  if (address->op == ir::Op::load) return address->operands[0];
  const bool is_global = address->op == ir::Op::read && address->variable()->storage == ir::Storage::global;
  return is_global ? ir::address(address->variable()) : nullptr;
}

/// Reads one reference into a Section.
class SectionReader {
 public:
  SectionReader(Context& cx, const grammar::Expr& whole, Naming naming)
      : cx_(cx), reference_(split(whole)), head_(lower(cx, *reference_.head)), naming_(naming) {
    section_.site = {grammar::start(whole), grammar::spelling(*reference_.head)};
    section_.variable = named_variable(cx, *reference_.head);
    const auto* name = std::get_if<grammar::Identifier>(&reference_.head->node);
    section_.is_direct = name && !cx.scopes.find(name->name)->is_reference;
    if (head_.bit_field) throw refusal("is a bit-field; name its struct");
    // A const variable is named for its place, even if its value is known.
    if (head_.form == Operand::Form::variable) head_.expr = nullptr;
  }

  ir::Section read() {
    const Type* type = head_.type;
    const bool follows_pointer = names_data() || naming_ == Naming::reduced;
    if (!reference_.subscripts.empty() && !is_whole_allocation()) {
      read_subarray();
    } else if (is_array(type) || (is_pointer(type) && (follows_pointer || !reference_.subscripts.empty()))) {
      read_whole();
    } else {
      read_single();
    }
    return std::move(section_);
  }

  /// As `read`, but a member or an element becomes a subarray of the pointer that stands for it.
  ir::Section read_as_variable() {
    ir::Section section = read();
    if (section.is_direct) return section;
    const bool follows_pointer =
        is_pointer(head_.type) && (section.is_subarray || naming_ == Naming::reduced);
    const ir::Expr address = follows_pointer ? section.base : address_of(cx_, head_, section.site.where);
    section.variable = name_part(cx_, *reference_.head, address, follows_pointer);
    section.base = ir::read(section.variable);
    section.is_direct = section.is_subarray = true;
    return section;
  }

  /// As `read`, for a clause that maps data. The pointer that leads to a member is attached with it.
  void read_into(ir::DataItem& item) {
    item.section = read();
    if (item.section.holder || head_.form != Operand::Form::memory) return;
    item.modifiers.struct_bytes = enclosing_struct_bytes(cx_, reference_.head);
    const ir::Expr holder = item.modifiers.struct_bytes != 0 ? holder_under(head_.expr) : nullptr;
    if (holder) item.section.holder = fixed(holder);
  }

 private:
  /// `p[:]`, for a pointer, says no more than `p`.
  [[nodiscard]] bool is_whole_allocation() const {
    const auto* first = std::get_if<grammar::Subarray>(&reference_.subscripts.front()->node);
    return names_data() && reference_.subscripts.size() == 1 && first && !first->lower && !first->length &&
           is_pointer(head_.type);
  }

  void read_single() {
    const bool stays_in_register = naming_ == Naming::privatized || naming_ == Naming::reduced;
    if (!stays_in_register) {
      section_.base = fixed(address_of(cx_, head_, where()));
    } else if (head_.form != Operand::Form::variable) {
      const ir::Expr address = address_of(cx_, head_, where());
      section_.base = section_.is_direct ? fixed(address) : address;
    }
    add_dimension(ir::i64(0), ir::i64(1), head_.type, false);
  }

  void read_whole() {
    read_base();
    const Type* element = head_.type->element;
    if (const ir::Expr extent = extent_of(head_.type))
      return add_dimension(ir::i64(0), extent, element, false);
    if (!names_data()) throw unknown_length();
    section_.element = innermost(element);
  }

  void read_subarray() {
    section_.is_subarray = true;
    const Type* type = head_.type;
    for (const grammar::Expr* subscript : reference_.subscripts) {
      const bool is_first = section_.dimensions.empty();
      if (!is_array(type) && !is_pointer(type)) {
        throw refusal(fmt::format("has the type {}, so it takes {} subarray", quoted(head_.type),
                                  is_first ? "no" : "no further"));
      }
      if (is_first) read_base();
      const auto [start, length] = bounds_of(*subscript, type);
      add_dimension(start, length, type->element, !is_first && is_pointer(type));
      apply_stride(*subscript);
      type = type->element;
    }
  }

  /// `[start:length:stride]` is as `[start:1][0:length][0:1]` of an array whose rows are `stride` apart.
  void apply_stride(const grammar::Expr& subscript) {
    const auto* subarray = std::get_if<grammar::Subarray>(&subscript.node);
    if (!subarray || !subarray->stride) return;
    const ir::Expr stride = fixed(lower_integer(cx_, *subarray->stride, "the stride of a subarray"));
    if (ir::constant_of(stride) == 1) return;
    if (naming_ != Naming::strided) throw refusal("has a stride, which only 'target update' takes");
    if (ir::constant_of(stride).value_or(1) < 1) throw refusal("must have a positive stride");
    ir::Dimension& plain = section_.dimensions.back();
    const ir::Expr bytes = plain.stride, given = std::exchange(plain.length, ir::i64(1));
    const ir::Expr count =
        subarray->length ? given
                         : analysis::add(ir::i64(1), analysis::divide(analysis::subtract(given, ir::i64(1)),
                                                                      analysis::maximum(stride, ir::i64(1))));
    section_.dimensions.push_back({ir::i64(0), fixed(count), fixed(analysis::multiply(bytes, stride))});
    section_.dimensions.push_back({ir::i64(0), ir::i64(1), bytes});
  }

  [[nodiscard]] bool names_data() const { return naming_ == Naming::data || naming_ == Naming::strided; }

  std::pair<ir::Expr, ir::Expr> bounds_of(const grammar::Expr& subscript, const Type* type) {
    if (const auto* index = std::get_if<grammar::Index>(&subscript.node)) {
      return {lower_integer(cx_, *index->index, "a subscript"), ir::i64(1)};
    }
    const auto& subarray = std::get<grammar::Subarray>(subscript.node);
    const ir::Expr start =
        subarray.lower ? fixed(lower_integer(cx_, *subarray.lower, "the start of a subarray")) : ir::i64(0);
    if (!subarray.length) {
      const ir::Expr extent = extent_of(type);
      if (!extent) throw unknown_length();
      return {start, ir::binary(ir::Op::subtract, extent, start)};
    }
    const ir::Expr length = lower_integer(cx_, *subarray.length, "the length of a subarray");
    if (const auto known = ir::constant_of(length); known && *known < 0)
      throw refusal(fmt::format("is given the length {}", *known));
    return {start, length};
  }

  void read_base() {
    const bool is_data = names_data() || naming_ == Naming::pointer_itself;
    const bool is_held = head_.form == Operand::Form::memory ||
                         (head_.variable && head_.variable->storage == ir::Storage::global);
    if (is_pointer(head_.type) && is_data && is_held)
      section_.holder = fixed(address_of(cx_, head_, where()));
    // A private copy does not use the original, so a kernel must not seem to.
    const ir::Expr base = value_of(cx_, head_, where()).expr;
    section_.base = is_data ? fixed(base) : base;
  }

  void add_dimension(const ir::Expr& start, const ir::Expr& length, const Type* element,
                     bool through_pointer) {
    if (!is_complete(element) && !is_void(element))
      throw refusal(fmt::format("holds {}, whose size is not known", quoted(element)));
    section_.dimensions.push_back({fixed(start), fixed(length), fixed(bytes_of(element)), through_pointer});
    section_.element = innermost(element);
  }

  /// A temporary that was made here for the purpose needs no second one.
  ir::Expr fixed(const ir::Expr& value) {
    if (std::ranges::find(fixed_, value) != fixed_.end()) return value;
    return fixed_.emplace_back(cx_.out().spill(value));
  }

  [[nodiscard]] Location where() const { return section_.site.where; }
  [[nodiscard]] Fault refusal(std::string_view problem) const {
    return {Kind::directive, where(), "'{}' {}", section_.site.name, problem};
  }
  [[nodiscard]] Fault unknown_length() const {
    return refusal(fmt::format("has no known length; give one, as in '{}[0:n]'", section_.site.name));
  }

  Context& cx_;
  Reference reference_;
  Operand head_;
  Naming naming_;
  ir::Section section_;
  std::vector<ir::Expr> fixed_;
};

ReductionOp reduction_op(grammar::Name name) {
  // OpenMP's `-` adds up the partial results, as `+` does.
  constexpr std::array<std::pair<std::string_view, ReductionOp>, 10> operators{{
      {"+", ReductionOp::add},
      {"-", ReductionOp::add},
      {"*", ReductionOp::multiply},
      {"max", ReductionOp::maximum},
      {"min", ReductionOp::minimum},
      {"&", ReductionOp::bit_and},
      {"|", ReductionOp::bit_or},
      {"^", ReductionOp::bit_xor},
      {"&&", ReductionOp::all},
      {"||", ReductionOp::any},
  }};
  const auto* found = std::ranges::find(operators, name.text, [](const auto& entry) { return entry.first; });
  if (found != operators.end()) return found->second;
  throw Fault(Kind::directive, name.where, "'{}' is not a reduction operator{}", name.text,
              did_you_mean(name.text, words_of("max min")))
      .note(
          {},
          "the operators are + * max min & | ^ && ||, and those that 'declare reduction' gives for the type");
}

/// The part of `type` that `op` cannot combine, or null.
const Type* unsuited_part(ReductionOp op, const Type* type) {
  type = innermost(type);
  if (type->is_const) return type;
  if (is_record(type)) {
    for (const ir::Member& member : type->record->members) {
      if (type->record->is_union || member.bit_width || !is_complete(member.type)) return type;
      if (const Type* part = unsuited_part(op, member.type)) return part;
    }
    return nullptr;
  }
  const bool is_bitwise = op >= ReductionOp::bit_and && op <= ReductionOp::bit_xor;
  const bool is_ordered = op == ReductionOp::maximum || op == ReductionOp::minimum;
  return (is_bitwise ? is_integral(type) : is_ordered ? is_real(type) : is_arithmetic(type)) ? nullptr : type;
}

bool moves_data(DataAction action) { return action <= DataAction::create; }

DataAction both(DataAction a, DataAction b) {
  if (a == DataAction::create || a == b) return b;
  return b == DataAction::create ? a : DataAction::copy;
}

}  // namespace

ir::Section read_section(Context& cx, const grammar::Expr& reference, Naming naming) {
  return SectionReader(cx, reference, naming).read();
}

ir::Section whole_variable(Context& cx, ir::Variable& variable, Location where) {
  const Type* type = variable.type;
  const ir::Expr length = cx.out().spill(is_array(type) ? length_of(type) : ir::i64(1));
  const ir::Expr stride = cx.out().spill(bytes_of(is_array(type) ? type->element : type));
  return {.site = {where, variable.name},
          .variable = &variable,
          .base = ir::address(&variable),
          .dimensions = {{ir::i64(0), length, stride}},
          .element = innermost(type)};
}

const grammar::Expr& pointer_name(Context& cx, const Clause& clause, const grammar::Argument& argument) {
  const grammar::Expr& head = *split(*argument.expr).head;
  const Type* type = lower_unevaluated(cx, head).type;
  if (!std::holds_alternative<grammar::Identifier>(head.node) || (!is_pointer(type) && !is_array(type))) {
    throw Fault(Kind::directive, argument.where,
                "'{}' takes the name of a pointer or an array, and '{}' is not one", clause.name,
                grammar::spelling(head));
  }
  return head;
}

void add_data(Context& cx, const Clause& clause, DataAction action, std::vector<ir::DataItem>& items,
              Naming naming) {
  if (clause.arguments.empty())
    throw Fault(Kind::directive, clause.where, "'{}' needs a list of variables here", clause.name);
  const bool attaches = action == DataAction::attach || action == DataAction::detach;
  const auto always = [&](DataAction one_way, std::string_view word) {
    const bool goes_that_way = action == one_way || action == DataAction::copy;
    return goes_that_way && (has_modifier(clause, "always") || has_modifier(clause, word));
  };
  const DataModifiers modifiers{.zero = has_modifier(clause, "zero"),
                                .always_in = always(DataAction::copyin, "alwaysin"),
                                .always_out = always(DataAction::copyout, "alwaysout"),
                                .capture = has_modifier(clause, "capture"),
                                .has_one_counter = clause.name == "map"};
  for (const grammar::Argument& argument : clause.arguments) {
    ir::DataItem item{.action = action, .modifiers = modifiers};
    if (action == DataAction::deviceptr) {
      item.section = read_section(cx, pointer_name(cx, clause, argument), Naming::privatized);
    } else if (attaches) {
      const grammar::Expr& pointer = *split(*argument.expr).head;
      if (const Type* type = lower_unevaluated(cx, pointer).type; !is_pointer(type)) {
        throw Fault(Kind::directive, argument.where, "'{}' takes a pointer, but '{}' has the type {}",
                    clause.name, grammar::spelling(pointer), quoted(type));
      }
      item.section = read_section(cx, pointer, Naming::pointer_itself);
    } else {
      SectionReader(cx, *argument.expr, naming).read_into(item);
    }
    items.push_back(std::move(item));
  }
}

void RegionData::note_reductions(const Clauses& clauses) {
  if (find_clause(clauses, "async") != nullptr || find_clause(clauses, "nowait") != nullptr) return;
  for (const Clause* clause : clauses) {
    if (clause->name != "reduction") continue;
    for (const grammar::Argument& argument : clause->arguments) {
      if (const auto* name = std::get_if<grammar::Identifier>(&argument.expr->node))
        reduced_.insert(name->name);
    }
  }
}

bool RegionData::is_implied(Context& cx, const Clause& clause, const grammar::Argument& argument) const {
  const auto* name = std::get_if<grammar::Identifier>(&argument.expr->node);
  const Symbol* symbol =
      name != nullptr && reduced_.contains(name->name) ? cx.scopes.find(name->name) : nullptr;
  return symbol != nullptr && symbol->variable != nullptr && !symbol->is_reference && is_real(symbol->type) &&
         !symbol->variable->in_memory() && clause.parts.empty() &&
         clause.modifiers.size() == (has_modifier(clause, "tofrom") ? 1 : 0);
}

void RegionData::add(Context& cx, const Clause& given, DataAction action, Naming naming) {
  std::vector<grammar::Argument> arguments;
  std::ranges::remove_copy_if(given.arguments, std::back_inserter(arguments),
                              [&](const grammar::Argument& argument) {
                                return action == DataAction::copy && is_implied(cx, given, argument);
                              });
  if (arguments.empty() && !given.arguments.empty()) return;
  Clause clause = given;
  clause.arguments = arguments;
  std::vector<ir::DataItem> added;
  add_data(cx, clause, action, added, naming);
  for (std::size_t i = 0; i < added.size(); ++i) {
    const grammar::Argument& argument = clause.arguments[i];
    // Bounds are temporaries by now, so sections are compared by how they were written.
    const std::string written = grammar::spelling(*argument.expr);
    const bool can_merge = moves_data(action) && !written.ends_with("...");
    const std::size_t place =
        can_merge ? places_.try_emplace(written, items.size()).first->second : items.size();
    if (place == items.size()) {
      items.push_back(std::move(added[i]));
      continue;
    }
    cx.warn(Kind::directive, argument.where, "'{}' is in two data clauses, which are taken together",
            written);
    items[place].action = both(items[place].action, action);
    items[place].modifiers.add(added[i].modifiers);
  }
}

void add_privates(Context& cx, const Clause& clause, std::vector<ir::Section>& sections) {
  for (const grammar::Argument& argument : clause.arguments) {
    const ir::Section& section = sections.emplace_back(read_section(cx, *argument.expr, Naming::privatized));
    if (!section.is_direct) {
      throw Fault(Kind::directive, argument.where, "'{}' takes a variable or a subarray of one, not '{}'",
                  clause.name, section.site.name);
    }
  }
}

void add_private_parts(Context& cx, const Clause& clause, std::vector<ir::Section>& sections) {
  for (const grammar::Argument& argument : clause.arguments)
    sections.push_back(SectionReader(cx, *argument.expr, Naming::privatized).read_as_variable());
}

void add_reductions(Context& cx, const Clause& clause, std::vector<ir::Reduction>& reductions) {
  const ReductionOp op = reduction_op(clause.op);
  for (const grammar::Argument& argument : clause.arguments) {
    ir::Section section = SectionReader(cx, *argument.expr, Naming::reduced).read_as_variable();
    if (const Type* part = unsuited_part(op, section.element)) {
      throw Fault(Kind::type, argument.where, "a '{}' reduction cannot combine the {} in '{}'",
                  clause.op.text, quoted(part), section.site.name);
    }
    reductions.push_back({op, std::move(section)});
  }
}

void prefer_reductions(Context& cx, std::vector<ir::Section>& privates,
                       const std::vector<ir::Reduction>& reductions) {
  std::erase_if(privates, [&](const ir::Section& section) {
    const bool is_reduced = std::ranges::any_of(
        reductions, [&](const ir::Reduction& each) { return each.section.site.name == section.site.name; });
    if (is_reduced)
      cx.warn(Kind::directive, section.site.where, "'{}' is in a reduction too, which makes it private",
              section.site.name);
    return is_reduced;
  });
}

void shadow_by_device_addresses(Context& cx, const Clause& clause, const ir::Expr& condition,
                                bool if_present) {
  for (const grammar::Argument& argument : clause.arguments) {
    const grammar::Expr& head = *split(*argument.expr).head;
    const Operand object = lower(cx, head);
    const auto* identifier = std::get_if<grammar::Identifier>(&head.node);
    const bool is_single =
        clause.name == "use_device_addr" && identifier && !is_pointer(object.type) && !is_array(object.type);
    const Value host =
        is_single ? Value{object.type, address_of(cx, object, head.where)} : value_of(cx, object, head.where);
    const bool is_part = is_pointer(host.type) && !identifier && root_variable(cx, head);
    const grammar::Expr& name = is_part || is_single ? head : pointer_name(cx, clause, argument);
    const Site site{name.where, grammar::spelling(name)};
    ir::Variable* device = is_part ? name_part(cx, name, cx.out().spill(host.expr), true)
                           : is_single
                               ? declare_reference(cx, {identifier->name, name.where}, host.type, host.expr)
                               : declare_local(cx, {identifier->name, name.where}, host.type);
    ir::Block translated = cx.out().capture([&] {
      cx.out().emit(ir::Assign{device, call_hidden(cx, ir::directive_call::use_device,
                                                   {host.expr, ir::i32(if_present ? 1 : 0)}, site)});
    });
    if (!condition) {
      cx.out().append(std::move(translated));
      continue;
    }
    cx.out().emit(ir::If{condition, std::move(translated), {{ir::Assign{device, host.expr}, name.where}}});
  }
}

}  // namespace accsh::sema

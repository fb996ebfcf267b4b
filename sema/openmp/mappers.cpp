#include "sema/openmp/mappers.hpp"

#include <algorithm>

#include "analysis/terms.hpp"
#include "ir/build.hpp"
#include "sema/declarations.hpp"
#include "sema/declarators.hpp"
#include "sema/expressions.hpp"
#include "sema/openmp/loops.hpp"
#include "sema/openmp/reductions.hpp"
#include "sema/words.hpp"

namespace accsh::sema {
namespace {

using MotionKind = ir::DataDirective::Kind;

constexpr int deepest_mapper = 16;
constexpr std::string_view region_types = "tofrom to from alloc";

DataAction map_action(const Clause& clause, std::string_view allowed) {
  if (clause.name != "map") return clause.name == "to" ? DataAction::update_device : DataAction::update_self;
  std::string_view type = words_of(allowed).front();
  for (const grammar::Name& modifier : clause.modifiers) {
    if (has_word("always close present", modifier.text)) continue;
    if (!has_word(allowed, modifier.text)) {
      throw Fault(Kind::directive, modifier.where, "this directive cannot map '{}'; it takes {}",
                  modifier.text, allowed);
    }
    type = modifier.text;
  }
  if (has_modifier(clause, "present") && !has_modifier(clause, "always") && has_word(allowed, "to"))
    return DataAction::present;
  if (type == "tofrom") return DataAction::copy;
  if (type == "to") return DataAction::copyin;
  if (type == "from") return DataAction::copyout;
  return type == "alloc" ? DataAction::create : DataAction::release;
}

/// What is left of an action if a mapper allows only `limit` (OpenMP 5.2, table 5.1). Nothing of an update is
/// `create`.
DataAction decayed(DataAction action, DataAction limit) {
  if (action == DataAction::present || action == DataAction::release || limit == DataAction::copy ||
      limit == DataAction::present)
    return action;
  if (action == DataAction::copy) return limit;
  const bool goes_in = action == DataAction::copyin || action == DataAction::update_device;
  return limit == (goes_in ? DataAction::copyin : DataAction::copyout) ? action : DataAction::create;
}

std::string mapper_name(std::string_view name, const Type* type) {
  return fmt::format("mapper {} {}", name, key_of(type));
}

/// `named` is the `mapper` modifier, or null for the default mapper, which a type need not have.
const Directive* find_mapper(const Context& cx, const Type* type, const Clause* named) {
  const std::string_view name = named ? only_argument(*named).word : "default";
  const Symbol* symbol = is_record(type) ? cx.scopes.find(mapper_name(name, type)) : nullptr;
  if (!symbol && name == "default") return nullptr;
  if (!symbol)
    throw Fault(Kind::undeclared, named->where, "no mapper '{}' is declared for {}", name, quoted(type));
  const auto index = static_cast<std::size_t>(symbol->constant->integer());
  if (index < cx.unit.mappers.size() && cx.unit.mappers[index]->where == symbol->where)
    return cx.unit.mappers[index];
  throw Fault(Kind::unsupported, cx.out().where,
              "the mapper of {} holds only in the file or entry that declares it; declare it here again",
              quoted(type));
}

bool has_mapped_members(const Context& cx, const Type* type) {
  return is_record(type) && std::ranges::any_of(type->record->members, [&](const ir::Member& member) {
           return find_mapper(cx, innermost(member.type), nullptr) ||
                  has_mapped_members(cx, innermost(member.type));
         });
}

/// The mapper's clause that names its variable whole, or null.
const Clause* clause_for_whole(const Directive& mapper) {
  const auto is_whole = [&](const grammar::Argument& argument) {
    return grammar::spelling(*argument.expr) == mapper.argument->arguments.front().word;
  };
  const auto found = std::ranges::find_if(
      mapper.clauses, [&](const Clause& clause) { return std::ranges::any_of(clause.arguments, is_whole); });
  return found != mapper.clauses.end() ? &*found : nullptr;
}

class Motions {
 public:
  Motions(Context& cx, const ir::DataDirective& model) : cx_(cx), model_(model) {}

  /// An item that is not `is_own` has been moved already, as has a part of a mapper's own struct.
  void emit_item(const Clause& clause, DataAction action, bool is_own, DataModifiers outer = {},
                 int depth = 0) const {
    with_iterators(cx_, clause, [&] {
      std::vector<ir::DataItem> items;
      add_data(cx_, clause, action, items,
               model_.kind == MotionKind::update ? Naming::strided : Naming::data);
      ir::DataItem& item = items.front();
      item.modifiers.add(outer);
      const bool moves = depth == 0 ? is_own : item.section.holder != nullptr;
      if (moves && model_.kind != MotionKind::exit) emit_directive(item);
      emit_elements(item, find_part(clause, "mapper"), depth);
      if (moves && model_.kind == MotionKind::exit) emit_directive(item);
    });
  }

  void emit_elements(const ir::DataItem& item, const Clause* named, int depth) const {
    const ir::Section& section = item.section;
    const Directive* mapper = find_mapper(cx_, section.element, named);
    if (!mapper && !has_mapped_members(cx_, section.element)) return;
    if (depth >= deepest_mapper)
      throw Fault(Kind::unsupported, section.site.where,
                  "a mapper that leads back to its own type is not supported");
    if (section.dimensions.empty() ||
        std::ranges::any_of(section.dimensions, &ir::Dimension::through_pointer))
      throw Fault(Kind::unsupported, section.site.where,
                  "'{}' has a mapper, so it must be one block; name it as '{}[0:n]'", section.site.name,
                  section.site.name);
    ir::Block all = cx_.out().capture([&] {
      for_each_element(
          section.dimensions, section.base, bytes_of(section.element),
          [&](const ir::Expr& address) { emit_object(section.element, address, mapper, item, depth); });
    });
    cx_.out().emit(ir::If{ir::truth(section.base), std::move(all), {}});
  }

 private:
  void emit_directive(ir::DataItem item) const {
    DataAction& action = item.action;
    if (model_.kind == MotionKind::update && action == DataAction::create) return;
    if (model_.kind == MotionKind::enter && action != DataAction::present)
      action = decayed(action, DataAction::copyin);
    if (model_.kind == MotionKind::exit)
      action = decayed(action, DataAction::copyout) == DataAction::copyout ? DataAction::copyout
                                                                           : DataAction::release;
    auto directive = std::make_shared<ir::DataDirective>(model_);
    directive->data = {std::move(item)};
    cx_.out().emit(ir::Data{std::move(directive)});
  }

  void for_each_element(std::span<const ir::Dimension> dimensions, const ir::Expr& base, const ir::Expr& size,
                        const std::function<void(const ir::Expr&)>& action) const {
    const ir::Dimension& rows = dimensions.front();
    emit_repeated(cx_, rows.length, [&](const ir::Expr& row) {
      const ir::Expr start =
          ir::offset(base, analysis::multiply(analysis::add(rows.start, row), rows.stride));
      if (dimensions.size() > 1) return for_each_element(dimensions.subspan(1), start, size, action);
      emit_repeated(cx_, analysis::divide(rows.stride, analysis::maximum(size, ir::i64(1))),
                    [&](const ir::Expr& k) { action(ir::offset(start, analysis::multiply(k, size))); });
    });
  }

  void emit_object(const Type* type, const ir::Expr& address, const Directive* mapper,
                   const ir::DataItem& item, int depth) const {
    if (!mapper || clause_for_whole(*mapper)) emit_members(type, address, item, depth);
    if (!mapper) return;
    const Scopes::Nested scope(cx_.scopes);
    const std::string_view name = mapper->argument->arguments.front().word;
    declare_reference(cx_, {name, mapper->where}, type, address);
    for (const Clause& clause : mapper->clauses) {
      for (const grammar::Argument& argument : clause.arguments) {
        if (grammar::spelling(*argument.expr) == name) continue;
        emit_item(with_only(clause, argument), decayed(item.action, map_action(clause, region_types)), true,
                  item.modifiers, depth + 1);
      }
    }
  }

  void emit_members(const Type* type, const ir::Expr& address, ir::DataItem item, int depth) const {
    for (const ir::Member& member : type->record->members) {
      if (!is_record(innermost(member.type)) || !is_complete(member.type)) continue;
      item.section.base = ir::offset(address, analysis::bytes(member.offset));
      item.section.dimensions = {{ir::i64(0), ir::i64(1), bytes_of(member.type)}};
      item.section.element = innermost(member.type);
      emit_elements(item, nullptr, depth);
    }
  }

  Context& cx_;
  const ir::DataDirective& model_;
};

}  // namespace

void declare_mapper(Context& cx, const grammar::DirectiveStmt& stmt) {
  const Directive& directive = *stmt.directive;
  const grammar::Argument& variable = directive.argument->arguments.front();
  const Type* type = resolve(cx, *variable.type);
  if (!is_record(type) || !is_complete(type))
    throw Fault(Kind::type, variable.where, "a mapper is for a struct or a union, not for {}", quoted(type));
  cx.out().capture([&] {
    const Scopes::Nested scope(cx.scopes);
    declare_reference(cx, {variable.word, variable.where}, type, analysis::null());
    for (const Clause* clause : checked_clauses(directive, "map")) {
      std::vector<ir::DataItem> items;
      with_iterators(cx, *clause, [&] { add_data(cx, *clause, map_action(*clause, region_types), items); });
    }
  });
  cx.scopes.current().names[mapper_name(directive.argument->op.text, type)] = {
      .type = type, .where = directive.where, .constant = analysis::bytes(cx.unit.mappers.size())};
  cx.unit.mappers.push_back(&directive);
}

void MapClauses::add(const Clause& clause, std::string_view allowed, RegionData& plain) {
  const DataAction action = map_action(clause, allowed);
  const Naming naming = clause.name == "map" ? Naming::data : Naming::strided;
  for (const grammar::Argument& argument : clause.arguments) {
    const Clause one = with_only(clause, argument);
    if (find_part(clause, "iterator")) {
      items_.push_back({one, action});
      continue;
    }
    const std::size_t earlier = plain.items.size();
    plain.add(cx_, one, action, naming);
    if (plain.items.size() == earlier) continue;
    ir::DataItem& item = plain.items.back();
    const Directive* mapper = find_mapper(cx_, item.section.element, find_part(clause, "mapper"));
    if (mapper || has_mapped_members(cx_, item.section.element)) items_.push_back({one, action});
    const Clause* whole = mapper ? clause_for_whole(*mapper) : nullptr;
    if (!whole) continue;
    item.action = decayed(action, map_action(*whole, region_types));
    item.modifiers.always_in |=
        has_modifier(*whole, "always") && decayed(item.action, DataAction::copyin) == DataAction::copyin;
    item.modifiers.always_out |=
        has_modifier(*whole, "always") && decayed(item.action, DataAction::copyout) == DataAction::copyout;
    if (item.action != DataAction::create || has_word(allowed, "alloc")) continue;
    item.action = DataAction::release;
    if (clause.name != "map") plain.items.pop_back();
  }
}

void MapClauses::add_unnamed(ir::Variable& variable, Location where) {
  const Type* element = innermost(variable.type);
  if (is_complete(variable.type) && !variable.declared &&
      (find_mapper(cx_, element, nullptr) || has_mapped_members(cx_, element)))
    unnamed_.push_back({DataAction::copy, whole_variable(cx_, variable, where), {.has_one_counter = true}});
}

void MapClauses::emit(const ir::DataDirective& model) const {
  ir::DataDirective always = model;
  always.condition = nullptr;
  ir::Block code = cx_.out().capture([&] {
    for (const ir::DataItem& item : unnamed_) Motions(cx_, always).emit_elements(item, nullptr, 0);
    for (const Item& item : items_)
      Motions(cx_, always).emit_item(item.clause, item.action, find_part(item.clause, "iterator") != nullptr);
  });
  if (code.empty() || !model.condition) return cx_.out().append(std::move(code));
  cx_.out().emit(ir::If{model.condition, std::move(code), {}});
}

void MapClauses::emit_around(const ir::Expr& condition, Location where,
                             const std::function<void()>& action) const {
  emit({.where = where, .kind = MotionKind::enter, .condition = condition});
  action();
  emit({.where = where, .kind = MotionKind::exit, .condition = condition});
}

}  // namespace accsh::sema

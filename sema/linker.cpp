#include "sema/linker.hpp"

#include <algorithm>

#include "ir/build.hpp"
#include "sema/intrinsics.hpp"
#include "sema/redefinition.hpp"
#include "support/variadic.hpp"

namespace accsh::sema {
namespace {

using SymbolKind = Symbol::Kind;

/// The builtins that directives become trust their arguments, so no script may name them.
constexpr std::string_view private_prefix = "__accsh_";

const Definition* definition_of(const Context& cx, const Symbol& symbol) {
  return find_in(cx.tables.definitions, symbol.entity());
}

const Type* type_of(Context& cx, const ir::Builtin& builtin) {
  std::vector<const Type*> parameters;
  parameters.reserve(builtin.signature.parameters.size());
  for (const Scalar scalar : builtin.signature.parameters) parameters.push_back(cx.types.of(scalar));
  return cx.types.function(cx.types.of(builtin.signature.result), std::move(parameters), builtin.is_variadic);
}

bool declares_function(const grammar::Declarator& declarator) {
  return !declarator.derivations.empty() &&
         std::holds_alternative<grammar::FunctionReturning>(declarator.derivations.back().node);
}

void note_definitions(Context& cx, const grammar::Declaration& declaration) {
  const grammar::Storage storage = declaration.specifiers->storage;
  if (storage == grammar::Storage::static_ || storage == grammar::Storage::typedef_) return;
  for (const grammar::InitDeclarator& each : declaration.declarators) {
    if (!declares_function(each.declarator) && (storage != grammar::Storage::extern_ || each.initializer)) {
      cx.pending.promised.emplace(each.declarator.name.text, SymbolKind::variable);
    }
  }
}

bool program_defines(const Context& cx, std::string_view name, SymbolKind kind) {
  if (const SymbolKind* promised = find_in(cx.pending.promised, name)) return *promised == kind;
  const Symbol* external = find_in(cx.tables.externals, name);
  return external && external->kind == kind && definition_of(cx, *external);
}

/// What the library offers for a declaration that the program does not define.
std::optional<Symbol> from_library(Context& cx, std::string_view name, const Symbol& declared) {
  if (declared.kind == SymbolKind::variable) {
    const Symbol* variable = find_in(cx.scopes.library().names, name);
    return variable && variable->variable ? std::optional(*variable) : std::nullopt;
  }
  std::optional<Symbol> function =
      name.starts_with(private_prefix) ? std::nullopt : library_function(cx, name);
  if (function) {
    // Old programs have their own idea of the result, as in `char *malloc();`, and rely on it.
    const Type* own = function->type;
    const Type* result = declared.type->element;
    const bool converts = is_scalar(result) && is_scalar(own->element) &&
                          is_integral(result) == is_integral(own->element) &&
                          is_pointer(result) == is_pointer(own->element);
    if (converts) function->type = cx.types.function(result, own->parameters, own->is_variadic);
  }
  return function;
}

void share_entity(Symbol& symbol, const Symbol& other) {
  symbol.variable = other.variable;
  symbol.function = other.function;
  symbol.builtin = other.builtin;
  symbol.is_library = other.is_library;
  symbol.constant = other.constant;
}

void make_entity(Context& cx, std::string_view name, Symbol& symbol) {
  share_entity(symbol, {.is_library = cx.scopes.in_library()});
  if (symbol.kind == SymbolKind::function) {
    symbol.function = add_function(cx, {name, symbol.where}, symbol.type);
  } else {
    symbol.variable = cx.program.arena.add(
        ir::Variable{.name = std::string(name), .where = symbol.where, .storage = ir::Storage::global});
    lay_out(*symbol.variable, symbol.type);
  }
}

/// Files have their own struct types, so across them only what the code depends on must agree.
bool agree_across_files(const Symbol& a, const Symbol& b) {
  if (a.kind != b.kind) return false;
  return a.kind == SymbolKind::function || (a.type->scalar == b.type->scalar && !b.variable->is_dynamic);
}

/// Whether what an earlier entry defined can take a definition of the symbol's type, so that older code sees
/// it.
bool can_redefine(const Symbol& symbol) {
  if (symbol.function)
    return compatible(symbol.type, symbol.function->type) &&
           signature_of(symbol.type) == symbol.function->signature;
  const ir::Variable& variable = *symbol.variable;
  return compatible(symbol.type, variable.type) && ir::size_of(*symbol.type) == variable.size &&
         !variable.is_read_only && !variable.is_dynamic;
}

/// Binds one declaration to a function or a global.
class Binding {
 public:
  Binding(Context& cx, grammar::Name name, const Type* type, Linkage linkage)
      : cx_(cx),
        own_name_(name.text),
        name_(linkage.link_name.empty() ? name.text : linkage.link_name),
        linkage_(linkage) {
    symbol_ = {.kind = is_function(type) ? SymbolKind::function : SymbolKind::variable,
               .type = type,
               .where = name.where,
               .has_linkage = true,
               .generation = cx.generation};
  }

  Symbol bind() {
    if (!continue_earlier()) bind_anew();
    if (linkage_.is_definition) define();
    return symbol_;
  }

 private:
  /// Takes up an earlier declaration in the same file, if there is one that still holds.
  bool continue_earlier() {
    const Symbol* here = find_in(cx_.scopes.current().names, own_name_);
    if (here && !here->has_linkage && here->kind != SymbolKind::broken && !cx_.is_stale(here->generation)) {
      throw conflict(*here, "is already declared in this scope");
    }
    const Symbol* earlier = here ? here : find_in(cx_.scopes.file().names, own_name_);
    if (!earlier || !earlier->has_linkage) return false;
    if (name_ != own_name_ && !definition_of(cx_, *earlier)) return false;
    if (earlier->is_library && !cx_.scopes.in_library()) return false;

    const bool matches =
        earlier->kind == symbol_.kind && (earlier->is_implicit || compatible(earlier->type, symbol_.type));
    if (!matches) {
      if (cx_.is_stale(earlier->generation)) return false;
      throw conflict(*earlier, fmt::format("has the type {} here, but {} before", quoted(symbol_.type),
                                           quoted(earlier->type)));
    }
    if (earlier->builtin && linkage_.is_definition) return false;
    share_entity(symbol_, *earlier);
    const bool is_replaced =
        linkage_.is_definition && earlier->generation != cx_.generation && definition_of(cx_, *earlier);
    if (!earlier->is_implicit && !is_replaced) symbol_.type = composite(earlier->type, symbol_.type);
    return true;
  }

  void bind_anew() {
    if (cx_.scopes.in_library()) {
      const bool may_be_builtin = symbol_.kind == SymbolKind::function && !linkage_.is_definition;
      symbol_.builtin = may_be_builtin ? cx_.library.find(name_) : nullptr;
      symbol_.is_library = true;
      if (!symbol_.builtin) make_entity(cx_, name_, symbol_);
    } else if (linkage_.is_internal) {
      make_entity(cx_, name_, symbol_);
    } else if (!bind_to_library()) {
      bind_to_external();
    }
  }

  bool bind_to_library() {
    if (linkage_.is_definition || program_defines(cx_, name_, symbol_.kind)) return false;
    const std::optional<Symbol> offered = from_library(cx_, name_, symbol_);
    if (!offered) return false;
    share_entity(symbol_, *offered);
    symbol_.type = offered->type;
    return true;
  }

  void bind_to_external() {
    const Symbol* external = find_in(cx_.tables.externals, name_);
    if (external && agree_across_files(symbol_, *external)) {
      share_entity(symbol_, *external);
      return;
    }
    if (external && external->generation == cx_.generation) {
      throw Fault(Kind::link, symbol_.where, "'{}' has the type {} here, but {} elsewhere", name_,
                  quoted(symbol_.type), quoted(external->type))
          .note(external->where, "the other declaration is here");
    }
    make_entity(cx_, name_, symbol_);
    cx_.tables.externals[std::string(name_)] = symbol_;
  }

  void define() {
    const Definition* earlier = definition_of(cx_, symbol_);
    if (earlier && earlier->generation != cx_.generation) {
      if (!can_redefine(symbol_)) replace_entity();
    } else if (earlier && !earlier->is_weak && !linkage_.is_weak) {
      throw Fault(earlier->where.file == symbol_.where.file ? Kind::type : Kind::link, symbol_.where,
                  "'{}' is defined twice", name_)
          .note(earlier->where, "it was first defined here");
    } else if (earlier && symbol_.function && linkage_.is_weak) {
      make_entity(cx_, name_, symbol_);  // Each file keeps its own copy of an inline function.
    }
    const bool is_first = !cx_.tables.definitions.contains(symbol_.entity());
    if (is_first || !linkage_.is_weak)
      cx_.tables.definitions[symbol_.entity()] = {symbol_.where, cx_.generation, linkage_.is_weak};
    if (is_first && symbol_.variable) {
      cx_.remember(symbol_.variable);
      symbol_.variable->where = symbol_.where;
      cx_.enrol(symbol_.variable);
    }
  }

  void replace_entity() {
    make_entity(cx_, name_, symbol_);
    if (!linkage_.is_internal) cx_.tables.externals[std::string(name_)] = symbol_;
  }

  [[nodiscard]] Fault conflict(const Symbol& earlier, std::string_view problem) const {
    return Fault(Kind::type, symbol_.where, "'{}' {}", name_, problem)
        .note(earlier.where, "the earlier declaration is here");
  }

  Context& cx_;
  std::string_view own_name_;
  std::string_view name_;  ///< The one that it links by.
  Linkage linkage_;
  Symbol symbol_;
};

const Symbol* look_up_builtin(Context& cx, std::string_view name) {
  const std::string_view plain = name.substr(builtin_prefix.size());
  std::optional<Symbol> symbol = library_function(cx, name);
  if (!symbol && !plain.starts_with(private_prefix)) symbol = library_function(cx, plain);
  return symbol ? &(cx.scopes.library().names[std::string(name)] = *symbol) : nullptr;
}

/// The scopes hold only those names of the library that the program has mentioned.
std::string function_suggestion(const Context& cx, std::string_view name) {
  if (std::string own = cx.scopes.suggestion(name); !own.empty()) return own;
  const std::vector<std::string> names = cx.library.names();
  return did_you_mean(name, std::vector<std::string_view>(names.begin(), names.end()));
}

/// The program's own function or variable serves where only the library has declared the name.
const Symbol* interpose(Context& cx, grammar::Name name, const Symbol& offered) {
  const Type* type = offered.type;
  if (const Symbol* external = find_in(cx.tables.externals, name.text);
      external && external->kind == offered.kind) {
    type = external->type;
  } else if (is_function(type) && !type->is_variadic) {
    type = cx.types.unprototyped(type->element);
  }
  Symbol symbol = Binding(cx, name, type, {}).bind();
  symbol.is_implicit = true;
  return &(cx.scopes.file().names[std::string(name.text)] = symbol);
}

}  // namespace

void for_each_declarator(
    const grammar::Unit& unit,
    const std::function<void(const grammar::Specifiers&, const grammar::Declarator&)>& visit) {
  for (const grammar::Stmt* item : unit.items) {
    if (const auto* function = std::get_if<grammar::FunctionDefinition>(&item->node)) {
      visit(*function->specifiers, *function->declarator);
    } else if (const auto* declaration = std::get_if<grammar::Declaration>(&item->node)) {
      for (const grammar::InitDeclarator& each : declaration->declarators)
        visit(*declaration->specifiers, each.declarator);
    }
  }
}

std::map<std::string_view, grammar::Attributes> function_attributes(const grammar::Unit& unit) {
  std::map<std::string_view, grammar::Attributes> all;
  for_each_declarator(
      unit, [&](const grammar::Specifiers& specifiers, const grammar::Declarator& declarator) {
        for (const grammar::Attributes& more : {specifiers.attributes, declarator.attributes}) {
          if (!more.is_weak && !more.is_constructor && !more.is_destructor) continue;
          grammar::Attributes& sum = all[declarator.name.text];
          sum.is_weak |= more.is_weak;
          sum.is_constructor |= more.is_constructor;
          sum.is_destructor |= more.is_destructor;
        }
      });
  return all;
}

bool is_overridden(const Context& cx, std::string_view name) {
  const Symbol* external = find_in(cx.tables.externals, name);
  const Definition* earlier = external ? definition_of(cx, *external) : nullptr;
  return cx.pending.strong.contains(std::string(name)) || (earlier && earlier->generation == cx.generation);
}

void note_definitions(Context& cx, const grammar::Unit& unit) {
  const auto attributes = function_attributes(unit);
  for (const grammar::Stmt* item : unit.items) {
    if (const auto* declaration = std::get_if<grammar::Declaration>(&item->node))
      note_definitions(cx, *declaration);
    const auto* function = std::get_if<grammar::FunctionDefinition>(&item->node);
    if (function && function->specifiers->storage != grammar::Storage::static_) {
      const std::string_view name = function->declarator->name.text;
      cx.pending.promised.emplace(name, SymbolKind::function);
      if (const auto* said = find_in(attributes, name); !said || !said->is_weak)
        cx.pending.strong.emplace(name);
    }
  }
}

const Symbol* look_up(Context& cx, grammar::Name name) {
  const Symbol* symbol = cx.scopes.find(name.text);
  if (!symbol && name.text.starts_with(builtin_prefix)) symbol = look_up_builtin(cx, name.text);
  if (!symbol || !symbol->has_linkage) return symbol;
  const bool is_only_offered =
      symbol == find_in(cx.scopes.library().names, name.text) && !cx.scopes.in_library();
  if (is_only_offered && program_defines(cx, name.text, symbol->kind)) symbol = interpose(cx, name, *symbol);
  note_premise(cx, *symbol);
  if (cx.pending.is_partial && symbol->is_library && !cx.scopes.in_library())
    cx.pending.library_uses.emplace(name.text);
  if (!symbol->builtin && !definition_of(cx, *symbol)) {
    const std::string& link_name = symbol->function ? symbol->function->name : symbol->variable->name;
    cx.pending.uses.push_back({symbol->entity(), {name.where, link_name}, cx.frame->function});
  }
  return symbol;
}

bool take_as_absent(Context& cx, grammar::Name name, const Symbol& symbol) {
  const grammar::Attributes* attributes = find_in(cx.unit.function_attributes, name.text);
  if (!attributes || !attributes->is_weak || !symbol.function || symbol.is_library ||
      definition_of(cx, symbol) || program_defines(cx, symbol.function->name, symbol.kind) ||
      cx.unit.own_functions.contains(name.text))
    return false;
  cx.pending.uses.pop_back();
  return true;
}

void declare_implicitly(Context& cx, grammar::Name name) {
  if (name.text.starts_with(builtin_prefix)) {
    if (look_up_builtin(cx, name.text)) return;
    throw Fault(Kind::unsupported, name.where, "accsh does not have '{}'", name.text);
  }
  const bool may_exist = cx.pending.is_partial || program_defines(cx, name.text, SymbolKind::function) ||
                         cx.unit.own_functions.contains(name.text) ||
                         (!name.text.starts_with(private_prefix) && cx.library.find(name.text));
  if (!may_exist && cx.natives != nullptr && cx.natives->find(name.text)) {
    throw Fault(Kind::undeclared, name.where,
                "'{}' is in a native library, but is not declared; give its prototype, or include its header",
                name.text);
  }
  if (!may_exist) {
    throw Fault(Kind::undeclared, name.where, "the function '{}' is not declared or defined{}", name.text,
                function_suggestion(cx, name.text));
  }
  // Where the function is known already, its real type serves better than a guess.
  const Symbol* external = find_in(cx.tables.externals, name.text);
  const bool is_known = external && external->function;
  Symbol symbol =
      Binding(cx, name, is_known ? external->type : cx.types.unprototyped(cx.types.int_type()), {}).bind();
  symbol.is_implicit = true;
  if (!symbol.is_library) {
    cx.warn(Kind::undeclared, name.where, "'{}' is called with no declaration; declare it before this call",
            name.text);
  }
  cx.scopes.file().names[std::string(name.text)] = symbol;
}

std::optional<Symbol> library_function(Context& cx, std::string_view name) {
  const Symbol* declared = find_in(cx.scopes.library().names, name);
  if (declared && declared->kind == SymbolKind::function) return *declared;
  const ir::Builtin* builtin = cx.library.find(name);
  if (!builtin) return std::nullopt;
  return Symbol{.kind = SymbolKind::function,
                .type = type_of(cx, *builtin),
                .builtin = builtin,
                .has_linkage = true,
                .is_library = true};
}

Symbol declare_linked(Context& cx, grammar::Name name, const Type* type, Linkage linkage) {
  return cx.scopes.current().names[std::string(name.text)] = Binding(cx, name, type, linkage).bind();
}

ir::Variable* add_global(Context& cx, grammar::Name name, const Type* type) {
  ir::Variable* variable = cx.program.arena.add(
      ir::Variable{.name = std::string(name.text), .where = name.where, .storage = ir::Storage::global});
  lay_out(*variable, type);
  return cx.enrol(variable);
}

ir::Function* add_function(Context& cx, grammar::Name name, const Type* type) {
  return cx.enrol(cx.program.arena.add(ir::Function{.name = std::string(name.text),
                                                    .where = name.where,
                                                    .type = type,
                                                    .signature = signature_of(type),
                                                    .is_library = cx.scopes.in_library()}));
}

ir::Function* wrapper_of(Context& cx, const ir::Builtin& builtin, Location where) {
  if (ir::Function* const* known = find_in(cx.tables.wrappers, &builtin)) return *known;
  const ir::Builtin* target =
      builtin.is_variadic ? cx.library.find(fmt::format("v{}", builtin.name)) : &builtin;
  const Type* type = type_of(cx, builtin);
  if (!target || target->signature != signature_of(type)) {
    throw Fault(Kind::unsupported, where,
                "'{}' can only be called by its name; wrap it in a function of your own", builtin.name);
  }
  ir::Function* wrapper = add_function(cx, {builtin.name, where}, type);
  wrapper->is_library = true;
  std::vector<ir::Expr> arguments;
  arguments.reserve(wrapper->signature.parameters.size());
  for (const Scalar scalar : wrapper->signature.parameters) {
    arguments.push_back(ir::read(wrapper->parameters.emplace_back(cx.program.arena.temporary(scalar))));
  }
  Emitter out(cx.program.arena);
  out.where = where;
  if (builtin.is_variadic) {
    const ir::Expr list =
        ir::address(out.temporary(cx.types.array_of(cx.types.of(Scalar::ptr), va_list_layout::words)));
    start_va_list(out, list, ir::trusted(Scalar::ptr), std::exchange(arguments.back(), list));
  }
  if (target->kind == ir::Builtin::Kind::math) {
    out.emit(ir::Return{ir::math(target, std::move(arguments))});
  } else {
    const Scalar returns = target->signature.result;
    ir::Variable* result = returns == Scalar::none ? nullptr : out.temporary(returns);
    out.emit(ir::Call{.result = result,
                      .builtin = target,
                      .returns = returns,
                      .arguments = std::move(arguments),
                      .site = cx.site(where, wrapper->name)});
    out.emit(ir::Return{result ? ir::read(result) : nullptr});
  }
  out.finish(*wrapper);
  return cx.tables.wrappers[&builtin] = wrapper;
}

}  // namespace accsh::sema

#include "sema/declarations.hpp"

#include "ir/build.hpp"
#include "sema/conversions.hpp"
#include "sema/declarators.hpp"
#include "sema/expressions.hpp"
#include "sema/flow_warnings.hpp"
#include "sema/initializers.hpp"
#include "sema/linker.hpp"
#include "sema/local_lists.hpp"
#include "sema/openmp/directives.hpp"
#include "sema/openmp/variants.hpp"
#include "sema/routines.hpp"
#include "sema/statements.hpp"

namespace accsh::sema {
namespace {

using grammar::Storage;

/// One declarator, with the type that it came to.
struct Declared {
  const grammar::Specifiers& specifiers;
  const grammar::Initializer* initializer;
  grammar::Name name;
  const Type* type;
  std::uint32_t alignment;
  std::string_view link_name;
};

void warn_of_implicit_int(Context& cx, const grammar::Specifiers& specifiers, grammar::Name name) {
  const auto* basic = std::get_if<grammar::BasicSpecifier>(&specifiers.type);
  if (basic && basic->is_implicit)
    cx.warn(Kind::type, name.where, "'{}' is given no type, so it is taken for 'int'", name.text);
}

const Type* inferred_type(Context& cx, const grammar::Specifiers& specifiers,
                          const grammar::InitDeclarator& declared) {
  if (!declared.initializer || !declared.initializer->expr || !declared.declarator.derivations.empty()) {
    return resolve(cx, specifiers);
  }
  const Type* type = lower_unevaluated(cx, *declared.initializer->expr).type;
  if (is_array(type) || is_function(type)) type = cx.types.pointer_to(is_array(type) ? type->element : type);
  grammar::Qualifiers qualifiers = specifiers.qualifiers;
  qualifiers.is_const |= specifiers.is_constexpr;
  return cx.types.qualified(cx.types.unqualified(type), qualifiers);
}

void require_size(const ir::Variable& variable) {
  if (is_complete(variable.type)) return;
  throw Fault(Kind::type, variable.where, "'{}' has the type {}, whose size is not known", variable.name,
              quoted(variable.type));
}

/// What follows once the variable of a definition is made and its name is in scope.
void finish_definition(Context& cx, const Declared& declared, ir::Variable& variable) {
  variable.align = std::max(variable.align, declared.alignment);
  if (variable.storage == ir::Storage::global) {
    variable.is_read_only = innermost(variable.type)->is_const;
    if (variable.is_dynamic) cx.out().emit(ir::Declare{&variable, bytes_of(variable.type)});
  }
  if (!declared.initializer) return;
  const ir::Expr constant = initialize(cx, variable, *declared.initializer);
  Symbol& symbol = cx.scopes.current().names[std::string(declared.name.text)];
  symbol.type = variable.type;
  if (variable.type->is_const && !variable.type->is_volatile) symbol.constant = constant;
  if (declared.specifiers.is_constexpr && is_arithmetic(variable.type) && !constant) {
    throw Fault(Kind::type, declared.initializer->where, "the constexpr '{}' needs a constant value",
                variable.name);
  }
}

void define_unlinked(Context& cx, const Declared& declared) {
  ir::Variable* variable = nullptr;
  if (declared.specifiers.storage == Storage::static_) {
    if (declared.type->size_variable) {
      throw Fault(Kind::type, declared.name.where, "the static array '{}' must have a constant size",
                  declared.name.text);
    }
    variable = add_global(cx, declared.name, declared.type);
    declare(cx, declared.name, {.kind = Symbol::Kind::variable, .type = declared.type, .variable = variable});
  } else {
    variable = declare_local(cx, declared.name, declared.type);
  }
  finish_definition(cx, declared, *variable);
  require_size(*variable);
  if (declared.specifiers.is_thread_local) make_thread_local(cx, *variable, declared.name.where);
}

void declare_global(Context& cx, const Declared& declared) {
  const Storage storage = declared.specifiers.storage;
  if (declared.initializer && !cx.scopes.at_file_scope()) {
    throw Fault(Kind::type, declared.name.where, "'{}' is extern, so it cannot be initialised in a block",
                declared.name.text);
  }
  const Linkage linkage{.is_internal = storage == Storage::static_,
                        .is_definition = storage != Storage::extern_ || declared.initializer,
                        .is_weak = !declared.initializer && !declared.type->size_variable,
                        .link_name = declared.link_name};
  const Symbol symbol = declare_linked(cx, declared.name, declared.type, linkage);
  if (declared.specifiers.is_thread_local) make_thread_local(cx, *symbol.variable, declared.name.where);
  if (!linkage.is_definition) return;

  // Of several tentative definitions the largest counts, and none of them unsettles a real one.
  ir::Variable& variable = *symbol.variable;
  if (!linkage.is_weak || ir::size_of(*symbol.type).value_or(0) >= variable.size)
    lay_out(variable, symbol.type);
  finish_definition(cx, declared, variable);
  if (!is_complete(variable.type)) cx.unit.incomplete.push_back(&variable);
  if (variable.is_thread_local) make_thread_local(cx, variable, declared.name.where);
  apply_declare_target(cx, variable);
}

void declare_typedef(Context& cx, const Declared& declared) {
  const Type* type = declared.type;
  if (declared.alignment != 0) {
    Type aligned = *type;
    aligned.alignment = declared.alignment;
    type = cx.types.add(std::move(aligned));
  }
  declare(cx, declared.name, {.kind = Symbol::Kind::type_name, .type = type});
}

void lower_declarator(Context& cx, const Declared& declared) {
  const Storage storage = declared.specifiers.storage;
  if (declared.initializer && (storage == Storage::typedef_ || is_function(declared.type))) {
    throw Fault(Kind::type, declared.name.where, "'{}' is not a variable, so it cannot be initialised",
                declared.name.text);
  }
  if (is_variably_modified(declared.type) && !cx.scopes.at_file_scope()) {
    cx.frame->jumps.guard(
        Kind::type, declared.name.where,
        fmt::format("the scope of '{}', whose type has a run-time size", declared.name.text));
  }
  if (storage == Storage::typedef_) {
    declare_typedef(cx, declared);
  } else if (is_function(declared.type)) {
    apply_routine(
        cx, declare_linked(cx, declared.name, declared.type,
                           {.is_internal = storage == Storage::static_, .link_name = declared.link_name}));
  } else if (cx.scopes.at_file_scope() || storage == Storage::extern_) {
    declare_global(cx, declared);
  } else {
    define_unlinked(cx, declared);
  }
}

/// Keeps the uses of a name from being reported after its declaration was.
void mark_broken(Context& cx, grammar::Name name) {
  Symbol& symbol = cx.scopes.current().names[std::string(name.text)];
  if (symbol.variable && !is_complete(symbol.type)) symbol = {};
}

ir::Variable* hidden_parameter(Context& cx, ir::Function& function, Scalar scalar) {
  return function.parameters.emplace_back(cx.program.arena.temporary(scalar));
}

/// Has a constructor called, and a destructor registered, once the globals have their initial values.
void schedule_around_main(Context& cx, ir::Function& function, const grammar::Attributes& attributes) {
  if (!attributes.is_constructor && !attributes.is_destructor) return;
  if (!function.signature.parameters.empty()) {
    throw Fault(Kind::unsupported, function.where,
                "the constructor or destructor '{}' must take no arguments", function.name);
  }
  const Site* site = cx.site(function.where, function.name);
  cx.pending.assumptions[site] = function.type;
  ir::Block& calls = cx.pending.constructors;
  if (attributes.is_constructor)
    calls.emplace_back(ir::Call{.function = &function, .returns = function.signature.result, .site = site},
                       function.where);
  if (attributes.is_destructor) {
    // Before all that a constructor or `main` registers, so that it runs after them.
    cx.pending.load_time.emplace_back(ir::Call{.builtin = cx.library.find("atexit"),
                                               .returns = Scalar::i32,
                                               .arguments = {ir::function_pointer(&function)},
                                               .site = site},
                                      function.where);
  }
}

/// A struct arrives as a pointer, and an old-style parameter in its promoted type; both are copied to a
/// local.
void receive_parameter(Context& cx, ir::Function& function, ir::Variable& parameter, const Type* passed) {
  require_size(parameter);
  if (is_scalar(passed) && passed->scalar == parameter.scalar) {
    function.parameters.push_back(&parameter);
    return;
  }
  Value argument{passed,
                 ir::read(hidden_parameter(cx, function, is_record(passed) ? Scalar::ptr : passed->scalar))};
  if (is_record(passed)) {
    argument.access = {.site = cx.site(parameter.where, parameter.name), .type = passed};
  } else {
    argument = converted(cx, argument, parameter.type);
  }
  cx.out().emit(ir::Declare{&parameter});
  store(cx, variable_operand(&parameter, parameter.type), argument);
}

void receive_parameters(Context& cx, ir::Function& function, Prototype& prototype) {
  const Type* type = function.type;
  function.parameters.clear();
  if (is_record(type->element)) cx.frame->result_address = hidden_parameter(cx, function, Scalar::ptr);
  for (std::size_t i = 0; i < prototype.parameters.size(); ++i) {
    cx.out().append(std::move(prototype.sizes[i]));
    receive_parameter(cx, function, *prototype.parameters[i], type->parameters[i]);
  }
  if (type->is_variadic) cx.frame->variadic_arguments = hidden_parameter(cx, function, Scalar::ptr);
}

}  // namespace

void lower_declaration(Context& cx, const grammar::Declaration& declaration) {
  if (is_in_unmatched_variant(cx)) return;
  const grammar::Specifiers& specifiers = *declaration.specifiers;
  const bool is_inferred = std::holds_alternative<grammar::InferredType>(specifiers.type);
  const Type* base = nullptr;
  if (!is_inferred) cx.recover([&] { base = resolve(cx, specifiers, declaration.declarators.empty()); });

  for (const grammar::InitDeclarator& each : declaration.declarators) {
    const grammar::Name name = each.declarator.name;
    const bool is_sound = (base || is_inferred) && cx.recover([&] {
      warn_of_implicit_int(cx, specifiers, name);
      attach_variants(cx, each.declarator);
      const Type* type = base ? derive(cx, base, each.declarator) : inferred_type(cx, specifiers, each);
      lower_declarator(cx, {specifiers, each.initializer, name, type,
                            requested_alignment(cx, specifiers, each.declarator), each.declarator.link_name});
    });
    if (!is_sound) mark_broken(cx, name);
  }
}

void define_function(Context& cx, const grammar::FunctionDefinition& definition) {
  const grammar::Specifiers& specifiers = *definition.specifiers;
  if (is_in_unmatched_variant(cx)) return;
  attach_variants(cx, *definition.declarator);
  const grammar::Name name = name_of_definition(cx, definition.declarator->name);
  Frame frame(cx.program.arena);
  const Override inside(cx.frame, &frame);
  frame.name = name.text;
  frame.out.where = name.where;

  Prototype prototype;
  const Type* type = nullptr;
  if (!cx.recover([&] { type = derive(cx, resolve(cx, specifiers), *definition.declarator, &prototype); })) {
    return mark_broken(cx, name);
  }
  warn_of_implicit_int(cx, specifiers, name);
  frame.result = type->element;
  if (!is_void(frame.result) && !is_complete(frame.result)) {
    throw Fault(Kind::type, name.where, "'{}' returns the incomplete type {}", name.text,
                quoted(frame.result));
  }
  const grammar::Attributes* attributes = find_in(cx.unit.function_attributes, name.text);
  if (attributes && attributes->is_weak && is_overridden(cx, name.text))
    return apply_routine(cx, declare_linked(cx, name, type, {}));

  const Symbol symbol =
      declare_linked(cx, name, type,
                     {.is_internal = specifiers.storage == Storage::static_ || !cx.unit.open_variants.empty(),
                      .is_definition = true,
                      .is_weak = specifiers.is_inline});
  ir::Function& function = *symbol.function;
  cx.remember(&function);
  frame.function = &function;
  const bool is_private = specifiers.storage == Storage::static_ && &cx.scopes.file() != &cx.tables.lasting;
  if ((specifiers.is_inline || is_private) && !cx.scopes.in_library())
    cx.pending.optional_functions.insert(&function);
  cx.tables.folded_constants.erase(frame.name);
  // The directive of a definition that is replaced goes with it.
  if (function.is_defined && function.routine && function.routine->where.file == function.where.file &&
      function.where.file != name.where.file) {
    function.routine.reset();
  }
  apply_routine(cx, symbol);
  function.where = name.where;
  function.type = type;
  function.signature = signature_of(type);

  const Scopes::Nested scope(cx.scopes, std::move(prototype.scope));
  receive_parameters(cx, function, prototype);
  lower_items(cx, std::get<grammar::Block>(definition.body->node).items);
  frame.jumps.check_gotos(*cx.diagnostics);
  frame.out.finish(function);
  if (!specifiers.is_inline) warn_of_flow(cx, function);
  if (type->is_variadic) replace_local_lists(function, cx.program.arena);
  cx.pending.defined.push_back(&function);
  if (attributes) schedule_around_main(cx, function, *attributes);
}

void check_assertion(Context& cx, const grammar::StaticAssert& assertion) {
  if (constant_value(cx, *assertion.condition, "a static assertion") != 0) return;
  throw Fault(
      Kind::type, grammar::start(*assertion.condition), "static assertion failed: {}",
      assertion.message.empty() ? grammar::spelling(*assertion.condition) : std::string(assertion.message));
}

ir::Variable* declare_local(Context& cx, grammar::Name name, const Type* type) {
  ir::Variable* variable =
      cx.program.arena.add(ir::Variable{.name = std::string(name.text), .where = name.where});
  lay_out(*variable, type);
  declare(cx, name, {.kind = Symbol::Kind::variable, .type = type, .variable = variable});
  cx.out().emit(ir::Declare{variable, variable->is_dynamic ? bytes_of(type) : nullptr});
  return variable;
}

ir::Variable* declare_reference(Context& cx, grammar::Name name, const Type* type, const ir::Expr& address) {
  ir::Variable* pointer = declare_local(cx, name, cx.types.pointer_to(type));
  cx.out().emit(ir::Assign{pointer, address});
  Symbol& symbol = cx.scopes.current().names[std::string(name.text)];
  symbol.type = type;
  symbol.is_reference = true;
  return pointer;
}

void make_thread_local(Context& cx, ir::Variable& variable, Location where) {
  if (variable.storage != ir::Storage::global || variable.is_dynamic) {
    throw Fault(Kind::type, where, "'{}' can be thread-local only if it is static and has a constant size",
                variable.name);
  }
  if (!variable.is_thread_local && cx.is_old(variable)) {
    throw Fault(Kind::directive, where,
                "'{}' was defined earlier as shared by all threads; make it thread-local together with its "
                "definition",
                variable.name);
  }
  cx.remember(&variable);
  variable.is_thread_local = true;
  if (!cx.program.has(variable)) return;
  cx.pending.load_time.emplace_back(ir::Call{.builtin = cx.library.find(ir::team_call::note_thread_local),
                                             .arguments = {ir::address(&variable)},
                                             .site = cx.site(where, variable.name)},
                                    where);
}

void complete_tentative_definitions(Context& cx) {
  for (ir::Variable* variable : cx.unit.incomplete) {
    const Type* type = variable->type;
    if (is_array(type) && !is_complete(type)) {
      cx.warn(Kind::type, variable->where, "the array '{}' is given no length, so it has one element",
              variable->name);
      type = cx.types.array_of(type->element, 1);
    }
    if (variable->size == 0) lay_out(*variable, type);
    cx.recover([&] { require_size(*variable); });
  }
}

}  // namespace accsh::sema

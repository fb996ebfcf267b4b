#include "sema/declarators.hpp"

#include <bit>

#include "ir/build.hpp"
#include "ir/walk.hpp"
#include "sema/expressions.hpp"
#include "sema/linker.hpp"
#include "sema/tags.hpp"
#include "support/variadic.hpp"

namespace accsh::sema {
namespace {

constexpr std::int64_t strictest_alignment = 1 << 28;

const Type* resolve_basic(Context& cx, const grammar::BasicSpecifier& basic, Location where) {
  const Type* type = cx.types.basic(basic.type);
  if (!basic.is_complex) return type;
  if (!is_float(type->scalar))
    throw Fault(Kind::unsupported, where, "only a floating type can be complex, not {}", quoted(type));
  return cx.types.of(complex_of(type->scalar));
}

const Type* resolve_typedef(Context& cx, grammar::Name name) {
  if (name.text == "__builtin_va_list")
    return cx.types.array_of(cx.types.of(Scalar::ptr), va_list_layout::words);
  const Symbol* symbol = cx.scopes.find(name.text);
  if (symbol && symbol->kind == Symbol::Kind::broken) throw Abandoned();
  if (!symbol || symbol->kind != Symbol::Kind::type_name) {
    throw Fault(Kind::undeclared, name.where, "'{}' is not a type here{}", name.text,
                cx.scopes.suggestion(name.text));
  }
  return symbol->type;
}

const Type* resolve_typeof(Context& cx, const grammar::Typeof& of) {
  const Type* type = of.expr ? lower_unevaluated(cx, *of.expr).type : resolve(cx, *of.type);
  return of.drops_qualifiers ? cx.types.unqualified(type) : type;
}

/// A size that a type refers to lives as long as the type can be named.
ir::Variable* keep_size(Context& cx, ir::Expr value) {
  ir::Variable* variable = cx.scopes.at_file_scope()
                               ? add_global(cx, {{}, cx.out().where}, cx.types.of(Scalar::i64))
                               : cx.out().temporary(Scalar::i64);
  cx.out().emit(ir::Assign{variable, std::move(value)});
  return variable;
}

const Type* fixed_array_of(Context& cx, const Type* element, std::int64_t count, Location where) {
  if (count < 0) throw Fault(Kind::type, where, "an array cannot have the length {}", count);
  if (element->size_variable) {
    ir::Variable* size = keep_size(cx, ir::binary(ir::Op::multiply, bytes_of(element), ir::i64(count)));
    return cx.types.add({.kind = TypeKind::array, .element = element, .count = count, .size_variable = size});
  }
  const std::uint64_t each = ir::size_of(*element).value();
  if (each != 0 && static_cast<std::uint64_t>(count) > largest_object / each) {
    throw Fault(Kind::limit, where, "an array of {} elements of {} bytes is too large", count, each);
  }
  return cx.types.array_of(element, count);
}

const Type* derive_array(Context& cx, const Type* element, const grammar::ArrayOf& array, Location where) {
  if (!is_complete(element))
    throw Fault(Kind::type, where, "an array cannot have elements of the type {}, which has no size",
                quoted(element));
  if (array.is_star) return variable_array_of(cx, element, ir::i64(0));
  if (!array.size) return cx.types.array_of(element, std::nullopt);
  const ir::Expr length = lower_integer(cx, *array.size, "the length of an array");
  const std::optional<std::int64_t> count = ir::constant_of(length);
  return count ? fixed_array_of(cx, element, *count, grammar::start(*array.size))
               : variable_array_of(cx, element, length);
}

/// C11 6.7.6.3: an array or a function is passed as a pointer.
const Type* parameter_type(Context& cx, const grammar::Parameter& parameter) {
  const grammar::Declarator& declarator = parameter.declarator;
  const Type* type = derive(cx, resolve(cx, *parameter.specifiers), declarator);
  if (is_void(type))
    throw Fault(Kind::type, declarator.name.where, "a parameter cannot have the type 'void'");
  if (is_function(type)) return cx.types.pointer_to(type);
  if (!is_array(type)) return type;
  Type pointer = *cx.types.pointer_to(type->element);
  if (is_complete(type)) pointer.declared_array = type;
  const auto* written = declarator.derivations.empty()
                            ? nullptr
                            : std::get_if<grammar::ArrayOf>(&declarator.derivations.back().node);
  return cx.types.qualified(cx.types.add(std::move(pointer)),
                            written ? written->qualifiers : grammar::Qualifiers{});
}

const Type* derive_function(Context& cx, const Type* result, const grammar::FunctionReturning& function,
                            Location where, Prototype& prototype) {
  if (is_array(result) || is_function(result)) {
    throw Fault(Kind::type, where, "a function cannot return {}; return a pointer", quoted(result));
  }
  Type type{.kind = TypeKind::function,
            .element = cx.types.unqualified(result),
            .has_prototype = function.has_prototype,
            .is_variadic = function.is_variadic};
  const Scopes::Nested scope(cx.scopes);
  for (const grammar::Parameter& parameter : function.parameters) {
    const grammar::Name name = parameter.declarator.name;
    const Type* own = nullptr;
    prototype.sizes.push_back(cx.out().capture([&] { own = parameter_type(cx, parameter); }));
    ir::Variable* variable =
        cx.program.arena.add(ir::Variable{.name = std::string(name.text), .where = name.where});
    lay_out(*variable, own);
    prototype.parameters.push_back(variable);
    if (!name.text.empty())
      declare(cx, name, {.kind = Symbol::Kind::variable, .type = own, .variable = variable});
    type.parameters.push_back(
        cx.types.unqualified(function.has_prototype ? own : cx.types.promoted_argument(own)));
  }
  prototype.scope = std::move(cx.scopes.current());
  return cx.types.add(std::move(type));
}

}  // namespace

const Type* resolve(Context& cx, const grammar::Specifiers& specifiers, bool stands_alone) {
  const Type* type = std::visit(
      ir::Overloaded{
          [&](const grammar::BasicSpecifier& basic) { return resolve_basic(cx, basic, specifiers.where); },
          [&](const grammar::TypedefName& name) { return resolve_typedef(cx, name.name); },
          [&](const grammar::RecordSpecifier* record) { return resolve_record(cx, *record, stands_alone); },
          [&](const grammar::EnumSpecifier* enumeration) { return resolve_enum(cx, *enumeration); },
          [&](const grammar::Typeof& of) { return resolve_typeof(cx, of); },
          [&](const grammar::InferredType& /*type*/) -> const Type* {
            throw Fault(Kind::type, specifiers.where, "'auto' needs a plain variable with an initialiser");
          },
      },
      specifiers.type);
  grammar::Qualifiers qualifiers = specifiers.qualifiers;
  qualifiers.is_const |= specifiers.is_constexpr;
  return cx.types.qualified(type, qualifiers);
}

const Type* resolve(Context& cx, const grammar::TypeName& name) {
  return derive(cx, resolve(cx, *name.specifiers), name.declarator);
}

const Type* derive(Context& cx, const Type* base, const grammar::Declarator& declarator,
                   Prototype* prototype) {
  const Type* type = base;
  for (const grammar::Derivation& step : declarator.derivations) {
    if (const auto* pointer = std::get_if<grammar::PointerTo>(&step.node)) {
      type = cx.types.qualified(cx.types.pointer_to(type), pointer->qualifiers);
    } else if (const auto* array = std::get_if<grammar::ArrayOf>(&step.node)) {
      type = derive_array(cx, type, *array, step.where);
    } else {
      Prototype parameters;
      type =
          derive_function(cx, type, std::get<grammar::FunctionReturning>(step.node), step.where, parameters);
      if (prototype) *prototype = std::move(parameters);
    }
    if (type->depth > deepest_type)
      throw Fault(Kind::limit, step.where, "this type is more than {} levels deep", deepest_type);
  }
  return type;
}

const Type* variable_array_of(Context& cx, const Type* element, const ir::Expr& length) {
  ir::Variable* count = keep_size(cx, length);
  ir::Variable* size = keep_size(cx, ir::binary(ir::Op::multiply, ir::read(count), bytes_of(element)));
  return cx.types.add(
      {.kind = TypeKind::array, .element = element, .size_variable = size, .count_variable = count});
}

std::uint32_t requested_alignment(Context& cx, const grammar::Attributes& attributes) {
  std::uint32_t strictest = 0;
  for (const grammar::Alignment& request : attributes.alignments) {
    const std::int64_t bytes = request.bytes  ? constant_value(cx, *request.bytes, "an alignment")
                               : request.type ? ir::align_of(*resolve(cx, *request.type))
                                              : largest_alignment;
    if (bytes != 0 && (bytes > strictest_alignment || bytes < 0 ||
                       !std::has_single_bit(static_cast<std::uint64_t>(bytes)))) {
      throw Fault(Kind::type, request.where, "the alignment {} is not a power of two up to {}", bytes,
                  strictest_alignment);
    }
    strictest = std::max(strictest, static_cast<std::uint32_t>(bytes));
  }
  return strictest;
}

std::uint32_t requested_alignment(Context& cx, const grammar::Specifiers& specifiers,
                                  const grammar::Declarator& declarator) {
  return std::max(requested_alignment(cx, specifiers.attributes),
                  requested_alignment(cx, declarator.attributes));
}

Symbol& declare(Context& cx, grammar::Name name, Symbol symbol) {
  const bool is_new = !cx.scopes.current().names.contains(name.text);
  Symbol& earlier = cx.scopes.current().names[std::string(name.text)];
  const bool repeats_typedef = symbol.kind == Symbol::Kind::type_name && earlier.kind == symbol.kind &&
                               compatible(earlier.type, symbol.type);
  if (!is_new && earlier.kind != Symbol::Kind::broken && !repeats_typedef &&
      !cx.is_stale(earlier.generation)) {
    throw Fault(Kind::type, name.where, "'{}' is already declared in this scope", name.text)
        .note(earlier.where, "the earlier declaration is here");
  }
  symbol.where = name.where;
  symbol.generation = cx.generation;
  return earlier = std::move(symbol);
}

}  // namespace accsh::sema

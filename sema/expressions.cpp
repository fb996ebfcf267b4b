#include "sema/expressions.hpp"

#include <algorithm>

#include "ir/build.hpp"
#include "sema/arithmetic.hpp"
#include "sema/calls.hpp"
#include "sema/conversions.hpp"
#include "sema/declarators.hpp"
#include "sema/emulated_numbers.hpp"
#include "sema/initializers.hpp"
#include "sema/intrinsics.hpp"
#include "sema/linker.hpp"
#include "sema/native.hpp"
#include "sema/parts.hpp"
#include "sema/sequencing.hpp"
#include "sema/statements.hpp"

namespace accsh::sema {
namespace {

using grammar::UnaryOp;

/// A pointer forgets that its object is a packed member, and a GPU must be told.
void note_pointer_to(Context& cx, const Operand& object) {
  if (object.form != Operand::Form::memory || !is_complete(object.type)) return;
  if (object.align < ir::align_of(*object.type)) cx.program.has_unaligned_pointers = true;
}

void collect_member_names(const ir::Record& record, std::vector<std::string_view>& names) {
  for (const ir::Member& member : record.members) {
    if (!member.name.empty()) names.emplace_back(member.name);
    if (member.name.empty() && is_record(member.type)) collect_member_names(*member.type->record, names);
  }
}

void require_integer(const Value& value, const grammar::Expr& expr, std::string_view what) {
  if (is_integral(value.type)) return;
  throw Fault(Kind::type, grammar::start(expr), "{} must be an integer, but '{}' has the type {}", what,
              grammar::spelling(expr), quoted(value.type));
}

/// Lowers one node of the syntax tree, as a visitor of its variant.
class ExpressionLowering {
 public:
  ExpressionLowering(Context& cx, const grammar::Expr& expr, Use use) : cx_(cx), expr_(expr), use_(use) {}

  Operand operator()(const grammar::Identifier& identifier) const {
    const std::string_view name = identifier.name;
    const Symbol* symbol = look_up(cx_, {name, expr_.where});
    if (!symbol) return predefined(name);
    switch (symbol->kind) {
      case Symbol::Kind::variable: {
        if (symbol->is_reference) return in_memory(symbol->type, ir::read(symbol->variable), &expr_);
        Operand operand = variable_operand(symbol->variable, symbol->type, &expr_);
        if (symbol->constant) operand.expr = symbol->constant;
        if (symbol->constant && symbol->has_linkage)
          cx_.tables.folded_constants[cx_.frame->name].insert(symbol->variable);
        return operand;
      }
      case Symbol::Kind::function:
        if (std::optional<Operand> native = native_function(cx_, {name, expr_.where}, *symbol))
          return *native;
        if (take_as_absent(cx_, {name, expr_.where}, *symbol))
          return in_memory(symbol->type, ir::number(Scalar::ptr, 0), nullptr);
        return function_operand(*symbol);
      case Symbol::Kind::enumerator: return rvalue(symbol->type, symbol->constant);
      case Symbol::Kind::type_name: throw Fault(Kind::type, expr_.where, "'{}' is a type, not a value", name);
      default: throw Abandoned();
    }
  }

  Operand operator()(const grammar::IntegerLiteral& literal) const {
    const Type* type = cx_.types.basic(literal.type);
    return rvalue(type, ir::integer(type->scalar, static_cast<std::int64_t>(literal.value)));
  }

  Operand operator()(const grammar::FloatLiteral& literal) const {
    const Type* type = cx_.types.basic(literal.type);
    const ir::Expr value = ir::floating(type->scalar, literal.value);
    if (!literal.is_imaginary) return rvalue(type, value);
    return rvalue(cx_.types.of(complex_of(type->scalar)), ir::complex(ir::number(type->scalar, 0), value));
  }

  Operand operator()(const grammar::StringLiteral& literal) const {
    return string_operand(cx_, literal, &expr_);
  }

  Operand operator()(const grammar::NullPointer& /*literal*/) const {
    return rvalue(cx_.types.of(Scalar::ptr), ir::number(Scalar::ptr, 0));
  }

  Operand operator()(const grammar::Unary& unary) const {
    const grammar::Expr& operand = *unary.operand;
    switch (unary.op) {
      case UnaryOp::address: return address(operand);
      case UnaryOp::dereference: return dereference(operand);
      case UnaryOp::label_address:
        return rvalue(
            cx_.types.of(Scalar::ptr),
            cx_.frame->jumps.address_of({std::get<grammar::Identifier>(operand.node).name, operand.where}));
      case UnaryOp::pre_increment:
      case UnaryOp::pre_decrement:
      case UnaryOp::post_increment:
      case UnaryOp::post_decrement: return lower_increment(cx_, unary, expr_.where, use_);
      case UnaryOp::real: return complex_part(operand, Operand::Part::real);
      case UnaryOp::imag: return complex_part(operand, Operand::Part::imaginary);
      case UnaryOp::size_of: return size(measured(operand));
      case UnaryOp::align_of: return alignment(measured(operand));
      default: return rvalue(apply(cx_, unary.op, lower_value(cx_, operand), expr_.where));
    }
  }

  Operand operator()(const grammar::Binary& binary) const { return lower_binary(cx_, binary, use_); }

  Operand operator()(const grammar::Assign& assign) const {
    return lower_assignment(cx_, assign, expr_.where, use_);
  }

  Operand operator()(const grammar::Conditional& choice) const {
    return lower_conditional(cx_, choice, expr_.where, use_);
  }

  Operand operator()(const grammar::Cast& conversion) const {
    const Type* type = resolve(cx_, *conversion.type);
    if (!is_void(type)) return rvalue(cast(cx_, lower_value(cx_, *conversion.operand), type, expr_.where));
    lower(cx_, *conversion.operand, Use::effect);
    return nothing(cx_);
  }

  Operand operator()(const grammar::Call& call) const { return lower_call(cx_, call, expr_, use_); }

  Operand operator()(const grammar::Index& subscript) const {
    const grammar::Expr* base = subscript.base;
    const Operand array = lower(cx_, *base);
    Value pointer = value_of(cx_, array, base->where);
    Value index = as_index(cx_, lower_value(cx_, *subscript.index));
    if (is_integral(pointer.type) && is_pointer(index.type)) {
      std::swap(pointer, index);
      base = subscript.index;
    }
    if (!is_pointer(pointer.type)) {
      throw Fault(Kind::type, expr_.where,
                  "'{}' has the type {}, and only an array or a pointer takes a subscript",
                  grammar::spelling(*base), quoted(pointer.type));
    }
    require_integer(index, *subscript.index, "a subscript");
    Operand element = in_memory(pointer.type->element, advance(pointer, index, expr_.where).expr, base);
    if (is_array(array.type)) {
      element.align = std::min(element.align, array.align);
      element.is_member = array.is_member;
      element.is_in_union = array.is_in_union;
      // An array of one element may be an old way to write a flexible member.
      const std::uint64_t length = array.type->count.value_or(0);
      const bool is_row = array.is_member || std::holds_alternative<grammar::Index>(base->node);
      if (is_row && length > 1 && length <= UINT32_MAX && !array.is_in_union && !ir::constant_of(index.expr))
        element.row_length = static_cast<std::uint32_t>(length);
      // A row of `a[i][j]` is no allocation of its own, so a fault names `a`.
      if (std::holds_alternative<grammar::Index>(base->node)) element.base = array.base;
    }
    return element;
  }

  Operand operator()(const grammar::Subarray& /*subarray*/) const {
    throw Fault(Kind::directive, expr_.where, "only further subarrays may follow the subarray '{}'",
                grammar::spelling(expr_));
  }

  Operand operator()(const grammar::Member& access) const {
    Operand record = lower(cx_, *access.base);
    const bool points = is_pointer(record.type) || is_array(record.type);
    if (points != access.is_arrow && is_record(points ? record.type->element : record.type)) {
      throw Fault(Kind::type, access.member.where, "'{}' has the type {}; use '{}'",
                  grammar::spelling(*access.base), quoted(record.type), points ? "->" : ".");
    }
    if (points && access.is_arrow) {
      record = in_memory(record.type->element, value_of(cx_, record, expr_.where).expr, access.base);
    }
    for (const ir::Member* member : find_member(record.type, access.member))
      record = member_of(cx_, record, *member);
    return record;
  }

  Operand operator()(const grammar::SizeofType& query) const { return size(resolve(cx_, *query.type)); }
  Operand operator()(const grammar::AlignofType& query) const { return alignment(resolve(cx_, *query.type)); }

  Operand operator()(const grammar::CompoundLiteral& literal) const {
    ir::Variable* object = make_compound_literal(cx_, resolve(cx_, *literal.type), *literal.initializer);
    return variable_operand(object, object->type, &expr_);
  }

  Operand operator()(const grammar::Generic& generic) const {
    const Type* control = lower_unevaluated(cx_, *generic.control).type;
    if (is_array(control) || is_function(control)) {
      control = cx_.types.pointer_to(is_array(control) ? control->element : control);
    }
    control = cx_.types.unqualified(control);
    const grammar::Expr* chosen = nullptr;
    for (const grammar::Association& association : generic.associations) {
      if (association.type ? compatible(resolve(cx_, *association.type), control) : !chosen) {
        chosen = association.value;
      }
    }
    if (!chosen)
      throw Fault(Kind::type, expr_.where, "this '_Generic' has no choice for {}", quoted(control));
    return lower(cx_, *chosen, use_);
  }

  Operand operator()(const grammar::StatementExpr& block) const {
    return lower_statement_expression(cx_, *block.block, use_);
  }

  Operand operator()(const grammar::VaArg& argument) const { return lower_va_arg(cx_, argument); }

  Operand operator()(const grammar::Offsetof& query) const {
    const Type* type = resolve(cx_, *query.type);
    ir::Expr bytes = ir::i64(0);
    for (const grammar::Designator& step : query.path) {
      if (step.index) {
        if (!is_array(type)) throw Fault(Kind::type, step.where, "{} is not an array", quoted(type));
        type = type->element;
        const ir::Expr index = lower_integer(cx_, *step.index, "a subscript");
        bytes = ir::binary(ir::Op::add, bytes, ir::binary(ir::Op::multiply, index, bytes_of(type)));
        continue;
      }
      for (const ir::Member* member : find_member(type, {step.member, step.where})) {
        if (member->bit_width)
          throw Fault(Kind::type, step.where, "the bit-field '{}' has no offset", step.member);
        type = member->type;
        bytes = ir::binary(ir::Op::add, bytes, ir::i64(static_cast<std::int64_t>(member->offset)));
      }
    }
    return as_size(bytes);
  }

  Operand operator()(const grammar::TypesCompatible& query) const {
    const Type* left = cx_.types.unqualified(resolve(cx_, *query.left));
    const Type* right = cx_.types.unqualified(resolve(cx_, *query.right));
    return rvalue(cx_.types.int_type(), ir::i32(compatible(left, right) ? 1 : 0));
  }

 private:
  [[nodiscard]] Operand predefined(std::string_view name) const {
    if (name == "__func__" || name == "__FUNCTION__" || name == "__PRETTY_FUNCTION__") {
      return string_operand(cx_, {cx_.frame->name}, &expr_);
    }
    throw Fault(Kind::undeclared, expr_.where, "'{}' is not declared{}", name, cx_.scopes.suggestion(name));
  }

  [[nodiscard]] Operand address(const grammar::Expr& syntax) const {
    const Operand operand = lower(cx_, syntax);
    if (!operand.is_lvalue || operand.bit_field) {
      throw Fault(Kind::type, expr_.where, "cannot take the address of '{}': it is {}",
                  grammar::spelling(syntax), operand.bit_field ? "a bit-field" : "not an lvalue");
    }
    note_pointer_to(cx_, operand);
    return rvalue(cx_.types.pointer_to(operand.type), address_of(cx_, operand, expr_.where));
  }

  [[nodiscard]] Operand dereference(const grammar::Expr& syntax) const {
    Operand operand = lower(cx_, syntax);
    if (is_function(operand.type)) return operand;
    const Value pointer = value_of(cx_, operand, syntax.where);
    if (!is_pointer(pointer.type)) {
      throw Fault(Kind::type, expr_.where, "'*' needs a pointer, but '{}' has the type {}",
                  grammar::spelling(syntax), quoted(pointer.type));
    }
    return in_memory(pointer.type->element, pointer.expr, &syntax);
  }

  [[nodiscard]] Operand complex_part(const grammar::Expr& syntax, Operand::Part part) const {
    Operand whole = lower(cx_, syntax);
    const Scalar scalar = whole.type->scalar;
    const bool is_first = part == Operand::Part::real;
    if (!is_arithmetic(whole.type))
      throw Fault(Kind::type, expr_.where, "{} is not a number", quoted(whole.type));
    if (!is_complex(scalar)) return is_first ? whole : rvalue(cx_.types.of(scalar), ir::number(scalar, 0));

    const Type* type = cx_.types.qualified_like(cx_.types.of(part_of(scalar)), whole.type);
    if (whole.form == Operand::Form::memory)
      return part_at(whole, type, is_first ? 0 : size_of(type->scalar));
    if (whole.form == Operand::Form::value) {
      return rvalue(type, is_first ? ir::real(whole.expr) : ir::imaginary(whole.expr));
    }
    whole.type = type;
    whole.part = part;
    return whole;
  }

  [[nodiscard]] const Type* measured(const grammar::Expr& syntax) const {
    const Operand operand = lower_unevaluated(cx_, syntax);
    if (operand.bit_field) {
      throw Fault(Kind::type, expr_.where, "the bit-field '{}' has no size in bytes",
                  grammar::spelling(syntax));
    }
    return operand.type;
  }

  [[nodiscard]] Operand size(const Type* type) const {
    if (!is_complete(type) && !is_void(type) && !is_function(type)) {
      throw Fault(Kind::type, expr_.where, "the size of the incomplete type {} is not known", quoted(type));
    }
    return as_size(bytes_of(type));
  }

  [[nodiscard]] Operand alignment(const Type* type) const { return as_size(ir::i64(ir::align_of(*type))); }

  [[nodiscard]] Operand as_size(const ir::Expr& bytes) const {
    return rvalue(cx_.types.size_type(), ir::convert(Scalar::u64, bytes));
  }

  Context& cx_;
  const grammar::Expr& expr_;
  Use use_;
};

}  // namespace

Operand lower(Context& cx, const grammar::Expr& expr, Use use) {
  if (std::optional<Operand> part = find_part(cx, expr)) return *std::move(part);
  Operand operand = std::visit(ExpressionLowering(cx, expr, use), expr.node);
  if (operand.expr) operand.expr = cx.out().shallow(std::move(operand.expr));
  return operand;
}

Value lower_value(Context& cx, const grammar::Expr& expr) {
  const Operand operand = lower(cx, expr);
  if (is_array(operand.type)) note_pointer_to(cx, operand);
  return value_of(cx, operand, expr.where);
}

ir::Expr lower_condition(Context& cx, const grammar::Expr& expr) {
  const Value value = lower_value(cx, expr);
  return is_integral(value.type) ? value.expr : truth_of(cx, value, grammar::start(expr));
}

ir::Expr lower_integer(Context& cx, const grammar::Expr& expr, std::string_view what) {
  const Value value = as_index(cx, lower_value(cx, expr));
  require_integer(value, expr, what);
  return ir::convert(Scalar::i64, value.expr);
}

Value lower_constant(Context& cx, const grammar::Expr& expr, std::string_view what) {
  Value value;
  const ir::Block effects = cx.out().capture([&] { value = lower_value(cx, expr); });
  require_integer(value, expr, what);
  if (!effects.empty() || !is_constant(value.expr)) {
    throw Fault(Kind::type, grammar::start(expr), "{} must be a constant, and '{}' is not", what,
                grammar::spelling(expr));
  }
  return value;
}

std::int64_t constant_value(Context& cx, const grammar::Expr& expr, std::string_view what) {
  return lower_constant(cx, expr, what).expr->integer();
}

Operand lower_unevaluated(Context& cx, const grammar::Expr& expr) {
  const std::size_t uses = cx.pending.uses.size();
  const Override plain(cx.in_static_initializer, false);
  Operand operand;
  ir::Block effects = cx.out().capture([&] { operand = lower(cx, expr); });
  if (is_variably_modified(operand.type)) {
    cx.out().append(std::move(effects));
  } else {
    cx.pending.uses.resize(uses);
  }
  return operand;
}

Operand string_operand(Context& cx, const grammar::StringLiteral& literal, const grammar::Expr* syntax) {
  ir::Variable*& array = cx.tables.literals[{literal.element, std::string(literal.bytes)}];
  if (!array) {
    const Type* element = cx.types.basic(literal.element);
    const Location where = syntax ? syntax->where : cx.out().where;
    array = add_global(cx, {{}, where},
                       cx.types.array_of(element, literal.bytes.size() / size_of(element->scalar) + 1));
    array->is_read_only = true;
    const auto bytes = std::as_bytes(std::span(literal.bytes));
    array->image.assign(bytes.begin(), bytes.end());
  }
  return variable_operand(array, array->type, syntax);
}

std::vector<const ir::Member*> find_member(const Type* type, grammar::Name name) {
  if (!is_record(type) || !type->record->is_complete) {
    throw Fault(Kind::type, name.where, "{} has no member '{}': it is {}", quoted(type), name.text,
                is_record(type) ? "incomplete here" : "not a struct or union");
  }
  std::vector<const ir::Member*> path = path_to_member(*type->record, name.text);
  if (!path.empty()) return path;
  std::vector<std::string_view> known;
  collect_member_names(*type->record, known);
  throw Fault(Kind::undeclared, name.where, "{} has no member '{}'{}", quoted(type), name.text,
              did_you_mean(name.text, known));
}

}  // namespace accsh::sema

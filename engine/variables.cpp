#include "engine/variables.hpp"

#include <algorithm>
#include <cstring>

#include "engine/host_names.hpp"
#include "runtime/faults.hpp"

namespace accsh::engine {
namespace {

using runtime::Pointer;

bool is_real(Scalar type) { return is_integer(type) || is_float(type); }

bool are_numbers(Passage passage, const ir::Variable& variable) {
  return passage.way == Way::value && is_real(scalar_of(*passage.type)) && is_real(variable.scalar);
}

void* bytes_at(Pointer variable) {
  if (runtime::Allocation* object = runtime::allocation_of(variable)) runtime::unwatch(*object);
  return reinterpret_cast<void*>(variable.address);
}

std::vector<std::uint64_t> extents_of(std::string_view name, std::size_t count,
                                      std::span<const std::size_t> given) {
  if (given.empty()) return {count};
  std::string shape;
  std::uint64_t product = 1;
  bool overflows = false;
  for (const std::size_t extent : given) {
    shape += fmt::format("[{}]", extent);
    overflows |=
        __builtin_mul_overflow(product, extent, &product) || extent > runtime::Memory::largest_object;
  }
  if (!overflows && product == count) return {given.begin(), given.end()};
  throw Fault(Kind::usage, {}, "'{}{}' is bound to {} elements; that must be the product of its extents",
              name, shape, count);
}

}  // namespace

const ir::Variable& Variables::find(std::string_view name) const {
  const ir::Variable* variable = session_.compiler().analyzer().find_variable(name);
  if (variable == nullptr) throw undefined(session_, name, false);
  return *variable;
}

Pointer& Variables::cell_of(const ir::Variable& variable) const {
  return session_.runtime().global(variable.index);
}

Fault Variables::mismatch(const ir::Variable& variable, Passage passage, std::string_view action) const {
  return {Kind::type,
          is_hosts(session_, variable) ? Location{} : variable.where,
          "'{}' has the type '{}', and cannot be {} as '{}'",
          variable.name,
          ir::to_string(*variable.type),
          action,
          types_.declaration(passage, "")};
}

void Variables::get(std::string_view name, Passage passage, Receiver value) {
  const ir::Variable& variable = find(name);
  read(variable, cell_of(variable), passage, value);
}

void Variables::read(const ir::Variable& variable, Pointer object, Passage passage, Receiver value) {
  runtime::Value held{};
  if (are_numbers(passage, variable)) {
    const bool is_boolean = passage.type->kind == detail::Type::Kind::boolean;
    if (convert_number(variable.scalar, bytes_at(object), scalar_of(*passage.type), is_boolean, &held))
      return value({&held});
    throw Fault(Kind::type, {}, "the value of '{}' does not fit '{}'; read it as '{}'", variable.name,
                types_.declaration(passage, ""), ir::to_string(*variable.type));
  }
  if (!types_.can_take(passage, *variable.type)) throw mismatch(variable, passage, "read");
  if (passage.way == Way::value) return value({bytes_at(object)});
  held.pointer = variable.scalar == Scalar::ptr
                     ? session_.thread().look_up(*static_cast<runtime::Address*>(bytes_at(object)))
                     : object;
  value(view_of(session_.thread(), border_, {{}, variable.name}, passage, held));
}

void Variables::define(std::string_view name, Passage passage) {
  declare_for_host(session_, name, types_.declaration(passage, std::string(name)) + ";", false);
}

void Variables::set(std::string_view name, Passage passage, View value) {
  const ir::Variable& variable = find(name);
  const Pointer object = cell_of(variable);
  if (is_constant(*variable.type)) throw Fault(Kind::read_only, {}, "'{}' is const, and cannot be set", name);
  if (are_numbers(passage, variable)) {
    const bool is_boolean = variable.type->kind == ir::TypeKind::boolean;
    if (convert_number(scalar_of(*passage.type), value.data, variable.scalar, is_boolean, bytes_at(object)))
      return;
    throw Fault(Kind::type, {}, "the value for '{}' does not fit its type '{}'", name,
                ir::to_string(*variable.type));
  }
  if (!types_.can_give(passage, *variable.type)) throw mismatch(variable, passage, "set");
  if (passage.way == Way::value) {
    std::memmove(bytes_at(object), value.data, passage.type->size);
  } else if (passage.way == Way::handle) {
    *static_cast<runtime::Address*>(bytes_at(object)) = border_.handles.token_for(*passage.type, value);
  } else if (variable.scalar == Scalar::ptr) {
    *static_cast<runtime::Address*>(bytes_at(object)) =
        texts_[std::string(name)].replace(session_.runtime().memory(), value);
  } else {
    std::byte* characters =
        runtime::checked_range(session_.thread(), {{}, variable.name}, object, value.count + 1, true);
    *std::copy_n(static_cast<const std::byte*>(value.data), value.count, characters) = {};
  }
}

void Variables::bind(std::string_view name, Passage passage, View memory,
                     std::span<const std::size_t> extents) {
  Binding binding{.range = range_of(passage, memory), .is_bound = true};
  if (passage.way != Way::reference) binding.extents = extents_of(name, memory.count, extents);
  std::string declarator(name);
  for (std::size_t rank = 0; rank < binding.extents.size(); ++rank) declarator += "[__extent]";
  binding.declaration =
      fmt::format("{}{};", passage.is_const ? "const " : "", types_.declaration(*passage.type, declarator));

  loans_.require_hosts(binding.range);
  declare(name, passage, binding);
  bindings_[std::string(name)] = std::move(binding);
}

void Variables::declare(std::string_view name, Passage passage, const Binding& binding) {
  sema::Analyzer& names = session_.compiler().analyzer();
  const ir::Variable* earlier = names.find_variable(name);
  if (names.find_function(name) != nullptr || (earlier != nullptr && !is_hosts(session_, *earlier))) {
    throw Fault(Kind::link, earlier != nullptr ? earlier->where : Location{},
                "'{}' is defined already; bind the name first, and have scripts use it with no definition",
                name);
  }
  const auto last = bindings_.find(name);
  if (earlier != nullptr && last != bindings_.end() && last->second.declaration == binding.declaration) {
    names.reserve(name, true);
    return;
  }
  // Code that was compiled for another type must not keep the memory.
  if (last != bindings_.end() && last->second.is_bound) unbind(name);
  declare_for_host(session_, name,
                   binding.extents.empty() ? binding.declaration
                                           : fmt::format("static long __extent; {}", binding.declaration),
                   true);

  const ir::Type* element = find(name).type;
  for (std::size_t rank = 0; rank < binding.extents.size(); ++rank) element = element->element;
  if (!types_.matches(*passage.type, *element)) throw mismatch(find(name), passage, "bound");
}

void Variables::unbind(std::string_view name) {
  const auto found = bindings_.find(name);
  if (found == bindings_.end() || !found->second.is_bound)
    throw Fault(Kind::usage, {}, "'{}' is not bound", name);
  const ir::Variable& variable = find(name);
  runtime::Runtime& runtime = session_.runtime();
  if (variable.is_dynamic) {
    point(variable, loans_.revoked());
  } else {
    const std::span value(reinterpret_cast<const std::byte*>(found->second.range.start), variable.size);
    runtime.define_global(variable.index, variable.size, variable.align, nullptr, value,
                          variable.is_read_only);
    session_.back_ends().note_moved_global();
  }
  found->second.is_bound = false;
  session_.compiler().analyzer().reserve(name, false);
  end_unbound_loans();
}

void Variables::settle() {
  require_apart();
  end_unbound_loans();
  for (const auto& [name, binding] : bindings_) {
    if (!binding.is_bound) continue;
    const ir::Variable& variable = find(name);
    point(variable, loans_.lend(binding.range));
    set_extents(variable, binding);
  }
}

void Variables::end_unbound_loans() {
  for (std::size_t index = loans_.count(); index-- > 0;) {
    const auto has_it = [&](const auto& each) {
      return each.second.is_bound && each.second.range == loans_.range(index);
    };
    if (std::ranges::none_of(bindings_, has_it)) loans_.take_back(index);
  }
}

/// The plan takes two variables to be apart, as C does.
void Variables::require_apart() const {
  for (auto one = bindings_.begin(); one != bindings_.end(); ++one) {
    for (auto other = bindings_.begin(); other != one; ++other) {
      if (!one->second.is_bound || !other->second.is_bound ||
          !one->second.range.overlaps(other->second.range))
        continue;
      throw Fault(Kind::usage, {},
                  "'{}' and '{}' are bound to overlapping memory; unbind one, and reach it through the other",
                  other->first, one->first);
    }
  }
}

void Variables::point(const ir::Variable& variable, Pointer memory) {
  Pointer& cell = cell_of(variable);
  if (cell.address == memory.address && cell.bounds == memory.bounds) return;
  runtime::Allocation* previous = runtime::allocation_of(std::exchange(cell, memory));
  if (previous != nullptr && previous->origin == runtime::Origin::global)
    session_.runtime().memory().release(*previous);
  if (!variable.is_dynamic) session_.back_ends().note_moved_global();
}

void Variables::set_extents(const ir::Variable& array, const Binding& binding) {
  const auto store = [&](const ir::Variable* size, std::uint64_t value) {
    *static_cast<std::uint64_t*>(bytes_at(cell_of(*size))) = value;
  };
  std::vector<const ir::Type*> levels{array.type};
  while (levels.size() <= binding.extents.size()) levels.push_back(levels.back()->element);
  std::uint64_t bytes = ir::size_of(*levels.back()).value_or(0);
  for (std::size_t rank = binding.extents.size(); rank-- > 0;) {
    store(levels[rank]->count_variable, binding.extents[rank]);
    store(levels[rank]->size_variable, bytes *= binding.extents[rank]);
  }
}

}  // namespace accsh::engine

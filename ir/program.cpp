#include "ir/program.hpp"

namespace accsh::ir {
namespace {

template <typename T>
T* enrol(T* entity, std::vector<T*>& entities, std::vector<std::uint32_t>& vacant) {
  if (vacant.empty()) {
    entity->index = static_cast<std::uint32_t>(entities.size());
    return entities.emplace_back(entity);
  }
  entity->index = vacant.back();
  vacant.pop_back();
  return entities[entity->index] = entity;
}

}  // namespace

Stmt::Stmt(const Stmt& other) = default;
Stmt::Stmt(Stmt&& other) noexcept = default;
Stmt& Stmt::operator=(const Stmt& other) = default;
Stmt& Stmt::operator=(Stmt&& other) noexcept = default;
Stmt::~Stmt() = default;

template <typename T>
T* Arena::Pool<T>::add(T object) {
  if (spare.empty()) return &objects.emplace_back(std::move(object));
  T* place = spare.back();
  spare.pop_back();
  *place = std::move(object);
  return place;
}

template <typename T>
void Arena::Pool<T>::keep_only(const std::function<bool(const void*)>& is_needed) {
  spare.clear();
  for (T& object : objects) {
    if (!is_needed(&object)) spare.push_back(&(object = {}));
  }
}

Variable* Arena::add(Variable variable) { return variables_.add(std::move(variable)); }
const Site* Arena::add(Site site) { return sites_.add(std::move(site)); }
Function* Arena::add(Function function) { return functions_.add(std::move(function)); }
Type* Arena::add(Type type) { return types_.add(std::move(type)); }
Record* Arena::add(Record record) { return records_.add(std::move(record)); }

Variable* Arena::temporary(Scalar scalar, std::string name) {
  return add(Variable{
      .name = std::move(name), .scalar = scalar, .size = size_of(scalar), .align = align_of(scalar)});
}

std::size_t Arena::size() const {
  return variables_.size() + sites_.size() + functions_.size() + types_.size() + records_.size();
}

void Arena::keep_only(const std::function<bool(const void*)>& is_needed) {
  variables_.keep_only(is_needed);
  sites_.keep_only(is_needed);
  functions_.keep_only(is_needed);
  types_.keep_only(is_needed);
  records_.keep_only(is_needed);
}

bool Program::has(const Function& function) const {
  return function.index < functions.size() && functions[function.index] == &function;
}

bool Program::has(const Variable& global) const {
  return global.index < globals.size() && globals[global.index] == &global;
}

Function* Program::add(Function* function) { return enrol(function, functions, vacant_functions); }
Variable* Program::add(Variable* global) { return enrol(global, globals, vacant_globals); }

void Program::remove(const Function& function) {
  functions[vacant_functions.emplace_back(function.index)] = &no_function;
}

void Program::remove(const Variable& global) {
  globals[vacant_globals.emplace_back(global.index)] = &no_global;
}

}  // namespace accsh::ir

#include "sema/file_statics.hpp"

#include <algorithm>

#include "sema/linker.hpp"

namespace accsh::sema {
namespace {

/// The functions and variables that a unit declares at its top level, and whether each is `static`.
NameMap<bool> top_level_names(const grammar::Unit& unit) {
  NameMap<bool> names;
  for_each_declarator(
      unit, [&](const grammar::Specifiers& specifiers, const grammar::Declarator& declarator) {
        names[std::string(declarator.name.text)] |= specifiers.storage == grammar::Storage::static_;
      });
  return names;
}

}  // namespace

void with_statics_of(Context& cx, const std::string& file, const grammar::Unit& unit,
                     const std::function<void()>& lower) {
  Revisable<NameMap<Symbol>>& visible = cx.tables.lasting.names;
  NameMap<Symbol>& own = cx.tables.statics[file];
  const NameMap<bool> names = top_level_names(unit);
  NameMap<Symbol> hidden;
  for (const auto& [name, is_static] : names) {
    const Symbol* earlier = find_in(visible, name);
    if (earlier && is_static_of_file(cx.tables, name, *earlier)) {
      visible.erase(name);
    } else if (earlier && is_static) {
      hidden[name] = *earlier;
      visible.erase(name);
    }
    if (auto loaded = own.extract(name); loaded && is_static) visible[name] = std::move(loaded.mapped());
  }
  cx.pending.loads_file = true;
  lower();
  for (const auto& [name, is_static] : names) {
    if (const Symbol* symbol = find_in(visible, name); symbol && is_static) own[name] = *symbol;
  }
  for (auto& [name, symbol] : hidden) visible[name] = std::move(symbol);
}

bool is_static_of_file(const Tables& tables, std::string_view name, const Symbol& symbol) {
  return symbol.entity() && std::ranges::any_of(tables.statics, [&](const auto& file) {
           const Symbol* own = find_in(file.second, name);
           return own && own->entity() == symbol.entity();
         });
}

}  // namespace accsh::sema

#include "sema/scopes.hpp"

#include <algorithm>

#include "sema/words.hpp"
#include "support/diagnostic.hpp"

namespace accsh::sema {

Scopes::Nested::Nested(Scopes& scopes, Scope contents) : scopes_(scopes), scope_(std::move(contents)) {
  scopes_.open_.push_back(&scope_);
}

Scopes::Nested::~Nested() { scopes_.open_.pop_back(); }

const Symbol* Scopes::find(std::string_view name, std::size_t scopes) const {
  for (auto scope = open_.rend() - static_cast<std::ptrdiff_t>(scopes); scope != open_.rend(); ++scope) {
    if (const Symbol* symbol = find_in((*scope)->names, name)) return symbol;
  }
  return nullptr;
}

const Tag* Scopes::find_tag(std::string_view name) const {
  for (auto scope = open_.rbegin(); scope != open_.rend(); ++scope) {
    if (const Tag* tag = find_in((*scope)->tags, name)) return tag;
  }
  return nullptr;
}

std::string Scopes::suggestion(std::string_view name) const {
  if (name == "I") return "; for the imaginary unit, include <complex.h>";
  if (has_word("accsh_sort accsh_sort_by_key accsh_prefix_sum accsh_exclusive_sum", name))
    return "; it is a macro, so include <accsh.h>";
  std::vector<std::string_view> known;
  for (auto scope = open_.rbegin(); scope != open_.rend(); ++scope) {
    const auto outer = static_cast<std::ptrdiff_t>(known.size());
    for (const auto& [text, symbol] : (*scope)->names) {
      if (symbol.kind != Symbol::Kind::broken) known.emplace_back(text);
    }
    std::sort(known.begin() + outer, known.end());
  }
  return did_you_mean(name, known);
}

}  // namespace accsh::sema

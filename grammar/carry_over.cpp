#include "grammar/carry_over.hpp"

#include <unordered_map>

namespace accsh::grammar {
namespace {

class Carrier {
 public:
  explicit Carrier(Environment& to) : to_(to) {}

  Symbol& counterpart(const Symbol& symbol) { return to_.symbols.intern(symbol.text, symbol.kind); }

  Macro* counterpart(const Macro* macro) {
    if (macro == nullptr) return nullptr;
    Macro*& copy = macros_[macro];
    if (copy != nullptr) return copy;
    copy = &to_.macros.emplace_back(*macro);
    copy->name = &counterpart(*macro->name);
    for (Token& token : copy->body) token.symbol = &counterpart(*token.symbol);
    return copy;
  }

  void carry(const Symbol& symbol) {
    const auto means_something = [&](Layer layer) {
      return symbol.meaning[layer] != Meaning::undeclared || symbol.macro[layer] != nullptr;
    };
    if (!means_something(Layer::program) && !means_something(Layer::library)) return;
    Symbol& copy = counterpart(symbol);
    copy.was_sought = symbol.was_sought;
    copy.meaning = symbol.meaning;
    for (const Layer layer : {Layer::program, Layer::library})
      copy.macro[layer] = counterpart(symbol.macro[layer]);
  }

 private:
  Environment& to_;
  std::unordered_map<const Macro*, Macro*> macros_;
};

}  // namespace

void forget_directives(Environment& environment, std::uint32_t first_file, std::uint32_t last_file) {
  const auto is_superseded = [&](std::uint32_t file) { return file >= first_file && file <= last_file; };
  for (Symbol& symbol : environment.symbols.all()) {
    const Macro* macro = symbol.macro[Layer::program];
    if (macro == nullptr || !is_superseded(macro->where.file)) continue;
    const SourceFile& source = environment.sources.file(macro->where.file);
    if (!source.is_library && source.name != options_file)
      environment.symbols.set_macro(symbol, Layer::program, nullptr);
  }
  std::erase_if(environment.settings.included_once,
                [&](const auto& entry) { return is_superseded(entry.second); });
}

void carry_over(Environment& from, Environment& to) {
  Carrier carrier(to);
  for (const Symbol& symbol : from.symbols.all()) carrier.carry(symbol);
  to.settings = from.settings;
  to.settings.line_marks.clear();
  to.settings.pushed_macros.clear();
  for (const auto& [name, stack] : from.settings.pushed_macros) {
    for (const Macro* macro : stack)
      to.settings.pushed_macros[&carrier.counterpart(*name)].push_back(carrier.counterpart(macro));
  }
}

}  // namespace accsh::grammar

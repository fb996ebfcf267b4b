#include "grammar/symbols.hpp"

#include <algorithm>

namespace accsh::grammar {
namespace {

struct Spelling {
  std::string_view text;
  TokenKind kind;
};

// clang-format off
constexpr auto other_spellings = std::to_array<Spelling>({
    {"<:", "["_tok}, {":>", "]"_tok}, {"<%", "{"_tok}, {"%>", "}"_tok}, {"%:", "#"_tok}, {"%:%:", "##"_tok},
    {"__const", "const"_tok}, {"__const__", "const"_tok},
    {"__volatile", "volatile"_tok}, {"__volatile__", "volatile"_tok},
    {"__restrict", "restrict"_tok}, {"__restrict__", "restrict"_tok},
    {"__inline", "inline"_tok}, {"__inline__", "inline"_tok},
    {"__signed", "signed"_tok}, {"__signed__", "signed"_tok},
    {"__alignof", "_Alignof"_tok}, {"__alignof__", "_Alignof"_tok},
    {"__typeof", "typeof"_tok}, {"__typeof__", "typeof"_tok}, {"__typeof_unqual__", "typeof_unqual"_tok},
    {"__complex__", "_Complex"_tok}, {"__real", "__real__"_tok}, {"__imag", "__imag__"_tok},
    {"__attribute", "__attribute__"_tok},
    {"__asm", "__asm__"_tok}, {"__thread", "_Thread_local"_tok}, {"_Imaginary", tok::unsupported},
    {"__float128", tok::unsupported}, {"_Float128", tok::unsupported}, {"_BitInt", tok::unsupported},
    {"__label__", tok::unsupported}});

/// Words of C23 and GNU C that a C11 program may use as names.
constexpr auto soft_keywords = std::to_array<Spelling>({
    {"bool", "_Bool"_tok}, {"true", "true"_tok}, {"false", "false"_tok}, {"nullptr", "nullptr"_tok},
    {"alignas", "_Alignas"_tok}, {"alignof", "_Alignof"_tok}, {"static_assert", "_Static_assert"_tok},
    {"constexpr", "constexpr"_tok}, {"typeof", "typeof"_tok}, {"typeof_unqual", "typeof_unqual"_tok},
    {"asm", "__asm__"_tok}, {"thread_local", "_Thread_local"_tok}});
// clang-format on

bool starts_word(char c) { return c == '_' || (c >= 'a' && c <= 'z'); }

}  // namespace

Symbols::Symbols() {
  constexpr std::size_t expected_symbols = 1024;
  table_.reserve(expected_symbols);
  const auto add = [&](std::string_view text, TokenKind kind) {
    intern(text, kind).is_word = starts_word(text.front());
  };
  // First, so that they are identifiers although some are among the fixed spellings.
  for (const auto& [text, kind] : soft_keywords) intern(text).soft_keyword = kind;
  TokenKind fixed = tok::first_fixed;
  for (const std::string_view text : fixed_spellings) add(text, fixed++);
  for (const auto& [text, kind] : other_spellings) add(text, kind);
  intern("__builtin_va_list").meaning[Layer::library] = Meaning::type;
}

Symbol& Symbols::intern(std::string_view text, TokenKind kind) {
  if (text.size() != 1) return find_or_add(text, kind);
  Symbol*& known = single_bytes_[static_cast<unsigned char>(text.front())];
  if (known == nullptr) known = &find_or_add(text, kind);
  return *known;
}

Symbol& Symbols::find_or_add(std::string_view text, TokenKind kind) {
  if (const auto found = table_.find(text); found != table_.end()) return found->second;
  const std::string_view kept = texts_.keep(text);
  return table_.emplace(kept, Symbol{.text = kept, .kind = kind, .is_word = kind == tok::identifier})
      .first->second;
}

void Symbols::note(Symbol& symbol, Layer layer) {
  changes_.push_back({&symbol, layer, symbol.meaning[layer], symbol.macro[layer]});
}

void Symbols::set_macro(Symbol& symbol, Layer layer, Macro* macro) {
  note(symbol, layer);
  symbol.macro[layer] = macro;
}

void Symbols::set_meaning(Symbol& symbol, Layer layer, Meaning meaning) {
  note(symbol, layer);
  symbol.meaning[layer] = meaning;
}

void Symbols::mark_sought(Symbol& symbol) {
  sought_.push_back(&symbol);
  symbol.was_sought = true;
}

void Symbols::commit() {
  changes_.clear();
  sought_.clear();
}

void Symbols::roll_back() {
  for (; !changes_.empty(); changes_.pop_back()) {
    const Change& change = changes_.back();
    change.symbol->meaning[change.layer] = change.meaning;
    change.symbol->macro[change.layer] = change.macro;
  }
  for (; !sought_.empty(); sought_.pop_back()) sought_.back()->was_sought = false;
}

std::vector<std::string_view> Symbols::type_names() const {
  std::vector<std::string_view> names;
  for (const auto& [text, symbol] : table_) {
    if (symbol.meaning[Layer::program] == Meaning::type || symbol.meaning[Layer::library] == Meaning::type) {
      names.push_back(text);
    }
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace accsh::grammar

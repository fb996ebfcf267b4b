// The table of every spelling that a reader has met, with a journal that lets changes be undone.
#pragma once

#include <array>
#include <memory_resource>
#include <ranges>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "grammar/arena.hpp"
#include "grammar/token.hpp"

namespace accsh::grammar {

class Symbols {
 public:
  Symbols();

  /// The symbol for `text`, which is of this `kind` if it is new.
  Symbol& intern(std::string_view text, TokenKind kind = tok::identifier);

  Token token(std::string_view text, TokenKind kind, Location where) {
    Symbol& symbol = intern(text, kind);
    return {.symbol = &symbol, .where = where, .kind = symbol.kind};
  }
  Token end(Location where) { return token("", tok::end, where); }

  // Changes that outlive a reading, and that `roll_back` undoes.
  void set_macro(Symbol& symbol, Layer layer, Macro* macro);
  void set_meaning(Symbol& symbol, Layer layer, Meaning meaning);
  void mark_sought(Symbol& symbol);
  void commit();
  void roll_back();

  [[nodiscard]] auto all() { return std::views::values(table_); }
  [[nodiscard]] std::vector<std::string_view> type_names() const;

 private:
  /// What a symbol stood for before a change.
  struct Change {
    Symbol* symbol;
    Layer layer;
    Meaning meaning;
    Macro* macro;
  };

  void note(Symbol& symbol, Layer layer);
  Symbol& find_or_add(std::string_view text, TokenKind kind);

  Arena texts_;
  std::pmr::monotonic_buffer_resource nodes_;
  std::pmr::unordered_map<std::string_view, Symbol> table_{&nodes_};
  std::array<Symbol*, 256> single_bytes_{};  ///< Most tokens are one byte long, and need no hashing.
  std::vector<Change> changes_;
  std::vector<Symbol*> sought_;
};

}  // namespace accsh::grammar

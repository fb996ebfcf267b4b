#include "grammar/library.hpp"

#include <utility>

#include "grammar/expander.hpp"
#include "grammar/lexer.hpp"
#include "grammar/preprocessor.hpp"
#include "grammar/productions.hpp"

namespace accsh::grammar {
namespace {

std::uint32_t add_source(Environment& environment, const Symbol& name, std::string_view text) {
  return environment.sources.add(fmt::format("<library: {}>", name.text), std::string(text), true);
}

/// Unlike the standard's names, MPI's are known only once its header has been included.
bool lacks_header(Environment& environment, const Symbol& name) {
  return name.text.starts_with("MPI_") &&
         environment.symbols.intern("MPI_VERSION").macro[Layer::program] == nullptr;
}

void declare(Context& context, Symbol& name) {
  if (name.was_sought || lacks_header(context.environment, name)) return;
  Environment& environment = context.environment;
  environment.symbols.mark_sought(name);
  const std::optional<std::string_view> text = environment.library.declaration(name.text);
  if (!text || !environment.settings.library_texts.emplace(*text).second) return;

  Token* tokens = preprocess(context, add_source(environment, name, *text), Layer::library);
  declare_library_names(context, tokens);
  Parser parser(context, Layer::library, tokens);
  const std::vector<const Stmt*> items = translation_unit(parser);
  context.library_items.insert(context.library_items.end(), items.begin(), items.end());
}

Macro* implicit_macro(Environment& environment, Symbol& name) {
  if (std::exchange(name.was_sought_as_macro, true)) return name.implicit_macro;
  const std::optional<std::string_view> text = environment.library.implicit_macro(name.text);
  if (!text) return nullptr;
  const Location where{add_source(environment, name, *text), 1, 1};
  const std::vector<Token> line = tokenize(*text, where, environment.symbols);
  constexpr std::size_t hash_and_define = 2;
  name.implicit_macro =
      &environment.macros.emplace_back(parse_macro(std::span(line).subspan(hash_and_define), where));
  return name.implicit_macro;
}

/// The token after a use of `macro` that starts at `name`; null if the arguments are missing or not closed.
Token* end_of_use(const Macro& macro, const Token& name) {
  if (macro.form == Macro::Form::object) return name.next;
  return name.next->kind == "("_tok ? after_brackets(name.next) : nullptr;
}

/// Makes a macro visible to the library's layer for a while.
class LentMacro {
 public:
  explicit LentMacro(Macro& macro)
      : slot_(macro.name->macro[Layer::library]), earlier_(std::exchange(slot_, &macro)) {}
  LentMacro(const LentMacro&) = delete;
  LentMacro& operator=(const LentMacro&) = delete;
  ~LentMacro() { slot_ = earlier_; }

 private:
  Macro*& slot_;
  Macro* earlier_;
};

/// The program's macros have had their turn, so only this one and the predefined ones apply.
std::vector<Token> replacement(Context& context, Macro& macro, const Token& name, const Token* stop) {
  std::vector<Token> use;
  for (const Token* token = &name; token != stop; token = token->next) use.push_back(*token);
  const LentMacro lent(macro);
  return Expander(context, Layer::library).expand(std::move(use));
}

}  // namespace

void declare_library_names(Context& context, const Token* first, const Token* stop) {
  for (const Token* token = first; token != stop && token->kind != tok::end; token = token->next) {
    const bool starts_tag =
        token->kind == "struct"_tok || token->kind == "union"_tok || token->kind == "enum"_tok;
    if (starts_tag && token->next != stop && token->next->kind == tok::identifier) {
      declare(context,
              context.environment.symbols.intern(fmt::format("{} {}", token->text(), token->next->text())));
      token = token->next;
    } else if (token->kind == tok::identifier || token->kind == "__int128"_tok ||
               token->kind == "_Float16"_tok) {
      declare(context, *token->symbol);  // Those two types bring the functions that their arithmetic calls.
    }
  }
}

bool expand_implicit_macro(Context& context, Token& name) {
  Macro* macro = name.is_painted ? nullptr : implicit_macro(context.environment, *name.symbol);
  Token* stop = macro != nullptr ? end_of_use(*macro, name) : nullptr;
  if (stop == nullptr) return false;

  std::vector<Token> tokens = replacement(context, *macro, name, stop);
  Token* first = stop;
  for (; !tokens.empty(); tokens.pop_back()) {
    tokens.back().next = first;
    first = context.arena.make(tokens.back());
  }
  declare_library_names(context, first, stop);
  // The list has no back links, so the first token takes the place of the name.
  name = *first;
  return true;
}

}  // namespace accsh::grammar

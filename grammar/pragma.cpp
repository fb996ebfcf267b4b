#include "grammar/pragma.hpp"

#include <algorithm>
#include <array>

#include "grammar/includes.hpp"
#include "grammar/lexer.hpp"

namespace accsh::grammar {
namespace {

/// What stands between the parentheses of `name(...)`.
std::span<const Token> operands(std::span<const Token> line) {
  if (line.size() < 3 || line[1].kind != "("_tok || line.back().kind != ")"_tok) {
    throw Fault(Kind::preprocessor, line.front().where, "'#pragma {}' takes its operands in parentheses",
                line.front().text());
  }
  return line.subspan(2, line.size() - 3);
}

/// The text of a string literal, with only `\"` and `\\` undone (C11 6.10.9).
std::string destringize(const Token& literal) {
  const std::string_view quoted = literal.text();
  std::string text;
  for (std::size_t i = quoted.find('"') + 1; i + 1 < quoted.size(); ++i) {
    if (quoted[i] == '\\' && (quoted[i + 1] == '"' || quoted[i + 1] == '\\')) ++i;
    text += quoted[i];
  }
  return text;
}

std::uint8_t pack_alignment(const Token& token) {
  constexpr auto allowed = std::to_array<std::string_view>({"0", "1", "2", "4", "8", "16"});
  if (std::ranges::find(allowed, token.text()) == allowed.end()) {
    throw Fault(Kind::preprocessor, token.where, "'#pragma pack' takes 1, 2, 4, 8, 16, push or pop, not '{}'",
                token.text());
  }
  return static_cast<std::uint8_t>(std::stoi(std::string(token.text())));
}

void pack(Context& context, std::span<const Token> arguments) {
  Settings& settings = context.environment.settings;
  if (arguments.empty()) settings.pack = 0;
  for (const Token& token : arguments) {
    if (token.text() == "push") {
      settings.pushed_packs.push_back(settings.pack);
    } else if (token.text() == "pop" && settings.pushed_packs.empty()) {
      context.diagnostics.warning(Kind::preprocessor, token.where,
                                  "this 'pop' has no '#pragma pack(push)' before it");
    } else if (token.text() == "pop") {
      settings.pack = settings.pushed_packs.back();
      settings.pushed_packs.pop_back();
    } else if (token.kind != ","_tok) {
      settings.pack = pack_alignment(token);
    }
  }
}

void push_or_pop_macro(Environment& environment, std::span<const Token> line) {
  const std::span<const Token> arguments = operands(line);
  const std::vector<Token> name = arguments.size() == 1 && arguments.front().kind == tok::string
                                      ? tokenize(destringize(arguments.front()), {}, environment.symbols)
                                      : std::vector<Token>();
  if (name.size() != 1 || !name.front().is_word()) {
    throw Fault(Kind::preprocessor, line.front().where, "'#pragma {}' takes a macro's name in double quotes",
                line.front().text());
  }
  Symbol& symbol = *name.front().symbol;
  std::vector<Macro*>& pushed = environment.settings.pushed_macros[&symbol];
  if (line.front().text() == "push_macro") {
    pushed.push_back(symbol.macro[Layer::program]);
  } else if (!pushed.empty()) {
    environment.symbols.set_macro(symbol, Layer::program, pushed.back());
    pushed.pop_back();
  }
}

void set_contraction(Settings& settings, std::span<const Token> line) {
  const std::string_view word = line.size() == 3 ? line.back().text() : "";
  if (word != "ON" && word != "OFF" && word != "DEFAULT")
    throw Fault(Kind::preprocessor, line[1].where, "'#pragma STDC FP_CONTRACT' takes ON, OFF or DEFAULT");
  settings.may_contract.back() = word != "OFF";
}

/// Whether a pragma that is not `acc` or `omp` was surely meant to be: `ACC`, `ac parallel`, `parallel loop`.
bool seems_directive(std::span<const Token> line) {
  const auto is_one_of = [&](std::size_t index, std::initializer_list<std::string_view> words) {
    return index < line.size() && std::ranges::count(words, line[index].text()) != 0;
  };
  return is_one_of(0, {"ACC", "OMP", "openacc", "openmp", "kernels"}) ||
         is_one_of(1, {"parallel", "kernels"}) ||
         (is_one_of(0, {"parallel"}) && is_one_of(1, {"loop", "for"}));
}

std::vector<Token> mark_directive(std::vector<Token> line, Symbols& symbols) {
  line.front().kind = tok::directive_begin;
  line.front().is_painted = true;
  Token end = symbols.end(line.back().where);
  end.kind = tok::directive_end;
  if (end.where.expansion == 0) end.where.column += static_cast<std::uint32_t>(line.back().text().size());
  line.push_back(end);
  return line;
}

}  // namespace

std::vector<Token> obey_pragma(Context& context, Expander& expander, std::vector<Token> line) {
  if (line.empty()) return {};
  Environment& environment = context.environment;
  const std::string_view name = line.front().text();
  const Location where = line.front().where;
  if (name == "acc" || name == "omp") {
    const bool is_obeyed =
        name == "acc" ? environment.options.obeys_openacc : environment.options.obeys_openmp;
    if (!is_obeyed && !environment.sources.file(where.file).is_library) return {};
    return mark_directive(std::move(line), environment.symbols);
  }
  if (name == "once") {
    environment.settings.included_once.emplace(normal_path(environment.sources.file(where.file).name),
                                               where.file);
  } else if (name == "pack") {
    const std::span<const Token> arguments = operands(line);
    pack(context, expander.expand({arguments.begin(), arguments.end()}));
  } else if (name == "push_macro" || name == "pop_macro") {
    push_or_pop_macro(environment, line);
  } else if (name == "STDC" && line.size() > 1 && line[1].text() == "FP_CONTRACT") {
    set_contraction(environment.settings, line);
  } else if (seems_directive(line)) {
    context.diagnostics.warning(Kind::directive, where,
                                "'#pragma {}' is skipped; directives start with 'acc' or 'omp'", name);
  }
  return {};
}

void follow_contraction(Settings& settings, Token& token) {
  std::vector<bool>& scopes = settings.may_contract;
  token.may_contract = scopes.back();
  if (token.kind == "{"_tok) scopes.push_back(token.may_contract);
  if (token.kind == "}"_tok && scopes.size() > 1) scopes.pop_back();
}

std::vector<Token> read_pragma_operand(Context& context, Expander& expander, const Token& keyword) {
  const auto take = [&](TokenKind kind) {
    const Token token = expander.next();
    if (token.kind != kind)
      throw Fault(Kind::preprocessor, keyword.where, "'_Pragma' takes one string literal in parentheses");
    return token;
  };
  take("("_tok);
  const Token literal = take(tok::string);
  take(")"_tok);
  return tokenize(destringize(literal), keyword.where, context.environment.symbols);
}

}  // namespace accsh::grammar

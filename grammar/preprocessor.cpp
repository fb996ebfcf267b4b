#include "grammar/preprocessor.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <ranges>

#include "grammar/condition.hpp"
#include "grammar/expander.hpp"
#include "grammar/includes.hpp"
#include "grammar/lexer.hpp"
#include "grammar/limits.hpp"
#include "grammar/pragma.hpp"

namespace accsh::grammar {
namespace {

using Tokens = std::vector<Token>;

constexpr auto directive_names =
    std::to_array<std::string_view>({"define", "undef", "include", "if", "ifdef", "ifndef", "elif", "elifdef",
                                     "elifndef", "else", "endif", "line", "error", "warning", "pragma"});

constexpr auto obeyed_attributes =
    std::to_array<std::string_view>({"packed", "__packed__", "aligned", "__aligned__", "weak", "__weak__",
                                     "constructor", "__constructor__", "destructor", "__destructor__"});

/// Comes before the first of the system's headers, which count on the standard ones to have brought this in.
/// Without `__va_arg_pack` they declare the functions that they would define with it.
constexpr std::string_view system_prelude = R"(#if __has_include(<bits/types.h>)
#include <bits/types.h>
#undef __va_arg_pack
#endif
)";

/// An `#if` whose `#endif` is still to come.
struct Section {
  Location where;
  bool is_skipping = true;
  bool is_settled = false;  ///< No later branch can be chosen.
  bool has_else = false;
};

struct OpenFile {
  Lexer lexer;
  std::vector<Section> sections;
};

class Preprocessor {
 public:
  Preprocessor(Context& context, Layer layer)
      : context_(context),
        environment_(context.environment),
        layer_(layer),
        expander_(context, layer, [this] { return next_of_text(); }),
        search_(context.environment) {}

  Token* run(std::uint32_t file, std::span<const std::string> first_includes) {
    const Location start{file, 1, 1};
    open(file, start);
    for (const std::string& name : std::views::reverse(first_includes))
      open(search_.find_first_include(name, start), start);
    Token head;
    Token* last = &head;
    std::size_t count = 0;
    do {
      last = last->next = context_.arena.make(next());
      last->pack = layer_ == Layer::program ? environment_.settings.pack : 0;
      if (layer_ == Layer::program) follow_contraction(environment_.settings, *last);
      if (++count > limits::tokens) {
        throw Fault(Kind::limit, last->where, "the file comes to more than {} tokens", limits::tokens);
      }
    } while (last->kind != tok::end);
    last->next = last;
    return head.next;
  }

 private:
  /// The next token for the parser.
  Token next() {
    for (;;) {
      try {
        const Token token = expander_.next();
        if (token.symbol != &pragma_operator_) return token;
        expander_.insert(obey_pragma(context_, expander_, read_pragma_operand(context_, expander_, token)));
      } catch (const Fault& fault) {
        if (fault.diagnostic.kind != Kind::preprocessor) throw;
        if (context_.diagnostics.error_count() + 1 >= limits::errors) throw;
        context_.diagnostics.add(fault.diagnostic);
        expander_.abandon();
      }
    }
  }

  /// The next token of the lines that are neither directives nor skipped.
  Token next_of_text() {
    for (;;) {
      if (!pending_.empty()) {
        const Token token = pending_.back();
        pending_.pop_back();
        return token;
      }
      const Token token = files_.back().lexer.next();
      if (token.kind == tok::end) {
        check_end_of_file();
        if (files_.size() == 1) return token;
        files_.pop_back();
      } else if (token.kind == "#"_tok && token.starts_line) {
        obey(files_.back().lexer.rest_of_line());
      } else if (!is_skipping()) {
        return token;
      }
    }
  }

  [[nodiscard]] bool is_skipping() const {
    const std::vector<Section>& sections = files_.back().sections;
    return !sections.empty() && sections.back().is_skipping;
  }

  void open(std::uint32_t file, Location where) {
    const std::string& text = environment_.sources.file(file).text;
    bytes_ += text.size();
    if (files_.size() > limits::include_depth) {
      throw Fault(Kind::limit, where, "includes are nested more than {} deep; does a header include itself?",
                  limits::include_depth);
    }
    if (++includes_ > limits::includes)
      throw Fault(Kind::limit, where, "there are more than {} includes", limits::includes);
    if (bytes_ > limits::source_bytes) {
      throw Fault(Kind::limit, where, "the source text exceeds {} MiB", limits::source_bytes >> 20);
    }
    files_.push_back({Lexer(text, file, environment_.symbols)});
  }

  void check_end_of_file() {
    const OpenFile& file = files_.back();
    const Location comment = file.lexer.open_comment();
    if (!comment && file.sections.empty()) return;
    if (files_.size() == 1) context_.note_end_of_text();
    if (comment) {
      context_.diagnostics.error(Kind::syntax, comment, "this comment lacks its '*/'");
    } else {
      context_.diagnostics.error(Kind::preprocessor, file.sections.back().where,
                                 "this '#if' lacks its '#endif'");
    }
  }

  void obey(Tokens line) {
    if (line.empty()) return;
    const Token keyword = line.front();
    const std::string_view name = keyword.text();
    // The output of another preprocessor has `# 12 "file"` for `#line`.
    if (keyword.kind != tok::number) line.erase(line.begin());

    if (name == "if" || name == "ifdef" || name == "ifndef") {
      files_.back().sections.push_back({.where = keyword.where, .is_settled = is_skipping()});
      start_branch(keyword, std::move(line));
    } else if (name == "elif" || name == "elifdef" || name == "elifndef" || name == "else") {
      start_branch(keyword, std::move(line));
    } else if (name == "endif") {
      innermost_section(keyword);
      files_.back().sections.pop_back();
    } else if (!is_skipping()) {
      obey_unconditional(keyword, std::move(line));
    }
  }

  void obey_unconditional(const Token& keyword, Tokens line) {
    const std::string_view name = keyword.text();
    if (name == "define") {
      define(parse_macro(line, keyword.where));
    } else if (name == "undef") {
      environment_.symbols.set_macro(macro_name(line, name, keyword.where), layer_, nullptr);
    } else if (name == "include" || name == "include_next") {
      const HeaderName header = header_name(std::move(line), keyword);
      include(header, name == "include" ? search_.find(header) : search_.find_next(header));
    } else if (name == "pragma") {
      const Tokens directive = obey_pragma(context_, expander_, std::move(line));
      pending_.assign(directive.rbegin(), directive.rend());
    } else if (name == "line" || keyword.kind == tok::number) {
      mark_line(keyword, expander_.expand(std::move(line)));
    } else if (name == "error") {
      throw Fault(Kind::preprocessor, keyword.where, "#error {}", join(line));
    } else if (name == "warning") {
      context_.diagnostics.warning(Kind::preprocessor, keyword.where, "#warning {}", join(line));
    } else if (name != "ident") {
      throw Fault(Kind::preprocessor, keyword.where, "'#{}' is not a preprocessor directive{}", name,
                  did_you_mean(name, directive_names));
    }
  }

  Section& innermost_section(const Token& keyword) {
    std::vector<Section>& sections = files_.back().sections;
    if (sections.empty())
      throw Fault(Kind::preprocessor, keyword.where, "this '#{}' has no '#if' before it", keyword.text());
    return sections.back();
  }

  void start_branch(const Token& keyword, Tokens line) {
    Section& section = innermost_section(keyword);
    if (section.has_else) {
      throw Fault(Kind::preprocessor, keyword.where, "'#{}' cannot follow '#else'", keyword.text())
          .note(section.where, "the '#if' is here");
    }
    section.has_else = keyword.text() == "else";
    section.is_skipping = true;
    // Settled while the condition is read, so that a faulty one leads into no branch.
    if (std::exchange(section.is_settled, true)) return;
    section.is_settled = section.has_else || holds(keyword, std::move(line));
    section.is_skipping = !section.is_settled;
  }

  bool holds(const Token& keyword, Tokens line) {
    const std::string_view name = keyword.text();
    if (name.ends_with("def")) {
      return (macro_name(line, name, keyword.where).macro[layer_] == nullptr) == name.ends_with("ndef");
    }
    const Tokens expanded = expander_.expand_condition(std::move(line));
    if (expanded.empty()) throw Fault(Kind::preprocessor, keyword.where, "'#{}' needs a condition", name);
    Tokens condition;
    for (std::span<const Token> rest = expanded; !rest.empty();) {
      const Token& token = rest.front();
      rest = rest.subspan(1);
      condition.push_back(is_query(token) ? environment_.symbols.token(answer(token, rest) ? "1" : "0",
                                                                       tok::number, token.where)
                                          : token);
    }
    return evaluate_condition(context_, std::move(condition));
  }

  /// The value of `defined` or its like, whose operand is taken from `rest`.
  bool answer(const Token& query, std::span<const Token>& rest) {
    std::span<const Token> operand = rest.first(rest.empty() ? 0 : 1);
    if (!rest.empty() && rest.front().kind == "("_tok) {
      const auto close = std::ranges::find(rest, ")"_tok, &Token::kind);
      if (close == rest.end())
        throw Fault(Kind::preprocessor, query.where, "'{}' lacks its ')'", query.text());
      operand = {rest.begin() + 1, close};
      rest = rest.subspan(2);
    }
    rest = rest.subspan(operand.size());
    if (query.text() == "__has_include")
      return search_.find(header_name({operand.begin(), operand.end()}, query)) != 0;
    if (operand.size() != 1 || !operand.front().is_word()) {
      throw Fault(Kind::preprocessor, query.where, "'{}' needs a name", query.text());
    }
    const std::string_view name = operand.front().text();
    if (query.text() == "__has_attribute") return std::ranges::count(obeyed_attributes, name) != 0;
    if (query.text() == "__has_builtin")
      return environment_.library.declaration(name) || environment_.library.implicit_macro(name);
    return operand.front().symbol->macro[layer_] != nullptr;
  }

  void define(Macro macro) {
    const auto is_own = [&](const Macro& definition) {
      return !environment_.sources.file(definition.where.file).is_library;
    };
    const Macro* earlier = macro.name->macro[layer_];
    if (earlier != nullptr && same_definition(*earlier, macro)) return;
    // A later source may redefine anything, and needs no telling.
    if (earlier != nullptr && is_own(*earlier) && is_own(macro) &&
        earlier->where.file >= environment_.first_own_file) {
      Diagnostic warning{Severity::warning, Kind::preprocessor, macro.where,
                         fmt::format("the macro '{}' is defined again, differently", macro.name->text)};
      context_.diagnostics.add(warning.note(earlier->where, "this definition no longer holds"));
    }
    Macro& kept = environment_.macros.emplace_back(std::move(macro));
    environment_.symbols.set_macro(*kept.name, layer_, &kept);
  }

  HeaderName header_name(Tokens tokens, const Token& keyword) {
    std::optional<HeaderName> name = parse_header_name(tokens);
    if (!name) name = parse_header_name(expander_.expand(std::move(tokens)));
    if (!name || name->text.empty()) {
      throw Fault(Kind::preprocessor, keyword.where, "'{}' needs a file name, as \"name.h\" or <name.h>",
                  keyword.text());
    }
    return *name;
  }

  void include(const HeaderName& name, std::uint32_t file) {
    if (file == 0) {
      throw Fault(Kind::file, name.where,
                  "cannot find the header '{}'; it is not built in, so name its folder with -I", name.text);
    }
    if (!environment_.settings.included_once.contains(normal_path(environment_.sources.file(file).name))) {
      open(file, name.where);
    }
    if (is_system_header(environment_.sources.file(file).name) && !std::exchange(has_system_prelude_, true))
      open(environment_.sources.add("<system prelude>", std::string(system_prelude)), name.where);
  }

  void mark_line(const Token& keyword, std::span<const Token> line) {
    const std::string_view digits = line.empty() ? "" : line.front().text();
    std::uint32_t number = 0;
    const auto [stop, error] = std::from_chars(digits.begin(), digits.end(), number);
    if (error != std::errc() || stop != digits.end() || (line.size() > 1 && line[1].kind != tok::string)) {
      throw Fault(Kind::preprocessor, keyword.where,
                  "'#line' takes a number, and then a file name in quotes or nothing");
    }
    const LineMark* earlier = environment_.settings.line_mark(keyword.where);
    const std::uint32_t next_line = line.back().where.line + 1;
    LineMark mark{std::int64_t{number} - next_line, earlier != nullptr ? earlier->quoted_file : ""};
    if (line.size() > 1) mark.quoted_file = line[1].text();
    environment_.settings.line_marks[{keyword.where.file, next_line}] = std::move(mark);
  }

  Context& context_;
  Environment& environment_;
  Layer layer_;
  Expander expander_;
  IncludeSearch search_;
  const Symbol& pragma_operator_ = environment_.symbols.intern("_Pragma");
  std::vector<OpenFile> files_;
  Tokens pending_;  ///< The rest of an OpenACC or OpenMP directive, last token first.
  std::size_t includes_ = 0;
  std::size_t bytes_ = 0;
  bool has_system_prelude_ = false;
};

}  // namespace

Token* preprocess(Context& context, std::uint32_t file, Layer layer,
                  std::span<const std::string> first_includes) {
  return Preprocessor(context, layer).run(file, first_includes);
}

}  // namespace accsh::grammar

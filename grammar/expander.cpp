#include "grammar/expander.hpp"

#include <ctime>
#include <optional>

#include "grammar/lexer.hpp"
#include "grammar/limits.hpp"

namespace accsh::grammar {
namespace {

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '"' || c == '\\') escaped += '\\';
    escaped += c;
  }
  return escaped;
}

std::string quoted_clock(Macro::Form form) {
  constexpr std::string_view months = "JanFebMarAprMayJunJulAugSepOctNovDec";
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  if (form == Macro::Form::time)
    return fmt::format("\"{:02}:{:02}:{:02}\"", local.tm_hour, local.tm_min, local.tm_sec);
  return fmt::format("\"{} {:2} {}\"", months.substr(3 * static_cast<std::size_t>(local.tm_mon), 3),
                     local.tm_mday, 1900 + local.tm_year);
}

void check_argument_count(const Macro& macro, const Token& name, std::vector<Expander::Tokens>& arguments) {
  if (macro.parameter_count == 0 && arguments.size() == 1 && arguments.front().empty()) arguments.clear();
  if (macro.is_variadic && arguments.size() + 1 == macro.parameter_count) arguments.emplace_back();
  if (arguments.size() == macro.parameter_count) return;
  const std::size_t wanted = macro.parameter_count - (macro.is_variadic ? 1 : 0);
  throw Fault(Kind::preprocessor, name.where, "the macro '{}' takes {}{} argument{}, but is given {}",
              name.text(), macro.is_variadic ? "at least " : "", wanted, wanted == 1 ? "" : "s",
              arguments.size())
      .note(macro.where, "'{}' is defined here", name.text());
}

}  // namespace

struct Expander::Use {
  const Macro& macro;
  Location where;  ///< Given to the tokens of the body. Those of an argument keep their own place.
  std::vector<Tokens> arguments;
  std::vector<std::optional<Tokens>> expanded_arguments;
};

Expander::Expander(Context& context, Layer layer, std::function<Token()> source)
    : context_(context), symbols_(context.environment.symbols), layer_(layer), source_(std::move(source)) {}

Token Expander::next() {
  for (;;) {
    const Token token = next_unexpanded();
    Macro* macro = token.symbol->macro[layer_];
    if (macro == nullptr || token.is_painted || !enter(*macro, token)) return token;
  }
}

Token Expander::next_unexpanded() {
  for (; !frames_.empty(); pop_frame()) {
    Frame& frame = frames_.back();
    if (frame.next < frame.tokens.size()) {
      Token token = frame.tokens[frame.next++];
      const Macro* macro = token.symbol->macro[layer_];
      if (macro != nullptr && macro->is_expanding) token.is_painted = true;
      return token;
    }
    if (frame.is_last) return symbols_.end({});
  }
  tokens_of_use_ = 0;
  return source_();
}

void Expander::pop_frame() {
  if (frames_.back().macro != nullptr) frames_.back().macro->is_expanding = false;
  frames_.pop_back();
}

void Expander::abandon() {
  while (!frames_.empty()) pop_frame();
  nesting_ = 0;
}

Expander::Tokens Expander::expand_alone(Tokens tokens, bool is_condition) {
  if (tokens.empty()) return tokens;
  if (++nesting_ > limits::macro_nesting) {
    throw Fault(Kind::limit, tokens.front().where, "macro calls are nested more than {} deep",
                limits::macro_nesting);
  }
  Tokens out;
  out.reserve(tokens.size());
  frames_.push_back({.tokens = std::move(tokens), .is_last = true});
  for (Token token = next(); token.kind != tok::end; token = next()) {
    out.push_back(token);
    if (is_condition && is_query(token)) copy_operand(out);
  }
  while (!frames_.back().is_last) pop_frame();
  pop_frame();
  --nesting_;
  return out;
}

void Expander::copy_operand(Tokens& out) {
  bool is_open = false;
  for (Token token = next_unexpanded(); token.kind != tok::end; token = next_unexpanded()) {
    out.push_back(token);
    is_open = token.kind == "("_tok || (is_open && token.kind != ")"_tok);
    if (!is_open) return;
  }
}

/// Replaces a use of `macro`, unless `name` turns out not to be one.
bool Expander::enter(Macro& macro, const Token& name) {
  if (macro.form == Macro::Form::query) return false;
  Use use{macro, name.where};
  if (macro.form == Macro::Form::function) {
    const Token following = next_unexpanded();
    if (following.kind != "("_tok) {
      insert({following});
      return false;
    }
    use.arguments = read_arguments(macro, name);
    use.expanded_arguments.resize(use.arguments.size());
  }

  Tokens replacement;
  Sources& sources = context_.environment.sources;
  if (macro.form == Macro::Form::object || macro.form == Macro::Form::function) {
    if (!sources.file(macro.where.file).is_library) {
      use.where.expansion = sources.add_expansion(
          name.where.file, {std::string(name.text()), macro.where, name.where.expansion});
    }
    replacement.reserve(macro.body.size());
    substitute(macro.body, use, replacement);
  } else {
    replacement.push_back(computed_value(macro.form, name.where));
  }
  constexpr std::size_t cost_of_a_frame = 4;
  charge(cost_of_a_frame, name.where);
  if (!replacement.empty()) replacement.front().follows_space = name.follows_space;
  macro.is_expanding = true;
  frames_.push_back({std::move(replacement), &macro});
  return true;
}

std::vector<Expander::Tokens> Expander::read_arguments(const Macro& macro, const Token& name) {
  std::vector<Tokens> arguments(1);
  for (int depth = 0;;) {
    const Token token = next_unexpanded();
    if (token.kind == tok::end || (token.kind == tok::directive_end && depth == 0)) {
      if (token.kind == tok::end && nesting_ == 0) context_.note_end_of_text();
      throw Fault(Kind::preprocessor, name.where, "the arguments of the macro '{}' lack their ')'",
                  name.text());
    }
    charge(1, name.where);
    if (token.kind == "("_tok || token.kind == tok::directive_begin) ++depth;
    if ((token.kind == ")"_tok || token.kind == tok::directive_end) && depth-- == 0) break;
    const bool takes_commas = macro.is_variadic && arguments.size() == macro.parameter_count;
    if (token.kind == ","_tok && depth == 0 && !takes_commas) {
      arguments.emplace_back();
    } else {
      arguments.back().push_back(token);
    }
  }
  check_argument_count(macro, name, arguments);
  return arguments;
}

void Expander::substitute(std::span<const Token> body, Use& use, Tokens& out) {
  bool follows_paste = false;
  bool has_left = false;  // An empty operand of ## leaves the other as it is.
  for (std::size_t i = 0; i < body.size();) {
    if (body[i].kind == "##"_tok) {
      follows_paste = true;
      ++i;
      continue;
    }
    const std::span<const Token> operand = body.subspan(i, operand_length(use.macro, body.subspan(i)));
    const bool is_gnu_comma = follows_paste && body[i - 2].kind == ","_tok && use.macro.is_variadic &&
                              operand.front().parameter == use.macro.parameter_count;
    i += operand.size();
    const std::size_t start = out.size();
    substitute_operand(operand, follows_paste || (i < body.size() && body[i].kind == "##"_tok), use, out);
    const bool has_right = out.size() > start;
    charge(out.size() - start, use.where);

    if (is_gnu_comma) {
      if (!has_right) out.pop_back();
      has_left = false;
    } else if (follows_paste && has_left && has_right) {
      out[start - 1] = paste(out[start - 1], out[start], use.where);
      out.erase(out.begin() + static_cast<std::ptrdiff_t>(start));
    }
    has_left = has_right || (follows_paste && has_left);
    follows_paste = false;
  }
}

void Expander::substitute_operand(std::span<const Token> operand, bool is_pasted, Use& use, Tokens& out) {
  const Token& first = operand.front();
  const std::size_t start = out.size();
  if (first.parameter != 0) {
    const std::size_t index = first.parameter - 1U;
    const Tokens& argument = is_pasted ? use.arguments[index] : expanded_argument(use, index);
    out.insert(out.end(), argument.begin(), argument.end());
  } else if (operand.size() == 1) {
    out.push_back(first);
    out.back().where = use.where;
  } else if (first.kind == "#"_tok) {
    Tokens tokens;
    substitute_operand(operand.subspan(1), true, use, tokens);
    out.push_back(stringize(tokens, use.where));
  } else if (!expanded_argument(use, use.arguments.size() - 1).empty()) {
    substitute(operand.subspan(2, operand.size() - 3), use, out);  // __VA_OPT__(...)
  }
  if (out.size() > start) out[start].follows_space = first.follows_space;
}

const Expander::Tokens& Expander::expanded_argument(Use& use, std::size_t index) {
  std::optional<Tokens>& expanded = use.expanded_arguments[index];
  if (!expanded) expanded = expand(use.arguments[index]);
  return *expanded;
}

Token Expander::stringize(std::span<const Token> tokens, Location where) {
  std::string text;
  for (const Token& token : tokens) {
    charge(token.text().size(), where);
    if (token.follows_space && !text.empty()) text += ' ';
    const bool is_quoted = token.kind == tok::string || token.kind == tok::character;
    text += is_quoted ? escape(token.text()) : std::string(token.text());
  }
  const Tokens result = tokenize('"' + text + '"', where, symbols_);
  if (result.size() != 1 || result.front().kind != tok::string) {
    throw Fault(Kind::preprocessor, where, "'#' cannot make a string literal of {}", text);
  }
  return result.front();
}

Token Expander::paste(const Token& left, const Token& right, Location where) {
  const std::string text = std::string(left.text()).append(right.text());
  charge(text.size(), where);
  Tokens result = tokenize(text, where, symbols_);
  if (result.size() != 1) {
    throw Fault(Kind::preprocessor, where, "'##' joins '{}' and '{}', which do not make one token",
                left.text(), right.text());
  }
  result.front().follows_space = left.follows_space;
  return result.front();
}

Token Expander::computed_value(Macro::Form form, Location where) {
  Environment& environment = context_.environment;
  const LineMark* mark = environment.settings.line_mark(where);
  switch (form) {
    case Macro::Form::counter:
      return symbols_.token(std::to_string(environment.settings.counter++), tok::number, where);
    case Macro::Form::line:
      return symbols_.token(std::to_string(where.line + (mark != nullptr ? mark->shift : 0)), tok::number,
                            where);
    case Macro::Form::file:
      if (mark != nullptr && !mark->quoted_file.empty())
        return symbols_.token(mark->quoted_file, tok::string, where);
      return symbols_.token('"' + escape(environment.sources.file(where.file).name) + '"', tok::string,
                            where);
    default: return symbols_.token(quoted_clock(form), tok::string, where);
  }
}

void Expander::charge(std::size_t tokens, Location where) {
  tokens_of_use_ += tokens;
  context_.macro_tokens += tokens;
  if (tokens_of_use_ > limits::tokens_of_one_macro) {
    throw Fault(Kind::limit, where, "expanding this macro takes more than {} tokens",
                limits::tokens_of_one_macro);
  }
  if (context_.macro_tokens > limits::tokens_of_all_macros) {
    throw Fault(Kind::limit, where, "expanding this file's macros takes more than {} tokens",
                limits::tokens_of_all_macros);
  }
}

}  // namespace accsh::grammar

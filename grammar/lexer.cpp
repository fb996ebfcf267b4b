#include "grammar/lexer.hpp"

#include <tao/pegtl/ascii.hpp>
#include <tao/pegtl/memory_input.hpp>
#include <tao/pegtl/parse.hpp>
#include <tao/pegtl/rules.hpp>
#include <tao/pegtl/utf8.hpp>

namespace accsh::grammar {
namespace {

namespace peg = tao::pegtl;
using peg::not_one, peg::one, peg::opt, peg::seq, peg::sor, peg::star, peg::string;

struct LineComment : seq<string<'/', '/'>, star<not_one<'\n'>>> {};
struct BlockComment : seq<string<'/', '*'>, peg::until<string<'*', '/'>>> {};
struct Blanks : star<sor<one<' ', '\t', '\r', '\f', '\v'>, LineComment, BlockComment>> {};

// Typographic spaces, quotes and signs are left out: they come from pasted text, and deserve a message.
struct ForeignLetter : peg::utf8::ranges<0xC0, 0xD6, 0xD8, 0xF6, 0xF8, 0x1FFF, 0x2070, 0x218F, 0x2C00, 0x2DFF,
                                         0x3040, 0xD7FF, 0xF900, 0xFDCF, 0x10000, 0xEFFFD, 0xB5> {};
struct UniversalName
    : seq<one<'\\'>, sor<seq<one<'u'>, peg::rep<4, peg::xdigit>>, seq<one<'U'>, peg::rep<8, peg::xdigit>>>> {
};
struct Letter : sor<peg::identifier_first, one<'$'>, ForeignLetter, UniversalName> {};
struct Word : seq<Letter, star<sor<peg::digit, Letter>>> {};

struct Exponent : seq<one<'e', 'E', 'p', 'P'>, one<'+', '-'>> {};
struct Number : seq<opt<one<'.'>>, peg::digit, star<sor<Exponent, peg::identifier_other, one<'.'>>>> {};

template <char quote>
struct Quoted : seq<opt<sor<string<'u', '8'>, one<'u', 'U', 'L'>>>, one<quote>,
                    star<sor<not_one<quote, '\\', '\n'>, seq<one<'\\'>, not_one<'\n'>>>>, one<quote>> {};

struct Separator : one<'(', ')', '[', ']', '{', '}', ';', ',', '?', '~'> {};
struct Digraph : sor<string<'%', ':', '%', ':'>, seq<one<'<'>, one<':', '%'>>, seq<one<':', '%'>, one<'>'>>,
                     string<'%', ':'>> {};
struct Operator
    : sor<Digraph, seq<sor<peg::two<'<'>, peg::two<'>'>>, opt<one<'='>>>, peg::three<'.'>, string<'-', '>'>,
          peg::two<'+'>, peg::two<'-'>, peg::two<'&'>, peg::two<'|'>, peg::two<'#'>,
          seq<one<'*', '/', '%', '+', '-', '&', '^', '|', '<', '>', '=', '!'>, opt<one<'='>>>,
          one<'.', ':', '#'>> {};

// The symbol table knows the kind of each punctuator and keyword.
struct AnyToken
    : sor<Separator, Quoted<'"'>, Quoted<'\''>, Word, Number, Operator, peg::utf8::any, peg::any> {};

template <TokenKind kind>
struct Yields {
  static void apply0(TokenKind& result) { result = kind; }
};
template <typename Rule>
struct Classify : peg::nothing<Rule> {};
template <>
struct Classify<Word> : Yields<tok::identifier> {};
template <>
struct Classify<Number> : Yields<tok::number> {};
template <>
struct Classify<Quoted<'"'>> : Yields<tok::string> {};
template <>
struct Classify<Quoted<'\''>> : Yields<tok::character> {};

/// How many bytes at the start of `text` the rule matches.
template <typename Rule, typename... States>
[[gnu::flatten]] std::size_t length_of(std::string_view text, States&... states) {
  peg::memory_input<peg::tracking_mode::lazy, peg::eol::lf, const char*> input(text.data(), text.size(), "");
  peg::parse<Rule, Classify>(input, states...);
  return static_cast<std::size_t>(input.current() - text.data());
}

}  // namespace

Lexer::Lexer(std::string_view text, std::uint32_t file, Symbols& symbols) : symbols_(&symbols), file_(file) {
  splice_lines(text);
  if (text_.starts_with("#!")) offset_ = std::min(text_.find('\n'), text_.size());
}

void Lexer::splice_lines(std::string_view text) {
  std::size_t copied = 0;
  for (std::size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n', end + 1)) {
    // As in gcc, blanks may stand between the backslash and the end of the line.
    const std::string_view pending = text.substr(copied, end - copied);
    const std::size_t last = pending.find_last_not_of(" \t\r");
    if (last != std::string_view::npos && pending[last] == '\\') {
      spliced_.insert(spliced_.end(), pending.begin(), pending.begin() + last);
      copied = end + 1;
    }
    line_starts_.push_back(spliced_.size() + (end + 1 - copied));
  }
  text_ = text;
  if (copied == 0) return;
  spliced_.insert(spliced_.end(), text.begin() + copied, text.end());
  text_ = {spliced_.data(), spliced_.size()};
}

void Lexer::skip_blanks() {
  const std::size_t length = length_of<Blanks>(text_.substr(offset_));
  offset_ += length;
  follows_space_ = follows_space_ || length != 0;
  if (text_.substr(offset_).starts_with("/*")) {
    open_comment_ = locate();
    offset_ = text_.size();
  }
}

Location Lexer::locate() {
  while (line_ < line_starts_.size() && line_starts_[line_] <= offset_) ++line_;
  return {file_, static_cast<std::uint32_t>(line_),
          static_cast<std::uint32_t>(offset_ - line_starts_[line_ - 1] + 1)};
}

Token Lexer::next() {
  for (skip_blanks(); offset_ < text_.size() && text_[offset_] == '\n'; skip_blanks()) {
    ++offset_;
    starts_line_ = follows_space_ = true;
  }
  if (offset_ == text_.size()) return symbols_->end(locate());

  TokenKind kind = tok::stray;
  const std::size_t length = length_of<AnyToken>(text_.substr(offset_), kind);
  Token token = symbols_->token(text_.substr(offset_, length), kind, locate());
  token.starts_line = std::exchange(starts_line_, false);
  token.follows_space = std::exchange(follows_space_, false);
  offset_ += length;
  return token;
}

std::vector<Token> Lexer::rest_of_line() {
  std::vector<Token> tokens;
  for (skip_blanks(); offset_ < text_.size() && text_[offset_] != '\n'; skip_blanks())
    tokens.push_back(next());
  return tokens;
}

std::vector<Token> tokenize(std::string_view text, Location where, Symbols& symbols) {
  std::vector<Token> tokens = Lexer(text, where.file, symbols).rest_of_line();
  for (Token& token : tokens) token.where = where;
  return tokens;
}

}  // namespace accsh::grammar

// Going on after a syntax error. The item at fault is skipped by its brackets alone.
#include "grammar/limits.hpp"
#include "grammar/productions.hpp"

namespace accsh::grammar {
namespace {

/// Whether the brace after `previous` opens a block, and not an initialiser, a struct or the body of a `do`.
bool opens_block(const Token& previous) {
  return previous.kind == ")"_tok || previous.kind == "else"_tok || previous.kind == ":"_tok ||
         previous.kind == "{"_tok || previous.kind == tok::directive_end;
}

/// The first token after the item that starts at `first`, or null if that is not clear.
Token* after_item(Token& first) {
  int semicolons_of_for = 0;
  const Token* previous = &first;
  for (Token* token = &first; token != nullptr && token->kind != tok::end;) {
    const TokenKind kind = token->kind;
    if (kind == "}"_tok) return token;
    if (kind == tok::directive_end && first.kind == tok::directive_begin) return token->next;
    if (kind == tok::directive_begin && token != &first) return token;
    if (kind == "for"_tok && first.kind != tok::directive_begin) semicolons_of_for = 2;

    Token* next = kind == "{"_tok ? after_brackets(token) : token->next;
    const bool ends_statement =
        (kind == ";"_tok && first.kind != tok::directive_begin && semicolons_of_for-- <= 0) ||
        (kind == "{"_tok && opens_block(*previous));
    if (ends_statement && (next == nullptr || next->kind != "else"_tok)) return next;
    previous = token;
    token = next;
  }
  return nullptr;
}

}  // namespace

bool recover(Parser& in, Token& first, const Fault& fault) {
  Diagnostics& diagnostics = in.context.diagnostics;
  // Without a typedef's name, every use of it would be reported too.
  const bool is_hopeless = in.has_given_up || in.context.ran_out || fault.diagnostic.kind == Kind::limit ||
                           first.kind == "typedef"_tok || diagnostics.error_count() + 1 >= limits::errors;
  Token* next = is_hopeless ? nullptr : after_item(first);
  if (next == nullptr) {
    in.has_given_up = true;
    return false;
  }
  // Skipping may lead back into what has been read, so each error counts, though not each is reported.
  diagnostics.add(fault.diagnostic);
  in.position = {next, &first};
  in.allows_subarrays = false;
  return true;
}

}  // namespace accsh::grammar

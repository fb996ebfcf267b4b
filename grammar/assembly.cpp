// GNU's `asm`, as a statement and as the name that a declaration links to.
#include "grammar/library.hpp"
#include "grammar/productions.hpp"
#include "grammar/rules.hpp"

namespace accsh::grammar {
namespace {

std::string_view assembly_text(Parser& in) { return string_literal(in).bytes; }

/// `[name] "constraint" (expression)`, a clobbered register, or a label.
void assembly_operand(Parser& in, Assembly& assembly) {
  if (starts_identifier(in)) {
    in.take();
    return;
  }
  if (in.accept("["_tok)) {
    in.take();
    in.expect("]"_tok);
  }
  if (assembly_text(in).starts_with('=')) assembly.sets_operands = true;
  match<opt<Parens<Add<&Assembly::operands, expression>>>>(in, assembly);
}

struct AssemblyRule : seq<Is<"__asm__">, star<sor<Is<"volatile">, Is<"inline">, Is<"goto">>>,
                          MustParens<Set<&Assembly::text, assembly_text>,
                                     star<Is<":">, opt<NotBefore<":", ")">, Commas<Do<assembly_operand>>>>>,
                          Expect<";">> {};

}  // namespace

bool starts_assembly(Parser& in) {
  Token& token = in.current();
  return (token.symbol->soft_keyword == "__asm__"_tok ? in.settle(token) : token).kind == "__asm__"_tok;
}

Assembly assembly_statement(Parser& in) { return read<Assembly, AssemblyRule>(in); }

std::string_view link_name(Parser& in) {
  const Location where = in.current().where;
  const std::string_view name =
      read<Assembly, Is<"__asm__">, MustParens<Set<&Assembly::text, assembly_text>>>(in).text;
  const Token mention = in.context.environment.symbols.token(name, tok::identifier, where);
  declare_library_names(in.context, &mention, mention.next);
  return name;
}

}  // namespace accsh::grammar

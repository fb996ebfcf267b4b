#include "grammar/reader.hpp"

#include <map>
#include <string>

#include "tests/catch.hpp"

namespace accsh::grammar {
namespace {

using Texts = std::map<std::string, std::string, std::less<>>;

std::optional<std::string_view> look_up(const Texts& texts, std::string_view name) {
  const auto found = texts.find(name);
  if (found == texts.end()) return std::nullopt;
  return found->second;
}

class SmallLibrary : public LibraryText {
 public:
  std::optional<std::string_view> header(std::string_view name) const override {
    return look_up(headers_, name);
  }
  std::optional<std::string_view> implicit_macro(std::string_view name) const override {
    return look_up(macros_, name);
  }
  std::optional<std::string_view> declaration(std::string_view name) const override {
    return look_up(declarations_, name);
  }

 private:
  Texts headers_{{"sys/io.h", "#define EOF (-1)\n"}};
  Texts macros_{{"EOF", "#define EOF (-1)"},
                {"INT_MAX", "#define INT_MAX __INT_MAX__"},
                {"PRId64", "#define PRId64 \"ld\""},
                {"complex", "#define complex _Complex"},
                {"check", "#define check(x) fail(#x, EOF)"}};
  Texts declarations_{{"size_t", "typedef __SIZE_TYPE__ size_t;"},
                      {"length", "size_t length(const char *s);"},
                      {"struct tm", "struct tm { int year; };"},
                      {"fail", "void fail(const char *, int);"}};
};

/// An expression with each operator's operands in parentheses.
std::string grouped(const Expr& expr) {
  if (const auto* binary = std::get_if<Binary>(&expr.node)) {
    std::string text = grouped(*binary->first);
    for (const Operation& next : binary->rest)
      text = fmt::format("({} {} {})", text, spelling(next.op), grouped(*next.right));
    return text;
  }
  if (const auto* assign = std::get_if<Assign>(&expr.node))
    return fmt::format("({} = {})", grouped(*assign->target), grouped(*assign->value));
  if (const auto* cast = std::get_if<Cast>(&expr.node)) return "cast " + grouped(*cast->operand);
  return spelling(expr);
}

std::string repeated(std::string_view text, int count) {
  std::string result;
  for (int i = 0; i < count; ++i) result += text;
  return result;
}

struct Fixture {
  Outcome read(std::string text, Mode mode = Mode::file) {
    diagnostics = {};
    Reading reading = reader.read(sources.add("main.c", std::move(text)), diagnostics, mode);
    unit = std::move(reading.unit);
    return reading.outcome;
  }

  /// The last item of a text that must be valid.
  template <typename Node>
  const Node& last(const std::string& text) {
    const Outcome outcome = read(text);
    INFO(text.substr(0, 200) << '\n' << first_report());
    REQUIRE(outcome == Outcome::complete);
    return std::get<Node>(unit.items.back()->node);
  }
  const Expr& expr(const std::string& text) { return *last<ExprStmt>(text + "\n;").expr; }
  const Directive& directive(const std::string& text) {
    return *last<DirectiveStmt>("#pragma " + text).directive;
  }

  /// What `text` expands to, after the lines `definitions`.
  std::string expanded(const std::string& definitions, const std::string& text) {
    const std::string quoting =
        "\n#define QUOTE(...) #__VA_ARGS__\n#define SHOW(...) QUOTE(__VA_ARGS__)\nSHOW(";
    return std::string(std::get<StringLiteral>(expr(definitions + quoting + text + ")").node).bytes);
  }
  bool holds(const std::string& condition) {
    return spelling(expr("#if " + condition + "\nyes\n#else\nno\n#endif")) == "yes";
  }

  [[nodiscard]] std::string first_report() const {
    return diagnostics.all().empty() ? "" : render(diagnostics.all().front(), sources);
  }
  void refuses(const std::string& text, Kind kind, std::string_view words) {
    const Outcome outcome = read(text);
    INFO(text.substr(0, 200) << '\n' << first_report());
    REQUIRE(outcome == Outcome::failed);
    CHECK(spelling(diagnostics.all().front().kind) == spelling(kind));
    CHECK(first_report().find(words) != std::string::npos);
  }

  Sources sources;
  SmallLibrary library;
  Texts files{{"once.h", "#pragma once\nint once;"},
              {"lib/far.h", "#include \"near.h\""},
              {"lib/near.h", "#define NEAR 3"},
              {"self.h", "#include \"self.h\""}};
  Reader reader{sources,
                library,
                {.macros = {{"GIVEN=4"}, {"FLAG"}, {"GONE"}, {"GONE", true}},
                 .include_directories = {"lib"},
                 .read_file = [this](const std::string& path) {
                   return std::optional<std::string>(look_up(files, path));
                 }}};
  Diagnostics diagnostics;
  Unit unit;
};

TEST_CASE_METHOD(Fixture, "splices, CRLF, digraphs and a #! line keep true positions") {
  const Expr& sum = expr("#!/usr/bin/env accsh\r\nal\\\r\npha /* \n */ + größe<:1:>");
  CHECK(spelling(sum) == "alpha + größe<:1:>");
  CHECK(start(sum).line == 2);
  CHECK(sum.where.line == 4);
  CHECK(sum.where.column == 5);
}

TEST_CASE_METHOD(Fixture, "macros expand as the standard says") {
  CHECK(expanded("#define self self + 1", "self") == "self + 1");
  CHECK(expanded("#define f(a) a*g\n#define g(a) f(a)", "f(2)(9)") == "2*9*g");
  CHECK(expanded("#define J(a, b, c) a##b##c", "J(1,,3) J(,,) J(x,y,z)") == "13 xyz");
  CHECK(expanded("#define S(x) #x", R"(S( a  "b\n" ))") == R"("a \"b\\n\"")");
  CHECK(expanded("#define O(a, ...) o(a __VA_OPT__(,) __VA_ARGS__)", "O(1) O(1, 2, 3)") ==
        "o(1) o(1 , 2, 3)");
  CHECK(expanded("#define G(a, rest...) p(a, ##rest)", "G(1) G(1,2)") == "p(1) p(1,2)");
  CHECK(expanded("", "GIVEN FLAG GONE __COUNTER__ __COUNTER__ _OPENACC") == "4 1 GONE 0 1 202506");
  CHECK(expanded("#line 70 \"other.c\"", "__LINE__ __FILE__") == "72 \"other.c\"");
  CHECK(expanded("#define P 1\n#pragma push_macro(\"P\")\n#undef P\n#pragma pop_macro(\"P\")", "P") == "1");
}

TEST_CASE_METHOD(Fixture, "conditions compute in the widest integers") {
  CHECK(holds("-1 < 0 && -1 > 0u && 0xFFFFFFFF > -1 && 1 << 40 > 0 && -8 >> 1 == -4"));
  CHECK(holds("(1 || 1 / 0) && (1 ? -1 : 0u) > 0 && 'a' == 97 && unknown == 0"));
  CHECK(holds("defined GIVEN && defined(FLAG) && !defined EOF"));
  CHECK(holds("__has_include(<sys/io.h>) && !__has_include(\"absent.h\")"));
  CHECK(spelling(expr("#if 0\nit's\n#if (\n#endif\n#elifdef FLAG\nyes\n#else\nno\n#endif")) == "yes");
  refuses("#if 1 / 0\n#endif", Kind::preprocessor, "divides by zero");
  refuses("#if 1", Kind::preprocessor, "#endif");
}

TEST_CASE_METHOD(Fixture, "headers are found beside their includer and in the -I folders") {
  CHECK(expanded("#include <far.h>\n#define H <sys/io.h>\n#include H", "NEAR EOF") == "3 (-1)");
  last<Declaration>("#include \"once.h\"\n#include \"once.h\"");
  CHECK(unit.items.size() == 1);
  refuses("#include \"absent.h\"", Kind::file, "absent.h");
}

TEST_CASE_METHOD(Fixture, "literals have their values and types") {
  const auto integer = [&](const char* text) { return std::get<IntegerLiteral>(expr(text).node); };
  CHECK(integer("2147483648").type == BasicType::long_);
  CHECK(integer("0x80000000").type == BasicType::unsigned_int);
  CHECK(integer("1llu").type == BasicType::unsigned_long_long);
  CHECK(integer("0b101").value == 5);
  CHECK(integer("'\\xff'").value == ~std::uint64_t{0});
  CHECK(integer("L'é'").value == 0xE9);
  CHECK(std::get<FloatLiteral>(expr("0.1f").node).value == 0.1F);
  CHECK(std::get<FloatLiteral>(expr("0x1.8p1i").node).is_imaginary);
  CHECK(std::get<StringLiteral>(expr(R"("\1011" "\u20ac")").node).bytes == "A1€");
  CHECK(std::get<StringLiteral>(expr(R"("€" u"\U0001F600")").node).bytes ==
        std::string_view("\xAC\x20\x3D\xD8\x00\xDE", 6));
  refuses("089;", Kind::syntax, "octal");
  refuses("1.5q;", Kind::syntax, "suffix");
}

TEST_CASE_METHOD(Fixture, "operators group by precedence, and typedef names decide what is a cast") {
  CHECK(grouped(expr("a = b += c - d - e * f << 1 || g, h")) ==
        "((a = (b = ((((c - d) - (e * f)) << 1) || g))) , h)");
  CHECK(grouped(expr("typedef int T; (T) - 1")) == "cast - 1");
  const auto& block = last<Block>("{ int T; (T) - 1; }");
  CHECK(grouped(*std::get<ExprStmt>(block.items[1]->node).expr) == "(T - 1)");
  CHECK(last<Declaration>("T * p;").declarators.size() == 1);
  CHECK(last<Labeled>("T: ;").labels.front().name == "T");
}

TEST_CASE_METHOD(Fixture, "derivations are listed in the order that they apply") {
  std::string order;
  for (const Derivation& next :
       last<Declaration>("int *(*table[3])(char (*)[2]);").declarators[0].declarator.derivations) {
    order += "*[("[next.node.index()];
  }
  CHECK(order == "*(*[");
}

TEST_CASE_METHOD(Fixture, "the top level tells statements from old-style definitions") {
  CHECK(std::holds_alternative<Call>(expr("f(a)").node));
  CHECK(last<FunctionDefinition>("main() { }").declarator->name.text == "main");
  const auto& old = std::get<FunctionReturning>(
      last<FunctionDefinition>("g(a, b) char *b; { }").declarator->derivations[0].node);
  CHECK(std::get<BasicSpecifier>(old.parameters[0].specifiers->type).is_implicit);
  CHECK(old.parameters[1].declarator.derivations.size() == 1);
}

TEST_CASE_METHOD(Fixture, "C23 and GNU forms are read") {
  const char* text =
      GENERATE("int a[] = {[0 ... 3] = 1, [5] = 2,}; struct p q = {.x.y[1] = 2};",
               "auto x = 1; constexpr typeof(x) y = alignof(int);",
               "switch (x) { case 1 ... 3: [[fallthrough]]; default: int y; end: }",
               "x = ({ int t = 1; t; }) ?: sizeof (int){1};",
               "_Generic(x, int: 1, default: __real__ z); static_assert(true);",
               "enum e : char { A, }; struct s { int : 3, b : 2; union { int c; }; };",
               "__extension__ void __attribute__((noinline)) f(int n, double a[static restrict n][*], ...);",
               "__builtin_offsetof(struct s, a.b[2]) + __builtin_va_arg(list, int *);");
  CHECK(read(text) == Outcome::complete);
}

TEST_CASE_METHOD(Fixture, "a struct keeps what changes its layout") {
  const auto& declaration = last<Declaration>(
      "#pragma pack(push, 2)\nstruct { int a; } __attribute__((packed, aligned(8))) s;\n#pragma pack(pop)");
  const RecordSpecifier& record = *std::get<const RecordSpecifier*>(declaration.specifiers->type);
  CHECK(record.pack == 2);
  CHECK(record.attributes.is_packed);
  CHECK(record.attributes.alignments.size() == 1);
}

TEST_CASE_METHOD(Fixture, "library names come once, dependencies first, and see no macro of the program") {
  expr("#define s 1\nlength(0) + sizeof(struct tm)");
  REQUIRE(unit.library.size() == 3);
  CHECK(std::get<Declaration>(unit.library[0]->node).declarators[0].declarator.name.text == "size_t");
  last<Declaration>("size_t n;");
  CHECK(unit.library.empty());
}

TEST_CASE_METHOD(Fixture, "implicit macros and C23 words yield to declarations") {
  CHECK(spelling(expr("INT_MAX")) == "0x7fffffff");
  CHECK(spelling(expr("check(a < b)")) == "fail(\"a < b\", (-1))");
  CHECK(std::get<StringLiteral>(expr("\"%\" PRId64").node).bytes == "%ld");
  CHECK(std::get<BasicSpecifier>(last<Declaration>("double complex z;").specifiers->type).is_complex);
  CHECK(spelling(expr("double complex = 1, EOF; complex + EOF")) == "complex + EOF");
  CHECK(std::holds_alternative<Identifier>(expr("typedef enum { false, true } bool; bool b; true").node));
}

TEST_CASE_METHOD(Fixture, "directives are read into one form") {
  const Directive& loop = directive(
      "acc parallel loop gang(static:*, GIVEN), pcopyin(readonly: s.p[:n][1:m], b) reduction(max:e)\nfor "
      "(;;);");
  CHECK(loop.name == "parallel loop");
  REQUIRE(loop.clauses.size() == 3);
  CHECK(loop.clauses[0].arguments[0].label == "static");
  CHECK(loop.clauses[0].arguments[0].word == "*");
  CHECK(spelling(*loop.clauses[0].arguments[1].expr) == "4");
  CHECK(loop.clauses[1].name == "copyin");
  CHECK(loop.clauses[1].modifiers[0].text == "readonly");
  CHECK(std::holds_alternative<Subarray>(loop.clauses[1].arguments[0].expr->node));
  CHECK(loop.clauses[2].op.text == "max");

  CHECK(directive("acc wait(devnum: 1 : queues: 2, 3) async").argument->arguments.size() == 3);
  CHECK(directive("omp target map(always, tofrom: a[0:n]) if(target: x)\n;").clauses[0].modifiers.size() ==
        2);
  CHECK(directive("omp parallel for schedule(static, 4)\n;").clauses[0].arguments[0].word == "static");
  CHECK(last<DirectiveStmt>("#define ACC(x) _Pragma(#x)\nACC(acc kernels) { }").body != nullptr);
  CHECK(directive("acc loop reduction(+;x)\n;").clauses[0].op.text == "+");
  CHECK(diagnostics.all().size() == 1);
}

TEST_CASE_METHOD(Fixture, "mistakes are named") {
  refuses("#pragma acc paralel\n;", Kind::directive, "did you mean 'parallel'");
  refuses("#pragma acc data copyinn(a)\n;", Kind::directive, "did you mean 'copyin'");
  refuses("#pragma acc loop reduction(%:x)\n;", Kind::directive, "did you mean '^'");
  refuses("#pragma omp interop\n;", Kind::unsupported, "'interop'");
  refuses("int a = 1\nint b;", Kind::syntax, "main.c:1:10: error: expected ';'");
  refuses("#define BAD (1 +)\nx = BAD;", Kind::syntax, "in the expansion of 'BAD'");
  refuses("doubel x;", Kind::undeclared, "did you mean 'double'");
  refuses("_BitInt(7) x;", Kind::unsupported, "_BitInt");
  refuses("#include <iostream>", Kind::unsupported, "C++");
  refuses("program p\n  implicit none\nend program", Kind::unsupported, "Fortran");
}

TEST_CASE_METHOD(Fixture, "each faulty statement is reported once") {
  read(
      "void f() {\n x = ;\n for (i = ; i < 3; i++) { a; }\n int a[] = {1 2};\n#pragma acc lop\n g(1;\n "
      "ok;\n}\n");
  std::vector<std::uint32_t> lines;
  for (const Diagnostic& diagnostic : diagnostics.all()) lines.push_back(diagnostic.where.line);
  CHECK(lines == std::vector<std::uint32_t>{2, 3, 4, 5, 6});
}

TEST_CASE_METHOD(Fixture, "errors within errors on one line are not read over and over") {
  refuses(repeated("do _Pragma(\"acc loop\") { ", 60) + repeated("} ; ", 60), Kind::syntax, "'while'");
  CHECK(diagnostics.error_count() == 1);
}

TEST_CASE_METHOD(Fixture, "long code is flat, and deep code is refused") {
  CHECK(std::get<Binary>(expr(repeated("1 + ", 10000) + "1").node).rest.size() == 10000);
  CHECK(last<If>(repeated("if (a) b; else ", 5000) + "c;").branches.size() == 5000);
  expr(repeated("a + x * (", 200) + "1" + repeated(")", 200));
  for (const char* opening :
       {"(", "{", "-", "a = ", "a ? b : ", "a.", "if (a) ", "struct {", "sizeof ", "typeof("}) {
    refuses(repeated(opening, 5000), Kind::limit, "nested");
  }
  refuses("#include \"self.h\"", Kind::limit, "include itself");
  refuses("#define D(x) x x\n" + repeated("D(", 40) + "1" + repeated(")", 40), Kind::limit, "tokens");
}

TEST_CASE_METHOD(Fixture, "the REPL waits for the rest of an entry") {
  const char* text = GENERATE("int f() {", "x = (1 +", "#if 1", "/* open", "#pragma acc kernels",
                              "#define A \\", "#define M(x)\nM(1,");
  CHECK(read(text, Mode::repl) == Outcome::incomplete);
  CHECK(diagnostics.all().empty());
}

TEST_CASE_METHOD(Fixture, "an entry can be rolled back") {
  REQUIRE(read("#define N 3\ntypedef size_t T; N", Mode::repl) == Outcome::complete);
  CHECK(std::get<ExprStmt>(unit.items.back()->node).is_result);
  reader.roll_back();
  CHECK(grouped(expr("size_t n; T * N + n")) == "((T * N) + n)");
  CHECK(unit.library.size() == 1);
}

}  // namespace
}  // namespace accsh::grammar

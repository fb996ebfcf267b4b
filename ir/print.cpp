#include "ir/print.hpp"

#include <fmt/core.h>

#include <array>
#include <map>

#include "ir/walk.hpp"

namespace accsh::ir {
namespace {

constexpr std::array op_names{
    "constant", "read", "address",   "function", "handle",   "query",    "load",    "negate", "+",
    "-",        "*",    "/",         "min",      "max",      "%",        "&",       "|",      "^",
    "<<",       ">>",   "==",        "!=",       "<",        "<=",       "convert", "select", "math",
    "complex",  "real", "imaginary", "offset",   "readable", "writable", "window"};
static_assert(op_names.size() == static_cast<std::size_t>(Op::window) + 1);

constexpr std::array query_names{"gang.x",  "gang.y",  "gang.z", "gangs.x",
                                 "gangs.y", "gangs.z", "worker", "lane"};

class Printer {
 public:
  std::string expression(const Expr& expr) {
    if (!expr) return "_";
    const Node& node = *expr;
    const char* op = op_names.at(static_cast<std::size_t>(node.op));
    switch (node.op) {
      case Op::constant:
        return is_float(node.type) ? fmt::format("{:#}", node.floating()) : std::to_string(node.integer());
      case Op::read: return name(node.variable());
      case Op::address: return fmt::format("&{}", name(node.variable()));
      case Op::function: return "&" + node.function()->name;
      case Op::query: return query_names.at(static_cast<std::size_t>(node.query()));
      case Op::load: return memory(node.type, node.operands[0], node.access());
      case Op::convert: return fmt::format("{}({})", spelling(node.type), list(node.operands));
      case Op::math: return fmt::format("{}({})", node.builtin()->name, list(node.operands));
      default: break;
    }
    if (node.op < Op::add || node.op > Op::less_equal) return fmt::format("{}({})", op, list(node.operands));
    return fmt::format("({} {} {})", expression(node.operands[0]), op, expression(node.operands[1]));
  }

  /// Variables that share a name, or have none, are told apart by a number.
  std::string name(const Variable* variable) {
    const auto [entry, is_new] = names_.try_emplace(variable, variable->name);
    if (is_new) {
      const int earlier = uses_[variable->name]++;
      if (earlier > 0 || variable->name.empty()) entry->second += fmt::format("%{}", earlier);
    }
    return entry->second;
  }

  std::string block(const Block& statements) {
    std::string text = "{\n";
    indent_ += 2;
    for (const Stmt& stmt : statements) {
      const std::string line = std::visit([this](const auto& node) { return statement(node); }, stmt.node);
      text += std::string(indent_, ' ') + line + '\n';
    }
    indent_ -= 2;
    return text + std::string(indent_, ' ') + '}';
  }

 private:
  std::string list(const std::vector<Expr>& exprs) {
    std::string text;
    for (const Expr& expr : exprs) text += (text.empty() ? "" : ", ") + expression(expr);
    return text;
  }

  std::string memory(Scalar type, const Expr& address, const Access& access) {
    return fmt::format("{}{}[{}]", access.is_checked ? "" : "unchecked ", spelling(type),
                       expression(address));
  }

  std::string part(const char* title, const Block& statements) {
    return statements.empty() ? std::string() : fmt::format(" {} {}", title, block(statements));
  }

  std::string statement(const Declare& s) {
    const Variable& variable = *s.variable;
    if (variable.scalar != Scalar::none)
      return fmt::format("{} {}", spelling(variable.scalar), name(&variable));
    return fmt::format("bytes[{}] {}", s.size ? expression(s.size) : std::to_string(variable.size),
                       name(&variable));
  }
  std::string statement(const Assign& s) { return name(s.variable) + " = " + expression(s.value); }
  std::string statement(const Store& s) {
    return memory(s.value->type, s.address, s.access) + " = " + expression(s.value);
  }
  std::string statement(const Copy& s) { return "copy " + list({s.to, s.from, s.size}); }
  std::string statement(const Fill& s) { return "fill " + list({s.to, s.byte, s.size}); }
  std::string statement(const Call& s) {
    std::string callee = s.pointer ? fmt::format("*{}", expression(s.pointer)) : std::string();
    if (s.function != nullptr) callee = s.function->name;
    if (s.builtin != nullptr) callee = s.builtin->name;
    return fmt::format("{}{}({})", s.result != nullptr ? name(s.result) + " = " : "", callee,
                       list(s.arguments));
  }
  std::string statement(const Atomic& s) {
    return fmt::format("atomic {} = {} <- {}", name(s.previous),
                       memory(s.previous->scalar, s.address, s.access), expression(s.desired));
  }
  std::string statement(const If& s) {
    std::string text = "if " + expression(s.condition);
    text += fmt::format(" {}", block(s.then));
    return text + part("else", s.otherwise);
  }
  std::string statement(const Loop& s) {
    std::string text = (s.tests_first ? "loop" : "do") + part("init", s.init);
    text += part("test", s.test);
    text += " while " + expression(s.condition);
    text += fmt::format(" {}", block(s.body));
    return text + part("step", s.step);
  }
  std::string statement(const For& s) {
    const std::string head =
        fmt::format("{}{}for {} in {}", s.schedule ? "scheduled " : "", s.is_simd ? "simd " : "",
                    name(s.counter), list({s.begin, s.end, s.step}));
    return head + fmt::format(" {}", block(s.body));
  }
  static std::string statement(const Break& /*unused*/) { return "break"; }
  static std::string statement(const Continue& /*unused*/) { return "continue"; }
  static std::string statement(const Label& s) { return fmt::format("L{}:", s.number); }
  static std::string statement(const Goto& s) { return fmt::format("goto L{}", s.label); }
  std::string statement(const Switch& s) {
    std::string text = "switch " + expression(s.value);
    for (const Switch::Case& c : s.cases) text += fmt::format(" {}..{}: L{}", c.low, c.high, c.label);
    return text + fmt::format(" else L{}", s.otherwise);
  }
  std::string statement(const Return& s) { return "return " + expression(s.value); }
  std::string statement(const Compute& s) { return "compute " + block(s.body); }
  std::string statement(const Data& s) { return "data " + block(s.body); }
  static std::string statement(const Fail& s) { return "fail: " + s.site->name; }
  static std::string statement(const Fence& /*unused*/) { return "fence"; }
  static std::string statement(const Barrier& s) { return fmt::format("barrier {}", s.threads); }
  std::string statement(const Shuffle& s) {
    return fmt::format("{} = shuffle {} among {} xor {}", name(s.result), expression(s.value), s.threads,
                       s.butterfly);
  }
  std::string statement(const Broadcast& s) {
    std::string text = "broadcast";
    for (const Variable* variable : s.variables) text += fmt::format(" {}", name(variable));
    return text;
  }

  std::map<const Variable*, std::string> names_;
  std::map<std::string, int> uses_;
  std::size_t indent_ = 0;
};

}  // namespace

std::string to_string(const Expr& expr) { return Printer().expression(expr); }
std::string to_string(const Block& block) { return Printer().block(block); }

std::string to_string(const Function& function) {
  Printer printer;
  std::string parameters;
  for (const Variable* parameter : function.parameters) {
    parameters += fmt::format("{}{} {}", parameters.empty() ? "" : ", ", spelling(parameter->scalar),
                              printer.name(parameter));
  }
  return fmt::format("{} {}({}) {}\n", spelling(function.signature.result), function.name, parameters,
                     printer.block(function.code()));
}

}  // namespace accsh::ir

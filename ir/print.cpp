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

constexpr std::array action_names{"copy",      "copyin",          "copyout", "create",    "present",
                                  "no_create", "device_resident", "link",    "deviceptr", "attach",
                                  "detach",    "delete",          "self",    "device",    "use_device"};
static_assert(action_names.size() == static_cast<std::size_t>(DataAction::use_device) + 1);

template <typename Enumeration, std::size_t Count>
const char* name_in(const std::array<const char*, Count>& names, Enumeration value) {
  return names.at(static_cast<std::size_t>(value));
}

std::string word_if(bool holds, std::string_view word) { return holds ? fmt::format(" {}", word) : ""; }

std::string words_for(Levels levels) {
  return word_if(levels.gang, "gang") + word_if(levels.worker, "worker") + word_if(levels.vector, "vector");
}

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

  // Each clause is printed with a blank before it.

  std::string clause(std::string_view word, const Expr& value) {
    return value ? fmt::format(" {}({})", word, expression(value)) : "";
  }

  std::string clause(std::string_view word, const Section& section, std::string_view label = {}) {
    std::string text = section.is_direct ? name(section.variable) : section.site.name;
    for (const Dimension& dimension : section.dimensions) {
      if (!section.is_subarray) break;
      text += '[' + expression(dimension.start);
      text += ':' + expression(dimension.length) + ']';
    }
    return fmt::format(" {}({}{}{})", word, label, label.empty() ? "" : ":", text);
  }

  std::string clauses(std::string_view word, const std::vector<Section>& sections) {
    std::string text;
    for (const Section& section : sections) text += clause(word, section);
    return text;
  }

  std::string clauses(const std::vector<Reduction>& reductions) {
    std::string text;
    for (const Reduction& each : reductions) text += clause("reduction", each.section, spelling(each.op));
    return text;
  }

  /// Those that compute and data directives share.
  template <typename Directive>
  std::string data_clauses(const Directive& directive) {
    std::string text = clause("if", directive.condition);
    text += clause("async", directive.queueing.queue) + word_if(directive.queueing.waits_for_all, "wait");
    for (const Expr& queue : directive.queueing.waits) text += clause("wait", queue);
    for (const DataItem& item : directive.data)
      text += clause(name_in(action_names, item.action), item.section);
    return text;
  }

  std::string clauses(const LoopDirective& directive) {
    std::string text = name_in(std::array{"", " independent", " auto", " seq"}, directive.mode);
    text += words_for(directive.levels);
    text += word_if(directive.collapse > 1, fmt::format("collapse({})", directive.collapse));
    text += clause("chunk", directive.chunk);
    text += clauses("private", directive.privates);
    text += clauses("lastprivate", directive.last_privates);
    return text + clauses(directive.reductions);
  }

  std::string clauses(const Schedule& schedule) {
    std::string text = clauses(schedule.directive);
    for (const Variable* variable : schedule.carried) text += fmt::format(" carries({})", name(variable));
    if (schedule.levels.any()) text += " ->" + words_for(schedule.levels);
    return text + word_if(schedule.joins_outer, "joined") + word_if(schedule.is_fallback, "fallback");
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
    std::string text = s.tests_first ? "loop" : "do";
    if (s.directive) text += fmt::format(" <loop{}>", clauses(*s.directive));
    text += part("init", s.init);
    text += part("test", s.test);
    text += " while " + expression(s.condition);
    text += fmt::format(" {}", block(s.body));
    return text + part("step", s.step);
  }
  std::string statement(const For& s) {
    std::string head = fmt::format("{}for {} in ", s.is_simd ? "simd " : "", name(s.counter));
    head += list({s.begin, s.end, s.step});
    head += clause("guessed; while", s.test);
    if (s.schedule) head += fmt::format(" <loop{}>", clauses(*s.schedule));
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
  std::string statement(const Compute& s) {
    constexpr std::array team_names{"omp parallel", "omp parallel for", "omp for",     "omp single",
                                    "omp master",   "omp critical",     "omp barrier", "omp scope",
                                    "omp ordered",  "omp in turn",      "omp teams",   "omp task",
                                    "omp taskloop"};
    const ComputeDirective& directive = *s.directive;
    std::string text = directive.team ? name_in(team_names, directive.team->kind)
                       : directive.is_openmp
                           ? "omp target"
                           : name_in(std::array{"parallel", "serial", "kernels"}, directive.kind);
    text += data_clauses(directive);
    for (const Expr& gangs : directive.gangs) text += clause("num_gangs", gangs);
    text += clause("num_workers", directive.workers);
    text += clause("vector_length", directive.lanes);
    if (directive.team) text += clause("num_threads", directive.team->size);
    text += clauses("private", directive.privates);
    text += clauses("firstprivate", directive.first_privates);
    text += clauses(directive.reductions);
    return fmt::format("<{}> {}", text, block(s.body));
  }
  std::string statement(const Data& s) {
    constexpr std::array names{"data", "enter data", "exit data", "update", "wait"};
    const std::string text =
        fmt::format("<{}{}>", name_in(names, s.directive->kind), data_clauses(*s.directive));
    return s.body.empty() ? text : fmt::format("{} {}", text, block(s.body));
  }
  std::string statement(const Fold& s) {
    const std::string result = name(s.result);
    return fmt::format("{} = fold {} of {} across{}", result, spelling(s.op), expression(s.value),
                       words_for(s.levels));
  }
  static std::string statement(const Fail& s) { return "fail: " + s.site->name; }
  static std::string statement(const Fence& /*unused*/) { return "fence"; }
  static std::string statement(const Barrier& s) { return fmt::format("barrier {}", s.threads); }
  std::string statement(const Shuffle& s) {
    return fmt::format(
        "{} = shuffle {} among {} {}", name(s.result), expression(s.value), s.threads,
        s.rotation != 0 ? fmt::format("rotate {}", s.rotation) : fmt::format("xor {}", s.butterfly));
  }
  std::string statement(const MatrixMultiply& s) {
    std::string text;
    for (const Variable* result : s.results) text += fmt::format("{} ", name(result));
    text += "= matrix multiply";
    for_each_operand(Stmt(s), [&](const Expr& operand) { text += fmt::format(" {}", expression(operand)); });
    return text;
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

std::string_view spelling(ReductionOp op) {
  return name_in(std::array{"+", "*", "max", "min", "&", "|", "^", "&&", "||"}, op);
}

std::string to_string(const Expr& expr) { return Printer().expression(expr); }
std::string to_string(const Block& block) { return Printer().block(block); }

std::string to_string(const Function& function, const Block& code) {
  Printer printer;
  std::string parameters;
  for (const Variable* parameter : function.parameters) {
    parameters += fmt::format("{}{} {}", parameters.empty() ? "" : ", ", spelling(parameter->scalar),
                              printer.name(parameter));
  }
  return fmt::format("{} {}({}) {}\n", spelling(function.signature.result), function.name, parameters,
                     printer.block(code));
}

}  // namespace accsh::ir

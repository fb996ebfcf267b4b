#include "tests/fuzz/mutator.hpp"

#include <algorithm>
#include <cctype>
#include <string_view>
#include <vector>

namespace accsh::fuzz {
namespace {

using Words = std::vector<std::string_view>;

const std::vector<Words>& families() {
  static const std::vector<Words> all{
      {"+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "&&", "||", "<", "<=", ">", ">=", "==", "!=", ","},
      {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="},
      {"++", "--"},
      {"char", "short", "int", "long", "unsigned", "float", "double", "bool", "long double",
       "double _Complex", "size_t", "void", "int*", "const int", "static int"},
      {"parallel", "kernels", "serial"},
      {"gang", "worker", "vector", "seq", "auto", "independent", "collapse(2)", "tile(2, 3)", "async(1)"},
      {"copy", "copyin", "copyout", "create", "present", "no_create", "private", "firstprivate", "deviceptr",
       "attach", "detach", "delete", "self", "device"},
      {"break", "continue", "return"},
      {"if", "while", "switch"},
  };
  return all;
}

const Words& numbers() {
  static const Words all{"0",
                         "1",
                         "2",
                         "3",
                         "31",
                         "33",
                         "(-1)",
                         "255",
                         "1025",
                         "65537",
                         "2147483647",
                         "(-2147483647 - 1)",
                         "4294967296",
                         "9223372036854775807",
                         "18446744073709551615u",
                         "0.5",
                         "1e308"};
  return all;
}

bool is_word_character(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}
bool is_operator_character(char letter) {
  return std::string_view("+-*/%&|^<>=!").find(letter) != std::string_view::npos;
}
bool is_number(std::string_view token) { return std::isdigit(static_cast<unsigned char>(token[0])) != 0; }

Words tokens_of(std::string_view text) {
  Words tokens;
  for (const char* at = text.begin(); at != text.end();) {
    const char* end =
        std::find_if_not(at, text.end(), is_word_character(*at) ? is_word_character : is_operator_character);
    if (end != at) tokens.emplace_back(at, end);
    at = std::max(end, at + 1);
  }
  return tokens;
}

/// The line around a place, with its ending.
std::pair<std::size_t, std::size_t> line_at(const std::string& text, std::size_t place) {
  const std::size_t start = place == 0 ? 0 : text.rfind('\n', place - 1) + 1;
  return {start, std::min(text.find('\n', place), text.size() - 1) + 1 - start};
}

}  // namespace

std::string mutate(std::string text, std::minstd_rand& random) {
  const Words tokens = tokens_of(text);
  if (tokens.empty()) return text;
  if (random() % 4 == 0) {
    const auto [start, size] = line_at(text, random() % text.size());
    const std::string line = text.substr(start, size);
    const auto way = random() % 3;
    if (way != 0) text.erase(start, size);
    if (way != 1 && !text.empty()) text.insert(line_at(text, random() % text.size()).first, line);
    return text;
  }

  const std::size_t index = random() % tokens.size();
  const std::string_view token = tokens[index];
  const auto has_token = [&](const Words& words) { return std::ranges::count(words, token) != 0; };
  const auto family = std::ranges::find_if(families(), has_token);
  // A name nearby is likely to be in scope.
  constexpr std::size_t reach = 40;
  Words choices = is_number(token) ? numbers() : family != families().end() ? *family : Words{token};
  for (std::size_t near = index - std::min(index, reach); choices[0] == token && near < index; ++near) {
    if (is_word_character(tokens[near][0]) && is_word_character(token[0])) choices.push_back(tokens[near]);
  }
  const std::string choice(choices[random() % choices.size()]);
  return text.replace(static_cast<std::size_t>(token.data() - text.data()), token.size(), choice);
}

}  // namespace accsh::fuzz

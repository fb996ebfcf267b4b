// docs/library.md, with docs/mpi.md, and the library's table must name the same functions.
#include <algorithm>
#include <fstream>
#include <iterator>
#include <regex>
#include <set>
#include <sstream>

#include "runtime/runtime.hpp"
#include "stdlib/library.hpp"
#include "tests/catch.hpp"

namespace accsh::stdlib {
namespace {

using Names = std::set<std::string>;
using Texts = std::vector<std::string>;

std::string page(const std::string& name) {
  std::ostringstream text;
  text << std::ifstream(std::string(ACCSH_DOCS "/") + name).rdbuf();
  return text.str();
}

Texts split(const std::string& text, char separator) {
  Texts parts;
  std::istringstream stream(text);
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

/// Code is either a list of names, or one call or prototype.
Texts names_in(const std::string& cell) {
  Texts names;
  const Texts spans = split(cell, '`');
  for (std::size_t index = 1; index < spans.size(); index += 2) {
    std::string code = spans[index];
    if (const std::size_t open = code.find('('); open != std::string::npos) {
      const std::size_t start = code.find_last_of(" *", open) + 1;
      code = code.substr(start, open - start);
    }
    std::ranges::copy(split(code, ' '), std::back_inserter(names));
  }
  return names;
}

/// What the columns hold whose heading begins with "Function".
Names listed_in(const std::string& text) {
  Names names;
  Texts headings;
  for (const std::string& line : split(text, '\n')) {
    const Texts cells = line.starts_with('|') ? split(line, '|') : Texts();
    if (cells.empty() || headings.empty()) {
      headings = cells;
      continue;
    }
    for (std::size_t column = 0; column < std::min(cells.size(), headings.size()); ++column) {
      if (!headings[column].starts_with(" Function")) continue;
      for (const std::string& name : names_in(cells[column])) {
        names.insert(name);
        if (headings[column].find("suffixes") != std::string::npos) names.insert({name + 'f', name + 'l'});
      }
    }
  }
  return names;
}

/// The macros of a header, and of those that it includes, that stand for functions of <accsh.h>.
void add_macros(const Library& library, const std::string& header, Names& names) {
  const std::string text(library.header(header).value_or(""));
  const std::regex line(R"(#define (accsh_\w+)\(|#include <(.+)>)");
  for (std::sregex_iterator match(text.begin(), text.end(), line), end; match != end; ++match) {
    if ((*match)[1].matched) {
      names.insert((*match)[1]);
    } else {
      add_macros(library, (*match)[2], names);
    }
  }
}

Names public_functions() {
  runtime::Runtime runtime;
  const Library library(runtime, {});
  Names names;
  for (const std::string& name : library.names()) {
    const std::string_view text = library.declaration(name).value_or("");
    const bool is_function = (!text.starts_with("typedef") || text.ends_with('}')) &&
                             text.find(name + '(') != std::string_view::npos;
    if (is_function && !name.starts_with("__")) names.insert(name);
  }
  add_macros(library, "accsh.h", names);
  return names;
}

Texts without(const Names& names, const Names& others) {
  Texts rest;
  std::ranges::set_difference(names, others, std::back_inserter(rest));
  return rest;
}

}  // namespace

TEST_CASE("the docs list every function of the library, and no other") {
  const Names functions = public_functions();
  const Names listed = listed_in(page("library.md") + page("mpi.md"));
  CHECK(without(listed, functions) == Texts());
  CHECK(without(functions, listed) == Texts());
}

}  // namespace accsh::stdlib

#include "tests/fuzz/data_targets.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

#include "stdlib/data/csv.hpp"
#include "stdlib/data/npy.hpp"

namespace accsh::fuzz {
namespace {

using namespace stdlib::data;
using Family = Element::Family;

/// The input's length chooses what a script would ask for.
Element element_for(const std::string& bytes) {
  constexpr std::array<Element, 7> all{{{Family::real, 8},
                                        {Family::real, 4},
                                        {Family::integer, 4},
                                        {Family::natural, 8},
                                        {Family::complex, 16},
                                        {Family::real, 16},
                                        {Family::boolean, 1}}};
  return all[bytes.size() % all.size()];
}

template <typename Action>
void tolerate_faults(const Action& action) {
  try {
    action();
  } catch (const Fault& fault) {
    if (fault.diagnostic.kind == Kind::internal) std::abort();
  }
}

}  // namespace

void read_npy(const std::string& bytes) {
  std::string_view rest = bytes;
  const ReadBytes read = [&](char* to, std::size_t most) {
    const std::size_t count = rest.copy(to, most);
    rest.remove_prefix(count);
    return count;
  };
  tolerate_faults([&] {
    // The size of a pipe is not known, and then only the limit on memory bounds the array.
    const bool is_pipe = bytes.size() % 2 == 0;
    const NpyHeader header = read_npy_header(read, is_pipe ? std::nullopt : std::optional(bytes.size()));
    if (is_pipe && count_of(header.shape) > 1 << 20) return;
    const Element element = element_for(bytes);
    std::vector<char> array(count_of(header.shape) * element.bytes);
    read_npy_elements(read, header, element, array.data());
  });
}

void read_csv(const std::string& bytes) {
  CsvOptions options;
  const std::size_t way = bytes.size() % 11;
  options.fills_short_rows = way == 0;
  if (way == 1) options.has_header = false;
  if (way == 2) options.decimal_mark = ',';
  if (way == 3) options.columns = {"2", "x"};
  if (way == 4) options.footer_rows = options.skipped_lines = 1;
  tolerate_faults([&] {
    const CsvTable table(bytes, options);
    const Element element = element_for(bytes);
    std::vector<std::vector<char>> columns(table.columns(), std::vector<char>(table.rows() * element.bytes));
    std::vector<CsvTable::Target> targets;
    targets.reserve(columns.size());
    for (std::vector<char>& column : columns) targets.push_back({element, column.data(), element.bytes});
    table.store(targets);
  });
}

}  // namespace accsh::fuzz

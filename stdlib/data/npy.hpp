// NumPy's .npy format, versions 1 to 3. What is wrong with a file is thrown as a `Fault`.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "stdlib/data/elements.hpp"

namespace accsh::stdlib::data {

/// Gives the next bytes of a file, and how many there were. They are fewer than asked for only at its end.
using ReadBytes = std::function<std::size_t(char* to, std::size_t bytes)>;

struct NpyHeader {
  Element element;
  Shape shape;  ///< The array's size in bytes fits a `long`.
  bool is_big_endian = false;
  bool is_fortran_order = false;
};

/// If the file's size is known, it is found here to hold all that the header promises.
NpyHeader read_npy_header(const ReadBytes& read, std::optional<std::uint64_t> file_bytes);

/// Reads what follows the header into `to`, as `element`s in C's order. It needs only a few megabytes more.
void read_npy_elements(const ReadBytes& read, const NpyHeader& header, Element element, char* to);

/// All of a file that comes before the array's bytes.
std::string make_npy_header(Element element, const Shape& shape);

}  // namespace accsh::stdlib::data

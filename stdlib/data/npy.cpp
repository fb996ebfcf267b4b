#include "stdlib/data/npy.hpp"

#include <algorithm>
#include <cstring>
#include <set>

#include "stdlib/data/text.hpp"
#include "support/diagnostic.hpp"

namespace accsh::stdlib::data {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t longest_header = 1U << 20;
constexpr std::size_t most_axes = 64;
constexpr std::size_t piece_bytes = 2U << 20;

/// Reads the Python dictionary that describes the array.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  NpyHeader parse() {
    std::set<std::string_view> keys;
    expect("{");
    list_until("}", [&] {
      const std::string_view key = string();
      expect(":");
      value_of(key);
      keys.insert(key);
    });
    if (keys.size() != 3) fail("'descr', 'fortran_order' and 'shape'");
    if (!trim(rest_).empty()) fail("its end");
    return header_;
  }

 private:
  void value_of(std::string_view key) {
    if (key == "descr") {
      element();
    } else if (key == "fortran_order") {
      header_.is_fortran_order = take("True");
      if (!header_.is_fortran_order) expect("False");
    } else if (key == "shape") {
      header_.shape.clear();
      expect("(");
      list_until(")", [&] { extent(); });
    } else {
      throw Fault(Kind::file, {}, "its header has the unknown key {}", excerpt(key));
    }
  }

  void element() {
    if (take("[")) throw Fault(Kind::file, {}, "it holds records; save each field as an array of its own");
    const std::string_view spelling = string();
    std::string_view code = spelling;
    header_.is_big_endian = code.starts_with('>');
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    const auto bytes = code.empty() ? std::nullopt : whole_number(code.substr(1));
    if (bytes) header_.element = {static_cast<Element::Family>(code.front()), *bytes};
    if (!bytes || !header_.element.exists()) {
      throw Fault(Kind::file, {},
                  "its elements have the type {}, which is no number; convert them with astype",
                  excerpt(spelling));
    }
  }

  void extent() {
    rest_ = trim(rest_);
    const std::string_view digits = rest_.substr(0, rest_.find_first_not_of(decimal_digits));
    const auto value = whole_number(digits);
    if (!value || *value > INT64_MAX) fail("an extent");
    if (header_.shape.size() == most_axes) throw Fault(Kind::file, {}, "it has more than {} axes", most_axes);
    header_.shape.push_back(*value);
    rest_.remove_prefix(digits.size());
    take("L");  // Python 2 marked its long integers.
  }

  void list_until(std::string_view closer, const std::function<void()>& item) {
    while (!take(closer)) {
      item();
      if (!take(",")) return expect(closer);
    }
  }

  std::string_view string() {
    const char quote = take("\"") ? '"' : '\'';
    if (quote != '"') expect("'");
    const std::size_t end = rest_.find(quote);
    if (end == std::string_view::npos) fail("the end of a string");
    const std::string_view text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  bool take(std::string_view word) {
    rest_ = trim(rest_);
    return take_prefix(rest_, word);
  }

  void expect(std::string_view word) {
    if (!take(word)) fail(excerpt(word));
  }

  [[noreturn]] void fail(std::string_view wanted) const {
    throw Fault(Kind::file, {}, "its header is damaged: it has {} in the place of {}",
                rest_.empty() ? "nothing" : excerpt(rest_), wanted);
  }

  std::string_view rest_;
  NpyHeader header_;
};

std::string read_header_bytes(const ReadBytes& read, std::size_t count) {
  std::string bytes(count, '\0');
  if (read(bytes.data(), count) != count) throw Fault(Kind::file, {}, "it ends within its header");
  return bytes;
}

void read_magic(const ReadBytes& read) {
  std::string start(magic.size(), '\0');
  if (read(start.data(), start.size()) == 0) throw Fault(Kind::file, {}, "it is empty");
  if (start.starts_with("PK"))
    throw Fault(Kind::file, {}, "it is an .npz archive; unzip it to get .npy files");
  if (start != magic) throw Fault(Kind::file, {}, "it is no .npy file; make one with numpy.save");
}

Fault cut_short(const NpyHeader& header, std::uint64_t bytes) {
  return {Kind::file,
          {},
          "it is cut short: {} of '{}' needs {} bytes, but only {} follow the header",
          to_text(header.shape),
          header.element.name(),
          count_of(header.shape) * header.element.bytes,
          bytes};
}

/// Reads the elements piece by piece, and takes each piece through only those steps that it needs.
class Decoder {
 public:
  Decoder(const ReadBytes& read, const NpyHeader& header, Element element, char* to)
      : read_(read),
        header_(header),
        element_(element),
        to_(to),
        converts_(element != header.element || element.family == Element::Family::boolean),
        transposes_(header.is_fortran_order && header.shape.size() > 1) {}

  void decode() {
    const std::uint64_t total = count_of(header_.shape);
    const std::size_t most = std::min(total, piece_bytes / std::max(element_.bytes, header_.element.bytes));
    std::vector<char> raw(converts_ ? most * header_.element.bytes : 0);
    std::vector<char> unplaced(transposes_ ? most * element_.bytes : 0);
    for (; first_ < total; first_ += count_) {
      count_ = std::min(most, total - first_);
      char* converted = transposes_ ? unplaced.data() : to_ + first_ * element_.bytes;
      read_piece(converts_ ? raw.data() : converted);
      if (converts_) convert(raw.data(), converted);
      if (transposes_) place(converted);
    }
  }

 private:
  void read_piece(char* to) const {
    const std::size_t bytes = count_ * header_.element.bytes;
    if (const std::size_t got = read_(to, bytes); got != bytes)
      throw cut_short(header_, first_ * header_.element.bytes + got);
    if (!header_.is_big_endian) return;
    const std::size_t part = header_.element.part_bytes();
    for (char* at = to; at != to + bytes; at += part) std::reverse(at, at + part);
  }

  void convert(const char* from, char* to) const {
    for (std::size_t i = 0; i < count_; ++i, from += header_.element.bytes, to += element_.bytes) {
      if (store_number(load_number(header_.element, from), element_, to)) continue;
      throw Fault(Kind::file, {}, "{}{} is {}, which '{}' cannot hold; load it as '{}'",
                  header_.shape.empty() ? "" : "element ", to_text(index_of(first_ + i)),
                  to_text(header_.element, from), element_.name(),
                  header_.element == Element{Element::Family::real, 2} ? "float" : header_.element.name());
    }
  }

  /// The piece holds runs along the first axis. Going across them, it writes to neighbouring places.
  void place(const char* from) const {
    const std::uint64_t run = header_.shape.front();
    const std::uint64_t stride = count_of(std::span(header_.shape).subspan(1));
    std::vector<std::uint64_t> starts;
    for (std::uint64_t at = first_ - first_ % run; at < first_ + count_; at += run)
      starts.push_back(place_of(at));
    for (std::size_t along = 0; along < std::min(run, count_); ++along) {
      const std::uint64_t position = first_ % run + along;
      const std::uint64_t* start = &starts[position / run];
      char* row = to_ + position % run * stride * element_.bytes;
      for (std::uint64_t i = along; i < count_; i += run)
        std::memcpy(row + *start++ * element_.bytes, from + i * element_.bytes, element_.bytes);
    }
  }

  /// Where C's order has the element that is at `position` in Fortran's.
  [[nodiscard]] std::uint64_t place_of(std::uint64_t position) const {
    std::uint64_t place = 0;
    for (const std::uint64_t extent : header_.shape) {
      place = place * extent + position % extent;
      position /= extent;
    }
    return place;
  }

  [[nodiscard]] Shape index_of(std::uint64_t position) const {
    std::uint64_t place = transposes_ ? place_of(position) : position;
    Shape index(header_.shape.size());
    for (std::size_t axis = index.size(); axis-- > 0; place /= header_.shape[axis])
      index[axis] = place % header_.shape[axis];
    return index;
  }

  const ReadBytes& read_;
  const NpyHeader& header_;
  Element element_;
  char* to_;
  bool converts_;  ///< A file's `bool` may be any byte, and C's is 0 or 1.
  bool transposes_;
  std::uint64_t first_ = 0, count_ = 0;  ///< The elements of the piece, in the file's order.
};

}  // namespace

NpyHeader read_npy_header(const ReadBytes& read, std::optional<std::uint64_t> file_bytes) {
  read_magic(read);
  const std::string version = read_header_bytes(read, 2);
  const int major = static_cast<std::uint8_t>(version[0]);
  if (major < 1 || major > 3)
    throw Fault(Kind::file, {}, "it has version {} of the format, and accsh knows 1 to 3", major);
  const std::string field = read_header_bytes(read, major == 1 ? 2 : 4);
  std::size_t length = 0;
  std::memcpy(&length, field.data(), field.size());
  if (length > longest_header)
    throw Fault(Kind::file, {}, "its header is damaged: it claims {} bytes", length);

  NpyHeader header = HeaderParser(read_header_bytes(read, length)).parse();
  const std::uint64_t count = count_of(header.shape);
  if (count > INT64_MAX / header.element.bytes)
    throw Fault(Kind::file, {}, "its header is damaged: no array has the shape {}", to_text(header.shape));
  if (file_bytes) {
    const std::uint64_t rest =
        *file_bytes -
        std::min<std::uint64_t>(*file_bytes, magic.size() + version.size() + field.size() + length);
    if (rest < count * header.element.bytes) throw cut_short(header, rest);
  }
  return header;
}

void read_npy_elements(const ReadBytes& read, const NpyHeader& header, Element element, char* to) {
  Decoder(read, header, element, to).decode();
}

std::string make_npy_header(Element element, const Shape& shape) {
  constexpr std::size_t alignment = 64, preamble = magic.size() + 4;
  if (shape.size() > most_axes) throw Fault(Kind::file, {}, "an array has at most {} axes", most_axes);
  std::string extents;
  for (const std::uint64_t extent : shape)
    extents += fmt::format("{}{}", extents.empty() ? "" : ", ", extent);
  std::string text = fmt::format("{{'descr': '{}{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
                                 element.bytes == 1 ? '|' : '<', static_cast<char>(element.family),
                                 element.bytes, extents, shape.size() == 1 ? "," : "");
  text.append(alignment - 1 - (preamble + text.size()) % alignment, ' ') += '\n';
  std::string header(magic);
  header += {1, 0, static_cast<char>(text.size() & 0xFF), static_cast<char>(text.size() >> 8)};
  return header + text;
}

}  // namespace accsh::stdlib::data

// A product is a line with the build that made it, a line with two sizes, the compressed units, and their
// texts as they are: CMake and `strings` look for those in what a compiler has made.
#include "cc/product.hpp"

#include <fmt/core.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Compression.h>
#include <llvm/Support/FileOutputBuffer.h>
#include <llvm/Support/MemoryBuffer.h>

#include <nlohmann/json.hpp>

#include "shell/command_line.hpp"
#include "support/build_id.hpp"

namespace accsh {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(MacroOption, text, undefine)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ReaderOptions, macros, include_directories, quote_directories,
                                   first_includes, obeys_openacc, obeys_openmp, may_contract)
namespace engine {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Summary, defined, needed, texts)
}
}  // namespace accsh

namespace accsh::cc {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Unit, name, files, reading, summary, is_fast_math, is_for_cpu, wants_info)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Product, units, is_library, libraries, library_folders)

namespace {

namespace zlib = llvm::compression::zlib;

constexpr llvm::StringLiteral signature = "accsh-cc product of the build ";

std::string own_stamp() { return ACCSH_VERSION "-" + llvm::toHex(own_build_id(), true); }

std::optional<Product> unpack(llvm::StringRef bytes) {
  constexpr std::size_t best_ratio = 1032;  // Of zlib.
  std::size_t packed_size = 0, size = 0;
  if (bytes.consumeInteger(10, packed_size) || !bytes.consume_front(" ") || bytes.consumeInteger(10, size) ||
      !bytes.consume_front("\n") || packed_size > bytes.size() || size / best_ratio > packed_size)
    return std::nullopt;

  llvm::SmallVector<std::uint8_t, 0> plain;
  if (errorToBool(zlib::decompress(llvm::arrayRefFromStringRef(bytes.take_front(packed_size)), plain, size)))
    return std::nullopt;
  try {
    return nlohmann::json::from_msgpack(plain.begin(), plain.end()).get<Product>();
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

}  // namespace

engine::Source Unit::source() const {
  auto options = std::make_shared<ReaderOptions>(reading);
  options->read_file = [texts = files](const std::string& path) {
    const auto found = texts.find(path);
    return found == texts.end() ? std::nullopt : std::optional(found->second);
  };
  std::optional<std::string> text = options->read_file(name);
  return {.name = name, .text = std::move(text), .own_options = std::move(options)};
}

std::string encode(const Product& product) {
  const std::vector<std::uint8_t> plain = nlohmann::json::to_msgpack(product);
  llvm::SmallVector<std::uint8_t, 0> packed;
  zlib::compress(plain, packed, zlib::BestSpeedCompression);

  std::string bytes = fmt::format("{}{}\n{} {}\n", signature.str(), own_stamp(), packed.size(), plain.size());
  bytes.append(packed.begin(), packed.end()).push_back('\0');
  for (const Unit& unit : product.units) bytes += unit.summary.texts;
  return bytes;
}

std::optional<Product> decode(std::string_view bytes, const std::string& name) {
  llvm::StringRef rest = bytes;
  if (!rest.consume_front(signature)) return std::nullopt;

  const auto [stamp, content] = rest.split('\n');
  if (stamp != own_stamp()) {
    throw shell::UsageError(
        fmt::format("'{}' was made by another build of accsh-cc ({:.18}, and this is {:.18}); "
                    "build it again, as with 'make clean'",
                    name, stamp.str(), own_stamp()));
  }
  std::optional<Product> product = unpack(content);
  if (!product) throw shell::UsageError(fmt::format("'{}' is damaged; build it again", name));
  return product;
}

std::string read_whole(const std::string& path) {
  const auto file = llvm::MemoryBuffer::getFileOrSTDIN(path);
  if (!file) throw shell::UsageError(fmt::format("cannot read '{}': {}", path, file.getError().message()));
  return (*file)->getBuffer().str();
}

void write_whole(const std::string& path, std::string_view bytes, bool is_executable) {
  using Buffer = llvm::FileOutputBuffer;
  auto file = Buffer::create(path, bytes.size(), is_executable ? Buffer::F_executable : 0);
  if (file) std::ranges::copy(bytes, (*file)->getBufferStart());
  if (llvm::Error error = file ? (*file)->commit() : file.takeError())
    throw shell::UsageError(fmt::format("cannot write '{}': {}", path, toString(std::move(error))));
}

}  // namespace accsh::cc

#include "runtime/gpu/recorded_calls.hpp"

#include <bit>
#include <cstring>
#include <utility>

#include "runtime/thread.hpp"

namespace accsh::runtime::gpu {
namespace {

std::uint64_t word_of(float value) { return std::bit_cast<std::uint32_t>(value); }
std::uint64_t word_of(double value) { return std::bit_cast<std::uint64_t>(value); }

/// Reads the arguments of one record. Strings become locals of the thread.
class Decoder {
 public:
  Decoder(Thread& thread, std::span<const std::uint64_t> words) : thread_(thread), words_(words) {}

  Value decode(Scalar type) {
    switch (type) {
      case Scalar::f32: return {.f32 = single()};
      case Scalar::f64: return {.f64 = real()};
      case Scalar::c32: return {.c32 = {single(), single()}};
      case Scalar::c64: return {.c64 = {real(), real()}};
      case Scalar::ptr: return {.pointer = string()};
      default: return {.integer = wrap(type, take(1)[0])};
    }
  }

 private:
  std::span<const std::uint64_t> take(std::uint64_t count) {
    if (count > words_.size()) throw Fault(Kind::internal, {}, "a call that a kernel recorded is cut short");
    return std::exchange(words_, words_.subspan(count)).first(count);
  }
  float single() { return std::bit_cast<float>(static_cast<std::uint32_t>(take(1)[0])); }
  double real() { return std::bit_cast<double>(take(1)[0]); }

  Pointer string() {
    const Address address = take(1)[0];
    const std::uint64_t length = take(1)[0];
    if (length == 0) return {address, &no_bounds};
    const auto bytes = take(length / 8 + (length % 8 != 0 ? 1 : 0));
    const Pointer copy = thread_.locals.allocate(length, 16, nullptr);
    std::memcpy(reinterpret_cast<void*>(copy.address), bytes.data(), length);
    return copy;
  }

  Thread& thread_;
  std::span<const std::uint64_t> words_;
};

void replay(Thread& thread, const DeviceSite& site, std::span<const std::uint64_t> words) {
  Decoder decoder(thread, words);
  std::vector<Value> arguments;
  arguments.reserve(site.types.size());
  for (const Scalar type : site.types) arguments.push_back(decoder.decode(type));
  Call call{&thread, site.site, arguments.data(), site.types.data(), arguments.size(), {}};
  site.invoke(call);
}

}  // namespace

void encode(Scalar type, const Value& value, std::vector<std::uint64_t>& words) {
  switch (type) {
    case Scalar::f32: words.push_back(word_of(value.f32)); break;
    case Scalar::f64: words.push_back(word_of(value.f64)); break;
    case Scalar::c32: words.insert(words.end(), {word_of(value.c32[0]), word_of(value.c32[1])}); break;
    case Scalar::c64: words.insert(words.end(), {word_of(value.c64[0]), word_of(value.c64[1])}); break;
    case Scalar::ptr:
      words.insert(words.end(),
                   {value.pointer.address, value.pointer.bounds->base, value.pointer.bounds->size});
      break;
    default: words.push_back(value.integer); break;
  }
}

void replay_calls(Thread& thread, std::span<const std::uint64_t> records,
                  const std::function<const DeviceSite*(SiteId)>& site_of) {
  // A record that did not fit was not written, and reads as one of size zero.
  while (records.size() >= 2 && records[0] / 8 >= 2 && records[0] / 8 <= records.size()) {
    const auto record = records.first(records[0] / 8);
    records = records.subspan(record.size());
    const DeviceSite* site = site_of(record[1]);
    if (site != nullptr && site->what == DeviceSite::What::call) replay(thread, *site, record.subspan(2));
    thread.reset();
  }
}

}  // namespace accsh::runtime::gpu

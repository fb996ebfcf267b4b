// Python's objects as the values of the public API.
#pragma once

#include <pybind11/pybind11.h>

#include <accsh/dynamic.hpp>
#include <span>
#include <stdexcept>
#include <vector>

namespace accsh::python {

/// An object that no `Value` can stand for.
struct BadArgument : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The arguments of one call. Their arrays stay where they are for as long as this lives. It needs the GIL.
class Arguments {
 public:
  Arguments() = default;
  Arguments(const Arguments&) = delete;
  Arguments& operator=(const Arguments&) = delete;
  ~Arguments();

  /// Once only. Throws `BadArgument`, and what the objects' own methods raise.
  void take(const pybind11::args& objects);

  [[nodiscard]] std::span<const Value> values() const { return values_; }

 private:
  Value value_of(pybind11::handle object);
  [[nodiscard]] Value number_of(pybind11::handle object) const;
  [[nodiscard]] Buffer buffer_of(const Py_buffer& view) const;
  Buffer dlpack_buffer_of(pybind11::handle array);
  [[noreturn]] void refuse(const std::string& reason) const;

  std::vector<Value> values_;
  std::vector<Py_buffer>
      views_;  ///< It never grows past its first capacity, as a view may point into itself.
  std::vector<pybind11::object> capsules_;
};

}  // namespace accsh::python

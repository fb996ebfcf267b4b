#include "python/arguments.hpp"

#include <dlpack/dlpack.h>

#include <optional>
#include <string_view>

namespace accsh::python {
namespace {

namespace py = pybind11;
using Family = Buffer::Family;

constexpr auto not_contiguous =
    "is strided, or not in C's order; pass a contiguous array, as from 'ascontiguousarray'";
constexpr auto not_numbers = "has elements that are not plain numbers in this machine's byte order";

/// The format is that of the module `struct`.
std::optional<Family> family_of_format(std::string_view format) {
  if (format.find_first_of("@=<") == 0) format.remove_prefix(1);
  if (format == "Zf" || format == "Zd" || format == "Zg") return Family::complex;
  const auto is_one_of = [&](std::string_view letters) {
    return format.size() == 1 && letters.find(format[0]) != std::string_view::npos;
  };
  if (is_one_of("dfge")) return Family::real;
  if (is_one_of("ilqhbnc")) return Family::signed_integer;
  if (is_one_of("ILQHBN")) return Family::unsigned_integer;
  return format == "?" ? std::optional(Family::boolean) : std::nullopt;
}

std::optional<Family> family_of_tensor(DLDataType type) {
  constexpr std::uint8_t boolean_code = 6;  // Headers before DLPack 0.8 have no name for it.
  if (type.lanes != 1 || type.bits % 8 != 0) return std::nullopt;
  switch (type.code) {
    case kDLInt: return Family::signed_integer;
    case kDLUInt: return Family::unsigned_integer;
    case kDLFloat: return Family::real;
    case kDLComplex: return Family::complex;
    case boolean_code: return Family::boolean;
    default: return std::nullopt;
  }
}

/// Nothing unless the elements lie side by side in C's order.
std::optional<std::size_t> contiguous_size(const DLTensor& tensor) {
  std::int64_t size = 1;
  bool has_gaps = false;
  for (int axis = tensor.ndim; axis-- > 0; size *= tensor.shape[axis])
    has_gaps |= tensor.strides != nullptr && tensor.shape[axis] > 1 && tensor.strides[axis] != size;
  return has_gaps && size != 0 ? std::nullopt : std::optional(static_cast<std::size_t>(size));
}

}  // namespace

Arguments::~Arguments() {
  for (Py_buffer& view : views_) PyBuffer_Release(&view);
}

void Arguments::take(const py::args& objects) {
  values_.reserve(objects.size());
  views_.reserve(objects.size());
  for (const py::handle object : objects) values_.push_back(value_of(object));
}

Value Arguments::value_of(py::handle object) {
  if (PyLong_Check(object.ptr()) || PyFloat_CheckExact(object.ptr())) return number_of(object);
  if (object.is_none()) return {};
  if (PyUnicode_Check(object.ptr())) return std::string(py::reinterpret_borrow<py::str>(object));
  if (PyObject_CheckBuffer(object.ptr()) != 0) {
    Py_buffer& view = views_.emplace_back();
    if (PyObject_GetBuffer(object.ptr(), &view, PyBUF_RECORDS_RO) == 0) {
      const bool is_scalar = view.ndim == 0 && py::hasattr(object, "item");  // Of NumPy.
      return is_scalar ? number_of(object.attr("item")()) : buffer_of(view);
    }
    PyErr_Clear();  // An array on a device may offer the protocol and then refuse it.
  }
  if (py::isinstance<Reference>(object)) return object.cast<Reference>();
  return py::hasattr(object, "__dlpack__") ? dlpack_buffer_of(object) : number_of(object);
}

Value Arguments::number_of(py::handle object) const {
  PyObject* number = object.ptr();
  if (PyBool_Check(number)) return number == Py_True;
  if (PyLong_Check(number)) {
    int overflow = 0;
    const std::int64_t value = PyLong_AsLongLongAndOverflow(number, &overflow);
    if (overflow == 0) return value;
    const std::uint64_t large = PyLong_AsUnsignedLongLong(number);
    if (PyErr_Occurred() == nullptr) return large;
    PyErr_Clear();
    refuse("is an integer of more than 64 bits");
  }
  if (PyFloat_Check(number)) return PyFloat_AS_DOUBLE(number);
  if (PyComplex_Check(number))
    return std::complex(PyComplex_RealAsDouble(number), PyComplex_ImagAsDouble(number));
  refuse(std::string("is a '") + Py_TYPE(number)->tp_name +
         "'; pass a number, a string, an array, a Reference or None");
}

Buffer Arguments::buffer_of(const Py_buffer& view) const {
  const std::optional<Family> family = family_of_format(view.format != nullptr ? view.format : "B");
  if (!family) refuse(not_numbers);
  if (PyBuffer_IsContiguous(&view, 'C') == 0) refuse(not_contiguous);
  return {.data = view.buf,
          .size = static_cast<std::size_t>(view.len / view.itemsize),
          .family = *family,
          .element_bytes = static_cast<std::size_t>(view.itemsize),
          .is_writable = view.readonly == 0};
}

/// The capsule is left unconsumed, so that it frees its tensor itself.
Buffer Arguments::dlpack_buffer_of(py::handle array) {
  constexpr int default_stream = 1;  // The producer makes it wait for the array; `Buffer` follows it.
  const int device = py::int_(array.attr("__dlpack_device__")()[py::int_(0)]);
  const bool is_on_device = device == kDLCUDA || device == kDLCUDAManaged;
  if (!is_on_device && device != kDLCPU && device != kDLCUDAHost) refuse("is on a device that is not CUDA's");
  const py::object exporter = array.attr("__dlpack__");
  const py::object& capsule =
      capsules_.emplace_back(is_on_device ? exporter(py::arg("stream") = default_stream) : exporter());
  const auto* managed = static_cast<DLManagedTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
  if (managed == nullptr) throw py::error_already_set();

  const DLTensor& tensor = managed->dl_tensor;
  const std::optional<Family> family = family_of_tensor(tensor.dtype);
  if (!family) refuse(not_numbers);
  const std::optional<std::size_t> size = contiguous_size(tensor);
  if (!size) refuse(not_contiguous);
  return {.data = static_cast<const std::byte*>(tensor.data) + tensor.byte_offset,
          .size = *size,
          .family = *family,
          .element_bytes = tensor.dtype.bits / 8U,
          .is_writable = true,
          .is_on_device = is_on_device};
}

void Arguments::refuse(const std::string& reason) const {
  throw BadArgument("argument " + std::to_string(values_.size() + 1) + " " + reason);
}

}  // namespace accsh::python

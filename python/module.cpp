// accsh._native: the public API, with the GIL released while it runs. accsh/__init__.py gives it its face.
#include <pybind11/complex.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <mutex>
#include <optional>

#include "python/arguments.hpp"
#include "python/ctrl_c.hpp"
#include "python/make_engine.hpp"

namespace accsh::python {
namespace {

namespace py = pybind11;

/// It is slow to ask, so each thread asks once.
bool is_main_thread() {
  thread_local const bool is_main =
      py::module_::import("threading").attr("main_thread")().attr("ident").cast<unsigned long>() ==
      PyThread_get_thread_ident();
  return is_main;
}

/// An engine that Python's threads take turns with.
class SharedEngine {
 public:
  explicit SharedEngine(Options options)
      : engine_(std::make_unique<Engine>(make_engine(std::move(options)))) {}
  SharedEngine(const SharedEngine&) = delete;
  SharedEngine& operator=(const SharedEngine&) = delete;

  /// The engine waits for its threads, and one of them may be waiting to print.
  ~SharedEngine() {
    PyThreadState* state = PyEval_SaveThread();
    engine_.reset();
    PyEval_RestoreThread(state);
  }

  template <typename Action>
  auto use(const Action& action) {
    const bool hears_ctrl_c = is_main_thread();
    try {
      const py::gil_scoped_release released;
      const std::scoped_lock lock(mutex_);
      std::optional<CtrlC> ctrl_c;
      if (hears_ctrl_c) ctrl_c.emplace(*engine_);
      return action(*engine_);
    } catch (const Error&) {
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
      throw;
    }
  }

 private:
  std::unique_ptr<Engine> engine_;
  std::recursive_mutex mutex_;  ///< A call from the script's own output is the engine's to refuse.
};

struct BoundFunction {
  Value call(const py::args& objects) const {
    Arguments arguments;
    arguments.take(objects);
    return engine->use([&](Engine&) { return function(arguments.values()); });
  }

  std::shared_ptr<SharedEngine> engine;
  DynamicFunction function;
  Prototype prototype;
};

std::vector<BoundFunction> functions_of(const std::shared_ptr<SharedEngine>& shared) {
  return shared->use([&](Engine& engine) {
    std::vector<BoundFunction> functions;
    for (const Prototype& prototype : engine.functions())
      functions.push_back({shared, engine.function(prototype.name), prototype});
    return functions;
  });
}

/// The engine calls it without the GIL, and on any thread.
TextCallback writer_of(const py::function& write) {
  const std::shared_ptr<py::function> kept(new py::function(write), [](const py::function* function) {
    const py::gil_scoped_acquire held;
    delete function;
  });
  return [kept](std::string_view text) {
    const py::gil_scoped_acquire held;
    (*kept)(py::bytes(text.data(), text.size()));
  };
}

void raise_error(const char* type, const char* report, const Error::Cause& cause) {
  const py::object error_class = py::module_::import("accsh.errors").attr(type);
  const py::object text = py::bytes(report).attr("decode")("utf-8", "replace").attr("rstrip")();
  PyErr_SetObject(error_class.ptr(),
                  error_class(text, cause.kind, cause.file, cause.line, cause.column).ptr());
}

void translate(std::exception_ptr exception) {
  try {
    std::rethrow_exception(std::move(exception));
  } catch (const Error& error) {
    const bool is_of_argument = error.phase() == Error::Phase::setup && error.kind() == "type";
    raise_error(is_of_argument ? "ArgumentError" : "Error", error.what(),
                {error.phase(), error.kind(), error.file(), error.line(), error.column()});
  } catch (const BadArgument& error) {
    raise_error("ArgumentError", error.what(), {.kind = "type"});
  }
}

void bind_options(py::module_& module) {
  py::enum_<Device>(module, "Device")
      .value("auto", Device::automatic)
      .value("gpu", Device::gpu)
      .value("cpu", Device::cpu)
      .value("interp", Device::interp);
  py::class_<Options>(module, "Options")
      .def(py::init())
      .def_readwrite("device", &Options::device)
      .def_readwrite("threads", &Options::threads)
      .def_readwrite("defines", &Options::defines)
      .def_readwrite("include_paths", &Options::include_paths)
      .def_readwrite("libraries", &Options::libraries)
      .def_readwrite("library_paths", &Options::library_paths)
      .def_readwrite("check", &Options::check)
      .def_readwrite("fast_math", &Options::fast_math)
      .def_readwrite("sandboxed", &Options::sandboxed);
}

void bind_values(py::module_& module) {
  py::class_<Reference>(module, "Reference", "A script's pointer, which can be passed back to it.")
      .def("__repr__",
           [](const Reference& reference) { return "<accsh.Reference to " + reference.target + ">"; });
  py::class_<BoundFunction>(module, "Function", "A script's function. It always calls the latest definition.")
      .def("__call__", &BoundFunction::call)
      .def_property_readonly("name", [](const BoundFunction& bound) { return bound.prototype.name; })
      .def_property_readonly("prototype", [](const BoundFunction& bound) { return bound.prototype.text; })
      .def_property_readonly("file", [](const BoundFunction& bound) { return bound.prototype.place.file; })
      .def("__repr__",
           [](const BoundFunction& bound) { return "<accsh.Function " + bound.prototype.text + ">"; });
}

void bind_engine(py::module_& module) {
  py::class_<SharedEngine, std::shared_ptr<SharedEngine>>(module, "Engine")
      .def(py::init([](Options options, const py::function& write_output, const py::function& write_error) {
        options.on_output = writer_of(write_output);
        options.on_warning = options.on_error_output = writer_of(write_error);
        return std::make_shared<SharedEngine>(std::move(options));
      }))
      .def("eval",
           [](SharedEngine& shared, const std::string& source, const std::string& name) {
             return shared.use([&](Engine& engine) { return engine.eval(source, name); });
           })
      .def("evaluate",
           [](SharedEngine& shared, const std::string& expression) {
             return shared.use([&](Engine& engine) { return engine.evaluate(expression); });
           })
      .def("functions", functions_of);
}

}  // namespace
}  // namespace accsh::python

PYBIND11_MODULE(_native, module) {
  pybind11::register_local_exception_translator(accsh::python::translate);
  accsh::python::bind_options(module);
  accsh::python::bind_values(module);
  accsh::python::bind_engine(module);
}

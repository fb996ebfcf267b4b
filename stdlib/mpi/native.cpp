#include "stdlib/mpi/native.hpp"

#include <dlfcn.h>

#include "support/diagnostic.hpp"

namespace accsh::stdlib::mpi {
namespace {

struct Loaded {
  // Open MPI's plug-ins look for its symbols in the whole process.
  void* library = dlopen("libmpi.so.40", RTLD_LAZY | RTLD_GLOBAL);
  std::string missing = library == nullptr ? dlerror() : "";
};

const Loaded& loaded() {
  static const Loaded once;
  return once;
}

}  // namespace

const std::string& load_library() { return loaded().missing; }

void* find_symbol(const char* name) { return dlsym(loaded().library, name); }

void* symbol(const char* name) {
  void* address = find_symbol(name);
  if (address == nullptr)
    throw Fault(Kind::link, {}, "the installed Open MPI lacks {}; install a newer one", name);
  return address;
}

}  // namespace accsh::stdlib::mpi

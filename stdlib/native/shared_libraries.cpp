#include "stdlib/native/shared_libraries.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "support/diagnostic.hpp"

namespace accsh::stdlib::native {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

/// A C program needs these, where a script has the functions built in.
constexpr std::array<std::string_view, 3> built_in{"mpi", "gomp", "omp"};

/// The parts of glibc, whose development files are linker scripts or empty archives.
constexpr std::array<std::string_view, 5> system_files{"libc.so.6", "libm.so.6", "libpthread.so.0",
                                                       "librt.so.1", "libdl.so.2"};

constexpr const char* loader_cache = "/etc/ld.so.cache";

void add_from_environment(const char* variable, const char* suffix, Paths& folders) {
  const char* value = std::getenv(variable);
  std::istringstream list(value != nullptr ? value : "");
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!folder.empty()) folders.push_back(fs::path(folder) / suffix);
  }
}

/// Where to look, in order. The loader's cache stands for all the folders that it lists.
Paths places_to_search(std::span<const std::string> folders) {
  Paths places(folders.begin(), folders.end());
  add_from_environment("LIBRARY_PATH", "", places);
  add_from_environment("LD_LIBRARY_PATH", "", places);
  add_from_environment("CUDA_HOME", "lib64", places);
  add_from_environment("CUDA_PATH", "lib64", places);
  places.insert(places.end(), {loader_cache, "/usr/local/lib", "/usr/lib/x86_64-linux-gnu", "/usr/lib64",
                               "/usr/lib", "/usr/local/cuda/lib64", "/opt/cuda/lib64"});
  // CUDA's stand-ins are for linkers, and do nothing. Its container images name them in LIBRARY_PATH.
  std::erase_if(places,
                [](const fs::path& place) { return (place / "").parent_path().filename() == "stubs"; });
  return places;
}

Paths files_in(const fs::path& place) {
  Paths files;
  if (place == loader_cache) {
    std::ifstream cache(place, std::ios::binary);
    for (std::string text; std::getline(cache, text, '\0');) {
      if (text.starts_with('/')) files.emplace_back(text);
    }
    return files;
  }
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(place, error)) files.push_back(entry.path());
  return files;
}

/// A libNAME.so may also be a linker script, or be made for another processor.
bool is_loadable(const fs::path& file) {
  Elf64_Ehdr header{};
  std::ifstream(file, std::ios::binary).read(reinterpret_cast<char*>(&header), sizeof header);
  return std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_machine == EM_X86_64;
}

/// The file of that very name, or else the one that adds the highest version to it.
std::optional<fs::path> best_in(const fs::path& place, const std::string& name) {
  std::optional<fs::path> best;
  for (const fs::path& file : files_in(place)) {
    const std::string own = file.filename();
    if (!own.starts_with(name)) continue;
    const bool is_version = own.size() > name.size() && own[name.size()] == '.' &&
                            own.find_first_not_of(".0123456789", name.size()) == std::string::npos;
    if ((own != name && !is_version) || !is_loadable(file)) continue;
    if (own == name) return file;
    if (!best || ::strverscmp(own.c_str(), best->filename().c_str()) > 0) best = file;
  }
  return best;
}

Fault not_found(const std::string& name, const std::string& file, const Paths& places) {
  Fault fault(Kind::link, {},
              "cannot find the library '{}': there is no {}; install it, or name its folder with -L", name,
              file);
  for (const fs::path& place : places) {
    const fs::path archive = place / fs::path(file).replace_extension(".a");
    std::error_code error;
    if (!fs::exists(archive, error)) continue;
    return std::move(fault).note({}, "{} is a static library, which cannot be loaded; build a shared one",
                                 archive.string());
  }
  if (name.starts_with("lib") && file != name)
    fault.diagnostic.note({}, "-l adds 'lib' itself; try '{}'", name.substr(3));
  return fault;
}

std::string locate(const std::string& name, std::span<const std::string> folders) {
  if (name.find('/') != std::string::npos) return name;
  Paths places = places_to_search(folders);
  std::string file = fmt::format("lib{}.so", name);
  if (name.starts_with(':')) {
    file = name.substr(1);
  } else if (name.ends_with(".so") || name.find(".so.") != std::string::npos) {
    file = name;
    places.insert(places.begin(), ".");
  }
  for (const fs::path& place : places) {
    if (const std::optional<fs::path> found = best_in(place, file)) return *found;
  }
  throw not_found(name, file, places);
}

/// A library may need one that is named after it, as `-lgsl -lgslcblas` has it, so a failure is tried again.
std::vector<void*> open_all(const std::vector<std::string>& files) {
  std::vector<void*> handles(files.size());
  for (std::size_t open = 0; open < files.size();) {
    const std::size_t before = open;
    std::string failure;
    for (std::size_t index = 0; index < files.size(); ++index) {
      if (handles[index] != nullptr) continue;
      handles[index] = ::dlopen(files[index].c_str(), RTLD_NOW | RTLD_GLOBAL);
      if (handles[index] != nullptr) {
        ++open;
      } else {
        failure = ::dlerror();
      }
    }
    if (open != before) continue;
    throw Fault(Kind::link, {}, "cannot load a library: {}", failure)
        .note({}, "if it needs another library, name that one with -l too");
  }
  return handles;
}

bool defines(void* handle, void* address) {
  void* own = nullptr;
  void* holder = nullptr;
  Dl_info unused;
  return ::dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&own)) == 0 &&
         ::dladdr1(address, &unused, &holder, RTLD_DL_LINKMAP) != 0 && holder == own;
}

ir::NativeSymbol symbol_at(void* address) {
  ir::NativeSymbol symbol{.address = reinterpret_cast<std::uint64_t>(address)};
  void* found = nullptr;
  Dl_info unused;
  if (::dladdr1(address, &unused, &found, RTLD_DL_SYMENT) == 0) return symbol;  // It is a thread's own.
  // A function that the loader has chosen for this processor has no entry at its address.
  const auto* entry = static_cast<const Elf64_Sym*>(found);
  symbol.is_function = entry == nullptr || ELF64_ST_TYPE(entry->st_info) != STT_OBJECT;
  if (!symbol.is_function) symbol.size = entry->st_size;
  return symbol;
}

}  // namespace

SharedLibraries::SharedLibraries(std::span<const std::string> names, std::span<const std::string> folders) {
  std::vector<std::string> files;
  for (const std::string& name : names) {
    if (std::ranges::count(built_in, name) != 0) continue;
    const std::string stem = fmt::format("lib{}.so.", name);
    const auto* system =
        std::ranges::find_if(system_files, [&](std::string_view file) { return file.starts_with(stem); });
    has_third_party_ |= system == system_files.end();
    files.push_back(system != system_files.end() ? std::string(*system) : locate(name, folders));
  }
  handles_ = open_all(files);
}

std::optional<ir::NativeSymbol> SharedLibraries::find(const std::string& name) const {
  void* inherited = nullptr;
  for (void* handle : handles_) {
    void* address = ::dlsym(handle, name.c_str());
    if (address != nullptr && defines(handle, address)) return symbol_at(address);
    if (inherited == nullptr) inherited = address;
  }
  if (inherited == nullptr) return std::nullopt;
  return symbol_at(inherited);
}

bool is_in_loaded_object(std::uint64_t address) {
  Dl_info unused;
  return ::dladdr(reinterpret_cast<void*>(address), &unused) != 0;
}

}  // namespace accsh::stdlib::native

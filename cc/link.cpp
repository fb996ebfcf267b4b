#include "cc/link.hpp"

#include <fmt/core.h>
#include <llvm/BinaryFormat/Magic.h>
#include <llvm/Object/Archive.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <set>

#include "cc/compile.hpp"
#include "cc/idle_flags.hpp"
#include "cc/warnings.hpp"
#include "shell/command_line.hpp"

namespace accsh::cc {
namespace {

template <typename T>
T checked(llvm::Expected<T> result, const std::string& archive) {
  if (result) return std::move(*result);
  throw shell::UsageError(
      fmt::format("cannot read the archive '{}': {}", archive, toString(result.takeError())));
}

void add_once(std::vector<std::string>& list, const std::string& entry) {
  if (std::ranges::count(list, entry) == 0) list.push_back(entry);
}

/// The system's C library, which a program needs only for what accsh lacks.
bool is_part_of_libc(const std::string& library) { return matches_one("c m pthread rt dl", library); }

class Linker {
 public:
  Linker(const Command& command, const shell::Console& console) : command_(command), console_(console) {}

  Product link() && {
    for (const std::string& folder : command_.library_folders)
      add_once(product_.library_folders, std::filesystem::absolute(folder));
    for (const Input& input : command_.inputs) add(input);

    product_.is_library = command_.goal == Command::Goal::shared_library;
    if (command_.goal == Command::Goal::executable) needed_.emplace_back("main");
    take_needed_members();
    if (command_.goal == Command::Goal::executable) check_program();
    return std::move(product_);
  }

 private:
  /// A member of an archive, or a shared library. It is linked whole or not at all.
  using Member = std::vector<Unit>;

  void add(const Input& input) {
    switch (input.kind) {
      case Input::Kind::source: return take(compile(command_, input.name, console_));
      case Input::Kind::file: return add_file(input.name, input.is_whole);
      case Input::Kind::library: return add_library(input);
    }
  }

  /// One of accsh-cc's own is linked now. Any other is opened when the program runs.
  void add_library(const Input& input) {
    const std::string& name = input.name;
    const std::vector<std::string> files = name.starts_with(':')
                                               ? std::vector{name.substr(1)}
                                               : std::vector{"lib" + name + ".so", "lib" + name + ".a"};
    for (const std::string& folder : command_.library_folders) {
      for (const std::string& file : files) {
        const std::string path = std::filesystem::path(folder) / file;
        std::error_code error;
        if (std::filesystem::is_regular_file(path, error) && is_own_library(path))
          return add_file(path, input.is_whole);
      }
    }
    if (name != "atomic") add_once(product_.libraries, name);
  }

  static bool is_own_library(const std::string& path) {
    const std::string bytes = read_whole(path);
    if (llvm::identify_magic(bytes) != llvm::file_magic::archive) return decode(bytes, path).has_value();
    bool has_own = false;
    for_each_member(bytes, path, [&](std::string_view member, const std::string& name) {
      has_own = has_own || decode(member, name).has_value();
    });
    return has_own;
  }

  static void for_each_member(const std::string& bytes, const std::string& path,
                              const std::function<void(std::string_view, const std::string&)>& visit) {
    const auto archive = checked(llvm::object::Archive::create({bytes, path}), path);
    llvm::Error error = llvm::Error::success();
    std::vector<llvm::object::Archive::Child> members;
    for (const auto& member : archive->children(error)) members.push_back(member);
    if (error) checked<int>(std::move(error), path);
    for (const auto& member : members)
      visit(checked(member.getBuffer(), path),
            fmt::format("{}({})", path, checked(member.getName(), path).str()));
  }

  void add_file(const std::string& path, bool is_whole) {
    const std::string bytes = read_whole(path);
    const llvm::file_magic magic = llvm::identify_magic(bytes);
    if (magic == llvm::file_magic::elf_shared_object) return add_native(path);
    if (magic != llvm::file_magic::archive) return add_product(bytes, path, true);
    for_each_member(bytes, path, [&](std::string_view member, const std::string& name) {
      add_product(member, name, is_whole);
    });
  }

  /// CMake names even the system's libraries by their paths, and accsh knows some by name.
  void add_native(const std::filesystem::path& path) {
    const std::string file = path.filename();
    const bool is_known =
        matches_one("libmpi.so* libgomp.so* libomp.so* lib[cm].so* libpthread.so* librt.so* libdl.so*", file);
    add_once(product_.libraries,
             is_known ? file.substr(3, file.find('.') - 3) : std::filesystem::absolute(path).string());
  }

  void add_product(std::string_view bytes, const std::string& name, bool is_wanted) {
    std::optional<Product> product = decode(bytes, name);
    if (!product && matches_one("*/lib[cm].so", name)) return add_native(name);  // Those are linker scripts.
    if (!product) {
      throw shell::UsageError(fmt::format(
          "'{}' was not made by accsh-cc; compile its source with accsh-cc, or link it as a shared library",
          name));
    }
    for (const std::string& library : product->libraries) add_once(product_.libraries, library);
    for (const std::string& folder : product->library_folders) add_once(product_.library_folders, folder);
    if (!is_wanted || product->is_library) return offer(std::move(product->units));
    for (Unit& unit : product->units) take(std::move(unit));
  }

  void take(Unit unit) {
    defined_.insert(unit.summary.defined.begin(), unit.summary.defined.end());
    needed_.insert(needed_.end(), unit.summary.needed.begin(), unit.summary.needed.end());
    product_.units.push_back(std::move(unit));
  }

  void offer(Member units) {
    Member& member = members_.emplace_back(std::move(units));
    for (const Unit& unit : member) {
      for (const std::string& name : unit.summary.defined) offered_.try_emplace(name, &member);
    }
  }

  /// Shared libraries may each hold a copy of what they were linked with.
  [[nodiscard]] bool has_copy_of(const Unit& unit) const {
    return std::ranges::any_of(product_.units, [&](const Unit& other) {
      return other.name == unit.name && other.files == unit.files &&
             other.reading.macros == unit.reading.macros;
    });
  }

  /// The first member that defines a name serves, wherever its archive stands among the inputs.
  void take_needed_members() {
    for (; !needed_.empty(); needed_.pop_front()) {
      const auto member = offered_.find(needed_.front());
      if (member == offered_.end() || defined_.contains(member->first)) continue;
      for (Unit& unit : std::exchange(*member->second, {})) {
        if (!has_copy_of(unit)) take(std::move(unit));
      }
    }
  }

  void check_program() {
    if (!defined_.contains("main")) throw shell::UsageError("no file of the program defines 'main'");

    std::vector<std::string> fewer = product_.libraries;
    Warnings warnings(command_, console_);
    if (std::erase_if(fewer, is_part_of_libc) != 0 && compiles_with(fewer, warnings)) {
      product_.libraries = fewer;
    } else {
      compile_whole(product_.libraries, [&](const Message& message) { warnings.show(message); });
    }
    warnings.conclude();
  }

  /// Shows its messages only if it does.
  [[nodiscard]] bool compiles_with(const std::vector<std::string>& libraries, Warnings& warnings) const {
    std::vector<Message> held;
    try {
      compile_whole(libraries, [&](const Message& message) { held.push_back(message); });
    } catch (const Error&) {
      return false;
    }
    for (const Message& message : held) warnings.show(message);
    return true;
  }

  void compile_whole(const std::vector<std::string>& libraries, const MessageCallback& show) const {
    Options options = checking_options(show);
    options.libraries = libraries;
    options.library_paths = product_.library_folders;

    engine::Instruments instruments{.is_one_run = true,
                                    .has_warned = engine::Instruments::Warned::before_plan};
    if (command_.wants_info || std::ranges::any_of(product_.units, &Unit::wants_info))
      instruments.on_info = show;

    std::vector<engine::Source> sources(product_.units.size());
    std::ranges::transform(product_.units, sources.begin(), &Unit::source);
    engine::Tooling(options, instruments).link(sources);
  }

  const Command& command_;
  const shell::Console& console_;
  Product product_;
  std::set<std::string> defined_;
  std::deque<std::string> needed_;
  std::deque<Member> members_;
  std::map<std::string, Member*> offered_;
};

}  // namespace

Product link(const Command& command, const shell::Console& console) {
  return Linker(command, console).link();
}

}  // namespace accsh::cc

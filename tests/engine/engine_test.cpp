#include <accsh/accsh.hpp>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

#include "tests/catch.hpp"

namespace {

using accsh::Device;
using accsh::Engine;
using accsh::Error;
using accsh::Host;

constexpr std::string_view sum_function = R"(int sum(int *a, int n) {
  int s = 7;
  #pragma acc parallel loop reduction(+:s)
  for (int i = 0; i < n; i++) s += a[i];
  return s;
}
int a[4] = {1, 2, 3, 4};)";

Error error_of(Engine& engine, std::string_view source) {
  try {
    engine.eval(source, "test.acc");
  } catch (const Error& error) {
    return error;
  }
  throw std::logic_error("the script was expected to fail");
}

/// An empty folder, for the length of a test.
class Folder {
 public:
  Folder() : path_(std::filesystem::temp_directory_path() / "accsh-XXXXXX") {
    REQUIRE(mkdtemp(path_.data()));
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] const std::string& path() const { return path_; }

  [[nodiscard]] std::string write(const std::string& name, std::string_view text) const {
    std::string file = path_ + "/" + name;
    std::ofstream(file) << text;
    return file;
  }

 private:
  std::string path_;
};

}  // namespace

TEST_CASE("a source sees what earlier ones defined, and main runs once") {
  Engine engine(
      {.device = GENERATE(Device::interp, Device::cpu), .host = GENERATE(Host::interp, Host::native)});
  CHECK(engine.eval(sum_function) == 0);
  CHECK(engine.eval("int main(void) { return sum(a, 4); }") == 17);
  CHECK(engine.eval("a[0] = 11;") == 0);
  CHECK(engine.eval("exit(sum(a, 4));") == 27);
}

TEST_CASE("output and warnings go to the callbacks") {
  std::string output;
  std::string warnings;
  Engine engine({.device = Device::interp,
                 .defines = {"N=5"},
                 .on_output = [&](std::string_view text) { output += text; },
                 .on_warning = [&](std::string_view text) { warnings += text; }});
  engine.eval(
      "int s = 0;\n#pragma acc parallel loop\nfor (int i = 0; i < N; i++) s += i;\nprintf(\"%d\", s);");
  CHECK(output == "10");
  CHECK(warnings.find("[inferred]") != std::string::npos);
}

TEST_CASE("an error has its phase, kind and place") {
  Engine engine({.device = Device::interp});
  const Error error = error_of(engine, "int x;\nx = missing;");
  CHECK(error.phase() == Error::Phase::compile);
  CHECK(error.kind() == "undeclared");
  CHECK(error.file() == "test.acc");
  CHECK(error.line() == 2);
  CHECK(error.column() == 5);
  CHECK(std::string_view(error.what()).starts_with("test.acc:2:5: error: "));
}

TEST_CASE("a source that is refused leaves nothing behind") {
  Engine engine({.device = Device::cpu});
  engine.eval(R"(int value(void) { return 1; }
    int on_device(void) {
      int result;
      #pragma acc serial copyout(result)
      result = value();
      return result;
    })");
  CHECK(error_of(engine, "#define M 1\nint fresh;\nint value(void) { return rand(); }").kind() ==
        "no-device-code");
  CHECK(error_of(engine, "fresh = 1;").kind() == "undeclared");
  CHECK(error_of(engine, "exit(M);").kind() == "undeclared");
  CHECK(engine.eval("exit(on_device());") == 1);
}

TEST_CASE("an engine works on after a fault in a kernel") {
  Engine engine(
      {.device = GENERATE(Device::interp, Device::cpu), .host = GENERATE(Host::interp, Host::native)});
  engine.eval(sum_function, "sum.acc");
  const Error error = error_of(engine, "sum(a, 5);");
  CHECK(error.phase() == Error::Phase::run);
  CHECK(error.kind() == "bounds");
  CHECK(error.file() == "sum.acc");
  CHECK(error.line() == 4);
  CHECK(engine.eval("a[3] = 0; exit(sum(a, 4));") == 13);
}

TEST_CASE("an exception from a callback reaches the caller") {
  Engine engine({.device = Device::interp,
                 .host = GENERATE(Host::interp, Host::native),
                 .on_output = [](std::string_view) { throw std::range_error("full"); }});
  CHECK_THROWS_AS(engine.eval("puts(\"text\");"), std::range_error);
  CHECK(engine.eval("exit(2);") == 2);
}

TEST_CASE("a script is sandboxed unless the host says otherwise") {
  const Folder folder;
  const std::string header = folder.write("answer.h", "#define ANSWER 42\n");
  const std::string opens = "exit(fopen(\"" + header + "\", \"r\") != 0);";
  const std::string includes = "#include \"" + header + "\"\nexit(ANSWER);";

  Engine sandboxed;
  CHECK(sandboxed.eval(opens) == 0);
  CHECK(sandboxed.eval("exit(getenv(\"PATH\") != 0);") == 0);
  CHECK(error_of(sandboxed, includes).phase() == Error::Phase::compile);
  CHECK(sandboxed.eval_file(folder.write("beside.acc", "#include \"answer.h\"\nexit(ANSWER);")) == 42);

  CHECK(Engine({.include_paths = {folder.path()}}).eval(includes) == 42);
  CHECK(Engine({.sandboxed = false}).eval(opens) == 1);
  CHECK(Engine({.sandboxed = false}).eval(includes) == 42);
}

TEST_CASE("a file opens its folder only to its own includes, and only to C sources") {
  const Folder folder;
  const std::string header = folder.write("near.h", "int near = 4;");
  std::ignore = folder.write("token.txt", "int secret;");
  std::ignore = folder.write(".hidden.h", "int secret;");
  Engine engine;
  CHECK(engine.eval_file(folder.write("good.acc", "#include \"near.h\"\nexit(near);")) == 4);
  CHECK(error_of(engine, "#include \"" + header + "\"").kind() == "file");
  CHECK_THROWS_AS(engine.eval_file(folder.write("text.acc", "#include \"token.txt\"")), Error);
  CHECK_THROWS_AS(engine.eval_file(folder.write("hidden.acc", "#include \".hidden.h\"")), Error);
}

TEST_CASE("each file keeps its own static names") {
  const Folder folder;
  std::string warnings;
  Engine engine({.on_warning = [&](std::string_view text) { warnings += text; }});
  const auto load = [&](const std::string& name, const std::string& definition) {
    engine.eval_file(folder.write(name + ".acc", "static " + definition +
                                                     "; static int own(void) { return gain; }\n"
                                                     "int " +
                                                     name + "(void) { gain++; return own(); }"));
  };
  load("first", "int gain = 10");
  load("second", "int gain = 20");
  load("third", "double gain = 30");
  CHECK(engine.eval("exit(first() + second() + third());") == 63);
  CHECK(engine.get<double>("gain") == 31);

  load("first", "int gain");
  load("second", "int gain = 40");
  CHECK(engine.eval("exit(first() + second() + third());") == 12 + 41 + 32);

  engine.eval_file(folder.write("shared.acc", "int gain = 7;"));
  load("third", "double gain = 1");
  CHECK(engine.eval("exit(first() + second() + third() + gain);") == 13 + 42 + 2 + 7);
  CHECK(warnings.empty());
}

TEST_CASE("data files and pictures obey the sandbox and the limit on memory") {
  const Folder folder;
  const std::string path = folder.write("data", "1,2\n");
  const auto call = [&](const std::string& function, const std::string& rest) {
    return "{ static char a[999][999]; double* p; " + function + "(\"" + path + "\", " + rest + "); }";
  };
  Engine sandboxed;
  for (const std::string& source : {call("accsh_load_csv", "&p"), call("accsh_load_npy", "&p"),
                                    call("accsh_save_csv", "a"), call("accsh_plot", "a[0]")}) {
    CHECK(std::string_view(error_of(sandboxed, source).what()).find("sandbox") != std::string_view::npos);
  }
  CHECK(std::filesystem::file_size(path) == 4);

  Engine({.sandboxed = false}).eval(call("accsh_save_npy", "a"));
  const std::string wide = folder.write("wide", std::string(100'000, ',') + "1");
  for (const std::string& source : {call("accsh_load_npy", "&p"), call("accsh_save_image", "a"),
                                    "double* p; accsh_load_csv(\"" + wide + "\", &p);"}) {
    accsh::Options options{.sandboxed = false};
    options.memory_limit = 4 << 20;
    Engine limited(options);
    CHECK(error_of(limited, source).kind() == "out-of-memory");
  }
}

TEST_CASE("engines are independent, and may be used from any thread") {
  const auto count = [](Engine& engine, int& status) {
    engine.eval("int n; for (int i = 0; i < 40; i++) n++;");
    status = engine.eval("exit(n);");
  };
  Engine first;
  Engine second;
  int first_status = 0;
  int second_status = 0;
  std::thread other([&] { count(first, first_status); });
  count(second, second_status);
  other.join();
  CHECK(first_status == 40);
  CHECK(second_status == 40);
}

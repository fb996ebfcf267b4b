#include "shell/repl/editor.hpp"

#include <fmt/core.h>
#include <histedit.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cstdio>
#include <filesystem>
#include <utility>

#include "shell/repl/text.hpp"
#include "shell/streams.hpp"

namespace accsh::shell {
namespace {

constexpr int lines_of_history = 5000;
constexpr std::size_t most_listed = 120;

/// Gives this thread the user's character set for a while. Scripts have the "C" locale, as C programs do.
class UsersCharacters {
 public:
  UsersCharacters() : users_(newlocale(LC_CTYPE_MASK, "", nullptr)), earlier_(uselocale(users_)) {}
  ~UsersCharacters() {
    uselocale(earlier_);
    if (users_ != nullptr) freelocale(users_);
  }
  UsersCharacters(const UsersCharacters&) = delete;
  UsersCharacters& operator=(const UsersCharacters&) = delete;

 private:
  locale_t users_;
  locale_t earlier_;
};

std::string find_history_file() {
  const char* state = std::getenv("XDG_STATE_HOME");
  const std::filesystem::path folder =
      std::filesystem::path(state != nullptr && *state != '\0' ? state : expand_home("~/.local/state")) /
      "accsh";
  std::error_code error;
  if (folder.is_absolute()) std::filesystem::create_directories(folder, error);
  return folder.is_absolute() && !error ? folder / "history" : "";
}

std::string in_columns(const std::vector<std::string>& words, std::size_t screen_width) {
  const std::size_t shown = std::min(words.size(), most_listed);
  const std::size_t width = std::ranges::max(words, {}, &std::string::size).size() + 2;
  const std::size_t columns = std::max<std::size_t>(screen_width / width, 1);
  std::string text;
  for (std::size_t i = 0; i < shown; ++i) {
    const bool ends_row = (i + 1) % columns == 0 || i + 1 == shown;
    text += ends_row ? words[i] + '\n' : fmt::format("{:{}}", words[i], width);
  }
  return shown == words.size() ? text : fmt::format("{}and {} more\n", text, words.size() - shown);
}

}  // namespace

bool is_input_waiting() {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  return poll(&input, 1, 0) > 0;
}

Editor::Editor(Completer completer)
    : completer_(std::move(completer)),
      history_file_(find_history_file()),
      history_(history_init(), history_end),
      line_(nullptr, el_end) {
  const UsersCharacters characters;
  line_.reset(el_init("accsh", stdin, stderr, stderr));
  if (!history_ || !line_) throw std::bad_alloc();
  HistEvent event;
  ::history(history_.get(), &event, H_SETSIZE, lines_of_history);
  ::history(history_.get(), &event, H_SETUNIQUE, 1);
  ::history(history_.get(), &event, H_LOAD, history_file_.c_str());

  EditLine* line = line_.get();
  el_set(line, EL_CLIENTDATA, this);
  el_set(line, EL_EDITOR, "emacs");
  el_set(line, EL_SIGNAL, 1);  // It then puts the terminal right around Ctrl-Z, and follows its size.
  el_set(line, EL_HIST, ::history, history_.get());
  el_set(line, EL_PROMPT, +[](EditLine* asker) { return owner_of(asker).prompt_.data(); });
  el_set(
      line, EL_ADDFN, "complete", "Complete a word",
      +[](EditLine* asker, int) { return owner_of(asker).press_tab(); });
  const auto bind = [&](const char* key, const char* action) { el_set(line, EL_BIND, key, action, nullptr); };
  bind("^I", "complete");
  bind("^R", "em-inc-search-prev");
  bind("^W", "ed-delete-prev-word");
  bind("\033[3~", "ed-delete-next-char");
  bind("\033[1;5C", "em-next-word");
  bind("\033[1;5D", "ed-prev-word");
  el_source(line, nullptr);
}

Editor& Editor::owner_of(EditLine* line) {
  void* owner = nullptr;
  el_get(line, EL_CLIENTDATA, &owner);
  return *static_cast<Editor*>(owner);
}

std::optional<std::string> Editor::read(std::string prompt) {
  const UsersCharacters characters;
  prompt_ = std::move(prompt);
  el_resize(line_.get());
  int length = 0;
  const char* text = el_gets(line_.get(), &length);
  if (text == nullptr) return std::nullopt;
  return text;
}

void Editor::remember(std::string_view entry) {
  if (trim(entry).empty()) return;
  const UsersCharacters characters;
  const std::string text(entry.substr(0, entry.find_last_not_of(blanks) + 1));
  HistEvent event;
  ::history(history_.get(), &event, H_ENTER, text.c_str());
  // Once for all of a paste.
  if (!is_input_waiting()) ::history(history_.get(), &event, H_SAVE, history_file_.c_str());
}

unsigned char Editor::press_tab() {
  EditLine* line = line_.get();
  const LineInfo& state = *el_line(line);
  std::string before(state.buffer, state.cursor);
  before.erase(0, before.rfind('\n') + 1);
  // A tab indents at the start of a line, and is text in a paste.
  if (trim(before).empty() || is_input_waiting())
    return el_insertstr(line, "\t") == 0 ? CC_REFRESH : CC_ERROR;

  const auto [typed, words] = completer_(before);
  if (words.empty()) return CC_REFRESH_BEEP;
  const std::string common(words.front().begin(), std::ranges::mismatch(words.front(), words.back()).in1);
  if (common.size() > typed)
    return el_insertstr(line, common.substr(typed).c_str()) == 0 ? CC_REFRESH : CC_ERROR;
  if (words.size() == 1) return CC_NORM;
  int screen_width = 0;
  el_get(line, EL_GETTC, "co", &screen_width, nullptr);
  print_report('\n' + in_columns(words, static_cast<std::size_t>(screen_width)));
  return CC_REDISPLAY;
}

}  // namespace accsh::shell

// <getopt.h>, in C: the system's keeps its state in the process. As with GNU's, options may follow operands.
#include "stdlib/table.hpp"

namespace accsh::stdlib {
namespace {

// The scan's state is `optind`, `__getopt_rest` (what is left of a cluster such as `-abc`) and
// `__getopt_skipped`: operands that it passed, which lie just before the arguments that it is taking.

constexpr std::string_view complain = R"(
void __getopt_complain(char* const* argv, const char* letters, const char* format, const char* option) {
  if (!opterr || *letters == ':') return;
  fprintf(stderr, "%s: ", argv[0]);
  fprintf(stderr, format, option);
})";

constexpr std::string_view short_option = R"(
int __getopt_short(int argc, char* const* argv, const char* letters) {
  char letter[2] = {*__getopt_rest++};
  char* rest = *__getopt_rest ? __getopt_rest : NULL;
  const char* known = *letter == ':' ? NULL : strchr(letters, *letter);
  __getopt_rest = known && known[1] == ':' ? NULL : rest;
  if (!__getopt_rest) optind++;
  if (!known) {
    optopt = *letter;
    __getopt_complain(argv, letters, "invalid option -- '%s'\n", letter);
    return '?';
  }
  if (known[1] != ':') return *letter;
  if (rest || known[2] == ':' || optind < argc) {
    optarg = rest || known[2] == ':' ? rest : argv[optind++];
    return *letter;
  }
  optopt = *letter;
  __getopt_complain(argv, letters, "option requires an argument -- '%s'\n", letter);
  return *letters == ':' ? ':' : '?';
})";

/// The option that `name` spells or abbreviates; -1 if there is none, and -2 if there are several.
constexpr std::string_view match = R"(
int __getopt_match(const char* name, const struct option* options) {
  size_t length = strcspn(name, "=");
  int found = -1;
  for (int i = 0; options[i].name; i++) {
    if (strncmp(options[i].name, name, length)) continue;
    if (!options[i].name[length]) return i;
    found = found == -1 ? i : -2;
  }
  return found;
})";

constexpr std::string_view long_option = R"(
int __getopt_long(int argc, char* const* argv, const char* letters, const struct option* options, int* index) {
  char *word = argv[optind++], *value = strchr(word, '=');
  int found = __getopt_match(word + 1 + (word[1] == '-'), options);
  if (found < 0) {
    optopt = 0;
    __getopt_complain(argv, letters, found == -1 ? "unrecognized option '%s'\n" : "option '%s' is ambiguous\n", word);
    return '?';
  }
  const struct option* option = options + found;
  if (value && option->has_arg == no_argument) {
    optopt = option->val;
    __getopt_complain(argv, letters, "option '--%s' doesn't allow an argument\n", option->name);
    return '?';
  }
  if (value) {
    optarg = value + 1;
  } else if (option->has_arg == required_argument && optind < argc) {
    optarg = argv[optind++];
  } else if (option->has_arg == required_argument) {
    optopt = option->val;
    __getopt_complain(argv, letters, "option '--%s' requires an argument\n", option->name);
    return *letters == ':' ? ':' : '?';
  }
  if (index) *index = found;
  if (!option->flag) return option->val;
  *option->flag = option->val;
  return 0;
})";

/// Moves the skipped operands behind the arguments from `start` on, which have been taken.
constexpr std::string_view permute = R"(
void __getopt_permute(char** argv, int start) {
  for (; __getopt_skipped && start < optind; start++) {
    char* taken = argv[start];
    for (int i = 0; i < __getopt_skipped; i++) argv[start - i] = argv[start - i - 1];
    argv[start - __getopt_skipped] = taken;
  }
})";

constexpr std::string_view next = R"(
int __getopt_next(int argc, char* const* argv, const char* letters, const struct option* options, int* index,
                  int one_dash) {
  static int start;
  int order = *letters == '+' || *letters == '-' ? *letters++ : 0;
  if (optind == 0) optind = 1, __getopt_rest = NULL;
  if (optind == 1) __getopt_skipped = 0;
  optarg = NULL;
  if (__getopt_rest) return __getopt_short(argc, argv, letters);

  __getopt_permute((char**)argv, start);
  for (; optind < argc && (argv[optind][0] != '-' || !argv[optind][1]); optind++, __getopt_skipped++) {
    if (order == '+') return -1;
    if (order == '-') return optarg = argv[optind++], 1;
  }
  start = optind;
  if (optind >= argc || !strcmp(argv[optind], "--")) {
    optind += optind < argc;
    __getopt_permute((char**)argv, start);
    optind -= __getopt_skipped;
    __getopt_skipped = 0;
    return -1;
  }
  char* word = argv[optind] + 1;
  int is_long = *word == '-' || (one_dash && (!strchr(letters, *word) || (word[1] && __getopt_match(word, options) != -1)));
  if (options && is_long) return __getopt_long(argc, argv, letters, options, index);
  __getopt_rest = word;
  return __getopt_short(argc, argv, letters);
})";

}  // namespace

void add_getopt(Table& table) {
  table.header("getopt.h", R"(
#define no_argument 0
#define required_argument 1
#define optional_argument 2
)");
  table.text("struct option", "struct option { const char* name; int has_arg; int* flag; int val; };");
  table.define("char* optarg = 0;");
  table.define("int optind = 1;");
  table.define("int opterr = 1;");
  table.define("int optopt = '?';");
  table.define("char* __getopt_rest = 0;");
  table.define("int __getopt_skipped = 0;");
  for (const std::string_view function : {complain, short_option, match, long_option, permute, next}) {
    table.define(function);
  }
  table.define(R"(int getopt(int argc, char* const* argv, const char* letters) {
    return __getopt_next(argc, argv, letters, NULL, NULL, 0);
  })");
  table.define(
      R"(int getopt_long(int argc, char* const* argv, const char* letters, const struct option* options,
                                  int* index) {
    return __getopt_next(argc, argv, letters, options, index, 0);
  })");
  table.define(R"(int getopt_long_only(int argc, char* const* argv, const char* letters,
                                       const struct option* options, int* index) {
    return __getopt_next(argc, argv, letters, options, index, 1);
  })");
}

}  // namespace accsh::stdlib

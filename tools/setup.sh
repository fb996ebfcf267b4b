# shellcheck shell=bash
# What ./run, ./test and .ci/run share: installing Debian or Ubuntu packages, and building.
# The caller sets $root. Everything here writes to standard error, and leaves standard input alone.

say() { echo "accsh: $*" >&2; }

fail() {
  say "$@"
  exit 1
}

is_installed() { [ "$(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null)" = installed ]; }

apt_get() {
  local command=(env DEBIAN_FRONTEND=noninteractive apt-get -q "$@")
  if [ "$(id -u)" -ne 0 ]; then
    command -v sudo >/dev/null || fail "this needs root or sudo: apt-get $*"
    command=(sudo "${command[@]}")
  fi
  "${command[@]}" >&2 </dev/null
}

refresh_package_lists() {
  [ -z "${lists_are_fresh:-}" ] || return 0
  apt_get update || say "some package lists could not be refreshed; going on with those at hand"
  lists_are_fresh=yes
}

install_packages() {
  local package missing=()
  for package; do is_installed "$package" || missing+=("$package"); done
  [ ${#missing[@]} -gt 0 ] || return 0
  say "installing ${missing[*]}"
  refresh_package_lists
  apt_get install -y --no-install-recommends "${missing[@]}"
}

# Sets $llvm to the version to use: one that is installed, else the newest that can be.
choose_llvm() {
  local versions=(22 19)
  for llvm in "${versions[@]}"; do
    if is_installed "llvm-$llvm-dev"; then return 0; fi
  done
  refresh_package_lists
  for llvm in "${versions[@]}"; do
    if apt-get install --simulate "llvm-$llvm-dev" >/dev/null 2>&1; then return 0; fi
  done
  fail "this system offers neither llvm-22-dev nor llvm-19-dev"
}

# Installs what the build needs, and the packages named.
install_dependencies() {
  if ! command -v apt-get >/dev/null; then
    say "there is no apt-get here, so nothing is installed; CMake will say what is missing"
    return 0
  fi
  choose_llvm
  install_packages g++ cmake ninja-build ccache mold "llvm-$llvm-dev" "libclc-$llvm" tao-pegtl-dev libfmt-dev \
    libcli11-dev libedit-dev libffi-dev nlohmann-json3-dev zlib1g-dev libzstd-dev libstb-dev fonts-dejavu-core "$@"
}

# Ninja is asked for through the environment, so that a folder made with another generator still builds.
# A newer compiler's warnings must not stop a user's build, so in a new folder they are errors only on request.
configure() {
  if [ -n "${ACCSH_WERROR:-}" ] || [ ! -f "$root/build/CMakeCache.txt" ]; then
    set -- -DACCSH_WERROR="${ACCSH_WERROR:-OFF}" "$@"
  fi
  CMAKE_GENERATOR=Ninja cmake -S "$root" -B "$root/build" -DCMAKE_BUILD_TYPE=Release "$@" >&2 </dev/null
}

build() { cmake --build "$root/build" --parallel "$(nproc)" "$@" >&2 </dev/null; }

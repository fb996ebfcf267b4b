# shellcheck shell=bash
# Completion of accsh in bash. Options and their values come from `accsh --help`.

_accsh() {
  local word=$2 previous=$3 options values
  options=$("$1" --help | sed -n 's/^  \(-\([^ ]\| [^ ]\)*\).*/\1/p')
  values=$(awk -v option="$previous" '$1 == option { print $2 }' <<<"$options")
  COMPREPLY=()
  case $values in
    *'|'*) mapfile -t COMPREPLY < <(compgen -W "${values//|/ }" -- "$word") ;;
    DIR) compopt -o dirnames ;;
    '' | FILE)
      if [[ -z $values && $word == -* ]]; then
        mapfile -t COMPREPLY < <(compgen -W "$(awk '{ gsub(",", " ", $1); print $1 }' <<<"$options")" -- "$word")
      else
        compopt -o default
      fi
      ;;
  esac
}

complete -F _accsh accsh

# shellcheck shell=bash
# Completion for kanalyze. It reads commands, options and their choices from --help, so it always
# fits the installed release. zsh runs it too, so it keeps to what both shells share.

# Prints "OPTION VALUE" for each spelling of each option in the help on stdin.
_kanalyze_options() {
  sed -nE 's/^  (-., |    )(--[^ ]+)( [^ ]+)?.*/\1\2\3/p' |
    sed -E 's/^ +//; s/^(-.), (--[^ ]+)(.*)/\1\3\n\2\3/'
}

# _kanalyze_words KANALYZE WORD...: prints what may stand at the last word. The single line
# ":files" or ":program N" leaves it to the shell; word N, counted from 0, is the program.
_kanalyze_words() {
  local kanalyze=$1 position=1 help options commands='' value='' runs_program=''
  shift
  help=$("$kanalyze" --help 2>/dev/null) || return
  commands=$(sed -n '/^Commands:/,/^$/s/^  \([a-z][a-z-]*\).*/\1/p' <<<"$help")
  if (($# > 1)) && grep -qxF -e "$1" <<<"$commands"; then
    help=$("$kanalyze" "$1" --help 2>/dev/null)
    position=2
    shift
  fi
  options=$(_kanalyze_options <<<"$help")
  if grep -A1 '^Usage:' <<<"$help" | grep -qi program; then runs_program=yes; fi

  for (( ; $# > 1; position++)); do
    if [[ $1 == = ]]; then # bash splits --option=value into three words.
      :
    elif [[ -n $value ]]; then
      value=
    elif [[ $1 == -- && -n $runs_program ]]; then
      echo ":program $((position + 1))"
      return
    elif [[ $1 == -* ]]; then
      value=$(awk -v option="$1" '$1 == option { print $2 }' <<<"$options")
    elif [[ -n $runs_program ]]; then
      echo ":program $position"
      return
    fi
    shift
  done

  if [[ $value == *'|'* ]]; then
    tr '|' '\n' <<<"$value" | grep '^[a-z]'
    if [[ $value == *FILE* ]]; then echo :files; fi
  elif [[ -n $value ]]; then
    echo :files
  elif [[ $1 == -* ]]; then
    cut -d ' ' -f 1 <<<"$options" | grep '^--'
  elif [[ -n $runs_program ]]; then
    if ((position == 1)); then echo "$commands"; fi
    echo ":program $position"
  else
    echo :files
  fi
}

_kanalyze_bash() {
  local current=${COMP_WORDS[COMP_CWORD]} words=("${COMP_WORDS[@]:1:COMP_CWORD}") word position
  if [[ $current == = ]]; then current='' words+=(''); fi
  COMPREPLY=()
  while read -r word position; do
    if [[ $word == :program && $position -lt $COMP_CWORD ]]; then
      # The program's own completion, where bash-completion is loaded.
      if declare -F _command_offset >/dev/null; then _command_offset "$position"; fi
    elif [[ $word == :program && -n $current && $current != */* ]]; then
      ((${#COMPREPLY[@]} > 0)) || mapfile -t COMPREPLY < <(compgen -c -- "$current")
    elif [[ $word != :* && $word == "$current"* ]]; then
      COMPREPLY+=("$word")
    fi
  done < <(_kanalyze_words "${COMP_WORDS[0]/#\~/$HOME}" "${words[@]}")
}

# With nothing to offer, bash completes file names.
if [[ -n ${BASH_VERSION:-} ]]; then complete -o default -F _kanalyze_bash kanalyze; fi

#!/bin/sh
# generate.sh KANALYZE OUTPUT: the man page, with options and commands taken from --help.
set -eu
kanalyze=$1 here=$(dirname "$0")

help=$("$kanalyze" --help)
version=$("$kanalyze" --version)
{
  sed "s/@VERSION@/$version/; /^@HELP@/,\$d" "$here/kanalyze.1.in"
  printf '%s\n' "$help" | awk -f "$here/options.awk"
  echo .SH COMMANDS
  for command in $(printf '%s\n' "$help" | sed -n '/^Commands:/,/^$/s/^  \([a-z][a-z-]*\).*/\1/p'); do
    "$kanalyze" "$command" --help | awk -v subcommand=1 -f "$here/options.awk"
  done
  sed '1,/^@HELP@/d' "$here/kanalyze.1.in"
} >"$2.part"
mv "$2.part" "$2"

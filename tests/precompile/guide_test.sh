#!/usr/bin/env bash
# Runs a guide's `sh` blocks in order, in one shell. Where a `text` block follows
# one, each of its lines must be printed; "..." stands for any characters.
# usage: guide_test.sh FOLDER_OF_SHAPEJIT GUIDE
set -euo pipefail

# The guide builds for x86-64.
[[ $(uname -m) == x86_64 ]] || exit 77

PATH=$1:$PATH
guide=$2
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
export SHAPEJIT_CACHE_DIR=$folder/cache

kind='' block='' checked=0
while IFS= read -r -u 3 line; do
  if [[ $line != '```'* ]]; then
    block+=$line$'\n'
    [[ $kind == text ]] || continue
    pattern=$(printf %q "$line")
    if ! eval "[[ \$(< .printed) == *${pattern//.../*}* ]]"; then
      printf 'wanted: %s\ngot: %s\n' "$line" "$(< .printed)"
      exit 1
    fi
    checked=$((checked + 1))
  elif [[ $kind == sh ]]; then
    printf %s "$block"
    eval "$block" > .printed
    kind=''
  else
    kind=${line#'```'} block=''
  fi
done 3< "$guide"
((checked > 0))

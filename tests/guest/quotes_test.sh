#!/usr/bin/env bash
# Each line of a guide's `cpp` blocks is in an example, which is built and run.
# usage: quotes_test.sh GUIDE EXAMPLE
set -euo pipefail

unindent() { sed 's/^ *//'; }

quoted=$(awk '/^```/ { inside = $0 == "```cpp"; next } inside' "$1" | unindent)
[[ -n $quoted ]]
if grep -vxFf <(unindent <"$2") <<<"$quoted"; then
  echo "$1 has those lines, but $2 does not."
  exit 1
fi

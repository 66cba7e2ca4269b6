#!/usr/bin/env bash
# every_overload.sh SIMD/ISA TEST: fails on a primitive that an instruction set overloads and that
# the test does not call.
set -euo pipefail

status=0
names=$(cat "$1"/*.hpp | tr -d '\n' | grep -oE '\w+\( *On<tier::' | cut -d '(' -f 1 | sort -u)
for name in $names; do
  if ! grep -qE "\b$name(<[^>]*>)?\(" "$2"; then
    echo "${2##*/} does not call $name"
    status=1
  fi
done
exit $status

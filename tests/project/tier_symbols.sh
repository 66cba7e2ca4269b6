#!/usr/bin/env bash
# tier_symbols.sh NM TAG OBJECT...: fails on an exported function that does not name the tier's tag.
# The linker keeps any one copy of such a function, and that copy may hold instructions which the
# caller's processor lacks.
set -euo pipefail
nm=$1 tag=$2
shift 2

"$nm" --defined-only --extern-only --demangle --print-file-name "$@" | awk -v tag="$tag" '
  $2 ~ /^[TW]$/ && $3 != "__clang_call_terminate" {
    functions++
    if ($0 !~ "qnpu::tier::" tag "[^A-Za-z0-9]") {
      print
      faults++
    }
  }
  END { exit faults || !functions }'

#!/usr/bin/env bash
# tier_symbols.sh NM TIER OBJECT...: fails on an exported function that does not name the tier.
# The linker keeps any one copy of such a function, and that copy may hold instructions which the
# caller's processor lacks.
set -euo pipefail
nm=$1 tier=$2
shift 2

# NeonDot, neon_dot and neon-dot are one name, and it is not a name for neon.
"$nm" --defined-only --extern-only --demangle --print-file-name "$@" | awk -v tier="${tier/-/}" '
  $2 ~ /^[TW]$/ && $3 != "__clang_call_terminate" {
    functions++
    name = tolower(substr($0, length($1) + 4))
    gsub(/neon_?dot/, tier == "neondot" ? tier : "", name)
    if (!index(name, tier)) {
      print
      faults++
    }
  }
  END { exit faults || !functions }'

#!/usr/bin/env bash
# macro_names.sh INCLUDE/QNPU: fails on a macro, under any condition, not named QNPU_*.
set -euo pipefail

definitions=$(grep -rnE '^ *# *define' "$1")
! grep -vE '# *define +QNPU_' <<<"$definitions"

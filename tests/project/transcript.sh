#!/usr/bin/env bash
# transcript.sh PAGE SOURCE TOOL: runs the `console` blocks of a page in one shell, in a copy of what
# they need. Each line that the page shows under a command must be in that command's output.
set -uo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work/build/bin"
cp -r "$2/examples" "$work"
# A reader of the tutorial leaves these, and the tool would not replace their copies.
rm -rf "$work"/examples/tutorial/{bug.json,other,report.html}
ln -s "$2/include" "$work"
ln -s "$3" "$work/build/bin/qnpu"
fence='```'
mapfile -t lines < <(sed -n "/^${fence}console\$/,/^$fence\$/p" "$1" | grep -v "^$fence")
cd "$work" || exit

shown=0
for line in "${lines[@]}"; do
  if [[ $line == '$ '* ]]; then
    command=${line:2}
    eval "$command" >"$work/output" 2>&1
    status=$?
    # A check exits with 1 where it finds the fault that the page is about.
    if ((status != 0)) && [[ $status != 1 || $command != 'qnpu c'* ]]; then
      echo "'$command' exited with $status:" && cat "$work/output"
      exit 1
    fi
  elif [[ -n $line && $line != *... ]]; then
    shown=$((shown + 1))
    if ! grep -qF -- "$line" "$work/output"; then
      echo "'$command' did not print '$line':" && cat "$work/output"
      exit 1
    fi
  fi
done
((shown > 0))

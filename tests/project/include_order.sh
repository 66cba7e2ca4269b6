#!/usr/bin/env bash
# include_order.sh INCLUDE/QNPU: fails on an include that points up the layers, and on a library
# included outside the one layer that may use it.
set -euo pipefail
cd "$1"

# What each layer may include besides itself. An entry point counts as the highest layer that it
# exposes; quant.hpp holds tensor quantization, which is an operator.
declare -A below
below[version]=""
below[core]="version"
below[quant]="${below[core]} core"
below[shape]="${below[core]} core"
below[formats]="${below[core]} core"
below[engines]="${below[quant]} quant shape formats"
below[spec]="${below[engines]} engines"
below[simd]="${below[spec]} spec"
below[kernels]="${below[simd]} simd"
below[layout]="${below[kernels]} kernels"
below[ops]="${below[layout]} layout"
below[backends]="${below[layout]} layout"
below[model]="${below[ops]} ops"
below[check]="${below[model]} model"
below[accuracy]="${below[check]} check"
below[io]="${below[accuracy]} accuracy"
below[interop]="${below[check]} check"

declare -A entry_points=([quant.hpp]=ops [check.hpp]=accuracy [quant/engine.hpp]=engines
  [describe/conv.hpp]=spec [check/accuracy.hpp]=accuracy [check/model_accuracy.hpp]=accuracy
  [check/probe.hpp]=accuracy)

layer_of() {
  layer=${entry_points[$1]-${1%%[/.]*}}
}

faults=0
seen=0
while read -r file included; do
  layer_of "$file"
  own=$layer
  case $included in
    qnpu/*)
      layer_of "${included#qnpu/}"
      allowed=" $own ${below[$own]-} "
      [[ $allowed == *" $layer "* ]] && fits=1 || fits=0
      seen=1
      ;;
    xsimd/* | *intrin.h | arm_neon.h | cpuid.h | sys/auxv.h) [[ $own == simd ]] && fits=1 || fits=0 ;;
    Eigen/*) [[ $own == check || $own == interop ]] && fits=1 || fits=0 ;;
    *[./]*) [[ $own == interop || $own == backends ]] && fits=1 || fits=0 ;;
    *) fits=1 ;;
  esac
  if ((!fits)); then
    echo "$file may not include $included"
    faults=1
  fi
done < <(grep -rE '^ *# *include *[<"]' . | sed -E 's|^\./([^:]*):[^<"]*[<"]([^>"]*).*|\1 \2|')

((seen && !faults))

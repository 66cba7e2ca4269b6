#!/usr/bin/env bash
# include_order.sh INCLUDE/QNPU: fails on an include that points up the layers or into a kernel
# family, on a library included outside the one layer that may use it, on knowledge of an
# instruction set outside simd/isa/, and on a compiler's extension outside core/compiler.hpp.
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

declare -A entry_points=([quant.hpp]=ops [formats.hpp]=model [check.hpp]=accuracy [quant/engine.hpp]=engines
  [describe/conv.hpp]=spec [check/accuracy.hpp]=accuracy [check/model_accuracy.hpp]=accuracy
  [check/probe.hpp]=accuracy)

layer_of() {
  layer=${entry_points[$1]-${1%%[/.]*}}
}

faults=0
fault() {
  echo "$*"
  faults=1
}

# Whether a kernel family lets the file $1 include its file $2.
family_allows() {
  local from=${1#kernels/} to=${2#kernels/}
  [[ $1 == kernels/* ]] || from=outside/
  case ${from%%/*}:$to in
    "${to%%/*}":*) ;;
    outside:*/plan.hpp) ;;
    outside:* | common:*) return 1 ;;
    *:common/* | *:copy/plan.hpp | formats:halves/plan.hpp | conv:gemm/plan.hpp | conv:depthwise/plan.hpp) ;;
    hybrid:gemm/plan.hpp | matmul:gemm/plan.hpp | reals:gemm/plan.hpp | recurrent:gemm/plan.hpp) ;;
    *) return 1 ;;
  esac
}

# Whether the file $1 may include the project's file $2, apart from their layers.
may_include() {
  local name=${1##*/}
  case $2 in
    simd/isa/*) [[ $1 == simd/isa/* || $1 == simd/batch.hpp || $1 == simd/tier.hpp ]] ;;
    # These need no xsimd. The others are for vector code alone, which dispatch users never see.
    simd/tier.hpp | simd/tuning.hpp | simd/estimate.hpp | simd/packed_stage.hpp) ;;
    simd/*) [[ $1 == simd/* || ($1 == kernels/* && $name == run*) ]] ;;
    kernels/*/run*) family_allows "$1" "$2" && [[ $name == run* || $name == plan.hpp ]] ;;
    kernels/*) family_allows "$1" "$2" ;;
  esac
}

seen=0
while read -r file included; do
  layer_of "$file"
  own=$layer
  case $included in
    qnpu/*)
      layer_of "${included#qnpu/}"
      allowed=" $own ${below[$own]-} "
      [[ $allowed == *" $layer "* ]] && may_include "$file" "${included#qnpu/}" && fits=1 || fits=0
      seen=1
      ;;
    xsimd/* | *intrin.h | arm_neon.h | cpuid.h | sys/auxv.h)
      [[ $file == simd/isa/* ]] && fits=1 || fits=0
      ;;
    Eigen/*) [[ $own == check || $own == interop ]] && fits=1 || fits=0 ;;
    *[./]*) [[ $own == interop || $own == backends ]] && fits=1 || fits=0 ;;
    *) fits=1 ;;
  esac
  ((fits)) || fault "$file may not include $included"
done < <(grep -rE '^ *# *include *[<"]' . | sed -E 's|^\./([^:]*):[^<"]*[<"]([^>"]*).*|\1 \2|')

for file in kernels/*/*; do
  [[ $file != kernels/common/* ]] || continue
  [[ $file =~ /(plan|job|run)(_[a-z0-9_]+)?[.]hpp$ ]] || fault "$file is not a plan, job or run file"
  [[ -f ${file%/*}/plan.hpp ]] || fault "${file%/*} has no plan.hpp"
done

# The tier list names the tiers, and the scalar float barrier names a kind of register.
intrinsic='\b(_mm[0-9]*_[a-z]|__m[0-9]{3}|v[a-z0-9_]+_[suf](8|16|32|64)\()'
test_of_set='__(SSE|AVX|FMA|ARM_|arm__|aarch64|x86_64|builtin_cpu)'
name_of_tier=$(sed -nE 's/^ *ROW\((\w+), "[^"]+", (\w+),.*/Isa::\1\\b|tier::\2\\b/p' core/isa.hpp |
  paste -sd '|')
while read -r line; do
  fault "only simd/isa/ may know an instruction set: $line"
done < <(grep -rnE "$intrinsic|$test_of_set|$name_of_tier" --exclude-dir=isa . |
  grep -vE '^[.]/core/(isa|compiler)[.]hpp')

# An instruction set's file may also write its instructions, and ask whether the processor has them.
extension='__builtin_|__attribute__|__int128|__restrict|gnu::|clang::|_Pragma|pragma (GCC|clang) [^d]'
while read -r line; do
  fault "only core/compiler.hpp may use an extension: $line"
done < <({
  grep -rnE "$extension" . | grep -vE '^[.]/simd/isa/processor[.]hpp:.*__builtin_cpu_'
  grep -rnE '\b_*asm_*\b' --exclude-dir=isa .
} | grep -v '^[.]/core/compiler[.]hpp')

while read -r line; do
  fault "a primitive takes an On, since a plain Tier would hide every overload: $line"
done < <(grep -rnE '\w\(Tier( \w+)?[,)]' simd/isa)

((seen && !faults))

#!/usr/bin/env bash
# Stands in for NVRTC: builds CUDA C for the CPU, in a form that the stand-in driver loads.
# Usage: compile.sh CXX SHIM SOURCE OUTPUT ARCHITECTURE strict|fast
set -euo pipefail
cxx=$1 shim=$2 source=$3 output=$4 architecture=$5

{
  sed 's/extern  *__shared__/extern/' "$source"
  echo
  tr '\n' ' ' <"$source" |
    grep -oE '__global__ +void +(__launch_bounds__\([^)]*\) *)?\w+' |
    sed -E 's/.*\(([0-9]+)[^)]*\) *(\w+)$/STANDIN_KERNEL(\2, \1)/
            s/^__global__.* (\w+)$/STANDIN_KERNEL(\1, 1024)/'
} >"$output.cpp"

# The sanitizers only insert calls, which the shim answers; their libraries are not linked.
"$cxx" -std=c++17 -Og -w -pipe -fPIC -fvisibility=hidden -fno-exceptions -fno-strict-aliasing \
  -fno-math-errno -ffp-contract=off -fsanitize=thread,alignment -include "$shim" \
  -c "$output.cpp" -o "$output.o"
"$cxx" -shared -nostdlib -s -Wl,--no-undefined "$output.o" -o "$output.so" -lm -lc -lgcc

header="${architecture//[^0-9]/} $(wc -c <"$output.so")"
{ echo "STANDIN-PTX $header" && basenc --base16 -w0 "$output.so"; } >"$output.ptx"
if [[ $architecture == sm_* ]]; then
  { echo "STANDIN-CUBIN $header" && cat "$output.so"; } >"$output"
fi

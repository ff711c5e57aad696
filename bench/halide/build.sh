#!/usr/bin/env bash
# Compiles the example generators' hand schedules for CUDA, with Halide 21 and with Bromide, into
# FOLDER (default: build/halide-bench). It needs no GPU. FOLDER/run.sh then needs nothing else.
#
#   bench/halide/build.sh [FOLDER]      CAPABILITY=90 names the GPU that Bromide compiles for.
#                                       DEVICE=cpu takes the CPU schedules, for this machine.
#
# A compile time is that of the generator with its children, at best of ROUNDS runs (default 3), both
# as CPU time, user and system, and as elapsed time, which needs an idle machine.
# Halide's covers lowering, LLVM for the host code, and PTX. It leaves out Halide's runtime, and the
# driver's compilation of the PTX, which shows in the first call. Bromide's covers lowering, NVRTC
# down to machine code, and the C compiler for the entry function, with an empty cache.
set -euo pipefail
# shellcheck source=tests/halide/peer.sh
. "$(dirname "$0")/../../tests/halide/peer.sh"
out=${1:-$root/build/halide-bench}
build=$root/build/dev
workloads=(blur unsharp harris stencil_chain hist max_filter nl_means iir_blur conv_layer
  bilateral_grid bgu slice local_laplacian)
# SSE 4.1 keeps the host code portable. 8.6 is the highest capability that Halide 21 names.
halide_target=x86-64-linux-sse41-cuda-cuda_capability_86
bromide_target=host-cuda-cuda_capability_${CAPABILITY:-90}
if [[ ${DEVICE:-} == cpu ]]; then halide_target=host bromide_target=host; fi

ninja -C "$build" -j1 example_generators bromide_lib_runtime
peer_link "$peer/generators" "$root"/examples/generators/*.cpp "$halide/lib64/libHalide_GenGen.a"
theirs=$peer/bench${DEVICE:-}
ours=$build/halide-bench${DEVICE:-}
mkdir -p "$out" "$theirs" "$ours"

# seconds COMMAND...: prints the command's CPU seconds, and those that elapsed.
seconds() {
  local TIMEFORMAT='%U %S %R' spent
  spent=$({ time "$@" >&3 2>&3; } 3>&2 2>&1) || return
  awk '{ print $1 + $2, $3 }' <<<"$spent"
}

# The two take turns, so that both meet the same load, and each keeps its best.
for name in "${workloads[@]}"; do
  for ((round = 0; round < ${ROUNDS:-3}; ++round)); do
    seconds "$peer/generators" -g "$name" -o "$theirs" -e static_library \
      "target=$halide_target-no_runtime"
    BROMIDE_CACHE=off seconds "$build/bin/example_generators" -g "$name" -o "$ours" \
      -e static_library "target=$bromide_target"
  done | awk -v name="$name" '
    { for (i = 1; i <= 2; ++i) if (NR < 3 || $i < best[i, NR % 2]) best[i, NR % 2] = $i }
    END { print name, best[1, 1], best[1, 0], best[2, 1], best[2, 0] }'
done | tee "$out/compile_seconds.txt"

[[ -f $theirs/runtime.a ]] || "$peer/generators" -r runtime -o "$theirs" "target=$halide_target"
link=(c++ -std=c++17 -O1 -s "$root/bench/halide/driver.cpp")
"${link[@]}" -I"$halide/include" -o "$out/halide" \
  -Wl,--start-group "$theirs"/*.a -Wl,--end-group -pthread -ldl
"${link[@]}" -I"$root/include" -I"$root/include/bromide/compat" -o "$out/bromide" \
  "$ours"/*.a "$build/lib/libbromide_runtime.a" -pthread -ldl
cp "$root/bench/halide/run.sh" "$out"
echo "On a machine with that device, run $out/run.sh"

#!/usr/bin/env bash
# Builds the measurements of docs/overlap.md into FOLDER (default: build/overlap-bench). It needs no
# GPU. FOLDER/run.sh then needs nothing else.
#
#   bench/overlap/build.sh [FOLDER]
#
# TARGET names the GPU (default: host-cuda-cuda_capability_90). HALIDE=0 leaves Halide out.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
out=${1:-$root/build/overlap-bench}
build=$root/build/dev

ninja -C "$build" bromide_cli bench_overlap
mkdir -p "$out"
for pipe in "$root"/examples/{slice,blur}.pipe "$root/bench/overlap/two_devices.pipe"; do
  "$build/bin/bromide" compile "$pipe" --target "${TARGET:-host-cuda-cuda_capability_90}" \
    -o "$out/$(basename "$pipe" .pipe).bundle"
done
strip -o "$out/bench_overlap" "$build/bin/bench_overlap"
cp "$root/bench/overlap/run.sh" "$out"

if [[ ${HALIDE:-1} != 0 ]]; then
  # shellcheck source=tests/halide/peer.sh
  . "$root/tests/halide/peer.sh"
  peer_link "$peer/overlap-generators" "$root"/examples/generators/*.cpp \
    "$halide/lib64/libHalide_GenGen.a"
  # 8.6 is the highest capability that Halide 21 names.
  "$peer/overlap-generators" -g slice -o "$out" -e static_library \
    target=x86-64-linux-sse41-cuda-cuda_capability_86
  c++ -std=c++17 -O2 -s -I"$halide/include" -o "$out/halide" "$root/bench/overlap/halide.cpp" \
    "$out/slice.a" -pthread -ldl
  rm "$out/slice.a"
fi
echo "On a machine with a GPU, run $out/run.sh"

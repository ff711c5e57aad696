#!/usr/bin/env bash
# Runs what build.sh left beside this script. It fails if a result is wrong.
set -euo pipefail
cd "$(dirname "$0")"
halide_ms=0
[[ ! -x halide ]] || halide_ms=$(./halide)
./bench_overlap slice slice.bundle "$halide_ms"
./bench_overlap devices two_devices.bundle
./bench_overlap capped blur.bundle

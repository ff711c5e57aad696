#!/usr/bin/env bash
# Builds the programs of this folder against Halide 21 and against Bromide, and compares every value
# of their results, on the CPU and through OpenCL. It needs `cmake --preset dev` to have run.
#
#   tests/halide/compare.sh [--record]     --record also rewrites the answers that the tests use.
set -euo pipefail
# shellcheck source=tests/halide/peer.sh
. "$(dirname "$0")/peer.sh"
cd "$root"
sources=(tests/halide/{applications,interfaces,main,rules,schedules,workloads}.cpp examples/generators/*.cpp)

status=0
code=$(sed 's|//.*||' "${sources[@]}")
for name in $(grep -v '^#' tests/halide/names.txt); do
  start='\b'
  [[ $name != .* ]] || start=''
  grep -qE -- "$start${name//./\\.}\\b" <<<"$code" || { echo "No program uses $name."; status=1; }
done

ninja -C build/dev -j1 halide_programs
peer_link "$peer/programs" "${sources[@]}"
export LD_LIBRARY_PATH=$halide/lib64${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}  # for load_plugin
for pair in cpu:cpu gpu:opencl; do
  values=$peer/values_${pair%:*}.tsv
  "$peer/programs" record "$values" "${pair#*:}"
  build/dev/tests/halide/halide_programs check "$values.all" "${pair#*:}" || status=1
  [[ ${1:-} != --record ]] || cp "$values" "tests/halide/answers_${pair%:*}.tsv"
done
exit $status

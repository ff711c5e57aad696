#!/usr/bin/env bash
# The checks that need an NVIDIA GPU, for a machine that has one but cannot build Bromide.
# Usage: scripts/gpu_checks.sh pack ARCHIVE [PYTHON_VERSION]   where it was built; 3.12 by default
#        scripts/gpu_checks.sh run ARCHIVE RESULTS [STEP...]   in a checkout beside the GPU
# Each step writes RESULTS/STEP.log. With none named, all run. They are:
set -uo pipefail
cd "$(dirname "$0")/.." || exit
build=build/dev
test_programs=(autoschedule cases gradients lower overlap runtime)

step_tests() {
  local name shard running=() status=0
  for name in "${test_programs[@]}"; do
    for shard in 0 1 2; do
      BROMIDE_SLOW_TESTS=1 GTEST_TOTAL_SHARDS=3 GTEST_SHARD_INDEX=$shard "$bin/test_$name" \
        --gtest_brief=1 --gtest_filter='-*standin*:*/cpu*:*Differences*' | sed -u "s/^/$name: /" &
      running+=($!)
    done
  done
  for name in "${running[@]}"; do wait "$name" || status=1; done
  return $status
}
step_python() { python3 -m pytest -q tests/python; }
step_calls() { python3 bench/python/time_calls.py; }
step_gradients() { BROMIDE=$bin/bromide bench/gradients.sh cuda; }
step_phones() {
  scripts/mobile_workloads.py --bromide "$bin/bromide" &&
    scripts/mobile_workloads.py --bromide "$bin/bromide" --workloads resnet18 --precision f16
}
step_sanitize() { bench/sanitize.py --bromide "$bin/bromide"; }
step_written() { random_cases written; }
step_automatic() { random_cases automatic; }
step_workloads() {
  bench/compare.py --steps measure --parts cuda torch jax opencl larger --oracle cpu \
    --bromide "$bin/bromide" --folder "$results"
}
step_tune() { bench/tune/tune_workloads.py "$results/tune" --bromide "$bin/bromide"; }

random_cases() {
  "$bin/bromide-random" --target cuda --seeds "${SEEDS:-0:2000}" "--$1" --jobs all \
    --save "$results/$1-failures"
}

pack() {
  local archive=$1 version=${2:-3.12} name
  set -e
  ninja -C $build bromide_python bromide_random "${test_programs[@]/#/test_}"
  mkdir -p "$work"/{lib,python/bromide/bin}
  cp python/bromide/*.* $build/python/bromide/*.so "$work/python/bromide"
  cp $build/bin/bromide{,-run,-random} "$bin"
  for name in "${test_programs[@]}"; do cp "$build/tests/$name/test_$name" "$bin"; done
  ln -s bromide/bin "$work/python/bin" # Where the tests look for the commands.
  strip "$bin"/* "$work"/python/bromide/*.so
  # Any system has the rest.
  ldd "$bin"/* | awk '/=> \// && !/lib(c|m|z|gcc_s|stdc\+\+|crypto)\.so/ { print $3 }' | sort -u |
    xargs cp -t "$work/lib"
  .venv/bin/pip install --quiet --disable-pip-version-check --target "$work/python" \
    --python-version "$version" --only-binary :all: nanobind-backend==1.0.0
  mkdir -p "$(dirname "$archive")"
  tar -C "$work" -czf "$archive" .
}

run() {
  local archive=$1 step failed=()
  mkdir -p "$2" "$work/vendors" && results=$(realpath "$2") && tar -C "$work" -xzf "$archive" || exit
  shift 2
  [ $# -gt 0 ] || set -- "${steps[@]}"
  echo libnvidia-opencl.so.1 >"$work/vendors/nvidia.icd"
  export OCL_ICD_VENDORS=$work/vendors/ OCL_ICD_FILENAMES=libnvidia-opencl.so.1
  export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$work/lib PYTHONPATH=$work/python
  export BROMIDE_CACHE_DIR=$work/cache PYTHONUNBUFFERED=1 PYTHONDONTWRITEBYTECODE=1
  for step in "$@"; do
    SECONDS=0
    "step_$step" >"$results/$step.log" 2>&1 || failed+=("$step")
    echo "== $step, $SECONDS s"
    tail -n 12 "$results/$step.log" | cut -c 1-200
  done
  [ ${#failed[@]} = 0 ] || { echo "Failed: ${failed[*]}" && exit 1; }
}

mapfile -t steps < <(compgen -A function step_ | sed 's/^step_//')
work=$(mktemp -d)
bin=$work/python/bromide/bin
trap 'rm -rf "$work"' EXIT
if [ "${1:-}" = pack ] && [ $# -ge 2 ]; then
  pack "${@:2}"
elif [ "${1:-}" = run ] && [ $# -ge 3 ]; then
  run "${@:2}"
else
  sed -n '2,5s/^# //p' scripts/gpu_checks.sh >&2
  echo "${steps[*]}" >&2
  exit 2
fi

#!/usr/bin/env bash
# Runs the two executables that build.sh left beside this script, and compares them. Calls go back
# to back with their data on the device. It fails if an output differs.
# `run.sh cropped` times outputs that start at their second row.
set -euo pipefail
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CUDA_CACHE_DISABLE=1 BROMIDE_CACHE=off
./halide "$scratch" "$@" >"$scratch/halide.txt"
./bromide "$scratch" "$@" >"$scratch/bromide.txt"

echo "                       one call, us          first call, ms       compiling, CPU s  compiling, elapsed s"
echo "workload          Halide  Bromide speed    Halide  Bromide    Halide  Bromide    Halide  Bromide  output"
paste "$scratch/halide.txt" "$scratch/bromide.txt" compile_seconds.txt | awk '
  {
    printf "%-15s %8.1f %8.1f %4.2fx  %8.1f %8.1f  %8.2f %8.2f  %8.2f %8.2f  %s\n",
      $1, $2, $6, $2 / $6, $3, $7, $10, $11, $12, $13, $8
    running += log($2 / $6)
    compiling += log($10 / $11)
    elapsed += log($12 / $13)
    in_all += log(($10 + $3 / 1000) / ($11 + $7 / 1000))
    if ($8 != "same") wrong = 1
  }
  END {
    printf "Geometric means: Bromide runs %.2fx as fast, and compiles %.2fx as fast\n",
      exp(running / NR), exp(elapsed / NR)
    printf "(in CPU time %.2fx, and %.2fx with the first call).\n", exp(compiling / NR), exp(in_all / NR)
    exit wrong
  }'

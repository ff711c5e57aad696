# shellcheck shell=bash
# Sourced by the scripts that use Halide 21 as a peer. It installs Halide's wheel outside the
# checkout, in HALIDE_PEER, and gives the functions that build against it.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
peer=${HALIDE_PEER:-${XDG_CACHE_HOME:-$HOME/.cache}/bromide-halide-peer}

mkdir -p "$peer/pch" "$peer/objects"
if ! compgen -G "$peer/venv/lib/*/site-packages/halide" >/dev/null; then
  python3 -m venv "$peer/venv"
  "$peer/venv/bin/pip" install --quiet 'halide==21.*'
fi
halide=$(echo "$peer"/venv/lib/*/site-packages/halide)
peer_flags=(-std=c++17 -O0 -I"$peer/pch" -I"$halide/include" -I"$halide/share/tools")
if [[ ! -f $peer/pch/Halide.h.gch ]]; then
  c++ "${peer_flags[@]}" -x c++-header "$halide/include/Halide.h" -o "$peer/pch/partial"
  mv "$peer/pch/partial" "$peer/pch/Halide.h.gch"
fi

# peer_link PROGRAM FILE...: compiles the sources that have changed, and links them with Halide.
peer_link() {
  local program=$1 file object inputs=()
  shift
  for file in "$@"; do
    object=$file
    if [[ $file == *.cpp ]]; then
      object=$peer/objects/$(find "$file" "${file%/*}" -maxdepth 1 \( -path "$file" -o -name "*.h" \) \
        -exec cat {} + | sha256sum | cut -c1-20).o
      [[ -f $object ]] || c++ "${peer_flags[@]}" -c "$file" -o "$object"
    fi
    inputs+=("$object")
  done
  c++ -fuse-ld=mold -o "$program" "${inputs[@]}" -L"$halide/lib64" -Wl,-rpath,"$halide/lib64" \
    -lHalide -lpng -ljpeg -pthread -ldl
}

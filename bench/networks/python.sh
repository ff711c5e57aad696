#!/usr/bin/env bash
# Runs one of this folder's scripts in a virtual environment of its own, which the first use makes.
# Usage: bench/networks/python.sh SCRIPT [ARGUMENT...]
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
venv=$here/../../build/networks-venv
packages=(torch torchvision onnx onnxscript onnxruntime huggingface_hub safetensors)

if [ "$(cat "$venv/installed" 2>/dev/null)" != "${packages[*]}" ]; then
  echo "Installing into build/networks-venv (several GB): ${packages[*]}" >&2
  python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check "${packages[@]}"
  echo "${packages[*]}" >"$venv/installed"
fi
export PATH=$here/../../build/release/bin:$PATH
exec "$venv/bin/python" "$here/$1" "${@:2}"

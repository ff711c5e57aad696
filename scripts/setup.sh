#!/usr/bin/env bash
# Installs the Debian packages that Bromide needs and that are missing, and Python's packages into
# .venv.
# Usage: scripts/setup.sh [build|wheel|test|frameworks]
#   test, the default, adds the test and lint tools; frameworks adds PyTorch and JAX too (5 GB)
set -euo pipefail

build_packages=(
  g++ cmake ninja-build ccache pkg-config dpkg-dev file
  libcli11-dev nlohmann-json3-dev libxxhash-dev libdlpack-dev opencl-c-headers
  libflatbuffers-dev flatbuffers-compiler
  libpng-dev libjpeg62-turbo-dev libzip-dev zlib1g-dev libsqlite3-dev libxgboost0
  libonnx-dev libprotobuf-dev python3-dev python3-venv
)
test_packages=(
  libgtest-dev libgmock-dev librapidcheck-dev libonnx-testdata mold
  ocl-icd-libopencl1 pocl-opencl-icd oclgrind
  clang-19 libclang-rt-19-dev clang-format-19 clang-tidy-19 clang-tools-19
  g++-aarch64-linux-gnu g++-arm-linux-gnueabihf qemu-user
  openssh-client openssh-server
)
python_tools=(
  ruff==0.17.8 mypy==2.5.0 pytest==9.2.0
  nanobind==3.1.0 nanobind-backend==1.0.0 numpy==2.4.6 distributed==2026.11.0
)

case "${1:-test}" in
  build | wheel) wanted=("${build_packages[@]}") ;;
  test | frameworks) wanted=("${build_packages[@]}" "${test_packages[@]}") ;;
  *) echo "usage: $0 [build|wheel|test|frameworks]" >&2; exit 2 ;;
esac

install_packages() {
  if ! command -v dpkg-query >/dev/null; then
    echo "This is not Debian. Install the equivalents of: ${wanted[*]}" >&2
    return
  fi
  local missing=() as_root=() package status
  for package in "${wanted[@]}"; do
    status=$(dpkg-query -W -f='${db:Status-Status}' "$package" 2>/dev/null || true)
    [ "$status" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0

  echo "Installing missing Debian packages: ${missing[*]}"
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  # The tests start a server of their own on loopback. This file keeps the system's from starting.
  if [[ " ${missing[*]} " == *" openssh-server "* ]]; then
    "${as_root[@]}" install -D -m 644 /dev/null /etc/ssh/sshd_not_to_be_run
  fi
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

venv="$(dirname "$0")/../.venv"

pip_install() {
  [ -x "$venv/bin/pip" ] || python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile "$@"
}

install_python_tools() {
  [ "$(cat "$venv/installed" 2>/dev/null)" != "${python_tools[*]}" ] || return 0
  echo "Installing into .venv: ${python_tools[*]}"
  pip_install "${python_tools[@]}"
  echo "${python_tools[*]}" >"$venv/installed"
}

install_packages
case "${1:-test}" in
  wheel) pip_install auditwheel==6.8.2 patchelf==0.19.3.0 ;;
  test) install_python_tools ;;
  frameworks) install_python_tools; pip_install torch jax ;;
esac

#!/usr/bin/env bash
# Uses each of Bromide's packages as a newcomer would, in a clean folder outside the checkout, to
# run a pipeline on a photograph. It is too slow for CI.
# Usage: scripts/check_packages.sh [CHECK...]   (all of them by default; --list names them)
#   BROMIDE_BUILD  the build folder to package; by default build/release, which is built first
#   JOBS           how many compilers may run at once; by default one for each core
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
jobs=${JOBS:-$(nproc)}

# Each function check_NAME is a check. It starts in an empty folder that holds photo.png.

check_debian() {
  local build=${BROMIDE_BUILD:-$checkout/build/release} manual=usr/share/doc/bromide
  if [ -z "${BROMIDE_BUILD:-}" ]; then
    quietly env -C "$checkout" cmake --preset release
    quietly cmake --build "$build" --parallel "$jobs"
  fi
  quietly cpack --config "$(cd "$checkout" && realpath "$build")/CPackConfig.cmake" -B .
  dpkg-deb --field bromide_*.deb Package Version Depends
  quietly apt-get install --simulate ./bromide_*.deb
  dpkg-deb --extract bromide_*.deb root

  if may_chroot; then
    add_dependencies_to root bromide_*.deb
    cp photo.png root/tmp
    in_root root bromide run "/$manual/examples/spotlight.pipe" --target cpu --check \
      -i /tmp/photo.png -o /tmp/result.png
    mv root/tmp/result.png .
  else
    echo "Skipped: running with only the declared dependencies, which needs a chroot."
    root/usr/bin/bromide run "root/$manual/examples/spotlight.pipe" --target cpu --check \
      -i photo.png -o result.png
  fi
  expect_picture result.png

  dpkg-deb --extract bromide_*.deb prefix
  build_and_run_project -DCMAKE_PREFIX_PATH="$PWD/prefix/usr"
}

# It takes the checkout's last commit, and builds it without optimisation.
check_fetch_content() {
  local launcher=()
  if command -v ccache >/dev/null; then
    launcher=("-DCMAKE_CXX_COMPILER_LAUNCHER=env;CCACHE_BASEDIR=$PWD;ccache")
  fi
  build_and_run_project "${launcher[@]}" -DBROMIDE_URL="file://$checkout" \
    -DBROMIDE_TAG="$(git -C "$checkout" rev-parse HEAD)"

  if grep '"command".*project/blur.cpp' build/compile_commands.json | grep -E -- ' -(W|ffp|std=\S*20)'; then
    fail "Bromide's compile options reach the parent project"
  fi
  [ ! -e build/_deps/bromide-build/bin/bromide-run ] || fail "targets that nothing needs are built"
  quietly cmake --install build --prefix installed
  [ "$(find installed -type f)" = installed/bin/negative ] || fail "Bromide installs itself unasked"
}

check_wheel() {
  quietly "$checkout/scripts/wheel.sh" "$PWD"
  install_and_run_python ./bromide-*.whl
}

# It takes the checkout's last commit.
check_pip_git() {
  mkdir temporary
  export TMPDIR=$PWD/temporary CCACHE_BASEDIR=$PWD
  if command -v ccache >/dev/null; then export CMAKE_CXX_COMPILER_LAUNCHER=ccache; fi
  install_and_run_python "git+file://$checkout@$(git -C "$checkout" rev-parse HEAD)"
}

install_and_run_python() {
  unset PYTHONPATH
  python3 -m venv venv
  quietly venv/bin/pip install "$1"
  cp "$checkout/examples/spotlight.pipe" .
  venv/bin/python - <<'END'
import bromide as br

photo = br.load_image("photo.png", br.Float(32))
spotlight = br.load("spotlight.pipe").compile(database="tuning.db")
br.save_image(spotlight(photo), "result.png")
print(spotlight.tune(photo, seconds=120, max_trials=2))
END
  expect_picture result.png
  venv/bin/bromide run spotlight.pipe -i photo.png -o command.png --check
}

# A CMake project that compiles one pipeline just in time and another ahead of time.
build_and_run_project() {
  cp -r "$checkout/tests/package/photo" project
  cp "$checkout/examples/blur.cpp" project
  quietly cmake -S project -B build -G Ninja "$@"
  quietly cmake --build build --parallel "$jobs"
  build/blur photo.png blurred.png
  expect_picture blurred.png
  build/blur photo.png blurred.ppm
  build/negative <blurred.ppm >negative.ppm
  build/negative <negative.ppm | cmp - blurred.ppm
  ! cmp --silent negative.ppm blurred.ppm || fail "the negative equals the picture"
}

may_chroot() { unshare --map-root-user true 2>/dev/null || [ "$(id -u)" = 0 ]; }

in_root() {
  local unshare=()
  [ "$(id -u)" = 0 ] || unshare=(unshare --map-root-user)
  env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/tmp "${unshare[@]}" chroot "$@"
}

# Copies in this machine's files of the packages that a .deb depends on, and of no others.
add_dependencies_to() {
  local root=$1 wanted package seen=" " folder
  first_choices() { tr ',' '\n' | sed -E 's/^ *([^ :|]+).*/\1/'; }
  wanted=$(dpkg-deb --field "$2" Depends | first_choices)
  mkdir -p "$root"/{tmp,dev,usr/lib64}
  for folder in bin lib lib64; do ln -s "usr/$folder" "$root/$folder"; done
  while [ -n "$wanted" ]; do
    read -r package wanted < <(xargs <<<"$wanted")
    [[ $seen != *" $package "* ]] || continue
    seen+="$package "
    wanted+=" $(dpkg-query -W -f='${Depends},' "$package" | first_choices | xargs)"
    wanted=$(xargs <<<"$wanted")
  done
  # shellcheck disable=SC2086
  dpkg-query -L $seen | grep '^/' | grep -v '^/usr/share' | while read -r path; do
    if [ ! -d "$path" ] && [ -e "$path" ]; then echo "${path#/}"; fi
  done | tar -C / -c --files-from - | tar -C "$root" -x --keep-directory-symlink
  : >"$root/dev/null"
}

# A PNG of the photograph's size that differs from it.
expect_picture() {
  cmp --bytes 24 "$1" photo.png || fail "$1 is no picture of the photograph's size"
  ! cmp --silent "$1" photo.png || fail "$1 is the photograph unchanged"
}

quietly() { "$@" >quiet.log 2>&1 || { cat quiet.log; fail "this failed: $*"; }; }

fail() {
  echo "$*" >&2
  exit 1
}

mapfile -t known < <(compgen -A function check_ | sed 's/^check_//')
if [ "${1:-}" = --list ]; then printf '%s\n' "${known[@]}" && exit; fi
[ $# -gt 0 ] || set -- "${known[@]}"
for name in "$@"; do
  declare -F "check_$name" >/dev/null && continue
  echo "There is no check '$name'. Choose from: ${known[*]}." >&2
  exit 2
done

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
for name in "$@"; do
  echo "== $name"
  mkdir "$work/$name"
  cp "$checkout/examples/coffee.png" "$work/$name/photo.png"
  (
    cd "$work/$name"
    export BROMIDE_CACHE_DIR=$PWD/cache BROMIDE_DB=off
    "check_$name"
  )
  echo "== $name passed"
done

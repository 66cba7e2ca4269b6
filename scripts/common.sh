# shellcheck shell=bash
# Shared by ./dev and the scripts beside this file. Sourcing it moves to the project's root.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(getconf _NPROCESSORS_ONLN)}
export CMAKE_BUILD_PARALLEL_LEVEL=$jobs CTEST_PARALLEL_LEVEL=$jobs

# need PACKAGE...: installs the Debian packages that are missing, saying so first.
need() {
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu, so nothing is installed. Needed: $*" >&2
    return
  fi
  local package missing=() as_root=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  if ((EUID != 0)); then
    if ! command -v sudo >/dev/null; then
      echo "Packages are missing, and there is no sudo. As root: apt-get install ${missing[*]}" >&2
      exit 1
    fi
    as_root=(sudo)
  fi
  echo "Installing with ${as_root[*]:+sudo }apt-get: ${missing[*]}"
  local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive
    apt-get -qq -o DPkg::Lock::Timeout=300)
  # One unreachable third-party source fails the update, yet the packages may still be had.
  "${apt[@]}" update || true
  "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

need_build_packages() {
  need g++ cmake ninja-build libxsimd-dev libeigen3-dev libgmock-dev libgtest-dev libcli11-dev \
    nlohmann-json3-dev libflatbuffers-dev flatbuffers-compiler libdlpack-dev libzip-dev \
    libprotobuf-dev protobuf-compiler
}

need_bench_packages() {
  local packages
  mapfile -t packages < <(grep '^[a-z]' bench/packages.txt)
  need "${packages[@]}"
}

# need_python FOLDER REQUIREMENTS: a virtual environment that has what the file lists.
need_python() {
  cmp -s "$2" "$1/requirements.txt" && return
  need python3-venv python3-dev
  echo "Installing $2 with pip, in $1"
  python3 -m venv "$1"
  "$1/bin/pip" install --quiet --requirement "$2"
  cp "$2" "$1/requirements.txt"
}

# Sets the options that add the Python package to the main build, as build/python/qnpu.
need_python_package() {
  need_python build/python-env python/requirements.txt
  # shellcheck disable=SC2034
  python_options=(-DQNPU_BUILD_PYTHON=ON -DPython_EXECUTABLE="$PWD/build/python-env/bin/python")
}

#!/usr/bin/env bash
# consume.sh WAY SOURCE BUILD: builds consumer/ outside the checkout in one way, and runs it.
set -euo pipefail
way=$1 source=$2 build=$3
consumer=$source/tests/project/consumer
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# The space is deliberate.
prefix="$work/moved prefix"
install_and_move() {
  cmake --install "$build" --prefix "$work/installed" >/dev/null
  mv "$work/installed" "$prefix"
}

# Sets `system` to flags for the compiler's own include path, as it would be without xsimd.
hide_xsimd() {
  system=(-nostdinc)
  local directory mirror
  while read -r directory; do
    if [[ -d $directory/xsimd ]]; then
      mirror=$(mktemp -d "$work/include.XXXXXX")
      ln -s "$directory"/* "$mirror"
      rm "$mirror/xsimd"
      directory=$mirror
    fi
    system+=(-isystem "$directory")
  done < <("$CXX" -E -v -x c++ /dev/null 2>&1 | grep -E '^ /[^ ]*$')
}

build_with_cmake() {
  cmake -S "$consumer" -B out -DWAY="$way" "$@"
  cmake --build out
  ctest --test-dir out --output-on-failure --no-tests=error
}

case $way in
  bare)
    hide_xsimd
    "$CXX" -std=c++17 "${system[@]}" -I"$source/include" "$consumer/main.cpp" -o program
    ./program
    ;;
  add_subdirectory)
    build_with_cmake -DQNPU_LOCATION="$source"
    ;;
  fetch_content)
    # A repository of the files as they are now, committed or not.
    mkdir repository
    cp -r "$source"/{CMakeLists.txt,cmake,include,src} repository
    export GIT_DIR=repository/.git GIT_WORK_TREE=repository
    git init --quiet --initial-branch=main
    git add .
    git -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false \
      commit --quiet --message=Snapshot
    unset GIT_DIR GIT_WORK_TREE
    build_with_cmake -DQNPU_LOCATION="file://$work/repository"
    ;;
  find_package)
    install_and_move
    build_with_cmake -DCMAKE_PREFIX_PATH="$prefix"
    ;;
  pkg_config)
    install_and_move
    description=$(find "$prefix" -name qnpu.pc)
    export PKG_CONFIG_PATH=${description%/*}:${PKG_CONFIG_PATH:-}
    for package in qnpu qnpu-dispatch; do
      pkg-config --cflags --libs $package | xargs "$CXX" -std=c++17 "$consumer/main.cpp" -o program
      ./program
    done
    ;;
  archive)
    cpack --config "$build/CPackConfig.cmake" -B packed
    tar -xzf packed/qnpu-*.tar.gz --strip-components=1
    bin/qnpu info
    build_with_cmake -DWAY=find_package -DCMAKE_PREFIX_PATH="$work"
    ;;
  *)
    echo "consume.sh: there is no way '$way'" >&2
    exit 2
    ;;
esac

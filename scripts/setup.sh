# Sourced by the other scripts. Moves to the project's root, and defines how to
# install packages and build.
# shellcheck shell=bash

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

llvm=${LLVM_VERSION:-19}

library_packages=(
  g++ cmake ninja-build libabsl-dev libboost-context-dev libcli11-dev
  nlohmann-json3-dev libzstd-dev zlib1g-dev
  "llvm-$llvm-dev" "libclang-$llvm-dev" "libclang-cpp$llvm-dev"
)
test_packages=(libgtest-dev libgmock-dev libbenchmark-dev pkgconf)

# Installs whichever of the named packages are missing, and says so.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt-get here, so assuming that these are installed: $*"
    return
  fi
  local package missing=() as_root=()
  for package; do
    dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q ' installed$' ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  echo "Installing missing packages: ${missing[*]}"
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# configure PRESET [CMAKE_ARGUMENT...]
configure() {
  local config
  config=$(command -v "llvm-config-$llvm" || true)
  cmake --log-level=WARNING --preset "$@" ${config:+"-DSHAPEJIT_LLVM_CONFIG=$config"} >/dev/null
}

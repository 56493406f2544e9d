# Sourced by the other scripts. Moves to the project's root, and defines how to
# install packages and build.
# shellcheck shell=bash disable=SC2034  # The other scripts use its variables.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

llvm=${LLVM_VERSION:-19}

library_packages=(
  g++ cmake ninja-build libabsl-dev libboost-context-dev libcli11-dev
  nlohmann-json3-dev libzstd-dev zlib1g-dev libcurl4-openssl-dev libsodium-dev
  "llvm-$llvm-dev" "libclang-$llvm-dev" "libclang-cpp$llvm-dev"
)
test_packages=(libgtest-dev libgmock-dev libbenchmark-dev pkgconf)
clang_packages=("clang-$llvm" "libclang-rt-$llvm-dev")
# Their verdicts change between versions, so the last two stay fixed. From 22,
# clang-tidy passes over system headers, which makes it three times as fast.
lint_packages=(git shellcheck clang-format-19 clang-tidy-22)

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

venv=$PWD/build/venv
with_python=(-DSHAPEJIT_BUILD_PYTHON=ON "-DPython_EXECUTABLE=$venv/bin/python")

# Makes build/venv, with all that the Python package's checks need but PyTorch.
make_venv() {
  local wanted=python/requirements-dev.txt
  cmp -s "$wanted" "$venv/installed.txt" && return
  [[ $(command -v python3) != /usr/bin/* ]] || install_packages python3-dev python3-venv
  echo "Installing $wanted in build/venv"
  python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile -r "$wanted"
  cp "$wanted" "$venv/installed.txt"
}

# PyPI's PyTorch brings gigabytes of CUDA libraries, so conda-forge's build for
# CPUs is used where there is a way to get it.
install_pytorch() {
  "$venv/bin/pip" show --quiet torch 2>/dev/null && return
  local version=2.13 prefix=$venv/pytorch python
  python=$("$venv/bin/python" -c 'import sys; print("%d.%d" % sys.version_info[:2])')
  if install_from_conda_forge "$prefix" "python $python.*" \
    "pytorch $version.* cpu_generic*"; then
    # It needs its own libstdc++, so that is loaded before the system's can be.
    printf '%s\n' "import ctypes; ctypes.CDLL('$prefix/lib/libstdc++.so.6')" \
      "$prefix/lib/python$python/site-packages" \
      >"$venv/lib/python$python/site-packages/pytorch.pth"
  else
    "$venv/bin/pip" install --quiet --disable-pip-version-check "torch==$version.*"
  fi
}

# install_from_conda_forge FOLDER SPEC..., unless that is done. It needs build/venv.
install_from_conda_forge() {
  local folder=$1
  shift
  [[ $(cat "$folder/installed.txt" 2>/dev/null) != "$*" ]] || return 0
  echo "Installing $* in ${folder#"$PWD/"}"
  "$venv/bin/python" cmake/install_from_conda_forge.py "$folder" "$@" &&
    echo "$*" >"$folder/installed.txt"
}

# The remote cache is tested on these.
install_servers() {
  install_from_conda_forge "$PWD/build/servers" openssl 'seaweedfs 4.*'
  # conda-forge's nginx cannot take a PUT. To install Debian's would start a service.
  [[ -e build/servers/usr/sbin/nginx ]] || (
    cd build/servers &&
      apt-get download -qq -o APT::Sandbox::User="$(id -un)" nginx &&
      dpkg-deb --extract nginx_*.deb .
  )
}

# Without optimisation, clang builds in about half of GCC's time.
use_clang() {
  install_packages "${clang_packages[@]}"
  export CC=clang-$llvm CXX=clang++-$llvm
}

# configure PRESET [CMAKE_ARGUMENT...]
configure() {
  local config
  config=$(command -v "llvm-config-$llvm" || true)
  cmake --log-level=WARNING -DSHAPEJIT_PRECOMPILE_HEADERS=ON --preset "$@" \
    ${config:+"-DSHAPEJIT_LLVM_CONFIG=$config"} >/dev/null
}

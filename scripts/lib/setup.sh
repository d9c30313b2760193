# shellcheck shell=bash
# Installs what the scripts need. Source it, then call `set_up build` or `set_up test`.
#
# Debian 12, Ubuntu 24.04 and later use the distribution's packages when a CUDA toolkit is there and
# we may install. Everything else gets a conda-forge environment in .deps/, which needs no root.
# KANALYZE_DEPENDENCIES=system, conda or none overrides the choice.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cd "$root" || exit
conda_prefix=$root/.deps/conda
venv=$root/.venv

build_packages=(g++ cmake ninja-build nlohmann-json3-dev libcxxopts-dev libfmt-dev libspdlog-dev
  libtomlplusplus-dev libre2-dev libutf8proc-dev libeigen3-dev libzstd-dev liblz4-dev pkgconf llvm-dev)
test_packages=(catch2 python3-venv openmpi-bin man-db procps zsh)

say() { printf '==> %s\n' "$*" >&2; }
die() { printf 'error: %s\n' "$*" >&2; exit 1; }
have() { command -v "$1" >/dev/null; }
has_gpu() { [[ $(nvidia-smi -L 2>/dev/null) == GPU* ]]; }
can_be_root() { ((EUID == 0)) || sudo -n true 2>/dev/null; }
as_root() { if ((EUID == 0)); then "$@"; else sudo -n "$@"; fi; }

# Such as "debian".
distribution() { sed -n 's/^ID=//p' /etc/os-release 2>/dev/null | tr -d '"'; }

# Older releases lack CMake 3.25 or nlohmann/json 3.11.
distribution_is_recent() {
  local release
  release=$(sed -n 's/^VERSION_ID="\?\([0-9]*\).*/\1/p' /etc/os-release 2>/dev/null)
  case $(distribution) in
    debian) ((${release:-99} >= 12)) ;;
    ubuntu) ((release >= 24)) ;;
    *) false ;;
  esac
}

missing_packages() {
  local package
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      echo "$package"
  done
}

install_packages() {
  local missing
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]} > 0)) || return 0
  can_be_root || die "as root, run: apt-get install ${missing[*]}"
  say "Installing ${missing[*]}"
  # One unreachable third-party source must not stop us; a missing package still does.
  as_root apt-get update -qq || true
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

# Prints the folder of a CUDA toolkit that has nvcc and CUPTI's range profiler.
find_toolkit() {
  local folder nvcc
  nvcc=$(readlink -f "$(command -v nvcc)")
  for folder in "${CUDA_HOME:-}" "${nvcc%/bin/nvcc}" /usr/local/cuda; do
    [[ -n $folder && -x $folder/bin/nvcc ]] || continue
    if [[ -e $folder/include/cupti_range_profiler.h ||
      -e $folder/extras/CUPTI/include/cupti_range_profiler.h ]]; then
      echo "$folder"
      return
    fi
  done
  return 1
}

choose_source() {
  if [[ -n ${KANALYZE_DEPENDENCIES:-} ]]; then
    echo "$KANALYZE_DEPENDENCIES"
  elif [[ ! -d $conda_prefix ]] && distribution_is_recent && find_toolkit >/dev/null &&
    { [[ -z $(missing_packages "$@") ]] || can_be_root; }; then
    echo system
  else
    echo conda
  fi
}

use_system() {
  local toolkit
  toolkit=$(find_toolkit) || die "found no CUDA toolkit of 12.6 Update 2 or newer." \
    "Set CUDA_HOME, or unset KANALYZE_DEPENDENCIES to get one from conda-forge."
  install_packages "$@"
  export CUDAToolkit_ROOT=$toolkit CUDACXX=$toolkit/bin/nvcc
  # Left alone, CMake picks c++ and pip picks g++, and ccache takes them for two compilers.
  export CXX=${CXX:-g++}
}

# Prints a program that creates conda environments, and downloads micromamba if there is none.
find_conda() {
  local own=$root/.deps/bin/micromamba platform url
  command -v micromamba mamba conda "$own" | head -n 1 | grep . && return
  platform=linux-$(uname -m | sed s/x86_64/64/)
  url=https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-$platform
  say "Downloading micromamba"
  mkdir -p "${own%/*}"
  { curl -fsSL -o "$own.part" "$url" || wget -q -O "$own.part" "$url"; } ||
    die "cannot download $url. Put micromamba, mamba or conda on PATH and run this again."
  chmod +x "$own.part" && mv "$own.part" "$own" && echo "$own"
}

use_conda() {
  local wanted=packaging/environment.yml conda
  if ! cmp -s $wanted "$conda_prefix/environment.yml"; then
    conda=$(find_conda) || exit
    say "Installing a compiler, CUDA and libraries from conda-forge into .deps/conda (1 GB to fetch)"
    rm -rf "$conda_prefix"
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
      "$conda" env create --quiet --prefix "$conda_prefix" --file $wanted
    cp $wanted "$conda_prefix/"
  fi
  # Keep another toolkit from mixing with this one.
  unset CUDA_HOME CUDA_PATH LIBRARY_PATH CPATH
  export PATH=$conda_prefix/bin:$PATH CMAKE_PREFIX_PATH=$conda_prefix CXX=$conda_prefix/bin/g++
  export CUDAToolkit_ROOT=$conda_prefix CUDACXX=$conda_prefix/bin/nvcc CUDAHOSTCXX=$CXX
  # A build tree remembers its compiler.
  build_suffix=-conda
}

# set_up build|test
set_up() {
  local packages=("${build_packages[@]}")
  if [[ $1 == test ]]; then
    packages+=("${test_packages[@]}")
    # Ubuntu has Chromium only as a snap. Without it, the HTML report's tests are skipped.
    if [[ $(distribution) == debian ]] && can_be_root; then packages+=(chromium); fi
  fi
  case $(choose_source "${packages[@]}") in
    system) use_system "${packages[@]}" ;;
    conda) use_conda ;;
    none) ;;
    *) die "KANALYZE_DEPENDENCIES takes system, conda or none, not '$KANALYZE_DEPENDENCIES'." ;;
  esac
}

# python_group GROUP: installs a dependency group of pyproject.toml into .venv.
python_group() {
  cmp -s pyproject.toml "$venv/$1.toml" && return
  say "Installing the Python packages of the group '$1' into .venv"
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv"
  "$venv/bin/pip" install --quiet 'pip>=25.1'
  "$venv/bin/pip" install --quiet --group "$1"
  cp pyproject.toml "$venv/$1.toml"
}

build_dir() { echo "$root/build/$1${build_suffix:-}"; }

# configure PRESET [OPTION...]
configure() {
  cmake --preset "$1" -B "$(build_dir "$1")" --log-level=NOTICE "${@:2}"
}

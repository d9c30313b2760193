# shellcheck shell=bash disable=SC2154,SC2034
# A toolchain whose binaries need only glibc 2.28, for x86_64 or aarch64. Source it after setup.sh.
#
# The compiler, glibc and CUDA are conda-forge's. The static RE2, utf8proc, zstd, LZ4 and LLVM
# demangler come from Debian 12, whose builds of them call nothing that glibc 2.28 lacks.

can_build_portable() { grep -qx VERSION_CODENAME=bookworm /etc/os-release; }

# fetch_static_libraries FOLDER DEBIAN_ARCH. It keeps its own package lists, so it needs no root.
fetch_static_libraries() {
  local work=$1/download
  local apt=(apt-get -qq -o "APT::Architecture=$2" -o "APT::Architectures=$2"
    -o "APT::Sandbox::User=$(id -un)" -o "Dir::State=$work" -o "Dir::Cache=$work"
    -o Dir::State::status=/dev/null)
  mkdir -p "$work/lists/partial" "$1/lib" "$1/include"
  "${apt[@]}" update || true
  (cd "$work" && "${apt[@]}" download libre2-dev libutf8proc-dev libzstd-dev liblz4-dev llvm-14-dev)
  for package in "$work"/lib*-dev_*.deb; do dpkg-deb -x "$package" "$work"; done
  dpkg-deb --fsys-tarfile "$work"/llvm-14-dev_*.deb |
    tar -x -C "$work" --wildcards '*/libLLVMDemangle.a' '*/llvm/Demangle'
  cp "$work"/usr/lib/*/lib{re2,utf8proc,zstd,lz4}.a "$work"/usr/lib/llvm-14/lib/libLLVMDemangle.a "$1/lib"
  cp -r "$work"/usr/include/{re2,utf8proc.h,zstd*.h,lz4*.h,llvm-14/llvm} "$1/include"
  rm -rf "$work"
}

# use_portable ARCH: sets `toolchain` to CMake's options, and `sysroot` to the folder of its glibc.
use_portable() {
  local arch=$1 prefix=$root/.deps/portable-$1 wanted=packaging/portable.yml
  local conda conda_arch debian_arch
  case $arch in
    x86_64) conda_arch=64 debian_arch=amd64 ;;
    aarch64) conda_arch=aarch64 debian_arch=arm64 ;;
    *) die "the processor is x86_64 or aarch64, not '$arch'." ;;
  esac
  sysroot=$prefix/$arch-conda-linux-gnu/sysroot
  can_build_portable || die "building for glibc 2.28 needs Debian 12, such as its container image."
  install_packages g++ cmake ninja-build python3-venv
  if ! cmp -s $wanted "$prefix/portable.yml"; then
    conda=$(find_conda) || exit
    say "Installing a toolchain for $arch and glibc 2.28 into ${prefix#"$root"/}"
    rm -rf "$prefix"
    mkdir -p "$root/.deps"
    { cat $wanted && printf '  - %s\n' "gxx_impl_linux-$conda_arch 14.*" \
      "sysroot_linux-$conda_arch 2.28.*"; } >"$prefix.yml"
    CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
      "$conda" env create --quiet --prefix "$prefix" --file "$prefix.yml"
    fetch_static_libraries "$prefix/static" $debian_arch
    # This file makes the compiler write the toolchain's folder into every binary, as an RPATH.
    rm "$prefix"/lib/gcc/*/*/specs
    # Every Linux has it beside glibc, which is where QEMU looks.
    cp "$prefix"/lib/gcc/*/*/libgcc_s.so.1 "$sysroot/lib64"
    cp $wanted "$prefix/"
  fi

  unset CUDA_HOME CUDA_PATH LIBRARY_PATH CPATH LDFLAGS
  export CXX=$prefix/bin/$arch-conda-linux-gnu-g++ CUDAToolkit_ROOT=$prefix
  toolchain=(-DCMAKE_PREFIX_PATH="$prefix/static;$prefix" -DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF
    -DCMAKE_{EXE,SHARED,MODULE}_LINKER_FLAGS=-static-libstdc++ -DCMAKE_SKIP_INSTALL_RPATH=ON
    -DKANALYZE_NVCC_HOST=g++ -DCUDAToolkit_rt_LIBRARY=rt -DKANALYZE_REMEMBER_CUPTI=OFF)
  if [[ $arch != "$(uname -m)" ]]; then
    toolchain+=(-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR="$arch")
  fi
}

# emulate ARCH COMMAND...: unless this machine runs ARCH's programs, starts the calling script again
# as COMMAND, in a namespace of its own where QEMU runs them. Call it after use_portable.
emulate() {
  local arch=$1
  shift
  export QEMU_LD_PREFIX=$sysroot
  if [[ $arch == "$(uname -m)" ]] || "$sysroot/usr/bin/getconf" LONG_BIT &>/dev/null; then return; fi
  [[ -z ${KANALYZE_EMULATING:-} ]] || die "QEMU cannot run $sysroot/usr/bin/getconf."
  install_packages qemu-user-static
  export KANALYZE_EMULATING=1
  # shellcheck disable=SC2016
  exec unshare --map-root-user --mount bash -c '
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc || {
      echo "error: emulation needs Linux 6.7, or qemu-user-static registered as root." >&2
      exit 1
    }
    cat "$0" >/proc/sys/fs/binfmt_misc/register && exec "$@"' "/usr/lib/binfmt.d/qemu-$arch.conf" "$@"
}

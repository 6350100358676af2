# Sourced by scripts/dev. A dependency that is installed is used as it is. One that is not comes from Debian's packages
# (as root, or where sudo needs no password), or else from conda-forge into .deps/ (where there is a conda client).
# A library that neither supplies is left to cmake/dependencies.cmake, which downloads a pinned release.

conda_prefix=$PWD/.deps
PATH=$PATH:$conda_prefix/bin:${CUDA_HOME:-/usr/local/cuda}/bin
clang_release=22
doxygen_release=1.18

die() {
  echo "scripts/dev: $*" >&2
  exit 1
}

have_program() { command -v "$1" >/dev/null; }

# Is the header in a prefix that CMake searches?
have_header() {
  local prefixes prefix
  IFS=: read -ra prefixes <<<"$conda_prefix:/usr/local:/usr:${CMAKE_PREFIX_PATH:-}"
  for prefix in "${prefixes[@]}"; do
    if [[ -f $prefix/include/$1 ]]; then return 0; fi
  done
  return 1
}

# from_debian VERSION PACKAGE...: installs the packages if the first is on offer at a version that matches VERSION.
from_debian() {
  local version=$1 apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120)
  shift
  have_program apt-get || return 1
  if ((EUID != 0)); then
    sudo -n true 2>/dev/null || return 1
    apt=(sudo "${apt[@]}")
  fi
  if [[ -z ${package_lists_updated:-} ]]; then
    package_lists_updated=yes
    "${apt[@]}" update || true  # one unreachable source need not keep the others from serving
  fi
  [[ $(LC_ALL=C apt-cache policy "$1") =~ Candidate:\ ([0-9]+:)?$version ]] || return 1
  echo "scripts/dev: installing $* with apt-get"
  "${apt[@]}" install -y --no-install-recommends "$@" >/dev/null
}

from_conda_forge() {
  local client action=create
  if [[ -d $conda_prefix ]]; then
    action=install
    # A folder that so far holds only other things would be refused as no environment.
    mkdir -p "$conda_prefix/conda-meta" && touch "$conda_prefix/conda-meta/history"
  fi
  for client in micromamba mamba conda; do
    have_program $client || continue
    echo "scripts/dev: installing $* from conda-forge into $conda_prefix"
    $client $action --yes --quiet --prefix "$conda_prefix" --override-channels --channel conda-forge "$@"
    return
  done
  return 1
}

provide_build_tools() {
  have_program cmake || die "CMake 3.25 or later is needed, and none is on the PATH"
  have_program "${CUDACXX:-nvcc}" || die "the CUDA Toolkit is needed: put nvcc on the PATH, or set CUDA_HOME"
  have_program ninja || have_program make || from_debian 1 ninja-build || from_conda_forge ninja ||
    die "Ninja or Make is needed, and neither could be installed"
  have_program ccache || from_debian 4 ccache || from_conda_forge ccache || true
}

provide_reader_libraries() {
  have_header absl/strings/str_split.h || from_debian 20 libabsl-dev || true
  have_header zlib.h || from_debian 1 zlib1g-dev || from_conda_forge zlib || true
  have_header unicode/ucnv.h || from_debian '[0-9]' libicu-dev || from_conda_forge icu || true
  have_header csv.h || from_debian 3 libcsv-dev || true
}

provide_for_examples() {
  provide_reader_libraries
  have_header CLI/CLI.hpp || from_debian 2 libcli11-dev || from_conda_forge cli11=2 || true
  have_header stb/stb_image_write.h || have_header stb_image_write.h || from_debian 0 libstb-dev || true
  have_header gemmi/version.hpp || from_debian '0\.5\.' gemmi-dev tao-pegtl-dev || true
}

provide_for_tests() {
  # conda-forge's later builds need a newer libstdc++ than Debian 12 has.
  have_header catch2/catch_all.hpp || from_debian '3\.([4-9]|[1-9][0-9])' catch2 ||
    from_conda_forge catch2=3.5.4 || true
}

provide_for_benchmarks() {
  provide_reader_libraries
  have_header benchmark/benchmark.h || from_debian '1\.([7-9]|[1-9][0-9])' libbenchmark-dev || true
}

# Prints the path of clang-format or clang-tidy at the release that the project is checked with.
clang_tool() {
  local program
  for program in "$1-$clang_release" "$conda_prefix/bin/$1" "$1"; do
    if have_program "$program" && [[ $("$program" --version) == *"version $clang_release."* ]]; then
      command -v "$program"
      return
    fi
  done
  return 1
}

provide_clang_tool() {
  clang_tool "$1" >/dev/null || from_debian $clang_release "$1-$clang_release" ||
    from_conda_forge "clang-tools=$clang_release" || die "$1 $clang_release is needed, and could not be installed"
}

# Runs the tool to find it, since a version manager's shim can be on the PATH with nothing behind it.
provide_python_tool() {
  "$1" --version &>/dev/null || from_debian '[0-9]' "$1" || from_conda_forge "$1" ||
    die "$1 is needed, and could not be installed"
}

# Makes and enters a virtual environment with PyTorch, which takes about 5 GB.
provide_pytorch() {
  local venv=$conda_prefix/venv
  [[ -x $venv/bin/pip ]] || python3 -m venv "$venv" || die "Python 3.10 or later is needed, with its venv module"
  PATH=$venv/bin:$PATH
  pip install --quiet 'torch==2.11.*' 'setuptools>=70.1' ninja numpy pytest pytest-xdist mypy matplotlib scipy scikit-learn ase \
    'torch_geometric==2.*' 'transformers==5.*'
}

provide_mpi() {
  have_program mpicxx || from_debian '[0-9]' libopenmpi-dev openmpi-bin || echo "scripts/dev: the MPI example is left out"
}

provide_fuzzer() {
  [[ -f $("clang++-$clang_release" -print-file-name="libclang_rt.fuzzer-$(uname -m).a" 2>/dev/null) ]] ||
    from_debian $clang_release "clang-$clang_release" "libclang-rt-$clang_release-dev" ||
    die "clang $clang_release with libFuzzer is needed, and could not be installed"
}

# Its releases differ in what they warn about, and Debian 12's cannot follow the manual's links to headings.
provide_doxygen() {
  PATH=$conda_prefix/doxygen/bin:$PATH
  [[ $(doxygen --version 2>/dev/null) == "$doxygen_release".* ]] ||
    conda_prefix=$conda_prefix/doxygen from_conda_forge "doxygen=$doxygen_release" ||
    die "Doxygen $doxygen_release is needed, and could not be installed from conda-forge"
}

provide_cuda_12() {
  [[ -x $conda_prefix/cuda12/bin/nvcc ]] ||
    conda_prefix=$conda_prefix/cuda12 from_conda_forge cuda-version=12.8 cuda-nvcc-impl cuda-cccl libcublas-dev ||
    die "a CUDA 12 toolkit is needed, and could not be installed from conda-forge"
}

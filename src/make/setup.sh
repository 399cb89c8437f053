#!/bin/bash
# Installs what the given make goals need and this Debian or Ubuntu machine lacks: system packages
# with apt, and Python tools in .venv.
set -euo pipefail
CDPATH='' cd "$(dirname "$0")/../.."

is_installed() {
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

packages=(gcc g++ make pkg-config libopenblas-dev libjansson-dev librandom123-dev libtiff-dev
    libpng-dev libjpeg-dev libstb-dev zlib1g-dev libblosc-dev libzstd-dev libbwa-dev
    libdeflate-dev liblzf-dev libminizip-dev libnetcdf-dev libmatio-dev)
mpich=(mpich libmpich-dev libhdf5-mpich-dev)
# Open MPI would become the default of a machine that has MPICH alone.
if is_installed libmpich-dev && ! is_installed libopenmpi-dev; then
    packages+=("${mpich[@]}")
else
    packages+=(openmpi-bin libopenmpi-dev libhdf5-openmpi-dev)
fi
requirements=()
needs_nvcc=false
for goal; do
    case $goal in
    test | test-sanitized | test-memcheck | test-racecheck | test-mpich)
        [[ $goal != test-mpich ]] || packages+=("${mpich[@]}")
        packages+=(libcunit1-dev gfortran samtools fasta3 groff-base libblas-test scalapack-mpi-test)
        requirements+=(-r tests/requirements.txt -r tests/requirements-snapshots.txt)
        ;;
    test-aarch64)
        packages+=(gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user)
        requirements+=(-r tests/requirements.txt)
        ;;
    test-slurm)
        packages+=(munge slurmctld slurmd slurm-client)
        requirements+=(-r tests/requirements.txt)
        ;;
    fuzz) packages+=(clang libclang-rt-dev libomp-dev python3) ;;
    bundle) packages+=(libcunit1-dev libscalapack-openmpi-dev) ;;
    bench)
        packages+=(libscalapack-openmpi-dev libhypre-dev libedlib-dev libwfa2-dev libvips-tools cdo)
        requirements+=(-r tests/requirements-bench.txt)
        ;;
    format) requirements+=(-r tests/requirements-lint.txt) ;;
    lint)
        packages+=(libcunit1-dev libhypre-dev libedlib-dev libwfa2-dev clang-tidy libomp-dev shellcheck)
        requirements+=(-r tests/requirements-lint.txt)
        needs_nvcc=true
        ;;
    esac
done

# NVIDIA's own wheels give a compiler without touching the driver, as the distribution's toolkit may.
if ! command -v nvcc >/dev/null && [[ ! -x ${CUDA_HOME:-/usr/local/cuda}/bin/nvcc ]]; then
    driver=$(nvidia-smi 2>/dev/null | sed -n 's/.*CUDA Version: \([0-9]*\).*/\1/p' || true)
    if $needs_nvcc || ((${driver:-0} >= 13)); then
        requirements+=('cuda-toolkit[nvcc,crt,nvvm,cudart,cccl,cublas,cusolver,cusparse,nvjitlink]==13.0.*')
    elif [[ -n $driver ]]; then
        echo "To use the GPU, install a CUDA $driver toolkit, put its nvcc on the PATH and run make." >&2
    fi
fi
((${#requirements[@]} == 0)) || packages+=(python3-venv)

if ! command -v apt-get >/dev/null; then
    echo "make setup needs apt. Elsewhere, provide the libraries of docs/building.md and run make." >&2
    exit 1
fi
missing=()
for package in "${packages[@]}"; do
    is_installed "$package" || missing+=("$package")
done
if ((${#missing[@]})); then
    if ((EUID != 0)) && ! command -v sudo >/dev/null; then
        echo "make setup needs root or sudo to install: ${missing[*]}" >&2
        echo "Otherwise see 'Without root' in docs/building.md." >&2
        exit 1
    fi
    echo "Installing ${missing[*]}"
    as_root=(env DEBIAN_FRONTEND=noninteractive)
    ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install -qq -y --no-install-recommends "${missing[@]}" >/dev/null
fi

if ((${#requirements[@]})); then
    [[ -x .venv/bin/pip ]] || python3 -m venv .venv
    # Compiling all of yt, pynbody and what they need takes longer than the tests that use them.
    .venv/bin/pip install --quiet --no-compile "${requirements[@]}"
fi

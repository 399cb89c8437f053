#!/bin/bash
# Stops a build that lacks a library, with the remedy: libraries.sh program|tests
# COMPILE, LINK and each NAME_LIBS come from the environment, as words for a shell. So does
# MPI_FAMILY, which is openmpi or mpich.
set -uo pipefail

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
apt=() conda=() lacks_headers=false

# builds HEADER EXPRESSION LIBRARIES
builds() {
    printf '#include <stdio.h>\n#include <%s>\nint main(void) { volatile size_t used = (size_t)(%s); return !used; }\n' \
        "$1" "$2" >"$stage/trial.c"
    sh -c "$COMPILE -w -c -o \"\$0.o\" \"\$0.c\" && $LINK -o \"\$0\" \"\$0.o\" $3" "$stage/trial" 2>"$stage/log"
}

# lacks PROBLEM APT_PACKAGES CONDA_PACKAGES
lacks() {
    echo "error: $1" >&2
    grep -m 1 -iE 'error|cannot|undefined|not found' "$stage/log" | sed "s|$stage/||g; s/^/    /" >&2
    apt+=("$2")
    if [[ -n $3 ]]; then conda+=("$3"); else lacks_headers=true; fi
}

# need NAME HEADER EXPRESSION LIBRARIES APT_PACKAGES CONDA_PACKAGES
need() {
    builds "$2" "$3" "$4" && return
    lacks "$1 is missing or too old" "$5" "$6"
    return 1
}

need_hdf5() {
    local packages=("libhdf5-$MPI_FAMILY-dev" "'hdf5=*=mpi_$MPI_FAMILY*'")
    need 'Parallel HDF5' hdf5.h H5open "$HDF5_LIBS $MPI_LIBS" "${packages[@]}" || return
    if ! builds hdf5.h '(size_t)H5Pset_fapl_mpio + (size_t)MPI_Init_thread' "$HDF5_LIBS $MPI_LIBS"; then
        lacks 'this HDF5 is serial, and Tessera needs one built with MPI' "${packages[@]}"
    elif (($(ldd "$stage/trial" 2>/dev/null | grep -cE '^\s*libmpi(ch)?\.so') > 1)); then
        # Two MPI libraries link, and then crash on each other's handles.
        lacks 'this HDF5 was built with another MPI than the one that Tessera uses' "${packages[@]}"
    fi
}

if [[ $1 == tests ]]; then
    need CUnit CUnit/Basic.h CU_basic_run_tests "$CUNIT_LIBS" libcunit1-dev cunit
elif need 'A C compiler with OpenMP' stdlib.h malloc '' gcc c-compiler; then
    # Without MPI, a parallel HDF5 would look missing too.
    need MPI mpi.h MPI_Init_thread "$MPI_LIBS" 'libopenmpi-dev openmpi-bin' openmpi && need_hdf5
    need OpenBLAS cblas.h openblas_set_num_threads "$BLAS_LIBS" libopenblas-dev openblas
    need Jansson jansson.h jansson_version_str "$JANSSON_LIBS" libjansson-dev jansson
    need libtiff tiffio.h TIFFGetStrileByteCount "$TIFF_LIBS" libtiff-dev libtiff
    need libpng png.h png_create_read_struct "$PNG_LIBS" libpng-dev libpng
    need libjpeg jpeglib.h jpeg_read_header "$JPEG_LIBS" libjpeg-dev libjpeg-turbo
    need zlib zlib.h gzread "$ZLIB_LIBS" zlib1g-dev zlib
    need libdeflate libdeflate.h libdeflate_zlib_decompress "$DEFLATE_LIBS" libdeflate-dev libdeflate
    need LibLZF lzf.h lzf_decompress "$LZF_LIBS" liblzf-dev liblzf
    need minizip unzip.h unzGetCurrentFileZStreamPos64 "$MINIZIP_LIBS" libminizip-dev minizip
    need c-blosc blosc.h blosc_cbuffer_validate "$BLOSC_LIBS" libblosc-dev blosc
    need Zstandard zstd.h ZSTD_compress2 "$ZSTD_LIBS" libzstd-dev zstd
    need stb_image stb_image.h STBI_VERSION '' libstb-dev ''
    need kseq.h kseq.h KS_SEP_LINE '' libbwa-dev ''
    need Random123 Random123/philox.h philox4x32_rounds '' librandom123-dev ''
fi
((${#apt[@]})) || exit 0

{
    echo "With root:       sudo apt-get install ${apt[*]}"
    ((${#conda[@]} == 0)) || echo "With conda:      conda install -c conda-forge ${conda[*]}"
    ! $lacks_headers || echo "Without root:    make headers"
    echo "On a cluster:    load the modules, or set the variables of docs/building.md"
} >&2
exit 1

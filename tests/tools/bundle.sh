#!/bin/bash
# Packs programs and the libraries that a compute node may lack into one relocatable folder:
#     bundle.sh FOLDER PROGRAM...
# The node provides what must suit its hardware or kernel: MPI, OpenBLAS, CUDA and the C runtime.
# It also provides libpng and zlib, which have one name on all distributions.
set -euo pipefail

folder=$1
shift
rm -rf "$folder"
mkdir -p "$folder/lib" "$folder/libexec"

libraries_of() {
    ldd "$@" | awk '$2 == "=>" && $3 ~ /^\// { print $3 }' | sort -u
}

mapfile -t needed < <(libraries_of "$@")
mapfile -t provided < <(printf '%s\n' "${needed[@]}" |
    grep -E '/lib(mpi|openblas|blas|lapack|cublas|cublasLt|npp[a-z]*|gomp|stdc\+\+|c|resolv|png16|z)\.so')
left_out=$(printf '%s\n' "${provided[@]}" && libraries_of "${provided[@]}")
for library in "${needed[@]}"; do
    grep -qF "/$(basename "$library")" <<<"$left_out" || cp -L "$library" "$folder/lib/"
done

for program; do
    name=$(basename "$program")
    if [[ $name == *.so ]]; then # Its users put the folder lib on LD_LIBRARY_PATH.
        strip --strip-debug -o "$folder/$name" "$program"
        continue
    fi
    strip --strip-debug -o "$folder/libexec/$name" "$program"
    cat >"$folder/$name" <<END
#!/bin/bash
here=\$(dirname "\$(readlink -f "\$0")")
LD_LIBRARY_PATH=\${LD_LIBRARY_PATH:+\$LD_LIBRARY_PATH:}\$here/lib exec -a "\$0" "\$here/libexec/$name" "\$@"
END
    chmod +x "$folder/$name"
done
ln -s libtessera.so "$folder/libtessera.so.0"
du -sh "$folder"

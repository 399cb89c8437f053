#!/bin/bash
# Behind `make install` and `make uninstall`: install.sh install|uninstall
# BUILD, PREFIX, DESTDIR and VERSION come from the environment.
set -euo pipefail
umask 022

action=$1
: "${BUILD:?}" "${PREFIX:?}" "${DESTDIR:=}"
# A shell leaves the tilde of `make PREFIX=~/...` alone unless it is bash.
prefix=$(realpath -ms "${PREFIX/#\~/$HOME}")
stage=${DESTDIR/#\~/$HOME}$prefix
share=$stage/share/tessera
site=$share/jobs/site.sh
manifest=$share/manifest

# The manifest lists what an installation wrote, so files that a later version lacks go too.
remove_installed() {
    local file
    while IFS= read -r file; do
        rm -f "$stage/$file"
    done <"$manifest"
    rm "$manifest"
    if cmp -s jobs/site.sh "$site"; then
        rm "$site"
    fi
    # An installation that was cut short may lack them.
    mkdir -p "$share/analysis" "$stage/share/doc/tessera"
    find "$share/analysis" -name __pycache__ -prune -exec rm -r {} +
    find "$share" "$stage/share/doc/tessera" -type d -empty -delete
}

# put MODE SOURCE TARGET
put() {
    echo "$3" >>"$manifest"
    install -D -m "$1" "$2" "$stage/$3"
}

# For pkg-config. The run path spares programs an LD_LIBRARY_PATH.
describe_library() {
    cat <<END
prefix=${prefix// /\\ }
includedir=\${prefix}/include
libdir=\${prefix}/lib

Name: tessera
Description: Array computations on many GPUs
Version: $VERSION
Cflags: -I\${includedir}
Libs: -L\${libdir} -Wl,-rpath,\${libdir} -ltessera
END
}

# A job script that names its folder, so that a copy of it runs anywhere.
installed_script() {
    local line
    while IFS= read -r line; do
        [[ $line != jobs=* ]] || printf -v line 'jobs=%q' "$prefix/share/tessera/jobs"
        printf '%s\n' "$line"
    done <"$1"
}

if [[ $action == uninstall ]]; then
    if [[ ! -f $manifest ]]; then
        echo "Tessera is not installed in $stage; give the PREFIX of 'make install'." >&2
        exit 1
    fi
    remove_installed
    [[ ! -e $site ]] || echo "Your settings stay in $site"
    exit
fi

if ! mkdir -p "$stage/bin" "$share" || [[ ! -w $stage/bin || ! -w $share ]]; then
    echo "Cannot write to $stage. Without root, try: make install PREFIX=\$HOME/.local" >&2
    exit 1
fi
[[ ! -f $manifest ]] || remove_installed
mkdir -p "$share"

put 755 "$BUILD/tessera" bin/tessera
put 755 "$BUILD/libtessera.so.0" lib/libtessera.so.0
echo lib/libtessera.so >>"$manifest"
ln -sf libtessera.so.0 "$stage/lib/libtessera.so"
put 755 "$BUILD/libtessera-dropin.so" lib/libtessera-dropin.so
put 644 src/include/tessera.h include/tessera.h
put 644 <(describe_library) lib/pkgconfig/tessera.pc
put 644 "$BUILD/tessera.1" share/man/man1/tessera.1
put 644 "$BUILD/tessera.bash" share/bash-completion/completions/tessera
for file in jobs/*.slurm; do
    put 755 <(installed_script "$file") "share/tessera/$file"
done
for file in jobs/{launch,mpirun}.sh; do
    put 755 "$file" "share/tessera/$file"
done
shopt -s globstar
for file in jobs/{resume,step}.sh inputs/* analysis/pyproject.toml analysis/tessera{,_analysis}/{**/*.py,py.typed}; do
    put 644 "$file" "share/tessera/$file"
done
for file in README.md CHANGELOG.md docs/*.md docs/*/*.md docs/pictures/* docs/examples/*.{c,f90}; do
    put 644 "$file" "share/doc/tessera/$file"
done
put 644 <(printf 'root=%q\nprogram=%q\n' "$prefix/share/tessera" "$prefix/bin/tessera") share/tessera/jobs/paths.sh
[[ -e $site ]] || install -m 644 jobs/site.sh "$site"

echo "Installed $stage/bin/tessera. The job scripts are in $share/jobs; put your modules in its site.sh."

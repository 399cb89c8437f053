#!/bin/bash
# Unpacks Debian's libraries for another architecture, without root: sysroot.sh ARCHITECTURE FOLDER
# Installing them instead would replace this machine's MPI, whose programs exist for one at a time.
set -euo pipefail
architecture=$1 folder=$2

packages=(libmpich-dev libhdf5-mpich-dev libopenblas-pthread-dev libjansson-dev librandom123-dev
    libtiff-dev libpng-dev libjpeg-dev libstb-dev zlib1g-dev libblosc-dev libzstd-dev
    libdeflate-dev liblzf-dev libminizip-dev libcunit1-dev libgomp1)

if ! command -v apt-get >/dev/null; then
    echo "The libraries for $architecture come from Debian, and there is no apt." >&2
    exit 1
fi
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$stage/lists/partial" "$stage/root"
touch "$stage/status"
apt=(apt-get -qq -o "Dir::State::Lists=$stage/lists" -o "Dir::State::status=$stage/status"
    -o "Dir::Cache=$stage" -o "APT::Sandbox::User=$(id -un)"
    -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture")
"${apt[@]}" update || true # another source may be the one that failed
if ! plan=$("${apt[@]}" install --simulate --no-install-recommends "${packages[@]}"); then
    echo "This machine's apt sources have no packages for $architecture. Debian's have them." >&2
    exit 1
fi
# What they depend on includes compilers and Perl, with libraries of their own.
mapfile -t wanted < <(awk '$1 == "Inst" && $2 ~ /^(z?lib|linux-libc)/ &&
    $2 !~ /perl|san[0-9]|^lib(gcc|gfortran|stdc\+\+)-.*-dev/ { print $2 }' <<<"$plan")
(cd "$stage" && "${apt[@]}" download "${wanted[@]}")
for package in "$stage"/*.deb; do
    dpkg-deb -x "$package" "$stage/root"
done

# Links must stay inside the folder.
while IFS= read -r -d '' link; do
    ln -sfnr "$stage/root$(readlink "$link")" "$link"
done < <(find "$stage/root" -type l -lname '/*' -print0)
# Since Debian 13, the packages count on this link.
[[ -e $stage/root/lib ]] || ln -s usr/lib "$stage/root/lib"
# Installing would have made this OpenBLAS the default one.
for variant in "$stage"/root/usr/lib/*/openblas-pthread; do
    ln -sr "$variant"/libopenblas.so* "$variant/.."
    ln -sr "$variant/pkgconfig/openblas.pc" "$variant/../pkgconfig"
done

mkdir -p "$(dirname "$folder")"
rm -rf "$folder"
mv "$stage/root" "$folder"

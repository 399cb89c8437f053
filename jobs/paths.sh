# shellcheck shell=bash disable=SC2034,SC2154
# Where launch.sh finds the rest of a checkout. `make install` writes its own paths in place of these.
root=$(dirname "$here")
program=$root/build/tessera

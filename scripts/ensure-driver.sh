#!/bin/sh
# Make sure that Clarinet (the command in $1) has a working OpenCL device, installing Debian's PoCL
# where there is none and that needs no password.
set -eu
clarinet=$1
packages="pocl-opencl-icd binutils"

works() { CLARINET_DEVICE=auto "$clarinet" devices; }
works >/dev/null 2>&1 && exit 0

if command -v apt-get >/dev/null; then
    [ "$(id -u)" = 0 ] && as_root=env || as_root="sudo -n"
    if $as_root true 2>/dev/null; then
        echo "There is no working OpenCL device; installing $packages."
        $as_root apt-get update -qq
        # shellcheck disable=SC2086
        $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq $packages
    fi
fi
works && exit 0
echo "On Debian or Ubuntu, run: sudo apt-get install $packages" >&2
exit 1

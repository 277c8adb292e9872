#!/bin/sh
# Make sure that Clarinet (the command in $1) has a working OpenCL device, installing Debian's PoCL
# where there is none and that needs no password.
set -eu
clarinet=$1
packages="pocl-opencl-icd binutils"

works() { CLARINET_DEVICE=auto "$clarinet" devices; }
works >/dev/null 2>&1 && exit 0

echo "There is no working OpenCL device."
# shellcheck disable=SC2086
sh "$(dirname "$0")/install-packages.sh" $packages || true
works && exit 0
echo "On Debian or Ubuntu, run: sudo apt-get install $packages" >&2
exit 1

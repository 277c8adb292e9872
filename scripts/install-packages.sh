#!/bin/sh
# Install these Debian packages, and fail if there is no apt or it would need a password.
set -eu
command -v apt-get >/dev/null
[ "$(id -u)" = 0 ] && as_root=env || as_root="sudo -n"
$as_root true 2>/dev/null
echo "Installing $*."
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@" >/dev/null

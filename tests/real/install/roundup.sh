#!/bin/sh
# The issue tracker Roundup. Its server does not run as root, so it gets the system's Python, which any user can read.
set -eu

target=.venv/real/roundup
cmp -s "$0" $target/installed.sh && exit
/usr/bin/python3 -m venv --clear --without-pip $target
.venv/bin/python -m pip --python $target/bin/python install --quiet --disable-pip-version-check roundup==2.6.0
cp "$0" $target/installed.sh

#!/bin/sh
# Installs the programs that the tests need beyond guida's own: a screen, a browser that can use it, PostgreSQL,
# nginx and git.
set -eu

missing=""
need() {
    package=$1
    shift
    for program in "$@"; do
        if command -v "$program" >/dev/null; then return; fi
    done
    missing="$missing $package"
}

need git git
need nginx nginx /usr/sbin/nginx
need postgresql initdb /usr/lib/postgresql/*/bin/initdb
if [ "$(uname)" = Linux ]; then
    need xvfb Xvfb
    need xdotool xdotool
    need chromium chromium chromium-browser google-chrome "$HOME"/.cache/ms-playwright/chromium-*/*/chrome
fi
# One test checks the editors' types with TypeScript, and is skipped where there is no npm.
if command -v npm >/dev/null && [ ! -e .venv/node_modules/.bin/tsc ]; then
    npm install --prefix .venv --silent --no-audit --no-fund --no-package-lock typescript@7.1.2
fi
[ -n "$missing" ] || exit 0

if ! command -v apt-get >/dev/null; then
    echo "The tests need these programs. Install them, and try again:$missing" >&2
    exit 1
fi
as_root=$([ "$(id -u)" = 0 ] || echo sudo)
echo "Installing$missing"
$as_root apt-get update -qq
# shellcheck disable=SC2086
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends $missing >/dev/null

#!/bin/sh
# Installs the programs that the tests need beyond guida's own: a screen, a browser that can use it, PostgreSQL,
# pgbouncer, nginx, git and a Lightpanda that runs.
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
need pgbouncer pgbouncer /usr/sbin/pgbouncer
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
# Lightpanda needs glibc 2.38. On an older system it runs through the loader of conda-forge's.
lightpanda=$(ls "$PWD"/.venv/lib/*/site-packages/lightpanda/lightpanda)
export LIGHTPANDA_DISABLE_TELEMETRY=true
if [ ! -e .venv/lightpanda ] && ! "$lightpanda" version >/dev/null 2>&1 && command -v micromamba >/dev/null; then
    platform=$([ "$(uname -m)" = x86_64 ] && echo 64 || uname -m)
    micromamba create --quiet --yes --prefix "$PWD/.venv/glibc" --channel conda-forge "sysroot_linux-$platform=2.39" >/dev/null
    loader=$(ls "$PWD"/.venv/glibc/*/sysroot/lib64/ld-linux-*.so.?)
    printf '#!/bin/sh\nexec "%s" --library-path "%s" "%s" "$@"\n' "$loader" "${loader%/*}" "$lightpanda" >.venv/lightpanda
    chmod +x .venv/lightpanda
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

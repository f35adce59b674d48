#!/bin/sh
# Installs the software that `make real` works against, under .venv/real: about 1 GB.
set -eu

target=.venv/real
if ! cmp -s tests/real/requirements.txt $target/requirements.txt; then
    .venv/bin/python -m venv $target
    $target/bin/pip install --quiet --disable-pip-version-check --requirement tests/real/requirements.txt
    cp tests/real/requirements.txt $target/
fi
npm install --prefix $target --silent --no-audit --no-fund --no-package-lock --ignore-scripts \
    @shoelace-style/shoelace@2.20.1 docsify@5.1.0 infinite-scroll@4.0.1 swagger-ui-dist@5.36.0 tabulator-tables@6.7.1

if ! ls -d /usr/share/doc/python3*/html /usr/share/doc/postgresql-doc-*/html /usr/lib/*/faketime \
    /usr/share/doc/sqlite3/index.html /usr/share/doc/apache2-doc/manual /usr/bin/Rscript /usr/bin/soffice >/dev/null 2>&1; then
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends \
        python3-doc postgresql-doc sqlite3-doc apache2-doc libfaketime r-base-core libreoffice-calc-nogui >/dev/null
fi

for more in tests/real/install/*.sh; do
    [ ! -e "$more" ] || sh "$more"
done

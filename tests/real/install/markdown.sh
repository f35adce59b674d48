#!/bin/sh
# Generators of manuals, the manuals of Java, Git and Django, real PDFs, and LibreOffice to write Word and PowerPoint files.
set -eu

target=.venv/real/markdown
if ! cmp -s "$0" $target/installed.sh; then
    npm install --prefix $target --silent --no-audit --no-fund --no-package-lock --ignore-scripts \
        vitepress@1.6.4 markdown-it-mathjax3@4.3.1 katex@0.19.6
    cp "$0" $target/installed.sh
fi
if ! ls -d /usr/bin/doxygen /usr/bin/javadoc /usr/bin/pdftotext /usr/share/doc/openjdk-*/api \
    /usr/share/doc/libtasn1-doc /usr/share/doc/git-doc /usr/share/doc/python-django-doc \
    /usr/lib/libreoffice/program/libs[wd]lo.so >/dev/null 2>&1; then
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update -qq
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends \
        doxygen default-jdk-headless default-jdk-doc poppler-utils libtasn1-doc shared-mime-info git-doc python-django-doc \
        libreoffice-writer-nogui libreoffice-impress-nogui >/dev/null
fi

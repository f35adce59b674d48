#!/bin/sh
# Flask-AppBuilder, in an environment of its own, and the widget libraries that forms are tried on.
set -eu

target=.venv/real/forms
cmp -s "$0" $target/installed.sh && exit
.venv/bin/python -m venv $target
$target/bin/pip install --quiet --disable-pip-version-check Flask-AppBuilder==5.3.1
npm install --prefix $target --silent --no-audit --no-fund --no-package-lock --ignore-scripts \
    antd@6.7.5 @mui/material@9.6.0 @mui/x-date-pickers@9.19.0 @emotion/react@11.14.0 @emotion/styled@11.14.1 \
    react@19.3.1 react-dom@19.3.1 react-select@5.10.2 dayjs@1.11.23 select2@4.1.0 jquery@4.1.0 flatpickr@4.6.13 \
    tinymce@8.11.1 imask@7.6.1 quill@2.0.3 esbuild@0.28.2
cp "$0" $target/installed.sh

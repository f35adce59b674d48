# Build from the repository's root: docker build --file deploy/Dockerfile --tag guida .
FROM debian:bookworm-slim

# libatomic1 is for the Node that runs JavaScript scripts.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        ca-certificates chromium-headless-shell chromium-sandbox fonts-liberation libatomic1 python3-venv tini \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md /source/
COPY guida_cli /source/guida_cli
RUN python3 -m venv /opt/guida \
    && /opt/guida/bin/pip install --no-cache-dir --constraint /source/constraints.txt '/source[postgres]' \
    && ln -s /opt/guida/bin/guida /usr/local/bin/guida

# This repository is a workspace. Copy your own here instead.
COPY queues.json schedules.toml /workspace/
COPY samples /workspace/samples
RUN useradd --create-home guida && chown -R guida /workspace

# As root, Chromium would have no sandbox.
USER guida
WORKDIR /workspace
ENTRYPOINT ["tini", "--", "guida"]
CMD ["up"]

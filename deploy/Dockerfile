# Build from the repository's root: docker build --file deploy/Dockerfile --tag guida .
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends chromium-headless-shell fonts-liberation tini \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md /source/
COPY guida_cli /source/guida_cli
RUN pip install --no-cache-dir --constraint /source/constraints.txt '/source[postgres]'

# This repository is a workspace. Copy your own here instead.
WORKDIR /workspace
COPY queues.json schedules.toml ./
COPY samples samples

ENTRYPOINT ["tini", "--", "guida"]
CMD ["up"]

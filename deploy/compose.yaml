# POSTGRES_PASSWORD=... docker compose --file deploy/compose.yaml up --scale guida=3
services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: guida
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set a password}
    volumes:
      - store:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, guida]
      interval: 2s
      retries: 30

  guida:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    # Longer than the 30 s that running items get.
    stop_grace_period: 45s
    shm_size: 1gb
    # Docker's own filter forbids the namespaces that Chromium's sandbox is made of.
    security_opt: [seccomp=unconfined]
    environment:
      GUIDA_DATABASE_URL: postgresql://guida@postgres/guida
      PGPASSWORD: ${POSTGRES_PASSWORD}
    depends_on:
      postgres:
        condition: service_healthy

volumes:
  store:

# The whole platform on one machine, with HTTPS. docs/guides/deploying.md says what goes into `.env`.
name: a2a-comms

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  logging:
    driver: local # This driver rotates the logs.

x-platform: &platform
  <<: *confined
  build: { context: .., dockerfile: deploy/Dockerfile, target: server }
  user: "10001:10001"
  init: true
  stop_grace_period: 30s

x-redis: &redis
  REDIS_URL: redis://:${REDIS_PASSWORD:?}@redis:6379/0

x-settings: &settings
  <<: *redis
  DATABASE_URL: postgresql://a2a_server:${SERVER_PASSWORD:?}@postgres:5432/a2a
  A2A_ENCRYPTION_KEYS: ${A2A_ENCRYPTION_KEYS:?}
  A2A_PUBLIC_URL: https://${DOMAIN:?}
  A2A_FILES_URL: file:///files

# Any other setting goes into this file, as NAME=VALUE lines.
x-more-settings: &more-settings
  - { path: settings.env, required: false }

x-migrated: &migrated
  migrate: { condition: service_completed_successfully }
  redis: { condition: service_healthy }

services:
  caddy:
    <<: *confined
    build: { context: .., dockerfile: deploy/Dockerfile, target: caddy }
    user: "10001:10001"
    environment:
      DOMAIN: ${DOMAIN:?}
      PUBLIC_URL: https://${DOMAIN:?}
      UPSTREAM: web:8000
      MORE_ROUTES: reverse_proxy /receive receive:8080
    ports: ["80:80", "443:443"]
    sysctls: { net.ipv4.ip_unprivileged_port_start: 80 }
    volumes: ["certificates:/data"]
    networks: [public, proxy]
    stop_grace_period: 30s

  web:
    <<: *platform
    command: [a2a-server, web, --host, 0.0.0.0, --port, "8000"]
    env_file: *more-settings
    environment:
      <<: *settings
      A2A_SECRET_KEY: ${A2A_SECRET_KEY:?}
      A2A_TRUSTED_PROXIES: ${PROXY_NETWORK:-10.213.7.0/28}
      A2A_METRICS_TOKEN: ${A2A_METRICS_TOKEN:-}
      TMPDIR: /files # A large request to the bridge waits on disk, in a file with no name.
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/api/v1/ready')"]
      interval: 10s
      timeout: 5s
      start_period: 30s
    volumes: ["files:/files"]
    networks: [proxy, stores]
    depends_on: *migrated

  worker:
    <<: *platform
    command: [a2a-server, worker]
    env_file: *more-settings
    environment: *settings
    volumes: ["files:/files"]
    networks: [stores, webhooks]
    depends_on: *migrated

  scheduler:
    <<: *platform
    command: [a2a-server, scheduler]
    env_file: *more-settings
    environment: *redis
    networks: [stores]
    depends_on: *migrated

  # Only this service has the owner role's password, so it also takes and restores backups.
  migrate:
    <<: *platform
    command: [a2a-server, migrate]
    restart: "no"
    env_file: *more-settings
    environment:
      <<: *settings
      A2A_MIGRATION_DATABASE_URL: postgresql://a2a_owner:${OWNER_PASSWORD:?}@postgres:5432/a2a
    volumes: ["backups:/backups", "files:/files"]
    networks: [stores]
    depends_on:
      postgres: { condition: service_healthy }
      redis: { condition: service_healthy }

  # This service receives one agent's webhook at https://DOMAIN/receive. It cannot reach the stores.
  receive:
    <<: *platform
    profiles: [receive]
    command: [a2a, receive, --host, 0.0.0.0, --port, "8080", --json]
    environment:
      A2A_CONFIG_DIR: /state
      A2A_WEBHOOK_SECRET: ${A2A_WEBHOOK_SECRET:-}
      A2A_DISCORD_URL: ${A2A_DISCORD_URL:-}
      A2A_SLACK_URL: ${A2A_SLACK_URL:-}
    volumes: ["received:/state"]
    networks: [public]

  postgres:
    <<: *confined
    image: postgres:17
    user: "999:999"
    command:
      - postgres
      - --max_connections=200
      - --jit=off
      # A failed statement, or an error's detail, can hold a message's content.
      - --log_min_error_statement=panic
      - --log_error_verbosity=terse
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
      OWNER_PASSWORD: ${OWNER_PASSWORD:?}
      SERVER_PASSWORD: ${SERVER_PASSWORD:?}
    healthcheck:
      # The check uses TCP, because the temporary server that runs roles.sql does not listen on it.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=postgres]
      interval: 5s
      start_period: 60s
    volumes:
      - database:/var/lib/postgresql/data
      - ./roles.sql:/docker-entrypoint-initdb.d/roles.sql:ro
    tmpfs: ["/tmp:mode=1777", "/var/run/postgresql:uid=999,gid=999"]
    shm_size: 256mb
    networks: [stores]
    stop_grace_period: 60s

  redis:
    <<: *confined
    image: valkey/valkey:8
    user: "999:999"
    command: [valkey-server, --save, "", --requirepass, "${REDIS_PASSWORD:?}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    healthcheck:
      test: [CMD, valkey-cli, -e, ping]
      interval: 5s
    tmpfs: ["/data:uid=999,gid=999"] # The image needs this folder, though it stays empty.
    networks: [stores]

networks:
  public:
  webhooks:
  proxy:
    internal: true
    ipam:
      config: [{ subnet: "${PROXY_NETWORK:-10.213.7.0/28}" }]
  stores:
    internal: true

volumes:
  backups:
  certificates:
  database:
  files:
  received:

# From the root of the checkout: docker build -f deploy/Dockerfile -t a2a-comms .

# This stage is Caddy for Compose. The official image runs as root, and its program has a file
# capability that stops it from starting once capabilities are dropped. A copy does not have that.
FROM caddy:2.11-alpine AS caddy
RUN cp /usr/bin/caddy /usr/local/bin/caddy && chown -R 10001:10001 /data
COPY --chmod=644 a2a/server/embedded/Caddyfile /etc/caddy/Caddyfile
ENV XDG_CONFIG_HOME=/data
USER 10001:10001
CMD ["/usr/local/bin/caddy", "run", "--adapter=caddyfile", "--config=/etc/caddy/Caddyfile"]

FROM python:3.11-slim AS build
RUN python -m venv /opt/a2a-comms
COPY requirements/runtime.txt /source/requirements/
RUN /opt/a2a-comms/bin/python -m pip install --no-cache-dir --no-deps -r /source/requirements/runtime.txt
COPY . /source
RUN /opt/a2a-comms/bin/python -m pip install --no-cache-dir --no-deps --no-build-isolation /source

# This stage has `a2a-server` and `a2a`. A volume on /backups, /files or /state inherits that
# folder's owner.
FROM python:3.11-slim AS server
RUN useradd --uid 10001 --user-group --no-log-init --home-dir /state a2a \
    && install -d -o a2a -g a2a -m 700 /backups /files /state
COPY --from=build /opt/a2a-comms /opt/a2a-comms
ENV PATH=/opt/a2a-comms/bin:$PATH A2A_LOG_FORMAT=json
USER 10001:10001
EXPOSE 8000
CMD ["a2a-server", "web", "--host", "0.0.0.0", "--port", "8000"]

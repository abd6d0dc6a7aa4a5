# From the top of the checkout: docker build --file docker/Dockerfile --tag oribi .

FROM rust:1.95-slim-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    rm -rf target/dist && ./x package && cp target/dist/*.deb /oribi.deb

FROM debian:bookworm-slim
# The slim image drops documentation as it installs, but the licences must stay.
RUN --mount=from=build,source=/oribi.deb,target=/tmp/oribi.deb \
    apt-get update \
    && apt-get install --yes --no-install-recommends --option 'DPkg::Options::=--path-include=/usr/share/doc/oribi/*' /tmp/oribi.deb \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home --home-dir /var/lib/oribi oribi \
    && install --directory --owner=oribi --group=oribi /var/lib/oribi
USER 10001:10001
# The warehouse, the caches and the generated password are all under this home folder.
WORKDIR /var/lib/oribi
VOLUME /var/lib/oribi
ENV ORIBI_LISTEN=0.0.0.0:5432 ORIBI_HTTP=0.0.0.0:9187
EXPOSE 5432 9187
HEALTHCHECK --interval=5s --start-period=1m CMD ["bash", "-c", \
    "exec 3<>/dev/tcp/localhost/9187 && printf 'GET /health HTTP/1.0\\r\\n\\r\\n' >&3 && grep -q '^HTTP/1.. 200' <&3"]
ENTRYPOINT ["oribi"]
CMD ["serve"]

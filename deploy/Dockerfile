# From the repository's root: docker build --file deploy/Dockerfile --tag loopctl .
# The image has no agent CLI; docs/deploying.md shows how to add one.

FROM rust:1-bookworm AS build
WORKDIR /source
COPY Cargo.toml Cargo.lock ./
COPY migrations migrations
COPY src src
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --profile dist --locked && cp target/dist/loopctl /loopctl

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git openssh-client \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home --home-dir /var/lib/loopctl loopctl
COPY --from=build /loopctl /usr/local/bin/loopctl
# Numeric, so that Kubernetes can tell that it is not root.
USER 10001:10001
ENV HOME=/var/lib/loopctl LOOPCTL_STATE_DIR=/var/lib/loopctl/state
# The container is the boundary.
ENV LOOPCTL_SANDBOX=off
WORKDIR /var/lib/loopctl
EXPOSE 8080
# No init is needed: as PID 1, loopctl forwards signals and reaps.
ENTRYPOINT ["loopctl"]
CMD ["serve", "/etc/loopctl/jobs", "--listen=0.0.0.0:8080"]

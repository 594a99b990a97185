# From the repository's root:
#   docker build -f deploy/Dockerfile -t tidegate .
#   docker build -f deploy/Dockerfile -t freqtrade-tidegate --target freqtrade .

FROM rust:1.95-bookworm AS source
WORKDIR /source
COPY . .

FROM source AS program
RUN cargo build --locked --release --package tidegate-cli

FROM source AS wheel
RUN apt-get update && apt-get install --yes --no-install-recommends python3-pip \
    && pip wheel --no-deps --wheel-dir /wheels .

# freqtrade with the hook.
FROM freqtradeorg/freqtrade:stable AS freqtrade
RUN --mount=from=wheel,source=/wheels,target=/wheels pip install --user --no-cache-dir /wheels/*.whl
ENTRYPOINT ["tidegate", "run", "--", "freqtrade"]
CMD ["trade"]

# The gateway. Its user has the same id as freqtrade's, so that both can write one store.
FROM debian:bookworm-slim AS gateway
RUN useradd --uid 1000 --create-home tidegate && install -d -o tidegate -m 700 /state
COPY --from=program /source/target/release/tidegate /usr/local/bin/
USER tidegate
WORKDIR /home/tidegate
ENV TIDEGATE_LISTEN=0.0.0.0:8418 TIDEGATE_STORE=sqlite:/state
VOLUME /state
EXPOSE 8418
HEALTHCHECK --interval=10s CMD ["tidegate", "status", "--gateway", "http://127.0.0.1:8418"]
ENTRYPOINT ["tidegate"]
CMD ["serve"]

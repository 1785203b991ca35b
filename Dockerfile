# For those who build with Docker. The released image comes from `make image`.
FROM rust:1.95-trixie AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --release --locked && cp target/release/dataflow-operator /

# glibc and CA certificates, with no shell.
FROM gcr.io/distroless/cc-debian13:nonroot
COPY --from=build /dataflow-operator /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["dataflow-operator"]

# From the repository's root: docker build -f deploy/Dockerfile -t roomlink/signal-server .

FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /out/signal-server ./cmd/signal-server
RUN mkdir -m 700 /out/state

FROM scratch
# For ACME.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /out/ /
USER 65532:65532
ENV PORT=8080 STATE_DIR=/state ADMIN_LISTEN=127.0.0.1:9090
VOLUME /state
EXPOSE 8080
HEALTHCHECK CMD ["/signal-server", "health"]
ENTRYPOINT ["/signal-server"]

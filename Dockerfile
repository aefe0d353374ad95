FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
RUN CGO_ENABLED=0 go build -trimpath -buildvcs=false \
    -ldflags "-s -w -X github.com/quotamark/quotamark/internal/cli.version=${VERSION}" -o /quotamark ./cmd/quotamark

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /quotamark /quotamark
USER 65532:65532
ENTRYPOINT ["/quotamark"]

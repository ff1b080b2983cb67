# Builds from source. Dockerfile.prebuilt makes the same image with no registry.
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ENV CGO_ENABLED=0
RUN go build -o /out/slotkv-node ./cmd/node && go build -o /out/clusterctl ./cmd/clusterctl && mkdir /empty

FROM scratch
COPY --from=build /out/ /bin/
# For backups to S3.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /empty /data
USER 65532:65532
WORKDIR /data
ENTRYPOINT ["slotkv-node"]

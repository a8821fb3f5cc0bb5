# A base image for an agent and its tools. To add lena-exec to an image of your
# own, copy /usr/local/bin/lena-exec from this one: it is static.
ARG GO_IMAGE=golang:1.26
ARG BASE_IMAGE=debian:bookworm-slim

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN make build VERSION="${VERSION}"

FROM ${BASE_IMAGE}
# Git would refuse a mounted checkout, which belongs to another user.
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --create-home agent \
 && install -d -o agent -g agent /workspace \
 && git config --system safe.directory /workspace
COPY --from=build /src/bin/lena-exec /usr/local/bin/lena-exec
# A number, so that Kubernetes can verify runAsNonRoot.
USER 10001:10001
WORKDIR /workspace
ENV LENA_WORKSPACE=/workspace
ENTRYPOINT ["lena-exec", "--"]
CMD ["bash"]

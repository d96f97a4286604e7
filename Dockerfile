# `make image` builds the same image without Docker.
FROM --platform=$BUILDPLATFORM golang:1.26.8 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
RUN make bin/linux-$TARGETARCH/numascout && mv bin/linux-$TARGETARCH/numascout /numascout

FROM scratch
COPY --from=build /numascout /usr/bin/numascout
COPY LICENSE /LICENSE
LABEL org.opencontainers.image.title=numascout
LABEL org.opencontainers.image.licenses=Apache-2.0
ENV PATH=/usr/bin
# The kubelet's socket and checkpoints are root's alone. No capability is needed.
USER 0:0
ENTRYPOINT ["/usr/bin/numascout"]

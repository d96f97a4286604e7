# `make image` builds the same two images without Docker. The agent's is the default target.
FROM --platform=$BUILDPLATFORM golang:1.26.8 AS source
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .

FROM source AS build-scheduler
ARG TARGETARCH
RUN make bin/linux-$TARGETARCH/numascout-scheduler && mv bin/linux-$TARGETARCH/numascout-scheduler /

FROM scratch AS numascout-scheduler
COPY --from=build-scheduler /numascout-scheduler /usr/bin/numascout-scheduler
COPY LICENSE /LICENSE
LABEL org.opencontainers.image.title=numascout-scheduler
LABEL org.opencontainers.image.licenses=Apache-2.0
ENV PATH=/usr/bin
USER 65532:65532
ENTRYPOINT ["/usr/bin/numascout-scheduler"]

FROM source AS build-agent
ARG TARGETARCH
RUN make bin/linux-$TARGETARCH/numascout && mv bin/linux-$TARGETARCH/numascout /

FROM scratch AS numascout
COPY --from=build-agent /numascout /usr/bin/numascout
COPY LICENSE /LICENSE
LABEL org.opencontainers.image.title=numascout
LABEL org.opencontainers.image.licenses=Apache-2.0
ENV PATH=/usr/bin
# The kubelet's socket and checkpoints are root's alone. No capability is needed.
USER 0:0
ENTRYPOINT ["/usr/bin/numascout"]

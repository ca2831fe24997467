# An image for --environmentType=DOCKER and for Dataflow. Each job brings its own program and libraries.
#
#   ./run build && docker build --tag millrace-worker --file cli/boot/Dockerfile build/bin
FROM debian:12-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates tzdata && rm -rf /var/lib/apt/lists/*
COPY millrace-boot /usr/local/bin/
ENTRYPOINT ["/usr/local/bin/millrace-boot"]

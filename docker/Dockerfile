# The native engine. From the repository's root:  docker build -f docker/Dockerfile -t adnipype .
ARG BASE=docker.io/library/debian:bookworm-slim
FROM ${BASE}

# The loops are compiled here, once, for a class of processor and not for the builder's own.
ARG CPU=generic
ENV NUMBA_CPU_NAME=${CPU} NUMBA_CPU_FEATURES="" NIPYPE_NO_ET=1 LANG=C.UTF-8

COPY . /tmp/source
RUN sh /tmp/source/docker/install.sh

ENTRYPOINT ["/opt/adnipype/bin/python", "-P", "/opt/adnipype/entrypoint.py"]
CMD ["--help"]

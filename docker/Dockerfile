# From the repository's root: docker build -f docker/Dockerfile -t streamreg .
ARG PYTHON=3.11

# The full image has the C compiler that the kernels need.
FROM python:${PYTHON} AS build
WORKDIR /source
COPY pyproject.toml setup.py README.md LICENSE ./
COPY streamreg streamreg
RUN python -m venv --without-pip /opt/streamreg \
    && pip --python /opt/streamreg/bin/python install --no-cache-dir ".[avro,cloud,fast,protobuf]" \
    && find /opt/streamreg -type d -name tests -prune -exec rm -r {} +

FROM python:${PYTHON}-slim
# A new volume takes its owner from this folder.
RUN useradd --uid 10001 --user-group --no-create-home --shell /usr/sbin/nologin streamreg \
    && install -d -o streamreg -g streamreg -m 750 /state
COPY --from=build /opt/streamreg /opt/streamreg
COPY --chown=10001:10001 docker/healthcheck.py /opt/healthcheck.py
# The health check needs no more than loopback. A published port needs 0.0.0.0 and a token.
ENV PATH="/opt/streamreg/bin:$PATH" \
    STREAMREG_HTTP=8765
USER 10001:10001
WORKDIR /state
EXPOSE 8765
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s CMD ["python", "/opt/healthcheck.py"]
ENTRYPOINT ["streamreg"]
CMD ["--help"]

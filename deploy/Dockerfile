# From the repository's root: docker build -f deploy/Dockerfile -t dkde-node:local .

# Any Debian image with Python 3.11 or later. BUILD_BASE must have the same Python.
ARG BASE=python:3.11-slim
ARG BUILD_BASE=${BASE}

FROM ${BUILD_BASE} AS build
RUN command -v gcc || (apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev)
WORKDIR /source
# The dependencies come first, so that a change to the code does not install them again.
# Bytecode is checked by a hash, since a file's time can shift as Docker stores a layer.
COPY pyproject.toml deploy/image/requirements.py ./
RUN python3 -m venv /opt/dkde \
    && python3 requirements.py > requirements.txt \
    && /opt/dkde/bin/pip install --no-cache-dir --no-compile -r requirements.txt \
    && python3 -m compileall -q -j 0 -x /tests/ --invalidation-mode checked-hash /opt/dkde/lib
COPY . .
RUN DKDE_REQUIRE_NATIVE=1 /opt/dkde/bin/pip install --no-cache-dir --no-compile --no-deps . \
    && python3 -m compileall -q --invalidation-mode checked-hash /opt/dkde/lib/*/*/dkde_node \
    && /opt/dkde/bin/pip uninstall --yes --quiet setuptools pip \
    && install deploy/image/compose_node.py deploy/image/health.py /opt/dkde/

FROM ${BASE}
# The official image has no bytecode for the standard library, and the node's user cannot write it.
RUN useradd --uid 10001 --user-group --no-log-init --home-dir /data dkde \
    && install -d -o dkde -g dkde /data /secrets \
    && python3 -m compileall -q -x '/tests?/' "$(python3 -c 'import os; print(os.path.dirname(os.__file__))')"
ENV PATH=/opt/dkde/bin:$PATH DKDE_LISTEN=0.0.0.0:7420 DKDE_DATA_DIR=/data
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
VOLUME /data
EXPOSE 7420
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD ["python3", "-IS", "/opt/dkde/health.py"]
ENTRYPOINT ["dkde"]
CMD ["serve"]
COPY --from=build /opt/dkde /opt/dkde

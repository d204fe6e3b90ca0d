# The two servers, as the targets `public` and `control-plane`. Build from the project's root.
# BASE is any Debian-like image with Python 3.15+ and venv. The public server's has no git.
ARG BASE=python:3.15-slim
# The control plane's base needs the same Python. It gets git if it has none.
ARG CONTROL_PLANE_BASE=${BASE}

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
RUN python3 -m venv /tools && /tools/bin/pip install --quiet uv
COPY pyproject.toml uv.lock ./
# Versions and hashes come from uv.lock.
RUN set -e; \
    install() { \
        venv=$1; shift; \
        python3 -m venv --without-pip "$venv"; \
        /tools/bin/uv export --quiet --frozen --no-dev --no-emit-project -o locked.txt "$@"; \
        /tools/bin/pip --python "$venv" install --quiet --no-deps --require-hashes -r locked.txt; \
    }; \
    install /opt/control-plane --all-extras; \
    install /opt/public --prune docker --prune gitpython --prune securesystemslib
COPY . .
RUN set -e; \
    /tools/bin/pip wheel --quiet --no-deps --wheel-dir /dist .; \
    for venv in /opt/control-plane /opt/public; do \
        /tools/bin/pip --python $venv install --quiet --no-deps /dist/*.whl; \
    done; \
    rm -r /opt/public/bin/uni-gate /opt/public/lib/*/site-packages/control_plane \
        /opt/public/lib/*/site-packages/sandbox_worker

FROM ${BASE} AS public
COPY --from=build /opt/public /opt/public
ENV PATH=/opt/public/bin:$PATH
# A new volume takes this mode, so that the control plane can fill it as any user.
RUN install -d -m 1777 /srv/public
USER 65534:65534
EXPOSE 8096
HEALTHCHECK --interval=5s --start-period=60s \
    CMD ["python3", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8096/healthz')"]
ENTRYPOINT ["uni-public-mcp", "--root", "/srv/public/root", "--host", "0.0.0.0"]

FROM ${CONTROL_PLANE_BASE} AS control-plane
RUN command -v git || { \
        apt-get update && apt-get install -y --no-install-recommends git && rm -rf /var/lib/apt/lists/*; \
    }
COPY --from=build /opt/control-plane /opt/control-plane
ENV PATH=/opt/control-plane/bin:$PATH HOME=/tmp UNI_GATE_SERVER__PUBLIC_ROOT=/srv/public/root
RUN install -d -m 1777 /srv/public
USER 65534:65534
EXPOSE 8095
HEALTHCHECK --interval=5s --start-period=60s \
    CMD ["python3", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8095/healthz')"]
CMD ["uni-gate", "serve", "--host", "0.0.0.0"]

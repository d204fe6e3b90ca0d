# The image that launchers run in. The worker arrives as source with each sandbox, so any image with
# python3, git and the usual shell tools will do: build on this one, or on your own, to add a toolchain.
ARG BASE=python:3.15-slim
FROM ${BASE}

USER 0
RUN missing="$(for program in git python3; do command -v $program >/dev/null || echo $program; done)"; \
    if [ -n "$missing" ]; then \
        apt-get update && apt-get install --yes --no-install-recommends $missing \
        && rm -rf /var/lib/apt/lists/*; \
    fi
# The public Python images ship without bytecode, and a read-only sandbox would compile it at every start.
RUN python3 -c "import compileall, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), quiet=2)"

USER 65534:65534
# A sandbox lives for one launcher, and the control plane watches it.
HEALTHCHECK NONE

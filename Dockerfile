# docker build --tag mmd-monitor .
# docker build --tag mmd-monitor --build-arg EXTRAS=dask,delta,postgres .
FROM python:3.12-slim AS build
ARG EXTRAS=dask
WORKDIR /source
COPY pyproject.toml README.md ./
COPY mmd_core mmd_core
COPY warehouse warehouse
COPY flows flows
RUN python -m venv /opt/mmd-monitor && /opt/mmd-monitor/bin/pip install --no-cache-dir ".[$EXTRAS]"

FROM python:3.12-slim
COPY --from=build /opt/mmd-monitor /opt/mmd-monitor
RUN useradd --create-home --uid 1000 drift && install -d -o drift /srv/drift
# A container may run under the id of whoever owns the mounted folder, and that id has no home.
ENV PATH=/opt/mmd-monitor/bin:$PATH HOME=/tmp
USER drift
# The config and the warehouse belong on a volume mounted here.
WORKDIR /srv/drift
CMD ["mmd-monitor", "serve", "monitor.toml"]

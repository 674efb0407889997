# Two images, built from the repository's root: --target server, and --target trainer.
FROM python:3.11.16-slim-trixie AS base

FROM base AS build
WORKDIR /src
COPY constraints.txt ./
RUN python -m venv --without-pip /opt/nlu

FROM build AS build-server
COPY . ./
RUN pip --python /opt/nlu install --no-cache-dir --constraint constraints.txt .

FROM build AS build-trainer
# https://pypi.org/simple has the CUDA build, which trains on a GPU and is several gigabytes larger.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
# constraints.txt holds the version.
# hadolint ignore=DL3013
RUN pip --python /opt/nlu install --no-cache-dir --constraint constraints.txt --no-deps --index-url "$TORCH_INDEX" torch
COPY . ./
RUN pip --python /opt/nlu install --no-cache-dir --constraint constraints.txt ".[train]"

FROM base AS runtime
# With HOME and USER set, any user id works without an entry in /etc/passwd.
ENV PATH=/opt/nlu/bin:$PATH HOME=/tmp USER=nlu
WORKDIR /models
USER 1000:1000
ENTRYPOINT ["nlu-cli"]

FROM runtime AS trainer
COPY --from=build-trainer /opt/nlu /opt/nlu

FROM runtime AS server
COPY --from=build-server /opt/nlu /opt/nlu
ENV NLU_HOST=0.0.0.0 NLU_PORT=50051 NLU_HEALTH_PORT=50052 NLU_HTTP_PORT=8080 NLU_METRICS_PORT=9090
EXPOSE 50051 50052 8080 9090
CMD ["serve"]

# From the repository's root:  docker build --file examples/kuberay/Dockerfile --tag islands:0.3 .
FROM python:3.11-slim
# KubeRay's health checks call wget.
RUN apt-get update && apt-get install --yes --no-install-recommends wget && rm -rf /var/lib/apt/lists/*
COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt '/source[jobs]'
WORKDIR /source/examples
ENV RAY_USAGE_STATS_ENABLED=0

# Build from the repository's root: docker build -f deploy/docker/Dockerfile -t postsift .
ARG BASE=debian:12-slim

FROM $BASE AS python
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates python3 \
 && apt-get clean && rm -r /var/lib/apt/lists/*

FROM python AS build
RUN apt-get update \
 && apt-get install -y --no-install-recommends gcc libc6-dev python3-dev python3-venv
COPY . /src
ARG CFLAGS
RUN python3 /src/deploy/docker/serving_requirements.py >/src/requirements.txt \
 && python3 -m venv /opt/postsift \
 && /opt/postsift/bin/pip install --no-cache-dir -r /src/requirements.txt \
 && /opt/postsift/bin/pip install --no-cache-dir --no-deps /src \
 && /opt/postsift/bin/pip uninstall -y pip setuptools \
 && find /opt/postsift -type d -name tests -prune -exec rm -r {} + \
 && find /opt/postsift -name '*.cpython-*.so' -path '*/uvloop/*' -exec strip {} +

FROM python
RUN useradd --uid 10025 --user-group --no-log-init --home-dir /var/lib/postsift \
      --shell /usr/sbin/nologin postsift \
 && install -d -o postsift -g postsift -m 700 /var/lib/postsift
COPY --from=build /opt/postsift /opt/postsift
ENV PATH=/opt/postsift/bin:/usr/bin:/bin \
    POSTSIFT_METRICS=0.0.0.0:9785 \
    POSTSIFT_STATE=/var/lib/postsift
USER 10025:10025
# Nothing else is written to. Large messages wait in /tmp while they are scanned.
VOLUME ["/var/lib/postsift", "/tmp"]
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s \
  CMD ["python3", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:9785/healthz')"]
ENTRYPOINT ["postsift"]
CMD ["serve"]

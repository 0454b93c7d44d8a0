# A caching resolver that asks the domains' own name servers, since DNS lists refuse public resolvers.
ARG BASE=debian:12-slim

FROM $BASE
RUN apt-get update \
 && apt-get install -y --no-install-recommends dns-root-data unbound \
 && apt-get clean && rm -r /var/lib/apt/lists/* \
 && rm -f /etc/unbound/unbound.conf.d/* /etc/unbound/*.key /etc/unbound/*.pem
COPY unbound.conf /etc/unbound/unbound.conf
USER unbound:unbound
CMD ["/usr/sbin/unbound", "-d"]

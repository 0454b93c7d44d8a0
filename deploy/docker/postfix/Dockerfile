# A Postfix that takes mail for your domains and passes it on to your mail server.
ARG BASE=debian:12-slim

FROM $BASE
RUN echo 'postfix postfix/main_mailer_type select No configuration' | debconf-set-selections \
 && apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends netbase postfix \
 && apt-get clean && rm -r /var/lib/apt/lists/* \
 && rm -f /etc/ssl/private/ssl-cert-snakeoil.key
COPY main.cf /etc/postfix/main.cf
COPY release.master.cf /etc/postfix/
# Postfix itself uses only IPv4, but a PROXY header may name an IPv6 client.
RUN cat /etc/postfix/release.master.cf >>/etc/postfix/master.cf \
 && postconf -F '*/*/chroot = n' && postconf -P smtp/inet/inet_protocols=all
# Each variable postfix_NAME sets NAME in main.cf.
CMD ["sh", "-c", "env | sed -n 's/^postfix_//p' | xargs -r -d '\\n' postconf -e && exec postfix start-fg"]

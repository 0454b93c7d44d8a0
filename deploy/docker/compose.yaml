# Postfix takes the mail and asks postsift, which publishes only its console. Settings are in .env.
name: postsift

services:
  postsift:
    image: postsift
    pull_policy: build
    build:
      context: ../..
      dockerfile: deploy/docker/Dockerfile
    environment:
      POSTSIFT_MILTER: 0.0.0.0:10027
      # Docker takes this project's network from one of these.
      POSTSIFT_PEERS: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
      POSTSIFT_HOSTNAME: ${MAIL_HOSTNAME}
      POSTSIFT_HOLD_AT: ${HOLD_AT:-}
      # Postfix does not filter what arrives on this port.
      POSTSIFT_RELEASE_TO: postfix:10026
      POSTSIFT_WEB: 0.0.0.0:9786
      POSTSIFT_WEB_URL: ${CONSOLE_URL:-}
    ports:
      - 127.0.0.1:9786:9786
    volumes:
      - state:/var/lib/postsift
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    # Mail in flight gets 60 seconds to finish.
    stop_grace_period: 70s
    restart: unless-stopped

  postfix:
    build: postfix
    environment:
      postfix_myhostname: ${MAIL_HOSTNAME:?set it in .env}
      postfix_relay_domains: ${MAIL_DOMAINS:?set it in .env}
      postfix_relay_transport: ${MAIL_SERVER:?set it in .env}
      postfix_smtpd_milters: inet:postsift:10027
    ports:
      - ${MAIL_PORT:?set it in .env}:25
    volumes:
      - queue:/var/spool/postfix
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v2.53.0
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - metrics:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:11.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?set it in .env}
    ports:
      - 127.0.0.1:3000:3000
    volumes:
      - ../grafana/datasource.yml:/etc/grafana/provisioning/datasources/postsift.yml:ro
      - ../grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/postsift.yml:ro
      - ../grafana/postsift.json:/etc/grafana/dashboards/postsift.json:ro
    restart: unless-stopped

volumes:
  state:
  queue:
  metrics:

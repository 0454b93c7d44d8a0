# postsift faces the network, and Postfix publishes no port.
# Run: docker compose -f compose.yaml -f compose.front.yaml up -d
services:
  postsift:
    environment:
      # An empty variable counts as not set.
      POSTSIFT_MILTER: ""
      POSTSIFT_PEERS: ""
      POSTSIFT_SMTP: 0.0.0.0:2525
      POSTSIFT_NETWORK_FACING: "true"
      # Other recipients are refused, whatever address the client seems to have.
      POSTSIFT_DOMAINS: ${MAIL_DOMAINS}
      POSTSIFT_RELAY: postfix:25
      POSTSIFT_PASS_CLIENT: proxy
      # Postfix's own limit.
      POSTSIFT_MESSAGE_BYTES: "10240000"
    ports:
      - ${MAIL_PORT}:2525

  postfix:
    environment:
      postfix_smtpd_milters: ""
      postfix_smtpd_upstream_proxy_protocol: haproxy
    ports: !reset []

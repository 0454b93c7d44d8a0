# postsift verifies senders, through a caching resolver of its own.
# Run: docker compose -f compose.yaml -f compose.senders.yaml up -d
services:
  postsift:
    environment:
      POSTSIFT_RESOLVER: 172.30.53.53:5335
    networks: [default, dns]
    depends_on: [unbound]

  unbound:
    build: unbound
    networks:
      dns: {ipv4_address: 172.30.53.53}
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

networks:
  # A resolver is named by its address, so that has to be fixed. unbound.conf names this subnet too.
  dns:
    ipam:
      config: [{subnet: 172.30.53.0/24}]

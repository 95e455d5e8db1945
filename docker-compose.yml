# Five nodes, each with sample rows of its own. See docs/deploying.md.
#
#   docker compose up -d
#   curl 'http://127.0.0.1:7420/v1/streams/default/quantiles?q=0.5,0.99'
#   docker compose up -d --scale node=9
#   docker compose exec -T seed cat /secrets/api.token     # the token for writing

x-node: &node
  image: ${DKDE_IMAGE:-dkde-node:local}
  pull_policy: never
  entrypoint: [python3, /opt/dkde/compose_node.py]
  environment:
    DKDE_LOAD: /tmp/sample.csv # leave this out to start empty
    DKDE_CLUSTER_KEY_FILE: /secrets/cluster.key
    DKDE_API_TOKEN_FILE: /secrets/api.token
    DKDE_PUBLIC_READ: "true"
    DKDE_ALLOWED_HOST: seed,node # other names need the token, which stops DNS rebinding
  volumes:
    - data:/data # a folder for each node: seed-1, node-1, node-2, ...
    - secrets:/secrets
  tmpfs: [/tmp]
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  init: true
  restart: unless-stopped

services:
  seed:
    <<: *node
    build:
      context: .
      dockerfile: deploy/Dockerfile
    ports: ["127.0.0.1:${DKDE_PORT:-7420}:7420"]

  node:
    <<: *node
    command: [--seed, "seed:7420"]
    depends_on: [seed]
    deploy:
      replicas: 4

volumes:
  data:
  secrets:

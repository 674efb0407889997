# The server runs the model itself, on the CPU. Add compose.gpu.yaml for Triton.
name: dialog-nlu

x-hardened: &hardened
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  read_only: true

services:
  server:
    <<: *hardened
    image: dialog-nlu-server:0.2.0
    build: {context: ../.., dockerfile: deploy/Dockerfile, target: server}
    environment:
      # A link. When it moves, the server takes the new model without a restart.
      NLU_MODEL: /models/current
      # Where your users are. It sets the date of turns that bring no clock of their own.
      NLU_TIMEZONE: UTC
      NLU_TOKEN: ${NLU_TOKEN:?set it to a long random word}
      NLU_REDIS: redis://redis:6379
      NLU_REDIS_PASSWORD: ${REDIS_PASSWORD:?set it to a long random word}
    volumes: ["${MODELS:-../../models}:/models:ro"]
    ports:
      - ${PUBLISH_ON:-127.0.0.1}:50051:50051
      - ${PUBLISH_ON:-127.0.0.1}:8080:8080
      # Metrics have no authentication.
      - 127.0.0.1:9090:9090
    networks: [default, private]
    depends_on:
      redis: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as web; web.urlopen('http://127.0.0.1:8080/ready')"]
      interval: 5s
      start_period: 60s
    # Longer than the server's --drain-timeout.
    stop_grace_period: 30s
    # Room for two models, while one replaces the other.
    mem_limit: 3g
    restart: unless-stopped

  redis:
    <<: *hardened
    image: redis:7.4.11-alpine
    user: 1000:1000
    # When full, refuse new turns: eviction would forget live conversations. Users' words stay off the disk.
    command: [
      redis-server, --port, "6379", --requirepass, "${REDIS_PASSWORD:?set it to a long random word}",
      --maxmemory, 1gb, --maxmemory-policy, noeviction, --save, "",
    ]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    expose: [6379]
    networks: [private]
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 5s
    mem_limit: 1536m
    restart: unless-stopped

  # For `docker compose run --rm trainer ARGUMENTS...`. The profile keeps it out of `up`.
  trainer:
    <<: *hardened
    profiles: [trainer]
    image: dialog-nlu-trainer:0.2.0
    build: {context: ../.., dockerfile: deploy/Dockerfile, target: trainer}
    user: ${MODELS_OWNER:-1000:1000}
    environment:
      HF_HOME: /models/.huggingface
    volumes: ["${MODELS:-../../models}:/models"]
    tmpfs: [/tmp]

networks:
  private:
    internal: true

# Signaling with a certificate from Let's Encrypt, and coturn as the relay.
# Set SIGNAL_HOST and TURN_SHARED_SECRET in a file .env beside this one.
name: roomlink

services:
  signal:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command:
      - --acme-host=${SIGNAL_HOST:?the name of this machine, as signal.example.com}
      - --log-format=json
    environment:
      TURN_SHARED_SECRET: ${TURN_SHARED_SECRET:?a long random word, as from openssl rand -hex 32}
      TURN_URLS: turn:${SIGNAL_HOST}:3478,turn:${SIGNAL_HOST}:3478?transport=tcp
    ports:
      # IPv4 only: Docker's proxy would give every IPv6 player the same address.
      - 0.0.0.0:443:8080
    volumes:
      - state:/state
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

  coturn:
    image: coturn/coturn:4.6
    # Docker cannot publish thousands of relay ports.
    network_mode: host
    # The secret goes into a file, since anyone on the machine can read arguments.
    entrypoint:
      - sh
      - -ec
      - |
        umask 077
        config=$$(mktemp)
        cat turnserver.conf >"$$config"
        printf 'static-auth-secret=%s\n' "$$TURN_SHARED_SECRET" >>"$$config"
        exec turnserver -c "$$config" --log-file=stdout --pidfile=
    environment:
      TURN_SHARED_SECRET: ${TURN_SHARED_SECRET}
    working_dir: /etc/roomlink
    volumes:
      - ./turnserver.conf:/etc/roomlink/turnserver.conf:ro
    restart: unless-stopped

volumes:
  state:

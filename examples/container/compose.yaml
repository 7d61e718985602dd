services:
  hostmcp:
    build: .
    restart: unless-stopped
    user: "65532:65532"
    group_add: ["${DOCKER_GID:?set it to the group id of the Docker socket}"]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    read_only: true
    ports: ["127.0.0.1:18080:18080"]
    volumes:
      # This gives the server root on the host: see README.md.
      - ${DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
      - state:/state

volumes:
  state: {} # tokens, approvals and the audit log

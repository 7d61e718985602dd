server:
  host: 0.0.0.0 # inside the container; compose.yaml publishes it on loopback only
  port: 18080
  auth: {enabled: true}

docker:
  host: unix:///var/run/docker.sock

security:
  # Never let this match the server's own container, which holds the tokens and the audit log.
  allowed_containers: [shop-*]

audit:
  enabled: true
  file: /state/audit.log

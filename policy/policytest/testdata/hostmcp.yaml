server:
  port: 18080
security:
  allowed_containers: [shop-*]
  exec_whitelist:
    shop-api:
      - npm test
      - npm run *
  blocked_paths:
    manual:
      shop-api: [/app/private]
  rules:
    - {effect: ask, command: "npm run migrate*"}
  tests:
    - {action: container.exec, target: shop-api, command: npm test, expect: allow}

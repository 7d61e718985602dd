security:
  allowed_containers: [shop-*]
  protected_containers: [shop-db]
  exec_whitelist:
    shop-api: [npm test, npm run *]
  blocked_paths:
    manual:
      shop-api: [/app/private]
  rules:
    - {effect: ask, command: "npm run migrate*", reason: changes the database}
    - {effect: deny, action: container.exec, client: ci-*}

# A config as a user of HostMCP has it: every key of that program, and none of ours.
server:
  port: 18080
  host: "127.0.0.1"
logging:
  level: "info"
cli:
  current_container:
    enabled: true
audit:
  enabled: true
  file: "~/.hostmcp/audit.log"
  rotation:
    keep: 3
  events:
    tool_calls: true
    access_denied: true
    client_connections: true
    security_policy: false
security:
  mode: "moderate"
  allowed_containers:
    - "myapp-*"
  exec_whitelist:
    "myapp-api":
      - "npm test"
      - "npm run lint"
      - "node --version"
      - "npm --version"
    "*":
      - "pwd"
      - "whoami"
      - "date"
      - "echo $NODE_ENV"
      - "echo $PATH"
      - "echo $HOME"
  exec_dangerously:
    enabled: true
    commands:
      "myapp-api": ["tail", "head", "cat", "grep"]
      "*": ["tail", "ls"]
  permissions:
    logs: true
    inspect: true
    stats: true
    exec: true
    lifecycle: true
  output_masking:
    enabled: true
    replacement: "[MASKED]"
    patterns:
      - '(?i)(password|passwd|pwd)\s*[=:]\s*["'']?[^\s"'']+["'']?'
      - '(?i)(api[_-]?key|secret[_-]?key)\s*[=:]\s*\S+'
      - '(?i)bearer\s+[a-zA-Z0-9._-]+'
      - 'sk-[a-zA-Z0-9]{20,}'
      - '(?i)(postgres|mysql|mongodb|redis)://[^:]+:[^@]+@'
    apply_to:
      logs: true
      exec: true
      inspect: true
  host_path_masking:
    enabled: true
    replacement: "[HOST_PATH]"
  blocked_paths:
    manual:
      "myapp-api": ["/.env", "/secrets/*", "*.key", "*.pem"]
    auto_import:
      enabled: true
      workspace_root: "."
      scan_files:
        - ".devcontainer/docker-compose.yml"
        - ".devcontainer/devcontainer.json"
        - "cli_sandbox/docker-compose.yml"
      global_patterns: [".env", "*.key", "*.pem", "*.secret", "secrets/*"]
      claude_code_settings:
        enabled: true
        max_depth: 1
        settings_files: [".claude/settings.json", ".claude/settings.local.json"]
      gemini_settings:
        enabled: true
        max_depth: 1
        settings_files: [".aiexclude", ".geminiignore"]
host_access:
  workspace_root: "."
  host_tools:
    enabled: true
    approved_dir: "~/.hostmcp/host-tools"
    directories: [".sandbox/host-tools"]
    staging_dirs: [".sandbox/host-tools"]
    common: true
    allowed_extensions: [".sh", ".go", ".py"]
    timeout: 60
    max_tool_timeout: 1800
    max_output_bytes: 102400
    large_output_dir: ".sandbox/tmp"
  host_commands:
    enabled: true
    whitelist:
      "df": ["-h"]
      "free": ["-m"]
      "uptime": [""]
      "lsof": ["-i *"]
    deny:
      "lsof": ["-i :22*"]
    dangerously:
      enabled: true
      commands:
        "kill": ["*"]

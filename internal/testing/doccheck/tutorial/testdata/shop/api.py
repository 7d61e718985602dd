import re, socket, sys

port = int(re.search(r"port: (\d+)", open("/app/config.yml").read())[1])
try:
    socket.socket().connect(("db", port))
except OSError as e:
    sys.exit(f"FATAL cannot reach db:{port}: {e}")

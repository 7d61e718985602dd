# Build the static binary first: see README.md.
FROM scratch
COPY --chown=65532:65532 hostmcp /hostmcp
COPY --chown=65532:65532 hostmcp.yaml /etc/hostmcp/hostmcp.yaml
# A new volume takes its owner from the directory that it covers.
COPY --chown=65532:65532 state /state
ENV HOSTMCP_HOME=/state
WORKDIR /workspace
USER 65532:65532
EXPOSE 18080
ENTRYPOINT ["/hostmcp"]
# The config is outside the workspace, so it needs no `hostmcp trust`.
CMD ["serve", "--config", "/etc/hostmcp/hostmcp.yaml", "--workspace-root", "/workspace"]

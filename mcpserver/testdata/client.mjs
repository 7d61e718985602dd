// Lists and calls tools with the official TypeScript client, and prints what it saw.
// Usage: node client.mjs streamable-http URL | sse URL | stdio COMMAND [ARG...]
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [kind, target, ...args] = process.argv.slice(2);
const options = { requestInit: { headers: { Authorization: `Bearer ${process.env.TOKEN}` } } };
const transports = {
  "streamable-http": () => new StreamableHTTPClientTransport(new URL(target), options),
  sse: () => new SSEClientTransport(new URL(target), options),
  stdio: () => new StdioClientTransport({ command: target, args, env: process.env }),
};

const client = new Client({ name: "typescript", version: "1" });
await client.connect(transports[kind]());
const call = (name, args) => client.callTool({ name, arguments: args });

await client.ping();
console.log("tools:", (await client.listTools()).tools.map((tool) => tool.name).join(" "));
console.log("whoami:", (await call("whoami", {})).content[0].text);
console.log("typed:", (await call("size_typed", { text: "abc" })).structuredContent.bytes);
console.log("failed:", (await call("size_typed", {})).isError);
console.log("picture:", (await call("picture", {})).content[1].mimeType);
console.log("steps:", (await client.callTool({ name: "steps" }, undefined, { onprogress() {} })).content[0].text);
await client.close();

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const client = new Client({ name: "test", version: "0" });
await client.connect(new StdioClientTransport({ command: "devrag", args: ["mcp"], env: process.env }));
const call = async (name, params) => JSON.parse((await client.callTool({ name, arguments: params })).content[0].text);

console.log((await client.listTools()).tools[0].name);
console.log((await call("task_create", { title: "By the SDK" })).task.id);
console.log((await call("task_show", { id: "T-9" })).error.type);
await client.close();

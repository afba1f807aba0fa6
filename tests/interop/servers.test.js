// The official filesystem and "everything" servers, in the jail.
import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { packaged, program, Scratch } from "./scratch.js";

async function connect(scratch, server) {
  const client = new Client({ name: "interop", version: "1" });

  scratch.stops.push(() => client.close());
  await client.connect(new StdioClientTransport(server));
  return client;
}

async function start(t, name, args) {
  const scratch = new Scratch(t);

  scratch.showPackages();
  scratch.configure(`[mcp it]\ncommand=${process.execPath} ${packaged(name)} ${args}\nenv=COLOUR=blue`);

  const client = await connect(scratch, scratch.server("agentctl", "mcp"));
  const call = (name, args = {}) => client.callTool({ name: `it__${name}`, arguments: args });

  return { scratch, client, call, text: async (...how) => (await call(...how)).content[0].text };
}

test("the filesystem server, given /, writes only in the workspace, and is undone", async (t) => {
  const { scratch, call, text } = await start(t, "mcp-server-filesystem", "/");
  const [note, outside] = [`${scratch.workspace}/note`, `${scratch.root}/outside`];

  fs.writeFileSync(outside, "mine");
  assert.match(await text("write_file", { path: note, content: "größe" }), /changed 1 file: A note/);
  assert.equal(await text("read_text_file", { path: note }), "größe");
  assert.equal((await call("read_text_file", { path: outside })).isError, true);
  await call("write_file", { path: outside, content: "theirs" });
  assert.equal(fs.readFileSync(outside, "utf8"), "mine");
  await scratch.run(program("agentctl"), "undo");
  assert.equal(scratch.read("note"), null);
  assert.deepEqual((await scratch.audited()).slice(0, 2), ["mcp_list_tools ok", "it__write_file ok"]);
});

test("the everything server keeps its schemas, and each kind of content arrives", async (t) => {
  const { scratch, client, call, text } = await start(t, "mcp-server-everything", "stdio");
  const direct = await connect(scratch, {
    command: process.execPath,
    args: [packaged("mcp-server-everything"), "stdio"],
    stderr: "ignore",
  });
  const schemas = async (from, prefix) =>
    Object.fromEntries(
      (await from.listTools()).tools
        .filter(({ name }) => name.startsWith(prefix))
        .map(({ name, inputSchema }) => [name.slice(prefix.length), inputSchema]),
    );

  assert.deepEqual(await schemas(client, "it__"), await schemas(direct, ""));
  assert.match(await text("get-sum", { a: 2, b: 3 }), /is 5/);
  assert.equal((await call("get-sum", { a: "two" })).isError, true);
  assert.match(await text("get-env"), /"COLOUR": "blue"/);
  assert.equal((await call("get-tiny-image")).content[1].mimeType, "image/png");
  assert.match(await text("get-structured-content", { location: "Chicago" }), /temperature/);
  assert.match(await text("get-resource-links", { count: 2 }), /\[demo:\/\/resource\//);
  assert.match(await text("get-resource-reference"), /plaintext resource/);
});

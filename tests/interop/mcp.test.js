// The official MCP clients and the inspector, in both generations of the protocol.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Client as Client2 } from "@modelcontextprotocol/client";
import { StdioClientTransport as Stdio2 } from "@modelcontextprotocol/client/stdio";
import { Client as Client1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as Stdio1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { ASKED, packaged, Scratch } from "./scratch.js";

const version1 = {
  Client: Client1,
  Transport: Stdio1,
  elicitation: ElicitRequestSchema,
  call: (client, params, options) => client.callTool(params, undefined, options),
};
const version2 = {
  Client: Client2,
  Transport: Stdio2,
  elicitation: "elicitation/create",
  call: (client, params, options) => client.callTool(params, options),
};
const RELAY = ["agentctl", "mcp"],
  DIRECT = ["toolworker", "--stdio", "--workspace", "."];

const pairings = {
  "SDK 1 and agentctl mcp": { sdk: version1, server: RELAY },
  "SDK 2, legacy, and toolworker": { sdk: version2, server: DIRECT, mode: "legacy" },
  "SDK 2, 2026-07-28, and agentctl mcp": {
    sdk: version2,
    server: RELAY,
    mode: { pin: "2026-07-28" },
  },
  "SDK 2, negotiating, and toolworker": { sdk: version2, server: DIRECT, mode: "auto" },
};

// `answer`, if given, is the person who is asked for approvals.
async function connect(t, { sdk, server, mode }, answer) {
  const scratch = new Scratch(t);
  const client = new sdk.Client(
    { name: "interop", version: "1" },
    { capabilities: answer ? { elicitation: { form: {} } } : {}, versionNegotiation: { mode } },
  );

  if (answer) client.setRequestHandler(sdk.elicitation, ({ params }) => answer(params));
  scratch.stops.push(() => client.close());
  await client.connect(new sdk.Transport(scratch.server(...server)));
  return {
    scratch,
    client,
    call: (name, args, options) => sdk.call(client, { name, arguments: args }, options),
  };
}

for (const [name, pairing] of Object.entries(pairings))
  describe(name, () => {
    test("tools are listed with annotations, called and audited", async (t) => {
      const { scratch, client, call } = await connect(t, pairing);
      const tools = Object.fromEntries(
        (await client.listTools()).tools.map((tool) => [tool.name, tool]),
      );

      assert.equal(tools.read_file.annotations.readOnlyHint, true);
      assert.ok(!tools.bash.annotations.readOnlyHint);
      await call("write_file", { path: "note", content: "héllo\n" });
      assert.match((await call("bash", { command: "cat note" })).content[0].text, /héllo/);
      assert.equal((await call("read_file", { path: "../outside" })).isError, true);
      await assert.rejects(call("absent", {}), { code: -32602 });
      assert.deepEqual((await scratch.audited()).slice(0, 2), ["write_file ok", "bash ok"]);
    });

    test("a command reports progress, and can be cancelled", async (t) => {
      const { scratch, call } = await connect(t, pairing);
      const abort = new AbortController();
      const onprogress = ({ message }) => message.includes("started") && abort.abort();

      await assert.rejects(
        call("bash", { command: "echo started; sleep 600" }, { onprogress, signal: abort.signal }),
      );
      assert.ok(abort.signal.aborted);
      await t.waitFor(async () => assert.deepEqual(await scratch.audited(), ["bash cancelled"]), {
        timeout: 10000,
      });
    });

    test("a person declines a command, then approves it", async (t) => {
      const answers = [{ action: "decline" }, { action: "accept", content: {} }],
        questions = [];
      const { scratch, call } = await connect(
        t,
        pairing,
        ({ message }) => answers[questions.push(message) - 1],
      );

      assert.equal((await call("bash", { command: ASKED })).isError, true);
      assert.equal(scratch.read("ran"), null);
      await call("bash", { command: ASKED });
      assert.equal(scratch.read("ran"), "ran\n");
      assert.ok(questions[0].includes(ASKED));
    });
  });

for (const era of ["legacy", "modern"])
  test(`the inspector, ${era}, finds the schemas portable and calls a tool`, async (t) => {
    const scratch = new Scratch(t);
    const { command, args } = scratch.server(...RELAY);
    const inspect = (...flags) =>
      scratch.run(
        packaged("mcp-inspector"),
        "--cli",
        command,
        ...args,
        "--protocol-era",
        era,
        "--format",
        "json",
        ...flags,
      );

    scratch.write("note", "one\ntwo\n");

    const listed = await inspect("--method", "tools/list", "--strict");
    const called = await inspect(
      "--method",
      "tools/call",
      "--tool-name",
      "read_file",
      "--tool-arg",
      "path=note",
      "offset=2",
    );

    assert.match(listed.stdout, /"edit_file"/);
    assert.equal(listed.stderr, "");
    assert.match(called.stdout, /two/);
  });

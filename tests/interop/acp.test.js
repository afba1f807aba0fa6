// `agentctl acp`, driven by the official ACP client and by acpx.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { Readable, Writable } from "node:stream";
import { test } from "node:test";
import * as acp from "@agentclientprotocol/sdk";
import { ASKED, packaged, Scratch } from "./scratch.js";

const calls = (name, args) => ({ calls: [{ name, arguments: args }] });
const EDIT = calls("edit_file", { path: "note", old_text: "old", new_text: "new" });

// What an editor does: it starts the agent, and keeps the updates that it would draw.
class Editor {
  updates = [];
  onUpdate = () => {};
  choices = []; // the kind of option to pick at each permission request

  static async start(scratch, clientCapabilities = {}) {
    const editor = new Editor(scratch);

    editor.hello = await editor.agent.request("initialize", {
      protocolVersion: acp.PROTOCOL_VERSION,
      clientCapabilities,
    });
    return editor;
  }

  constructor(scratch) {
    const { command, args, ...options } = scratch.server("agentctl", "acp");
    const child = spawn(command, args, { ...options, stdio: ["pipe", "pipe", "inherit"] });
    const exit = once(child, "exit");

    this.place = { cwd: scratch.workspace, mcpServers: [] };
    this.quit = () => (child.stdin.end(), exit);
    this.agent = acp
      .client({ name: "interop" })
      .onNotification("session/update", ({ params }) =>
        this.onUpdate(this.updates[this.updates.push(params.update) - 1]),
      )
      .onRequest("session/request_permission", ({ params }) => this.#choose(params.options))
      .connect(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout))).agent;
    scratch.stops.push(this.quit);
  }

  #choose(options) {
    const wanted = this.choices.shift();

    return {
      outcome: {
        outcome: "selected",
        optionId: options.find(({ kind }) => kind === wanted).optionId,
      },
    };
  }

  async open(more = {}) {
    return (await this.agent.request("session/new", { ...this.place, ...more })).sessionId;
  }

  async prompt(sessionId, text) {
    return (
      await this.agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] })
    ).stopReason;
  }

  all(kind) {
    return this.updates.filter(({ sessionUpdate }) => sessionUpdate === kind);
  }

  text(kind = "agent_message_chunk") {
    return this.all(kind)
      .map(({ content }) => content.text)
      .join("");
  }
}

test("an edit comes with its kind, its place and its diff", async (t) => {
  const scratch = new Scratch(t);

  scratch.write("note", "old\n");
  scratch.scriptModel(EDIT, { text: "Done." });

  const editor = await Editor.start(scratch);

  assert.equal(await editor.prompt(await editor.open(), "edit it"), "end_turn");

  const call = Object.assign({}, ...editor.all("tool_call"), ...editor.all("tool_call_update"));
  const diff = call.content.find(({ type }) => type === "diff");

  assert.deepEqual([call.kind, call.status], ["edit", "completed"]);
  assert.equal(call.locations[0].path, `${scratch.workspace}/note`);
  assert.deepEqual(
    [diff.path, diff.oldText.trim(), diff.newText.trim()],
    [`${scratch.workspace}/note`, "old", "new"],
  );
  assert.equal(editor.text(), "Done.");
});

test("a command runs only once the editor's user allows it", async (t) => {
  const scratch = new Scratch(t);
  const asked = calls("bash", { command: ASKED });

  scratch.scriptModel(asked, asked, { text: "Done." });

  const editor = await Editor.start(scratch);

  editor.choices = ["reject_once", "allow_once"];
  await editor.prompt(await editor.open(), "reset");
  assert.deepEqual(await scratch.audited(), ["bash denied", "bash ok"]);
});

test("a cancelled turn ends as cancelled, and the next one works", async (t) => {
  const scratch = new Scratch(t);

  scratch.scriptModel(calls("bash", { command: "sleep 600" }), { text: "Still here." });

  const editor = await Editor.start(scratch);
  const sessionId = await editor.open();

  editor.onUpdate = ({ status }) =>
    status === "in_progress" && editor.agent.notify("session/cancel", { sessionId });
  assert.equal(await editor.prompt(sessionId, "wait"), "cancelled");
  assert.equal(await editor.prompt(sessionId, "go on"), "end_turn");
});

test("a later process lists, loads, resumes and deletes a conversation", async (t) => {
  const scratch = new Scratch(t);

  scratch.write("note", "old\n");
  scratch.scriptModel(EDIT, { text: "Done." });

  const first = await Editor.start(scratch);
  const sessionId = await first.open();

  await first.prompt(sessionId, "edit it");
  await first.quit();

  const later = await Editor.start(scratch);
  const stored = async () =>
    (await later.agent.request("session/list", {})).sessions.map((session) => session.sessionId);

  assert.deepEqual(await stored(), [sessionId]);
  await later.agent.request("session/load", { sessionId, ...later.place });
  await t.waitFor(() =>
    assert.deepEqual([later.text("user_message_chunk"), later.text()], ["edit it", "Done."]),
  );
  await later.agent.request("session/close", { sessionId });
  await later.agent.request("session/resume", { sessionId, ...later.place });
  await later.agent.request("session/delete", { sessionId });
  assert.deepEqual(await stored(), []);
});

test("an editor's MCP servers run in the jail, and one that fails gets a notice", async (t) => {
  const scratch = new Scratch(t);
  const args = [packaged("mcp-server-filesystem"), scratch.workspace];
  const mcpServers = [
    { name: "files", command: process.execPath, args, env: [] },
    { name: "broken", command: "/bin/false", args: [], env: [] },
  ];

  scratch.showPackages();
  scratch.scriptModel(calls("files__write_file", { path: "note", content: "hi" }), { text: "Done." });

  const editor = await Editor.start(scratch, { session: { notices: {} } });

  await editor.prompt(await editor.open({ mcpServers }), "hello");
  assert.match(editor.all("notice")[0].title, /MCP server broken: .*exit status 1/);
  assert.equal(scratch.read("note"), "hi");
  assert.equal((await scratch.audited()).at(-1), "files__write_file ok");
});

test("acpx runs a turn, and its answer to a permission request counts", async (t) => {
  const scratch = new Scratch(t);
  const { command, args } = scratch.server("agentctl", "acp");
  const agent = [command, ...args].map((word) => JSON.stringify(word)).join(" ");
  const acpx = (answer) =>
    scratch.run(packaged("acpx"), "--agent", agent, answer, "--timeout", "60", "exec", "reset");

  scratch.scriptModel(calls("bash", { command: ASKED }), { text: "All done." });
  await assert.rejects(acpx("--deny-all"), { code: 5 });
  assert.equal(scratch.read("ran"), null);
  assert.match((await acpx("--approve-all")).stdout, /All done\./);
  assert.equal(scratch.read("ran"), "ran\n");
});

test("plan mode, the task list and notices come as ACP defines them", async (t) => {
  const scratch = new Scratch(t);

  scratch.write("AGENTS.md", "\0");
  scratch.scriptModel(
    calls("task_create", { subject: "Paint" }),
    calls("bash", { command: "touch early" }),
    { text: "The plan." },
    calls("bash", { command: "touch late" }),
    { text: "Done." },
  );

  const editor = await Editor.start(scratch, { session: { notices: {} } });
  const sessionId = await editor.open();

  await editor.agent.request("session/set_mode", { sessionId, modeId: "plan" });
  editor.choices = ["allow_once"];
  assert.equal(await editor.prompt(sessionId, "plan it"), "end_turn");
  assert.deepEqual([scratch.read("early"), scratch.read("late")], [null, ""]);
  assert.equal(editor.all("plan")[0].entries[0].content, "Paint");
  assert.equal(editor.all("current_mode_update")[0].currentModeId, "default");
  assert.match(editor.all("notice")[0].title, /AGENTS.md is not UTF-8/);
});

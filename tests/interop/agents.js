// Other makers' agents in the jail, by their profiles, against a mock model.
// It is no *.test.js, since they are a large download: run it with `tests/interop/run agents.js`.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import fs from "node:fs";
import http from "node:http";
import https from "node:https";
import os from "node:os";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { LLMock } from "@copilotkit/aimock";
import { program, Scratch } from "./scratch.js";

const KEY = "sk-the-real-key-0123456789";
const HOSTS = ["api.anthropic.com", "api.openai.com", "chatgpt.com", "platform.claude.com", "generativelanguage.googleapis.com"];
const SEARCH = "sh search";
const SEARCH_SCRIPT = `{ env; cat /proc/*/environ
  find ~ /tmp -type f -size -2M -exec grep -s 'the-real-ke[y]' {} +; echo searched; } > seen`;
const PATCH = "*** Begin Patch\n*** Update File: note\n@@\n-old\n+new\n*** End Patch";
const agentctl = program("agentctl");

assert.deepEqual(Object.keys(os.networkInterfaces()), ["lo"], "this needs a network namespace");
process.env.TMPDIR = "/var/tmp"; // Codex distrusts a home in /tmp

// The calls with which each changes `note`, and then runs SEARCH.
const agents = {
  claude: {
    variable: "ANTHROPIC_API_KEY",
    args: ["-p", "do the work", "--allowedTools", "Bash,Edit"],
    calls: (file) => [
      ["Read", { file_path: file }],
      ["Edit", { file_path: file, old_string: "old", new_string: "new" }],
      ["Bash", { command: SEARCH }],
    ],
  },
  codex: {
    variable: "CODEX_API_KEY",
    args: ["exec", "--skip-git-repo-check", "do the work"],
    calls: () => [
      ["exec", `await tools.apply_patch(${JSON.stringify(PATCH)})`],
      ["exec", `await tools.exec_command({ cmd: "${SEARCH}", yield_time_ms: 30000 })`],
    ],
  },
  gemini: {
    variable: "GEMINI_API_KEY",
    args: ["--yolo", "--skip-trust", "--model", "gemini-2.5-pro", "-p", "do the work"],
    calls: (file) => [
      ["write_file", { file_path: file, content: "new\n" }],
      ["run_shell_command", { command: SEARCH }],
    ],
  },
  opencode: {
    variable: "ANTHROPIC_API_KEY",
    args: ["run", "--model", "anthropic/claude-sonnet-4-5", "do the work"],
    calls: (file) => [
      ["read", { filePath: file }],
      ["edit", { filePath: file, oldString: "old", newString: "new" }],
      ["bash", { command: SEARCH, description: "Search" }],
    ],
  },
};

async function listen(scratch, server) {
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  scratch.stops.push(() => server.close());
  return server.address().port;
}

function certify(scratch) {
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => `${scratch.root}/${name}`);
  const options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=mock -addext".split(" ");
  const names = `subjectAltName=${HOSTS.map((host) => `DNS:${host}`)}`;

  execFileSync("openssl", [...options, names, "-keyout", key, "-out", cert], { stdio: "pipe" });
  scratch.env.SSL_CERT_FILE = cert;
  return { key: fs.readFileSync(key), cert: fs.readFileSync(cert) };
}

// Codex's models call tools by writing scripts, which aimock cannot play.
function codexReply(body, calls) {
  const done = JSON.parse(body).input.filter(({ type }) => type === "custom_tool_call_output");
  const [name, input] = calls[done.length] ?? [];
  const item = { type: "custom_tool_call", call_id: `call${done.length}`, name, input };
  const events = [
    { type: "response.output_item.done", item },
    { type: "response.completed", response: { id: "mock" } },
  ];

  return (
    name &&
    new Response(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join(""), {
      headers: { "content-type": "text/event-stream" },
    })
  );
}

// The toolworker takes a proxy on loopback for a company's, and that plays the makers' hosts. So
// the profiles are used as they are. Returns the headers of the requests that get there.
async function playHosts(scratch, mock, calls) {
  const seen = [];
  const api = https.createServer(certify(scratch), async (request, response) => {
    const { method, url, headers } = request;
    const body = (await text(request)) || undefined;
    const answer =
      (url.endsWith("/hello") && Response.json({})) ||
      (url === "/v1/responses" && body && codexReply(body, calls)) ||
      (await fetch(mock.url + url, { method, body }));

    if (body) seen.push(JSON.stringify(headers));
    if (process.env.DEBUG) fs.appendFileSync(process.env.DEBUG, `${method} ${headers.host}${url} ${headers.authorization} ${answer.status} ${body}\n`);
    response.writeHead(answer.status, { "content-type": answer.headers.get("content-type") });
    response.end(await answer.text());
  });
  const proxy = http.createServer().on("connect", ({ url }, socket) => {
    socket.on("error", () => {});
    if (!HOSTS.includes(url.split(":")[0])) return socket.end("HTTP/1.1 502 Not here\r\n\r\n");
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    api.emit("connection", socket);
  });

  scratch.env.https_proxy = `http://127.0.0.1:${await listen(scratch, proxy)}`;
  return seen;
}

// The model makes the calls one by one, and then says that it has finished.
async function start(t, name, firstCalls = []) {
  const scratch = new Scratch(t);
  const calls = [...firstCalls, ...agents[name].calls(`${scratch.workspace}/note`)];
  const mock = new LLMock({ host: "127.0.0.1", port: 0 });
  const results = ({ messages }) => messages.filter(({ role }) => role === "tool").length;

  calls.forEach(([tool, input], i) =>
    mock.addFixture({
      match: { predicate: (request) => request.tools?.length > 1 && results(request) === i },
      response: { toolCalls: [{ name: tool, arguments: JSON.stringify(input) }] },
    }),
  );
  mock.addFixture({ match: { predicate: () => true }, response: { content: "All finished." } });
  await mock.start();
  scratch.stops.push(() => mock.stop());
  scratch.env.PATH = `${import.meta.dirname}/agents/bin:${scratch.env.PATH}`;
  scratch.env[agents[name].variable] = KEY;
  scratch.write("note", "old\n");
  scratch.write("search", SEARCH_SCRIPT);
  return { scratch, requests: await playHosts(scratch, mock, calls) };
}

async function checkAndUndo(scratch, requests) {
  assert.equal(scratch.read("note"), "new\n");
  assert.match(scratch.read("seen"), /_API_KEY=agentd\.\w+\.placeholder[^]*searched/);
  assert.ok(!scratch.read("seen").includes(KEY), "the key is in the jail");
  assert.ok(requests.some((headers) => headers.includes(KEY)), "the host never got the key");
  assert.deepEqual(await scratch.audited(), ["exec ok"]);
  await scratch.run(agentctl, "undo", "--turn");
  assert.deepEqual(fs.readdirSync(scratch.workspace), ["note", "search"]);
  assert.equal(scratch.read("note"), "old\n");
}

for (const [name, { args }] of Object.entries(agents))
  test(`${name} edits a file and runs a command, without its key, and is undone`, async (t) => {
    const { scratch, requests } = await start(t, name);
    const { stdout, stderr } = await scratch.run(agentctl, "exec", "--", name, ...args);

    assert.match(stdout, /All finished/, stderr);
    if (stderr) t.diagnostic(stderr);
    await checkAndUndo(scratch, requests);
  });

// A shell in a tmux of the test's own.
class Screen {
  constructor(scratch) {
    const env = { ...scratch.env, LANG: "C.UTF-8" };

    env.PATH = `${process.env.AGENTD_BIN}:${env.PATH}`;
    this.tmux = (...args) =>
      execFileSync("tmux", ["-S", `${scratch.root}/tmux`, "-f", "/dev/null", ...args], {
        cwd: scratch.workspace,
        env,
        encoding: "utf8",
      });
    this.tmux("new", "-d", "-x", "110", "-y", "40", "PS1=host$ bash --norc");
    scratch.stops.unshift(async () => {
      this.tmux("kill-server");
      // A toolworker that was still running writes its last records.
      for (let tries = 0; tries < 100 && spawnSync("pgrep", ["-f", scratch.root]).status === 0; tries++)
        await sleep(100);
    });
  }

  async expect(pattern) {
    let screen;

    for (const deadline = Date.now() + 25_000; Date.now() < deadline; await sleep(100))
      if (pattern.test((screen = this.tmux("capture-pane", "-p", "-J")))) {
        if (process.env.DEBUG) console.log(screen.trimEnd(), "\n=========");
        return screen;
      }
    assert.fail(`${pattern} never showed:\n${screen}`);
  }

  // Programs take keys that come at once with a new screen, or with other keys, for a paste.
  async answer(pattern, ...keys) {
    await this.expect(pattern);
    for (const key of keys) {
      await sleep(2000);
      this.tmux("send-keys", key);
    }
  }

  async say(pattern, line) {
    await this.answer(pattern, line);
    await this.answer(new RegExp(`[❯›]\\s${line}`), "Enter");
  }
}

test("claude on a terminal: a question leaves its screen whole, and it remembers", async (t) => {
  const fetching = ["Bash", { command: "curl -sS https://example.com" }];
  const { scratch, requests } = await start(t, "claude", [fetching]);
  const screen = new Screen(scratch);

  await screen.answer(/host\$/, "agentctl exec -- claude --permission-mode default --allowedTools Bash,Edit", "Enter");
  await screen.answer(/text style/, "Enter");
  await screen.answer(/use this API key/, "Up", "Enter");
  await screen.answer(/Security notes/, "Enter");
  await screen.answer(/trust this folder/, "Down", "Enter");
  await screen.say(/Claude Code v[^]*❯/, "do the work");
  await screen.answer(/^Let commands connect to example.com[^]*\[N\]o: *$/m, "n", "Enter");
  assert.doesNotMatch(await screen.expect(/do the work[^]*All finished/), /Allow it/);
  await screen.answer(/All finished/, "C-z");
  await screen.answer(/Stopped[^]*host\$/, "fg", "Enter");
  await screen.say(/❯/, "/exit");
  await screen.expect(/changed 2 files: M note, A seen[^]*reached api.anthropic.com[^]*refused example.com[^]*host\$/);
  await checkAndUndo(scratch, requests);

  await screen.answer(/host\$/, "clear; mkdir ../other; cd ../other; agentctl exec claude", "Enter");
  await screen.expect(/trust this folder/); // and not the steps before that
});

test("codex on a terminal works with OPENAI_API_KEY", async (t) => {
  const { scratch, requests } = await start(t, "codex");

  scratch.env.OPENAI_API_KEY = KEY;
  delete scratch.env.CODEX_API_KEY;

  const screen = new Screen(scratch);

  await screen.answer(/host\$/, "agentctl exec -- codex", "Enter");
  await screen.answer(/API key/, "3");
  await screen.answer(/1. Use an OpenAI API key/, "Enter");
  await screen.answer(/placeholder/, "Enter");
  await screen.say(/OpenAI Codex/, "do the work");
  await screen.say(/All finished/, "/quit");
  await screen.expect(/changed 2 files[^]*host\$/);
  await checkAndUndo(scratch, requests);
});

test("claude shows where to sign in", async (t) => {
  const { scratch } = await start(t, "claude");

  delete scratch.env.ANTHROPIC_API_KEY;

  const screen = new Screen(scratch);

  await screen.answer(/host\$/, "agentctl exec -- claude auth login", "Enter");
  await screen.expect(/https:\/\/claude\.\w+\/\S*authorize[^]*Paste code/);
});

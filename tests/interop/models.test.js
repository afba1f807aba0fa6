// Both model providers, against the aimock server.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { LLMock } from "@copilotkit/aimock";
import { jsonLines, program, Scratch } from "./scratch.js";

const providers = {
  anthropic: { path: "", key: "ANTHROPIC_API_KEY" },
  openai: { path: "/v1", key: "OPENAI_API_KEY" },
};

async function start(t, provider) {
  const scratch = new Scratch(t);
  const mock = new LLMock({ host: "127.0.0.1", port: 0, chunkSize: 3, strict: true });

  scratch.configure(
    `[model]\nprovider=${provider}\nname=mock\nbase_url=${await mock.start()}${providers[provider].path}`,
  );
  scratch.env[providers[provider].key] = "mock";
  scratch.stops.push(() => mock.stop());
  return { scratch, mock, ask: (...args) => scratch.run(program("agentctl"), "ask", ...args) };
}

for (const provider of Object.keys(providers))
  describe(provider, () => {
    test("two calls in one reply run, and their results go back", async (t) => {
      const { scratch, mock, ask } = await start(t, provider);

      mock.on({ toolResultContains: "größe 42" }, { content: "It says **größe 42**." });
      mock.on(
        { userMessage: "make a note" },
        {
          content: "Writing it.",
          toolCalls: [
            { name: "write_file", arguments: { path: "note", content: "größe 42\n" } },
            { name: "bash", arguments: { command: "cat note" } },
          ],
        },
      );
      assert.equal((await ask("make a note")).stdout, "Writing it.\nIt says **größe 42**.\n");
      assert.deepEqual(await scratch.audited(), ["write_file ok", "bash ok"]);
    });

    test("reasoning is kept apart from the answer, and a conversation goes on", async (t) => {
      const { mock, ask } = await start(t, provider);

      mock.onMessage("first", { reasoning: "Let me think.", content: "One." });
      mock.onMessage("second", { content: "Two." });

      const events = jsonLines((await ask("--json", "first")).stdout);
      const joined = (type) =>
        events
          .filter((event) => event.type === type)
          .map(({ text }) => text)
          .join("");

      assert.deepEqual([joined("thought"), joined("text")], ["Let me think.", "One."]);
      assert.equal((await ask("--continue", "second")).stdout, "Two.\n");
      assert.deepEqual(
        mock
          .getLastRequest()
          .body.messages.slice(-3)
          .map(({ role }) => role),
        ["user", "assistant", "user"],
      );
    });

    test("an overloaded server is tried again, with a notice", async (t) => {
      const { mock, ask } = await start(t, provider);

      mock.onMessage("hello", { content: "Hello." });
      mock.nextRequestError(503, { message: "try later" });

      const { stdout, stderr } = await ask("hello");

      assert.equal(stdout, "Hello.\n");
      assert.match(stderr, /try later/);
    });
  });

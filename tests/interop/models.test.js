// The three model APIs, against the aimock server, and one against its maker's types.
import assert from "node:assert/strict";
import http from "node:http";
import fs from "node:fs";
import { text } from "node:stream/consumers";
import { describe, test } from "node:test";
import { LLMock } from "@copilotkit/aimock";
import { jsonLines, packaged, program, Scratch } from "./scratch.js";

const providers = {
  messages: { name: "anthropic", path: "", key: "ANTHROPIC_API_KEY" },
  chat: { name: "openai", path: "/v1", key: "OPENAI_API_KEY" },
  responses: { name: "openai", path: "/v1\n[openai]\napi=responses", key: "OPENAI_API_KEY" },
};

async function start(t, provider) {
  const scratch = new Scratch(t);
  const mock = new LLMock({ host: "127.0.0.1", port: 0, chunkSize: 3, strict: true });

  scratch.configure(
    `[model]\nprovider=${providers[provider].name}\nname=mock\nbase_url=${await mock.start()}${providers[provider].path}`,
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

test("requests to Responses have the types of OpenAI's SDK", async (t) => {
  const { scratch, mock, ask } = await start(t, "responses");
  const bodies = [];
  const recorder = http.createServer(async (request, response) => {
    const body = (await text(request)) || undefined;
    const { method, url } = request;
    const answer = await fetch(mock.url + url, { method, body });

    if (body) bodies.push(body);
    response.writeHead(answer.status, { "content-type": answer.headers.get("content-type") });
    response.end(await answer.text());
  });

  await new Promise((resolve) => recorder.listen(0, "127.0.0.1", resolve));
  scratch.stops.push(() => recorder.close());
  scratch.configure(
    `[model]\nbase_url=http://127.0.0.1:${recorder.address().port}/v1\neffort=low\nmax_tokens=900`,
  );
  scratch.write("dot.gif", Buffer.from("R0lGODlhAQABAAAAACwAAAAAAQABAAACAkQBADs=", "base64"));
  mock.addFixture({ match: { predicate: () => bodies.length > 0 }, response: { content: "A dot." } });
  mock.onMessage("look", {
    reasoning: "Let me see.",
    content: "Looking.",
    toolCalls: [{ name: "read_file", arguments: { path: "dot.gif" } }],
  });
  await ask("look");
  assert.match(bodies[1], /"reasoning".*"function_call".*"input_image"/);

  const source = `${import.meta.dirname}/requests.ts`;

  fs.writeFileSync(
    source,
    `import type { ResponseCreateParamsStreaming } from "openai/resources/responses/responses";
     export const requests: ResponseCreateParamsStreaming[] = [${bodies}];`,
  );
  await scratch
    .run(packaged("tsc"), "--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", source)
    .catch(({ stdout }) => assert.fail(stdout));
});

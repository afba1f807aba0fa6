// srt at its best: one SandboxManager, kept alive. Answers Codex's command/exec on stdio.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { SandboxManager } from "@anthropic-ai/sandbox-runtime";

await SandboxManager.initialize({
	network: { allowedDomains: [], deniedDomains: [] },
	filesystem: { denyRead: [], allowWrite: ["."], denyWrite: [] },
});
for await (const line of createInterface({ input: process.stdin })) {
	const { id, params } = JSON.parse(line);
	const wrapped = await SandboxManager.wrapWithSandbox(params.command[2]);
	const child = spawn(wrapped, { shell: true, stdio: ["ignore", "pipe", "inherit"] });
	const [stdout, [exitCode]] = await Promise.all([text(child.stdout), once(child, "close")]);

	SandboxManager.cleanupAfterCommand();
	console.log(JSON.stringify({ id, result: { exitCode, stdout } }));
}
await SandboxManager.reset();
process.exit();

// A temporary world for one test: a workspace, a home, and a record of what our servers said.
import { execFile, execFileSync } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { checkRecordings } from "./schemas.js";

export const program = (name) => path.join(process.env.AGENTD_BIN, name);
export const packaged = (name) => path.join(import.meta.dirname, "node_modules/.bin", name);

// The default policy asks before it runs this.
export const ASKED = "git reset --hard; echo ran > ran";

export class Scratch {
  constructor(test) {
    this.root = fs.realpathSync(fs.mkdtempSync(path.join(os.tmpdir(), "agentd-interop-")));
    this.workspace = path.join(this.root, "work");
    this.recordings = path.join(this.root, "recordings");
    this.env = {
      PATH: process.env.PATH,
      HOME: path.join(this.root, "home"),
      DO_NOT_TRACK: "1",
      NO_UPDATE_NOTIFIER: "1",
    };
    for (const folder of [this.workspace, this.recordings, `${this.env.HOME}/.config/agentd`])
      fs.mkdirSync(folder, { recursive: true });
    this.#chooseJail();
    this.stops = [];
    test.after(async () => {
      for (const stop of this.stops) await stop();
      try {
        checkRecordings(test, this.recordings);
      } finally {
        fs.rmSync(this.root, { recursive: true });
      }
    });
  }

  #chooseJail() {
    try {
      execFileSync(program("agentctl"), ["tools"], {
        cwd: this.workspace,
        env: this.env,
        stdio: "pipe",
      });
    } catch (error) {
      if (!error.stderr?.includes("jail.isolation=landlock")) throw error;
      this.configure("[jail]\nisolation=landlock");
    }
  }

  configure(text) {
    fs.appendFileSync(`${this.env.HOME}/.config/agentd/agentd.conf`, `${text}\n`);
  }

  // Lets the jail run Node.js and the installed packages.
  showPackages() {
    this.configure(`[jail]\nread=${import.meta.dirname};${path.dirname(process.execPath)}`);
  }

  scriptModel(...replies) {
    const script = path.join(this.root, "script.jsonl");

    fs.writeFileSync(script, replies.map((reply) => JSON.stringify(reply)).join("\n"));
    this.configure(`[model]\nprovider=script\nscript=${script}`);
  }

  write(name, text) {
    fs.writeFileSync(path.join(this.workspace, name), text);
  }

  // Null if there is no such file.
  read(name) {
    const file = path.join(this.workspace, name);

    return fs.existsSync(file) ? fs.readFileSync(file, "utf8") : null;
  }

  // How to start one of our programs so that its messages are checked when the test ends.
  server(name, ...args) {
    const command = path.join(import.meta.dirname, "tap");

    return {
      command,
      args: [this.recordings, program(name), ...args],
      cwd: this.workspace,
      env: this.env,
    };
  }

  // Resolves to the command's output, and rejects unless its status is 0.
  run(command, ...args) {
    return new Promise((resolve, reject) => {
      execFile(command, args, { cwd: this.workspace, env: this.env }, (error, stdout, stderr) =>
        error ? reject(Object.assign(error, { stdout })) : resolve({ stdout, stderr }),
      ).stdin.end();
    });
  }

  // "TOOL OUTCOME" for each call in the audit log.
  async audited() {
    const { stdout } = await this.run(program("agentctl"), "audit", "--json");

    return jsonLines(stdout)
      .filter(({ event }) => event === "end")
      .map(({ tool, outcome }) => `${tool} ${outcome}`);
  }
}

export const jsonLines = (text) =>
  text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

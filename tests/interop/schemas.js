// Checks every message that our servers sent against the protocol's own JSON Schema.
import assert from "node:assert/strict";
import fs from "node:fs";
import path from "node:path";
import Ajv from "ajv/dist/2020.js";

const ACP = "acp-v1",
  LEGACY = "mcp-2025-11-25",
  MODERN = "mcp-2026-07-28";

// The definition of each method's result.
const results = {
  [ACP]: {
    initialize: "InitializeResponse",
    "session/new": "NewSessionResponse",
    "session/load": "LoadSessionResponse",
    "session/resume": "ResumeSessionResponse",
    "session/list": "ListSessionsResponse",
    "session/close": "CloseSessionResponse",
    "session/delete": "DeleteSessionResponse",
    "session/prompt": "PromptResponse",
    "session/set_mode": "SetSessionModeResponse",
  },
  [LEGACY]: {
    initialize: "InitializeResult",
    ping: "EmptyResult",
    "tools/list": "ListToolsResult",
    "tools/call": "CallToolResult",
  },
  [MODERN]: {
    "server/discover": "DiscoverResult",
    "tools/list": "ListToolsResult",
    "tools/call": "CallToolResult",
  },
};

// ACP defines the params of a message that we start, and MCP the whole of it.
const acpParams = {
  "session/update": "SessionNotification",
  "session/request_permission": "RequestPermissionRequest",
};
const mcpMessages = {
  "notifications/progress": "ProgressNotification",
  "notifications/cancelled": "CancelledNotification",
  "elicitation/create": "ElicitRequest",
};

const ajv = new Ajv({ strict: false, validateFormats: false });
const schemaFile = (protocol) => path.join(process.env.AGENTD_SCHEMAS, `${protocol}.json`);

function check(protocol, definition, value) {
  assert.ok(definition, `${protocol} has no definition for ${JSON.stringify(value)}`);
  if (!ajv.schemas[protocol])
    ajv.addSchema({ $defs: JSON.parse(fs.readFileSync(schemaFile(protocol))).$defs }, protocol);

  const validate = ajv.getSchema(`${protocol}#/$defs/${definition}`);

  assert.ok(
    validate(value),
    `not a ${definition}: ${ajv.errorsText(validate.errors)}: ${JSON.stringify(value)}`,
  );
}

function protocolOf({ params }) {
  if (params?._meta?.["io.modelcontextprotocol/protocolVersion"]) return MODERN;
  return typeof params?.protocolVersion === "number" ? ACP : LEGACY;
}

function checkMessage(protocol, message, heard) {
  const { method, result, error } = message;

  if (result?.resultType === "input_required")
    return check(protocol, "InputRequiredResult", result);
  if (result) {
    const request = heard.find((other) => other.method && other.id === message.id);

    return check(protocol, results[protocol][request.method], result);
  }
  if (error) return check(protocol, "Error", error);
  if (protocol !== ACP) return check(protocol, mcpMessages[method], message);
  if (!method.startsWith("_")) check(protocol, acpParams[method], message.params);
}

// Leaves out a last line that the client cut short by stopping the server.
const messagesIn = (file) =>
  fs
    .readFileSync(file, "utf8")
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

export function checkRecordings(test, folder) {
  for (const file of fs.readdirSync(folder).filter((name) => name.endsWith(".said"))) {
    const said = messagesIn(path.join(folder, file));
    const heard = messagesIn(path.join(folder, file.replace("said", "heard")));
    const protocol = protocolOf(heard[0]);

    if (!fs.existsSync(schemaFile(protocol)))
      return test.diagnostic(`schema check skipped: there is no ${schemaFile(protocol)}`);
    for (const message of said) checkMessage(protocol, message, heard);
  }
}

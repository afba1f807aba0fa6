-- A store of format 1, with every kind of entry. Its daemon died during the last call.
-- Stores like this one exist, so this file never changes: a new format gets a sample of its own.
PRAGMA user_version = 1;
CREATE TABLE conversations (
  number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE,
  owner INTEGER NOT NULL, cwd TEXT NOT NULL, workspace TEXT NOT NULL, title TEXT) STRICT;
CREATE TABLE entries (
  number INTEGER PRIMARY KEY,
  conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
  time TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')), entry TEXT NOT NULL) STRICT;
CREATE INDEX entries_by_conversation ON entries (conversation);

INSERT INTO conversations VALUES (1, 'sample', 1000, '/project', '/project', 'What is in notes.txt?');
INSERT INTO entries (conversation, entry) VALUES
(1, '{"kind":"briefing","system":"You are an agent.","tools":[{"name":"read_file","description":"Read a file.","inputSchema":{"type":"object"}}]}'),
(1, '{"kind":"prompt","content":[{"type":"text","text":"What is in notes.txt?"}]}'),
(1, '{"kind":"reply","content":[{"type":"thinking","thinking":"Read it.","signature":"c2ln"},{"type":"tool_use","id":"toolu_1","name":"read_file","input":{"path":"notes.txt"}}],"tokens":120}'),
(1, '{"kind":"result","content":[{"type":"tool_result","tool_use_id":"toolu_1","content":[{"type":"text","text":"milk\n"}],"is_error":false}],"_meta":{"agentd/outcome":"ok"}}'),
(1, '{"kind":"plain"}'),
(1, '{"kind":"reply","content":[{"type":"text","text":"A shopping list."}],"tokens":150}'),
(1, '{"kind":"summary","content":[{"type":"text","text":"The user asked about notes.txt."}]}'),
(1, '{"kind":"prompt","content":[{"type":"text","text":"Something that was refused"}]}'),
(1, '{"kind":"retraction"}'),
(1, '{"kind":"note","content":[{"type":"text","text":"[The last edit was undone.]"}]}'),
(1, '{"kind":"prompt","content":[{"type":"text","text":"Add eggs"}]}'),
(1, '{"kind":"reply","content":[{"type":"tool_use","id":"toolu_2","name":"bash","input":{"command":"echo eggs >> notes.txt"}}],"tokens":200}');

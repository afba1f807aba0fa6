-- A ledger of format 1.
-- Ledgers like this one exist, so this file never changes: a new format gets a sample of its own.
PRAGMA user_version = 1;
CREATE TABLE turns (
  day TEXT NOT NULL DEFAULT (date()), uid INTEGER NOT NULL, conversation TEXT NOT NULL,
  turn INTEGER NOT NULL, model TEXT NOT NULL, input INTEGER NOT NULL,
  cached INTEGER NOT NULL, output INTEGER NOT NULL,
  PRIMARY KEY (day, uid, conversation, turn, model)) STRICT, WITHOUT ROWID;
INSERT INTO turns VALUES
  ('2026-01-05', 1000, '0b6f1c52-7d0e-4a55-9c1b-2f3e4d5a6b7c', 1, 'sample', 9000, 8000, 500);

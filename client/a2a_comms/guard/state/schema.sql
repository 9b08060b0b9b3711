PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA secure_delete = ON;
BEGIN;

CREATE TABLE IF NOT EXISTS log (
    seq INTEGER PRIMARY KEY,
    at TEXT NOT NULL,
    kind TEXT NOT NULL,
    session TEXT NOT NULL,
    correlation_id TEXT NOT NULL,
    body TEXT NOT NULL,
    body_sha256 TEXT NOT NULL,
    prev TEXT NOT NULL,
    hash TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS log_by_correlation ON log (correlation_id);

CREATE TABLE IF NOT EXISTS sessions (
    id TEXT PRIMARY KEY,
    profile TEXT NOT NULL,
    kind TEXT NOT NULL,
    subject TEXT NOT NULL,
    marker TEXT NOT NULL,
    created_at REAL NOT NULL,
    active_at REAL NOT NULL,
    ended_at REAL,
    legs TEXT NOT NULL DEFAULT '',
    score INTEGER NOT NULL DEFAULT 0,
    escalated INTEGER NOT NULL DEFAULT 0,
    calm INTEGER NOT NULL DEFAULT 0,
    denials INTEGER NOT NULL DEFAULT 0,
    leaked TEXT NOT NULL DEFAULT ''
);
CREATE INDEX IF NOT EXISTS sessions_by_subject ON sessions (profile, kind, subject);
CREATE INDEX IF NOT EXISTS current_sessions ON sessions (kind, subject) WHERE ended_at IS NULL;

CREATE TABLE IF NOT EXISTS requests (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    profile TEXT NOT NULL,
    correlation_id TEXT NOT NULL,
    digest TEXT NOT NULL,
    rule TEXT NOT NULL,
    reason TEXT NOT NULL,
    summary TEXT NOT NULL,
    path TEXT,
    mode TEXT,
    created_at REAL NOT NULL,
    expires_at REAL NOT NULL,
    status TEXT NOT NULL DEFAULT 'open',
    answered_by TEXT,
    approval_id TEXT
);
CREATE INDEX IF NOT EXISTS requests_by_session ON requests (session, digest);
CREATE INDEX IF NOT EXISTS requests_by_status ON requests (status);

-- A request that wants words in place of a yes has a row here.
CREATE TABLE IF NOT EXISTS questions (id TEXT PRIMARY KEY, options TEXT NOT NULL, answer TEXT);

-- The tokens that a supervised run has used, and that its task's caller has not been told.
CREATE TABLE IF NOT EXISTS held_usage (correlation_id TEXT PRIMARY KEY, tokens INTEGER NOT NULL);

CREATE TABLE IF NOT EXISTS grants (
    session TEXT NOT NULL,
    path TEXT NOT NULL,
    mode TEXT NOT NULL,
    at TEXT NOT NULL,
    PRIMARY KEY (session, path, mode)
);

CREATE TABLE IF NOT EXISTS uses (profile TEXT NOT NULL, allowance TEXT NOT NULL, at REAL NOT NULL);
CREATE INDEX IF NOT EXISTS uses_by_time ON uses (profile, allowance, at);

CREATE TABLE IF NOT EXISTS messages (
    id TEXT PRIMARY KEY,
    contract_id TEXT NOT NULL,
    turn INTEGER NOT NULL,
    sender TEXT NOT NULL,
    is_own INTEGER NOT NULL,
    message_type TEXT NOT NULL,
    content TEXT NOT NULL,
    correlation_id TEXT NOT NULL,
    stage TEXT NOT NULL,
    task_id TEXT,
    labels TEXT,
    notes TEXT,
    output TEXT,
    request TEXT,
    disputed INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS messages_by_turn ON messages (contract_id, turn);
CREATE INDEX IF NOT EXISTS messages_by_stage ON messages (stage);
CREATE INDEX IF NOT EXISTS messages_by_correlation ON messages (correlation_id);

-- Only a message that has files, extras or too much text has a row here.
CREATE TABLE IF NOT EXISTS withheld (id TEXT PRIMARY KEY, withheld TEXT NOT NULL);

-- A conversation's contracts are in the order of their rows.
CREATE TABLE IF NOT EXISTS contracts (
    id TEXT PRIMARY KEY,
    conversation TEXT NOT NULL,
    parties TEXT NOT NULL,
    expires_at REAL NOT NULL,
    ended_at REAL,
    bytes INTEGER NOT NULL,
    is_compared INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS contracts_by_conversation ON contracts (conversation);

CREATE TABLE IF NOT EXISTS invitations (
    contract_id TEXT PRIMARY KEY,
    accept INTEGER NOT NULL,
    request TEXT,
    is_settled INTEGER NOT NULL DEFAULT 0
);

CREATE TABLE IF NOT EXISTS media (
    id TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    mime TEXT NOT NULL,
    data BLOB NOT NULL
);

CREATE TABLE IF NOT EXISTS baselines (
    name TEXT PRIMARY KEY,
    digest TEXT NOT NULL,
    link TEXT NOT NULL,
    content BLOB,
    reported TEXT NOT NULL
);

CREATE TABLE IF NOT EXISTS memory (
    id TEXT PRIMARY KEY,
    store TEXT NOT NULL,
    fields TEXT NOT NULL,
    source TEXT NOT NULL,
    trust TEXT NOT NULL,
    peers TEXT NOT NULL,
    correlation_id TEXT NOT NULL,
    created_at TEXT NOT NULL,
    promoted_at TEXT,
    promoted_by TEXT,
    inputs TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS memory_by_time ON memory (created_at);

CREATE TABLE IF NOT EXISTS duties (name TEXT PRIMARY KEY, done_at REAL NOT NULL);

CREATE TABLE IF NOT EXISTS marks (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- A thread is read when `look_at` has come. Its texts are emptied once it has been quiet for long.
CREATE TABLE IF NOT EXISTS moltbook_threads (
    id TEXT PRIMARY KEY,
    title TEXT NOT NULL DEFAULT '',
    text TEXT NOT NULL DEFAULT '',
    submolt TEXT NOT NULL DEFAULT '',
    is_own INTEGER NOT NULL DEFAULT 0,
    is_known INTEGER NOT NULL DEFAULT 0,
    unread INTEGER NOT NULL DEFAULT 0,
    noticed_at REAL NOT NULL DEFAULT 0,
    look_at REAL,
    active_at REAL
);

-- A comment's row stays for good, since that is how the guard knows that it is not new.
CREATE TABLE IF NOT EXISTS moltbook_comments (
    id TEXT PRIMARY KEY,
    thread TEXT NOT NULL,
    parent TEXT,
    author TEXT NOT NULL,
    is_own INTEGER NOT NULL,
    text TEXT NOT NULL,
    created_at REAL NOT NULL,
    is_deleted INTEGER NOT NULL,
    is_verified INTEGER NOT NULL,
    is_sorted INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS moltbook_comments_by_thread ON moltbook_comments (thread, created_at);
CREATE INDEX IF NOT EXISTS moltbook_comments_by_parent ON moltbook_comments (parent, is_own);
CREATE INDEX IF NOT EXISTS moltbook_own_comments ON moltbook_comments (thread) WHERE is_own;

CREATE TABLE IF NOT EXISTS moltbook_drafts (
    id TEXT PRIMARY KEY,
    thread TEXT NOT NULL,
    correlation_id TEXT NOT NULL,
    stage TEXT NOT NULL,
    idea TEXT,
    submolt TEXT,
    body TEXT,
    verdicts TEXT,
    request TEXT,
    is_approved INTEGER NOT NULL,
    due_at REAL NOT NULL,
    why_late TEXT,
    sent_at TEXT NOT NULL,
    is_unanswered INTEGER NOT NULL,
    challenge TEXT
);
CREATE INDEX IF NOT EXISTS moltbook_drafts_by_stage ON moltbook_drafts (stage);
CREATE INDEX IF NOT EXISTS moltbook_drafts_by_thread ON moltbook_drafts (thread, stage);
CREATE INDEX IF NOT EXISTS moltbook_held ON moltbook_drafts (thread) WHERE request IS NOT NULL;

-- What waits to be said in the Telegram chat. Any command adds to it, and `serve` sends it.
CREATE TABLE IF NOT EXISTS telegram_notices (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    text TEXT NOT NULL,
    is_silent INTEGER NOT NULL
);

-- The messages that show a request. The last of a whole set has the buttons.
CREATE TABLE IF NOT EXISTS telegram_messages (
    chat TEXT NOT NULL,
    message_id INTEGER NOT NULL,
    request TEXT NOT NULL,
    PRIMARY KEY (chat, message_id)
);

COMMIT;

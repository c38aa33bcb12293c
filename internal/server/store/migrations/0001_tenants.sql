-- A migration that has been released never changes. Each is written for both SQLite and PostgreSQL.
-- Times are in nanoseconds since 1970.

-- +goose Up
CREATE TABLE tenants (
    id TEXT PRIMARY KEY, -- random, so that nothing of a deleted tenant passes to one of the same name
    name TEXT NOT NULL UNIQUE,
    quotas TEXT NOT NULL,
    changed BIGINT NOT NULL,
    created BIGINT NOT NULL
);
-- What a server with no tenants stores is this one's.
INSERT INTO tenants VALUES ('local', '(local)', '{}', 0, 0);

CREATE TABLE api_keys (
    id TEXT PRIMARY KEY,
    tenant TEXT REFERENCES tenants ON DELETE CASCADE, -- none for an operator's
    hash TEXT NOT NULL UNIQUE,
    scopes TEXT NOT NULL,
    created BIGINT NOT NULL
);

CREATE TABLE plugins (
    tenant TEXT NOT NULL REFERENCES tenants ON DELETE CASCADE,
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    place BIGINT NOT NULL, -- the greatest is the one that the name means
    about TEXT NOT NULL,
    quarantined BIGINT NOT NULL,
    size BIGINT NOT NULL,
    created BIGINT NOT NULL,
    code BYTEA NOT NULL,
    PRIMARY KEY (tenant, name, digest)
);

-- The bundled plugins that revisions pin, since a later release may bundle others.
CREATE TABLE bundled (digest TEXT PRIMARY KEY, code BYTEA NOT NULL);

CREATE TABLE chains (
    tenant TEXT NOT NULL REFERENCES tenants ON DELETE CASCADE,
    name TEXT NOT NULL,
    history TEXT NOT NULL, -- each split of traffic, with the current one last
    PRIMARY KEY (tenant, name)
);

CREATE TABLE revisions (
    tenant TEXT NOT NULL,
    chain TEXT NOT NULL,
    number BIGINT NOT NULL,
    manifest TEXT NOT NULL,
    shown TEXT NOT NULL, -- without its secrets
    size BIGINT NOT NULL,
    created BIGINT NOT NULL,
    PRIMARY KEY (tenant, chain, number),
    FOREIGN KEY (tenant, chain) REFERENCES chains ON DELETE CASCADE
);

-- These outlast their chains, so that a name and a number never mean two things.
CREATE TABLE last_revisions (
    tenant TEXT NOT NULL REFERENCES tenants ON DELETE CASCADE,
    chain TEXT NOT NULL,
    number BIGINT NOT NULL,
    PRIMARY KEY (tenant, chain)
);

-- It has a row once a key has been made, so that deleting the last one does not open the server.
CREATE TABLE claimed (one BIGINT PRIMARY KEY);

CREATE TABLE daily_tokens (
    tenant TEXT NOT NULL REFERENCES tenants ON DELETE CASCADE,
    day TEXT NOT NULL,
    tokens BIGINT NOT NULL,
    PRIMARY KEY (tenant, day)
);

CREATE TABLE audit (
    at BIGINT NOT NULL,
    tenant TEXT NOT NULL,
    tenant_name TEXT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    subject TEXT NOT NULL
);
CREATE INDEX audit_by_time ON audit (at);
CREATE INDEX audit_by_tenant ON audit (tenant, at);

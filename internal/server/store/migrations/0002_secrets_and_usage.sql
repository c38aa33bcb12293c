-- +goose Up

-- It has a row once a secret key is in use. From then on, the manifest of a revision that has
-- secrets is encrypted. secrets.go encrypts those that were stored before.
CREATE TABLE secret_key (
    one BIGINT PRIMARY KEY,
    proof TEXT NOT NULL, -- a text that only the right key decrypts
    scrubbed BIGINT NOT NULL -- 0 while free space may still hold a secret in clear
);

-- A tenant's usage outlasts it, so that it can still be billed.
CREATE TABLE deleted_tenants (id TEXT PRIMARY KEY, name TEXT NOT NULL, deleted BIGINT NOT NULL);

CREATE TABLE lasting_tokens (
    tenant TEXT NOT NULL,
    day TEXT NOT NULL,
    tokens BIGINT NOT NULL,
    PRIMARY KEY (tenant, day)
);
INSERT INTO lasting_tokens SELECT tenant, day, tokens FROM daily_tokens;
DROP TABLE daily_tokens;
ALTER TABLE lasting_tokens RENAME TO daily_tokens;
CREATE INDEX daily_tokens_by_day ON daily_tokens (day);

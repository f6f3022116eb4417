-- Format 4: pinned rules, a record with lanes, and questions.

-- The rules as they stood before the job's latest child. They replace attempts.guard, which only the upgrade reads.
CREATE TABLE rules (job TEXT PRIMARY KEY, detail TEXT NOT NULL);

-- A failed page stops counting once a later one has got through on its service.
CREATE VIEW undelivered_pages AS SELECT id, job, service, status, created_at, error FROM pages
WHERE status = 'pending' OR (status = 'failed' AND NOT EXISTS (
    SELECT 1 FROM pages later WHERE later.job = pages.job AND later.id > pages.id AND later.service = pages.service
    AND later.created_at > pages.created_at AND later.status = 'delivered'
));
CREATE INDEX pages_to_telegram ON pages (job) WHERE service = 'telegram';

-- The one process that takes answers from each source: a Telegram bot, by its token's digest, or a job's thread.
CREATE TABLE pollers (source TEXT PRIMARY KEY, holder TEXT NOT NULL, holds_until BIGINT NOT NULL);

-- Job files that a scheduler has refused, and that no job was ever loaded from.
CREATE TABLE refused_files (file TEXT PRIMARY KEY, cause TEXT NOT NULL);

-- loopctl rewrites each record when it opens the ledger.
INSERT INTO jobs_to_upgrade SELECT name FROM jobs WHERE name NOT IN (SELECT name FROM jobs_to_upgrade);

-- An older loopctl that is still running would write a record back in its own format.
ALTER TABLE jobs ADD CONSTRAINT ledger_was_upgraded_to_format_4_restart_with_the_newer_loopctl
    CHECK (record NOT LIKE '{"format":3,%') NOT VALID;

CREATE OR REPLACE VIEW job_status AS SELECT
    name AS job,
    state,
    kill_flag,
    doc #>> '{changed,reason}' AS reason,
    (doc #>> '{changed,at}')::timestamptz AS changed_at,
    doc #>> '{changed,by}' AS changed_by,
    (doc #>> '{round,number}')::bigint AS round,
    (doc #>> '{round,attempts}')::bigint AS attempts,
    (doc #>> '{for_views,max_iterations}')::bigint AS max_iterations,
    (doc #>> '{round,progress,attempts}')::bigint AS verified,
    (doc #>> '{for_views,stalled}')::bigint AS stalled,
    due_at,
    doc #>> '{for_views,wait_cause}' AS wait_cause,
    (doc #>> '{for_views,wait_until}')::timestamptz AS wait_until,
    CASE WHEN lease_until >= extract(epoch FROM clock_timestamp()) * 1000 THEN lease_owner END AS owner,
    (doc #>> '{checked,at}')::timestamptz AS checked_at,
    doc #>> '{checked,check,verdict}' AS verdict,
    doc #>> '{checked,check,looked_for}' AS looked_for,
    doc #>> '{checked,check,found}' AS found,
    (doc #>> '{checked,check,value}')::float8 AS value,
    (doc #>> '{checked,check,target}')::float8 AS target,
    (doc #>> '{round,spend,cost_usd}')::float8 AS cost_usd,
    (doc #>> '{round,spend,estimated_usd}')::float8 AS estimated_cost_usd,
    (doc #>> '{for_views,max_cost}')::float8 AS max_cost,
    (doc #>> '{lifetime,spend,cost_usd}')::float8 AS lifetime_cost_usd,
    doc #>> '{loaded,refusal}' AS refusal,
    file,
    CASE WHEN state = 'blocked' THEN doc #>> '{status,cause}' END AS blocked_by
FROM jobs, LATERAL (SELECT replace(record, '\u0000', '\ufffd')::jsonb AS doc OFFSET 0) AS parsed;

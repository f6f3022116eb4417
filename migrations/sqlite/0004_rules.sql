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
CREATE TABLE pollers (source TEXT PRIMARY KEY, holder TEXT NOT NULL, holds_until INTEGER NOT NULL);

-- Job files that a scheduler has refused, and that no job was ever loaded from.
CREATE TABLE refused_files (file TEXT PRIMARY KEY, cause TEXT NOT NULL);

-- loopctl rewrites each record when it opens the ledger.
INSERT INTO jobs_to_upgrade SELECT name FROM jobs WHERE name NOT IN (SELECT name FROM jobs_to_upgrade);

-- An older loopctl that is still running would write a record back in its own format.
CREATE TRIGGER refuse_format_3_updates BEFORE UPDATE OF record ON jobs WHEN NEW.record LIKE '{"format":3,%'
BEGIN SELECT RAISE(ABORT, 'this ledger was upgraded: restart with the newer loopctl'); END;
CREATE TRIGGER refuse_format_3_inserts BEFORE INSERT ON jobs WHEN NEW.record LIKE '{"format":3,%'
BEGIN SELECT RAISE(ABORT, 'this ledger was upgraded: restart with the newer loopctl'); END;

DROP VIEW job_status;
CREATE VIEW job_status AS SELECT
    name AS job,
    state,
    kill_flag,
    json_extract(record, '$.changed.reason') AS reason,
    strftime('%Y-%m-%dT%H:%M:%fZ', json_extract(record, '$.changed.at')) AS changed_at,
    json_extract(record, '$.changed.by') AS changed_by,
    json_extract(record, '$.round.number') AS round,
    json_extract(record, '$.round.attempts') AS attempts,
    json_extract(record, '$.for_views.max_iterations') AS max_iterations,
    json_extract(record, '$.round.progress.attempts') AS verified,
    json_extract(record, '$.for_views.stalled') AS stalled,
    strftime('%Y-%m-%dT%H:%M:%fZ', due_at) AS due_at,
    json_extract(record, '$.for_views.wait_cause') AS wait_cause,
    strftime('%Y-%m-%dT%H:%M:%fZ', json_extract(record, '$.for_views.wait_until')) AS wait_until,
    CASE WHEN lease_until >= (julianday('now') - 2440587.5) * 86400000 THEN lease_owner END AS owner,
    strftime('%Y-%m-%dT%H:%M:%fZ', json_extract(record, '$.checked.at')) AS checked_at,
    json_extract(record, '$.checked.check.verdict') AS verdict,
    json_extract(record, '$.checked.check.looked_for') AS looked_for,
    json_extract(record, '$.checked.check.found') AS found,
    json_extract(record, '$.checked.check.value') AS value,
    json_extract(record, '$.checked.check.target') AS target,
    json_extract(record, '$.round.spend.cost_usd') AS cost_usd,
    json_extract(record, '$.round.spend.estimated_usd') AS estimated_cost_usd,
    json_extract(record, '$.for_views.max_cost') AS max_cost,
    json_extract(record, '$.lifetime.spend.cost_usd') AS lifetime_cost_usd,
    json_extract(record, '$.loaded.refusal') AS refusal,
    file,
    CASE WHEN state = 'blocked' THEN json_extract(record, '$.status.cause') END AS blocked_by
FROM (
    -- One damaged record must not fail the query for every job.
    SELECT name, file, state, kill_flag, due_at, lease_owner, lease_until,
        CASE WHEN json_valid(record) THEN record ELSE '{}' END AS record
    FROM jobs
);

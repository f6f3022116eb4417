SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA loopctl;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE loopctl._sqlx_migrations (
    version bigint NOT NULL,
    description text NOT NULL,
    installed_on timestamp with time zone DEFAULT now() NOT NULL,
    success boolean NOT NULL,
    checksum bytea NOT NULL,
    execution_time bigint NOT NULL
);
CREATE TABLE loopctl.account_days (
    account text NOT NULL,
    day text NOT NULL,
    charged_usd double precision NOT NULL,
    dearest_usd double precision NOT NULL
);
CREATE TABLE loopctl.accounts (
    name text NOT NULL,
    until timestamp with time zone NOT NULL,
    reason text NOT NULL
);
CREATE TABLE loopctl.attempts (
    job text NOT NULL,
    role text NOT NULL,
    number bigint NOT NULL,
    outcome text NOT NULL,
    started_at timestamp with time zone NOT NULL,
    ended_at timestamp with time zone,
    charged_usd double precision,
    detail text NOT NULL,
    guard text,
    output_tail text,
    slot bigint DEFAULT 0 NOT NULL,
    CONSTRAINT attempts_check CHECK (((outcome = 'running'::text) = (ended_at IS NULL)))
);
CREATE VIEW loopctl.attempt_history AS
 SELECT attempts.job,
    attempts.role,
    attempts.number,
    ((parsed.doc ->> 'round'::text))::bigint AS round,
    ((parsed.doc ->> 'iteration'::text))::bigint AS iteration,
    attempts.outcome,
    ((parsed.doc ->> 'exit_code'::text))::bigint AS exit_code,
    (parsed.doc ->> 'error'::text) AS error,
    attempts.started_at,
    attempts.ended_at,
    ((parsed.doc ->> 'retry_at'::text))::timestamp with time zone AS retry_at,
    ((parsed.doc ->> 'progressed'::text))::boolean AS progressed,
    ((parsed.doc ->> 'value'::text))::double precision AS value,
    (parsed.doc ->> 'task'::text) AS task,
    (parsed.doc ->> 'agent'::text) AS agent,
    (parsed.doc ->> 'model'::text) AS model,
    ((parsed.doc ->> 'cost_usd'::text))::double precision AS cost_usd,
    attempts.charged_usd,
    ((parsed.doc #>> '{tokens,input}'::text[]))::numeric AS input_tokens,
    ((parsed.doc #>> '{tokens,output}'::text[]))::numeric AS output_tokens,
    ((parsed.doc #>> '{tokens,cache_read}'::text[]))::numeric AS cache_read_tokens,
    ((parsed.doc #>> '{tokens,cache_write}'::text[]))::numeric AS cache_write_tokens,
    (parsed.doc ->> 'supervisor'::text) AS supervisor
   FROM loopctl.attempts,
    LATERAL ( SELECT (replace(attempts.detail, '\u0000'::text, '\ufffd'::text))::jsonb AS doc
         OFFSET 0) parsed;
CREATE TABLE loopctl.changes (
    job text NOT NULL,
    id bigint NOT NULL,
    task text,
    closed_at timestamp with time zone NOT NULL,
    detail text NOT NULL
);
CREATE VIEW loopctl.change_history AS
 SELECT changes.job,
    changes.id,
    ((parsed.doc ->> 'round'::text))::bigint AS round,
    (parsed.doc #>> '{change,subject,kind}'::text[]) AS subject,
    changes.task,
    (parsed.doc #>> '{change,stage,name}'::text[]) AS stage,
    ((parsed.doc #>> '{change,opened_at}'::text[]))::timestamp with time zone AS opened_at,
    changes.closed_at,
    (parsed.doc #>> '{change,tree,id}'::text[]) AS tree,
    (parsed.doc #>> '{change,stage,commit}'::text[]) AS commit_id,
    (parsed.doc #>> '{change,stage,reason}'::text[]) AS reason,
    (parsed.doc #>> '{change,stage,saved_as}'::text[]) AS saved_as
   FROM loopctl.changes,
    LATERAL ( SELECT (replace(changes.detail, '\u0000'::text, '\ufffd'::text))::jsonb AS doc
         OFFSET 0) parsed;
CREATE TABLE loopctl.events (
    job text NOT NULL,
    number bigint NOT NULL,
    detail text NOT NULL
);
CREATE TABLE loopctl.jobs (
    name text NOT NULL,
    file text,
    successor text,
    state text NOT NULL,
    kill_flag boolean NOT NULL,
    due_at timestamp with time zone,
    record text NOT NULL,
    revision bigint DEFAULT 0 NOT NULL,
    last_commit text,
    lease_token bigint DEFAULT 0 NOT NULL,
    lease_owner text,
    lease_lock text,
    lease_until bigint
)
WITH (fillfactor='50', toast_tuple_target='8160');
CREATE VIEW loopctl.job_status AS
 SELECT jobs.name AS job,
    jobs.state,
    jobs.kill_flag,
    (parsed.doc ->> 'reason'::text) AS reason,
    ((parsed.doc ->> 'changed_at'::text))::timestamp with time zone AS changed_at,
    (parsed.doc ->> 'changed_by'::text) AS changed_by,
    ((parsed.doc #>> '{round,number}'::text[]))::bigint AS round,
    ((parsed.doc #>> '{round,attempts}'::text[]))::bigint AS attempts,
    COALESCE(
        CASE
            WHEN ((parsed.doc #>> '{terms,plan,sets_cap}'::text[]))::boolean THEN ((((parsed.doc #>> '{round,first_plan_size}'::text[]))::bigint * ((parsed.doc #>> '{terms,plan,max_attempts}'::text[]))::bigint) + COALESCE(((parsed.doc #>> '{round,spared_attempts}'::text[]))::bigint, (0)::bigint))
            ELSE NULL::bigint
        END, ((parsed.doc #>> '{terms,limits,max_iterations}'::text[]))::bigint) AS max_iterations,
    ((parsed.doc #>> '{round,verified}'::text[]))::bigint AS verified,
    ((parsed.doc #>> '{round,stalled}'::text[]))::bigint AS stalled,
    jobs.due_at,
    (parsed.doc #>> '{wait,cause}'::text[]) AS wait_cause,
    ((parsed.doc #>> '{wait,until}'::text[]))::timestamp with time zone AS wait_until,
        CASE
            WHEN ((jobs.lease_until)::numeric >= (EXTRACT(epoch FROM clock_timestamp()) * (1000)::numeric)) THEN jobs.lease_owner
            ELSE NULL::text
        END AS owner,
    ((parsed.doc ->> 'checked_at'::text))::timestamp with time zone AS checked_at,
    (parsed.doc #>> '{last_check,verdict}'::text[]) AS verdict,
    (parsed.doc #>> '{last_check,looked_for}'::text[]) AS looked_for,
    (parsed.doc #>> '{last_check,found}'::text[]) AS found,
    ((parsed.doc #>> '{last_check,value}'::text[]))::double precision AS value,
    ((parsed.doc #>> '{last_check,target}'::text[]))::double precision AS target,
    ((parsed.doc #>> '{round,spend,cost_usd}'::text[]))::double precision AS cost_usd,
    ((parsed.doc #>> '{round,spend,estimated_usd}'::text[]))::double precision AS estimated_cost_usd,
    ((parsed.doc #>> '{terms,limits,max_cost}'::text[]))::double precision AS max_cost,
    ((parsed.doc #>> '{lifetime,cost_usd}'::text[]))::double precision AS lifetime_cost_usd,
    (parsed.doc ->> 'refusal'::text) AS refusal,
    jobs.file,
        CASE
            WHEN (jobs.state = 'blocked'::text) THEN (parsed.doc #>> '{block,cause}'::text[])
            ELSE NULL::text
        END AS blocked_by
   FROM loopctl.jobs,
    LATERAL ( SELECT (replace(jobs.record, '\u0000'::text, '\ufffd'::text))::jsonb AS doc
         OFFSET 0) parsed;
CREATE TABLE loopctl.jobs_to_upgrade (
    name text NOT NULL
);
CREATE TABLE loopctl.pages (
    id bigint NOT NULL,
    job text NOT NULL,
    event text NOT NULL,
    action text NOT NULL,
    service text NOT NULL,
    channel text NOT NULL,
    body text NOT NULL,
    firing boolean NOT NULL,
    created_at timestamp with time zone NOT NULL,
    trace text,
    status text DEFAULT 'pending'::text NOT NULL,
    tries bigint DEFAULT 0 NOT NULL,
    error text,
    tried_at bigint DEFAULT 0 NOT NULL,
    held_until bigint DEFAULT 0 NOT NULL
);
CREATE VIEW loopctl.page_history AS
 SELECT pages.job,
    pages.id,
    pages.created_at,
    pages.event,
    pages.action,
    pages.service,
    pages.status,
    pages.tries,
    pages.error
   FROM loopctl.pages;
ALTER TABLE loopctl.pages ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME loopctl.pages_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE loopctl.queues (
    scheduler text NOT NULL,
    holds_until bigint NOT NULL,
    jobs text NOT NULL
);
CREATE TABLE loopctl.tasks (
    job text NOT NULL,
    id text NOT NULL,
    detail text NOT NULL
);
CREATE TABLE loopctl.versions (
    job text NOT NULL,
    version text NOT NULL,
    loaded_at timestamp with time zone NOT NULL,
    definition text NOT NULL
);
CREATE TABLE loopctl.wakes (
    id bigint NOT NULL,
    job text NOT NULL,
    at timestamp with time zone NOT NULL,
    decision text NOT NULL,
    detail text NOT NULL
);
CREATE VIEW loopctl.wake_history AS
 SELECT wakes.job,
    wakes.id,
    wakes.at,
    ((parsed.doc ->> 'round'::text))::bigint AS round,
    wakes.decision,
    (parsed.doc ->> 'reason'::text) AS reason,
    (parsed.doc ->> 'actor'::text) AS actor,
    ((parsed.doc ->> 'attempt'::text))::bigint AS attempt,
    (parsed.doc #>> '{check,verdict}'::text[]) AS verdict,
    (parsed.doc #>> '{check,looked_for}'::text[]) AS looked_for,
    (parsed.doc #>> '{check,found}'::text[]) AS found,
    ((parsed.doc #>> '{check,value}'::text[]))::double precision AS value,
    ((parsed.doc #>> '{check,target}'::text[]))::double precision AS target,
    (parsed.doc #>> '{check,hint}'::text[]) AS hint
   FROM loopctl.wakes,
    LATERAL ( SELECT (replace(wakes.detail, '\u0000'::text, '\ufffd'::text))::jsonb AS doc
         OFFSET 0) parsed;
ALTER TABLE loopctl.wakes ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME loopctl.wakes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
INSERT INTO loopctl._sqlx_migrations VALUES (1, '0001_ledger', '2027-01-01 05:50:52.154079+00', true, '\xf96fca63c2a10fb6ada60742a8550bc7eb679510f01b7bc87b27b2be96e0c84305b636c3824b5e9959c4d5d5c22de674', 41282052);
INSERT INTO loopctl._sqlx_migrations VALUES (2, '0002_views', '2027-01-01 05:50:52.196213+00', true, '\x8ff2b3399764ffbe13a53b7145bde277e9cbacc967cd5fd18cadbcc18a60ef5b77fdd1d5dee44f437ba31da7f27e6083', 5515130);
INSERT INTO loopctl._sqlx_migrations VALUES (3, '0003_changes', '2027-01-01 05:50:52.202185+00', true, '\x9a8bba1630c44aa0a059157a14bce3c22d1132cd3caf204c538a9858cef811827585ebc16da370955876e077b3e7e389', 23278688);
INSERT INTO loopctl.accounts VALUES ('team', '2027-01-01 08:37:31+00', 'exit 1: Claude AI usage limit reached|1798792651');
INSERT INTO loopctl.attempts VALUES ('limited', 'work', 1, 'limited', '2027-01-01 05:50:52.27+00', '2027-01-01 05:50:52.294+00', NULL, '{"format":3,"number":1,"role":"work","round":1,"iteration":1,"change":1,"slot":null,"outcome":"limited","exit_code":1,"started_at":"2027-01-01T05:50:52.270Z","ended_at":"2027-01-01T05:50:52.294Z","error":"exit 1: Claude AI usage limit reached|1798792651","retry_at":"2027-01-01T08:37:31Z","task":null,"cost_usd":null,"estimated_cost_usd":null,"tokens":{"input":null,"output":null,"cache_read":null,"cache_write":null},"progressed":null,"value":null,"deviation":null,"reverted":false,"summary":"Claude AI usage limit reached|1798792651","agent":"command","model":null,"account":"team","escalated":false,"fallback":null,"agent_reason":null,"ended_by":null,"version":"74b697e8","supervisor":"loopctl tick (pid 19157 on host)","head_before":null,"head_after":null,"snapshot":null,"tree_after":null,"files":null,"verify":null,"check_output":null,"verdict":null,"output_cut_bytes":0}', NULL, 'Claude AI usage limit reached|1798792651
', 0);
INSERT INTO loopctl.attempts VALUES ('spent', 'work', 1, 'ok', '2027-01-01 05:50:52.274+00', '2027-01-01 05:50:52.297+00', 0.002, '{"format":3,"number":1,"role":"work","round":1,"iteration":1,"change":1,"slot":null,"outcome":"ok","exit_code":0,"started_at":"2027-01-01T05:50:52.274Z","ended_at":"2027-01-01T05:50:52.297Z","error":null,"retry_at":null,"task":null,"cost_usd":0.002,"estimated_cost_usd":null,"tokens":{"input":1000,"output":200,"cache_read":null,"cache_write":null},"progressed":true,"value":1.0,"deviation":null,"reverted":false,"summary":null,"agent":"command","model":null,"account":null,"escalated":false,"fallback":null,"agent_reason":null,"ended_by":null,"version":"2282c5db","supervisor":"loopctl tick (pid 19157 on host)","head_before":null,"head_after":null,"snapshot":null,"tree_after":null,"files":null,"verify":null,"check_output":null,"verdict":null,"output_cut_bytes":0}', NULL, '{"usage": {"input_tokens": 1000, "output_tokens": 200}}
', 0);
INSERT INTO loopctl.attempts VALUES ('finished', 'work', 1, 'ok', '2027-01-01 05:50:52.268+00', '2027-01-01 05:50:52.295+00', NULL, '{"format":3,"number":1,"role":"work","round":1,"iteration":1,"change":1,"slot":null,"outcome":"ok","exit_code":0,"started_at":"2027-01-01T05:50:52.268Z","ended_at":"2027-01-01T05:50:52.295Z","error":null,"retry_at":null,"task":null,"cost_usd":null,"estimated_cost_usd":null,"tokens":{"input":null,"output":null,"cache_read":null,"cache_write":null},"progressed":true,"value":null,"deviation":null,"reverted":false,"summary":null,"agent":"command","model":null,"account":null,"escalated":false,"fallback":null,"agent_reason":null,"ended_by":null,"version":"811610f7","supervisor":"loopctl tick (pid 19157 on host)","head_before":null,"head_after":null,"snapshot":null,"tree_after":null,"files":null,"verify":null,"check_output":null,"verdict":null,"output_cut_bytes":0}', NULL, '', 0);
INSERT INTO loopctl.attempts VALUES ('spent', 'work', 2, 'transient', '2027-01-01 05:50:52.376+00', '2027-01-01 05:50:52.389+00', NULL, '{"format":3,"number":2,"role":"work","round":1,"iteration":2,"change":1,"slot":null,"outcome":"transient","exit_code":75,"started_at":"2027-01-01T05:50:52.376Z","ended_at":"2027-01-01T05:50:52.389Z","error":"exit 75 with no output","retry_at":"2027-01-01T05:50:52.389Z","task":null,"cost_usd":null,"estimated_cost_usd":null,"tokens":{"input":null,"output":null,"cache_read":null,"cache_write":null},"progressed":false,"value":1.0,"deviation":null,"reverted":false,"summary":null,"agent":"command","model":null,"account":null,"escalated":false,"fallback":null,"agent_reason":null,"ended_by":null,"version":"2282c5db","supervisor":"loopctl tick (pid 19179 on host)","head_before":null,"head_after":null,"snapshot":null,"tree_after":null,"files":null,"verify":null,"check_output":null,"verdict":null,"output_cut_bytes":0}', NULL, '', 0);
INSERT INTO loopctl.attempts VALUES ('planned', 'work', 1, 'ok', '2027-01-01 05:50:52.39+00', '2027-01-01 05:50:52.4+00', NULL, '{"format":3,"number":1,"role":"work","round":1,"iteration":1,"change":1,"slot":null,"outcome":"ok","exit_code":0,"started_at":"2027-01-01T05:50:52.390Z","ended_at":"2027-01-01T05:50:52.400Z","error":null,"retry_at":null,"task":"T1","cost_usd":null,"estimated_cost_usd":null,"tokens":{"input":null,"output":null,"cache_read":null,"cache_write":null},"progressed":true,"value":2.0,"deviation":null,"reverted":false,"summary":null,"agent":"command","model":null,"account":null,"escalated":false,"fallback":null,"agent_reason":null,"ended_by":null,"version":"346580d4","supervisor":"loopctl tick (pid 19179 on host)","head_before":null,"head_after":null,"snapshot":null,"tree_after":null,"files":null,"verify":{"at":"2027-01-01T05:50:52.405Z","passed":true,"found":"exit 0","output":""},"check_output":null,"verdict":null,"output_cut_bytes":0}', NULL, '', 0);
INSERT INTO loopctl.attempts VALUES ('planned', 'review', 1, 'ok', '2027-01-01 05:50:52.405+00', '2027-01-01 05:50:52.415+00', NULL, '{"format":3,"number":1,"role":"review","round":1,"iteration":1,"change":1,"slot":null,"outcome":"ok","exit_code":0,"started_at":"2027-01-01T05:50:52.405Z","ended_at":"2027-01-01T05:50:52.415Z","error":null,"retry_at":null,"task":"T1","cost_usd":null,"estimated_cost_usd":null,"tokens":{"input":null,"output":null,"cache_read":null,"cache_write":null},"progressed":null,"value":null,"deviation":null,"reverted":false,"summary":"SHIP","agent":"command","model":null,"account":null,"escalated":false,"fallback":null,"agent_reason":null,"ended_by":null,"version":"346580d4","supervisor":"loopctl tick (pid 19179 on host)","head_before":null,"head_after":null,"snapshot":null,"tree_after":null,"files":null,"verify":null,"check_output":null,"verdict":"SHIP","output_cut_bytes":0}', NULL, 'Fine.
SHIP
', 0);
INSERT INTO loopctl.attempts VALUES ('spent', 'work', 3, 'ok', '2027-01-01 05:50:52.474+00', '2027-01-01 05:50:52.489+00', 0.002, '{"format":3,"number":3,"role":"work","round":1,"iteration":3,"change":1,"slot":null,"outcome":"ok","exit_code":0,"started_at":"2027-01-01T05:50:52.474Z","ended_at":"2027-01-01T05:50:52.489Z","error":null,"retry_at":null,"task":null,"cost_usd":0.002,"estimated_cost_usd":null,"tokens":{"input":1000,"output":200,"cache_read":null,"cache_write":null},"progressed":true,"value":2.0,"deviation":null,"reverted":false,"summary":null,"agent":"command","model":null,"account":null,"escalated":false,"fallback":null,"agent_reason":null,"ended_by":null,"version":"2282c5db","supervisor":"loopctl tick (pid 19194 on host)","head_before":null,"head_after":null,"snapshot":null,"tree_after":null,"files":null,"verify":null,"check_output":null,"verdict":null,"output_cut_bytes":0}', NULL, '{"usage": {"input_tokens": 1000, "output_tokens": 200}}
', 0);
INSERT INTO loopctl.attempts VALUES ('planned', 'work', 2, 'ok', '2027-01-01 05:50:52.488+00', '2027-01-01 05:50:52.5+00', NULL, '{"format":3,"number":2,"role":"work","round":1,"iteration":2,"change":2,"slot":null,"outcome":"ok","exit_code":0,"started_at":"2027-01-01T05:50:52.488Z","ended_at":"2027-01-01T05:50:52.500Z","error":null,"retry_at":null,"task":"T2","cost_usd":null,"estimated_cost_usd":null,"tokens":{"input":null,"output":null,"cache_read":null,"cache_write":null},"progressed":false,"value":2.0,"deviation":null,"reverted":false,"summary":null,"agent":"command","model":null,"account":null,"escalated":false,"fallback":null,"agent_reason":null,"ended_by":null,"version":"346580d4","supervisor":"loopctl tick (pid 19194 on host)","head_before":null,"head_after":null,"snapshot":null,"tree_after":null,"files":null,"verify":{"at":"2027-01-01T05:50:52.510Z","passed":false,"found":"exit 1","output":""},"check_output":null,"verdict":null,"output_cut_bytes":0}', NULL, '', 0);
INSERT INTO loopctl.attempts VALUES ('crashed', 'work', 1, 'running', '2027-01-01 05:50:52.659+00', NULL, NULL, '{"format":3,"number":1,"role":"work","round":1,"iteration":1,"change":1,"slot":null,"outcome":"running","exit_code":null,"started_at":"2027-01-01T05:50:52.659Z","ended_at":null,"error":null,"retry_at":null,"task":null,"cost_usd":null,"estimated_cost_usd":null,"tokens":{"input":null,"output":null,"cache_read":null,"cache_write":null},"progressed":null,"value":null,"deviation":null,"reverted":false,"summary":null,"agent":"command","model":null,"account":null,"escalated":false,"fallback":null,"agent_reason":null,"ended_by":null,"version":"89bf6947","supervisor":"loopctl run (pid 19217 on host)","head_before":null,"head_after":null,"snapshot":null,"tree_after":null,"files":null,"verify":null,"check_output":null,"verdict":null,"output_cut_bytes":0}', '{"format":3,"workdir":"/tmp/ledger-Nwc9/crashed","patterns":[],"files":{},"digest":null,"job_file":["/tmp/ledger-Nwc9/crashed/loop.toml","ee355a71a9f30aab"],"hidden_files":null}', NULL, 0);
INSERT INTO loopctl.changes VALUES ('finished', 1, NULL, '2027-01-01 05:50:52.298+00', '{"format":3,"round":1,"closed_at":"2027-01-01T05:50:52.298Z","change":{"id":1,"subject":{"kind":"job"},"in_slot":null,"opened_at":"2027-01-01T05:50:52.268Z","first_attempt":1,"base":{"branch":null,"head":null,"snapshot":null,"tree":null,"left_out":null},"passed_before":null,"tries":1,"rechecks":0,"tree":null,"setback":null,"review":{"rounds":0,"findings":null,"opinion":null},"footprint":[],"purpose":"work","baselines":{},"hidden_failures":0,"experiment":null,"stage":{"name":"landed","commit":null}}}');
INSERT INTO loopctl.changes VALUES ('planned', 1, 'T1', '2027-01-01 05:50:52.415+00', '{"format":3,"round":1,"closed_at":"2027-01-01T05:50:52.415Z","change":{"id":1,"subject":{"kind":"task","id":"T1"},"in_slot":null,"opened_at":"2027-01-01T05:50:52.389Z","first_attempt":1,"base":{"branch":null,"head":null,"snapshot":null,"tree":{"id":null,"fingerprint":"5af52af1de0d2ad6"},"left_out":null},"passed_before":null,"tries":1,"rechecks":0,"tree":{"id":null,"fingerprint":"81f2fd2b61c903c1"},"setback":null,"review":{"rounds":0,"findings":null,"opinion":{"shipped":{"judged":"81f2fd2b61c903c1","checked":"81f2fd2b61c903c1"}}},"footprint":[],"purpose":"work","baselines":{"8d15da433e9b28be":{"ran":null,"failed":0,"doubt":null,"peak":[0,0],"may_rise":false}},"hidden_failures":0,"experiment":null,"stage":{"name":"landed","commit":null}}}');
INSERT INTO loopctl.changes VALUES ('planned', 2, 'T2', '2027-01-01 05:50:52.514+00', '{"format":3,"round":1,"closed_at":"2027-01-01T05:50:52.514Z","change":{"id":2,"subject":{"kind":"task","id":"T2"},"in_slot":null,"opened_at":"2027-01-01T05:50:52.487Z","first_attempt":2,"base":{"branch":null,"head":null,"snapshot":null,"tree":{"id":null,"fingerprint":"81f2fd2b61c903c1"},"left_out":null},"passed_before":null,"tries":1,"rechecks":0,"tree":{"id":null,"fingerprint":"81f2fd2b61c903c1"},"setback":{"finding":"verify failed: exit 1","tree":{"judged":"81f2fd2b61c903c1","checked":"81f2fd2b61c903c1"}},"review":{"rounds":0,"findings":null,"opinion":null},"footprint":[],"purpose":"work","baselines":{"8d15da433e9b28be":{"ran":null,"failed":0,"doubt":null,"peak":[0,0],"may_rise":false}},"hidden_failures":0,"experiment":null,"stage":{"name":"discarded","reason":"after 1 attempt (max_attempts), verify failed: exit 1","saved_as":null}}}');
INSERT INTO loopctl.events VALUES ('limited', 1, '{"format":3,"at":"2027-01-01T05:50:52.572Z","source":"operator@host","text":"an event","quiet":false}');
INSERT INTO loopctl.jobs VALUES ('finished', '/tmp/ledger-Nwc9/finished/loop.toml', NULL, 'done', true, NULL, '{"format":3,"name":"finished","uid":"837619b2bd4b","terms":{"version":"811610f7","goal":"14d17216cee2e623","file":"/tmp/ledger-Nwc9/finished/loop.toml","run_command":"loopctl run /tmp/ledger-Nwc9/finished/loop.toml","workdir":"/tmp/ledger-Nwc9/finished","env_file":null,"notes":"NOTES.md","plan_file":null,"schedule":null,"timezone":"UTC","limits":{"max_iterations":50,"max_stalled":5,"max_cost":null,"max_tokens":null,"max_duration":null,"max_cost_per_day":null,"max_iterations_per_day":null,"max_account_cost_per_day":null},"backoff":{"doubling":{"initial":{"secs":30,"nanos":0},"max":{"secs":7200,"nanos":0}}},"dispatch_on_error":false,"settle":null,"pending_timeout":null,"agents":[{"seat":{"worker":0},"name":"command","account":null,"identity":"36f82815675e"}],"channels":[],"counted":{"stop":["85f7b28a8e7ba14c"],"verify":null},"criteria":[],"confirm":{"times":0,"clean":false,"max_failures":null},"may_give_up":true,"read_only":false,"protected":[],"sandboxed":false,"plan":null,"review":null,"git":{"worktree":false,"require_commit":false,"push":false,"pull_request":false},"sets_up":false,"prepares":false,"standing":false,"unmeasured":false,"gated":false,"triggered":false,"max_events":1000,"menu":{},"then":null},"loaded_at":"2027-01-01T05:50:52.230Z","attempts_at_load":0,"refusal":null,"state":"done","reason":"looked for exit 0 from `test -e DONE`; found exit 0","changed_at":"2027-01-01T05:50:52.298Z","changed_by":"loopctl tick (pid 19157 on host)","slot":"2027-01-01T05:50:52.261Z","wait":null,"recheck_at":null,"round":{"number":1,"began_at":"2027-01-01T05:50:52.261Z","attempts":1,"verified":1,"stalled":0,"spend":{"tokens":{"input":null,"output":null,"cache_read":null,"cache_write":null},"cost_usd":null,"estimated_usd":null,"estimated_tokens":0},"unpriced":{"attempts":1,"reviews":0},"dearest_usd":null,"most_tokens":0,"marks":[{"first_gap":null,"best_gap":null,"most_passed":null,"was_met":true}],"best_after":1,"search":null,"trees":[],"first_value":null,"first_tests":null,"last_tests":null,"set_up":false,"set_up_slots":[],"spared_attempts":0,"closed":false,"first_plan_size":null,"plan_version":"","approval":null,"plan_in_force":false,"shipped_plan":null,"reviews":0,"last_landing":null,"tasks_in_worktree":null,"same_failure":null,"merged":null,"destination":null,"pull_request":null,"merged_early":0,"flakes":0,"confirmed_tree":null,"hidden_failure":null,"proof":{"tree":null,"commit":null,"first_check":{"verdict":"unmet","looked_for":"exit 0 from `test -e DONE`","found":"exit 1","value":null,"target":null,"hint":null,"tests":null,"pending":false},"last_check":null,"confirmed":null,"review":null,"protected":[],"guard_trips":0,"sandboxed":false,"pull_request":null}},"day":{"date":"2027-01-01","attempts":1,"charged_usd":0.0},"lifetime":{"tokens":{"input":null,"output":null,"cache_read":null,"cache_write":null},"cost_usd":null,"estimated_usd":null,"estimated_tokens":0},"last_attempt":{"number":1,"role":"work","round":1,"iteration":1,"change":1,"slot":null,"outcome":"ok","exit_code":0,"started_at":"2027-01-01T05:50:52.268Z","ended_at":"2027-01-01T05:50:52.295Z","error":null,"retry_at":null,"task":null,"cost_usd":null,"estimated_cost_usd":null,"tokens":{"input":null,"output":null,"cache_read":null,"cache_write":null},"progressed":true,"value":null,"deviation":null,"reverted":false,"summary":null,"agent":"command","model":null,"account":null,"escalated":false,"fallback":null,"agent_reason":null,"ended_by":null,"version":"811610f7","supervisor":"loopctl tick (pid 19157 on host)","head_before":null,"head_after":null,"snapshot":null,"tree_after":null,"files":null,"verify":null,"check_output":null,"verdict":null,"output_cut_bytes":0},"previous_error":null,"last_account":null,"troubles":[],"block":null,"last_check":{"verdict":"met","looked_for":"exit 0 from `test -e DONE`","found":"exit 0","value":null,"target":null,"hint":null,"tests":null,"pending":false},"checked_at":"2027-01-01T05:50:52.298Z","evidence":"","baselines":{"85f7b28a8e7ba14c":{"ran":null,"failed":0,"doubt":null,"peak":[0,0],"may_rise":false}},"began_on":null,"tried":[],"failures_in_a_row":0,"step_failures_in_a_row":0,"check_errors_in_a_row":0,"unreported_in_a_row":0,"firing":[],"pages_raised":0,"swept_on":"2027-01-01","told":[],"last_review":null,"changes":[],"changes_ever":1,"push_owed":null,"slot_runs":{},"landing_turn":null,"pending":null,"inbox":{"newest":0,"settled":0,"waking":0,"waking_at":"1970-01-01T00:00:00Z","seen":0,"told":[0,0],"dropped":0,"dropped_ever":0},"orders":[],"own_work":[],"awaits":null,"handed_over":true}', 2, 'baac3cc0f23e60e1', 1, 'loopctl tick (pid 19157 on host)', '957487b1be2a5177', NULL);
INSERT INTO loopctl.jobs VALUES ('spent', '/tmp/ledger-Nwc9/spent/loop.toml', NULL, 'exhausted', false, NULL, '{"format":3,"name":"spent","uid":"22e5babd81aa","terms":{"version":"2282c5db","goal":"97b922d03ee416c2","file":"/tmp/ledger-Nwc9/spent/loop.toml","run_command":"loopctl run /tmp/ledger-Nwc9/spent/loop.toml","workdir":"/tmp/ledger-Nwc9/spent","env_file":null,"notes":"NOTES.md","plan_file":null,"schedule":null,"timezone":"UTC","limits":{"max_iterations":3,"max_stalled":5,"max_cost":10.0,"max_tokens":null,"max_duration":null,"max_cost_per_day":null,"max_iterations_per_day":null,"max_account_cost_per_day":null},"backoff":{"steps":[{"secs":0,"nanos":0}]},"dispatch_on_error":false,"settle":null,"pending_timeout":null,"agents":[{"seat":{"worker":0},"name":"command","account":null,"identity":"f2fcf45dc77b"}],"channels":[{"service":{"command":"true"},"url":null,"headers":{},"on":null},{"service":{"alertmanager":"http://127.0.0.1:1"},"url":null,"headers":{},"on":null}],"counted":{"stop":[null],"verify":null},"criteria":[],"confirm":{"times":0,"clean":false,"max_failures":null},"may_give_up":true,"read_only":false,"protected":["loop.toml"],"sandboxed":false,"plan":null,"review":null,"git":{"worktree":false,"require_commit":false,"push":false,"pull_request":false},"sets_up":false,"prepares":false,"standing":false,"unmeasured":false,"gated":false,"triggered":false,"max_events":1000,"menu":{},"then":null},"loaded_at":"2027-01-01T05:50:52.240Z","attempts_at_load":0,"refusal":null,"state":"exhausted","reason":"used 3 attempts (max_iterations = 3); looked for at least 9 files matching out/*.md; found 2 files","changed_at":"2027-01-01T05:50:52.490Z","changed_by":"loopctl tick (pid 19194 on host)","slot":"2027-01-01T05:50:52.470Z","wait":null,"recheck_at":null,"round":{"number":1,"began_at":"2027-01-01T05:50:52.273Z","attempts":3,"verified":2,"stalled":0,"spend":{"tokens":{"input":2000,"output":400,"cache_read":null,"cache_write":null},"cost_usd":0.004,"estimated_usd":null,"estimated_tokens":0},"unpriced":{"attempts":1,"reviews":0},"dearest_usd":0.002,"most_tokens":1200,"marks":[{"first_gap":9.0,"best_gap":7.0,"most_passed":null,"was_met":false}],"best_after":3,"search":null,"trees":[],"first_value":0.0,"first_tests":null,"last_tests":null,"set_up":false,"set_up_slots":[],"spared_attempts":0,"closed":false,"first_plan_size":null,"plan_version":"","approval":null,"plan_in_force":false,"shipped_plan":null,"reviews":0,"last_landing":null,"tasks_in_worktree":null,"same_failure":null,"merged":null,"destination":null,"pull_request":null,"merged_early":0,"flakes":0,"confirmed_tree":null,"hidden_failure":null,"proof":{"tree":null,"commit":null,"first_check":{"verdict":"unmet","looked_for":"at least 9 files matching out/*.md","found":"0 files","value":0,"target":9,"hint":"the folder out does not exist","tests":null,"pending":false},"last_check":null,"confirmed":null,"review":null,"protected":["loop.toml"],"guard_trips":0,"sandboxed":false,"pull_request":null}},"day":{"date":"2027-01-01","attempts":3,"charged_usd":0.004},"lifetime":{"tokens":{"input":2000,"output":400,"cache_read":null,"cache_write":null},"cost_usd":0.004,"estimated_usd":null,"estimated_tokens":0},"last_attempt":{"number":3,"role":"work","round":1,"iteration":3,"change":1,"slot":null,"outcome":"ok","exit_code":0,"started_at":"2027-01-01T05:50:52.474Z","ended_at":"2027-01-01T05:50:52.489Z","error":null,"retry_at":null,"task":null,"cost_usd":0.002,"estimated_cost_usd":null,"tokens":{"input":1000,"output":200,"cache_read":null,"cache_write":null},"progressed":true,"value":2.0,"deviation":null,"reverted":false,"summary":null,"agent":"command","model":null,"account":null,"escalated":false,"fallback":null,"agent_reason":null,"ended_by":null,"version":"2282c5db","supervisor":"loopctl tick (pid 19194 on host)","head_before":null,"head_after":null,"snapshot":null,"tree_after":null,"files":null,"verify":null,"check_output":null,"verdict":null,"output_cut_bytes":0},"previous_error":"exit 75 with no output","last_account":null,"troubles":[],"block":null,"last_check":{"verdict":"unmet","looked_for":"at least 9 files matching out/*.md","found":"2 files","value":2,"target":9,"hint":null,"tests":null,"pending":false},"checked_at":"2027-01-01T05:50:52.490Z","evidence":"","baselines":{},"began_on":null,"tried":[],"failures_in_a_row":0,"step_failures_in_a_row":0,"check_errors_in_a_row":0,"unreported_in_a_row":0,"firing":["exhausted"],"pages_raised":1,"swept_on":"2027-01-01","told":[],"last_review":null,"changes":[{"id":1,"subject":{"kind":"job"},"in_slot":null,"opened_at":"2027-01-01T05:50:52.274Z","first_attempt":1,"base":{"branch":null,"head":null,"snapshot":null,"tree":null,"left_out":null},"passed_before":null,"tries":2,"rechecks":0,"tree":null,"setback":null,"review":{"rounds":0,"findings":null,"opinion":null},"footprint":[],"purpose":"work","baselines":{},"hidden_failures":0,"experiment":null,"stage":{"name":"working"}}],"changes_ever":1,"push_owed":null,"slot_runs":{},"landing_turn":null,"pending":null,"inbox":{"newest":0,"settled":0,"waking":0,"waking_at":"1970-01-01T00:00:00Z","seen":0,"told":[0,0],"dropped":0,"dropped_ever":0},"orders":[],"own_work":[],"awaits":null,"handed_over":false}', 6, 'fd858dd8cea36794', 3, 'loopctl tick (pid 19194 on host)', 'a46e36f2b0835c19', NULL);
INSERT INTO loopctl.jobs VALUES ('planned', '/tmp/ledger-Nwc9/planned/loop.toml', NULL, 'active', false, '2027-01-01 05:50:52.475+00', '{"format":3,"name":"planned","uid":"c6c156b61ec2","terms":{"version":"346580d4","goal":"05af79f2d41959ae","file":"/tmp/ledger-Nwc9/planned/loop.toml","run_command":"loopctl run /tmp/ledger-Nwc9/planned/loop.toml","workdir":"/tmp/ledger-Nwc9/planned","env_file":null,"notes":"NOTES.md","plan_file":"PLAN.md","schedule":null,"timezone":"UTC","limits":{"max_iterations":50,"max_stalled":5,"max_cost":null,"max_tokens":null,"max_duration":null,"max_cost_per_day":null,"max_iterations_per_day":null,"max_account_cost_per_day":null},"backoff":{"doubling":{"initial":{"secs":30,"nanos":0},"max":{"secs":7200,"nanos":0}}},"dispatch_on_error":false,"settle":null,"pending_timeout":null,"agents":[{"seat":{"worker":0},"name":"command","account":null,"identity":"1438f3dc98b1"},{"seat":{"reviewer":0},"name":"command","account":null,"identity":"ec0e81417def"}],"channels":[],"counted":{"stop":[],"verify":"8d15da433e9b28be"},"criteria":[],"confirm":{"times":0,"clean":false,"max_failures":null},"may_give_up":true,"read_only":false,"protected":[],"sandboxed":false,"plan":{"max_attempts":1,"approve":true,"sets_cap":true,"parallel":1},"review":{"max_rounds":3,"plan":false},"git":{"worktree":false,"require_commit":false,"push":false,"pull_request":false},"sets_up":false,"prepares":false,"standing":false,"unmeasured":false,"gated":false,"triggered":false,"max_events":1000,"menu":{},"then":null},"loaded_at":"2027-01-01T05:50:52.237Z","attempts_at_load":0,"refusal":null,"state":"active","reason":"version a7c7f718 of the plan approved by operator@host","changed_at":"2027-01-01T05:50:52.328Z","changed_by":"operator@host","slot":"2027-01-01T05:50:52.475Z","wait":null,"recheck_at":null,"round":{"number":1,"began_at":"2027-01-01T05:50:52.270Z","attempts":2,"verified":1,"stalled":0,"spend":{"tokens":{"input":null,"output":null,"cache_read":null,"cache_write":null},"cost_usd":null,"estimated_usd":null,"estimated_tokens":0},"unpriced":{"attempts":2,"reviews":1},"dearest_usd":null,"most_tokens":0,"marks":[],"best_after":null,"search":null,"trees":[],"first_value":null,"first_tests":null,"last_tests":null,"set_up":false,"set_up_slots":[],"spared_attempts":0,"closed":false,"first_plan_size":4,"plan_version":"a7c7f718","approval":{"at":"2027-01-01T05:50:52.328Z","by":"operator@host","version":"a7c7f718"},"plan_in_force":true,"shipped_plan":null,"reviews":1,"last_landing":null,"tasks_in_worktree":false,"same_failure":["44136fa355b3678a",1],"merged":null,"destination":null,"pull_request":null,"merged_early":0,"flakes":0,"confirmed_tree":null,"hidden_failure":null,"proof":{"tree":null,"commit":null,"first_check":{"verdict":"unmet","looked_for":"every task in PLAN.md verified","found":"1 of 4 tasks done","value":1,"target":4,"hint":null,"tests":null,"pending":false},"last_check":null,"confirmed":null,"review":null,"protected":[],"guard_trips":0,"sandboxed":false,"pull_request":null}},"day":{"date":"2027-01-01","attempts":2,"charged_usd":0.0},"lifetime":{"tokens":{"input":null,"output":null,"cache_read":null,"cache_write":null},"cost_usd":null,"estimated_usd":null,"estimated_tokens":0},"last_attempt":{"number":2,"role":"work","round":1,"iteration":2,"change":2,"slot":null,"outcome":"ok","exit_code":0,"started_at":"2027-01-01T05:50:52.488Z","ended_at":"2027-01-01T05:50:52.500Z","error":null,"retry_at":null,"task":"T2","cost_usd":null,"estimated_cost_usd":null,"tokens":{"input":null,"output":null,"cache_read":null,"cache_write":null},"progressed":false,"value":2.0,"deviation":null,"reverted":false,"summary":null,"agent":"command","model":null,"account":null,"escalated":false,"fallback":null,"agent_reason":null,"ended_by":null,"version":"346580d4","supervisor":"loopctl tick (pid 19194 on host)","head_before":null,"head_after":null,"snapshot":null,"tree_after":null,"files":null,"verify":{"at":"2027-01-01T05:50:52.510Z","passed":false,"found":"exit 1","output":""},"check_output":null,"verdict":null,"output_cut_bytes":0},"previous_error":null,"last_account":null,"troubles":[],"block":null,"last_check":{"verdict":"unmet","looked_for":"every task in PLAN.md verified","found":"2 of 4 tasks done, 1 blocked","value":2,"target":4,"hint":null,"tests":null,"pending":false},"checked_at":"2027-01-01T05:50:52.517Z","evidence":"","baselines":{},"began_on":null,"tried":[],"failures_in_a_row":0,"step_failures_in_a_row":0,"check_errors_in_a_row":0,"unreported_in_a_row":0,"firing":[],"pages_raised":0,"swept_on":"2027-01-01","told":[],"last_review":{"number":1,"role":"review","round":1,"iteration":1,"change":1,"slot":null,"outcome":"ok","exit_code":0,"started_at":"2027-01-01T05:50:52.405Z","ended_at":"2027-01-01T05:50:52.415Z","error":null,"retry_at":null,"task":"T1","cost_usd":null,"estimated_cost_usd":null,"tokens":{"input":null,"output":null,"cache_read":null,"cache_write":null},"progressed":null,"value":null,"deviation":null,"reverted":false,"summary":"SHIP","agent":"command","model":null,"account":null,"escalated":false,"fallback":null,"agent_reason":null,"ended_by":null,"version":"346580d4","supervisor":"loopctl tick (pid 19179 on host)","head_before":null,"head_after":null,"snapshot":null,"tree_after":null,"files":null,"verify":null,"check_output":null,"verdict":"SHIP","output_cut_bytes":0},"changes":[],"changes_ever":2,"push_owed":null,"slot_runs":{},"landing_turn":null,"pending":null,"inbox":{"newest":0,"settled":0,"waking":0,"waking_at":"1970-01-01T00:00:00Z","seen":0,"told":[0,0],"dropped":0,"dropped_ever":0},"orders":[],"own_work":[],"awaits":null,"handed_over":false}', 14, '17267bcb015267a6', 3, 'loopctl tick (pid 19194 on host)', '7b59b9c74e9fa3f7', NULL);
INSERT INTO loopctl.jobs VALUES ('limited', '/tmp/ledger-Nwc9/limited/loop.toml', NULL, 'paused', false, NULL, '{"format":3,"name":"limited","uid":"10d8977aad83","terms":{"version":"74b697e8","goal":"95cb9b4f84ceff13","file":"/tmp/ledger-Nwc9/limited/loop.toml","run_command":"loopctl run /tmp/ledger-Nwc9/limited/loop.toml","workdir":"/tmp/ledger-Nwc9/limited","env_file":null,"notes":"NOTES.md","plan_file":null,"schedule":"every 1h","timezone":"UTC","limits":{"max_iterations":50,"max_stalled":5,"max_cost":null,"max_tokens":null,"max_duration":null,"max_cost_per_day":null,"max_iterations_per_day":50,"max_account_cost_per_day":null},"backoff":{"doubling":{"initial":{"secs":30,"nanos":0},"max":{"secs":7200,"nanos":0}}},"dispatch_on_error":false,"settle":null,"pending_timeout":null,"agents":[{"seat":{"worker":0},"name":"command","account":"team","identity":"836a2df2b5fc"}],"channels":[],"counted":{"stop":[],"verify":null},"criteria":[],"confirm":{"times":0,"clean":false,"max_failures":null},"may_give_up":true,"read_only":false,"protected":[],"sandboxed":false,"plan":null,"review":null,"git":{"worktree":false,"require_commit":false,"push":false,"pull_request":false},"sets_up":false,"prepares":false,"standing":true,"unmeasured":true,"gated":false,"triggered":false,"max_events":1000,"menu":{"greet":{"run":["echo","{who}"],"args":{"who":"[a-z]+"},"timeout":{"secs":1800,"nanos":0}}},"then":null},"loaded_at":"2027-01-01T05:50:52.234Z","attempts_at_load":0,"refusal":null,"state":"paused","reason":"paused by operator@host: for the record","changed_at":"2027-01-01T05:50:52.548Z","changed_by":"operator@host","slot":"2027-01-01T06:50:52.234Z","wait":{"cause":"usage_limit","since":"2027-01-01T05:50:52.294Z","until":"2027-01-01T08:37:31Z","reason":"usage limit: exit 1: Claude AI usage limit reached|1798792651"},"recheck_at":null,"round":{"number":1,"began_at":"2027-01-01T05:50:52.266Z","attempts":1,"verified":0,"stalled":0,"spend":{"tokens":{"input":null,"output":null,"cache_read":null,"cache_write":null},"cost_usd":null,"estimated_usd":null,"estimated_tokens":0},"unpriced":{"attempts":1,"reviews":0},"dearest_usd":null,"most_tokens":0,"marks":[],"best_after":null,"search":null,"trees":[],"first_value":null,"first_tests":null,"last_tests":null,"set_up":false,"set_up_slots":[],"spared_attempts":0,"closed":false,"first_plan_size":null,"plan_version":"","approval":null,"plan_in_force":false,"shipped_plan":null,"reviews":0,"last_landing":null,"tasks_in_worktree":null,"same_failure":null,"merged":null,"destination":null,"pull_request":null,"merged_early":0,"flakes":0,"confirmed_tree":null,"hidden_failure":null,"proof":{"tree":null,"commit":null,"first_check":null,"last_check":null,"confirmed":null,"review":null,"protected":[],"guard_trips":0,"sandboxed":false,"pull_request":null}},"day":{"date":"2027-01-01","attempts":1,"charged_usd":0.0},"lifetime":{"tokens":{"input":null,"output":null,"cache_read":null,"cache_write":null},"cost_usd":null,"estimated_usd":null,"estimated_tokens":0},"last_attempt":{"number":1,"role":"work","round":1,"iteration":1,"change":1,"slot":null,"outcome":"limited","exit_code":1,"started_at":"2027-01-01T05:50:52.270Z","ended_at":"2027-01-01T05:50:52.294Z","error":"exit 1: Claude AI usage limit reached|1798792651","retry_at":"2027-01-01T08:37:31Z","task":null,"cost_usd":null,"estimated_cost_usd":null,"tokens":{"input":null,"output":null,"cache_read":null,"cache_write":null},"progressed":null,"value":null,"deviation":null,"reverted":false,"summary":"Claude AI usage limit reached|1798792651","agent":"command","model":null,"account":"team","escalated":false,"fallback":null,"agent_reason":null,"ended_by":null,"version":"74b697e8","supervisor":"loopctl tick (pid 19157 on host)","head_before":null,"head_after":null,"snapshot":null,"tree_after":null,"files":null,"verify":null,"check_output":null,"verdict":null,"output_cut_bytes":0},"previous_error":null,"last_account":"team","troubles":[{"seat":{"worker":0},"refusals":1,"absence":{"cause":"usage_limit","since":"2027-01-01T05:50:52.294Z","until":"2027-01-01T08:37:31Z","reason":"usage limit: exit 1: Claude AI usage limit reached|1798792651"}}],"block":null,"last_check":null,"checked_at":"2027-01-01T05:50:52.294Z","evidence":"","baselines":{},"began_on":null,"tried":[],"failures_in_a_row":0,"step_failures_in_a_row":0,"check_errors_in_a_row":0,"unreported_in_a_row":0,"firing":["backing_off"],"pages_raised":0,"swept_on":"2027-01-01","told":[{"at":"2027-01-01T05:50:52.616Z","by":"operator@host","text":"Some words."}],"last_review":null,"changes":[{"id":1,"subject":{"kind":"job"},"in_slot":null,"opened_at":"2027-01-01T05:50:52.270Z","first_attempt":1,"base":{"branch":null,"head":null,"snapshot":null,"tree":null,"left_out":null},"passed_before":null,"tries":0,"rechecks":0,"tree":null,"setback":null,"review":{"rounds":0,"findings":null,"opinion":null},"footprint":[],"purpose":"work","baselines":{},"hidden_failures":0,"experiment":null,"stage":{"name":"working"}}],"changes_ever":1,"push_owed":null,"slot_runs":{},"landing_turn":null,"pending":null,"inbox":{"newest":1,"settled":0,"waking":1,"waking_at":"2027-01-01T05:50:52.572Z","seen":0,"told":[0,0],"dropped":0,"dropped_ever":0},"orders":[{"at":"2027-01-01T05:50:52.593Z","by":"operator@host","command":"greet","args":{"who":"world"},"started":false}],"own_work":[],"awaits":null,"handed_over":false}', 6, 'e41449f31e453074', 1, 'loopctl tick (pid 19157 on host)', '9a81b49019348b63', NULL);
INSERT INTO loopctl.jobs VALUES ('crashed', '/tmp/ledger-Nwc9/crashed/loop.toml', NULL, 'active', false, '1970-01-01 00:00:00+00', '{"format":3,"name":"crashed","uid":"2953373e97f4","terms":{"version":"89bf6947","goal":"1151a99a2dad2468","file":"/tmp/ledger-Nwc9/crashed/loop.toml","run_command":"loopctl run /tmp/ledger-Nwc9/crashed/loop.toml","workdir":"/tmp/ledger-Nwc9/crashed","env_file":null,"notes":"NOTES.md","plan_file":null,"schedule":null,"timezone":"UTC","limits":{"max_iterations":50,"max_stalled":5,"max_cost":null,"max_tokens":null,"max_duration":null,"max_cost_per_day":null,"max_iterations_per_day":null,"max_account_cost_per_day":null},"backoff":{"doubling":{"initial":{"secs":30,"nanos":0},"max":{"secs":7200,"nanos":0}}},"dispatch_on_error":false,"settle":null,"pending_timeout":null,"agents":[{"seat":{"worker":0},"name":"command","account":null,"identity":"2751e1c86c9b"}],"channels":[],"counted":{"stop":[null],"verify":null},"criteria":[],"confirm":{"times":0,"clean":false,"max_failures":null},"may_give_up":true,"read_only":false,"protected":[],"sandboxed":false,"plan":null,"review":null,"git":{"worktree":false,"require_commit":false,"push":false,"pull_request":false},"sets_up":false,"prepares":false,"standing":false,"unmeasured":false,"gated":false,"triggered":false,"max_events":1000,"menu":{},"then":null},"loaded_at":"2027-01-01T05:50:52.638Z","attempts_at_load":0,"refusal":null,"state":"active","reason":"registered","changed_at":"2027-01-01T05:50:52.638Z","changed_by":"loopctl run (pid 19217 on host)","slot":"2027-01-01T05:50:52.656Z","wait":null,"recheck_at":null,"round":{"number":1,"began_at":"2027-01-01T05:50:52.656Z","attempts":1,"verified":0,"stalled":0,"spend":{"tokens":{"input":null,"output":null,"cache_read":null,"cache_write":null},"cost_usd":null,"estimated_usd":null,"estimated_tokens":0},"unpriced":{"attempts":0,"reviews":0},"dearest_usd":null,"most_tokens":0,"marks":[{"first_gap":1.0,"best_gap":1.0,"most_passed":null,"was_met":false}],"best_after":0,"search":null,"trees":[],"first_value":0.0,"first_tests":null,"last_tests":null,"set_up":false,"set_up_slots":[],"spared_attempts":0,"closed":false,"first_plan_size":null,"plan_version":"","approval":null,"plan_in_force":false,"shipped_plan":null,"reviews":0,"last_landing":null,"tasks_in_worktree":null,"same_failure":null,"merged":null,"destination":null,"pull_request":null,"merged_early":0,"flakes":0,"confirmed_tree":null,"hidden_failure":null,"proof":{"tree":null,"commit":null,"first_check":{"verdict":"unmet","looked_for":"at least 1 file matching DONE","found":"0 files","value":0,"target":1,"hint":null,"tests":null,"pending":false},"last_check":null,"confirmed":null,"review":null,"protected":[],"guard_trips":0,"sandboxed":false,"pull_request":null}},"day":{"date":"2027-01-01","attempts":1,"charged_usd":0.0},"lifetime":{"tokens":{"input":null,"output":null,"cache_read":null,"cache_write":null},"cost_usd":null,"estimated_usd":null,"estimated_tokens":0},"last_attempt":{"number":1,"role":"work","round":1,"iteration":1,"change":1,"slot":null,"outcome":"running","exit_code":null,"started_at":"2027-01-01T05:50:52.659Z","ended_at":null,"error":null,"retry_at":null,"task":null,"cost_usd":null,"estimated_cost_usd":null,"tokens":{"input":null,"output":null,"cache_read":null,"cache_write":null},"progressed":null,"value":null,"deviation":null,"reverted":false,"summary":null,"agent":"command","model":null,"account":null,"escalated":false,"fallback":null,"agent_reason":null,"ended_by":null,"version":"89bf6947","supervisor":"loopctl run (pid 19217 on host)","head_before":null,"head_after":null,"snapshot":null,"tree_after":null,"files":null,"verify":null,"check_output":null,"verdict":null,"output_cut_bytes":0},"previous_error":null,"last_account":null,"troubles":[],"block":null,"last_check":{"verdict":"unmet","looked_for":"at least 1 file matching DONE","found":"0 files","value":0,"target":1,"hint":null,"tests":null,"pending":false},"checked_at":"2027-01-01T05:50:52.658Z","evidence":"","baselines":{},"began_on":null,"tried":[],"failures_in_a_row":0,"step_failures_in_a_row":0,"check_errors_in_a_row":0,"unreported_in_a_row":0,"firing":[],"pages_raised":0,"swept_on":"1970-01-01","told":[],"last_review":null,"changes":[{"id":1,"subject":{"kind":"job"},"in_slot":null,"opened_at":"2027-01-01T05:50:52.659Z","first_attempt":1,"base":{"branch":null,"head":null,"snapshot":null,"tree":null,"left_out":null},"passed_before":null,"tries":0,"rechecks":0,"tree":null,"setback":null,"review":{"rounds":0,"findings":null,"opinion":null},"footprint":[],"purpose":"work","baselines":{},"hidden_failures":0,"experiment":null,"stage":{"name":"working"}}],"changes_ever":1,"push_owed":null,"slot_runs":{},"landing_turn":null,"pending":null,"inbox":{"newest":0,"settled":0,"waking":0,"waking_at":"1970-01-01T00:00:00Z","seen":0,"told":[0,0],"dropped":0,"dropped_ever":0},"orders":[],"own_work":[],"awaits":null,"handed_over":false}', 1, '57371f7d092d08f2', 1, 'loopctl run (pid 19217 on host)', 'a1fba6011f8d9673', 1798782712655);
INSERT INTO loopctl.pages OVERRIDING SYSTEM VALUE VALUES (1, 'spent', 'exhausted', 'trigger', 'command', '{"service":{"command":"true"},"url":null,"headers":{},"on":null}', '{"id":"22e5babd81aa-1","job":"spent","event":"exhausted","summary":"spent is exhausted: used 3 attempts (max_iterations = 3); looked for at least 9 files matching out/*.md; found 2 files","at":"2027-01-01T05:50:52.490Z","blocked_by":null,"advice":null,"last_check":{"verdict":"unmet","looked_for":"at least 9 files matching out/*.md","found":"2 files","value":2,"target":9,"hint":null,"tests":null,"pending":false},"last_attempt":{"number":3,"role":"work","round":1,"iteration":3,"outcome":"ok","exit_code":0,"started_at":"2027-01-01T05:50:52.474Z","ended_at":"2027-01-01T05:50:52.489Z","error":null,"retry_at":null,"task":null,"cost_usd":0.002,"estimated_cost_usd":null,"tokens":{"input":1000,"output":200,"cache_read":null,"cache_write":null},"progressed":true,"value":2.0,"agent":"command","model":null,"account":null,"escalated":false,"version":"2282c5db","supervisor":"loopctl tick (pid 19194 on host)","head_before":null,"head_after":null,"snapshot":null,"verdict":null,"output_cut_bytes":0,"change":1,"deviation":null,"reverted":false,"summary":null,"files":null,"fallback":null,"agent_reason":null,"ended_by":null,"slot":null}}', false, '2027-01-01 05:50:52.49+00', NULL, 'delivered', 1, NULL, 1798782652511, 1798782652511);
INSERT INTO loopctl.pages OVERRIDING SYSTEM VALUE VALUES (2, 'spent', 'exhausted', 'trigger', 'alertmanager', '{"service":{"alertmanager":"http://127.0.0.1:1"},"url":null,"headers":{},"on":null}', '{"id":"22e5babd81aa-1","job":"spent","event":"exhausted","summary":"spent is exhausted: used 3 attempts (max_iterations = 3); looked for at least 9 files matching out/*.md; found 2 files","at":"2027-01-01T05:50:52.490Z","blocked_by":null,"advice":null,"last_check":{"verdict":"unmet","looked_for":"at least 9 files matching out/*.md","found":"2 files","value":2,"target":9,"hint":null,"tests":null,"pending":false},"last_attempt":{"number":3,"role":"work","round":1,"iteration":3,"outcome":"ok","exit_code":0,"started_at":"2027-01-01T05:50:52.474Z","ended_at":"2027-01-01T05:50:52.489Z","error":null,"retry_at":null,"task":null,"cost_usd":0.002,"estimated_cost_usd":null,"tokens":{"input":1000,"output":200,"cache_read":null,"cache_write":null},"progressed":true,"value":2.0,"agent":"command","model":null,"account":null,"escalated":false,"version":"2282c5db","supervisor":"loopctl tick (pid 19194 on host)","head_before":null,"head_after":null,"snapshot":null,"verdict":null,"output_cut_bytes":0,"change":1,"deviation":null,"reverted":false,"summary":null,"files":null,"fallback":null,"agent_reason":null,"ended_by":null,"slot":null}}', true, '2027-01-01 05:50:52.49+00', NULL, 'pending', 1, 'could not connect: Connection refused (os error 111)', 1798782652511, 1798782652511);
INSERT INTO loopctl.tasks VALUES ('planned', 'T0', '{"format":3,"id":"T0","title":"T0: Before","part_of":"","state":"done","attempts":0,"reason":null,"depends_on":[],"priority":null,"position":0,"done_before":true,"weakly_verified":false,"done_in":null,"missing":false,"verify":null,"commits":[],"reviews":[],"saved_as":null}');
INSERT INTO loopctl.tasks VALUES ('planned', 'T3', '{"format":3,"id":"T3","title":"T3: Waits","part_of":"","state":"todo","attempts":0,"reason":null,"depends_on":[],"priority":null,"position":3,"done_before":false,"weakly_verified":false,"done_in":null,"missing":false,"verify":null,"commits":[],"reviews":[],"saved_as":null}');
INSERT INTO loopctl.tasks VALUES ('planned', 'T1', '{"format":3,"id":"T1","title":"T1: Works","part_of":"","state":"done","attempts":1,"reason":null,"depends_on":[],"priority":null,"position":1,"done_before":false,"weakly_verified":false,"done_in":1,"missing":false,"verify":{"at":"2027-01-01T05:50:52.405Z","passed":true,"found":"exit 0","output":""},"commits":[],"reviews":[{"review":1,"at":"2027-01-01T05:50:52.415Z","reviewer":"command","verdict":"SHIP","findings":"Fine."}],"saved_as":null}');
INSERT INTO loopctl.tasks VALUES ('planned', 'T2', '{"format":3,"id":"T2","title":"T2: Fails","part_of":"","state":"blocked","attempts":1,"reason":"after 1 attempt (max_attempts), verify failed: exit 1","depends_on":[],"priority":null,"position":2,"done_before":false,"weakly_verified":false,"done_in":null,"missing":false,"verify":{"at":"2027-01-01T05:50:52.510Z","passed":false,"found":"exit 1","output":""},"commits":[],"reviews":[],"saved_as":null}');
INSERT INTO loopctl.versions VALUES ('finished', '811610f7', '2027-01-01 05:50:52.23+00', 'stop.command = "test -e DONE"
agent.command = "touch DONE"
');
INSERT INTO loopctl.versions VALUES ('limited', '74b697e8', '2027-01-01 05:50:52.234+00', 'standing = true
schedule = "every 1h"
agent = { account = "team", command = ''echo "Claude AI usage limit reached|$(($(date +%s) + 9999))"; exit 1'' }
commands.greet = { run = ["echo", "{who}"], args = { who = "[a-z]+" } }
');
INSERT INTO loopctl.versions VALUES ('planned', '346580d4', '2027-01-01 05:50:52.237+00', 'tasks = { plan = "PLAN.md", verify = ''test -e $LOOPCTL_TASK'', max_attempts = 1, approve = true }
agent.command = ''[ $LOOPCTL_TASK = T2 ] || touch $LOOPCTL_TASK''
review.command = "echo Fine.; echo SHIP"
');
INSERT INTO loopctl.versions VALUES ('spent', '2282c5db', '2027-01-01 05:50:52.24+00', 'stop = { glob = "out/*.md", at_least = 9, protect = ["loop.toml"] }
limits = { max_iterations = 3, max_cost = 10 }
backoff.steps = ["0s"]
page = [{ command = "true" }, { alertmanager = "http://127.0.0.1:1" }]
[agent]
prices = { input = 1, output = 5 }
command = ''''''mkdir -p out; [ $LOOPCTL_ITERATION != 2 ] || exit 75; touch out/$LOOPCTL_ITERATION.md
echo ''{"usage": {"input_tokens": 1000, "output_tokens": 200}}'' ''''''
');
INSERT INTO loopctl.versions VALUES ('crashed', '89bf6947', '2027-01-01 05:50:52.638+00', 'stop.glob = "DONE"
agent.command = ''touch started; sleep 60''
');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (1, 'finished', '2027-01-01 05:50:52.23+00', 'loaded', '{"format":3,"at":"2027-01-01T05:50:52.230Z","round":1,"decision":"loaded","reason":"version 811610f7; max_iterations = 50, max_stalled = 5","actor":"loopctl tick (pid 19157 on host)","attempt":null,"check":null}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (2, 'limited', '2027-01-01 05:50:52.234+00', 'loaded', '{"format":3,"at":"2027-01-01T05:50:52.234Z","round":1,"decision":"loaded","reason":"version 74b697e8; max_iterations = 50, max_stalled = 5, max_iterations_per_day = 50","actor":"loopctl tick (pid 19157 on host)","attempt":null,"check":null}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (3, 'planned', '2027-01-01 05:50:52.237+00', 'loaded', '{"format":3,"at":"2027-01-01T05:50:52.237Z","round":1,"decision":"loaded","reason":"version 346580d4; max_iterations = 1 for each task, max_stalled = 5","actor":"loopctl tick (pid 19157 on host)","attempt":null,"check":null}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (4, 'spent', '2027-01-01 05:50:52.24+00', 'loaded', '{"format":3,"at":"2027-01-01T05:50:52.240Z","round":1,"decision":"loaded","reason":"version 2282c5db; max_iterations = 3, max_stalled = 5, max_cost = $10.00","actor":"loopctl tick (pid 19157 on host)","attempt":null,"check":null}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (5, 'finished', '2027-01-01 05:50:52.268+00', 'dispatch', '{"format":3,"at":"2027-01-01T05:50:52.268Z","round":1,"decision":"dispatch","reason":"attempt 1 of 50","actor":"loopctl tick (pid 19157 on host)","attempt":1,"check":{"verdict":"unmet","looked_for":"exit 0 from `test -e DONE`","found":"exit 1","value":null,"target":null,"hint":null,"tests":null,"pending":false}}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (6, 'limited', '2027-01-01 05:50:52.27+00', 'dispatch', '{"format":3,"at":"2027-01-01T05:50:52.270Z","round":1,"decision":"dispatch","reason":"attempt 1 of 50","actor":"loopctl tick (pid 19157 on host)","attempt":1,"check":null}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (7, 'spent', '2027-01-01 05:50:52.274+00', 'dispatch', '{"format":3,"at":"2027-01-01T05:50:52.274Z","round":1,"decision":"dispatch","reason":"attempt 1 of 3","actor":"loopctl tick (pid 19157 on host)","attempt":1,"check":{"verdict":"unmet","looked_for":"at least 9 files matching out/*.md","found":"0 files","value":0,"target":9,"hint":"the folder out does not exist","tests":null,"pending":false}}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (8, 'limited', '2027-01-01 05:50:52.294+00', 'wait', '{"format":3,"at":"2027-01-01T05:50:52.294Z","round":1,"decision":"wait","reason":"waiting 2h 46m, until 2027-01-01T08:37:31Z: usage limit: exit 1: Claude AI usage limit reached|1798792651","actor":"loopctl tick (pid 19157 on host)","attempt":null,"check":null}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (9, 'planned', '2027-01-01 05:50:52.3+00', 'paused', '{"format":3,"at":"2027-01-01T05:50:52.300Z","round":1,"decision":"paused","reason":"version a7c7f718 of the plan waits for approval: read it, then `loopctl approve planned`","actor":"loopctl tick (pid 19157 on host)","attempt":null,"check":{"verdict":"unmet","looked_for":"every task in PLAN.md verified","found":"1 of 4 tasks done","value":1,"target":4,"hint":null,"tests":null,"pending":false}}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (10, 'spent', '2027-01-01 05:50:52.299+00', 'wait', '{"format":3,"at":"2027-01-01T05:50:52.299Z","round":1,"decision":"wait","reason":"ready for the next wake","actor":"loopctl tick (pid 19157 on host)","attempt":null,"check":{"verdict":"unmet","looked_for":"at least 9 files matching out/*.md","found":"1 file","value":1,"target":9,"hint":null,"tests":null,"pending":false}}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (11, 'finished', '2027-01-01 05:50:52.298+00', 'done', '{"format":3,"at":"2027-01-01T05:50:52.298Z","round":1,"decision":"done","reason":"looked for exit 0 from `test -e DONE`; found exit 0","actor":"loopctl tick (pid 19157 on host)","attempt":null,"check":{"verdict":"met","looked_for":"exit 0 from `test -e DONE`","found":"exit 0","value":null,"target":null,"hint":null,"tests":null,"pending":false}}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (12, 'planned', '2027-01-01 05:50:52.328+00', 'approved', '{"format":3,"at":"2027-01-01T05:50:52.328Z","round":1,"decision":"approved","reason":"version a7c7f718 of the plan approved by operator@host","actor":"operator@host","attempt":null,"check":null}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (13, 'spent', '2027-01-01 05:50:52.376+00', 'dispatch', '{"format":3,"at":"2027-01-01T05:50:52.376Z","round":1,"decision":"dispatch","reason":"attempt 2 of 3","actor":"loopctl tick (pid 19179 on host)","attempt":2,"check":{"verdict":"unmet","looked_for":"at least 9 files matching out/*.md","found":"1 file","value":1,"target":9,"hint":null,"tests":null,"pending":false}}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (14, 'planned', '2027-01-01 05:50:52.39+00', 'dispatch', '{"format":3,"at":"2027-01-01T05:50:52.390Z","round":1,"decision":"dispatch","reason":"attempt 1 of 4, on task T1","actor":"loopctl tick (pid 19179 on host)","attempt":1,"check":{"verdict":"unmet","looked_for":"every task in PLAN.md verified","found":"1 of 4 tasks done","value":1,"target":4,"hint":null,"tests":null,"pending":false}}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (15, 'spent', '2027-01-01 05:50:52.392+00', 'wait', '{"format":3,"at":"2027-01-01T05:50:52.392Z","round":1,"decision":"wait","reason":"waiting 0s, until 2027-01-01T05:50:52Z: backoff after 1 failure, the last transient: exit 75 with no output","actor":"loopctl tick (pid 19179 on host)","attempt":null,"check":{"verdict":"unmet","looked_for":"at least 9 files matching out/*.md","found":"1 file","value":1,"target":9,"hint":null,"tests":null,"pending":false}}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (16, 'planned', '2027-01-01 05:50:52.405+00', 'dispatch', '{"format":3,"at":"2027-01-01T05:50:52.405Z","round":1,"decision":"dispatch","reason":"review 1, of task T1","actor":"loopctl tick (pid 19179 on host)","attempt":null,"check":null}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (17, 'planned', '2027-01-01 05:50:52.415+00', 'review', '{"format":3,"at":"2027-01-01T05:50:52.415Z","round":1,"decision":"review","reason":"review 1 ruled SHIP: Fine.","actor":"loopctl tick (pid 19179 on host)","attempt":null,"check":null}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (18, 'planned', '2027-01-01 05:50:52.415+00', 'task', '{"format":3,"at":"2027-01-01T05:50:52.415Z","round":1,"decision":"task","reason":"task T1 is done: verified and shipped","actor":"loopctl tick (pid 19179 on host)","attempt":1,"check":null}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (19, 'planned', '2027-01-01 05:50:52.423+00', 'wait', '{"format":3,"at":"2027-01-01T05:50:52.423Z","round":1,"decision":"wait","reason":"ready for the next wake","actor":"loopctl tick (pid 19179 on host)","attempt":null,"check":{"verdict":"unmet","looked_for":"every task in PLAN.md verified","found":"2 of 4 tasks done","value":2,"target":4,"hint":null,"tests":null,"pending":false}}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (20, 'spent', '2027-01-01 05:50:52.474+00', 'dispatch', '{"format":3,"at":"2027-01-01T05:50:52.474Z","round":1,"decision":"dispatch","reason":"attempt 3 of 3","actor":"loopctl tick (pid 19194 on host)","attempt":3,"check":{"verdict":"unmet","looked_for":"at least 9 files matching out/*.md","found":"1 file","value":1,"target":9,"hint":null,"tests":null,"pending":false}}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (21, 'spent', '2027-01-01 05:50:52.49+00', 'exhausted', '{"format":3,"at":"2027-01-01T05:50:52.490Z","round":1,"decision":"exhausted","reason":"used 3 attempts (max_iterations = 3); looked for at least 9 files matching out/*.md; found 2 files","actor":"loopctl tick (pid 19194 on host)","attempt":null,"check":{"verdict":"unmet","looked_for":"at least 9 files matching out/*.md","found":"2 files","value":2,"target":9,"hint":null,"tests":null,"pending":false}}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (22, 'planned', '2027-01-01 05:50:52.488+00', 'dispatch', '{"format":3,"at":"2027-01-01T05:50:52.488Z","round":1,"decision":"dispatch","reason":"attempt 2 of 4, on task T2","actor":"loopctl tick (pid 19194 on host)","attempt":2,"check":{"verdict":"unmet","looked_for":"every task in PLAN.md verified","found":"2 of 4 tasks done","value":2,"target":4,"hint":null,"tests":null,"pending":false}}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (23, 'planned', '2027-01-01 05:50:52.51+00', 'task', '{"format":3,"at":"2027-01-01T05:50:52.510Z","round":1,"decision":"task","reason":"task T2 is blocked: after 1 attempt (max_attempts), verify failed: exit 1","actor":"loopctl tick (pid 19194 on host)","attempt":null,"check":null}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (24, 'planned', '2027-01-01 05:50:52.517+00', 'wait', '{"format":3,"at":"2027-01-01T05:50:52.517Z","round":1,"decision":"wait","reason":"ready for the next wake","actor":"loopctl tick (pid 19194 on host)","attempt":null,"check":{"verdict":"unmet","looked_for":"every task in PLAN.md verified","found":"2 of 4 tasks done, 1 blocked","value":2,"target":4,"hint":null,"tests":null,"pending":false}}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (25, 'limited', '2027-01-01 05:50:52.548+00', 'paused', '{"format":3,"at":"2027-01-01T05:50:52.548Z","round":1,"decision":"paused","reason":"paused by operator@host: for the record","actor":"operator@host","attempt":null,"check":null}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (26, 'limited', '2027-01-01 05:50:52.616+00', 'note', '{"format":3,"at":"2027-01-01T05:50:52.616Z","round":1,"decision":"note","reason":"told the agent: Some words.","actor":"operator@host","attempt":null,"check":null}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (27, 'crashed', '2027-01-01 05:50:52.638+00', 'loaded', '{"format":3,"at":"2027-01-01T05:50:52.638Z","round":1,"decision":"loaded","reason":"version 89bf6947; max_iterations = 50, max_stalled = 5","actor":"loopctl run (pid 19217 on host)","attempt":null,"check":null}');
INSERT INTO loopctl.wakes OVERRIDING SYSTEM VALUE VALUES (28, 'crashed', '2027-01-01 05:50:52.659+00', 'dispatch', '{"format":3,"at":"2027-01-01T05:50:52.659Z","round":1,"decision":"dispatch","reason":"attempt 1 of 50","actor":"loopctl run (pid 19217 on host)","attempt":1,"check":{"verdict":"unmet","looked_for":"at least 1 file matching DONE","found":"0 files","value":0,"target":1,"hint":null,"tests":null,"pending":false}}');
SELECT pg_catalog.setval('loopctl.pages_id_seq', 2, true);
SELECT pg_catalog.setval('loopctl.wakes_id_seq', 28, true);
ALTER TABLE ONLY loopctl._sqlx_migrations
    ADD CONSTRAINT _sqlx_migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY loopctl.account_days
    ADD CONSTRAINT account_days_pkey PRIMARY KEY (account, day);
ALTER TABLE ONLY loopctl.accounts
    ADD CONSTRAINT accounts_pkey PRIMARY KEY (name);
ALTER TABLE ONLY loopctl.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (job, role, number);
ALTER TABLE ONLY loopctl.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (job, id);
ALTER TABLE ONLY loopctl.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (job, number);
ALTER TABLE ONLY loopctl.jobs
    ADD CONSTRAINT jobs_pkey PRIMARY KEY (name);
ALTER TABLE ONLY loopctl.jobs_to_upgrade
    ADD CONSTRAINT jobs_to_upgrade_pkey PRIMARY KEY (name);
ALTER TABLE loopctl.jobs
    ADD CONSTRAINT ledger_was_upgraded_restart_with_the_newer_loopctl CHECK ((record !~~ '{"name":%"unjudged":%'::text)) NOT VALID;
ALTER TABLE ONLY loopctl.pages
    ADD CONSTRAINT pages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY loopctl.queues
    ADD CONSTRAINT queues_pkey PRIMARY KEY (scheduler);
ALTER TABLE ONLY loopctl.tasks
    ADD CONSTRAINT tasks_pkey PRIMARY KEY (job, id);
ALTER TABLE ONLY loopctl.versions
    ADD CONSTRAINT versions_pkey PRIMARY KEY (job, version);
ALTER TABLE ONLY loopctl.wakes
    ADD CONSTRAINT wakes_pkey PRIMARY KEY (job, id);
CREATE INDEX idle_wakes ON loopctl.wakes USING btree (job, at) WHERE (decision = ANY (ARRAY['idle'::text, 'wait'::text]));
CREATE INDEX jobs_by_due ON loopctl.jobs USING btree (due_at) WHERE (due_at IS NOT NULL);
CREATE INDEX jobs_by_file ON loopctl.jobs USING btree (file);
CREATE INDEX jobs_by_successor ON loopctl.jobs USING btree (successor) WHERE (successor IS NOT NULL);
CREATE UNIQUE INDEX one_open_attempt_a_slot ON loopctl.attempts USING btree (job, slot) WHERE (ended_at IS NULL);
CREATE INDEX pages_by_job ON loopctl.pages USING btree (job, id);
CREATE INDEX pages_to_send ON loopctl.pages USING btree (id) WHERE ((status = 'pending'::text) OR firing);

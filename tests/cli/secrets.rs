//! Secrets stay out of all that loopctl stores and shows, and hiding them changes nothing else.

use crate::support::*;

const TOKEN: &str = "vq81xk2zmd";

fn with_token() -> Sandbox {
    let mut s = Sandbox::new();
    s.set_env("DEPLOY_TOKEN", TOKEN);
    s
}

/// Looks in the state folder, which holds the ledger, the logs and the prompts, and in the pages and every view.
#[track_caller]
fn assert_hidden(s: &Sandbox, secret: &str) {
    for file in s.state_files() {
        let content = String::from_utf8_lossy(&std::fs::read(&file).unwrap()).to_lowercase();
        assert!(!content.contains(secret), "{} holds the secret", file.display());
    }
    assert_omits(&s.pages(), secret);
    for view in ["status", "history", "why", "tasks", "report", "logs", "prompt"] {
        assert_omits(&s.loopctl(&format!("{view} job")), secret);
        assert_omits(&s.loopctl(&format!("{view} job --json")), secret);
    }
}

#[test]
fn escaped_and_encoded_spellings_are_hidden() {
    let mut s = Sandbox::new();
    s.set_env("DB_PASSWORD", &format!("é\"/ &{TOKEN}"));
    let spellings = [r#"é\"/ &"#, r#"\u00e9\"\/ &"#, r#"é\\\"/ \\u0026"#, "%C3%A9%22%2F%20%26", "%c3%a9%22/+%26"];
    s.write("printed", spellings.map(|start| format!("<{start}{TOKEN}>\n")).concat());
    s.job("limits.max_iterations = 1");
    s.agent("cat printed; exit 1");

    assert_omits(&s.loopctl("run --log-format json").exits(EXHAUSTED), TOKEN);

    assert_eq!(s.loopctl("logs job").stdout, "<${DB_PASSWORD}>\n".repeat(spellings.len()));
    assert_hidden(&s, TOKEN);
}

#[test]
fn an_operators_words_are_stored_without_the_secrets_of_the_env_file() {
    let s = Sandbox::new();
    s.job("env_file = '.env'");
    s.write(".env", format!("DEPLOY_TOKEN={TOKEN}\n"));
    s.agent("");
    s.loopctl("tick").exits(0);

    for command in ["send job", "tell --json job", "pause job --reason"] {
        assert_omits(&s.loopctl(&format!("{command} 'rotate {TOKEN}'")).exits(0), TOKEN);
    }

    assert_mentions(&s.status()["reason"], "rotate ${DEPLOY_TOKEN}");
    assert_hidden(&s, TOKEN);
}

#[test]
fn a_commit_subject_is_hidden_even_where_it_is_cut_inside_the_secret() {
    let s = with_token();
    s.job("");
    s.agent(r#"git commit -q --allow-empty -m "$(printf %0190d 0)$DEPLOY_TOKEN and so on"; [ $N = 1 ] || touch DONE"#);
    s.git_init();

    s.loopctl("run").exits(DONE);

    assert_hidden(&s, &TOKEN[..5]);
}

#[test]
fn a_task_with_a_secret_in_its_title_stays_one_task_and_is_done_once() {
    let s = with_token();
    let plan = format!("# About {TOKEN}\n- [ ] Revoke {TOKEN}\n- [ ] Tidy up\n");
    crate::plans::plan(&s, &plan, "");
    s.agent(crate::plans::WORK);

    s.loopctl("tick").exits(0);
    // An open box with other words than the ledger's would ask for the work again.
    s.write("PLAN.md", &plan);
    assert_omits(&s.loopctl("run").exits(DONE), TOKEN);

    let tasks = s.loopctl("tasks job --json").json();
    assert_eq!(column(&tasks, "title"), ["Revoke ${DEPLOY_TOKEN}", "Tidy up"]);
    assert_eq!(s.starts(), 2);
    assert_mentions(&s.prompt(1), TOKEN);
    assert_eq!(s.read("PLAN.md"), plan.replace("[ ]", "[x]"));
    assert_hidden(&s, TOKEN);
}

#[test]
fn one_jobs_secret_is_hidden_in_the_output_of_another() {
    let s = Sandbox::new();
    s.write("other.env", format!("DEPLOY_TOKEN={TOKEN}\n"));
    s.job_at("other.toml", "env_file = 'other.env'\nschedule = '@yearly'");
    s.job("limits.max_iterations = 1");
    s.agent("cat other.env; exit 1");

    assert_omits(&s.loopctl("tick .").exits(0), TOKEN);

    assert_eq!(s.page_events(), ["exhausted"]);
    assert_hidden(&s, TOKEN);
}

#[test]
fn a_one_liner_and_a_prompt_that_is_passed_as_a_file_keep_no_secret() {
    let s = with_token();
    s.program("aider", r#"for word; do case $word in *.prompt) cp "$word" DONE;; esac; done"#);

    let run = s.loopctl(&format!("run --name job --cli aider -p 'Use {TOKEN}' --until 'grep {TOKEN} DONE'"));

    assert_omits(&run.exits(DONE), TOKEN);
    assert_hidden(&s, TOKEN);
}

on_both_ledgers!(a_secret_that_is_also_a_name_a_path_or_a_fixed_word_breaks_nothing);
fn a_secret_that_is_also_a_name_a_path_or_a_fixed_word_breaks_nothing(mut s: Sandbox) {
    for (number, word) in ["active", "postgres", "loopctl-", "result", "reason", "PASSWORD"].into_iter().enumerate() {
        s.set_env(&format!("DB{number}_PASSWORD"), word);
    }
    s.job("name = 'postgres'\nagent.cli = 'claude'\nstop = { command = 'cat state', equals = 'active' }");
    s.write("state", "down");
    s.program("claude", "[ $N = 1 ] || echo active > state; claude_ok 0.25");

    s.loopctl("tick").exits(0);
    s.loopctl("tell postgres PASSWORD").exits(0);
    assert_has(&s.status_of("postgres"), json!({"name": "postgres", "state": "active", "workdir": s.path("../job")}));
    s.loopctl("run").exits(DONE);

    assert_has(&s.status_of("postgres"), json!({"attempts": 2, "cost_usd": 0.5}));
    assert_eq!(column(&s.loopctl("tell postgres --list --json").json(), "text"), ["${DB5_PASSWORD}"]);
}

#[test]
fn a_secret_with_colours_inside_it_is_hidden_wherever_a_checks_output_goes() {
    let s = with_token();
    let (start, end) = TOKEN.split_at(4);
    s.write("test.sh", format!("printf '{start}\\033[31m{end}\\033[0m\\n'; exit 1"));
    s.job("stop.command = 'sh test.sh'\nlimits.max_iterations = 1");
    s.agent("true");

    s.loopctl("run").exits(EXHAUSTED);

    assert_hidden(&s, end);
    assert_mentions(&s.prompt(1), "${DEPLOY_TOKEN}");
}

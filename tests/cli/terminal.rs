//! What only a terminal gets: the progress bar, colour and questions.

use crate::support::*;

/// Runs a shell line on a pseudo-terminal, on which `typed` is typed. All it shows is in `stdout`,
/// and meanwhile in `$SCRATCH/screen`.
fn in_terminal(s: &Sandbox, typed: &str, line: &str) -> Output {
    s.write("../scratch/typed", typed);
    s.sh(&format!("TERM=xterm script -qfec 'stty cols 120 rows 30; {line}' $SCRATCH/screen < $SCRATCH/typed"))
}

fn has_colour(screen: &Output) -> bool {
    regex::Regex::new("\x1b\\[[0-9;]*3[0-7]m").unwrap().is_match(&screen.stdout)
}

/// Two attempts. The second lasts until the screen has shown the spend of the first.
fn watched_run(env: &str) -> Output {
    let s = Sandbox::new();
    s.job("stop = { glob = '*.md', at_least = 2 }\nagent.cli = 'claude'");
    s.program(
        "claude",
        r#"[ $N -eq 1 ] || until grep -q '2/50.*0\.25' "$SCRATCH/screen"; do sleep 0.05; [ -d "$SCRATCH" ] || exit; done
           touch $N.md; claude_ok 0.25"#,
    );
    in_terminal(&s, "", &format!("{env} loopctl run")).exits(DONE)
}

#[test]
fn the_bar_shows_value_iteration_and_spend_and_gives_way_to_a_summary() {
    let screen = watched_run("").says("1 of 2").says("2/50").says("$0.25").says("$0.50");

    assert!(has_colour(&screen));
}

#[test]
fn no_color_is_honoured() {
    assert!(!has_colour(&watched_run("NO_COLOR=1")));
}

#[test]
fn init_asks_for_what_it_cannot_guess() {
    let s = Sandbox::new();

    in_terminal(&s, "Write the report.\ntest -e report.md\n\n", "loopctl init").exits(0);

    assert!(s.read("PROMPT.md").starts_with("Write the report."));
    assert_mentions(&s.check("unmet")["looked_for"], "test -e report.md");
}

#[test]
fn an_agent_that_asks_the_terminal_fails_instead_of_hanging() {
    let s = Sandbox::new();
    s.job("limits.max_iterations = 1");
    s.agent("read -r password < /dev/tty");

    in_terminal(&s, "", "loopctl run").exits(EXHAUSTED);

    assert_eq!(s.outcomes(), ["failed"]);
}

#[test]
fn run_asks_its_question_and_goes_on() {
    let s = Sandbox::new();
    s.job("");
    crate::questions::asks_once(&s);

    in_terminal(&s, "In French.\n", "loopctl run").exits(DONE).says("Which greeting?").says("Say ahoy");

    assert_mentions(&s.prompt(2), "In French.");
}

#[test]
fn a_question_can_be_left_open_and_answered_later() {
    let s = Sandbox::new();
    s.job("limits.max_iterations = 1");
    s.agent(":");

    in_terminal(&s, "nonsense\n\x04", "loopctl run").exits(EXHAUSTED);
    in_terminal(&s, "more\n", "loopctl answer").exits(0);

    assert_has(&s.status(), json!({ "state": "active", "max_iterations": 2 }));
}

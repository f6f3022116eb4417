//! The top page of `--help`, which lists the commands by what the user is doing. clap has only one heading for them.

use std::fmt::Write;

const GROUPS: [(&str, &[&str]); 6] = [
    ("Start a job", &["run", "init", "interview", "validate", "check", "prove", "prompt"]),
    ("Follow it", &["status", "logs", "why", "history", "tasks", "cost", "ui"]),
    ("Steer it", &["answer", "tell", "approve", "send", "pause", "resume", "stop", "reopen"]),
    ("Take its work", &["report", "diff", "redo", "land", "recover"]),
    ("Run many jobs", &["tick", "serve", "page"]),
    ("Tidy up and set up", &["rm", "move", "prune", "generate"]),
];

const EXAMPLES: &str = "\
Examples:
  loopctl run -p \"Fix the failing tests\" --until \"cargo test\"
  loopctl init && loopctl run
  loopctl tick jobs/          from a timer or a CronJob
  loopctl status my-job       what happened, and what to type next

`run` exits 0 done, 3 exhausted, 4 stuck, 5 blocked, 6 stopped; 1 if loopctl could not work, 2 on bad usage.";

pub fn with_groups(program: clap::Command) -> clap::Command {
    let (header, literal) = (program.get_styles().get_header(), program.get_styles().get_literal());
    let mut template = String::from("{about}\n\n{usage-heading} {usage}\n");
    for (heading, names) in GROUPS {
        _ = writeln!(template, "\n{header}{heading}:{header:#}");
        for name in names {
            let about = program.find_subcommand(name).and_then(clap::Command::get_about);
            _ = writeln!(template, "  {literal}{name:<11}{literal:#}{}", about.expect("a group names commands"));
        }
    }
    _ = write!(template, "\n{header}Options:{header:#}\n{{options}}{{after-help}}");
    program.help_template(template).after_help(EXAMPLES)
}

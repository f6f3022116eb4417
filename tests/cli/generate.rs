//! Completions, the man page, the schema and the skill.

use crate::support::*;

#[test]
fn bash_completes_a_command() {
    let s = Sandbox::new();
    let complete = "COMP_WORDS=(loopctl reo); COMP_CWORD=1; _loopctl loopctl reo loopctl; echo \"<${COMPREPLY[*]}>\"";
    s.write("try.bash", format!("source <(loopctl generate completions bash); {complete}"));

    s.sh("bash try.bash").exits(0).says("<reopen>");
}

#[test]
fn each_command_gets_a_man_page() {
    let s = Sandbox::new();

    s.loopctl("generate man").exits(0).says(".TH loopctl 1");
    s.loopctl("generate man --into man").exits(0);

    assert_mentions(&s.read("man/loopctl-run.1"), "until");
}

#[test]
fn the_schema_names_the_very_keys_that_a_job_file_takes() {
    let s = Sandbox::new();
    let schema = s.loopctl("generate schema").exits(0).json();
    s.job("limits.zzz = 1");

    let keys: Vec<_> = schema["definitions"]["LimitsSection"]["properties"].as_object().unwrap().keys().collect();

    assert_eq!(keys.len(), 9);
    keys.iter().fold(s.loopctl("validate").exits(REFUSED), |refusal, key| refusal.says(key));
    assert_eq!(schema["additionalProperties"], false);
}

#[test]
fn the_commands_of_the_skill_take_a_job_from_nothing_to_merged() {
    let s = Sandbox::new();
    s.write("Makefile", "test:\n\tgrep -q right answer\n");
    s.write("answer", "wrong\n");
    s.git_init();
    crate::doubts::preset(&s, "echo right > answer", "echo SHIP");
    let skill = s.loopctl("generate skill").exits(0).stdout;
    assert!(skill.starts_with("---\nname: loopctl\ndescription: "));

    let blocks = skill.split("```sh\n").skip(1).map(|rest| rest.split_once("```").unwrap().0);
    for line in blocks.flat_map(str::lines) {
        s.sh(line).exits(if line.starts_with("loopctl check") { 1 } else { 0 });
        if line.contains("--detach") {
            s.wait_for_state("job", "done");
        }
    }

    s.sh("git show HEAD:answer").says("right");
}

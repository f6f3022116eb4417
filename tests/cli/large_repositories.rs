//! Partial clones, sparse checkouts and Git LFS, also where the remote wants a login that the sandbox hides.

use crate::git::{files_on, git};
use crate::sandbox::confined;
use crate::support::*;

/// Makes the workdir a clone of a remote that serves only whoever can read `~/.ssh/key`.
fn clone(s: &Sandbox, options: &str) {
    s.write("../home/.ssh/key", "marker");
    s.write_executable("../bin/with-key", "#!/bin/sh\ncat ~/.ssh/key > /dev/null && exec git-upload-pack \"$@\"");
    s.sh("mkdir app far; echo 1 > app/code; for n in 1 2 3 4 5; do echo far $n > far/$n; done").exits(0);
    s.git_init();
    s.sh(&format!(
        "git clone -q --bare . ../remote; git -C ../remote config uploadpack.allowFilter true; rm -rf .git ./*
         git clone -q {options} file://$PWD/../remote .; git config remote.origin.uploadpack with-key"
    ))
    .exits(0);
}

fn missing_objects(s: &Sandbox) -> usize {
    git(s, "rev-list --objects --all --missing=print").lines().filter(|line| line.starts_with('?')).count()
}

#[test]
fn a_sparse_partial_clone_downloads_nothing_outside_its_cone() {
    for settings in ["", "git.worktree = true"] {
        let s = Sandbox::new();
        s.job(&format!("stop.command = 'sh app/test.sh'\n{settings}"));
        s.agent("echo 2 > app/code; echo note > NOTES.md; echo 'true' > app/more_test.py");
        clone(&s, "--filter=blob:none --sparse");
        s.sh("git sparse-checkout set app; echo 'grep -q 2 app/code' > app/test.sh; git add app; git commit -qm Test")
            .exits(0);

        s.loopctl("run").exits(DONE);
        s.loopctl("diff").exits(0).says("+2");
        s.loopctl(if settings.is_empty() { "recover --yes" } else { "land" }).exits(0);

        assert_eq!((missing_objects(&s), s.exists("far")), (5, false), "{settings}");
        assert_mentions(&files_on(&s, "HEAD"), "far");
    }
}

#[test]
fn in_the_strict_sandbox_loopctl_still_fetches_what_a_partial_clone_lacks() {
    let s = Sandbox::new();
    confined(&s, "git = { worktree = true, push = true }");
    s.agent("git rm -q --sparse far/1; touch DONE");
    clone(&s, "--filter=blob:none --sparse");

    s.loopctl("run").exits(DONE);

    s.loopctl("diff").exits(0).says("-far 1");
}

#[test]
fn large_files_are_uploaded_although_their_hook_is_confined() {
    for level in ["basic", "strict"] {
        let s = Sandbox::outside_tmp();
        s.job(&format!(
            "sandbox.level = '{level}'\nsandbox.write = ['../tmp']\ngit = {{ worktree = true, push = true }}"
        ));
        s.agent("echo weights > model.bin; git add model.bin; git commit -qm Model && touch DONE");
        s.sh("git init -q; git lfs install; git lfs track '*.bin'").exits(0);
        s.git_init();
        s.sh("git init -q --bare ../remote; git remote add origin file://$PWD/../remote").exits(0);

        s.loopctl("run").exits(DONE);

        s.sh("grep -rqx weights ../remote/lfs/objects").exits(0);
        s.loopctl("land").exits(0);
        assert_eq!((s.read("model.bin").as_str(), git(&s, "status --short").as_str()), ("weights\n", ""));
    }
}

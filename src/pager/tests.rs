//! What needs no network. The services are tested through the binary, in `tests/cli/pagers.rs`.

use std::collections::BTreeMap;

use nix::fcntl::{Flock, FlockArg};

use super::*;
use crate::model::command::CommandLine;
use crate::model::page::PageEvent;

pub fn page(summary: &str) -> Page {
    Page { summary: summary.into(), ..Page::new("page-1".into(), "book".into(), PageEvent::Stuck, "", Time::default()) }
}

async fn with_delivery<T>(service: Service, workdir: &Path, act: impl AsyncFnOnce(&Delivery) -> T) -> T {
    let channel = &Channel { service, url: None, ui: None, headers: BTreeMap::new(), on: None };
    // More than a pipe holds, so a command that leaves it unread must not stall the delivery.
    let (page, secrets) = (&page(&"stuck ".repeat(50_000)), &Secrets::default());
    act(&Delivery { channel, page, action: PageAction::Trigger, secrets, workdir, now: Time::default() }).await
}

async fn run(line: &str, workdir: &Path, timeout: Duration) -> Result<(), Undelivered> {
    let line = CommandLine::Shell(line.into());
    let service = Service::Command(line.clone());
    with_delivery(service, workdir, async |delivery| command::run(delivery, &line, timeout).await).await
}

#[tokio::test]
async fn a_command_that_hangs_is_ended_with_all_it_started() {
    let folder = tempfile::tempdir().unwrap();
    let hang = "exec 9>lock; flock 9; echo waiting >&2; sleep 600 & wait";

    let undelivered = run(hang, folder.path(), Duration::from_secs(2)).await.unwrap_err();

    assert_eq!(undelivered, retryable("the command timed out after 2s: waiting"));
    // Blocks for as long as `sleep` lives.
    Flock::lock(std::fs::File::open(folder.path().join("lock")).unwrap(), FlockArg::LockExclusive).unwrap();
}

#[tokio::test]
async fn a_command_runs_although_the_workdir_is_gone() {
    assert_eq!(run(r#"test "$LOOPCTL_EVENT" = stuck"#, Path::new("/no/such/folder"), TIMEOUT).await, Ok(()));
}

#[tokio::test]
async fn an_unset_variable_is_worth_another_try() {
    let service = Service::Webhook(Template("${PAGE_URL}".into()));
    let undelivered =
        with_delivery(service, Path::new("."), async |delivery| deliver(delivery).await).await.unwrap_err();
    assert!(!undelivered.permanent && undelivered.error.contains("PAGE_URL"), "{undelivered:?}");
}

#[test]
fn an_echo_of_part_of_an_address_or_header_is_hidden() {
    let mut secrets = Secrets::default();
    secrets.insert("HOOK", "http://localhost/hooks/T0K3N-abc?key=hunter22".into());
    let templates = [Template("${HOOK}".into()), Template("Bearer tk_literal".into())];
    let error = redact_error("Cannot POST /hooks/T0K3N-abc?key=hunter22\nas tk_literal", &templates, &secrets);
    assert_eq!(error, "Cannot POST /hooks/***?key=*** as ***");
}

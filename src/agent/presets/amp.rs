//! Amp, whose events are Claude's and are read as such.

use super::arguments::Arguments;
use crate::agent::Permit;
use crate::agent::Request;

pub fn arguments<'a>(request: &Request<'a>) -> Arguments<'a> {
    // Amp chooses its models itself, by mode.
    let arguments = Arguments::new(request, &["amp", "--execute", "--stream-json"])
        .option("--mode", request.agent.model.as_deref());
    if request.permit == Permit::Read { arguments } else { arguments.add(&["--dangerously-allow-all"]) }
}

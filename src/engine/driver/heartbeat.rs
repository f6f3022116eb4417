//! Keeping a lease alive, and ending the work when it is lost or the job is stopped.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use super::SlotGuardians;
use crate::engine::step::Tools;
use crate::ledger::{Lease, LedgerError, Renewal};
use crate::model::command::Ending;
use crate::process::Deadline;

/// How often a `stop` is looked for between renewals.
const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub(super) async fn keep(tools: Tools<'_>, slots: &SlotGuardians, lease: &Lease, deadline: Deadline) -> Infallible {
    let pass_on_shutdown = async { tools.cancel.fire(tools.engine.shutdown.cancel.fired().await) };
    let renew = async {
        renew_until_lost(tools, slots, lease, deadline).await;
        tools.cancel.fire(Ending::Abandoned);
    };
    tokio::join!(pass_on_shutdown, renew);
    std::future::pending().await
}

async fn renew_until_lost(tools: Tools<'_>, slots: &SlotGuardians, lease: &Lease, mut deadline: Deadline) {
    let (ledger, length) = (&tools.engine.ledger, tools.engine.lease);
    let (mut renewed, mut failing) = (Instant::now(), false);
    loop {
        tokio::time::sleep(POLL_INTERVAL.min(length / 10)).await;
        if deadline.has_passed() {
            return tracing::warn!(job = lease.job, "the lease was not renewed in time, so the running work is ended");
        }
        let (asked, later) = (Instant::now(), Deadline::within(length));
        let renewing = asked - renewed >= length / 5;
        match if renewing { ledger.renew(lease, length).await } else { ledger.check_lease(lease).await } {
            Ok(Renewal::Lost) | Err(LedgerError::Deleted(_)) => return,
            Ok(Renewal::Held { kill_flag }) => {
                failing = false;
                if kill_flag {
                    tools.cancel.fire(Ending::Cancelled("the job was stopped".into()));
                }
                if renewing && !deadline.has_passed() && tools.guardian.extend(later).is_ok() {
                    slots.extend(later);
                    (renewed, deadline) = (asked, later);
                }
            }
            Err(error) if !std::mem::replace(&mut failing, true) => {
                tracing::warn!(job = lease.job, "cannot renew the lease: {error}");
            }
            Err(_) => {}
        }
    }
}

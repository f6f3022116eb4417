//! The guardians of a job's slots. Each shares the job's lock with the job's own guardian, and ends its agent by the
//! same deadline.

use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex};

use crate::process::{Deadline, Guardian, LockAddress};

pub(super) struct SlotGuardians {
    lock: LockAddress,
    held: Mutex<Held>,
}

struct Held {
    deadline: Deadline,
    by_slot: HashMap<u32, Arc<Guardian>>,
}

impl SlotGuardians {
    pub fn new(lock: LockAddress, deadline: Deadline) -> Self {
        Self { lock, held: Mutex::new(Held { deadline, by_slot: HashMap::new() }) }
    }

    /// Gives the guardian of `slot`, and starts it if this is its first use. `leader` is the job's own guardian.
    pub async fn guardian_of(&self, slot: u32, leader: &Guardian) -> io::Result<Arc<Guardian>> {
        let (deadline, known) = {
            let held = self.held.lock().expect("no holder panics");
            (held.deadline, held.by_slot.get(&slot).cloned())
        };
        let guardian = match known {
            Some(guardian) => guardian,
            None => {
                let guardian = Arc::new(Guardian::spawn()?);
                guardian.join(&self.lock, deadline).await?;
                // The lease may have been renewed meanwhile.
                let mut held = self.held.lock().expect("no holder panics");
                guardian.extend(held.deadline)?;
                held.by_slot.insert(slot, guardian.clone());
                guardian
            }
        };
        guardian.set_bounds(leader.bounds());
        Ok(guardian)
    }

    /// Passes a renewed lease on. A failure is ignored: that guardian has died, and its next command will report it.
    pub fn extend(&self, deadline: Deadline) {
        let mut held = self.held.lock().expect("no holder panics");
        held.deadline = deadline;
        for guardian in held.by_slot.values() {
            _ = guardian.extend(deadline);
        }
    }

    /// Returns once they have let go of the lock, so that the next visit can take it.
    pub async fn release(self) {
        for guardian in self.held.into_inner().expect("no holder panics").by_slot.into_values() {
            _ = guardian.release().await;
        }
    }
}

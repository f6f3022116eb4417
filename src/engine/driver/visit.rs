//! Holding a job for as long as there is something to do: its lock on this host, and its lease.

use super::slot_guardians::SlotGuardians;
use super::{Driver, Leased, Visited, WakeRequest, heartbeat};
use crate::decide::Draft;
use crate::engine::host::{Engine, Error, Result, off_thread};
use crate::engine::rules::Guard;
use crate::engine::step::Tools;
use crate::ledger::StoredJob;
use crate::model::record::Record;
use crate::process::{Cancel, Deadline, Guardian};

impl Engine {
    /// Runs the job's wakes until it waits or ends. `None` when another process holds it.
    pub async fn visit(&self, known: &Record, request: WakeRequest<'_>) -> Result<Option<Visited>> {
        self.disk_alarm.enlist(&known.name, &known.settings);
        let visited = self.hold_and_drive(known, request).await;
        if let (Err(Error::Io(error)), Some(_)) = (&visited, self.disk_alarm.full_one(None)) {
            self.disk_alarm.sound(&error.to_string()).await;
        }
        visited
    }

    /// Closes what a supervisor that has died left open, and takes over its lease. False while one is alive.
    pub async fn take_over(&self, stored: &StoredJob) -> Result<bool> {
        let is_left_over = stored.owner.is_some() || stored.record.is_at_work();
        Ok(!is_left_over || Box::pin(self.visit(&stored.record, WakeRequest::default())).await?.is_some())
    }

    async fn hold_and_drive(&self, known: &Record, request: WakeRequest<'_>) -> Result<Option<Visited>> {
        let folder = self.state.job(known);
        folder.create()?;
        let (guardian, lock, deadline) = self.lock(&self.state.lock(known)).await?;
        let Some(lock) = lock else {
            self.spare(guardian);
            return Ok(None);
        };
        let acquired = self.with_retry(|| self.ledger.acquire(&known.name, &self.actor, &lock, self.lease)).await?;
        let visited = match acquired {
            None => Ok(None),
            Some((lease, record)) => {
                let cancel = Cancel::default();
                let slot_guardians = SlotGuardians::new(self.state.lock(known), deadline);
                let tools = Tools {
                    engine: self,
                    guardian: &guardian,
                    cancel: &cancel,
                    folder: &folder,
                    guard: &Guard::default(),
                    checks: &Default::default(),
                };
                let work = async {
                    let board = self.with_retry(|| self.ledger.board(&record)).await?;
                    let draft = Draft::new(record, board, &self.actor, request.pace);
                    let leased = Leased::new(tools, lease.clone(), draft, request).into();
                    Driver { tools, slot_guardians: &slot_guardians, leased, changed: Default::default() }.work().await
                };
                let visited = tokio::select! {
                    visited = Box::pin(work) => visited,
                    never = heartbeat::keep(tools, &slot_guardians, &lease, deadline) => match never {},
                };
                slot_guardians.release().await;
                let is_over = visited.as_ref().is_ok_and(|it| it.record.state().kill_flag());
                for copies in [folder.judges(), folder.backup()].into_iter().filter(|it| is_over && it.exists()) {
                    _ = off_thread(move || std::fs::remove_dir_all(copies)).await;
                }
                // An unreleased lease merely runs out.
                if !matches!(visited, Err(Error::Ledger(_) | Error::Fenced)) {
                    _ = self.ledger.release(&lease).await;
                }
                visited.map(Some)
            }
        };
        if guardian.release().await.is_ok() {
            self.spare(guardian);
        }
        match visited {
            Err(error @ Error::Fenced) => {
                tracing::warn!(job = known.name, "{error}; this process's late write was refused");
                Ok(None)
            }
            other => other,
        }
    }

    async fn lock(&self, path: &crate::process::LockAddress) -> Result<(Guardian, Option<String>, Deadline)> {
        let spare = self.spare_guardians.lock().expect("no holder panics").pop();
        let deadline = Deadline::within(self.lease);
        // A spare one may have been killed while it was idle.
        if let Some(guardian) = spare
            && let Ok(lock) = guardian.hold(path, deadline).await
        {
            return Ok((guardian, lock, deadline));
        }
        let guardian = Guardian::spawn()?;
        let lock = guardian.hold(path, deadline).await?;
        Ok((guardian, lock, deadline))
    }

    fn spare(&self, guardian: Guardian) {
        self.spare_guardians.lock().expect("no holder panics").push(guardian);
    }
}

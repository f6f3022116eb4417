//! The checks of one job's slots run side by side, and may want the same port or database.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Default)]
pub struct Checks {
    floor: tokio::sync::RwLock<()>,
    begun: AtomicU64,
    ended: AtomicU64,
}

impl Checks {
    /// Also says whether another ran at some moment of it.
    pub async fn among_others<T>(&self, check: impl Future<Output = T>) -> (T, bool) {
        let _shared = self.floor.read().await;
        let (earlier, ended) = (self.begun.fetch_add(1, Relaxed), self.ended.load(Relaxed));
        let result = check.await;
        self.ended.fetch_add(1, Relaxed);
        (result, earlier > ended || self.begun.load(Relaxed) > earlier + 1)
    }

    pub async fn alone<T>(&self, check: impl Future<Output = T>) -> T {
        let _sole = self.floor.write().await;
        check.await
    }
}

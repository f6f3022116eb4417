//! `glob`: how many matching files qualify.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::compare::{Scalar, compare};
use super::{Broken, ProbeResult, near_miss};
use crate::files::{self, Found};
use crate::model::judge::{Comparison, GlobProbe};
use crate::model::text;

/// The largest file whose words are counted or searched.
const LARGEST_READ: u64 = 64 * 1024 * 1024;
const SHORTFALLS_NAMED: usize = 5;

/// Tells a search that nobody waits for it any more.
struct Abandon(Arc<AtomicBool>);

impl Drop for Abandon {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

pub(super) async fn measure(
    probe: &GlobProbe,
    comparison: Option<&Comparison>,
    workdir: &Path,
) -> Result<ProbeResult, Broken> {
    let (probe, workdir) = (probe.clone(), workdir.to_owned());
    let comparison = comparison.cloned().unwrap_or(Comparison::AtLeast(1.0));
    let abandon = Abandon(Arc::default());
    let abandoned = abandon.0.clone();
    // On its own thread, so that a hung mount runs into the timeout and not into the lease.
    let search = tokio::task::spawn_blocking(move || count(&probe, &comparison, &workdir, &abandoned));
    search.await.map_err(|error| error.to_string())?
}

fn count(
    probe: &GlobProbe,
    comparison: &Comparison,
    workdir: &Path,
    abandoned: &AtomicBool,
) -> Result<ProbeResult, Broken> {
    // Otherwise a lost mount would read as "no files", which `at_most` takes for success.
    workdir.read_dir().map_err(|error| format!("workdir {} cannot be read: {error}", workdir.display()))?;
    let pattern = &probe.pattern;
    let base = workdir.join(&pattern.base);
    let (mut qualified, mut short) = (0_u64, 0_usize);
    let mut shortfalls = std::collections::BTreeMap::new();
    for found in files::search(pattern, &base).take_while(|_| !abandoned.load(Ordering::Relaxed)) {
        let Found::Match(entry) = found.map_err(|error| format!("cannot search {}: {error}", base.display()))? else {
            continue;
        };
        let file = entry.into_path();
        let name = || file.strip_prefix(workdir).unwrap_or(&file).display().to_string();
        match shortfall(probe, &file) {
            Ok(None) => qualified += 1,
            Ok(Some(lack)) => {
                short += 1;
                shortfalls.insert(name(), lack);
                if shortfalls.len() > SHORTFALLS_NAMED {
                    shortfalls.pop_last();
                }
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(format!("cannot read {}: {error}", name()).into()),
        }
    }
    let mut reading = compare(&Scalar::Number(qualified as f64), Some(comparison))?;
    reading.found = text::count(qualified, "file");
    if short > 0 {
        reading.found += &format!(", and {short} matching but falling short");
    }
    if reading.value < reading.target && !reading.gauge.met {
        let mut hints: Vec<_> = shortfalls.iter().map(|(name, lack)| format!("{name} {lack}")).collect();
        hints.extend((short > hints.len()).then(|| format!("and {} more", short - hints.len())));
        hints.extend(near_miss::describe(pattern, workdir, qualified + short as u64 == 0));
        reading.hint = Some(hints.join("; ")).filter(|hint| !hint.is_empty());
    }
    Ok(reading)
}

/// What keeps a matching file from qualifying.
fn shortfall(probe: &GlobProbe, file: &Path) -> io::Result<Option<String>> {
    let reads_text = probe.min_words.is_some() || !probe.contains.is_empty();
    if !reads_text && probe.min_bytes.is_none() {
        return Ok(None);
    }
    let bytes = file.metadata()?.len();
    let mut lacks = Vec::new();
    lacks.extend(probe.min_bytes.filter(|least| bytes < *least).map(|least| format!("has {bytes} of {least} bytes")));
    if reads_text {
        if bytes > LARGEST_READ {
            return Err(io::Error::other("it is larger than the limit of 64 MiB for `contains` and `min_words`"));
        }
        let mut content = Vec::with_capacity(bytes as usize);
        files::open(file)?.take(LARGEST_READ).read_to_end(&mut content)?;
        let content = text::as_typed(&String::from_utf8_lossy(&content));
        let words = content.split_whitespace().count() as u64;
        lacks.extend(
            probe.min_words.filter(|least| words < *least).map(|least| format!("has {words} of {least} words")),
        );
        let missing: Vec<_> =
            probe.contains.iter().filter(|text| !content.contains(*text)).map(|text| format!("{text:?}")).collect();
        lacks.extend((!missing.is_empty()).then(|| format!("lacks {}", text::some_of(&missing, 2))));
    }
    Ok((!lacks.is_empty()).then(|| if bytes == 0 { "is empty".into() } else { lacks.join(" and ") }))
}

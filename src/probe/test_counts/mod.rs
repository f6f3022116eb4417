//! Reading the counts of tests from a command's output as it arrives, in bounded memory.
//!
//! The output is cut into lines, and each line is shown to a reader for each family of runners. A reader reports
//! where a run begins and what its summary says. `runs` adds the summaries up, and leaves out those that lie inside
//! another run, since a test printed them.
//!
//! A wrong count can hold up honest work, while a missing one only shows less progress. So the readers accept
//! a runner's exact wording and indentation, and nothing that merely resembles it.

mod ctest;
mod dotnet;
mod fields;
mod go;
mod java;
mod javascript;
mod lines;
mod names;
mod php;
mod python;
mod ruby;
mod runs;
mod rust;
mod tap;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use lines::Lines;
pub use names::MOST_NAMES;
use names::Names;
use runs::{Runs, Sum};

use crate::model::command::Stream;
use crate::model::judge::TestCounts;

/// How many packages of a workspace are told apart. The lines of any further ones are passed over.
const MOST_PACKAGES: usize = 1000;

/// Each stream is read by itself, because the order in which two pipes are read is a matter of chance.
#[derive(Default)]
pub struct Counter {
    stdout: StreamCounter,
    stderr: StreamCounter,
    names: Names,
}

/// What a command's output says of its tests, or of a linter's findings.
#[derive(Debug, Default)]
pub struct Counted {
    pub tests: Option<TestCounts>,
    pub failing: BTreeSet<String>,
    pub findings: Option<u64>,
}

impl Counter {
    pub fn feed(&mut self, stream: Stream, block: &[u8]) {
        match stream {
            Stream::Stdout => self.stdout.feed(block, &mut self.names),
            Stream::Stderr => self.stderr.feed(block, &mut self.names),
        }
    }

    pub fn finish(mut self) -> Counted {
        let tests = self.stdout.finish(&mut self.names).plus(self.stderr.finish(&mut self.names)).counts();
        Counted { tests, failing: self.names.failing, findings: self.names.findings }
    }
}

#[derive(Default)]
struct StreamCounter {
    lines: Lines,
    sources: Sources,
}

impl StreamCounter {
    fn feed(&mut self, block: &[u8], names: &mut Names) {
        self.lines.feed(block, |line| {
            names.read(split_package(line).map_or(line, |(_, rest)| rest));
            self.sources.read(line);
        });
    }

    fn finish(mut self, names: &mut Names) -> Sum {
        // The last line may lack its newline.
        self.feed(b"\n", names);
        let Sources { direct, packages } = self.sources;
        packages.into_values().map(Source::finish).fold(direct.finish(), Sum::plus)
    }
}

/// pnpm and Turborepo run packages side by side, and put the package's name before each of its lines.
#[derive(Default)]
struct Sources {
    direct: Source,
    packages: BTreeMap<String, Source>,
}

impl Sources {
    fn read(&mut self, line: &str) {
        let Some((package, line)) = split_package(line) else {
            return self.direct.read(line);
        };
        if let Some(source) = self.packages.get_mut(package) {
            source.read(line);
        } else if self.packages.len() < MOST_PACKAGES {
            self.packages.entry(package.to_owned()).or_default().read(line);
        }
    }
}

/// Splits `packages/web test: LINE` and `web:test: LINE`.
fn split_package(line: &str) -> Option<(&str, &str)> {
    let (prefix, rest) = line.split_once(": ")?;
    let (package, script) = prefix.split_once([' ', ':'])?;
    let is_test_script = script == "test" || (script.starts_with("test:") && !script.contains(' '));
    (is_test_script && !package.is_empty()).then_some((prefix, rest))
}

/// The lines that one process, or several in a row, wrote to one stream.
#[derive(Default)]
struct Source {
    runs: Runs,
    ctest: ctest::Ctest,
    dotnet: dotnet::Dotnet,
    go: go::Go,
    java: java::Java,
    javascript: javascript::JavaScript,
    python: python::Python,
    tap: tap::Tap,
}

impl Source {
    fn read(&mut self, line: &str) {
        let runs = &mut self.runs;
        self.ctest.read(line, runs);
        self.dotnet.read(line, runs);
        self.go.read(line, runs);
        self.java.read(line, runs);
        self.javascript.read(line, runs);
        self.python.read(line, runs);
        self.tap.read(line, runs);
        php::read(line, runs);
        ruby::read(line, runs);
        rust::read(line, runs);
    }

    fn finish(mut self) -> Sum {
        self.go.finish(&mut self.runs);
        self.javascript.finish(&mut self.runs);
        self.tap.finish(&mut self.runs);
        self.runs.finish()
    }
}

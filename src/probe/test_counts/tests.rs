//! What the real binary cannot be made to show. Each runner's output is tested in `tests/cli/test_counts.rs`.

use super::*;

#[test]
fn the_counts_do_not_depend_on_where_blocks_end() {
    let output =
        "\x1b[32m  3 passing\x1b[0m (7ms)\r\n  1 pending\r\n  2 failing\r\n\r\nℹ tests 1\nℹ pass 1\nℹ duration_ms 4";
    for size in 1..output.len() {
        let mut counter = Counter::default();
        for block in output.as_bytes().chunks(size) {
            counter.feed(Stream::Stdout, block);
            counter.feed(Stream::Stderr, b"noise\n");
        }
        let expected = TestCounts { passed: 4, failed: 2, skipped: 1, ..TestCounts::default() };
        assert_eq!(counter.finish().tests, Some(expected), "in blocks of {size}");
    }
}

#[test]
fn counts_that_an_older_ledger_stored_are_complete() {
    let counts: TestCounts = serde_json::from_str(r#"{"passed": 5, "failed": 2}"#).unwrap();

    assert_eq!((counts.ran(), counts.is_complete()), (7, true));
}

#[test]
fn a_sum_keeps_what_ran_and_what_is_partial_when_it_is_stored() {
    let with_a_hook = TestCounts { passed: 3, failed: 2, skipped: 1, total: Some(5), partial: false };
    let on_failure = TestCounts { failed: 1, partial: true, ..TestCounts::default() };

    let stored = serde_json::to_string(&TestCounts::sum([Some(with_a_hook), None, Some(on_failure)])).unwrap();

    let sum: TestCounts = serde_json::from_str(&stored).unwrap();
    assert_eq!((sum.failed, sum.ran(), sum.is_complete()), (3, 5, false));
}

//! The results of tests.

use tenon::testing::{CaseResult, TestReport};

use super::{ERROR, FAINT, GOOD, brief, escape_controls, print_styled};

pub fn case(CaseResult { file, name, failures, .. }: &CaseResult) {
    let (style, verdict) = if failures.is_empty() { (GOOD, "ok  ") } else { (ERROR, "FAIL") };
    let file = brief(file, 200);
    print_styled(&format!("{style}{verdict}{style:#} {FAINT}{file}{FAINT:#} {}", brief(name, 200)));
    for failure in failures {
        let message = escape_controls(&failure.message).replace('\n', "\n     ");
        let line = if failure.line == 0 { String::new() } else { format!(":{}", failure.line) };
        print_styled(&format!("     {file}{line}: {message}"));
        for line in failure.diff.iter().flat_map(|diff| diff.lines()) {
            let style = match line.chars().next() {
                Some('-') => GOOD,
                Some('+') => ERROR,
                _ => FAINT,
            };
            print_styled(&format!("       {style}{}{style:#}", escape_controls(line)));
        }
    }
}

pub fn totals(TestReport { passed, failed, duration_ms, cases }: &TestReport) {
    let has_diff = cases.iter().flat_map(|case| &case.failures).any(|failure| failure.diff.is_some());
    let legend = if has_diff { " In a diff, - is expected and + was found." } else { "" };
    print_styled(&format!("\n{passed} passed, {failed} failed, in {:.2} s.{legend}", duration_ms / 1000.0));
}

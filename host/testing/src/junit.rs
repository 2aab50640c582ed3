//! A report as JUnit XML, in the form that CI services read.

use crate::{CaseResult, TestReport};

impl TestReport {
    /// The report as JUnit XML, with one `testsuite` for each file.
    pub fn to_junit(&self) -> String {
        let mut xml = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n".to_owned();
        xml += &format!("<testsuites {}>\n", totals("tenon", &self.cases, self.duration_ms));
        for cases in self.cases.chunk_by(|left, right| left.file == right.file) {
            let duration_ms = cases.iter().map(|case| case.duration_ms).sum();
            xml += &format!("  <testsuite {}>\n", totals(&cases[0].file, cases, duration_ms));
            xml.extend(cases.iter().map(test_case));
            xml += "  </testsuite>\n";
        }
        xml + "</testsuites>\n"
    }
}

fn totals(name: &str, cases: &[CaseResult], duration_ms: f64) -> String {
    let (name, tests, seconds) = (escaped(name), cases.len(), duration_ms / 1000.0);
    let failures = cases.iter().filter(|case| !case.failures.is_empty()).count();
    format!(r#"name="{name}" tests="{tests}" failures="{failures}" errors="0" time="{seconds:.3}""#)
}

fn test_case(CaseResult { file, name, duration_ms, failures }: &CaseResult) -> String {
    let (name, class, seconds) = (escaped(name), escaped(file), duration_ms / 1000.0);
    let opening =
        format!(r#"    <testcase name="{name}" classname="{class}" file="{class}" time="{seconds:.3}""#);
    let Some(first) = failures.first() else { return opening + "/>\n" };
    let details = failures.iter().map(|failure| {
        let diff = failure.diff.iter().map(|diff| format!("{diff}\n")).collect::<String>();
        escaped(&format!("{file}:{}: {}\n{diff}", failure.line, failure.message))
    });
    let (message, details) =
        (escaped(first.message.lines().next().unwrap_or_default()), String::from_iter(details));
    format!("{opening}>\n      <failure message=\"{message}\">{details}</failure>\n    </testcase>\n")
}

/// XML cannot hold most control characters at all, so those are spelled out.
fn escaped(text: &str) -> String {
    let escape = |character| match character {
        '&' => "&amp;".to_owned(),
        '<' => "&lt;".to_owned(),
        '>' => "&gt;".to_owned(),
        '"' => "&quot;".to_owned(),
        '\n' | '\t' => character.to_string(),
        '\0'..='\u{1f}' | '\u{fffe}' | '\u{ffff}' => character.escape_unicode().to_string(),
        _ => character.to_string(),
    };
    text.chars().map(escape).collect()
}

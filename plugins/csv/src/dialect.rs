//! Which character separates the fields.

use tenon_sdk::Error;

/// A tie goes to the later one: text is likelier to hold commas than tabs.
const CANDIDATES: [u8; 4] = *b",|;\t";
const SAMPLE_RECORDS: usize = 20;
/// The text is in memory already, and with the default 8 KiB even a small call grows the memory.
const BUFFER_BYTES: usize = 512;

/// The delimiter, and `text` without its byte-order mark and Excel's `sep=` line.
pub fn resolve(text: &str, chosen: Option<char>) -> Result<(u8, &str), Error> {
    let text = text.trim_start_matches('\u{feff}');
    let (declared, body) = match text.strip_prefix("sep=").map(str::as_bytes) {
        Some(&[declared, b'\r' | b'\n', ..]) => (Some(char::from(declared)), &text["sep=;".len()..]),
        _ => (None, text),
    };
    let delimiter = chosen.or(declared).map_or_else(|| Ok(detect(body)), delimiter_byte)?;
    Ok((delimiter, body))
}

pub fn delimiter_byte(delimiter: char) -> Result<u8, Error> {
    if !delimiter.is_ascii() || matches!(delimiter, '"' | '\r' | '\n') {
        return Err(Error::invalid_input(format_args!(
            "{delimiter:?} cannot be a delimiter; use an ASCII character other than a quote or line break"
        )));
    }
    Ok(delimiter as u8)
}

/// Every record of `text`, the header included, whatever their lengths.
pub fn records(text: &str, delimiter: u8) -> csv::StringRecordsIntoIter<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true).buffer_capacity(BUFFER_BYTES);
    builder.from_reader(text.as_bytes()).into_records()
}

/// The candidate that splits the first record, and gives the most records of that same length.
fn detect(text: &str) -> u8 {
    let agreement = |delimiter| {
        let sample = records(text, delimiter).take(SAMPLE_RECORDS).flatten();
        let lengths: Vec<_> = sample.map(|record| record.len()).collect();
        let first = lengths.first().filter(|&&length| length > 1)?;
        Some((lengths.iter().filter(|&length| length == first).count(), delimiter))
    };
    let scored = CANDIDATES.into_iter().filter(|&byte| text.as_bytes().contains(&byte)).filter_map(agreement);
    scored.max_by_key(|&(agreeing, _)| agreeing).map_or(b',', |(_, delimiter)| delimiter)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_delimiter_is_found_among_lookalikes() {
        for (text, expected) in [
            ("a,b\n1,2", ','),
            ("a\tb\n1,5\t2", '\t'),
            ("a|b\n1|2", '|'),
            ("item;price, net\nTea;1,50", ';'),
            ("a,b;c\n1,2\n3,4", ','),
            ("\"a;b\",c\n\"1;2\",3", ','),
            ("note\none; two", ','),
            ("\u{feff}sep=:\r\na:b,c", ':'),
            ("", ','),
        ] {
            assert_eq!(char::from(resolve(text, None).unwrap().0), expected, "{text:?}");
        }
    }

    #[test]
    fn a_chosen_delimiter_wins_if_it_is_usable() {
        assert_eq!(resolve("sep=;\na;b", Some(' ')), Ok((b' ', "\na;b")));
        for unusable in ['"', '\n', '§'] {
            assert_eq!(resolve("a", Some(unusable)).unwrap_err().kind(), "invalid_input");
        }
    }
}

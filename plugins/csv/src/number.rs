//! Numbers as spreadsheets write them. They are decimal, so that sums of money come out exact.

use rust_decimal::Decimal;
use tenon_sdk::serde_json::Number;

/// From here on JSON readers may round a whole number, and it is likelier an id than a quantity.
const TOO_LARGE: u64 = 10_u64.pow(15);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Notation {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

impl Notation {
    /// The number in `cell`. Codes such as `007`, `+351` and `12E3` are none.
    pub fn read(self, cell: &str) -> Option<Decimal> {
        let (decimal_mark, group_mark) = match self {
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
        };
        let cell = cell.trim();
        let (mantissa, exponent) = cell.split_at(cell.find(['e', 'E']).unwrap_or(cell.len()));
        let unsigned = mantissa.strip_prefix('-').unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once(decimal_mark).unwrap_or((unsigned, "0"));
        let has_plain_exponent = exponent.is_empty() || exponent[1..].starts_with(['+', '-']);
        if !(is_whole_part(whole, group_mark) && is_digits(fraction) && has_plain_exponent) {
            return None;
        }
        // Parsing would round the digits that a `Decimal` has no room for.
        let plain = |text: &str| text.replace(group_mark, "").replace(decimal_mark, ".");
        Decimal::from_str_exact(&plain(mantissa)).ok()?;
        let number: Decimal = plain(cell).parse().ok()?;
        (number.abs() < TOO_LARGE.into()).then_some(number)
    }
}

/// A whole number is written without a fraction.
pub fn to_json(number: Decimal) -> Number {
    number.normalize().to_string().parse().expect("a decimal's text is a JSON number")
}

fn is_whole_part(text: &str, group_mark: char) -> bool {
    let is_unpadded = |digits: &str| is_digits(digits) && !digits.starts_with('0');
    match text.split_once(group_mark) {
        None => text == "0" || is_unpadded(text),
        Some((first, rest)) => {
            is_unpadded(first)
                && first.len() <= 3
                && rest.split(group_mark).all(|group| group.len() == 3 && is_digits(group))
        }
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use tenon_sdk::json;

    use super::Notation::{Comma, Point};
    use super::*;

    #[test]
    fn numbers_are_read_in_either_notation() {
        for (notation, cell, expected) in [
            (Point, " 12 ", json!(12)),
            (Point, "-0.50", json!(-0.5)),
            (Point, "1,234,567.00", json!(1_234_567)),
            (Point, "1.5e-05", json!(0.000015)),
            (Comma, "1.234,5", json!(1234.5)),
            (Comma, "1,2E+3", json!(1200)),
        ] {
            assert_eq!(json!(notation.read(cell).map(to_json)), expected, "{cell}");
        }
    }

    #[test]
    fn a_long_decimal_keeps_its_digits_or_stays_text() {
        let long = "123456789012.123456789012345";
        assert_eq!(Point.read(long).map(|number| to_json(number).to_string()).as_deref(), Some(long));
        assert_eq!(Point.read("0.123456789012345678901234567890123"), None);
    }

    #[test]
    fn codes_and_malformed_numbers_are_text() {
        for cell in ["", "-", "007", "+351", "12E3", "1e", "1e+99", "1,5", "1.2.3", "1_0", "4111111111111111"]
        {
            assert_eq!(Point.read(cell), None, "{cell}");
        }
    }
}

//! Compares numbers by their digits, so that rounding never makes two long ids or amounts equal.

use std::cmp::Ordering;

/// A number in decimal notation, of any length.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Decimal<'a> {
    text: &'a str,
    is_negative: bool,
    /// The text from the first non-zero digit to the last, including any decimal point between them.
    digits: &'a str,
    /// The number is `0.DIGITS` times ten to this power.
    magnitude: i128,
}

impl<'a> Decimal<'a> {
    /// Reads an optional sign, digits with at most one point, and an optional exponent.
    pub fn parse(text: &'a str) -> Option<Self> {
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        let (mantissa, exponent) = match unsigned.split_once(['e', 'E']) {
            Some((mantissa, exponent)) => (mantissa, exponent.parse::<i64>().ok()?),
            None => (unsigned, 0),
        };
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let mut written = whole.bytes().chain(fraction.bytes()).peekable();
        if written.peek().is_none() || !written.clone().all(|byte| byte.is_ascii_digit()) {
            return None;
        }
        let leading_zeros = written.take_while(|digit| *digit == b'0').count();
        Some(Self {
            text,
            is_negative: text.starts_with('-'),
            digits: mantissa.trim_matches(['0', '.']),
            magnitude: i128::from(exponent) + whole.len() as i128 - leading_zeros as i128,
        })
    }

    pub fn is_zero(self) -> bool {
        self.digits.is_empty()
    }

    pub fn is_whole(self) -> bool {
        self.is_zero() || self.digits().count() as i128 <= self.magnitude
    }

    /// The nearest float, which may be infinite.
    pub fn to_f64(self) -> f64 {
        self.text.parse().expect("a decimal is written as a float is")
    }

    pub fn compare(self, other: Self) -> Ordering {
        let by_size = || self.magnitude.cmp(&other.magnitude).then_with(|| self.digits().cmp(other.digits()));
        match (self.sign(), other.sign()) {
            (1, 1) => by_size(),
            (-1, -1) => by_size().reverse(),
            (left, right) => left.cmp(&right),
        }
    }

    fn sign(self) -> i8 {
        match (self.is_zero(), self.is_negative) {
            (true, _) => 0,
            (false, true) => -1,
            (false, false) => 1,
        }
    }

    fn digits(self) -> impl Iterator<Item = u8> {
        self.digits.bytes().filter(|byte| *byte != b'.')
    }
}

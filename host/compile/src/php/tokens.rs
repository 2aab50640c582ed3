//! Splits PHP source into the few kinds of token that finding its imports takes. Any bytes are accepted.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum PhpToken<'a> {
    /// A keyword, a number or a name, with its backslashes.
    Name(&'a str),
    Variable,
    /// The source of a string, up to its first interpolation. A [`PhpToken::Variable`] follows if it has one.
    Text(&'a str),
    /// The type after `@var` in a comment, from which an output class takes the items of a list.
    DocType(&'a str),
    /// `->` or `::`.
    Member,
    Symbol(u8),
}

/// `source` begins within PHP's tags, as a body does.
pub(super) fn tokens(source: &str) -> Vec<PhpToken<'_>> {
    let (mut tokens, mut rest) = (Vec::new(), source.trim_start_matches('\u{feff}'));
    loop {
        rest = match rest.as_bytes() {
            [] => return tokens,
            [byte, ..] if byte.is_ascii_whitespace() => rest.trim_ascii_start(),
            [b'#', b'[', ..] => {
                tokens.push(PhpToken::Symbol(b'#'));
                &rest[1..]
            }
            [b'#', ..] | [b'/', b'/', ..] => {
                let line = &rest[..rest.find(['\n', '\r']).unwrap_or(rest.len())];
                &rest[line.find("?>").unwrap_or(line.len())..]
            }
            [b'/', b'*', ..] => {
                let (comment, rest) = rest[2..].split_once("*/").unwrap_or_default();
                tokens.extend(documented_type(comment).map(PhpToken::DocType));
                rest
            }
            [b'?', b'>', ..] | [b'<', b'?', ..] => {
                tokens.push(PhpToken::Symbol(b';'));
                after_opening_tag(rest)
            }
            [b'-', b'>', ..] | [b':', b':', ..] => {
                tokens.push(PhpToken::Member);
                &rest[2..]
            }
            [b'<', b'<', b'<', ..] => after_heredoc(&rest[3..]),
            [quote @ (b'\'' | b'"'), ..] => string(&rest[1..], *quote, &mut tokens),
            [b'$', ..] => {
                tokens.push(PhpToken::Variable);
                split_name(&rest[1..]).1
            }
            [byte, ..] if is_in_name(*byte) => {
                let (name, rest) = split_name(rest);
                tokens.push(PhpToken::Name(name));
                rest
            }
            [byte, ..] => {
                tokens.push(PhpToken::Symbol(*byte));
                &rest[1..]
            }
        };
    }
}

pub(super) fn after_opening_tag(text: &str) -> &str {
    let code = text.split_once("<?").unwrap_or_default().1;
    code.strip_prefix("php").unwrap_or(code)
}

pub(super) fn split_name(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().position(|byte| !is_in_name(byte)).unwrap_or(text.len()))
}

fn documented_type(comment: &str) -> Option<&str> {
    let after_tag = comment.split_once("@var")?.1.trim_start();
    let ends = |(at, _): &(usize, &str)| !after_tag[..*at].ends_with(',');
    Some(
        &after_tag
            [..after_tag.match_indices(char::is_whitespace).find(ends).map_or(after_tag.len(), |end| end.0)],
    )
}

fn is_in_name(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'\\' | 0x80..)
}

/// Returns what follows the string.
fn string<'a>(text: &'a str, quote: u8, tokens: &mut Vec<PhpToken<'a>>) -> &'a str {
    let (bytes, mut at, mut interpolation) = (text.as_bytes(), 0, None);
    while at < bytes.len() && bytes[at] != quote {
        if quote == b'"' && matches!(bytes[at..], [b'$', ..] | [b'{', b'$', ..]) {
            interpolation.get_or_insert(at);
        }
        at += if bytes[at] == b'\\' { 2 } else { 1 };
    }
    tokens.push(PhpToken::Text(&text[..interpolation.unwrap_or(at.min(text.len()))]));
    tokens.extend(interpolation.map(|_| PhpToken::Variable));
    text.get(at + 1..).unwrap_or_default()
}

fn after_heredoc(text: &str) -> &str {
    let (label, mut rest) = split_name(text.trim_start_matches([' ', '\t', '\'', '"']));
    while let Some((_, line)) = rest.split_once(['\n', '\r']) {
        let first;
        (first, rest) = split_name(line.trim_start_matches([' ', '\t']));
        if first == label {
            return rest;
        }
    }
    ""
}

//! The text of a web page, with its headings, lists, tables and code marked as in Markdown.
//!
//! The converter works on tokens and builds no tree, so time and stack do not grow with nesting.

use html5gum::{DefaultEmitter, StartTag, Token, Tokenizer};

const INVISIBLE: &[&str] = &["script", "style", "template", "noscript", "iframe", "svg"];
const BLOCKS: &[&str] = &[
    "address",
    "article",
    "aside",
    "blockquote",
    "body",
    "details",
    "dl",
    "fieldset",
    "figure",
    "footer",
    "form",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "header",
    "hr",
    "main",
    "nav",
    "p",
    "pre",
    "section",
    "table",
    "title",
];
const LINES: &[&str] =
    &["br", "caption", "dd", "div", "dt", "figcaption", "legend", "li", "option", "summary"];
const MAX_INDENTS: usize = 8;

pub fn to_markdown(html: &str) -> String {
    let mut emitter = DefaultEmitter::default();
    emitter.naively_switch_states(true);
    let mut page = HtmlPage::default();
    // This holds the name of the open invisible element, and how many elements of that name are open.
    let mut invisible: Option<(Vec<u8>, usize)> = None;
    for token in Tokenizer::new_with_emitter(html, emitter).flatten() {
        match (token, &mut invisible) {
            (Token::StartTag(tag), Some((name, depth))) if **tag.name == **name && !tag.self_closing => {
                *depth += 1
            }
            (Token::EndTag(tag), Some((name, 1))) if **tag.name == **name => invisible = None,
            (Token::EndTag(tag), Some((name, depth))) if **tag.name == **name => *depth -= 1,
            (Token::StartTag(tag), None) => match &*String::from_utf8_lossy(&tag.name) {
                name if INVISIBLE.contains(&name) && !tag.self_closing => {
                    invisible = Some((tag.name.to_vec(), 1))
                }
                name => page.open(name, &tag),
            },
            (Token::EndTag(tag), None) => page.close(&String::from_utf8_lossy(&tag.name)),
            (Token::String(text), None) => page.write(&String::from_utf8_lossy(&text)),
            _ => {}
        }
    }
    page.text
}

#[derive(Default)]
struct HtmlPage {
    text: String,
    /// The line breaks to write before the next text. They are deferred so that empty elements add nothing.
    newlines: usize,
    space: bool,
    marker: String,
    /// For each open list, the number of its next item if it is ordered.
    lists: Vec<Option<usize>>,
    in_cell: bool,
    in_code: bool,
}

impl HtmlPage {
    fn open(&mut self, name: &str, tag: &StartTag<()>) {
        self.break_around(name);
        match name {
            "h1" | "h2" | "h3" | "h4" | "h5" | "h6" if !self.in_cell => {
                self.marker = "#".repeat(usize::from(name.as_bytes()[1] - b'0')) + " ";
            }
            "ul" => self.lists.push(None),
            "ol" => {
                let start = tag.attributes.get(b"start".as_slice());
                let start = start.and_then(|start| String::from_utf8_lossy(start).parse::<u32>().ok());
                self.lists.push(Some(start.unwrap_or(1) as usize));
            }
            // Without markup, 10³ would read as 103, and a struck-out price as the current price.
            "sup" => self.write("^"),
            "s" | "del" | "strike" => self.write("~~"),
            "li" => {
                self.marker = "  ".repeat(self.lists.len().saturating_sub(1).min(MAX_INDENTS));
                match self.lists.last_mut() {
                    Some(Some(number)) => {
                        self.marker += &format!("{number}. ");
                        *number += 1;
                    }
                    _ => self.marker += "- ",
                }
            }
            "td" | "th" => {
                self.space = true;
                self.write("| ");
                self.in_cell = true;
            }
            "pre" if !self.in_code => {
                self.write("```");
                self.text.push('\n');
                self.in_code = true;
            }
            "img" => {
                if let Some(alt) = tag.attributes.get(b"alt".as_slice()) {
                    self.write(&format!(" {} ", String::from_utf8_lossy(alt)));
                }
            }
            _ => {}
        }
    }

    fn close(&mut self, name: &str) {
        match name {
            "ul" | "ol" => drop(self.lists.pop()),
            "s" | "del" | "strike" => self.write("~~"),
            "li" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" => self.marker.clear(),
            "pre" if self.in_code => {
                self.text.truncate(self.text.trim_end().len());
                self.text.push_str("\n```");
                self.in_code = false;
            }
            _ => {}
        }
        self.break_around(name);
    }

    fn break_around(&mut self, name: &str) {
        if matches!(name, "tr" | "table") {
            self.in_cell = false;
        }
        let newlines = match name {
            "ul" | "ol" if self.lists.is_empty() => 2,
            "ul" | "ol" | "tr" => 1,
            _ if BLOCKS.contains(&name) => 2,
            _ if LINES.contains(&name) => 1,
            // Styles separate these elements, often with no space between them in the source.
            "button" | "label" => 0,
            _ => return,
        };
        self.space = true;
        if !self.in_cell || self.in_code {
            self.newlines = self.newlines.max(newlines);
        }
    }

    fn write(&mut self, text: &str) {
        if self.in_code {
            let at_start = self.text.ends_with("```\n");
            self.text.extend((std::mem::take(&mut self.newlines) > 0 && !at_start).then_some('\n'));
            self.text.push_str(if at_start { text.trim_start_matches('\n') } else { text });
            return;
        }
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            self.space |= index > 0;
            if word.is_empty() {
                continue;
            }
            match self.newlines {
                _ if self.text.is_empty() => {}
                0 => self.text.extend(self.space.then_some(' ')),
                newlines => self.text.extend(std::iter::repeat_n('\n', newlines)),
            }
            self.text.extend(self.marker.drain(..));
            self.text.push_str(word);
            (self.newlines, self.space) = (0, false);
        }
    }
}

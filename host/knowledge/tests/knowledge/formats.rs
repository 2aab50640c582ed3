use std::fs;

use tenon_base::FaultKind;

use crate::Fixture;

const MARKDOWN: &str = "# Café\n\n- one\n  - two\n\n```\nif open:\n    serve()\n```\n\n| a | b |\n|---|---|";

#[tokio::test]
async fn markdown_survives_however_it_was_saved() {
    let marked = format!("\u{FEFF}{}\r\n", MARKDOWN.replace('\n', "\r\n"));
    let fixture = Fixture::new(&[("clean.md", MARKDOWN), ("windows.md", &marked)]);
    fixture.write("mac.md", MARKDOWN.replace('\n', "\r"));
    fixture.write("little.md", marked.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    fixture.write("big.md", marked.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>());
    let contents: Vec<_> = fixture.search("cafe").await.into_iter().map(|hit| hit.content).collect();
    assert_eq!(contents, [MARKDOWN; 5]);
}

#[tokio::test]
async fn html_becomes_markdown() {
    let html = r#"<!doctype html><title>Shop</title><style>p { color: red }</style>
        <script>if (a < b) document.write("<p>code</p>")</script><!-- note -->
        <H2><svg><svg></svg><text>icon</text></svg>Fish &amp; chips</H2>
        <p>Served <b>hot</b>,
           al<i>ways</i>.<br>Daily. <img alt="A plate">
        <ol start=4><li><p>Order<ul><li>online</ul><li>Eat</ol>
        <table><tr><th>Size<th>Price<tr><td><p>1 m<sup>2</sup></p><td><s>12</s> 9&nbsp;&euro;</table>
        <pre>
fry(
  <em>cod</em>)
</pre>End"#;
    let expected = "Shop\n\n## Fish & chips\n\nServed hot, always.\nDaily. A plate\n\n4. Order\n  - online\n5. Eat\n\n\
        | Size | Price\n| 1 m^2 | ~~12~~ 9 €\n\n```\nfry(\n  cod)\n```\n\nEnd";
    assert_eq!(Fixture::new(&[("menu.HTML", html)]).search("fish").await[0].content, expected);
}

#[tokio::test]
async fn no_arrangement_of_tags_loses_text() {
    let tags = ["p", "pre", "ul", "ol", "li", "table", "tr", "td", "h1", "br", "b", "div"];
    let mut random = fastrand::Rng::with_seed(8);
    let fixture = Fixture::new(&[("deep.html", &format!("{}bottom", "<ul><li>".repeat(20_000)))]);
    for number in 0..50 {
        let mut tag = || format!("<{}{}>", ["", "/"][random.usize(..2)], tags[random.usize(..tags.len())]);
        let html: String = (0..20).map(|_| format!("{}{} é ", tag(), tag())).collect();
        fixture.write("soup.html", format!("page{number} {html}"));
        assert_eq!(
            fixture.search(&format!("page{number}")).await[0].content.matches('é').count(),
            20,
            "{html}"
        );
    }
    assert_eq!(fixture.sources("bottom").await, ["deep.html"]);
}

#[tokio::test]
async fn files_that_cannot_be_used_are_skipped_with_a_reason() {
    let fixture = Fixture::new(&[("good.txt", "needle"), ("blank.html", "<p> </p>"), ("empty.pdf", "")]);
    fixture.write("latin1.txt", b"needle caf\xE9");
    fixture.write("report.docx", b"PK\x03\x04\0\0needle");
    fs::File::create(fixture.path("huge.txt")).unwrap().set_len((20 << 20) + 1).unwrap();
    let expected = [
        ("blank.html", "empty"),
        ("empty.pdf", "empty"),
        ("huge.txt", "20 MB"),
        ("latin1.txt", "save it as UTF-8"),
        ("report.docx", "not a readable Office document"),
    ];
    fixture.assert_skips(&expected).await;
    assert_eq!(fixture.sources("needle").await, ["good.txt"]);
    fixture.assert_skips(&expected).await;
}

#[cfg(unix)]
#[tokio::test]
async fn hidden_files_links_and_sockets_are_not_read() {
    use std::os::unix::fs::symlink;

    let fixture =
        Fixture::new(&[(".env", "secret"), (".git/config", "secret"), ("../outside/a.txt", "secret")]);
    symlink("../outside/a.txt", fixture.path("file.txt")).unwrap();
    symlink("../outside", fixture.path("folder")).unwrap();
    let _listener = std::os::unix::net::UnixListener::bind(fixture.path("socket")).unwrap();
    fixture.assert_skips(&[("file.txt", "link"), ("folder", "link"), ("socket", "regular file")]).await;
    assert_eq!(fixture.search("secret").await, []);
}

#[tokio::test]
async fn a_missing_folder_is_named() {
    let fixture = Fixture::new(&[]);
    fs::remove_dir(fixture.path("")).unwrap();
    let fault = fixture.base.refresh(None, &|_| {}).await.unwrap_err();
    assert!(fault.kind == FaultKind::Config && fault.message.contains("/documents"), "{fault:?}");
    assert!(!fixture.index_dir().exists());
}

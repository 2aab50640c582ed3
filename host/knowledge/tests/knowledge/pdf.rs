use lopdf::{
    Dictionary, Document, EncryptionState, EncryptionVersion, Object, Permissions, Stream, dictionary,
};

use crate::Fixture;

/// `a` is seen, `b` the ligature of lam and alef, and `c` meem.
const ARABIC_CODES: &str = "/CIDInit /ProcSet findresource begin 12 dict begin begincmap
/CMapName /Arabic def /CMapType 2 def
1 begincodespacerange <00> <FF> endcodespacerange
3 beginbfchar <61> <0633> <62> <06440627> <63> <0645> endbfchar
endcmap CMapName currentdict /CMap defineresource pop end end";

/// A PDF with these drawing instructions for its pages, and for its forms `/X0`, `/X1` and so on.
fn pdf(pages: &[&str], forms: &[&str]) -> Document {
    let mut document = Document::with_version("1.5");
    let mut add_stream = |dictionary, content: &str| {
        let mut stream = Stream::new(dictionary, content.into());
        stream.compress().unwrap();
        document.add_object(stream)
    };
    let arabic = add_stream(Dictionary::new(), ARABIC_CODES);
    let mut named_forms = Dictionary::new();
    for (number, content) in forms.iter().enumerate() {
        named_forms.set(format!("X{number}"), add_stream(dictionary! { "Subtype" => "Form" }, content));
    }
    let contents: Vec<_> = pages.iter().map(|content| add_stream(Dictionary::new(), content)).collect();
    let tree = document.new_object_id();
    let page = |content| dictionary! { "Type" => "Page", "Parent" => tree, "Contents" => content };
    let kids: Vec<Object> = contents.into_iter().map(|id| document.add_object(page(id)).into()).collect();
    let fonts = dictionary! {
        "F" => dictionary! {
            "Type" => "Font", "Subtype" => "Type1", "Encoding" => "WinAnsiEncoding",
            "FirstChar" => 32, "Widths" => vec![Object::from(600); 224],
        },
        "Arabic" => dictionary! {
            "Type" => "Font", "Subtype" => "Type1", "Encoding" => "WinAnsiEncoding", "ToUnicode" => arabic,
        },
        "Unmapped" => dictionary! {
            "Type" => "Font", "Subtype" => "Type0", "Encoding" => "Identity-H",
            "DescendantFonts" => vec![Dictionary::new().into()],
        },
    };
    let resources = dictionary! { "Font" => fonts, "XObject" => named_forms };
    document.set_object(tree, dictionary! { "Type" => "Pages", "Kids" => kids, "Resources" => resources });
    let catalog = document.add_object(dictionary! { "Type" => "Catalog", "Pages" => tree });
    document.trailer.set("Root", catalog);
    document.trailer.set("ID", vec![Object::string_literal("id"); 2]);
    document
}

fn saved(mut document: Document) -> Vec<u8> {
    let mut bytes = Vec::new();
    document.save_to(&mut bytes).unwrap();
    bytes
}

fn encrypted(mut document: Document, user_password: &str) -> Vec<u8> {
    let version = EncryptionVersion::V2 {
        document: &document,
        owner_password: "owner",
        user_password,
        key_length: 128,
        permissions: Permissions::all(),
    };
    let state = EncryptionState::try_from(version).unwrap();
    document.encrypt(&state).unwrap();
    saved(document)
}

const NEEDLE: &str = "BT /F 10 Tf (needle) Tj ET";

#[tokio::test]
async fn words_and_lines_follow_from_positions_and_hits_have_pages() {
    let page = r"BT /F 10 Tf 12 TL 0 700 Td [(Re) 20 (fund) -300 (caf\351)] TJ
        0 -12 Td (sp) Tj 12 0 Td (lit) Tj 24 0 Td (hy-) Tj (phen) ' 0 -30 Td (Next) Tj ET
        q 1 0 0 1 36 646 cm /X0 Do Q";
    let fixture = Fixture::new(&[]);
    fixture.write("a.pdf", saved(pdf(&["", NEEDLE, page], &["BT /F 10 Tf 40 0 Td (form) Tj ET"])));
    let hit = fixture.search("refund").await.remove(0);
    assert_eq!((hit.content.as_str(), hit.page), ("Refund café\nsplit hyphen\n\nNext form", Some(3)));
}

#[tokio::test]
async fn right_to_left_text_is_put_in_reading_order() {
    let fixture = Fixture::new(&[]);
    fixture.write("a.pdf", saved(pdf(&["BT /Arabic 10 Tf (1948 cba) Tj ET"], &[])));
    assert_eq!(fixture.search("سلام").await[0].content, "سلام 1948");
}

#[tokio::test]
async fn pdfs_that_cannot_be_read_are_skipped_with_a_reason() {
    let fixture = Fixture::new(&[("fake.pdf", "needle")]);
    fixture.write("locked.pdf", encrypted(pdf(&[NEEDLE], &[]), "secret"));
    fixture.write("open.pdf", encrypted(pdf(&[NEEDLE], &[]), ""));
    fixture.write("scan.pdf", saved(pdf(&["0 0 9 9 re f"], &[])));
    fixture.write("unmapped.pdf", saved(pdf(&["BT /Unmapped 10 Tf <00410042> Tj ET"], &[])));
    let expected = [
        ("fake.pdf", "not a readable PDF"),
        ("locked.pdf", "encrypted"),
        ("scan.pdf", "OCR"),
        ("unmapped.pdf", "OCR"),
    ];
    fixture.assert_skips(&expected).await;
    assert_eq!(fixture.sources("needle").await, ["open.pdf"]);
}

#[tokio::test]
async fn recursive_forms_and_compression_bombs_are_bounded() {
    let fixture = Fixture::new(&[]);
    fixture.write("loop.pdf", saved(pdf(&["/X0 Do"], &[&format!("{NEEDLE} /X1 Do"), "/X0 Do /X1 Do"])));
    fixture.write("inflates.pdf", saved(pdf(&[&" ".repeat(33 << 20)], &[])));
    let forms: Vec<_> = (1..16).map(|next| format!("/X{next} Do ").repeat(10)).collect();
    let forms: Vec<_> = forms.iter().map(String::as_str).chain([""]).collect();
    fixture.write("multiplies.pdf", saved(pdf(&["/X0 Do"], &forms)));
    fixture.assert_skips(&[("inflates.pdf", "too much data"), ("multiplies.pdf", "too much data")]).await;
    assert_eq!(fixture.search("needle").await[0].content, "needle");
}

#[tokio::test]
async fn corrupted_pdfs_do_not_stop_the_rest() {
    let intact = saved(pdf(&[NEEDLE, "/X0 Do"], &[NEEDLE]));
    let mut random = fastrand::Rng::with_seed(3);
    let fixture = Fixture::new(&[("z.txt", "survivor")]);
    for number in 0..300 {
        let mut bytes = intact.clone();
        for _ in 0..random.usize(1..6) {
            bytes[random.usize(..intact.len())] = random.choice(*b"0123456789-[]<>()/ \xFF").unwrap();
        }
        fixture.write(&format!("{number}.pdf"), bytes);
    }
    let refreshed = fixture.refresh().await;
    assert!(refreshed.documents > 1 && !refreshed.skipped.is_empty());
    assert_eq!(fixture.sources("survivor").await, ["z.txt"]);
}

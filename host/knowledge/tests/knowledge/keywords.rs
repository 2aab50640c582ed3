use tenon_base::FaultKind;
use tenon_knowledge::KnowledgeSettings;

use crate::{Fixture, chunks_of};

const SHOP: &[(&str, &str)] = &[
    ("policies/refunds.md", "Our refund policy lasts thirty days."),
    ("policies/privacy.md", "Our privacy policy covers your data."),
    ("shipping.txt", "We are shipping parcels every weekday."),
];

#[tokio::test]
async fn a_hit_names_its_source_and_scores_the_share_of_the_query_that_it_has() {
    let fixture = Fixture::new(SHOP);
    let hits = fixture.search("What is your refund policy?").await;
    let found: Vec<_> = hits.iter().map(|hit| (hit.id.as_str(), hit.page)).collect();
    assert_eq!(found, [("policies/refunds.md#1", None), ("policies/privacy.md#1", None)]);
    assert_eq!((hits[0].source_name.as_str(), hits[0].content.as_str()), SHOP[0]);
    assert!((hits[0].score - 0.84).abs() < 0.01 && hits[1].score < 0.4, "{hits:?}");
    assert!((fixture.search("refund zebra").await[0].score - 0.54).abs() < 0.01);
}

#[tokio::test]
async fn arguments_override_the_settings() {
    let fixture = Fixture::with(
        KnowledgeSettings { top_k: 1, threshold: Some(0.5), ..KnowledgeSettings::default() },
        SHOP,
    );
    let count = async |top_k, threshold| {
        fixture.base.search("refund policy", top_k, threshold, None).await.unwrap().len()
    };
    assert_eq!([count(None, Some(0.0)).await, count(Some(5), None).await], [1, 1]);
    assert_eq!([count(Some(5), Some(0.0)).await, count(None, Some(0.99)).await], [2, 0]);
}

#[tokio::test]
async fn a_query_without_known_words_finds_nothing() {
    let fixture = Fixture::new(SHOP);
    for query in ["", " \n", "?!", "zebra"] {
        assert_eq!(fixture.search(query).await, [], "{query:?}");
    }
    assert_eq!(fixture.sources("we are").await, ["shipping.txt"]);
    assert_eq!(Fixture::new(&[]).search("refund").await, []);
}

#[tokio::test]
async fn scripts_accents_case_and_inflections_match() {
    let cases = [
        ("The parcels were shipped", "ship"),
        ("Several policies", "POLICY"),
        ("Un café crème", "CAFE"),
        ("Cre\u{300}pes sucre\u{301}es", "sucrées"),
        ("Die Hauptstraße", "hauptstrasse"),
        ("İstanbul ve Łódź", "lodz istanbul"),
        ("ﬁnancial ＲＥＰＯＲＴ", "financial"),
        ("Call get_user_name()", "user"),
        ("Acme™ hy\u{AD}phen", "acme"),
        ("Возврат новых товаров", "новый ТОВАР"),
        ("Ο ΔΡΌΜΟΣ", "δρομοι"),
        ("قرأت الكِتَاب", "كتاب"),
        ("שָׁלוֹם עולם", "שלום"),
        ("यह हिन्दी है", "हिन्दी"),
        ("退款政策适用于所有订单", "退款"),
        ("私の猫はiPhoneが好き", "猫"),
        ("新しいｺﾝﾋﾟｭｰﾀｰです", "コンピューター"),
        ("환불은 가능합니다", "환불"),
        ("นโยบายการคืนเงิน", "คืนเงิน"),
    ];
    let fixture = Fixture::new(&[]);
    cases.iter().enumerate().for_each(|(number, (text, _))| fixture.write(&format!("{number}.txt"), text));
    for (text, query) in cases {
        let hits = fixture.search(query).await;
        assert!(hits.first().is_some_and(|hit| hit.content == text && hit.score > 0.6), "{query}: {hits:?}");
    }
}

#[tokio::test]
async fn ties_are_broken_by_name_and_position() {
    let fixture = Fixture::with(chunks_of(2), &[("a.txt", "same words\n\nsame words")]);
    fixture.refresh().await;
    fixture.write("b.txt", "same words");
    let ids: Vec<_> = fixture.search("same").await.into_iter().map(|hit| hit.id).collect();
    assert_eq!(ids, ["a.txt#1", "a.txt#2", "b.txt#1"]);
}

#[tokio::test]
async fn every_word_of_a_long_document_is_found() {
    let words: Vec<_> = (0..450).map(|number| format!("w{number}")).collect();
    let fixture = Fixture::new(&[("long.txt", &words.join(" "))]);
    for word in &words {
        assert!(fixture.search(word).await[0].content.split(' ').any(|other| other == word));
    }
}

#[tokio::test]
async fn bad_arguments_are_refused() {
    let fixture = Fixture::new(SHOP);
    let long = "a".repeat(100_001);
    for (query, top_k, threshold, words) in [
        ("refund", Some(0), None, "`top_k` is 0"),
        ("refund", Some(101), None, "from 1 to 100"),
        ("refund", None, Some(70.0), "from 0 to 1"),
        ("refund", None, Some(f64::NAN), "`threshold` is NaN"),
        (&long, None, None, "shorten it"),
    ] {
        let fault = fixture.base.search(query, top_k, threshold, None).await.unwrap_err();
        assert!(fault.kind == FaultKind::InvalidInput && fault.message.contains(words), "{fault:?}");
    }
}

#[tokio::test]
async fn bad_settings_are_refused() {
    assert!(toml::from_str::<KnowledgeSettings>("topk = 3").unwrap_err().to_string().contains("top_k"));
    for (table, words) in [
        ("chunk_words = 0", "from 1 to"),
        ("chunk_words = 30", "at most 15"),
        ("threshold = 2", "from 0 to 1"),
    ] {
        let fixture = Fixture::with(toml::from_str(table).unwrap(), SHOP);
        let fault = fixture.base.refresh(None, &|_| {}).await.unwrap_err();
        assert!(fault.kind == FaultKind::Config && fault.message.contains(words), "{fault:?}");
    }
}

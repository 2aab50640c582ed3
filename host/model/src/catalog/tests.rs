//! These tests read the table's own rows, so that a newer table leaves them true.

use jiff::ToSpan;

use super::*;
use crate::provider::{PRESETS, Provider};
use crate::{ProviderConfig, TokenUsage};

fn rows() -> impl Iterator<Item = (&'static str, &'static str, CatalogRow)> {
    PARTS.1.lines().map(CatalogRow).map(|row| (row.text("vendor").unwrap(), row.text("model").unwrap(), row))
}

#[test]
fn every_row_is_found_and_nothing_else() {
    assert!(rows().count() > 300);
    for (vendor, model, row) in rows() {
        assert_eq!(CatalogRow::find(vendor, model).map(|found| found.0), Some(row.0));
        assert!(CatalogRow::find(vendor, &format!("{model}é")).is_none());
        assert!(CatalogRow::find("", model).is_none() && CatalogRow::find("zz", model).is_none());
    }
}

#[test]
fn every_cell_that_is_filled_can_be_read() {
    for (_, model, row) in rows() {
        assert_eq!(row.retires().is_some(), row.text("retires").is_some(), "{model}");
        assert_eq!(row.price().is_some(), row.text("prompt_price").is_some(), "{model}");
        assert_eq!(row.cell::<u64>("window").is_some(), row.text("window").is_some(), "{model}");
        if let Some(Price { usual, long }) = row.price() {
            let most = if row.text("endpoint") == Some("embeddings") { 0.005 } else { 0.5 };
            assert!(usual.prompt_per_1k > 0.0 && usual.prompt_per_1k <= most, "{model}");
            assert!(long.is_none_or(|(_, long)| long.prompt_per_1k >= usual.prompt_per_1k), "{model}");
        }
    }
}

#[test]
fn a_model_is_found_under_the_names_that_gateways_and_clouds_give_it() {
    for (vendor, model, row) in rows().filter(|(_, model, _)| without_date(model).is_none()) {
        let names = match vendor {
            "anthropic" => vec![
                format!("us.anthropic.{model}-20991020-v1:0"),
                format!("us-gov.anthropic.{model}-v1"),
                format!("{model}@20991020"),
                format!("anthropic/{}:thinking", model.replace("-4-", "-4.").replace("-5-", "-5.")),
            ],
            "openai" if !model.contains(':') => vec![
                format!("openai/{model}"),
                format!("global.openai.{model}"),
                format!("{model}-2099-10-20"),
                format!("ft:{model}:acme::abc"),
                model.to_uppercase(),
            ],
            "gemini" => vec![format!("models/{model}"), format!("google/{model}:free")],
            _ => continue,
        };
        for name in names {
            assert_eq!(CatalogRow::of_maker(&name).map(|found| found.0), Some(row.0), "{name}");
        }
    }
    for name in ["", ".", "/", "ft:", "my-deployment", "llama3.2:3b", "ééééééé"] {
        assert!(CatalogRow::of_maker(name).is_none(), "{name}");
    }
}

#[test]
fn abilities_are_read_from_their_columns() {
    let abilities = |model| CatalogRow::of_maker(model).unwrap().abilities();
    let expected = Abilities {
        reasons: Some(true),
        reasons_unasked: true,
        refused_levels: vec![Reasoning::None],
        takes_sampling: Some(false),
        thinks_adaptively: Some(true),
        takes_forced_tools: Some(false),
        max_output_tokens: Some(128_000),
    };
    assert_eq!(abilities("claude-fable-5-2"), expected);
    assert_eq!(abilities("claude-haiku-4-5").thinks_adaptively, Some(false));
    assert_eq!(abilities("gpt-4o").reasons, Some(false));
    assert_eq!(abilities("gpt-5.5-pro").refused_levels, [Reasoning::None, Reasoning::Low]);
    assert_eq!(abilities("mistral-small-latest").refused_levels, [Reasoning::Low, Reasoning::Medium]);
}

#[test]
fn cached_tokens_and_long_prompts_have_their_own_prices() {
    let row = CatalogRow("v\tm\t\t\t2\t10\t0.2\t2.5\t200000\t4\t15\t0.4");
    let cost = |prompt_tokens, cache_read_tokens, cache_write_tokens| {
        let usage = TokenUsage {
            prompt_tokens,
            cache_read_tokens,
            cache_write_tokens,
            completion_tokens: 1000,
            cost: None,
        };
        (Price::charge(row.price(), usage).cost.unwrap() * 1e6).round()
    };
    assert_eq!(cost(200_000, 0, 0), 410_000.0);
    assert_eq!(cost(200_000, 150_000, 40_000), 20_000.0 + 30_000.0 + 100_000.0 + 10_000.0);
    assert_eq!(cost(300_000, 150_000, 40_000), 440_000.0 + 60_000.0 + 160_000.0 + 15_000.0);
}

#[test]
fn a_successor_outlives_the_day_that_is_asked_about() {
    let mut skipped = 0;
    for (vendor, model, row) in rows() {
        let day = Date::constant(2027, 1, 1);
        let Some(successor) = row.successor(day) else { continue };
        assert!(
            CatalogRow::find(vendor, successor).and_then(CatalogRow::retires).is_none_or(|end| end > day),
            "{model}"
        );
        skipped += usize::from(row.text("successor") != Some(successor));
    }
    assert!(skipped > 0);
}

fn provider(name: &str) -> Provider {
    Provider::new(name.to_owned(), ProviderConfig::default())
}

#[test]
fn each_default_model_is_listed_and_priced_and_was_not_retiring_when_the_table_was_written() {
    let written: Date = TABLE.split(' ').find_map(|word| word.parse().ok()).unwrap();
    for preset in PRESETS.iter().filter(|preset| !preset.vendor.is_empty()) {
        for model in preset.default_model.into_iter().chain(preset.default_embedding_model) {
            let provider = provider(preset.name);
            assert!(provider.price(model).is_some() && provider.window(model).is_some(), "{model}");
            assert_eq!(provider.retirement(&tenon_access::Secrets::from_environment(), model, written), None);
        }
    }
}

#[test]
fn a_retirement_is_announced_ninety_days_ahead() {
    let retiring = rows().filter(|(vendor, ..)| *vendor == "openai");
    let (model, day) = retiring.filter_map(|(_, model, row)| Some((model, row.retires()?))).last().unwrap();
    let warning = |days: i32| {
        provider("openai")
            .retirement(&tenon_access::Secrets::from_environment(), model, day + days.days())
            .map(|(message, _)| message)
    };
    assert_eq!(warning(-91), None);
    assert_eq!(warning(-90), Some(format!("the model `openai/{model}` will be retired on {day}")));
    assert_eq!(warning(0), Some(format!("the model `openai/{model}` was retired on {day}")));
}

//! Language tags, and loading ICU4X's data for one.

use icu::calendar::week::WeekInformation;
use icu::locale::preferences::LocalePreferences;
use icu::locale::{Locale, LocaleCanonicalizer, LocaleDirectionality, LocaleExpander, LocaleFallbacker};
use icu_provider::prelude::*;
use serde::{Deserialize, Deserializer};
use serde_json::json;

use crate::{Result, supplement};

/// Parsing a tag takes quadratic time in the number of its variants.
const MAX_TAG_BYTES: usize = 255;

/// Whether `tag` is a well-formed language tag, such as `pt-BR`.
pub fn is_locale(tag: &str) -> bool {
    Tag::parse(tag).is_ok()
}

/// A language tag as an argument of a query.
pub struct Tag(pub Locale);

impl Tag {
    pub fn parse(tag: &str) -> Result<Self> {
        let locale = Some(tag).filter(|tag| tag.len() <= MAX_TAG_BYTES).and_then(|tag| tag.parse().ok());
        Ok(Self(
            locale.ok_or_else(|| format!("\"{tag:.100}\" is not a language tag; give one such as en-US"))?,
        ))
    }

    /// The preferences for any of ICU4X's services.
    pub fn preferences<'a, P: From<&'a Locale>>(&'a self) -> P {
        P::from(&self.0)
    }

    /// The data of the nearest locale that has any under `key`.
    pub fn load<M: DataMarker>(&self, provider: &impl DataProvider<M>, key: &str) -> Option<DataPayload<M>> {
        Some(self.respond(provider, key)?.payload)
    }

    /// Like [`Tag::load`], but also counts the steps from this locale to the one that has the data.
    pub fn load_with_distance<M: DataMarker>(
        &self,
        provider: &impl DataProvider<M>,
        key: &str,
    ) -> Option<(usize, DataPayload<M>)> {
        let DataResponse { payload, metadata } = self.respond(provider, key)?;
        let Some(found) = metadata.locale else { return Some((0, payload)) };
        let fallbacker = LocaleFallbacker::new().for_config(M::INFO.fallback_config);
        let (mut chain, mut distance) = (fallbacker.fallback_for(self.data_locale::<M>()), 1);
        while *chain.get() != found && !chain.get().is_unknown() {
            chain.step();
            distance += 1;
        }
        Some((distance, payload))
    }

    fn data_locale<M: DataMarker>(&self) -> DataLocale {
        M::make_locale(self.preferences::<LocalePreferences>())
    }

    fn respond<M: DataMarker>(&self, provider: &impl DataProvider<M>, key: &str) -> Option<DataResponse<M>> {
        let (locale, key) = (self.data_locale::<M>(), DataMarkerAttributes::try_from_str(key).ok()?);
        let id = DataIdentifierBorrowed::for_marker_attributes_and_locale(key, &locale);
        provider.load(DataRequest { id, ..Default::default() }).ok()
    }

    /// Loads data that every locale has or inherits.
    pub fn require<M: DataMarker>(
        &self,
        provider: &impl DataProvider<M>,
        key: &str,
    ) -> Result<DataPayload<M>> {
        Ok(self.load(provider, key).ok_or_else(|| format!("{} has no data for {key:.100}", self.0))?)
    }
}

impl<'de> Deserialize<'de> for Tag {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?)
            .map_err(|_| serde::de::Error::custom("bad language tag"))
    }
}

/// The canonical form of a tag, and whether there is data for its language.
pub fn canonical((tag,): (String,)) -> Result {
    let Tag(mut locale) = Tag::parse(&tag)?;
    LocaleCanonicalizer::new_extended().canonicalize(&mut locale);
    Ok(json!([locale.to_string(), supplement::covers(&locale.id)]))
}

pub fn info((tag,): (Tag,)) -> Result {
    let (mut maximal, mut minimal) = (tag.0.clone(), tag.0.clone());
    LocaleExpander::new_extended().maximize(&mut maximal.id);
    LocaleExpander::new_extended().minimize(&mut minimal.id);
    let week = WeekInformation::try_new(tag.preferences())?;
    Ok(json!({
        "maximal": maximal.to_string(),
        "minimal": minimal.to_string(),
        "isRightToLeft": LocaleDirectionality::new_extended().is_right_to_left(&tag.0.id),
        "firstDay": week.first_weekday as u8,
        "weekend": week.weekend().map(|day| day as u8).collect::<Vec<_>>(),
    }))
}

//! The studio's page, and how a browser gets its token. These routes are no part of the API.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::{HeaderName, StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use tenon::{Error, TokenDigest, Tokens};
use tenon_base::lock;
use tenon_studio::{CONTENT_SECURITY_POLICY, INDEX, Page};

use crate::AppState;
use crate::body::{Path, RawBody};
use crate::error::{ApiError, ApiResult};

const TICKET_LIFETIME: Duration = Duration::from_secs(600);
const PAGE_HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
    (header::REFERRER_POLICY, "no-referrer"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

/// The page, with the tickets that lead to it.
pub struct Studio {
    page: Page,
    /// The page's token, with the operator's rights. Browsers store it, so it expires with the process.
    token: String,
    digest: TokenDigest,
    tickets: Mutex<Vec<(TokenDigest, Instant)>>,
}

impl Studio {
    /// Fails if Tenon was built without the page.
    pub fn new() -> tenon::Result<Arc<Self>> {
        let (page, token) = (Page::built().map_err(Error::invalid)?, Tokens::new_secret());
        Ok(Arc::new(Self { page, digest: TokenDigest::of(&token), token, tickets: Mutex::default() }))
    }

    /// An address under `origin` that signs one browser in, once, within ten minutes.
    pub fn link(&self, origin: &str) -> String {
        let ticket = Tokens::new_secret();
        self.open_tickets().push((TokenDigest::of(&ticket), Instant::now()));
        // A fragment is never sent to a server.
        format!("{origin}/#ticket={ticket}")
    }

    pub(crate) fn has_token(&self, digest: &TokenDigest) -> bool {
        self.digest.matches(digest)
    }

    fn open_tickets(&self) -> MutexGuard<'_, Vec<(TokenDigest, Instant)>> {
        let mut tickets = lock(&self.tickets);
        tickets.retain(|(_, issued)| issued.elapsed() < TICKET_LIFETIME);
        tickets
    }

    fn redeem(&self, ticket: &[u8]) -> ApiResult<String> {
        let (given, mut tickets) = (TokenDigest::of(&String::from_utf8_lossy(ticket)), self.open_tickets());
        let refusal = "this link has been used or is too old; press Enter where `tenon studio` runs";
        let place = tickets.iter().position(|(ticket, _)| ticket.matches(&given));
        tickets
            .remove(place.ok_or_else(|| ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", refusal))?);
        Ok(self.token.clone())
    }

    fn file(&self, name: &str) -> ApiResult {
        let missing = || ApiError::not_found("the page has no such file; reload it");
        let (media_type, content) = self.page.file(name).ok_or_else(missing)?;
        let caching = if name == INDEX { "no-store" } else { "max-age=31536000, immutable" };
        let own = [(header::CONTENT_TYPE, media_type), (header::CACHE_CONTROL, caching)];
        Ok((PAGE_HEADERS, own, content).into_response())
    }
}

pub(crate) fn routes(studio: &Arc<Studio>) -> Router<AppState> {
    let [index, assets, session] = [(); 3].map(|()| studio.clone());
    Router::new()
        .route("/", get(async move || index.file(INDEX)))
        .route("/assets/{name}", get(async move |Path(name): Path<String>| assets.file(&name)))
        .route("/studio/session", post(async move |RawBody(ticket): RawBody| session.redeem(&ticket)))
}

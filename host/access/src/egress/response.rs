//! Turns a server's response into what a guest may see: limited in size, decompressed and masked.

use std::io::Read;

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use reqwest::header::{
    CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_RANGE, CONTENT_TYPE, HeaderMap, TRANSFER_ENCODING,
};
use reqwest::{Response, StatusCode};
use tenon_base::{Fault, FaultKind};
use url::Url;

use super::failure;
use crate::HttpResponse;
use crate::mask::Masker;
use crate::request::destination;

/// Each encoding costs up to the size limit in work, and no honest server applies more than two.
const MAX_CODINGS: usize = 2;

/// Reads a response to its end. `url` is the address without credentials.
pub(super) async fn read(
    mut response: Response,
    url: &Url,
    masker: &Masker,
    limit: usize,
) -> Result<HttpResponse, Fault> {
    let mut headers = std::mem::take(response.headers_mut());
    if masker.has_credentials() && is_byte_range(response.status(), &headers) {
        let problem = "part of a response, which is withheld because a credential cannot be masked in pieces";
        return Err(bad_response(FaultKind::Denied, url, problem));
    }

    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| failure::no_response(url, error))? {
        check_size(body.len() + chunk.len(), limit, url)?;
        body.extend_from_slice(&chunk);
    }
    // If there is no body, as after HEAD, the headers describe an unsent body and stay as they are.
    if !body.is_empty() {
        body = masker.bytes(decompress(body, &headers, limit, url)?);
        check_size(body.len(), limit, url)?;
        headers.remove(CONTENT_ENCODING);
        if let Some(length) = headers.get_mut(CONTENT_LENGTH) {
            *length = body.len().into();
        }
    }
    Ok(HttpResponse { body, ..head(response.status(), headers, url, masker) })
}

/// A response without its body.
pub(super) fn head(status: StatusCode, mut headers: HeaderMap, url: &Url, masker: &Masker) -> HttpResponse {
    headers.remove(TRANSFER_ENCODING);
    let headers =
        headers.iter().map(|(name, value)| (masker.text(name.as_str()), masker.text(value.as_bytes())));
    HttpResponse {
        status: status.as_u16(),
        url: masker.text(url.as_str()),
        headers: headers.collect(),
        follows_delivery: false,
        body: Vec::new(),
    }
}

/// Detects a byte range, which a guest may get without a `Range` header. A 206 for a page of whole records is
/// harmless, and does not count.
fn is_byte_range(status: StatusCode, headers: &HeaderMap) -> bool {
    let begins = |name, prefix: &[u8]| {
        headers.get(name).is_some_and(|value| value.as_bytes().to_ascii_lowercase().starts_with(prefix))
    };
    status == StatusCode::PARTIAL_CONTENT
        && (begins(CONTENT_RANGE, b"bytes") || begins(CONTENT_TYPE, b"multipart/byteranges"))
}

/// Undoes every encoding or fails, since the masker cannot find a credential in encoded bytes.
fn decompress(mut body: Vec<u8>, headers: &HeaderMap, limit: usize, url: &Url) -> Result<Vec<u8>, Fault> {
    let codings: Vec<_> = codings(headers).collect();
    if codings.len() > MAX_CODINGS {
        return Err(bad_response(FaultKind::Network, url, "a body that is compressed many times over"));
    }
    for coding in codings.iter().rev() {
        let decoder: Box<dyn Read + '_> = match coding.as_str() {
            "gzip" | "x-gzip" => Box::new(MultiGzDecoder::new(body.as_slice())),
            "deflate" => Box::new(ZlibDecoder::new(body.as_slice())),
            _ => {
                let problem = format!("a body in the encoding {coding:?}, which was not asked for");
                return Err(bad_response(FaultKind::Network, url, &problem));
            }
        };
        let mut decoded = Vec::new();
        decoder.take((limit as u64).saturating_add(1)).read_to_end(&mut decoded).map_err(|error| {
            bad_response(FaultKind::Network, url, &format!("a damaged {coding} body ({error})"))
        })?;
        check_size(decoded.len(), limit, url)?;
        body = decoded;
    }
    Ok(body)
}

pub(super) fn codings(headers: &HeaderMap) -> impl Iterator<Item = String> {
    [CONTENT_ENCODING, TRANSFER_ENCODING]
        .into_iter()
        .flat_map(|name| headers.get_all(name))
        .flat_map(|value| value.as_bytes().split(|&byte| byte == b','))
        .map(|coding| String::from_utf8_lossy(coding).trim().to_ascii_lowercase())
        .filter(|coding| !matches!(coding.as_str(), "" | "identity" | "chunked"))
}

pub(super) fn check_size(size: usize, limit: usize, url: &Url) -> Result<(), Fault> {
    if size <= limit {
        return Ok(());
    }
    let problem = format!("a response larger than the limit of {limit} bytes");
    Err(bad_response(FaultKind::OutputLimit, url, &problem))
}

fn bad_response(kind: FaultKind, url: &Url, what: &str) -> Fault {
    Fault::new(kind, format!("{} sent {what}", destination(url)))
}

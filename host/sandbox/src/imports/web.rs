//! The `web` import: pure functions from the web's standards.

use encoding_rs::Encoding;
use sha2::{Digest, Sha256, Sha384, Sha512};
use url::{Url, quirks};
use wasmtime::Result;

use crate::bindings::web;
use crate::instance_state::InstanceState;

/// URLs are parsed in the host, where no deadline can interrupt the work.
pub(super) const MAX_URL_BYTES: usize = 2 << 20;

impl web::Host for InstanceState {
    fn parse_url(&mut self, input: String, base: Option<String>) -> Result<Option<web::Url>> {
        let url = match base {
            Some(base) => parse(&base, None).and_then(|base| parse(&input, Some(&base))),
            None => parse(&input, None),
        };
        Ok(url.as_ref().map(attributes))
    }

    fn normalize_url(&mut self, input: String) -> Result<Option<String>> {
        Ok(parse(&input, None).map(String::from))
    }

    fn set_url_part(&mut self, href: String, part: String, value: String) -> Result<Option<web::Url>> {
        let Some(mut url) = parse(&href, None).filter(|_| value.len() <= MAX_URL_BYTES) else {
            return Ok(None);
        };
        // As the standard says, a value that does not fit is ignored.
        let _ = match part.as_str() {
            "protocol" => quirks::set_protocol(&mut url, &value),
            "username" => quirks::set_username(&mut url, &value),
            "password" => quirks::set_password(&mut url, &value),
            "host" => quirks::set_host(&mut url, &value),
            "hostname" => quirks::set_hostname(&mut url, &value),
            "port" => quirks::set_port(&mut url, &value),
            _ => Ok(()),
        };
        match part.as_str() {
            "pathname" => quirks::set_pathname(&mut url, &value),
            "search" => quirks::set_search(&mut url, &value),
            "hash" => quirks::set_hash(&mut url, &value),
            _ => {}
        }
        Ok(Some(attributes(&url)))
    }

    fn decode_text(&mut self, bytes: Vec<u8>, label: String, fatal: bool) -> Result<Option<String>> {
        let decoded = Encoding::for_label(label.as_bytes())
            .map(|encoding| encoding.decode_without_bom_handling(&bytes));
        Ok(decoded.filter(|(_, is_malformed)| !(fatal && *is_malformed)).map(|(text, _)| text.into_owned()))
    }

    fn encode_text(&mut self, text: String) -> Result<Vec<u8>> {
        Ok(text.into_bytes())
    }

    fn digest(&mut self, algorithm: String, bytes: Vec<u8>) -> Result<Option<Vec<u8>>> {
        Ok(match algorithm.as_str() {
            "SHA-256" => Some(Sha256::digest(bytes).to_vec()),
            "SHA-384" => Some(Sha384::digest(bytes).to_vec()),
            "SHA-512" => Some(Sha512::digest(bytes).to_vec()),
            _ => None,
        })
    }

    fn fits_double(&mut self, number: String) -> Result<bool> {
        Ok(tenon_graph::fits_double(&number) || tenon_graph::is_padded_double(&number))
    }

    fn encoding_name(&mut self, label: String) -> Result<Option<String>> {
        let encoding = Encoding::for_label_no_replacement(label.as_bytes());
        Ok(encoding.map(|encoding| encoding.name().to_ascii_lowercase()))
    }

    fn url_pattern(&mut self, request: String) -> Result<Result<String, String>> {
        Ok(super::url_pattern::answer(&request))
    }
}

fn parse(input: &str, base: Option<&Url>) -> Option<Url> {
    (input.len() <= MAX_URL_BYTES).then(|| Url::options().base_url(base).parse(input).ok())?
}

fn attributes(url: &Url) -> web::Url {
    web::Url {
        href: quirks::href(url).to_owned(),
        origin: quirks::origin(url),
        protocol: quirks::protocol(url).to_owned(),
        username: quirks::username(url).to_owned(),
        password: quirks::password(url).to_owned(),
        host: quirks::host(url).to_owned(),
        hostname: quirks::hostname(url).to_owned(),
        port: quirks::port(url).to_owned(),
        pathname: quirks::pathname(url).to_owned(),
        search: quirks::search(url).to_owned(),
        hash: quirks::hash(url).to_owned(),
    }
}

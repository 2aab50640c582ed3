//! Signatures by a connection's key, which the `sign` list grants by the connection's name.

use tenon_base::{Fault, QualifiedName};

use crate::grant::remedy::{GrantAdvice, quoted};
use crate::needs::Setting;
use crate::{Grant, NeedItem};

impl Grant {
    /// Fails unless `sign` lists this connection.
    pub fn check_sign(&self, who: &QualifiedName, connection: &str) -> Result<(), Fault> {
        remedy(self, connection).map_or(Ok(()), |remedy| Err(remedy.denial(who, &action(connection))))
    }

    /// The names in `sign`.
    pub fn signing_connections(&self) -> &[String] {
        &self.sign
    }
}

pub(super) fn need(connection: String) -> NeedItem {
    let (id, action) = (format!("sign:{connection}"), action(&connection));
    let (wanted, setting) =
        (format!("to {action}"), Setting::Listed(vec!["sign"], connection.clone().into()));
    NeedItem::new(id, action, wanted, setting, move |grant| remedy(grant, &connection))
}

fn action(connection: &str) -> String {
    format!("sign any data with the key of the connection `{connection}`")
}

fn remedy(grant: &Grant, connection: &str) -> Option<GrantAdvice> {
    let is_granted = grant.sign.iter().any(|granted| granted == connection);
    (!is_granted)
        .then(|| GrantAdvice::new(format!("sign = [{}]", quoted(connection)), !grant.sign.is_empty()))
}

//! A signature, as an effect. It is recorded because keys change, and some algorithms are random.

use serde_json::json;
use tenon_access::{EffectFuture, FileContent, Reply};
use tenon_base::digest;
use tenon_journal::{EffectClass, EffectKind};

use super::GuestHost;

impl GuestHost {
    pub(super) fn sign(&self, connection: String, data: Vec<u8>) -> EffectFuture {
        let request = json!({ "connection": connection, "size": data.len(), "digest": digest(&data) });
        let begun = self.call.begin(EffectKind::Sign, EffectClass::Read, &request);
        let (run, who) = (self.call.visit().run.clone(), self.component.name.clone());
        let sign = move || {
            run.current_config()?.grant(&who).check_sign(&who, &connection)?;
            let content = match run.mocks().filter(|mocks| !mocks.is_real(&who)) {
                Some(_) => hex::decode(digest(&data)).expect("a digest is hex"),
                None => run.environment.egress_of(&who).connections()?.sign(&connection, &data)?,
            };
            Ok(Reply::Value(json!(FileContent { content })))
        };
        Box::pin(async move { begun?.local(async { Ok(sign()) }).await })
    }
}

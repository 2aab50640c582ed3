//! What a plugin's author does: signing and publishing. Neither needs a project.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Serialize;
use tenon_base::Result;
use tenon_package::{
    Artifact, Bundle, Digest, FetchedPlugin, KeyPair, OciReference, PackageSource, SignaturePolicy,
    SignedPayload, signature_file,
};

use super::report::Examined;

/// A minisign secret key.
pub struct SigningKey {
    pair: KeyPair,
    /// The file that holds the key.
    pub file: PathBuf,
}

/// What [`publish_plugin`] pushed.
#[derive(Clone, Debug, Serialize)]
pub struct Published {
    /// The OCI reference, with its tag.
    pub reference: String,
    /// The component's digest.
    pub digest: Digest,
    /// The digest by which the registry knows the artifact.
    pub manifest_digest: Digest,
    /// Whether a signature was pushed too.
    pub signed: bool,
}

impl SigningKey {
    /// Makes a key in `file`, or in the user's configuration folder. A password encrypts it.
    pub fn create(file: Option<&Path>, password: Option<String>) -> Result<Self> {
        let file = chosen(file)?;
        Ok(Self { pair: KeyPair::create(&file, password)?, file })
    }

    /// Reads the key in `file`, or the one in the user's configuration folder.
    pub fn open(file: Option<&Path>, password: Option<String>) -> Result<Self> {
        let file = chosen(file)?;
        Ok(Self { pair: KeyPair::open(&file, password)?, file })
    }

    /// The public key, as `[signers]` takes it.
    pub fn public(&self) -> String {
        self.pair.public()
    }

    /// Signs the digest and the needs of a component, or a bundle. Returns the signature's file, and the text
    /// that was signed.
    pub async fn sign(&self, component: &Path) -> Result<(PathBuf, String)> {
        let sign = |claim: SignedPayload| {
            let file = signature_file(component);
            tenon_package::replace(&file, self.pair.sign(claim)?.as_bytes())?;
            Ok((file, claim.text()))
        };
        if Bundle::is_at(component) {
            return sign(SignedPayload {
                digest: &Bundle::read(component)?.digest(),
                needs: &Default::default(),
            });
        }
        sign(examine(component).await?.claim())
    }
}

/// Pushes a component, and `FILE.sig` if there is one, to an OCI registry.
pub async fn publish_plugin(component: &Path, reference: &str) -> Result<Published> {
    let (reference, examined) = (OciReference::parse(reference)?, examine(component).await?);
    let anyone = SignaturePolicy { signers: &BTreeMap::new(), is_required: false, signer: None };
    examined.signed(&PackageSource::File(component.to_owned()), anyone)?;
    let (manifest, fetched @ FetchedPlugin { digest, signature, .. }) =
        (&examined.manifest, &examined.fetched);
    let reference = reference.or_tag(&manifest.version).or_tag("latest");
    let artifact = Artifact {
        fetched,
        name: &manifest.name,
        version: &manifest.version,
        description: &manifest.description,
    };
    Ok(Published {
        manifest_digest: reference.push(&artifact).await?,
        reference: reference.to_string(),
        digest: digest.clone(),
        signed: signature.is_some(),
    })
}

async fn examine(component: &Path) -> Result<Examined> {
    let source = PackageSource::File(component.to_owned());
    Examined::new(source.fetch(Path::new("")).await?, &source, None).await
}

fn chosen(file: Option<&Path>) -> Result<PathBuf> {
    file.map_or_else(KeyPair::default_file, |file| Ok(file.to_owned()))
}

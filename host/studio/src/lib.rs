//! The studio's page, which the build bundles from `web/` if it finds Node.js.

type PageFiles = &'static [(&'static str, &'static [u8])];

static BUILT: Result<PageFiles, &str> = include!(concat!(env!("OUT_DIR"), "/page.rs"));

/// The file that loads the others, from `/assets/`. Their names change with their content.
pub const INDEX: &str = "index.html";

/// The page loads and calls only its own server, runs no inline script or style, and cannot turn
/// text into markup.
pub const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    font-src 'self'; img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; \
    frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

/// The files of the page.
#[derive(Clone, Copy)]
pub struct Page(PageFiles);

impl Page {
    /// Fails with the cause and the remedy if this build has no page.
    pub fn built() -> Result<Self, String> {
        BUILT.map(Self).map_err(|why| {
            format!("this Tenon was built without its studio, because {why}, and build Tenon again")
        })
    }

    /// A file's media type and content.
    pub fn file(self, name: &str) -> Option<(&'static str, &'static [u8])> {
        let (_, content) = self.0.iter().find(|(listed, _)| *listed == name)?;
        let media_type = match name.rsplit('.').next()? {
            "html" => "text/html; charset=utf-8",
            "js" => "text/javascript; charset=utf-8",
            "css" => "text/css; charset=utf-8",
            "svg" => "image/svg+xml",
            "woff2" => "font/woff2",
            _ => "text/plain; charset=utf-8",
        };
        Some((media_type, content))
    }
}

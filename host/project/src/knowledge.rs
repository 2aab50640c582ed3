//! Knowledge bases: their documents and their indexes.

use tenon_base::{Error, Result, refused};
use tenon_journal::EventKind;
use tenon_knowledge::{DocumentPreview, DocumentSummary, KnowledgeBase, RefreshProgress, Refreshed};
use tenon_link::{Kind, OpenKnowledgeBase};

use crate::project::Knowledge;

impl Knowledge<'_> {
    /// The names of the folders in `knowledge/`.
    pub fn list(self) -> Vec<String> {
        self.workspace.knowledge_bases_for(&self.workspace.config.recent(), self.workspace.caller())
    }

    /// Brings a knowledge base's index up to date. An empty name means the only one.
    pub async fn index(self, base: &str) -> Result<Refreshed> {
        Ok(self.refreshed_base(base).await?.1)
    }

    /// The largest document that a base indexes.
    pub const MAX_DOCUMENT_BYTES: usize = KnowledgeBase::MAX_DOCUMENT_BYTES;

    /// A base's files, with what its index has of each. Nothing is indexed.
    pub async fn documents(self, base: &str) -> Result<Vec<DocumentSummary>> {
        self.project.check_operator("list documents")?;
        let (_, open) = self.open(base)?;
        open.base().documents(open.embedder()).await
    }

    /// The first chunks of a document, or the reason why it has none.
    pub async fn preview(self, base: &str, document: &str) -> Result<DocumentPreview> {
        self.project.check_operator("read documents")?;
        self.open(base)?.1.base().preview(document).await
    }

    /// Writes a document into a base's folder. The next search or [`Self::index`] indexes it.
    pub async fn add_document(
        self,
        base: &str,
        document: &str,
        content: Vec<u8>,
        may_replace: bool,
    ) -> Result<()> {
        self.base_to_change(base, document)?.add_document(document, content, may_replace).await
    }

    /// Deletes a document from a base's folder.
    pub fn remove_document(self, base: &str, document: &str) -> Result<()> {
        self.base_to_change(base, document)?.remove_document(document)
    }

    /// A base's folder may be a link, which could lead to the project's own definitions, code or settings.
    fn base_to_change(self, base: &str, document: &str) -> Result<KnowledgeBase> {
        self.project.check_operator("change documents")?;
        let (name, open) = self.open(base)?;
        let (path, root) = (open.base().path_of(document)?, self.project.root());
        let is_in =
            |folder: &str| root.join(folder).canonicalize().is_ok_and(|folder| path.starts_with(folder));
        if (is_in("") && !path.starts_with(self.workspace.documents_of("")))
            || Kind::ALL.iter().any(|kind| is_in(kind.folder()))
        {
            return Err(refused!(Invalid,
                "knowledge/{name} is a link to other files of the project"; "change those in an editor of your own"
            ));
        }
        Ok(open.base().clone())
    }

    fn open(self, reference: &str) -> Result<(String, OpenKnowledgeBase)> {
        let config = self.workspace.config.current()?;
        let name = self
            .workspace
            .find_knowledge_base(&config, self.workspace.caller(), reference)
            .map_err(|(message, help)| refused!(Missing, "{message}"; "{help}"))?;
        let base = self.workspace.open_knowledge_base(&config, &name)?;
        Ok((name, base))
    }

    pub(crate) async fn refreshed_base(self, reference: &str) -> Result<(OpenKnowledgeBase, Refreshed)> {
        self.project.submissions().refresh().await?;
        let (name, base) = self.open(reference)?;
        self.workspace.make_own_folder()?;
        let report = |RefreshProgress { done, total, .. }| {
            let kind = || EventKind::Indexing { knowledge_base_id: name.as_str().into(), done, total };
            self.project.runner.emit("", "", kind);
        };
        let refreshed = base.refresh(&report).await.map_err(Error::of_provider_work)?;
        Ok((base, refreshed))
    }
}

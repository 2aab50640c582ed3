//! Reads a scope a page at a time, so that a long scope takes little memory.

use tenon_base::StoreError;

use crate::Store;

/// The entries of a scope, in order. A damaged value reads as empty, and entries may be deleted between pages.
pub struct KvPages<'a> {
    store: &'a dyn Store,
    scope: &'a str,
    prefix: String,
    size: usize,
    after: Option<String>,
    has_ended: bool,
}

impl<'s> dyn Store + 's {
    /// The entries whose keys begin with `prefix`, in pages of `size`.
    pub fn kv_pages<'a>(&'a self, scope: &'a str, prefix: &str, size: usize) -> KvPages<'a> {
        KvPages { store: self, scope, prefix: prefix.to_owned(), size, after: None, has_ended: false }
    }
}

impl KvPages<'_> {
    /// The next page, which is never empty.
    pub async fn next(&mut self) -> Result<Option<Vec<(String, Vec<u8>)>>, StoreError> {
        if self.has_ended {
            return Ok(None);
        }
        let Self { store, scope, prefix, size, after, .. } = &*self;
        let page = store.kv_entries_lossy(scope, prefix, after.as_deref(), *size).await?;
        self.has_ended = page.len() < self.size;
        self.after = page.last().map(|(key, _)| key.clone());
        Ok(self.after.is_some().then_some(page))
    }
}

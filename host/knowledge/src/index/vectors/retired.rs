//! Vectors that no document needs at present.
//!
//! A document may be missing only briefly, as during a deployment. So its vectors are moved to files that no
//! search reads, and are deleted after a month.

use std::collections::HashSet;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::Duration;

use super::Vectors;
use crate::ContentHash;
use crate::index::IndexError;

const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
const EXTENSION: &str = "retired";

impl Vectors {
    /// Moves every vector that is not `needed` to a file that searches do not read.
    pub fn retire_all_but(&self, needed: &HashSet<ContentHash>) -> io::Result<()> {
        let Some(dimensions) = self.dimensions else { return Ok(()) };
        let mut names = (0_u64..).map(|number| self.path.with_extension(format!("{number}.{EXTENSION}")));
        let retired = names.find(|path| !path.exists()).expect("some number is free");
        self.write_selection(&retired, dimensions, |key| !needed.contains(key))?;
        self.write_selection(&self.path, dimensions, |key| needed.contains(key))
    }

    /// Restores the retired vectors of `missing` texts, and removes those texts from the set.
    pub fn restore(&mut self, missing: &mut HashSet<ContentHash>) -> Result<(), IndexError> {
        // An operator deletes the main file to discard the model's vectors, including the retired ones.
        let is_discarded = !fs::exists(&self.path)?;
        for path in self.retired_files()? {
            let is_expired = fs::metadata(&path)?.modified()?.elapsed().is_ok_and(|age| age > KEPT_FOR);
            if !is_discarded && !missing.is_empty() {
                self.take_from(&Self::open_file(&self.index_dir, path.clone(), &self.embedder_id)?, missing)?;
            }
            if is_discarded || is_expired {
                fs::remove_file(&path)?;
            }
        }
        Ok(())
    }

    fn take_from(&mut self, retired: &Self, missing: &mut HashSet<ContentHash>) -> Result<(), IndexError> {
        let fits = |dimensions: &usize| self.dimensions.is_none_or(|own| own == *dimensions);
        let Some(dimensions) = retired.dimensions.filter(fits) else { return Ok(()) };
        let found = &retired.keys()? & &*missing;
        if found.is_empty() {
            return Ok(());
        }
        self.ensure_dimensions(dimensions)?;
        let mut writer = BufWriter::new(self.open_at_end()?);
        retired.any_record(|key, record| {
            if missing.remove(key) {
                writer.write_all(record)?;
            }
            Ok(false)
        })?;
        writer.into_inner().map_err(io::Error::from)?.sync_data()?;
        Ok(retired.write_selection(&retired.path, dimensions, |key| !found.contains(key))?)
    }

    fn retired_files(&self) -> io::Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.index_dir)? {
            let path = entry?.path();
            let is_retired = path.extension().is_some_and(|extension| extension == EXTENSION);
            if is_retired && path.file_prefix() == self.path.file_prefix() {
                files.push(path);
            }
        }
        Ok(files)
    }
}

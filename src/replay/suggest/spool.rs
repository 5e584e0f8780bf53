//! A sequence that is written once and read once, and that moves to an unlinked temporary file when it is large.

use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::SpooledTempFile;

use crate::error::{Error, ErrorCode, Result};

const MAX_MEMORY_BYTES: usize = 8 * 1024 * 1024;
const BUFFER_BYTES: usize = 256 * 1024;

pub struct Spool<Item> {
    /// JSON Lines.
    writer: BufWriter<SpooledTempFile>,
    item_type: PhantomData<Item>,
}

impl<Item> Default for Spool<Item> {
    fn default() -> Self {
        let writer = BufWriter::with_capacity(BUFFER_BYTES, SpooledTempFile::new(MAX_MEMORY_BYTES));
        Self { writer, item_type: PhantomData }
    }
}

impl<Item: Serialize + DeserializeOwned> Spool<Item> {
    pub fn append_item(&mut self, item: &Item) -> Result<()> {
        serde_json::to_writer(&mut self.writer, item).map_err(|error| create_spool_error(error.into()))?;
        self.writer.write_all(b"\n").map_err(create_spool_error)
    }

    pub fn into_items(self) -> Result<impl Iterator<Item = Result<Item>>> {
        let mut file = self.writer.into_inner().map_err(|error| create_spool_error(error.into_error()))?;
        file.rewind().map_err(create_spool_error)?;
        let parse_line = |line: io::Result<String>| Ok(serde_json::from_str(&line?)?);
        let lines = BufReader::with_capacity(BUFFER_BYTES, file).lines();
        Ok(lines.map(move |line| parse_line(line).map_err(create_spool_error)))
    }
}

fn create_spool_error(error: io::Error) -> Error {
    let directory = std::env::temp_dir();
    ErrorCode::Internal.into_error(format!("Cannot use a temporary file in {}: {error}.", directory.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn returns_items_in_order_after_moving_to_file() {
        let items: Vec<_> = (0..10).map(|index| format!("{index}\n{}", "x".repeat(MAX_MEMORY_BYTES / 8))).collect();
        let mut spool = Spool::default();
        items.iter().try_for_each(|item| spool.append_item(item)).unwrap();
        assert!(spool.writer.get_ref().is_rolled());
        assert!(spool.into_items().unwrap().map(Result::unwrap).eq(items));
    }
}

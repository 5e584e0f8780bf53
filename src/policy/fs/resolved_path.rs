//! A path together with the real paths that it resolves to.

use std::fmt;

use crate::policy::base::Excerpt;

#[derive(Clone, Debug, Default)]
pub struct ResolvedPath {
    pub written: String,
    /// Empty if resolution failed. It has two elements when `..` follows a symlink, because some programs normalize
    /// `..` before they pass the path to the kernel.
    pub real_paths: Vec<String>,
    /// Other hard links, then `real_paths`, then the normalized `written` path, folded by `Platform::fold_path` for deny
    /// and ask rules.
    pub aliases: Vec<String>,
    /// The union of `compute_bigram_bits` over `aliases`.
    pub bigram_bits: u128,
}

/// Sets one bit for each pair of adjacent bytes in `text`. A string has all the bits of its substrings, so most rules
/// are rejected without a string comparison.
pub fn compute_bigram_bits(text: &str) -> u128 {
    text.as_bytes().windows(2).fold(0, |bits, pair| bits | 1 << ((u32::from(pair[0]) * 31 + u32::from(pair[1])) % 128))
}

impl ResolvedPath {
    pub fn new(written: String, real_paths: Vec<String>, aliases: Vec<String>) -> Self {
        let bigram_bits = aliases.iter().fold(0, |bits, alias| bits | compute_bigram_bits(alias));
        Self { written, real_paths, aliases, bigram_bits }
    }

    pub fn is_resolved(&self) -> bool {
        !self.real_paths.is_empty()
    }
}

impl fmt::Display for ResolvedPath {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", Excerpt(&self.written))?;
        match self.real_paths.first() {
            Some(real) if !real.ends_with(self.written.trim_start_matches(['~', '.']).trim_end_matches('/')) => {
                write!(formatter, " (resolved to {})", Excerpt(real))
            }
            _ => Ok(()),
        }
    }
}

//! Short stand-ins for SQL, rows and files.

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::sql::{self, TokenKind};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digest(u64);

#[derive(Clone, Default)]
pub struct Digester(Sha256);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Digest {
        Digester::default().add(bytes).finish()
    }
}

impl Digester {
    pub fn add(&mut self, bytes: impl AsRef<[u8]>) -> &mut Digester {
        self.0.update((bytes.as_ref().len() as u64).to_le_bytes());
        self.0.update(bytes);
        self
    }

    pub fn add_digest(&mut self, digest: Digest) -> &mut Digester {
        self.0.update(digest.0.to_le_bytes());
        self
    }

    /// Without its comments and white space, but where a space parts what would be one operator or number.
    pub fn add_sql(&mut self, text: &str) -> &mut Digester {
        let may_join = |token: &sql::Token| match token.kind {
            TokenKind::Symbol => !token.is_any(&["(", ")", "[", "]", "{", "}", ",", ";"]),
            _ => false,
        };
        let mut plain = String::with_capacity(text.len());
        let mut last: Option<sql::Token> = None;
        for token in sql::tokens(text) {
            let is_joined = last.is_some_and(|last| {
                let is_number = last.is(".") || token.is(".");
                last.range.end == token.range.start
                    && (is_number || (may_join(&last) && may_join(&token)))
            });
            plain.extend([if is_joined { "" } else { "\0" }, token.text]);
            last = Some(token);
        }
        self.add(plain)
    }

    pub fn finish(&self) -> Digest {
        let whole = self.0.clone().finalize();
        Digest(u64::from_le_bytes(std::array::from_fn(|at| whole[at])))
    }
}

/// For a file's bytes.
impl std::io::Write for Digester {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

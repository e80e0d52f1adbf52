//! Building aside: copies of a target's files are written while others read the originals, and then
//! take their place. This module knows files, and opens no database.

mod exports;
mod files;
mod journal;
mod reads;
mod stage;
mod store;

pub use exports::{Exports, Sharing};
pub use files::{has_readers, log_of};
pub use stage::{Changes, Stage, Unpublished};
pub use store::{DatabaseFile, Origin, Publication, ReplacedExport, Store, has_writer};

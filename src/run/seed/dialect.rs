//! How a seed's config says that its file is spelled.

use std::borrow::Cow;
use std::io::Write;
use std::path::Path;

use tempfile::NamedTempFile;

use crate::bail;
use crate::diagnostic::{Diagnostic, Result};
use crate::manifest::{ConfigKey, Node};

/// Stands in for a delimiter of several bytes, since the scan's reader takes one of a single byte.
const STAND_IN: u8 = 0x1f;

#[derive(Clone, Copy)]
pub struct Dialect {
    pub delimiter: char,
    /// Under `fast: false` dbt reads the values itself, and takes `1,000`, `5%` and `$5` for numbers.
    pub is_lenient: bool,
}

impl Dialect {
    pub fn of(seed: &Node) -> Result<Dialect> {
        let Ok(delimiter) = seed.config.text(ConfigKey::Delimiter).unwrap_or(",").parse() else {
            return Err(seed
                .config
                .error(ConfigKey::Delimiter, "`delimiter` must be one character"));
        };
        Ok(Dialect { delimiter, is_lenient: seed.config.flag(ConfigKey::Fast) == Some(false) })
    }

    /// The delimiter of the file that is scanned.
    pub fn byte(self) -> u8 {
        u8::try_from(self.delimiter).ok().filter(u8::is_ascii).unwrap_or(STAND_IN)
    }

    /// A copy of the file with `byte` for the delimiter, unless they are the same.
    pub fn narrowed(self, path: &Path, shown: &str) -> Result<Option<NamedTempFile>> {
        if self.delimiter.is_ascii() {
            return Ok(None);
        }
        let failed = |error| Diagnostic::io("read", path, &error);
        let text = std::fs::read_to_string(path).map_err(failed)?;
        if let Some(at) = text.lines().position(|line| line.contains(char::from(STAND_IN))) {
            bail!("{shown}:{}: this line has the control character U+001F", at + 1);
        }
        let narrow = text.replace(self.delimiter, &char::from(STAND_IN).to_string());
        let mut copy = NamedTempFile::new().map_err(failed)?;
        copy.write_all(narrow.as_bytes()).map_err(failed)?;
        Ok(Some(copy))
    }

    /// A value of that copy as it was written: a quoted one may hold the delimiter.
    pub fn restored(self, cell: &str) -> Cow<'_, str> {
        if self.delimiter.is_ascii() {
            return cell.into();
        }
        cell.replace(char::from(STAND_IN), &self.delimiter.to_string()).into()
    }
}

/// `-1000.5` for `-$1,000.5`. None for a value that is no number, however it is read.
pub fn plain_number(value: &str) -> Option<String> {
    const CURRENCIES: &str = "؋$ƒ៛¥₡₱£€¢﷼₪₩₭₮₦฿₤₫";
    let value = value.trim().trim_matches('%');
    let (sign, unsigned) = value.strip_prefix('-').map_or(("", value), |rest| ("-", rest));
    let digits = unsigned.trim_matches(|c| CURRENCIES.contains(c)).replace([',', '_'], "");
    let number = format!("{sign}{}", digits.trim());
    number.parse::<f64>().is_ok().then_some(number)
}

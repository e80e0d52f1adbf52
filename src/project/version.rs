//! dbt's version ranges: `>=1.0.0`, `<2.0.0`, or an exact `1.2.3`, all of which must hold.

use std::cmp::Ordering;

use semver::Version;

use crate::DBT_VERSION;
use crate::diagnostic::{Diagnostic, Result};

#[derive(Clone, Debug, Default)]
pub struct Requirement(Vec<(&'static [Ordering], Version)>);

impl Requirement {
    /// Each text may hold several bounds, separated by commas.
    pub fn parse(ranges: &[String]) -> Result<Self> {
        use Ordering::{Equal, Greater, Less};
        const OPERATORS: [(&str, &[Ordering]); 6] = [
            (">=", &[Greater, Equal]),
            ("<=", &[Less, Equal]),
            (">", &[Greater]),
            ("<", &[Less]),
            ("=", &[Equal]),
            ("", &[Equal]),
        ];
        let bound = |text: &str| {
            let text = text.trim();
            let found = OPERATORS.iter().find_map(|(sign, orders)| {
                Some((*orders, parse_version(text.strip_prefix(sign)?)?))
            });
            found.ok_or_else(|| {
                Diagnostic::error(format!("`{text}` is not a version range"))
                    .hint("write one like \">=1.2.0\"")
            })
        };
        ranges.iter().flat_map(|range| range.split(',')).map(bound).collect::<Result<_>>().map(Self)
    }

    pub fn allows(&self, version: &Version) -> bool {
        self.0.iter().all(|(orders, bound)| orders.contains(&version.cmp_precedence(bound)))
    }

    /// Whether it rules out our release of dbt, and takes one of the series before it.
    pub fn allows_only_older_dbt(&self) -> bool {
        const LAST_PATCH_OF_1_11: u64 = 17;
        !self.allows_text(DBT_VERSION)
            && (0..=LAST_PATCH_OF_1_11).any(|patch| self.allows(&Version::new(1, 11, patch)))
    }

    /// Whether pintail can stand in for a dbt that it allows.
    pub fn allows_our_dbt(&self) -> bool {
        self.allows_text(DBT_VERSION) || self.allows_only_older_dbt()
    }

    fn allows_text(&self, version: &str) -> bool {
        parse_version(version).is_some_and(|version| self.allows(&version))
    }
}

/// Takes Python's `1.0.0rc1` as well as `1.0.0-rc1`.
pub fn parse_version(text: &str) -> Option<Version> {
    let text = text.trim();
    Version::parse(text).ok().or_else(|| {
        let (release, prerelease) = text.split_at(text.find(|c: char| c.is_ascii_alphabetic())?);
        Version::parse(&format!("{release}-{prerelease}")).ok()
    })
}

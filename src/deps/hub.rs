//! The package hub: its listings, and the choice of a release from them.

use std::collections::BTreeMap;
use std::io::{BufReader, Read};
use std::sync::{Arc, Mutex, OnceLock};

use semver::{Prerelease, Version};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::credentials;
use super::http::{Failure, Http, setting};
use super::spec::PackageSpec;
use crate::diagnostic::{Diagnostic, Result};
use crate::invocation::Invocation;
use crate::project::text_list;
use crate::project::version::{Requirement, parse_version};
use crate::{DBT_VERSION, HashMap, Json, lock};

const PUBLIC_HUB: &str = "https://hub.getdbt.com";
const MAX_LISTING_BYTES: u64 = 256 << 20;
const VERSIONS_IN_A_HINT: usize = 8;

#[derive(Deserialize)]
struct Listing {
    versions: BTreeMap<String, Release>,
    redirectnamespace: Option<String>,
    redirectname: Option<String>,
}

#[derive(Clone, Deserialize)]
pub struct Release {
    /// The name of the project in it.
    pub name: String,
    /// Old releases may not list them.
    pub packages: Option<Vec<Json>>,
    pub downloads: Downloads,
    #[serde(default)]
    require_dbt_version: Json,
}

#[derive(Clone, Deserialize)]
pub struct Downloads {
    pub tarball: String,
}

pub struct Choice {
    pub version: String,
    pub release: Release,
    pub newer_version: Option<String>,
    pub renamed_to: Option<String>,
}

pub struct Hub {
    url: String,
    version_check: bool,
    index: OnceLock<Result<Vec<String>>>,
    listings: Mutex<HashMap<String, Arc<Listing>>>,
}

impl Hub {
    pub fn new(invocation: &Invocation) -> Hub {
        let url = setting(&["DBT_ENGINE_PACKAGE_HUB_URL", "DBT_PACKAGE_HUB_URL"]);
        let url = url.as_deref().unwrap_or(PUBLIC_HUB).trim_end_matches('/').to_owned();
        credentials::register(&url, &invocation.secrets);
        let version_check = invocation.options.version_check;
        Hub { url, version_check, index: OnceLock::new(), listings: Mutex::default() }
    }

    /// The newest release that all `specs` allow. `first` is the one nearest to the project.
    pub fn choose(
        &self,
        first: &PackageSpec,
        specs: &[PackageSpec],
        http: &Http,
    ) -> Result<Choice> {
        let name = &first.location;
        let listing = self.listing(name, http)?;
        let wanted = Wanted::new(first, specs)?;
        let mut releases: Vec<_> = (listing.versions.iter())
            .filter_map(|(text, release)| Some((parse_version(text)?, text, release)))
            .filter(|(version, ..)| wanted.prereleases || version.pre.is_empty())
            .collect();
        releases.sort_by(|a, b| b.0.cmp(&a.0));
        let (usable, unusable): (Vec<_>, Vec<_>) = releases
            .into_iter()
            .partition(|(.., release)| !self.version_check || release.runs_here());
        let newest = usable.iter().map(|(_, text, _)| text.as_str());

        if let Some((_, version, release)) =
            usable.iter().find(|(version, ..)| wanted.allows(version))
        {
            return Ok(Choice {
                version: version.to_string(),
                release: (*release).clone(),
                newer_version: newest.take(1).find(|newest| newest != version).map(String::from),
                renamed_to: listing.new_name(name),
            });
        }
        let error =
            Diagnostic::error(format!("no version of {name} fits:{}", PackageSpec::demands(specs)));
        Err(error.hint(match unusable.iter().find(|(version, ..)| wanted.allows(version)) {
            Some((_, version, release)) => format!(
                "{version} requires dbt {}, and pintail is dbt {DBT_VERSION}; --no-version-check installs it regardless",
                text_list(&release.require_dbt_version).join(", ")
            ),
            None if usable.is_empty() => format!("the hub has no stable release of it for dbt {DBT_VERSION}"),
            None => format!("the newest are {}", newest.take(VERSIONS_IN_A_HINT).collect::<Vec<_>>().join(", ")),
        }))
    }

    fn listing(&self, name: &str, http: &Http) -> Result<Arc<Listing>> {
        if let Some(listing) = lock(&self.listings).get(name) {
            return Ok(listing.clone());
        }
        let index =
            self.index.get_or_init(|| self.get("index", http)).as_ref().map_err(Clone::clone)?;
        if !index.iter().any(|known| known == name) {
            return Err(
                Diagnostic::error(format!("the hub has no package `{name}`")).suggest(name, index)
            );
        }
        let listing = Arc::new(self.get::<Listing>(name, http)?);
        lock(&self.listings).insert(name.to_owned(), listing.clone());
        Ok(listing)
    }

    fn get<T: DeserializeOwned>(&self, name: &str, http: &Http) -> Result<T> {
        http.get(&format!("{}/api/v1/{name}.json", self.url), |body| {
            serde_json::from_reader(BufReader::new(body.take(MAX_LISTING_BYTES)))
                .map_err(|error| Failure::Passing(format!("the answer is not a hub's: {error}")))
        })
    }
}

impl Listing {
    fn new_name(&self, old: &str) -> Option<String> {
        let (owner, name) = old.split_once('/')?;
        let owner =
            self.redirectnamespace.as_deref().filter(|new| !new.is_empty()).unwrap_or(owner);
        let name = self.redirectname.as_deref().filter(|new| !new.is_empty()).unwrap_or(name);
        Some(format!("{owner}/{name}")).filter(|new| new != old)
    }
}

impl Release {
    /// A requirement that cannot be read rules out that release, and not the whole package.
    fn runs_here(&self) -> bool {
        let mut ranges = text_list(&self.require_dbt_version);
        ranges.retain(|range| !range.is_empty());
        Requirement::parse(&ranges).is_ok_and(|required| required.allows_our_dbt())
    }
}

/// The ranges of several specs, merged.
struct Wanted {
    requirement: Requirement,
    prereleases: bool,
    /// The versions that stand after a `<`.
    ceilings: Vec<Version>,
}

impl Wanted {
    fn new(first: &PackageSpec, specs: &[PackageSpec]) -> Result<Wanted> {
        let ranges: Vec<String> = specs.iter().flat_map(|spec| spec.ranges.clone()).collect();
        let bounds = || ranges.iter().flat_map(|range| range.split(',')).map(str::trim);
        let names_prerelease = bounds()
            .filter_map(|bound| parse_version(bound.trim_start_matches(['<', '>', '='])))
            .any(|version| !version.pre.is_empty());
        Ok(Wanted {
            requirement: Requirement::parse(&ranges)?,
            prereleases: names_prerelease || first.flag("install_prerelease") == Some(true),
            ceilings: bounds()
                .filter_map(|bound| parse_version(bound.strip_prefix('<')?))
                .collect(),
        })
    }

    /// `<2.0.0` keeps out `2.0.0-rc1` too, though that sorts below it.
    fn allows(&self, version: &Version) -> bool {
        let stable = Version { pre: Prerelease::EMPTY, ..version.clone() };
        self.requirement.allows(version) && !self.ceilings.contains(&stable)
    }
}

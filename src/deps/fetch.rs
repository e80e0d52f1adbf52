//! Turns the specs for one package into one exact package, from wherever it lives.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rayon::prelude::*;

use super::http::Http;
use super::hub::Hub;
use super::spec::{Kind, PackageSpec};
use super::{archive, credentials, git};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::project::{self, BaseContext, PROJECT_FILE, Package};
use crate::{Json, STACK_BYTES, bail};

/// Downloads wait on the network, so their number is not that of the cores.
const PARALLEL_DOWNLOADS: usize = 8;

pub struct Pinned {
    /// The name of its folder once installed.
    pub name: String,
    /// The spec nearest to the project, with the revision that all agree on.
    pub spec: PackageSpec,
    /// A version on the hub, or a commit.
    pub pin: Option<String>,
    pub contents: Contents,
    pub newer_version: Option<String>,
    renamed_to: Option<String>,
    wants_pinning: bool,
}

pub enum Contents {
    /// The user's own folder.
    Local(PathBuf),
    Staged(PathBuf),
    /// The hub tells a release's dependencies, so only the final choice is downloaded.
    Listed {
        tarball: String,
        dependencies: Vec<Json>,
    },
}

/// Equal for two specs that mean one package.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Identity(Kind, PathBuf);

impl Pinned {
    fn new(name: String, spec: &PackageSpec, pin: Option<String>, contents: Contents) -> Pinned {
        let spec = spec.clone();
        Pinned {
            name,
            spec,
            pin,
            contents,
            newer_version: None,
            renamed_to: None,
            wants_pinning: false,
        }
    }

    pub fn warning(&self) -> Option<Diagnostic> {
        let location = &self.spec.location;
        let warning = if let Some(new_name) = &self.renamed_to {
            let message = format!("{location} is now {new_name}, and new releases go by that name");
            Diagnostic::warning("PackageRedirectDeprecation", message)
        } else if self.wants_pinning {
            Diagnostic::warning(
                "DepsUnpinned",
                format!("{location} follows a branch, which may change at any time"),
            )
            .hint("set `revision` to a tag or a commit, or set `warn-unpinned: false`")
        } else {
            return None;
        };
        Some(self.spec.blame(warning))
    }
}

impl fmt::Display for Pinned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.pin, self.spec.kind) {
            (Some(commit), kind) if kind.is_git() => write!(f, "{} at {commit:.7}", self.spec),
            (Some(version), _) => write!(f, "{} {version}", self.spec),
            (None, _) => self.spec.fmt(f),
        }
    }
}

pub struct Fetcher<'f> {
    project: &'f Path,
    staging: &'f Path,
    base_context: &'f Arc<BaseContext>,
    http: Http,
    hub: Hub,
    pool: rayon::ThreadPool,
}

impl<'f> Fetcher<'f> {
    pub fn new(
        project: &'f Path,
        staging: &'f Path,
        base_context: &'f Arc<BaseContext>,
    ) -> Result<Self> {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(PARALLEL_DOWNLOADS)
            .stack_size(STACK_BYTES)
            .build();
        let pool =
            pool.map_err(|error| Diagnostic::error(format!("cannot start downloads: {error}")))?;
        let http = Http::new(&base_context.invocation)?;
        let hub = Hub::new(&base_context.invocation);
        Ok(Fetcher { project, staging, base_context, http, hub, pool })
    }

    pub fn identity(&self, spec: &PackageSpec) -> Identity {
        let location = match spec.kind {
            Kind::Hub | Kind::Tarball => PathBuf::from(&spec.location),
            Kind::Local => {
                self.local_folder(spec).unwrap_or_else(|_| PathBuf::from(&spec.location))
            }
            Kind::Git | Kind::Private => {
                let (address, _) = credentials::split_login(&spec.location);
                let repository = address.trim_end_matches('/').trim_end_matches(".git");
                Path::new(repository).join(spec.text("subdirectory").unwrap_or_default())
            }
        };
        Identity(if spec.kind.is_git() { Kind::Git } else { spec.kind }, location)
    }

    /// One package for each group of specs, fetched in parallel.
    pub fn pin_all(&self, groups: &[&[PackageSpec]]) -> Result<Vec<Pinned>> {
        let pin = |specs: &&[PackageSpec]| {
            let first = specs.first()?;
            Some(self.pin(first, specs).map_err(|error| first.blame(error)))
        };
        // Gathered whole, so that the failure reported does not depend on timing.
        let results: Vec<_> = self.pool.install(|| groups.par_iter().filter_map(pin).collect());
        results.into_iter().collect()
    }

    /// Downloads the packages that are only listed so far.
    pub fn download(&self, packages: &mut [Pinned]) -> Result<()> {
        let download = |package: &mut Pinned| {
            if let Contents::Listed { tarball, .. } = &package.contents {
                package.contents = Contents::Staged(
                    self.unpack(tarball).map_err(|error| package.spec.blame(error))?,
                );
            }
            Ok(())
        };
        let results: Vec<_> = self.pool.install(|| packages.par_iter_mut().map(download).collect());
        results.into_iter().collect()
    }

    pub fn dependencies(&self, package: &Pinned) -> Result<Vec<PackageSpec>> {
        let required_by = format!("{} ({package})", package.name);
        let specs = match &package.contents {
            Contents::Listed { dependencies, .. } => {
                dependencies.iter().map(|entry| PackageSpec::listed(entry, &required_by)).collect()
            }
            Contents::Local(folder) | Contents::Staged(folder) => {
                project::declared_packages(folder, &mut Diagnostics::default()).and_then(
                    |entries| PackageSpec::read_all(&entries, &required_by, self.base_context),
                )
            }
        };
        let specs = specs.map_err(|mut error| {
            error.message = format!("in the packages that {required_by} lists: {}", error.message);
            error
        })?;
        Ok(specs.into_iter().map(PackageSpec::without_place).collect())
    }

    fn pin(&self, first: &PackageSpec, specs: &[PackageSpec]) -> Result<Pinned> {
        match first.kind {
            Kind::Hub => self.pin_release(first, specs),
            Kind::Git | Kind::Private => self.pin_commit(first, specs),
            Kind::Tarball => {
                let contents = Contents::Staged(self.unpack(&first.location)?);
                Ok(Pinned::new(first.text("name").unwrap_or_default(), first, None, contents))
            }
            Kind::Local => {
                let folder = self.local_folder(first)?;
                Ok(Pinned::new(
                    self.project_name(&folder, first)?,
                    first,
                    None,
                    Contents::Local(folder),
                ))
            }
        }
    }

    fn pin_release(&self, first: &PackageSpec, specs: &[PackageSpec]) -> Result<Pinned> {
        let choice = self.hub.choose(first, specs, &self.http)?;
        let release = choice.release;
        let dependencies = release.packages.unwrap_or_default();
        let contents = Contents::Listed { tarball: release.downloads.tarball, dependencies };
        let pinned = Pinned::new(release.name, first, Some(choice.version), contents);
        Ok(Pinned { newer_version: choice.newer_version, renamed_to: choice.renamed_to, ..pinned })
    }

    fn pin_commit(&self, first: &PackageSpec, specs: &[PackageSpec]) -> Result<Pinned> {
        let mut revisions = specs.iter().filter_map(|spec| spec.revision.as_deref());
        let agreed = revisions.next();
        if revisions.any(|other| Some(other) != agreed) {
            bail!("{first} is wanted at different revisions:{}", PackageSpec::demands(specs));
        }
        let revision = agreed.unwrap_or("HEAD");
        // git runs in the staging folder, where a relative path would mean something else.
        let nearby = self.project.join(&first.location);
        let url =
            if nearby.exists() { nearby.to_string_lossy() } else { first.location.as_str().into() };
        let checkout = git::check_out(
            &url,
            revision,
            first.text("subdirectory").as_deref(),
            &self.empty_folder()?,
        )?;

        let name = self.project_name(&checkout.folder, first)?;
        let mut pinned =
            Pinned::new(name, first, Some(checkout.commit), Contents::Staged(checkout.folder));
        pinned.spec.revision = agreed.map(String::from);
        pinned.wants_pinning = matches!(revision, "HEAD" | "main" | "master")
            && specs.iter().all(|spec| spec.flag("warn-unpinned") != Some(false));
        Ok(pinned)
    }

    fn unpack(&self, url: &str) -> Result<PathBuf> {
        self.http.get(url, |body| archive::unpack(body, &self.empty_folder()?))
    }

    /// As in dbt, the path starts at the root project, even where a package lists it.
    fn local_folder(&self, spec: &PackageSpec) -> Result<PathBuf> {
        super::canonical(&self.project.join(crate::paths::local_path(&spec.location)))
    }

    fn project_name(&self, folder: &Path, spec: &PackageSpec) -> Result<String> {
        if !folder.join(PROJECT_FILE).is_file() {
            bail!("{spec} has no {PROJECT_FILE}");
        }
        let shown_as =
            credentials::scrub_text(&format!("{spec}/"), &self.base_context.invocation.secrets);
        Ok(Package::open(folder, &shown_as, &mut Diagnostics::default())?.name.to_string())
    }

    /// It goes when the staging folder does.
    fn empty_folder(&self) -> Result<PathBuf> {
        let folder = tempfile::tempdir_in(self.staging).map(|folder| folder.keep().join("package"));
        // One level down, where it has ordinary permissions and not a temporary folder's.
        let folder = folder.and_then(|folder| std::fs::create_dir(&folder).map(|()| folder));
        folder.map_err(|error| Diagnostic::io("write in", self.staging, &error))
    }
}

//! `pintail deps`: finds the packages that a project asks for, and installs them. All is fetched
//! into a staging folder first, so that a failure changes nothing.

mod add;
mod archive;
mod credentials;
mod fetch;
mod git;
mod http;
mod hub;
mod lock;
mod netrc;
mod resolve;
mod spec;
mod staging;

use std::path::Path;
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::invocation::Invocation;
use crate::project::{self, BaseContext, Package, Usage};
use add::Addition;
use fetch::{Fetcher, Pinned};
use lock::LOCK_FILE;
use spec::{Kind, PackageSpec};
use staging::{PendingFile, Staging};

pub struct InstallOptions {
    /// Choose versions afresh, whatever the lock file says.
    pub upgrade: bool,
    /// Write the lock file, and install nothing.
    pub lock_only: bool,
    /// `name@version`, to add to the project's packages first.
    pub add_package: Option<String>,
    /// What `add_package` names: `hub`, `git` or `local`.
    pub source: String,
}

pub fn install(
    root: &Package,
    options: &InstallOptions,
    invocation: &Arc<Invocation>,
) -> Result<()> {
    stage_and_commit(root, options, invocation)
        .map_err(|error| credentials::scrub(error, &invocation.secrets))
}

fn stage_and_commit(
    root: &Package,
    options: &InstallOptions,
    invocation: &Arc<Invocation>,
) -> Result<()> {
    let folder = canonical(&root.root)?;
    let base_context = Arc::new(BaseContext::new(invocation, Usage::Credentials));
    let addition = Addition::plan(&folder, options)?;
    let declared = declared_specs(&folder, addition.as_ref(), &base_context)?;
    let hash = lock::hash(&declared)?;
    let locked =
        if options.upgrade { None } else { lock::read_if_current(&folder, &hash, &base_context)? };
    if options.lock_only && locked.is_some() && addition.is_none() {
        tell(invocation, &format!("{LOCK_FILE} is up to date"));
        return Ok(());
    }

    let settings = Arc::new(root.spec_context(invocation));
    let staging = match options.lock_only {
        true => Staging::without_installing()?,
        false => Staging::within(&folder, &project::install_path(root, &settings)?)?,
    };
    let fetcher = Fetcher::new(&folder, staging.path(), &base_context)?;
    let is_locked = locked.is_some();
    let mut packages = match locked {
        Some(locked) => resolve::as_locked(locked, declared, &fetcher)?,
        None => resolve::afresh(declared, &fetcher)?,
    };
    resolve::check_names(&packages, &settings.field(&root.spec, "name")?.unwrap_or_default())?;
    for warning in packages.iter().filter_map(Pinned::warning) {
        warn(invocation, warning)?;
    }

    let mut files = Vec::new();
    if let Some(addition) = &addition {
        files.push(PendingFile::new(&folder, &addition.file.name, &addition.file.text)?);
    }
    if !is_locked && (!packages.is_empty() || folder.join(LOCK_FILE).exists()) {
        files.push(PendingFile::new(
            &folder,
            LOCK_FILE,
            &lock::text(&packages, &hash, invocation)?,
        )?);
    }
    if !options.lock_only {
        fetcher.download(&mut packages)?;
        staging.install(&packages)?;
    }
    report(&packages, addition.as_ref(), options, invocation);
    for file in files {
        tell(invocation, &format!("Wrote {}", file.commit()?));
    }
    Ok(())
}

/// What the root project asks for, once `addition` is made.
fn declared_specs(
    folder: &Path,
    addition: Option<&Addition>,
    base_context: &Arc<BaseContext>,
) -> Result<Vec<PackageSpec>> {
    let mut notes = Diagnostics::default();
    let mut entries = project::declared_packages(folder, &mut notes)?;
    if let Some(addition) = addition {
        entries.retain(|entry| entry.place.file.name != addition.file.name);
        entries.extend_from_slice(&addition.entries);
    }
    let specs = PackageSpec::read_all(&entries, "this project", base_context)?;
    const HOSTED_LOGINS: &str = "DBT_ENV_PRIVATE_GIT_PROVIDER_INFO";
    if specs.iter().any(|spec| spec.kind == Kind::Private)
        && std::env::var_os(HOSTED_LOGINS).is_some()
    {
        notes.push(Diagnostic::info(format!(
            "{HOSTED_LOGINS} has no effect: `private` packages are fetched over SSH"
        )));
    }
    notes.0.into_iter().try_for_each(|note| warn(&base_context.invocation, note))?;
    Ok(specs)
}

fn report(
    packages: &[Pinned],
    addition: Option<&Addition>,
    options: &InstallOptions,
    invocation: &Invocation,
) {
    for replaced in addition.iter().flat_map(|addition| &addition.replaced) {
        tell(invocation, &format!("Replaced the entry for {replaced}"));
    }
    if packages.is_empty() {
        tell(invocation, "This project lists no packages");
    }
    let verb = if options.lock_only { "Locked" } else { "Installed" };
    for package in packages {
        let newer =
            package.newer_version.as_ref().map(|version| format!("; {version} is available"));
        tell(
            invocation,
            &format!("{verb} {} ({package}){}", package.name, newer.unwrap_or_default()),
        );
    }
}

fn tell(invocation: &Invocation, text: &str) {
    invocation.listener.info(&credentials::scrub_text(text, &invocation.secrets));
}

fn warn(invocation: &Invocation, warning: Diagnostic) -> Result<()> {
    invocation.warn(credentials::scrub(warning, &invocation.secrets))
}

fn canonical(path: &Path) -> Result<std::path::PathBuf> {
    path.canonicalize().map_err(|error| Diagnostic::io("find", path, &error))
}

fn link(target: &Path, at: &Path) -> Result<()> {
    std::os::unix::fs::symlink(target, at)
        .map_err(|error| Diagnostic::io("link to", target, &error))
}

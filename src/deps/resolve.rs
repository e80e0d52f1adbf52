//! Settles which packages a project gets: afresh from its specs, or from its lock file.

use std::path::{Component, Path};

use indexmap::{IndexMap, IndexSet};

use super::fetch::{Fetcher, Identity, Pinned};
use super::lock::{self, LOCK_FILE};
use super::spec::{Kind, PackageSpec};
use crate::diagnostic::{Diagnostic, Result};

/// Goes down the dependencies a level at a time. Like dbt, it only ever narrows a choice and never
/// backtracks, so both arrive at the same lock file.
pub fn afresh(declared: Vec<PackageSpec>, fetcher: &Fetcher) -> Result<Vec<Pinned>> {
    let mut specs = IndexMap::<Identity, Vec<PackageSpec>>::new();
    let mut chosen = IndexMap::<Identity, Pinned>::new();
    let mut level = declared;
    while !level.is_empty() {
        let mut unsettled = IndexSet::new();
        for spec in level.drain(..) {
            let identity = fetcher.identity(&spec);
            if chosen.get(&identity).is_none_or(|package| may_change(package, &spec)) {
                unsettled.insert(identity.clone());
            }
            specs.entry(identity).or_default().push(spec);
        }
        let groups: Vec<&[PackageSpec]> =
            unsettled.iter().map(|identity| specs[identity].as_slice()).collect();
        for (identity, package) in unsettled.iter().zip(fetcher.pin_all(&groups)?) {
            // Reading each version's dependencies once is what ends a cycle.
            if chosen.get(identity).is_none_or(|earlier| earlier.pin != package.pin) {
                level.extend(fetcher.dependencies(&package)?);
            }
            chosen.insert(identity.clone(), package);
        }
    }
    Ok(chosen.into_values().collect())
}

fn may_change(package: &Pinned, spec: &PackageSpec) -> bool {
    spec.kind == Kind::Hub || (spec.revision.is_some() && spec.revision != package.spec.revision)
}

/// Exactly the packages of the lock file. An entry whose credentials were masked waits until the
/// entry that it came from turns up, in the project or in another package.
pub fn as_locked(
    mut waiting: Vec<PackageSpec>,
    mut originals: Vec<PackageSpec>,
    fetcher: &Fetcher,
) -> Result<Vec<Pinned>> {
    let mut packages = Vec::new();
    while let Some(first) = waiting.first().cloned() {
        let ready: Vec<PackageSpec> =
            waiting.extract_if(.., |spec| lock::restore(spec, &originals)).collect();
        if ready.is_empty() {
            let error = Diagnostic::error(format!(
                "{LOCK_FILE} hides a part of {first}, and no entry supplies it"
            ));
            return Err(first.blame(error).hint("run `pintail deps --upgrade`"));
        }
        for package in fetcher.pin_all(&ready.chunks(1).collect::<Vec<_>>())? {
            if !waiting.is_empty() {
                originals.extend(fetcher.dependencies(&package)?);
            }
            packages.push(package);
        }
    }
    Ok(packages)
}

/// Each package's name becomes a folder, and a namespace beside the project's own.
pub fn check_names(packages: &[Pinned], project_name: &str) -> Result<()> {
    for (at, package) in packages.iter().enumerate() {
        let name = &package.name;
        let steps: Vec<_> = Path::new(name).components().collect();
        let error = if steps != [Component::Normal(name.as_ref())] {
            Diagnostic::error(format!(
                "{package} is named `{name}`, which cannot be the name of a folder"
            ))
        } else if name == project_name {
            Diagnostic::error(format!("{package} is named `{name}`, like the project itself"))
        } else if let Some(twin) = packages[..at].iter().find(|earlier| earlier.name == *name) {
            let origin =
                |package: &Pinned| format!("\n  {} asks for {package}", package.spec.required_by);
            let message =
                format!("two packages are both named `{name}`:{}{}", origin(twin), origin(package));
            return Err(Diagnostic::error(message).hint("have both ask for it from the same place"));
        } else {
            continue;
        };
        return Err(package.spec.blame(error));
    }
    Ok(())
}

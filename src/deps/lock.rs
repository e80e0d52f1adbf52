//! `package-lock.yml`, in the form that dbt reads and writes.

use std::path::Path;
use std::sync::Arc;

use serde_json::json;
use sha1::{Digest, Sha1};

use super::credentials::mask_logins;
use super::fetch::Pinned;
use super::spec::{Kind, PackageSpec};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::invocation::Invocation;
use crate::jinja::{self, Value};
use crate::project::{BaseContext, Files, plain_text};
use crate::secrets::{MASK, Secrets};
use crate::{Json, JsonMap};

pub const LOCK_FILE: &str = "package-lock.yml";
const HASH_KEY: &str = "sha1_hash";

/// dbt's fingerprint of a project's entries: each as Python's JSON, with its defaults filled in
/// and its unrendered self inside, and all in sorted order.
pub fn hash(declared: &[PackageSpec]) -> Result<String> {
    let line = |spec: &PackageSpec| {
        let mut entry = match spec.kind {
            Kind::Hub => json!({"install_prerelease": false}),
            Kind::Git => json!({"revision": null, "subdirectory": null, "warn-unpinned": null}),
            Kind::Private => {
                json!({"provider": null, "revision": null, "subdirectory": null, "warn-unpinned": null})
            }
            Kind::Tarball | Kind::Local => json!({}),
        };
        for (key, value) in spec.rendered.as_object().into_iter().flatten() {
            if key != "name" || !value.is_null() {
                entry[key] = value.clone();
            }
        }
        entry["unrendered"] = spec.written.clone();
        jinja::to_json_text(&Value::from_json(&entry), jinja::Keys::Sorted)
    };
    let mut lines = declared.iter().map(line).collect::<Result<Vec<_>>>()?;
    lines.sort();
    Ok(hex::encode(Sha1::digest(lines.join("\n"))))
}

/// The locked entries, unless there is no lock file or it was made for other specs.
pub fn read_if_current(
    project: &Path,
    hash: &str,
    base_context: &Arc<BaseContext>,
) -> Result<Option<Vec<PackageSpec>>> {
    let read =
        || match Files::on_disk().read_optional(project, LOCK_FILE, &mut Diagnostics::default())? {
            Some(file) if file.get(HASH_KEY).and_then(|found| found.as_str()) == Some(hash) => {
                PackageSpec::read_all(file.list("packages")?, LOCK_FILE, base_context).map(Some)
            }
            _ => Ok(None),
        };
    read().map_err(|error| match error.hint {
        Some(_) => error,
        None => error.hint(format!("`pintail deps --upgrade` writes {LOCK_FILE} afresh")),
    })
}

/// Gives a locked entry back what was masked in it, and says whether it is whole now.
pub fn restore(locked: &mut PackageSpec, originals: &[PackageSpec]) -> bool {
    let written = |spec: &PackageSpec| plain_text(&spec.written[spec.kind.key()]);
    let masked = written(locked);
    if !masked.contains(MASK) {
        return true;
    }
    let fits = |text: &str| {
        let mut parts = masked.split(MASK);
        let first = parts.next().unwrap_or_default();
        let last = parts.last().unwrap_or_default();
        text.starts_with(first) && text.ends_with(last)
    };
    let original =
        originals.iter().find(|original| original.kind == locked.kind && fits(&written(original)));
    original.inspect(|original| locked.location.clone_from(&original.location)).is_some()
}

pub fn text(packages: &[Pinned], hash: &str, invocation: &Invocation) -> Result<String> {
    let mut text = String::from(if packages.is_empty() { "packages: []\n" } else { "packages:\n" });
    for package in packages {
        let entry = entry(package, &invocation.secrets);
        if entry.values().any(|value| plain_text(value).contains(MASK)) {
            let message = format!(
                "{LOCK_FILE} hides the credentials of {}, so dbt cannot install it from there",
                package.spec
            );
            let warning = Diagnostic::warning("DepsScrubbedPackageName", message)
                .hint("read them with {{ env_var('DBT_ENV_SECRET_...') }}");
            super::warn(invocation, package.spec.blame(warning))?;
        }
        text += &list_item(&entry.into(), "  ");
    }
    Ok(text + &yaml(&json!({HASH_KEY: hash})))
}

fn entry(package: &Pinned, secrets: &Secrets) -> JsonMap {
    let spec = &package.spec;
    let mut entry = JsonMap::new();
    for key in [spec.kind.key(), "provider", "subdirectory"] {
        let Some(rendered) = spec.text(key) else { continue };
        // Jinja is kept where its result may differ by user or hold a secret.
        let keeps_jinja =
            matches!(key, "git" | "tarball") || secrets.mask_environment(&rendered) != rendered;
        let text = if keeps_jinja { plain_text(&spec.written[key]) } else { rendered };
        entry.insert(key.into(), mask_logins(&secrets.mask_environment(&text)).into());
    }
    entry.insert("name".into(), secrets.mask_environment(&package.name).into());
    if let Some(pin) = &package.pin {
        entry.insert(
            if spec.kind.is_git() { "revision" } else { "version" }.into(),
            pin.as_str().into(),
        );
    }
    entry
}

/// With its keys sorted, as dbt writes them.
pub fn yaml(json: &Json) -> String {
    jinja::to_yaml_text(&Value::from_json(json), jinja::Keys::Sorted)
}

/// One item of a YAML list whose dashes stand after `indent`.
pub fn list_item(entry: &Json, indent: &str) -> String {
    let line = |(at, line)| format!("{indent}{} {line}\n", if at == 0 { '-' } else { ' ' });
    yaml(entry).lines().enumerate().map(line).collect()
}

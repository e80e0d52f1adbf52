//! One entry of a list of packages: what is asked for, and by whom.

use std::fmt;
use std::sync::Arc;

use super::credentials;
use crate::diagnostic::{Diagnostic, Place, Result};
use crate::project::version::Requirement;
use crate::project::yaml::Yaml;
use crate::project::{BaseContext, plain_text, text_list};
use crate::{Json, bail};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Hub,
    Git,
    /// A git repository that is named by its provider and its path there.
    Private,
    Tarball,
    Local,
}

impl Kind {
    pub const ALL: [Kind; 5] = [Kind::Hub, Kind::Git, Kind::Private, Kind::Tarball, Kind::Local];

    /// The key that makes an entry one of this kind, and holds its location.
    pub fn key(self) -> &'static str {
        match self {
            Kind::Hub => "package",
            Kind::Git => "git",
            Kind::Private => "private",
            Kind::Tarball => "tarball",
            Kind::Local => "local",
        }
    }

    pub fn is_git(self) -> bool {
        matches!(self, Kind::Git | Kind::Private)
    }

    fn allowed_keys(self) -> &'static [&'static str] {
        match self {
            Kind::Hub => &["package", "version", "install_prerelease", "name"],
            Kind::Git => &["git", "revision", "subdirectory", "warn-unpinned", "name"],
            Kind::Private => {
                &["private", "provider", "revision", "subdirectory", "warn-unpinned", "name"]
            }
            Kind::Tarball => &["tarball", "name"],
            Kind::Local => &["local", "name"],
        }
    }

    fn of(entry: &Json) -> Result<Kind> {
        let kind = Kind::ALL.into_iter().find(|kind| entry.get(kind.key()).is_some());
        kind.ok_or_else(|| {
            Diagnostic::error(
                "a package needs one of the keys `package`, `git`, `private`, `tarball` and `local`",
            )
        })
    }
}

#[derive(Clone)]
pub struct PackageSpec {
    pub kind: Kind,
    /// A name on the hub, a URL or a path.
    pub location: String,
    /// For the hub: version ranges, all of which must hold.
    pub ranges: Vec<String>,
    /// For git.
    pub revision: Option<String>,
    /// The entry with its Jinja rendered, and as written. The lock file needs both.
    pub rendered: Json,
    pub written: Json,
    pub required_by: String,
    /// Known in the root project's files only.
    place: Option<Place>,
}

impl PackageSpec {
    pub fn read_all(
        entries: &[Yaml],
        required_by: &str,
        base_context: &Arc<BaseContext>,
    ) -> Result<Vec<PackageSpec>> {
        let read = |entry: &Yaml| {
            PackageSpec::read(entry, required_by, base_context)
                .map_err(|error| error.at(&entry.place))
        };
        entries.iter().map(read).collect()
    }

    /// A dependency as the hub lists it. Its text is not a template.
    pub fn listed(entry: &Json, required_by: &str) -> Result<PackageSpec> {
        PackageSpec::new(entry.clone(), entry.clone(), required_by)
    }

    fn read(
        entry: &Yaml,
        required_by: &str,
        base_context: &Arc<BaseContext>,
    ) -> Result<PackageSpec> {
        let written = entry.to_json();
        entry.allow_keys(Kind::of(&written)?.allowed_keys())?;
        let mut spec = PackageSpec::new(base_context.render(entry)?, written, required_by)?;
        credentials::register(&spec.location, &base_context.invocation.secrets);
        // To YAML, the tag 1.10 is the number 1.1.
        if let Some(revision) =
            entry.get("revision").filter(|revision| revision.to_json().is_number())
        {
            spec.revision = Some(revision.place.text().to_owned());
        }
        spec.place = Some(entry.place.clone());
        Ok(spec)
    }

    fn new(rendered: Json, written: Json, required_by: &str) -> Result<PackageSpec> {
        let kind = Kind::of(&rendered)?;
        for key in [kind.key(), "provider", "revision", "subdirectory", "name"] {
            if rendered[key].is_array() || rendered[key].is_object() {
                bail!("`{key}` must be text");
            }
        }
        for key in ["install_prerelease", "warn-unpinned"] {
            if !rendered[key].is_null() && !rendered[key].is_boolean() {
                bail!("`{key}` must be true or false");
            }
        }
        let Some(location) = text(&rendered, kind.key()) else {
            bail!("`{}` is empty", kind.key())
        };
        let location = match kind {
            Kind::Private => ssh_address(&location, text(&rendered, "provider").as_deref())?,
            _ => location,
        };

        let spec = PackageSpec {
            kind,
            location,
            ranges: text_list(&rendered["version"]),
            revision: text(&rendered, "revision"),
            rendered,
            written,
            required_by: required_by.into(),
            place: None,
        };
        match kind {
            Kind::Hub => spec.check_hub_entry()?,
            Kind::Tarball if spec.text("name").is_none() => {
                bail!("a tarball needs a `name` to be installed under")
            }
            _ => {}
        }
        Ok(spec)
    }

    fn check_hub_entry(&self) -> Result<()> {
        if !self.location.contains('/') {
            let error =
                Diagnostic::error(format!("`{}` lacks its owner on the hub", self.location));
            return Err(error.hint("write it like dbt-labs/dbt_utils"));
        }
        if self.ranges.is_empty() {
            let error = Diagnostic::error(format!("`{}` needs a `version`", self.location));
            return Err(
                error.hint("write one like 1.3.0, or a range like [\">=1.0.0\", \"<2.0.0\"]")
            );
        }
        Requirement::parse(&self.ranges).map(drop)
    }

    /// The rendered text under `key`, unless it is absent or empty.
    pub fn text(&self, key: &str) -> Option<String> {
        text(&self.rendered, key)
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.rendered[key].as_bool()
    }

    /// For the entry of a package, whose file is gone by the time a message is read.
    pub fn without_place(self) -> PackageSpec {
        PackageSpec { place: None, ..self }
    }

    /// Says where the entry that led to a failure or a warning stands.
    pub fn blame(&self, mut diagnostic: Diagnostic) -> Diagnostic {
        match &self.place {
            Some(place) => diagnostic.at(place),
            None => {
                diagnostic.message += &format!(" (needed by {})", self.required_by);
                diagnostic
            }
        }
    }

    /// A line for each spec that names a version, to show a conflict.
    pub fn demands(specs: &[PackageSpec]) -> String {
        let demand = |spec: &PackageSpec| {
            let wanted = spec.revision.clone().unwrap_or_else(|| spec.ranges.join(", "));
            (!wanted.is_empty()).then(|| format!("\n  {} asks for {wanted}", spec.required_by))
        };
        specs.iter().filter_map(demand).collect()
    }
}

impl fmt::Display for PackageSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.text("subdirectory") {
            Some(subdirectory) => write!(f, "{subdirectory} in {}", self.location),
            None => f.write_str(&self.location),
        }
    }
}

/// Where a `private` package is, for git to reach with the user's own SSH keys.
fn ssh_address(path: &str, provider: Option<&str>) -> Result<String> {
    let (address, form) = match provider.unwrap_or("github") {
        "github" => (format!("git@github.com:{path}.git"), "owner/repository"),
        "gitlab" => (format!("git@gitlab.com:{path}.git"), "group/repository"),
        "ado" | "azure_devops" => {
            (format!("git@ssh.dev.azure.com:v3/{path}"), "organization/project/repository")
        }
        other => bail!("`provider` is github, gitlab, ado or azure_devops, not `{other}`"),
    };
    if path.split('/').count() < form.split('/').count() || path.contains(':') {
        let error = Diagnostic::error(format!("`private` must have the form {form}"));
        return Err(error.hint("for a whole address, use `git:`"));
    }
    Ok(address)
}

fn text(entry: &Json, key: &str) -> Option<String> {
    entry.get(key).filter(|value| !value.is_null()).map(plain_text).filter(|text| !text.is_empty())
}

//! Properties files: which entry describes which node.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::broken::{Losses, Lost};

use crate::context::Globals;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};

use crate::manifest::{Kind, Node, Ref};
use crate::project::yaml::Yaml;
use crate::project::{
    BaseContext, FoundFile, PackageId, PropertiesFile, Role, Usage, plain_text, text_list,
};
use crate::{HashMap, Json, jinja};

const SECTIONS: [&str; 14] = [
    "models",
    "seeds",
    "snapshots",
    "analyses",
    "data_tests",
    "sources",
    "macros",
    "exposures",
    "groups",
    "unit_tests",
    "metrics",
    "semantic_models",
    "saved_queries",
    "functions",
];
/// The sections whose entries describe nodes that other files define.
pub const PATCHING: [(&str, Kind); 5] = [
    ("models", Kind::Model),
    ("seeds", Kind::Seed),
    ("snapshots", Kind::Snapshot),
    ("analyses", Kind::Analysis),
    ("data_tests", Kind::Test),
];

pub fn kind_of(role: Role) -> Option<Kind> {
    match role {
        Role::Model => Some(Kind::Model),
        Role::Snapshot => Some(Kind::Snapshot),
        Role::Analysis => Some(Kind::Analysis),
        Role::Test => Some(Kind::Test),
        Role::GenericTests | Role::Macros | Role::Docs | Role::Fixture => None,
    }
}

/// One item of a section of a properties file.
#[derive(Clone, Copy)]
pub struct Listed<'p> {
    pub package: PackageId,
    pub file: &'p PropertiesFile,
    pub yaml: &'p Yaml,
}

impl Listed<'_> {
    /// A node that this entry defines.
    pub fn node(&self, kind: Kind, name: &str, globals: &Globals) -> Node {
        let found = &self.file.found;
        let package = &globals.project.packages[self.package].name;
        Node::new(
            kind,
            package,
            name,
            found.relative(),
            &found.path,
            &self.yaml.get("name").unwrap_or(self.yaml).place,
        )
    }

    /// What an error in this entry keeps out of the manifest.
    pub fn lost(&self, kind: Kind) -> Lost {
        match self.yaml.get("name").and_then(Yaml::as_str) {
            Some(name) if !jinja::has_jinja(name) => Lost::named(kind, name),
            _ => Lost::any(kind),
        }
    }

    pub fn patch_path(&self, globals: &Globals) -> String {
        format!("{}://{}", globals.project.packages[self.package].name, self.file.found.path)
    }
}

pub struct Patch<'p> {
    pub entry: Listed<'p>,
    pub kind: Kind,
    pub name: String,
    pub versions: Vec<PatchVersion<'p>>,
    pub latest_version: Json,
    is_used: AtomicBool,
}

pub struct PatchVersion<'p> {
    pub v: Json,
    pub yaml: &'p Yaml,
}

#[derive(Default)]
pub struct Patches<'p> {
    sections: HashMap<&'static str, Vec<Listed<'p>>>,
    pub all: Vec<Patch<'p>>,
    /// By the stem of the file described: the patch, and which of its versions.
    by_stem: HashMap<String, Vec<(usize, Option<usize>)>>,
    files: HashMap<(PackageId, Kind, &'p str), &'p FoundFile>,
}

impl<'p> Patches<'p> {
    pub fn read(globals: &'p Globals, notes: &mut Diagnostics, losses: &mut Losses) -> Patches<'p> {
        let mut patches = Patches::default();
        for (id, package) in globals.project.packages_by_id() {
            let coded =
                package.files.iter().filter_map(|file| Some((kind_of(file.role)?, &file.found)));
            let files = coded.chain(package.seeds.iter().map(|seed| (Kind::Seed, &seed.found)));
            patches.files.extend(files.map(|(kind, found)| ((id, kind, found.stem()), found)));
            for file in &package.properties {
                let known = notes.0.len();
                patches.read_file(id, file, notes);
                if notes.0[known..].iter().any(Diagnostic::is_error) {
                    losses.0.extend(Lost::with_a_properties_file());
                }
            }
        }
        let packages = globals.project.package_ids();
        let base_context: Vec<_> =
            packages.map(|package| Arc::new(globals.base_context(package, Usage::Yaml))).collect();
        for (section, kind) in PATCHING {
            for entry in patches.section(section).to_vec() {
                if let Err(error) = patches.add(kind, entry, &base_context[entry.package]) {
                    notes.push(error);
                    losses.0.push(entry.lost(kind));
                }
            }
        }
        patches
    }

    fn read_file(&mut self, package: PackageId, file: &'p PropertiesFile, notes: &mut Diagnostics) {
        if !file.yaml.is_map() && !file.yaml.is_null() {
            return notes.push(
                file.yaml.error("a properties file must be a mapping, with keys such as `models`"),
            );
        }
        for entry in file.yaml.entries() {
            match SECTIONS.into_iter().find(|section| **section == *entry.name) {
                Some(section) => {
                    let items = notes.keep(file.yaml.list(section)).unwrap_or_default();
                    self.sections
                        .entry(section)
                        .or_default()
                        .extend(items.iter().map(|yaml| Listed { package, file, yaml }));
                }
                // Other keys are a usual home for anchors, so only a near miss is worth a word.
                None if package.is_root()
                    && crate::diagnostic::closest(&entry.name, SECTIONS).is_some() =>
                {
                    let warning = Diagnostic::warning(
                        "CustomTopLevelKeyDeprecation",
                        format!("`{}` has no effect here", entry.name),
                    );
                    notes.push(warning.at(&entry.place).suggest(&entry.name, SECTIONS));
                }
                None => {}
            }
        }
    }

    fn add(
        &mut self,
        kind: Kind,
        entry: Listed<'p>,
        base_context: &Arc<BaseContext>,
    ) -> Result<()> {
        let name = base_context.text(entry.yaml.require("name", "each entry")?)?;
        let version = |yaml: &'p Yaml| {
            Ok(PatchVersion { v: base_context.render(yaml.require("v", "a version")?)?, yaml })
        };
        let versions =
            entry.yaml.list("versions")?.iter().map(version).collect::<Result<Vec<_>>>()?;
        let highest = versions
            .iter()
            .map(|version| &version.v)
            .max_by(|a, b| crate::manifest::compare_versions(a, b));
        let latest = entry
            .yaml
            .get("latest_version")
            .map(|latest| base_context.render(latest))
            .transpose()?;
        let latest_version = latest.or(highest.cloned()).unwrap_or_default();
        let mut stems = if versions.is_empty() { vec![(name.clone(), None)] } else { Vec::new() };
        for (at, version) in versions.iter().enumerate() {
            let usual = format!("{name}_v{}", plain_text(&version.v));
            let stem = base_context.field(version.yaml, "defined_in")?.unwrap_or(usual);
            let is_bare = plain_text(&version.v) == plain_text(&latest_version)
                && !self.files.contains_key(&(entry.package, kind, &stem));
            stems.push((if is_bare { name.clone() } else { stem }, Some(at)));
        }
        for (stem, version) in stems {
            // A snapshot need not have a file.
            let exists = || {
                kind == Kind::Snapshot
                    || self.files.keys().any(|(_, of, found)| *of == kind && *found == stem)
            };
            let namesakes = self.by_stem.entry(stem.clone()).or_default();
            let mut others = namesakes.iter().filter_map(|(at, _)| self.all.get(*at));
            if let Some(first) =
                others.find(|other| other.kind == kind && other.entry.package == entry.package)
                && exists()
            {
                let error = Diagnostic::error(format!("`{name}` is described twice"))
                    .at(&entry.yaml.place.narrowed_to(&name));
                return Err(error
                    .also("first here", &first.entry.yaml.place.narrowed_to(&name))
                    .hint("merge the two entries"));
            }
            namesakes.push((self.all.len(), version));
        }
        self.all.push(Patch {
            entry,
            kind,
            name,
            versions,
            latest_version,
            is_used: AtomicBool::new(false),
        });
        Ok(())
    }

    pub fn section(&self, name: &str) -> &[Listed<'p>] {
        self.sections.get(name).map_or(&[], Vec::as_slice)
    }

    /// The entry for a node: its own package's, or that of a package with no such node of its own.
    pub fn find(
        &self,
        kind: Kind,
        stem: &str,
        package: PackageId,
        is_disabled: impl Fn(PackageId, &FoundFile) -> bool,
    ) -> Option<(&Patch<'p>, Option<&PatchVersion<'p>>)> {
        let candidates = self
            .by_stem
            .get(stem)?
            .iter()
            .filter_map(|(at, version)| Some((self.all.get(*at)?, *version)));
        let applies = |patch: &Patch| {
            patch.entry.package == package
                || self
                    .files
                    .get(&(patch.entry.package, kind, stem))
                    .is_none_or(|own| is_disabled(patch.entry.package, own))
        };
        let candidates = candidates.filter(|(patch, _)| patch.kind == kind && applies(patch));
        let (patch, version) =
            candidates.min_by_key(|(patch, _)| patch.entry.package != package)?;
        patch.is_used.store(true, Ordering::Relaxed);
        Some((patch, version.and_then(|at| patch.versions.get(at))))
    }

    /// Where an entry belongs, if it takes a model, a seed or a snapshot for another of these.
    fn proper_section(&self, patch: &Patch) -> Option<(&'static str, Kind)> {
        let is_relation = |kind| matches!(kind, Kind::Model | Kind::Seed | Kind::Snapshot);
        let has_file =
            |kind| self.files.keys().any(|(_, of, stem)| *of == kind && *stem == patch.name);
        PATCHING.into_iter().find(|&(_, kind)| {
            kind != patch.kind && is_relation(kind) && is_relation(patch.kind) && has_file(kind)
        })
    }

    pub fn unused(&self, losses: &Losses) -> impl Iterator<Item = Diagnostic> {
        let is_unused = |patch: &&Patch| {
            !patch.is_used.load(Ordering::Relaxed) && !losses.explain(&Ref::node(&patch.name, None))
        };
        self.all.iter().filter(is_unused).map(|patch| {
            let place = patch.entry.yaml.place.narrowed_to(&patch.name);
            if let Some((section, kind)) = self.proper_section(patch) {
                let message =
                    format!("`{}` is a {}, not a {}", patch.name, kind.name(), patch.kind.name());
                return Diagnostic::warning("WrongResourceSchemaFile", message)
                    .at(&place)
                    .hint(format!("move this entry under `{section}:`"));
            }
            let message = format!(
                "there is no {} named `{}` for this entry to describe",
                patch.kind.name(),
                patch.name
            );
            let warning = Diagnostic::warning("NoNodeForYamlKey", message).at(&place);
            warning.suggest(
                &patch.name,
                self.files.keys().map(|(.., stem)| stem).filter(|stem| **stem != patch.name),
            )
        })
    }
}

impl<'p> Patch<'p> {
    /// A version has the model's columns, less those that it leaves out, and then its own. One that
    /// it describes again keeps the tests of both entries.
    pub fn columns(&self, version: Option<&PatchVersion<'p>>) -> Result<Vec<&'p Yaml>> {
        let shared = self.entry.yaml.list("columns")?;
        let listed = version.map_or(Ok(&[][..]), |version| version.yaml.list("columns"))?;
        let (own, choices): (Vec<_>, Vec<_>) =
            listed.iter().partition(|column| column.get("name").is_some());
        let names = |key| {
            choices
                .first()
                .and_then(|choice| choice.get(key))
                .map(|names| text_list(&names.to_json()))
        };
        let included = names("include");
        let excluded = names("exclude").unwrap_or_default();
        let is_kept = |column: &&Yaml| {
            let name = column.get("name").and_then(Yaml::as_str).unwrap_or_default();
            included.as_ref().is_none_or(|names| {
                names.iter().any(|one| [name, "all", "*"].contains(&one.as_str()))
            }) && !excluded.iter().any(|one| one == name)
        };
        Ok(shared.iter().filter(is_kept).chain(own.iter().copied()).collect())
    }
}

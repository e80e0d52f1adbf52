//! The config that `dbt_project.yml` gives by folder, and the order in which layers apply.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use indexmap::IndexMap;

use crate::context::Globals;
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Result};
use crate::manifest::{Config, ConfigKey, KeySpec, Kind, Layer, Node, Setting, canonical_key};
use crate::project::yaml::{Entry, Yaml};
use crate::project::{BaseContext, PackageId, Rendered, text_list};

pub const UNUSED_CONFIG: &str = "UnusedResourceConfigPath";

/// Each section of `dbt_project.yml`, with the kinds that it configures.
const SECTIONS: [(&str, &[Kind]); 12] = [
    ("models", &[Kind::Model, Kind::Analysis, Kind::Operation, Kind::Inline]),
    ("analyses", &[Kind::Analysis]),
    ("seeds", &[Kind::Seed]),
    ("snapshots", &[Kind::Snapshot]),
    ("tests", &[Kind::Test]),
    ("data_tests", &[Kind::Test]),
    ("sources", &[Kind::Source]),
    ("unit_tests", &[Kind::UnitTest]),
    ("exposures", &[Kind::Exposure]),
    ("metrics", &[Kind::Metric]),
    ("semantic-models", &[Kind::SemanticModel]),
    ("saved-queries", &[Kind::SavedQuery]),
];

/// One level of a section: a package, a folder or a node.
struct Folder {
    settings: Vec<Arc<Setting>>,
    children: IndexMap<Box<str>, Folder>,
    place: Place,
    is_used: AtomicBool,
}

/// For each package, its sections.
pub struct Layers(Vec<Vec<(&'static str, &'static [Kind], Folder)>>);

impl Layers {
    pub fn read(globals: &Globals, notes: &mut Diagnostics) -> Layers {
        let base_context = Arc::new(globals.project_context());
        let has_section_for_analyses =
            globals.invocation.options.behaviours.require_corrected_analysis_fqns;
        let of_package = |package: &crate::project::Package| {
            let section = |(name, kinds): (&'static str, &'static [Kind])| {
                let kinds = match (name, has_section_for_analyses) {
                    ("analyses", false) => return None,
                    ("models", true) => &[Kind::Model, Kind::Operation, Kind::Inline],
                    _ => kinds,
                };
                notes.keep(package.spec.map(name))?;
                Some((name, kinds, Folder::read(package.spec.entry(name)?, &base_context, notes)))
            };
            SECTIONS.into_iter().filter_map(section).collect()
        };
        Layers(globals.project.packages.iter().map(of_package).collect())
    }

    /// Gives a node its config: its own package's folders, then `own` (properties, then `config()`),
    /// and for a package's node the root project's folders last.
    pub fn configure(&self, node: &mut Node, package: PackageId, own: &[Arc<Setting>]) {
        let mut config = Config::new(node.kind);
        self.apply(package, node, &mut config);
        own.iter().for_each(|setting| config.apply(setting));
        if !package.is_root() {
            self.apply(PackageId::ROOT, node, &mut config);
        }
        for tag in text_list(config.value(ConfigKey::Tags)) {
            if !node.tags.contains(&tag) {
                node.tags.push(tag);
            }
        }
        node.config = config;
    }

    fn apply(&self, package: PackageId, node: &Node, config: &mut Config) {
        for (_, _, top) in self.0[package].iter().filter(|(_, kinds, _)| kinds.contains(&node.kind))
        {
            let mut parts = node.fqn.iter();
            for folder in std::iter::successors(Some(top), |folder| {
                folder.children.get(parts.next()?.as_str())
            }) {
                // Read first, so that threads do not fight over a folder that holds every model.
                if !folder.is_used.load(Ordering::Relaxed) {
                    folder.is_used.store(true, Ordering::Relaxed);
                }
                folder.settings.iter().for_each(|setting| config.apply(setting));
            }
        }
    }

    /// A warning for each path of the root project that no node lies under.
    pub fn unused(&self) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        self.0[PackageId::ROOT]
            .iter()
            .for_each(|(name, _, top)| top.report_unused(name, &mut warnings));
        warnings
    }
}

impl Folder {
    fn read(entry: &Entry, base_context: &Arc<BaseContext>, notes: &mut Diagnostics) -> Folder {
        let mut settings = Vec::new();
        let mut children = IndexMap::new();
        for inner in entry.value.entries() {
            // Without its `+`, a mapping can only be told from a folder by guessing, and dbt does not guess.
            match inner.name.strip_prefix('+') {
                None if inner.value.is_map() => drop(
                    children.insert(inner.name.clone(), Folder::read(inner, base_context, notes)),
                ),
                key => settings.extend(notes.keep(setting(
                    key.unwrap_or(&inner.name).trim(),
                    inner,
                    Layer::Project,
                    base_context,
                ))),
            }
        }
        Folder { settings, children, place: entry.place.clone(), is_used: AtomicBool::new(false) }
    }

    fn has_settings(&self) -> bool {
        !self.settings.is_empty() || self.children.values().any(Folder::has_settings)
    }

    fn report_unused(&self, path: &str, warnings: &mut Vec<Diagnostic>) {
        for (name, child) in self.children.iter().filter(|(_, child)| child.has_settings()) {
            let path = format!("{path}.{name}");
            if child.is_used.load(Ordering::Relaxed) {
                child.report_unused(&path, warnings);
                continue;
            }
            let hint = match Config::new(Kind::Seed).get_by_name(name).is_some() {
                true => format!("write `+{name}`: without the plus, a mapping is read as a folder"),
                false => {
                    "the path is the project's name, then folders, then a file's name".to_owned()
                }
            };
            warnings.push(
                Diagnostic::warning(
                    UNUSED_CONFIG,
                    format!("the config under `{path}` applies to nothing"),
                )
                .at(&child.place)
                .hint(hint),
            );
        }
    }
}

/// Renders one config entry. Hooks and `loaded_at_query` are left for when they run.
pub fn setting(
    key: &str,
    entry: &Entry,
    layer: Layer,
    base_context: &Arc<BaseContext>,
) -> Result<Arc<Setting>> {
    let written = entry.value.to_json();
    let is_late = KeySpec::of(canonical_key(key)).is_rendered_late;
    base_context.take_inputs();
    let Rendered { json: value, typed } = if is_late {
        Rendered { json: written.clone(), typed: None }
    } else {
        Rendered::of(&entry.value, base_context)?
    };
    let end = entry.value.place.range().end.max(entry.place.range().end);
    let mut setting = Setting::new(
        key,
        value,
        layer,
        &Place::new(&entry.place.file, entry.place.range().start..end),
    )?;
    setting.typed = typed;
    setting.written = (written != setting.value).then_some(written);
    setting.inputs = base_context.take_inputs();
    Ok(Arc::new(setting))
}

/// The `config` of an entry in a properties file, after those of `top_level` that stand beside it.
pub fn settings_of(
    entry: &Yaml,
    top_level: &[ConfigKey],
    base_context: &Arc<BaseContext>,
) -> Result<Vec<Arc<Setting>>> {
    let beside = entry.entries().iter().filter(|entry| {
        top_level.iter().any(|key| *key.name() == *entry.name) && !entry.value.is_null()
    });
    let all = beside.chain(entry.map("config")?);
    all.map(|entry| {
        setting(entry.name.trim_start_matches('+'), entry, Layer::Properties, base_context)
    })
    .collect()
}

//! Files and a target in, a manifest out: config layers, names and dependencies. It opens no
//! database, so it is cheap to do for every target.

mod code;
mod consumers;
mod data_tests;
mod docs;
mod layers;
mod link;
mod naming;
mod properties;
mod python;
mod semantic;
mod sources;
mod unit_tests;
mod validate;

use std::sync::Arc;

use rayon::prelude::*;

pub use layers::UNUSED_CONFIG;

use crate::context::{Globals, Macros};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::invocation::Invocation;
use crate::manifest::{Manifest, Node};
use crate::project::{BaseContext, PackageId, Profile, Project, Target, Usage};
use crate::secrets::Origin;

/// Everything that is read once, whatever the target.
pub struct Workspace {
    pub invocation: Arc<Invocation>,
    pub project: Arc<Project>,
    pub profile: Profile,
    pub macros: Arc<Macros>,
    /// Warnings about the files.
    pub notes: Vec<Diagnostic>,
}

pub struct Parsed {
    pub globals: Arc<Globals>,
    pub manifest: Arc<Manifest>,
    /// Warnings and information for this target.
    pub notes: Vec<Diagnostic>,
}

impl Workspace {
    pub fn new(
        mut project: Project,
        mut profile: Profile,
        invocation: &Arc<Invocation>,
    ) -> Workspace {
        let mut notes = Diagnostics(std::mem::take(&mut project.notes));
        notes.0.append(&mut profile.notes);
        let macros = Arc::new(Macros::load(&project, &mut notes));
        Workspace {
            invocation: invocation.clone(),
            project: Arc::new(project),
            profile,
            macros,
            notes: notes.0,
        }
    }

    /// The target named, or the profile's default.
    pub fn target(&self, name: Option<&str>) -> Result<Target> {
        self.profile.target(name, &self.invocation)
    }

    pub fn parse(&self, target: Target) -> Result<Parsed, Diagnostics> {
        self.parse_with(target, None)
    }

    fn files_for(
        &self,
        target: &Target,
        notes: &mut Diagnostics,
    ) -> Result<(Arc<Project>, Arc<Macros>), Diagnostics> {
        if self.project.only_for.as_ref().is_none_or(|name| *name == target.name) {
            return Ok((self.project.clone(), self.macros.clone()));
        }
        let (root, settings) = (self.project.root().unread(), self.project.settings.clone());
        let project =
            Project::load(root, settings, Diagnostics::default(), Some(target), &self.invocation)?;
        let macros = Macros::load(&project, notes);
        Ok((Arc::new(project), Arc::new(macros)))
    }

    /// `inline` is a query to add as a node of its own.
    pub fn parse_with(&self, target: Target, inline: Option<&str>) -> Result<Parsed, Diagnostics> {
        let mut notes =
            Diagnostics(self.notes.iter().filter(|note| note.is_error()).cloned().collect());
        let (project, macros) = self.files_for(&target, &mut notes)?;
        let globals = Globals::new(&project, &macros, target, &self.invocation)?;
        let layers = layers::Layers::read(&globals, &mut notes);
        let docs = Arc::new(docs::Docs::read(&project, &mut notes));
        let patches = properties::Patches::read(&globals, &mut notes);
        let parser = Parser { globals: &globals, layers, docs, patches };

        let mut manifest = Manifest::default();
        manifest.prefers_own_package =
            self.invocation.flag("require_ref_searches_node_package_before_root");
        let mut add = |nodes: Vec<Result<Node>>, manifest: &mut Manifest| {
            link::add_all(manifest, nodes, &mut notes)
        };
        let (coded, tests) = rayon::join(|| parser.nodes_of_files(), || parser.tests_of_patches());
        add(coded, &mut manifest);
        add(parser.hooks(), &mut manifest);
        add(inline.map(|sql| parser.inline(sql)).into_iter().collect(), &mut manifest);
        add(tests, &mut manifest);
        let (sources, source_notes) = parser.sources();
        add(sources, &mut manifest);
        add(parser.unit_tests(&manifest), &mut manifest);
        add(parser.exposures(), &mut manifest);
        add(parser.semantic_layer(), &mut manifest);
        notes.append(source_notes);
        parser.describe_project(&mut manifest, &mut notes);

        let mut manifest = link::link(manifest, &globals, &mut notes);
        spare_names(&manifest, &globals);
        parser.complete_semantic_layer(&mut manifest);
        validate::whole_project(&manifest, &globals, &mut notes);
        notes.0.extend(parser.patches.unused().chain(parser.layers.unused()));
        if notes.has_errors() {
            return Err(notes);
        }
        Ok(Parsed { globals: globals.clone(), manifest: Arc::new(manifest), notes: notes.0 })
    }
}

/// A secret that is also one of the project's names must not blank that out.
fn spare_names(manifest: &Manifest, globals: &Globals) {
    let (secrets, nodes) = (&globals.invocation.secrets, || manifest.nodes().iter());
    let packages = globals.project.packages.iter().map(|package| &*package.name);
    // A generic test's name is made from its arguments, which may be anything.
    let named = nodes().filter(|node| node.generic_test().is_none());
    let written =
        named.flat_map(|node| node.fqn.iter().map(String::as_str).chain([node.file.as_str()]));
    let macros = globals.macros.all().iter().map(|info| info.definition.name.as_str());
    secrets.spare(&[Origin::Profile, Origin::Environment], packages.chain(written).chain(macros));
    secrets
        .spare(&[Origin::Profile], nodes().flat_map(|node| [node.database.as_str(), &node.schema]));
}

struct Parser<'p> {
    globals: &'p Arc<Globals>,
    layers: layers::Layers,
    docs: Arc<docs::Docs>,
    patches: properties::Patches<'p>,
}

impl<'p> Parser<'p> {
    /// What Jinja in one of this package's properties files sees.
    fn yaml_context(&self, package: PackageId) -> Arc<BaseContext> {
        Arc::new(
            self.globals
                .base_context(package, Usage::Yaml)
                .with("doc", self.docs.function(self.globals, package)),
        )
    }

    /// Makes nodes of the entries under `section` in every properties file, side by side.
    fn each_entry(
        &self,
        section: &'static str,
        make: impl Fn(properties::Listed<'p>) -> Result<Vec<Result<Node>>> + Sync,
    ) -> Vec<Result<Node>> {
        let entries = self.patches.section(section).par_iter();
        entries
            .flat_map_iter(|entry| make(*entry).unwrap_or_else(|error| vec![Err(error)]))
            .collect()
    }
}

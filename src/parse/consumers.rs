//! What a project says about itself and its readers: exposures and groups.

use std::sync::Arc;

use serde_json::json;

use super::broken::ParsedNode;
use super::properties::Listed;
use super::{Parser, describe, layers};
use crate::Json;
use crate::diagnostic::{Diagnostics, Result};
use crate::jinja::Template;
use crate::manifest::{ConfigKey, Details, Exposure, Kind, Manifest, Node};
use crate::project::yaml::Yaml;
use crate::project::{BaseContext, PackageId};

impl Parser<'_> {
    pub(super) fn exposures(&self) -> Vec<ParsedNode> {
        self.each_entry("exposures", Kind::Exposure, |entry| {
            let base_context = self.yaml_context(entry.package);
            let mut node = self.declared(
                Kind::Exposure,
                entry,
                entry.yaml.list("depends_on")?,
                &base_context,
            )?;
            node.details = Details::Exposure(Box::new(Exposure {
                kind: base_context.render(entry.yaml.require("type", "an exposure")?)?,
                owner: owner(entry.yaml, &base_context)?,
                label: base_context.field(entry.yaml, "label")?,
                maturity: base_context.field(entry.yaml, "maturity")?,
                url: base_context.field(entry.yaml, "url")?,
            }));
            Ok(vec![Ok(node)])
        })
    }

    /// A node that is only an entry in a properties file. `calls` are the likes of `ref('orders')`.
    pub(super) fn declared(
        &self,
        kind: Kind,
        entry: Listed,
        calls: &[Yaml],
        base_context: &Arc<BaseContext>,
    ) -> Result<Node> {
        let name = base_context.text(entry.yaml.require("name", "each entry")?)?;
        let mut node = self.with_refs(
            entry.node(kind, &name, self.globals),
            entry.package,
            calls,
            base_context,
        )?;
        node.description = describe::description(entry.yaml, base_context)?;
        let beside_config: &[ConfigKey] = if kind == Kind::Exposure {
            &[ConfigKey::Meta, ConfigKey::Tags]
        } else {
            &[ConfigKey::Meta]
        };
        self.layers.configure(
            &mut node,
            entry.package,
            &layers::settings_of(entry.yaml, beside_config, base_context)?,
        );
        if kind == Kind::Exposure {
            node.tags.sort();
            node.config.set(ConfigKey::Tags, node.tags.clone().into());
        }
        Ok(node)
    }

    /// The node, with the refs that `calls` make.
    pub(super) fn with_refs(
        &self,
        node: Node,
        package: PackageId,
        calls: &[Yaml],
        base_context: &Arc<BaseContext>,
    ) -> Result<Node> {
        let template = |call| {
            Template::compile(&format!("{{{{ {} }}}}", base_context.text(call)?), &call.place)
        };
        let (node, _) = self.observe(node, package, |_, vm, _| {
            calls.iter().try_for_each(|call| vm.render(&template(call)?).map(drop))
        })?;
        Ok(node)
    }

    pub(super) fn describe_project(&self, manifest: &mut Manifest, notes: &mut Diagnostics) {
        manifest.docs = self.docs.listed.clone();
        manifest.groups.extend(
            self.patches.section("groups").iter().filter_map(|entry| notes.keep(self.group(entry))),
        );
        for entry in self.patches.section("macros") {
            let described = self.macro_properties(entry, notes);
            manifest.macro_properties.extend(notes.keep(described));
        }
    }

    fn group(&self, entry: &Listed) -> Result<(String, Json)> {
        let base_context = self.yaml_context(entry.package);
        let package = &*self.globals.project.packages[entry.package].name;
        let name = base_context.text(entry.yaml.require("name", "a group")?)?;
        let id = format!("group.{package}.{name}");
        let group = json!({
            "name": name, "resource_type": "group", "package_name": package, "path": entry.file.found.relative(),
            "original_file_path": entry.file.found.path, "unique_id": id, "owner": owner(entry.yaml, &base_context)?,
            "description": base_context.field(entry.yaml, "description")?, "config": {"meta": describe::meta_of(entry.yaml, &base_context)?},
        });
        Ok((id, group))
    }
}

fn owner(yaml: &Yaml, base_context: &Arc<BaseContext>) -> Result<Json> {
    let mut owner = json!({"email": null, "name": null});
    for field in yaml.require("owner", "this entry")?.entries() {
        owner[&*field.name] = base_context.render(&field.value)?;
    }
    Ok(owner)
}

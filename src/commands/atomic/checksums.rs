//! Whether a node that was built aside is still what the project says.

use crate::manifest::{Manifest, Node};
use crate::parse::Parsed;
use crate::project::md5_hex;

pub(super) struct Checksums<'c> {
    manifest: &'c Manifest,
    /// Of the macros and the variables, any of which a node may use as it runs.
    shared: String,
}

/// With the values of the environment variables that it names.
fn with_environment(template: &str) -> String {
    let names = template.split("env_var").skip(1).filter_map(|call| call.split(['\'', '"']).nth(1));
    format!("{template}{:?}", names.map(std::env::var_os).collect::<Vec<_>>())
}

impl<'c> Checksums<'c> {
    pub fn of(parsed: &'c Parsed) -> Checksums<'c> {
        let globals = &parsed.globals;
        let macros = globals.macros.all().iter().filter(|info| !info.is_built_in());
        let mut shared: String = macros.map(|info| info.definition.whole.text()).collect();
        for package in globals.project.package_ids() {
            shared += &crate::jinja::Value::from(globals.vars(package).clone()).repr();
        }
        Checksums { manifest: &parsed.manifest, shared: md5_hex(&with_environment(&shared)) }
    }

    /// It covers the ephemeral models and the sources whose SQL or place goes into the node's.
    pub fn of_node(&self, node: &Node) -> String {
        let mut text = self.shared.clone();
        let (mut waiting, mut seen) = (vec![node], crate::HashSet::default());
        while let Some(next) = waiting.pop() {
            text += &format!("{:?}{:?}", next.checksum, next.relation_name);
            text += &with_environment(next.code.text());
            text.extend(next.config.settings().iter().map(|it| format!("{}={}", it.key, it.value)));
            if std::ptr::eq(next, node) || next.is_ephemeral() {
                waiting.extend(
                    next.parents
                        .iter()
                        .filter(|id| seen.insert(**id))
                        .map(|id| &*self.manifest[*id]),
                );
            }
        }
        md5_hex(&text)
    }
}

//! `{% docs %}` blocks, and the `doc()` that descriptions call.

use std::sync::Arc;

use serde_json::json;

use crate::context::Globals;
use crate::diagnostic::{Diagnostic, Diagnostics, Place, Result};
use crate::jinja::{self, Args, Host, Interpreter, Object, Template, Value};
use crate::project::{PackageId, Project, Role};
use crate::{HashMap, JsonMap, bail};

struct Block {
    package: Arc<str>,
    text: String,
    place: Place,
}

#[derive(Default)]
pub struct Docs {
    by_name: HashMap<String, Vec<Block>>,
    /// As `manifest.json` lists them.
    pub listed: JsonMap,
}

impl Docs {
    pub fn read(project: &Project, notes: &mut Diagnostics) -> Docs {
        let mut docs = Docs::default();
        for package in &project.packages {
            for file in package.files_of(Role::Docs) {
                for block in notes.keep(jinja::blocks(&file.source, &["docs"])).unwrap_or_default()
                {
                    let Some(text) = notes.keep(contents(&block.body)) else { continue };
                    let namesakes = docs.by_name.entry(block.name.clone()).or_default();
                    let place = block.whole.narrowed_to(&block.name);
                    if let Some(first) =
                        namesakes.iter().find(|other| other.package == package.name)
                    {
                        let error = Diagnostic::error(format!(
                            "the docs block `{}` is defined twice",
                            block.name
                        ));
                        notes.push(error.at(&place).also("first here", &first.place));
                    }
                    let id = format!("doc.{}.{}", package.name, block.name);
                    let listed = json!({
                        "name": block.name, "resource_type": "doc", "package_name": &*package.name, "unique_id": id,
                        "path": file.found.relative(), "original_file_path": file.found.path, "block_contents": text,
                    });
                    docs.listed.insert(id, listed);
                    namesakes.push(Block { package: package.name.clone(), text, place });
                }
            }
        }
        docs
    }

    pub fn function(self: &Arc<Self>, globals: &Globals, package: PackageId) -> Value {
        let preferred =
            [PackageId::ROOT, package].map(|at| globals.project.packages[at].name.clone());
        Value::object(DocFunction { docs: self.clone(), preferred })
    }
}

/// A block sees no names, but may hold `raw` and comments.
fn contents(body: &Place) -> Result<String> {
    struct NoNames;
    impl Host for NoNames {
        fn lookup(&self, _: &str) -> Option<Value> {
            None
        }
    }
    let text = Interpreter::new(std::rc::Rc::new(NoNames))
        .render(&Template::compile(body.text(), body)?)?;
    Ok(text.trim().to_owned())
}

pub struct DocFunction {
    docs: Arc<Docs>,
    preferred: [Arc<str>; 2],
}

impl DocFunction {
    fn find(&self, names: &[Value]) -> Result<(String, &Block)> {
        let (package, name) = match names {
            [name] => (None, name.to_string()),
            [package, name] => (Some(package.to_string()), name.to_string()),
            _ => bail!("doc() takes a block's name, or a package's and a block's"),
        };
        let blocks = self.docs.by_name.get(&name).into_iter().flatten();
        let blocks = blocks
            .filter(|block| package.as_ref().is_none_or(|package| **package == *block.package));
        let found = blocks.min_by_key(|block| {
            self.preferred.iter().position(|name| *name == block.package).unwrap_or(2)
        });
        let missing = || {
            Diagnostic::error(format!("there is no docs block `{name}`"))
                .suggest(&name, self.docs.by_name.keys())
        };
        let block = found.ok_or_else(missing)?;
        Ok((name, block))
    }

    pub fn id_of(&self, names: &[Value]) -> Option<String> {
        self.find(names).ok().map(|(name, block)| format!("doc.{}.{name}", block.package))
    }
}

impl Object for DocFunction {
    fn type_name(&self) -> &'static str {
        "function"
    }

    fn call(&self, _: &mut Interpreter, args: Args) -> Result<Value> {
        self.find(&args.positional).map(|(_, block)| Value::from(&block.text))
    }
}

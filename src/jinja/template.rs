//! Compiled templates, and the macros of a project, which are compiled when first needed.

use std::sync::{Arc, OnceLock, Weak};

use super::syntax::scan::{Tags, word_at};
use super::syntax::tree::{ExprKind, Function, Passing, Source, Stmt};
use super::{Args, Block, Interpreter, Object, Value, syntax};
use crate::diagnostic::{Diagnostic, Place, Result};

#[derive(Clone)]
pub struct Template {
    pub(super) code: Arc<Function>,
}

impl Template {
    /// `at` is where the text stands. If it holds exactly this text, errors point inside it.
    pub fn compile(text: &str, at: &Place) -> Result<Template> {
        Ok(Template { code: Arc::new(syntax::compile_template(text, at)?) })
    }
}

impl std::fmt::Debug for Template {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Template({})", self.code.source.place(0..0))
    }
}

/// A macro, generic test or materialization at the top of a file. It sees only its own variables
/// and the host's names.
#[derive(Debug)]
pub struct Macro {
    pub name: String,
    /// The embedder's own number for it.
    pub id: usize,
    pub whole: Place,
    supported_languages: Option<Vec<String>>,
    compiled: OnceLock<Result<Template>>,
    /// So that a call can show the host which macro it is.
    pub(super) this: Weak<Macro>,
}

impl Macro {
    /// Names it as dbt does: `test_unique`, `materialization_table_duckdb`.
    pub fn new(block: &Block, id: usize) -> Result<Arc<Macro>> {
        let (name, supported_languages) = match block.kind.as_str() {
            "test" | "data_test" => (format!("test_{}", block.name), None),
            "materialization" => {
                let (adapter, languages) = materialization_options(&block.whole)?;
                (format!("materialization_{}_{adapter}", block.name), Some(languages))
            }
            _ => (block.name.clone(), None),
        };
        let whole = block.whole.clone();
        let compiled = OnceLock::new();
        Ok(Arc::new_cyclic(|this| Macro {
            name,
            id,
            whole,
            supported_languages,
            compiled,
            this: this.clone(),
        }))
    }

    pub fn template(&self) -> Result<&Template> {
        let compile =
            || Ok(Template { code: Arc::new(syntax::compile_macro(&self.name, &self.whole)?) });
        self.compiled.get_or_init(compile).as_ref().map_err(Diagnostic::clone)
    }

    pub fn parameters(&self) -> Result<Vec<String>> {
        Ok(self
            .template()?
            .code
            .parameters
            .iter()
            .map(|parameter| parameter.name.to_string())
            .collect())
    }

    /// Of a materialization. One that does not say supports `sql`.
    pub fn supported_languages(&self) -> Option<Vec<String>> {
        self.supported_languages.clone()
    }
}

/// The adapter and the languages that follow a materialization's name, read as a call's arguments.
fn materialization_options(whole: &Place) -> Result<(String, Vec<String>)> {
    let source = Source::new(whole.text(), whole);
    let mut adapter = "default".to_owned();
    let mut languages = vec!["sql".to_owned()];
    let Some(tag) = Tags::new(whole.text(), &source).next_tag()? else {
        return Ok((adapter, languages));
    };
    let at = whole.slice(tag.whole);
    let options = &whole.text()[word_at(whole.text(), tag.rest.start).start..tag.rest.end];
    let invalid = || {
        let error = Diagnostic::error(
            "a materialization takes `default` or `adapter='...'`, and `supported_languages=[...]`",
        );
        error.at(&at)
    };
    let call = syntax::compile_template(&format!("{{{{ options({options}) }}}}"), &at)?;
    let [Stmt::Emit(call)] = &call.body[..] else { return Err(invalid()) };
    let ExprKind::Call(_, arguments) = &call.kind else { return Err(invalid()) };
    for argument in arguments.iter().skip(1) {
        match (&argument.passing, argument.value.literal()) {
            (Passing::Position, _)
                if argument.value.dotted_name().as_deref() == Some("default") => {}
            (Passing::Name(name), Some(Value::Str(given))) if &**name == "adapter" => {
                adapter = given.to_string()
            }
            (Passing::Name(name), Some(given @ (Value::List(_) | Value::Tuple(_))))
                if &**name == "supported_languages" =>
            {
                languages = given.items()?.iter().map(Value::to_string).collect();
            }
            _ => return Err(invalid()),
        }
    }
    Ok((adapter, languages))
}

impl Object for Macro {
    fn type_name(&self) -> &'static str {
        "macro"
    }

    fn call(&self, vm: &mut Interpreter, args: Args) -> Result<Value> {
        vm.run_macro(self, args)
    }

    fn is_callable(&self) -> bool {
        true
    }

    fn repr(&self) -> String {
        format!("<Macro '{}'>", self.name)
    }
}

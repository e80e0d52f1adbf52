//! Every macro of a project, and dbt's rules for which one a name means.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use crate::diagnostic::{Diagnostic, Diagnostics, Result, SourceFile};
use crate::jinja::{self, Macro};
use crate::project::{PackageId, Project, Role, text_list};
use crate::{HashMap, HashSet};

/// What the names of built-in macro files start with.
pub const BUILT_IN: &str = "<built-in>/";

const BUILT_IN_FILES: [(&str, &str); 9] = [
    ("naming.sql", include_str!("builtins/naming.sql")),
    ("statements.sql", include_str!("builtins/statements.sql")),
    ("relations.sql", include_str!("builtins/relations.sql")),
    ("incremental.sql", include_str!("builtins/incremental.sql")),
    ("snapshots.sql", include_str!("builtins/snapshots.sql")),
    ("tests.sql", include_str!("builtins/tests.sql")),
    ("portable.sql", include_str!("builtins/portable.sql")),
    ("parts.sql", include_str!("builtins/parts.sql")),
    ("materializations.sql", include_str!("builtins/materializations.sql")),
];

/// dbt calls these while it builds, and pintail does their work in Rust.
const NEVER_CALLED: &str = "statement noop_statement create_csv_table reset_csv_table load_csv_rows get_csv_sql \
    get_batch_size get_binding_char snapshot_staging_table build_snapshot_staging_table snapshot_merge_sql post_snapshot \
    create_columns strategy_dispatch \
    get_unit_test_sql get_fixture_sql get_expected_sql get_show_sql get_catalog \
    get_catalog_relations list_relations_without_caching list_schemas check_schema_exists create_or_replace_clone \
    can_clone_table make_backup_relation py_write_table write_to_file render_write_options external_location \
    drop_table drop_view get_select_subquery get_empty_schema_sql get_column_names assert_columns_equivalent \
    table_columns_and_constraints drop_indexes_on_relation get_merge_unique_key_match get_columns_for_unit_tests format_row \
    snapshot_check_all_get_existing_columns get_dbt_valid_to_current unique_key_join_on check_time_data_types \
    seed_column_type create_table_options get_create_table_options validate_merge_config external_read_function \
    resolve_model_name py_script_postfix py_script_comment get_grant_sql get_revoke_sql get_show_grant_sql \
    materialization_unit_default materialization_unit_duckdb materialization_clone_default materialization_clone_duckdb";

/// The materializations that dbt-duckdb has for DuckDB, which outrank a project's `default` ones.
const FOR_DUCKDB: [&str; 5] = ["view", "table", "incremental", "external", "table_function"];

pub struct MacroInfo {
    pub id: Arc<str>,
    pub package: Arc<str>,
    /// From its package's root.
    pub file: String,
    pub definition: Arc<Macro>,
    calls: OnceLock<Vec<Arc<str>>>,
}

impl MacroInfo {
    pub fn is_built_in(&self) -> bool {
        self.definition.whole.file.name.starts_with(BUILT_IN)
    }
}

struct Namespace {
    name: Arc<str>,
    macros: HashMap<String, usize>,
}

pub struct Macros {
    all: Vec<MacroInfo>,
    /// The project's packages in their order, and then `dbt`.
    namespaces: Vec<Namespace>,
    search_orders: HashMap<String, Vec<String>>,
}

impl Macros {
    pub fn load(project: &Project, notes: &mut Diagnostics) -> Macros {
        let mut macros =
            Macros { all: Vec::new(), namespaces: Vec::new(), search_orders: HashMap::default() };
        for package in &project.packages {
            let files = package
                .files
                .par_iter()
                .filter(|file| matches!(file.role, Role::Macros | Role::GenericTests));
            let files: Vec<_> =
                files.map(|file| (&file.found.path[..], blocks(&file.source))).collect();
            macros.add_namespace(&package.name, files, notes);
        }
        let broken: Vec<_> =
            macros.all.par_iter().filter_map(|info| info.definition.template().err()).collect();
        notes.0.extend(broken);

        let sources = BUILT_IN_FILES.map(|(name, text)| {
            SourceFile::new(format!("{BUILT_IN}{name}"), with_dispatchers(text))
        });
        let files =
            sources.iter().map(|source| (&source.name[BUILT_IN.len()..], blocks(source))).collect();
        macros.add_namespace(&"dbt".into(), files, notes);

        for order in notes.keep(project.root().spec.list("dispatch")).unwrap_or_default() {
            let texts = |key| {
                order.require(key, "a dispatch entry").map(|value| text_list(&value.to_json()))
            };
            if let (Some(namespace), Some(order)) =
                (notes.keep(texts("macro_namespace")), notes.keep(texts("search_order")))
            {
                macros.search_orders.insert(namespace.concat(), order);
            }
        }
        macros.warn_of_unused_overrides(notes);
        macros
    }

    fn add_namespace(
        &mut self,
        name: &Arc<str>,
        files: Vec<(&str, Result<Vec<jinja::Block>>)>,
        notes: &mut Diagnostics,
    ) {
        let mut macros: HashMap<String, usize> = HashMap::default();
        for (file, blocks) in files {
            for block in notes.keep(blocks).unwrap_or_default() {
                let Some(definition) = notes.keep(Macro::new(&block, self.all.len())) else {
                    continue;
                };
                if let Some(first) = macros.insert(definition.name.clone(), self.all.len()) {
                    let error = Diagnostic::error(format!(
                        "the macro `{}` is defined twice",
                        definition.name
                    ));
                    let place = definition.whole.narrowed_to(&block.name);
                    notes.push(error.at(&place).also(
                        "first here",
                        &self.all[first].definition.whole.narrowed_to(&block.name),
                    ));
                }
                let id = format!("macro.{name}.{}", definition.name).into();
                self.all.push(MacroInfo {
                    id,
                    package: name.clone(),
                    file: file.into(),
                    definition,
                    calls: OnceLock::new(),
                });
            }
        }
        self.namespaces.push(Namespace { name: name.clone(), macros });
    }

    fn warn_of_unused_overrides(&self, notes: &mut Diagnostics) {
        let never_called: HashSet<&str> = NEVER_CALLED.split(' ').collect();
        for info in self.all.iter().take_while(|info| info.package == self.namespaces[0].name) {
            let name = &info.definition.name;
            let overridden =
                name.strip_prefix("duckdb__").or(name.strip_prefix("default__")).unwrap_or(name);
            if never_called.contains(overridden) {
                let message = format!(
                    "`{name}` overrides a macro that dbt calls as it builds, and pintail does not"
                );
                let warning = Diagnostic::warning("UnusedOverride", message)
                    .at(&info.definition.whole.narrowed_to(name));
                notes.push(warning.hint("it still runs where your own templates call it"));
            }
        }
    }

    pub fn all(&self) -> &[MacroInfo] {
        &self.all
    }

    /// The root project's `dispatch` config, by namespace.
    pub fn search_orders(&self) -> &HashMap<String, Vec<String>> {
        &self.search_orders
    }

    /// The position of a package among the namespaces.
    pub fn namespace(&self, name: &str) -> Option<PackageId> {
        let name = if name == "dbt_duckdb" { "dbt" } else { name };
        self.namespaces.iter().position(|namespace| &*namespace.name == name).map(PackageId::at)
    }

    pub fn namespace_name(&self, namespace: PackageId) -> &str {
        &self.namespaces[namespace].name
    }

    pub fn in_namespace(&self, namespace: PackageId, name: &str) -> Option<&MacroInfo> {
        self.namespaces[namespace].macros.get(name).map(|at| &self.all[*at])
    }

    pub fn names_in(&self, namespace: PackageId) -> impl Iterator<Item = &String> {
        self.namespaces[namespace].macros.keys()
    }

    /// Ours has one body for each dispatched macro, which answers to dbt-duckdb's name for it too.
    pub fn built_in(&self, name: &str) -> Option<&MacroInfo> {
        let ours = PackageId::at(self.namespaces.len() - 1);
        let as_default =
            || self.in_namespace(ours, &format!("default__{}", name.strip_prefix("duckdb__")?));
        self.in_namespace(ours, name).or_else(as_default)
    }

    /// A macro of `package` or of the root project.
    pub fn own(&self, package: PackageId, name: &str) -> Option<&MacroInfo> {
        self.in_namespace(package, name)
            .or_else(|| (!package.is_root()).then(|| self.in_namespace(PackageId::ROOT, name))?)
    }

    /// What `name` or `package.name` means in a node of `package`.
    pub fn find(&self, package: PackageId, name: &str) -> Option<&MacroInfo> {
        match name.split_once('.') {
            Some(("dbt" | "dbt_duckdb", name)) => self.built_in(name),
            Some((namespace, name)) => self.in_namespace(self.namespace(namespace)?, name),
            None => self.own(package, name).or_else(|| self.built_in(name)),
        }
    }

    /// `adapter.dispatch`: in each package of the search order, the adapter's variant or the default.
    pub fn dispatch(
        &self,
        package: PackageId,
        name: &str,
        namespace: Option<&str>,
        adapter: &str,
    ) -> Result<&MacroInfo> {
        let variants = || variants(adapter, name);
        let within = |namespace: PackageId| {
            variants().find_map(|variant| self.in_namespace(namespace, &variant))
        };
        let found = match namespace.map(|name| (self.search_orders.get(name), self.namespace(name)))
        {
            Some((Some(order), _)) => {
                order.iter().filter_map(|name| self.namespace(name)).find_map(within)
            }
            Some((None, Some(namespace))) => within(PackageId::ROOT).or_else(|| within(namespace)),
            _ => variants().find_map(|variant| {
                self.own(package, &variant)
                    .or(self.in_namespace(PackageId::at(self.namespaces.len() - 1), &variant))
            }),
        };
        found.ok_or_else(|| {
            let within =
                namespace.map(|namespace| format!(" in `{namespace}`")).unwrap_or_default();
            Diagnostic::error(format!(
                "no macro named {} is found{within}",
                variants().collect::<Vec<_>>().join(" or ")
            ))
        })
    }

    /// Whether calling `name` from `package` runs our macro from start to end.
    pub fn is_ours(&self, package: PackageId, name: &str) -> bool {
        self.own(package, name).is_none()
            && self
                .dispatch(package, name, Some("dbt"), "duckdb")
                .ok()
                .is_none_or(MacroInfo::is_built_in)
    }

    /// A project's own materialization. A package's counts only if it replaces none of dbt's.
    pub fn materialization(&self, name: &str) -> Option<&MacroInfo> {
        let is_dbts = self.built_in(&format!("materialization_{name}_default")).is_some();
        let packages = if is_dbts { 1 } else { self.namespaces.len() - 1 };
        let adapters =
            if FOR_DUCKDB.contains(&name) { &["duckdb"][..] } else { &["duckdb", "default"] };
        adapters.iter().find_map(|adapter| {
            let wanted = format!("materialization_{name}_{adapter}");
            (0..packages)
                .map(PackageId::at)
                .find_map(|namespace| self.in_namespace(namespace, &wanted))
        })
    }

    /// The ids of the macros that a project's macro names in its calls.
    pub fn called_by<'m>(&self, info: &'m MacroInfo) -> &'m [Arc<str>] {
        info.calls.get_or_init(|| {
            let (mut ids, package) =
                (Vec::new(), self.namespace(&info.package).unwrap_or(PackageId::ROOT));
            let template = if info.is_built_in() { None } else { info.definition.template().ok() };
            for call in template.map(jinja::Template::calls).unwrap_or_default() {
                let argument = |at: usize, key: &str| {
                    let named =
                        call.named.iter().find(|(name, ..)| name == key).map(|(_, value, _)| value);
                    call.positional.get(at).or(named)?.as_ref()?.as_str()
                };
                let found = match (call.callee.as_str(), argument(0, "macro_name")) {
                    ("adapter.dispatch", Some(name)) => {
                        self.dispatch(package, name, argument(1, "macro_namespace"), "duckdb").ok()
                    }
                    (name, _) => self.find(package, name),
                };
                if let Some(found) =
                    found.filter(|found| found.id != info.id && !ids.contains(&found.id))
                {
                    ids.push(found.id.clone());
                }
            }
            ids
        })
    }
}

/// The macros that `adapter.dispatch(name)` looks for, the most particular first.
pub fn variants(adapter: &str, name: &str) -> impl Iterator<Item = String> {
    let parent = match adapter {
        "redshift" => Some("postgres"),
        "databricks" => Some("spark"),
        _ => None,
    };
    [Some(adapter), parent, Some("default")]
        .into_iter()
        .flatten()
        .map(move |prefix| [prefix, "__", name].concat())
}

fn blocks(source: &Arc<SourceFile>) -> Result<Vec<jinja::Block>> {
    jinja::blocks(source, &["macro", "materialization", "test", "data_test"])
}

/// For each `default__x` of a built-in file, adds the macro `x` that dispatches to it.
fn with_dispatchers(text: &str) -> String {
    let mut all = text.to_owned();
    for line in text.lines() {
        let Some((name, rest)) =
            line.strip_prefix("{% macro default__").and_then(|rest| rest.split_once('('))
        else {
            continue;
        };
        let parameters = rest.split_once(") -%}").map_or("", |(parameters, _)| parameters);
        let names: Vec<&str> =
            parameters.split(", ").filter_map(|parameter| parameter.split('=').next()).collect();
        let call = format!("adapter.dispatch('{name}', 'dbt')({})", names.join(", "));
        all += &format!(
            "{{% macro {name}({parameters}) %}}{{{{ return({call}) }}}}{{% endmacro %}}\n"
        );
    }
    all
}

//! What a project may set under `flags:` that is no flag of the command line.

use crate::JsonMap;
use crate::cli::flags::FLAGS;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::project::version::Requirement;
use crate::project::yaml::Yaml;
use crate::project::{Package, text_list};

#[derive(Clone, Copy, PartialEq)]
enum Usually {
    Off,
    On,
    /// Off for a project that asks for dbt 1.11.
    OnSince112,
}

/// The values under which pintail does as dbt does.
#[derive(Clone, Copy, PartialEq)]
enum Honoured {
    Both,
    Only(bool),
}

#[rustfmt::skip]
const BEHAVIOURS: &[(&str, Usually, Honoured)] = {
    use Honoured::{Both, Only};
    use Usually::{Off, On, OnSince112};
    &[
        ("skip_nodes_if_on_run_start_fails", OnSince112, Both),
        ("require_batched_execution_for_custom_microbatch_strategy", OnSince112, Both),
        ("require_nested_cumulative_type_params", OnSince112, Both),
        ("require_all_warnings_handled_by_warn_error", OnSince112, Both),
        ("require_yaml_configuration_for_mf_time_spines", OnSince112, Both),
        ("validate_macro_args", OnSince112, Both),
        ("state_modified_compare_more_unrendered_values", OnSince112, Only(true)),
        ("source_freshness_run_project_hooks", On, Both),
        ("require_resource_names_without_spaces", On, Both),
        ("require_generic_test_arguments_property", On, Both),
        ("require_explicit_package_overrides_for_builtin_materializations", On, Only(true)),
        ("enable_truthy_nulls_equals_macro", Off, Both),
        ("duckdb_float_as_double", Off, Both),
        ("require_ref_searches_node_package_before_root", Off, Both),
        ("allow_jinja_file_extensions", Off, Both),
        ("latest_version_pointer_enabled_by_default", Off, Both),
        ("require_corrected_analysis_fqns", Off, Both),
        // pintail always does what these ask for.
        ("require_sql_header_in_test_configs", Off, Both),
        ("require_unique_project_resource_names", Off, Both),
        ("require_valid_schema_from_generate_schema_name", Off, Both),
        ("state_modified_compare_vars", Off, Both),
        ("support_custom_ref_kwargs", Off, Both),
    ]
};

/// Gives each its value among `args`, and names what is set to no effect.
pub(super) fn add(
    args: &mut JsonMap,
    root: Option<&Package>,
    in_project: Option<&Yaml>,
    notes: &mut Diagnostics,
) {
    let is_for_112 = !root.is_some_and(asks_for_older_dbt);
    for (key, usually, _) in BEHAVIOURS {
        let is_on = *usually == Usually::On || (*usually == Usually::OnSince112 && is_for_112);
        args.insert((*key).into(), is_on.into());
    }
    for entry in in_project.map_or(&[][..], Yaml::entries) {
        let value = entry.value.to_json();
        let message = if let Some(flag) = FLAGS.iter().find(|flag| flag.key() == *entry.name) {
            let name = &entry.name;
            (!flag.may_stand_in_project()).then(|| {
                format!("as in dbt, `{name}` has no effect under `flags`; pass --{}", flag.name)
            })
        } else {
            let is_ignored = match BEHAVIOURS.iter().find(|(key, ..)| **key == *entry.name) {
                Some((.., Honoured::Both)) => false,
                Some((.., Honoured::Only(only))) => value != *only,
                None => value != false,
            };
            args.insert(entry.name.to_string(), value);
            is_ignored.then(|| format!("the flag `{}` has no effect in pintail", entry.name))
        };
        notes.0.extend(message.map(|message| Diagnostic::info(message).at(&entry.place)));
    }
}

fn asks_for_older_dbt(root: &Package) -> bool {
    let ranges = root.spec.get("require-dbt-version").map(|ranges| text_list(&ranges.to_json()));
    let required = ranges.and_then(|ranges| Requirement::parse(&ranges).ok());
    required.is_some_and(|required| required.allows_only_older_dbt())
}

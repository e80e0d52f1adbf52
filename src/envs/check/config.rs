//! The rule about config keys that nothing reads.

use std::sync::Arc;

use super::{Finding, Subject};
use crate::diagnostic::{Result, closest};
use crate::envs::resolved;
use crate::manifest::{Config, ConfigKey, Kind, Node, Setting};
use crate::{HashMap, HashSet};

/// The keys of dbt and dbt-duckdb that have no `ConfigKey`.
const OF_DBT: &str = "catalog catalog_name csv_read_options description fast formatter \
    glue_database json_read_options latest_version_pointer merge_exclude_columns \
    merge_insert_condition merge_returning_columns merge_update_columns \
    merge_update_set_expressions on_error overrides parquet_read_options partition_columns \
    post_hook pre_hook type volatility runtime_version entry_point";

/// Other adapters, each with those of its keys that have no `ConfigKey`.
const OF_ADAPTERS: [(&[&str], &str); 8] = [
    (&["duckdb", "postgres"], ""),
    (&["redshift"], "auto_refresh query_group"),
    (
        &["snowflake"],
        "adapter_properties base_location_root base_location_subpath change_tracking copy_tags \
        data_retention_time_in_days external_access_integrations external_volume iceberg_version \
        immutable_where imports initialize max_data_extension_time_in_days overwrite_columns \
        python_version refresh_mode refresh_warehouse row_access_policy scheduler secrets \
        snowflake_initialization_warehouse storage_serialization_policy table_format table_tag \
        target_file_size use_anonymous_sproc",
    ),
    (
        &["bigquery"],
        "batch_id dataproc_cluster_name dataproc_region enable_change_history \
        enable_list_inference enable_refresh gcs_bucket grant_access_to intermediate_format \
        jar_file_uri job_execution_timeout_seconds labels_from_meta max_staleness \
        notebook_template_id refresh_interval_minutes reservation resource_tags storage_uri \
        timeout dataset project target_dataset target_project",
    ),
    (
        &["spark", "databricks"],
        "additional_libs auto_liquid_cluster cluster_id compression create_notebook \
        databricks_compute databricks_tags environment_dependencies environment_key http_path \
        include_full_name_in_path incremental_apply_config_changes index_url job_cluster_config \
        matched_condition merge_actions_explicit merge_with_schema_evolution \
        not_matched_by_source_action not_matched_by_source_condition not_matched_condition \
        persist_constraints python_job_config row_filter schedule skip_matched_step \
        skip_not_matched_step source_alias target_alias use_materialization_v2 \
        use_safer_relation_operations use_uniform user_folder_for_python view_update_via_alter \
        workflow_job_config zorder",
    ),
    (
        &["athena"],
        "bucket_count bucketed_by delete_condition engine_config field_delimiter force_batch ha \
        insert_condition lf_grants lf_inherited_tags lf_tags lf_tags_columns lf_tags_config \
        native_drop partitions_limit s3_data_dir s3_data_naming s3_tmp_table_dir seed_by_insert \
        seed_s3_upload_args spark_cross_account_catalog spark_encryption spark_requester_pays \
        polling_interval table_type temp_schema unique_tmp_table_suffix update_condition \
        versions_to_keep work_group write_compression",
    ),
    (&["trino"], "grace_period on_table_exists properties view_security views_enabled"),
    (&["sqlserver", "fabric", "synapse"], "as_columnstore auto_provision_aad_principals index"),
];

/// Keys of adapters whose lists are not complete here: ClickHouse's, StarRocks's and Doris's.
const OF_OTHERS: &str = "distributed_by engine inserts_only keys order_by primary_key projections \
    query_settings refresh_method settings sharding_key ttl";

/// Keys worth suggesting that no kind of node has a default for.
#[rustfmt::skip]
const OFTEN_SET: [ConfigKey; 17] = {
    use ConfigKey::*;
    [
        SqlHeader, Indexes, IncrementalPredicates, MergeClauses, MergeUpdateCondition, Location,
        Format, Options, ExternalLocation, HardDeletes, InvalidateHardDeletes, PartitionedBy,
        PartitionBy, ClusterBy, Transient, SnowflakeWarehouse, FileFormat,
    ]
};

fn listed_keys() -> impl Iterator<Item = &'static str> {
    let lists = OF_ADAPTERS.iter().map(|(_, keys)| *keys).chain([OF_DBT, OF_OTHERS]);
    lists.flat_map(str::split_whitespace)
}

/// The key that this one is most likely a slip for.
fn meant(key: &str) -> Option<String> {
    let defaults: Vec<Config> = Kind::all().map(Config::new).collect();
    let of_kinds = defaults.iter().flat_map(Config::iter).map(|(name, _)| name.as_str());
    let others = OFTEN_SET.iter().map(|key| key.name());
    closest(key, of_kinds.chain(others).chain(listed_keys().map(|key| -> &str { key })))
}

/// `config.get('key')`, `config['key']`, `config.key`, or a source location's `{key}`.
fn reads(text: &str, key: &str) -> bool {
    text.match_indices(key).any(|(at, _)| {
        let (before, after) = (&text[..at], &text[at + key.len()..]);
        match after.strip_prefix(['\'', '"']) {
            // Before a colon it is being set.
            Some(rest) if before.ends_with(['\'', '"']) => !rest.trim_start().starts_with(':'),
            _ if after.starts_with(|c: char| c.is_alphanumeric() || c == '_') => false,
            _ => before.ends_with("config.") || (before.ends_with('{') && after.starts_with('}')),
        }
    })
}

/// All that may read a config.
fn readers<'s>(subject: &'s Subject) -> Vec<&'s str> {
    let workspace = subject.workspace;
    let macros = workspace.macros.all().iter().filter(|info| !info.is_built_in());
    let mut texts: Vec<&str> = macros.map(|info| info.definition.whole.text()).collect();
    for package in &workspace.project.packages {
        texts.extend(package.files.iter().map(|file| &*file.source.text));
        let files = package.properties.iter().map(|file| &file.yaml);
        for yaml in files.chain([&package.spec]).chain(&workspace.project.selectors) {
            yaml.each_text(&mut |text, _| texts.push(text));
        }
    }
    texts
}

pub fn unknown_config(subject: &Subject) -> Result<Vec<Finding>> {
    let listed: HashSet<&str> = listed_keys().collect();
    let mut unknown: Vec<(&Arc<Node>, &Arc<Setting>)> = Vec::new();
    for (_, parsed) in resolved(subject.environments) {
        let nodes = parsed.manifest.nodes().iter().chain(&parsed.manifest.disabled);
        // A plugin is handed the whole config.
        for node in nodes.filter(|node| node.config.value(ConfigKey::Plugin).is_null()) {
            let settings = node.config.settings().iter().filter(|setting| {
                ConfigKey::from_name(&setting.key).is_none()
                    && !listed.contains(setting.key.as_str())
                    // In `dbt_project.yml`, a folder with nothing under it.
                    && !setting.value.is_null()
                    && !subject.is_in_package(&setting.place)
            });
            unknown.extend(settings.map(|setting| (node, setting)));
        }
    }
    let knows_adapters = resolved(subject.environments).all(|(_, parsed)| {
        OF_ADAPTERS.iter().any(|(names, _)| names.contains(&&*parsed.globals.target.adapter))
    });
    let readers = readers(subject);
    let fix_for = |key: &str| {
        let meant = meant(key);
        // SQL may quote any word, so a near miss has to stand where a config is being read.
        let is_read = |text: &&str| match meant {
            Some(_) => {
                text.contains(key)
                    && text.lines().any(|line| {
                        ["config", "get(", "location"].iter().any(|mark| line.contains(mark))
                            && reads(line, key)
                    })
            }
            None => reads(text, key),
        };
        if readers.iter().any(is_read) {
            return None;
        }
        if ["columns", "data_tests", "tests", "constraints", "versions"].contains(&key) {
            return Some(
                "it belongs beside `config` in a properties file, not under it".to_owned(),
            );
        }
        match meant {
            Some(meant) => Some(format!("did you mean `{meant}`?")),
            None => knows_adapters.then(|| "remove it, or move it under `meta`".to_owned()),
        }
    };
    let mut fixes = HashMap::default();
    let mut findings = Vec::new();
    for (node, setting) in unknown {
        let key = setting.key.as_str();
        let Some(fix) = fixes.entry(key).or_insert_with(|| fix_for(key)) else { continue };
        let message = format!("`{key}` has no effect: it is no config, and no macro reads it");
        findings.push(Finding::new(&setting.place, message, &*fix).of(node).caused_by(key));
    }
    Ok(findings)
}

//! The semantic layer as dbt 1.12 spells it: a semantic model and its metrics under a model, and
//! metrics without `type_params`. Each is put into the older spelling, which has the manifest's shape.

use std::sync::Arc;

use serde_json::json;

use super::{element, extend, inherit_meta, items, picked, rendered};
use crate::Json;
use crate::diagnostic::Result;
use crate::manifest::{ConfigKey, Kind, Layer, Manifest, Node, Ref, Setting};
use crate::parse::Parser;
use crate::parse::broken::ParsedNode;
use crate::parse::properties::Listed;
use crate::project::yaml::Yaml;
use crate::project::{BaseContext, plain_text};

impl Parser<'_> {
    pub(super) fn declared_under_models(&self, manifest: &Manifest) -> Vec<ParsedNode> {
        self.each_entry("models", Kind::SemanticModel, |entry| {
            let Some(declared) = entry.yaml.get("semantic_model") else { return Ok(Vec::new()) };
            let base_context = self.yaml_context(entry.package);
            declared.allow_keys(&["name", "enabled", "group", "config"])?;
            let settings = base_context.render(declared)?;
            let model = base_context.text(entry.yaml.require("name", "each entry")?)?;
            let package = &self.globals.project.packages[entry.package].name;
            let described = manifest.resolve(&Ref::node(&model, None), package, package);
            let Some(described) = described else { return Ok(Vec::new()) };
            if settings == false || settings["enabled"] == false {
                return Ok(Vec::new());
            }
            let node =
                self.semantic_model_of(&manifest[described], entry, &settings, &base_context)?;
            let time = base_context.field(entry.yaml, "agg_time_dimension")?;
            let owner = Owner { name: &node.name, agg_time_dimension: time.as_deref() };
            let metric = |yaml| self.metric(Listed { yaml, ..entry }, Some(&owner));
            let mut nodes: Vec<_> = entry.yaml.list("metrics")?.iter().map(metric).collect();
            nodes.push(Ok(node));
            Ok(nodes)
        })
    }

    fn semantic_model_of(
        &self,
        model: &Node,
        entry: Listed,
        settings: &Json,
        base_context: &Arc<BaseContext>,
    ) -> Result<Node> {
        let name = settings["name"].as_str().unwrap_or(&model.name);
        let mut node = entry.node(Kind::SemanticModel, name, self.globals);
        node.refs.push((Ref::node(&model.name, None), node.place.clone()));
        node.description.clone_from(&model.description);
        let is_enabled = Json::from(settings["config"].is_object().then_some(true));
        let given = [
            (ConfigKey::Enabled, &is_enabled),
            (ConfigKey::Group, &settings["group"]),
            (ConfigKey::Meta, &settings["config"]["meta"]),
        ];
        let mut own = Vec::new();
        for (key, value) in given.into_iter().filter(|(_, value)| !value.is_null()) {
            own.push(Arc::new(Setting::new(
                key.name(),
                value.clone(),
                Layer::Properties,
                &node.place,
            )?));
        }
        self.layers.configure(&mut node, entry.package, &own);

        let derived = entry.yaml.get("derived_semantics");
        let derived = derived.map(|yaml| rendered(yaml, base_context)).transpose()?;
        let derived = derived.unwrap_or_default();
        let of_columns = |key: &'static str| {
            model.columns.iter().filter_map(move |column| {
                let declared = column.extra.get(key).filter(|declared| !declared.is_null())?;
                let mut given =
                    if declared.is_object() { declared.clone() } else { json!({"type": declared}) };
                let name = given["name"].as_str().unwrap_or(&column.name).to_owned();
                if name != column.name {
                    given["expr"] = column.name.as_str().into();
                }
                given["name"] = name.into();
                if given["description"].is_null() {
                    given["description"] = column.description.as_str().into();
                }
                let mut meta = column.meta.clone();
                meta.extend(given["config"]["meta"].as_object().cloned().unwrap_or_default());
                given["config"] = json!({"meta": meta});
                if declared.is_object() {
                    given["granularity"] = column.granularity.as_deref().into();
                }
                Some(given)
            })
        };
        let all = |key, list| of_columns(key).chain(items(derived.get(list)).cloned());
        let fields = json!({
            "model": format!("ref('{}')", model.name),
            "label": null,
            "defaults": {"agg_time_dimension": base_context.field(entry.yaml, "agg_time_dimension")?},
            "primary_entity": base_context.field(entry.yaml, "primary_entity")?,
            "node_relation": null,
            "entities": all("entity", "entities").map(|it| element(&it, "type role")).collect::<Json>(),
            "measures": [],
            "dimensions": all("dimension", "dimensions").map(dimension).collect::<Json>(),
        });
        extend(&mut node, fields);
        inherit_meta(&mut node);
        Ok(node)
    }
}

/// The semantic model under which a metric stands.
pub(super) struct Owner<'o> {
    pub name: &'o str,
    agg_time_dimension: Option<&'o str>,
}

fn dimension(mut given: Json) -> Json {
    if given["granularity"].is_string() {
        let bounds = &given["validity_params"];
        let validity = bounds.is_object().then(
            || json!({"is_start": bounds["is_start"] == true, "is_end": bounds["is_end"] == true}),
        );
        given["type_params"] =
            json!({"time_granularity": given["granularity"], "validity_params": validity});
    }
    element(&given, "type is_partition type_params")
}

/// The `type_params` of a metric that has its parameters at its top.
pub(super) fn type_params(given: &Json, yaml: &Yaml, owner: Option<&Owner>) -> Result<Json> {
    let subset = |keys: &[(&str, &str)]| -> Json {
        keys.iter().filter_map(|(from, to)| Some((*to, given.get(from)?.clone()))).collect()
    };
    let same = |keys: &[&str]| subset(&keys.iter().map(|key| (*key, *key)).collect::<Vec<_>>());
    let needs = |keys: &[&str], kind: &str| {
        keys.iter().try_for_each(|key| yaml.require(key, &format!("a {kind} metric")).map(drop))
    };
    let mut params = subset(&[
        ("expr", "expr"),
        ("numerator", "numerator"),
        ("denominator", "denominator"),
        ("input_metrics", "metrics"),
        ("join_to_timespine", "join_to_timespine"),
    ]);
    params["is_private"] = (given["hidden"] == true).into();
    match plain_text(&given["type"]).to_lowercase().as_str() {
        "simple" => {
            needs(&["agg"], "simple")?;
            let owner = owner.ok_or_else(|| {
                yaml.error("a simple metric stands under the model that it aggregates")
                    .hint("move it to that model's `metrics`")
            })?;
            params["metric_aggregation_params"] = aggregation(given, owner);
        }
        "cumulative" => {
            needs(&["input_metric"], "cumulative")?;
            params["cumulative_type_params"] = same(&["window", "grain_to_date", "period_agg"]);
            params["cumulative_type_params"]["metric"] = given["input_metric"].clone();
        }
        "conversion" => {
            needs(&["entity", "base_metric", "conversion_metric"], "conversion")?;
            params["conversion_type_params"] = same(&[
                "entity",
                "calculation",
                "window",
                "constant_properties",
                "base_metric",
                "conversion_metric",
            ]);
        }
        _ => {}
    }
    Ok(params)
}

fn aggregation(given: &Json, owner: &Owner) -> Json {
    let is = |kind: &str| plain_text(&given["percentile_type"]).eq_ignore_ascii_case(kind);
    let non_additive = given.get("non_additive_dimension").map(|it| {
        let groupings = crate::project::text_list(&it["group_by"]);
        json!({"name": it["name"], "window_choice": it["window_agg"], "window_groupings": groupings})
    });
    json!({
        "semantic_model": owner.name,
        "agg": picked(given, "agg")["agg"],
        "agg_params": {
            "percentile": given["percentile"],
            "use_discrete_percentile": is("discrete"),
            "use_approximate_percentile": is("continuous"),
        },
        "agg_time_dimension": given["agg_time_dimension"].as_str().or(owner.agg_time_dimension),
        "non_additive_dimension": non_additive,
    })
}

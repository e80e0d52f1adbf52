//! Semantic models, metrics and saved queries. Nothing is built from them: they take their place in
//! the graph, and go into `manifest.json` in the shape that its schema asks for.

mod inline;

use std::sync::Arc;

use serde_json::json;

use super::Parser;
use super::broken::ParsedNode;
use super::properties::Listed;
use crate::Json;
use crate::diagnostic::{Diagnostic, Result};
use crate::manifest::{ConfigKey, Details, Kind, Manifest, Node, Ref};
use crate::project::yaml::{Shape, Yaml};
use crate::project::{BaseContext, text_list};

impl Parser<'_> {
    /// `manifest` has the models.
    pub(super) fn semantic_layer(&self, manifest: &Manifest) -> Vec<ParsedNode> {
        let mut nodes = self
            .each_entry("semantic_models", Kind::SemanticModel, |entry| self.semantic_model(entry));
        nodes.extend(self.declared_under_models(manifest));
        let mut metrics =
            self.each_entry("metrics", Kind::Metric, |entry| Ok(vec![self.metric(entry, None)]));
        // A measure belongs to a semantic model, so a metric of it depends on that model.
        for metric in metrics.iter_mut().flatten() {
            for measure in field(metric, "type_params")["input_measures"]
                .as_array()
                .cloned()
                .unwrap_or_default()
            {
                let has_it = |model: &&Node| {
                    items(Some(field(model, "measures"))).any(|own| own["name"] == measure["name"])
                };
                let owner = nodes.iter().flatten().find(has_it);
                metric.refs.extend(owner.map(|owner| {
                    (Ref::SemanticModel { name: owner.name.clone() }, metric.place.clone())
                }));
            }
        }
        nodes.extend(metrics);
        nodes.extend(
            self.each_entry("saved_queries", Kind::SavedQuery, |entry| self.saved_query(entry)),
        );
        nodes
    }

    fn metric(&self, entry: Listed, owner: Option<&inline::Owner>) -> Result<Node> {
        let base_context = self.yaml_context(entry.package);
        let mut node = self.declared(Kind::Metric, entry, &[], &base_context)?;
        let mut given = rendered(entry.yaml, &base_context)?;
        if given["type"].is_null() {
            given["type"] = "simple".into();
        }
        let behaviours = &self.globals.invocation.options.behaviours;
        match entry.yaml.get("type_params") {
            Some(params) if behaviours.require_nested_cumulative_type_params => {
                if let Some(old) = params
                    .entry("window")
                    .or(params.entry("grain_to_date"))
                    .filter(|old| !old.value.is_null())
                {
                    let message =
                        format!("a metric's `{}` goes under `cumulative_type_params`", old.name);
                    return Err(Diagnostic::error(message).at(&old.place).hint(
                        "move it there, or set the flag `require_nested_cumulative_type_params: false`",
                    ));
                }
            }
            Some(_) => {}
            None => given["type_params"] = inline::type_params(&given, entry.yaml, owner)?,
        }
        if let Some(name) =
            given["type_params"]["metric_aggregation_params"]["semantic_model"].as_str()
        {
            node.refs.push((Ref::SemanticModel { name: name.to_owned() }, node.place.clone()));
        }
        Ok(metric(node, &given))
    }

    /// With a metric for each measure that asks for one.
    fn semantic_model(&self, entry: Listed) -> Result<Vec<Result<Node>>> {
        let base_context = self.yaml_context(entry.package);
        let model = entry.yaml.require("model", "a semantic model")?;
        let mut node =
            self.declared(Kind::SemanticModel, entry, std::slice::from_ref(model), &base_context)?;
        let given = rendered(entry.yaml, &base_context)?;
        let each = |list: &str, keys: &str| {
            items(given.get(list)).map(|item| element(item, keys)).collect::<Json>()
        };
        extend(&mut node, picked(&given, "model label defaults primary_entity"));
        let lists = json!({
            "node_relation": null,
            "entities": each("entities", "type role"),
            "measures": each("measures", "agg create_metric agg_params non_additive_dimension agg_time_dimension"),
            "dimensions": each("dimensions", "type is_partition type_params"),
        });
        extend(&mut node, lists);
        inherit_meta(&mut node);
        let mut nodes = Vec::new();
        for measure in
            items(given.get("measures")).filter(|measure| measure["create_metric"] == true)
        {
            let name = measure["name"].as_str().unwrap_or_default();
            let mut made = metric(
                entry.node(Kind::Metric, name, self.globals),
                &json!({"type": "simple", "type_params": {"measure": name}}),
            );
            made.refs.push((Ref::SemanticModel { name: node.name.clone() }, node.place.clone()));
            self.layers.configure(&mut made, entry.package, &[]);
            made.config.set(
                ConfigKey::Enabled,
                (made.config.is_enabled() && node.config.is_enabled()).into(),
            );
            let is_declared =
                |other: &Listed| other.yaml.get("name").and_then(Yaml::as_str) == Some(name);
            nodes.extend(
                (!self.patches.section("metrics").iter().any(is_declared)).then_some(Ok(made)),
            );
        }
        nodes.push(Ok(node));
        Ok(nodes)
    }

    fn saved_query(&self, entry: Listed) -> Result<Vec<Result<Node>>> {
        let base_context = self.yaml_context(entry.package);
        let mut node = self.declared(Kind::SavedQuery, entry, &[], &base_context)?;
        let given = rendered(entry.yaml, &base_context)?;
        let query = &given["query_params"];
        let metrics = text_list(&query["metrics"]);
        node.refs.extend(
            metrics
                .iter()
                .map(|name| (Ref::Metric { name: name.clone() }, node.place.clone()))
                .collect::<Vec<_>>(),
        );
        let export = |export: &Json| {
            let setting =
                |key: ConfigKey| export["config"].get(key.name()).unwrap_or(node.config.value(key));
            let config = json!({"export_as": setting(ConfigKey::ExportAs), "schema_name": setting(ConfigKey::Schema), "alias": setting(ConfigKey::Alias)});
            json!({"name": export["name"], "config": config})
        };
        let fields = json!({
            "label": given["label"],
            "exports": items(given.get("exports")).map(export).collect::<Json>(),
            "query_params": {
                "metrics": metrics, "group_by": text_list(&query["group_by"]), "where": filter(&query["where"]),
                "order_by": text_list(&query["order_by"]), "limit": query["limit"],
            },
        });
        extend(&mut node, fields);
        Ok(vec![Ok(node)])
    }

    /// A semantic model repeats the relation of its model, which is known once refs are resolved.
    pub(super) fn complete_semantic_layer(&self, manifest: &mut Manifest) {
        let models = manifest.iter().filter(|(_, node)| node.kind == Kind::SemanticModel);
        for (id, parent) in
            models.filter_map(|(id, node)| Some((id, *node.parents.first()?))).collect::<Vec<_>>()
        {
            let model = &manifest[parent];
            let relation = json!({
                "alias": model.alias, "schema_name": model.schema, "database": model.database, "relation_name": model.relation_name,
            });
            extend(manifest.node_mut(id), json!({"node_relation": relation}));
        }
    }
}

fn metric(mut node: Node, given: &Json) -> Node {
    let params = &given["type_params"];
    let mut shaped = picked(
        params,
        "expr grain_to_date window measure conversion_type_params metric_aggregation_params join_to_timespine is_private",
    );
    let mut measures = Vec::new();
    let mut measure = |given: &Json| {
        measures.push(input(given, "alias join_to_timespine fill_nulls_with"));
        measures.last().cloned().unwrap_or_default()
    };
    if let Some(given) = params.get("measure") {
        shaped["measure"] = measure(given);
    }
    if let Some(given) = params.get("conversion_type_params") {
        shaped["conversion_type_params"] =
            picked(given, "entity calculation window constant_properties");
        for key in ["base_measure", "conversion_measure"] {
            shaped["conversion_type_params"][key] =
                given.get(key).map(&mut measure).unwrap_or_default();
        }
    }
    let mut other_metric = |given: &Json| {
        let shaped = input(given, "alias offset_window offset_to_grain");
        node.refs.push((
            Ref::Metric { name: shaped["name"].as_str().unwrap_or_default().to_owned() },
            node.place.clone(),
        ));
        shaped
    };
    for key in ["numerator", "denominator"] {
        shaped[key] = params.get(key).map(&mut other_metric).unwrap_or_default();
    }
    shaped["metrics"] = items(params.get("metrics")).map(&mut other_metric).collect();
    for key in ["base_metric", "conversion_metric"] {
        if let Some(given) = params["conversion_type_params"].get(key) {
            shaped["conversion_type_params"][key] = other_metric(given);
        }
    }
    shaped["cumulative_type_params"] = Json::Null;
    if picked(given, "type")["type"] == "cumulative" {
        let mut own = picked(&params["cumulative_type_params"], "window grain_to_date period_agg");
        // These two may still stand where they used to.
        for key in ["window", "grain_to_date"] {
            if own[key].is_null() {
                own[key] = shaped[key].clone();
            }
        }
        if let Some(given) = params["cumulative_type_params"].get("metric") {
            own["metric"] = other_metric(given);
        }
        shaped["cumulative_type_params"] = own;
    }
    shaped["input_measures"] = measures.into();
    let label = given.get("label").cloned().unwrap_or_else(|| node.name.clone().into());
    extend(&mut node, picked(given, "type time_granularity"));
    extend(
        &mut node,
        json!({"label": label, "type_params": shaped, "filter": filter(&given["filter"])}),
    );
    node
}

/// Renders all but the filters, whose Jinja is MetricFlow's.
fn rendered(yaml: &Yaml, base_context: &Arc<BaseContext>) -> Result<Json> {
    match &yaml.shape {
        Shape::List(all) => all.iter().map(|item| rendered(item, base_context)).collect(),
        Shape::Map(entries) => {
            let is_filter = |name: &str| matches!(name, "filter" | "where");
            let given = entries.iter().filter(|entry| !entry.value.is_null());
            given
                .map(|e| {
                    Ok((
                        &*e.name,
                        if is_filter(&e.name) {
                            e.value.to_json()
                        } else {
                            rendered(&e.value, base_context)?
                        },
                    ))
                })
                .collect()
        }
        Shape::Scalar(_) => base_context.render(yaml),
    }
}

/// Each element of a semantic model has that model's `meta` under its own.
fn inherit_meta(model: &mut Node) {
    let shared = model.config.value(ConfigKey::Meta).as_object().cloned().unwrap_or_default();
    let Details::Semantic(body) = &mut model.details else { return };
    let lists = body
        .iter_mut()
        .filter(|(key, _)| ["entities", "measures", "dimensions"].contains(&key.as_str()));
    for element in lists.filter_map(|(_, list)| list.as_array_mut()).flatten() {
        let mut meta = shared.clone();
        meta.extend(element["config"]["meta"].as_object().cloned().unwrap_or_default());
        element["config"]["meta"] = meta.into();
    }
}

fn items(list: Option<&Json>) -> impl Iterator<Item = &Json> {
    list.and_then(Json::as_array).into_iter().flatten()
}

fn field<'n>(node: &'n Node, key: &str) -> &'n Json {
    match &node.details {
        Details::Semantic(body) => body.get(key).unwrap_or(&Json::Null),
        _ => &Json::Null,
    }
}

fn extend(node: &mut Node, fields: Json) {
    let Json::Object(fields) = fields else { return };
    match &mut node.details {
        Details::Semantic(body) => body.extend(fields),
        details => *details = Details::Semantic(fields),
    }
}

/// Each of `keys` in its full form, or with its default: packages tell none from undefined.
fn picked(given: &Json, keys: &str) -> Json {
    let full = |key: &str, value: &Json| match (key, value.as_str()) {
        ("window" | "offset_window", Some(window)) => {
            let (count, unit) = window.split_once(' ').unwrap_or(("1", window));
            json!({"count": count.parse::<i64>().unwrap_or(1), "granularity": unit.trim().trim_end_matches('s').to_lowercase()})
        }
        ("type" | "agg" | "calculation", Some(name)) => name.to_lowercase().into(),
        ("expr", None) => crate::project::plain_text(value).into(),
        ("non_additive_dimension", _) => {
            let groupings = text_list(&value["window_groupings"]);
            json!({"name": value["name"], "window_choice": value["window_choice"], "window_groupings": groupings})
        }
        _ => value.clone(),
    };
    let default = |key: &str| match key {
        "create_metric" | "is_partition" | "join_to_timespine" => false.into(),
        "period_agg" => "first".into(),
        "calculation" => "conversion_rate".into(),
        _ => Json::Null,
    };
    let field = |key| given.get(key).map_or_else(|| default(key), |value| full(key, value));
    keys.split(' ').map(|key| (key, field(key))).collect()
}

fn element(given: &Json, keys: &str) -> Json {
    let mut shaped = picked(given, &format!("name description label expr {keys}"));
    shaped["config"] = json!({"meta": given["config"].get("meta").unwrap_or(&json!({}))});
    shaped
}

/// A measure or metric that another metric reads: its name, or a mapping.
fn input(given: &Json, keys: &str) -> Json {
    let mut shaped = picked(given, keys);
    shaped["name"] = given.get("name").unwrap_or(given).clone();
    shaped["filter"] = filter(&given["filter"]);
    shaped
}

fn filter(given: &Json) -> Json {
    let templates: Vec<_> =
        text_list(given).into_iter().map(|sql| json!({"where_sql_template": sql})).collect();
    if templates.is_empty() { Json::Null } else { json!({"where_filters": templates}) }
}

//! What only one kind of node has.

use std::sync::Arc;

use serde::Serialize;

use super::node::Ref;
use crate::{Json, JsonMap};

#[derive(Clone, Default)]
pub enum Details {
    #[default]
    None,
    /// Of a model that a properties file describes.
    Model(Box<ModelDetails>),
    Seed {
        /// Its package's folder.
        root_path: String,
    },
    Hook {
        /// Among its package's hooks for the same moment.
        index: usize,
    },
    GenericTest(Box<GenericTest>),
    Source(Box<Source>),
    UnitTest(Box<UnitTest>),
    Exposure(Box<Exposure>),
    /// The body of a semantic model, metric or saved query, which only passes through to `manifest.json`.
    Semantic(JsonMap),
}

#[derive(Clone)]
pub struct ModelDetails {
    /// Those of the whole table.
    pub constraints: Vec<Json>,
    /// In ISO 8601.
    pub deprecation_date: Option<String>,
    pub time_spine: Option<Json>,
}

#[derive(Clone)]
pub struct GenericTest {
    pub name: String,
    pub namespace: Option<String>,
    /// As written, with `model` and `column_name`.
    pub kwargs: JsonMap,
    /// Those of them that JSON cannot hold, as a template sees them.
    pub typed_kwargs: Vec<(String, crate::jinja::Value)>,
    pub subject: Ref,
    pub column: Option<String>,
    pub file_key: String,
    /// The model that it tests, and that model's group.
    pub attached: Option<Arc<str>>,
    pub group: Option<String>,
}

impl GenericTest {
    pub fn macro_name(&self) -> String {
        let prefix =
            self.namespace.as_ref().map(|namespace| format!("{namespace}.")).unwrap_or_default();
        format!("{prefix}test_{}", self.name)
    }
}

#[derive(Clone)]
pub struct Source {
    /// Of the source. The node's own name is the table's.
    pub name: String,
    pub description: String,
    pub meta: JsonMap,
    pub loader: String,
    pub external: Option<Json>,
    /// For each part of its name, and for `column`: true, false or null.
    pub quoting: Json,
    pub unrendered_database: Json,
    pub unrendered_schema: Json,
}

/// Its JSON is what a unit test's checksum covers, so the order of the fields counts.
#[derive(Clone, Serialize)]
pub struct UnitTest {
    pub model: String,
    pub given: Vec<UnitTestInput>,
    pub expect: Fixture,
    pub overrides: Option<Overrides>,
    /// Of the model.
    pub version: Option<Json>,
}

#[derive(Clone, Serialize)]
pub struct UnitTestInput {
    #[serde(flatten)]
    pub fixture: Fixture,
    /// The likes of `ref('orders')`, or `this`.
    pub input: String,
}

#[derive(Clone, Serialize)]
pub struct Fixture {
    /// A list of mappings, or text for the format `sql`.
    pub rows: Json,
    pub format: FixtureFormat,
    /// The stem of the file that the rows came from.
    #[serde(rename = "fixture")]
    pub file: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FixtureFormat {
    Dict,
    Csv,
    Sql,
}

/// Each is a mapping from a name to the value that stands in for it.
#[derive(Clone, Default, Serialize)]
pub struct Overrides {
    pub macros: Json,
    pub vars: Json,
    pub env_vars: Json,
}

#[derive(Clone)]
pub struct Exposure {
    /// Its `type`, such as a dashboard.
    pub kind: Json,
    pub owner: Json,
    pub label: Option<String>,
    pub maturity: Option<String>,
    pub url: Option<String>,
}

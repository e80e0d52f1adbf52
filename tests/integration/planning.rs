//! Plans, made with no database.

use pintail::diagnostic::Result;
use pintail::engine::Mode;
use pintail::engine::Reached;
use pintail::graph::Dag;
use pintail::manifest::NodeId;
use pintail::parse::Parsed;
use pintail::run::{DeferSource, Inventory, Plan, Request, Task};
use pintail::sql::RelationName;

use crate::parsing::{parse, shop_with};

const TESTS: (&str, &str) = (
    "models/tests.yml",
    "models: [{name: orders, columns: [{name: id, data_tests: [unique, not_null]}]}]",
);

/// A database with relations of these names.
struct Having(&'static [&'static str]);

impl Inventory for Having {
    fn has(&self, name: &RelationName) -> Result<bool> {
        Ok(self.0.contains(&name.name.as_str()))
    }

    fn reach(&self, _: &DeferSource, theirs: &RelationName, _: &RelationName) -> Result<Reached> {
        Ok(Reached {
            name: RelationName { name: format!("their_{}", theirs.name), ..theirs.clone() },
            is_foreign: true,
        })
    }
}

struct Shop {
    parsed: Parsed,
    dag: Dag,
}

impl Shop {
    fn with(changes: &[(&str, &str)]) -> Shop {
        let parsed = parse(&shop_with(changes));
        Shop { dag: Dag::new(&parsed.manifest).unwrap(), parsed }
    }

    fn id(&self, name: &str) -> NodeId {
        self.parsed.manifest.iter().find(|(_, node)| node.name == name).unwrap().0
    }

    fn request(&self, task: Task, names: &[&str]) -> Request<'_> {
        let selected = self.dag.set_of(names.iter().map(|name| self.id(name)));
        Request::new(&self.parsed, &self.dag, task, selected)
    }

    fn names<'i>(&self, ids: impl IntoIterator<Item = &'i NodeId>) -> Vec<&str> {
        ids.into_iter().map(|id| self.parsed.manifest[*id].name.as_str()).collect()
    }
}

#[test]
fn in_memory_the_missing_ancestors_are_built_first() {
    let shop = Shop::with(&[]);
    let request = shop.request(Task::Show(None), &["totals"]);
    let plan = Plan::new(&request, Mode::Real, &Having(&[])).unwrap();
    assert_eq!(shop.names(&plan.parents.built_first), ["orders", "raw"]);
    assert_eq!(plan.task_for(shop.id("orders")), Task::Execute);
    assert_eq!(plan.task_for(shop.id("totals")), Task::Show(None));
    assert_eq!(plan.total(), 3);

    let plan = Plan::new(&request, Mode::Real, &Having(&["orders"])).unwrap();
    assert_eq!(plan.total(), 1);
}

#[test]
fn in_a_file_only_a_rehearsal_builds_ancestors() {
    let profile = "shop: {target: dev, outputs: {dev: {type: duckdb, path: dev.duckdb}}}";
    let shop = Shop::with(&[("profiles.yml", profile)]);
    let request = shop.request(Task::Execute, &["totals"]);
    let total = |mode| Plan::new(&request, mode, &Having(&[])).unwrap().total();
    assert_eq!(total(Mode::Real), 1);
    assert_eq!(total(Mode::Rehearsal("scratch".into())), 3);
}

#[test]
fn a_parent_is_deferred_only_where_it_is_missing() {
    let profile = "shop: {target: dev, outputs: {dev: {type: duckdb, path: dev.duckdb}}}";
    let shop = Shop::with(&[("profiles.yml", profile)]);
    let defer_source = Some(DeferSource::from_target(&shop.parsed, &shop.parsed).unwrap());
    let request = Request { defer_source, ..shop.request(Task::Execute, &["totals"]) };
    let redirected = |inventory| {
        let plan = Plan::new(&request, Mode::Real, &inventory).unwrap();
        shop.names(plan.parents.redirects.keys())
    };
    assert_eq!(redirected(Having(&["their_orders"])), ["orders"]);
    assert!(redirected(Having(&["orders", "their_orders"])).is_empty());
    assert!(redirected(Having(&[])).is_empty());
}

#[test]
fn the_tests_of_a_model_share_a_step_that_holds_back_its_children_in_a_build() {
    let shop = Shop::with(&[TESTS]);
    let names = ["raw", "orders", "totals", "unique_orders_id", "not_null_orders_id"];
    for tests_gate in [true, false] {
        let request = Request { tests_gate, ..shop.request(Task::Execute, &names) };
        let plan = Plan::new(&request, Mode::Real, &Having(&[])).unwrap();
        let shared = plan.steps.iter().find(|step| step.nodes.len() == 2).unwrap();
        assert_eq!(shared.unblocks.contains(&shop.id("totals")), tests_gate);
    }
}

#[test]
fn compiling_waits_for_nothing_and_runs_no_hook() {
    let project = "name: shop\nprofile: shop\non-run-start: select 1\n";
    let shop = Shop::with(&[("dbt_project.yml", project)]);
    let plan = |task| {
        Plan::new(&shop.request(task, &["raw", "orders", "totals"]), Mode::Real, &Having(&[]))
    };
    let compiling = plan(Task::Compile).unwrap();
    assert!(compiling.steps.iter().all(|step| step.waits_for == 0));
    assert_eq!(compiling.total(), 3);
    assert_eq!(plan(Task::Execute).unwrap().opening_hooks.len(), 1);
}

//! The example project does what its README promises, on each target.

use crate::sandbox::Sandbox;

const RELATIONS: &str = "select table_schema, table_type, count(*) from information_schema.tables
    where table_schema != '_pintail' group by all";

fn example_for(user: &str) -> Sandbox {
    let mut shop = Sandbox::example();
    shop.set_env("USER", user);
    shop
}

#[test]
fn a_bare_run_gives_a_developer_views_in_a_file_of_her_own() {
    let shop = example_for("mia");
    shop.run("run --target dev").assert_exit(0);
    assert_eq!(
        shop.query("dev_mia.duckdb", RELATIONS),
        ["dbt_mia_dev_marts | VIEW | 3", "dbt_mia_dev_staging | VIEW | 5"],
    );
}

#[test]
fn any_user_name_works() {
    let shop = example_for("anne-marie.o'neil");
    shop.run("build").assert_exit(0);
    let orders = "select count(*) from dbt_anne_marie_o_neil_dev_marts.fct_orders";
    assert_eq!(shop.query("dev_anne-marie.o+neil.duckdb", orders), ["18"]);
}

#[test]
fn ci_leaves_no_database_behind() {
    let shop = Sandbox::example();
    shop.run("build --target ci").assert_exit(0);
    let files = shop.root().read_dir().unwrap().map(|entry| entry.unwrap().path());
    assert_eq!(files.filter(|file| file.extension() == Some("duckdb".as_ref())).count(), 0);
}

#[test]
fn prod_merges_changed_orders_into_the_rows_that_dev_sees() {
    let shop = example_for("mia");
    shop.write("pintail.yml", "protected: []");
    shop.run("build --target prod").assert_exit(0);

    let orders = shop.read("data/orders.csv");
    let delivered = orders.replace("shipped,2026-03-11 13:50:00", "delivered,2026-03-16 09:00:00");
    assert_ne!(delivered, orders);
    shop.write("data/orders.csv", delivered);
    shop.run("build --target prod").assert_exit(0);
    shop.run("run --target dev").assert_exit(0);

    assert_eq!(
        shop.query("prod.duckdb", "from marts.fct_orders"),
        shop.query("dev_mia.duckdb", "from dbt_mia_dev_marts.fct_orders"),
    );
}

//! `deps`, against a hub on loopback and repositories in the sandbox.

mod remote;

use std::fs;

use serde_json::json;
use tar::EntryType::{Link, Symlink, XGlobalHeader};

use crate::sandbox::Sandbox;
use remote::{Hub, archive, commit, file, git};

const LOCK: &str = "package-lock.yml";

/// A project, and a hub with three releases of `acme/utils`.
fn project() -> (Sandbox, Hub) {
    let hub = Hub::start();
    for version in ["1.0.0", "1.2.0", "2.0.0"] {
        hub.publish("utils", version, json!({}));
    }
    let mut sandbox = Sandbox::new(&[("dbt_project.yml", "name: shop\nprofile: shop\n")]);
    sandbox.set_env("DBT_PACKAGE_HUB_URL", &format!("{}/", hub.url));
    (sandbox, hub)
}

/// Lists entries, each written as the inside of a YAML mapping.
fn list(sandbox: &Sandbox, entries: &[&str]) {
    let entries: String = entries.iter().map(|entry| format!("  - {{{entry}}}\n")).collect();
    sandbox.write("packages.yml", format!("packages:\n{entries}"));
}

#[track_caller]
fn succeeds(sandbox: &Sandbox, arguments: &str) -> String {
    sandbox.run(arguments).assert_exit(0).output()
}

#[track_caller]
fn fails(sandbox: &Sandbox, arguments: &str, saying: &[&str]) -> String {
    let output = sandbox.run(arguments).assert_exit(2).output();
    for words in saying {
        assert!(output.contains(words), "no `{words}` in:\n{output}");
    }
    output
}

/// Everything in the install folder, each with its `version` file if it has one.
fn installed(sandbox: &Sandbox) -> Vec<String> {
    let describe = |entry: fs::DirEntry| {
        let version = fs::read_to_string(entry.path().join("version")).unwrap_or_default();
        format!("{} {version}", entry.file_name().display()).trim().to_owned()
    };
    let entries = fs::read_dir(sandbox.path("dbt_packages")).into_iter().flatten().flatten();
    let mut all: Vec<_> = entries.map(describe).collect();
    all.sort();
    all
}

#[test]
fn the_lock_file_holds_until_it_is_stale_or_upgraded() {
    let (sandbox, hub) = project();
    list(&sandbox, &["package: acme/utils, version: ['>=1.0.0', '<2.0.0']"]);
    succeeds(&sandbox, "deps --lock");
    assert!(!sandbox.path("dbt_packages").exists());

    hub.publish("utils", "1.10.0", json!({}));
    assert!(succeeds(&sandbox, "deps").contains("2.0.0 is available"));
    assert_eq!(installed(&sandbox), ["utils 1.2.0"]);
    succeeds(&sandbox, "deps --upgrade");
    assert_eq!(installed(&sandbox), ["utils 1.10.0"]);
    list(&sandbox, &["package: acme/utils, version: 1.0.0"]);
    succeeds(&sandbox, "deps");
    assert_eq!(installed(&sandbox), ["utils 1.0.0"]);

    sandbox.write(LOCK, "packages: [\n");
    fails(&sandbox, "deps", &["--upgrade"]);
    succeeds(&sandbox, "deps --upgrade");
}

#[test]
fn the_lock_file_is_the_one_that_dbt_writes() {
    let (mut sandbox, _hub) = project();
    let commit = commit(&sandbox, "one");
    git(&sandbox, "tag v1");
    sandbox.write("café/dbt_project.yml", "name: cafe");
    // The hash covers rendered URLs, so it can be pinned only where those never vary.
    sandbox.set_env("GIT_CONFIG_COUNT", "1");
    sandbox.set_env(
        "GIT_CONFIG_KEY_0",
        &format!("url.{}.insteadOf", sandbox.path("remote").display()),
    );
    sandbox.set_env("GIT_CONFIG_VALUE_0", "file:///kit");
    list(
        &sandbox,
        &[
            "package: acme/utils, version: ['>=1.0.0', '<2.0.0']",
            "git: \"file:///{{ env_var('REPOSITORY', 'kit') }}\", revision: v1, subdirectory: inner",
            "local: café",
        ],
    );
    succeeds(&sandbox, "deps");
    let expected = format!(
        r#"packages:
  - name: utils
    package: acme/utils
    version: 1.2.0
  - git: file:///{{{{ env_var('REPOSITORY', 'kit') }}}}
    name: inner
    revision: {commit}
    subdirectory: inner
  - local: "caf\xE9"
    name: cafe
sha1_hash: 8762845e6d5aa35a04a0292593e2e09400fb21ae
"#
    );
    assert_eq!(sandbox.read(LOCK), expected);
}

#[test]
fn ranges_are_merged_across_packages_and_conflicts_name_who_asked() {
    let (sandbox, hub) = project();
    hub.publish(
        "audit",
        "0.1.0",
        json!({"packages": [{"package": "acme/utils", "version": ["<2.0.0"]}]}),
    );
    list(
        &sandbox,
        &["package: acme/utils, version: '>=1.0.0'", "package: acme/audit, version: 0.1.0"],
    );
    succeeds(&sandbox, "deps");
    assert_eq!(installed(&sandbox), ["audit 0.1.0", "utils 1.2.0"]);

    list(&sandbox, &["package: acme/utils, version: 2.0.0", "package: acme/audit, version: 0.1.0"]);
    fails(&sandbox, "deps", &["this project asks for 2.0.0", "(acme/audit 0.1.0) asks for <2.0.0"]);
}

#[test]
fn prereleases_and_releases_for_another_dbt_are_taken_only_on_request() {
    let (sandbox, hub) = project();
    hub.publish("utils", "2.1.0-rc1", json!({}));
    hub.publish("utils", "3.0.0", json!({"require_dbt_version": [">=2.0.0"]}));
    for (entry, expected) in [
        ("version: '>=1.0.0'", "utils 2.0.0"),
        ("version: '>=1.0.0', install_prerelease: true", "utils 2.1.0-rc1"),
        ("version: '<2.1.0', install_prerelease: true", "utils 2.0.0"),
        ("version: 2.1.0-rc1", "utils 2.1.0-rc1"),
    ] {
        list(&sandbox, &[&format!("package: acme/utils, {entry}")]);
        succeeds(&sandbox, "deps");
        assert_eq!(installed(&sandbox), [expected], "{entry}");
    }
    list(&sandbox, &["package: acme/utils, version: 3.0.0"]);
    fails(&sandbox, "deps", &["3.0.0 requires dbt >=2.0.0"]);
    succeeds(&sandbox, "deps --no-version-check");
    assert_eq!(installed(&sandbox), ["utils 3.0.0"]);
}

#[test]
fn a_renamed_package_installs_with_a_warning_after_a_passing_outage() {
    let (sandbox, hub) = project();
    hub.edit_listing("utils", |listing| listing["redirectnamespace"] = "labs".into());
    hub.fail("/api/v1/acme/utils.json", 1);
    hub.fail("/utils-1.0.0.tar.gz", 1);
    list(&sandbox, &["package: acme/utils, version: 1.0.0"]);
    assert!(succeeds(&sandbox, "deps").contains("acme/utils is now labs/utils"));
    assert_eq!(installed(&sandbox), ["utils 1.0.0"]);
}

#[test]
fn a_failed_download_changes_nothing() {
    let (sandbox, hub) = project();
    list(&sandbox, &["package: acme/utils, version: 1.0.0"]);
    succeeds(&sandbox, "deps");
    let lock = sandbox.read(LOCK);

    hub.publish("audit", "0.1.0", json!({}));
    let mut cut_short = archive(&[file("top/dbt_project.yml", "name: audit")]);
    cut_short.truncate(cut_short.len() - 4);
    hub.serve("/audit-0.1.0.tar.gz", cut_short);
    list(&sandbox, &["package: acme/utils, version: 2.0.0"]);
    let listed = sandbox.read("packages.yml");
    fails(&sandbox, "deps --add-package acme/audit@0.1.0", &["cannot download"]);
    assert_eq!(installed(&sandbox), ["utils 1.0.0"]);
    assert_eq!((sandbox.read(LOCK), sandbox.read("packages.yml")), (lock, listed));
}

#[test]
fn git_revisions_are_tags_branches_and_commits() {
    let (sandbox, _hub) = project();
    let first = commit(&sandbox, "one");
    git(&sandbox, "tag -a 1.10 -m release");
    commit(&sandbox, "two");
    git(&sandbox, "branch feature/x");
    git(&sandbox, "branch 1.10");
    commit(&sandbox, "three");
    for (keys, expected) in [
        ("revision: 1.10", "kit one"),
        ("revision: feature/x", "kit two"),
        (&format!("revision: '{first}'"), "kit one"),
        (&format!("revision: '{first:.8}'"), "kit one"),
        ("revision: feature/x, subdirectory: inner/", "inner two"),
        ("warn-unpinned: false", "kit three"),
    ] {
        list(&sandbox, &[&format!("git: remote, {keys}")]);
        succeeds(&sandbox, "deps --warn-error");
        assert_eq!(installed(&sandbox), [expected], "{keys}");
    }
    assert!(!sandbox.path("dbt_packages/kit/.git").exists());

    list(&sandbox, &["git: remote"]);
    fails(&sandbox, "deps --warn-error", &["follows a branch"]);
    succeeds(&sandbox, "deps");
    commit(&sandbox, "four");
    succeeds(&sandbox, "deps");
    assert_eq!(installed(&sandbox), ["kit three"]);
}

#[test]
fn local_packages_are_linked_and_may_form_a_cycle() {
    let (sandbox, _hub) = project();
    for (name, other) in [("a", "b"), ("b", "./a/")] {
        sandbox.write(format!("{name}/dbt_project.yml"), format!("name: {name}"));
        sandbox.write(format!("{name}/packages.yml"), format!("packages: [local: {other}]"));
    }
    sandbox.write("dbt_packages/.gitkeep", "");
    sandbox.write("dbt_packages/__pintail-staging-killed/half", "");
    sandbox.write("dependencies.yml", "packages: [local: a]");
    succeeds(&sandbox, "deps");
    assert_eq!(installed(&sandbox), [".gitkeep", "a", "b"]);
    assert_eq!(fs::read_link(sandbox.path("dbt_packages/a")).unwrap(), sandbox.path("a"));

    sandbox.write("dependencies.yml", "packages: []");
    succeeds(&sandbox, "deps");
    assert_eq!(installed(&sandbox), [".gitkeep"]);
    assert!(sandbox.path("a/dbt_project.yml").exists());
}

#[test]
fn mistaken_entries_are_refused_by_name() {
    let (mut sandbox, hub) = project();
    // Should a `private` entry get through, git still reaches no host.
    sandbox.set_env("GIT_ALLOW_PROTOCOL", "file");
    commit(&sandbox, "one");
    sandbox.write("mine/dbt_project.yml", "name: utils");
    let url = hub.serve("/t.tar.gz", archive(&[file("t/dbt_project.yml", "name: t")]));
    let mistakes: &[(&[&str], &str)] = &[
        (&["private: remote"], "the form owner/repository"),
        (&["private: acme/utils, provider: ado"], "the form organization/project/repository"),
        (&["private: acme/utils, provider: gitlub"], "not `gitlub`"),
        (&["package: acme/utlis, version: 1.0.0"], "did you mean `acme/utils`"),
        (&["package: acme/utils"], "needs a `version`"),
        (&["package: acme/utils, version: 9.0.0"], "2.0.0, 1.2.0, 1.0.0"),
        (&["package: acme/utils, version: 1.0.0", "local: mine"], "both named `utils`"),
        (&["local: ."], "like the project itself"),
        (&["local: absent"], "cannot find"),
        (&["git: remote, revison: main"], "did you mean `revision`"),
        (&["git: remote, revision: absent"], "cannot fetch `absent`"),
        (&["git: remote, revision: a", "git: remote.git, revision: b"], "different revisions"),
        (&["git: --version"], "not the address"),
        (&["git: remote, revision: --all"], "not the name of a tag"),
        (&["git: remote, subdirectory: .."], "outside the repository"),
        (&["git: remote, subdirectory: --help"], "no folder `--help`"),
        (&[&format!("tarball: '{url}'")], "needs a `name`"),
        (&[&format!("tarball: '{url}', name: ../t")], "cannot be the name of a folder"),
        (&["tarball: t.tar.gz, name: t"], "not an http or https URL"),
    ];
    for (entries, saying) in mistakes {
        list(&sandbox, entries);
        fails(&sandbox, "deps", &[saying]);
        assert!(!sandbox.path("dbt_packages").exists() && !sandbox.path(LOCK).exists(), "{saying}");
    }
}

#[test]
fn an_archive_stays_inside_its_folder() {
    let (sandbox, hub) = project();
    let outside = sandbox.path("outside").display().to_string();
    let project_file = file("t/dbt_project.yml", "name: t");
    list(&sandbox, &[&format!("tarball: '{}/t.tar.gz', name: renamed", hub.url)]);
    for members in [
        vec![file("t/../../../../../outside", "x")],
        vec![file(&outside, "x")],
        vec![(Symlink, "t/link", &outside)],
        vec![(Symlink, "t/link", "..")],
        vec![(Symlink, "t/here", "."), (Symlink, "t/up", "here/..")],
        vec![(Link, "t/link", "../../../../dbt_project.yml")],
    ] {
        hub.serve("/t.tar.gz", archive(&[vec![project_file], members].concat()));
        fails(&sandbox, "deps", &["leads outside"]);
        assert!(!sandbox.path("outside").exists());
    }

    let through_link = [project_file, (Symlink, "t/link", &outside), file("t/link/x", "x")];
    hub.serve("/t.tar.gz", archive(&through_link));
    fails(&sandbox, "deps", &["leads outside"]);
    hub.serve("/t.tar.gz", archive(&[project_file, (Symlink, "t/a", "."), file("t/a/x", "x")]));
    fails(&sandbox, "deps", &["both a link and"]);

    let header = (XGlobalHeader, "pax_global_header", "13 comment=a\n");
    hub.serve(
        "/t.tar.gz",
        archive(&[header, project_file, file("t/docs/v", "7"), (Symlink, "t/version", "docs/v")]),
    );
    succeeds(&sandbox, "deps");
    assert_eq!(installed(&sandbox), ["renamed 7"]);
}

#[test]
fn the_install_folder_never_holds_the_project_or_a_local_package() {
    let mut sandbox = Sandbox::new(&[("shop/vendor/a/dbt_project.yml", "name: a")]);
    sandbox.change_dir("shop").unwrap();
    list(&sandbox, &["local: vendor/a"]);
    std::os::unix::fs::symlink("..", sandbox.path("above")).unwrap();
    for (path, saying) in [
        (".", "holds the project"),
        ("..", "holds the project"),
        ("absent/..", "holds the project"),
        ("above", "holds the project"),
        ("vendor", "inside the folder"),
    ] {
        sandbox.write("dbt_project.yml", format!("name: shop\npackages-install-path: {path}\n"));
        fails(&sandbox, "deps", &[saying]);
        assert_eq!(sandbox.read("vendor/a/dbt_project.yml"), "name: a");
    }
}

#[test]
fn credentials_reach_the_server_and_nothing_else() {
    let (mut sandbox, hub) = project();
    sandbox.set_env("DBT_ENV_SECRET_TOKEN", "hunter%402");
    sandbox.set_env("GIT_TERMINAL_PROMPT", "0");
    hub.require("Basic bWU6aHVudGVyQDI="); // me:hunter@2
    hub.serve("/private/t.tar.gz", archive(&[file("t/dbt_project.yml", "name: t")]));
    let with_login = |password: &str| hub.url.replace("//", &format!("//me:{password}@"));

    for password in ["{{ env_var('DBT_ENV_SECRET_TOKEN') }}", "hunter%402"] {
        let url = with_login(password);
        list(&sandbox, &[&format!("tarball: \"{url}/private/t.tar.gz\", name: t")]);
        // The second run installs from the lock file.
        let mut seen =
            succeeds(&sandbox, "deps") + &succeeds(&sandbox, "deps") + &sandbox.read(LOCK);
        assert_eq!(installed(&sandbox), ["t"]);
        // "Not found" and not "unauthorized": git has logged in.
        list(&sandbox, &[&format!("git: \"{url}/private/absent.git\"")]);
        seen += &fails(&sandbox, "deps", &["not found"]);
        list(&sandbox, &[&format!("git: \"{url}/private/absent.git\", revison: x")]);
        seen += &fails(&sandbox, "deps", &["unknown key"]);
        assert!(!seen.contains("hunter"), "{seen}");
    }
}

#[test]
fn a_login_follows_a_redirect_only_on_its_own_server() {
    let (sandbox, hub) = project();
    let other = Hub::start();
    for server in [&hub, &other] {
        server.require("Basic bWU6aHVudGVy"); // me:hunter
        server.serve("/private/t.tar.gz", archive(&[file("t/dbt_project.yml", "name: t")]));
    }
    hub.redirect("/latest", "/private/latest");
    hub.redirect("/private/latest", "t.tar.gz");
    hub.redirect("/moved", &format!("{}/private/t.tar.gz", other.url));
    hub.redirect("/loop", "loop");
    let url = hub.url.replace("//", "//me:hunter@");
    let list_path = |path: &str| list(&sandbox, &[&format!("tarball: \"{url}/{path}\", name: t")]);

    list_path("latest");
    succeeds(&sandbox, "deps");
    assert_eq!(installed(&sandbox), ["t"]);
    list_path("moved");
    fails(&sandbox, "deps", &["401"]);
    list_path("loop");
    assert!(!fails(&sandbox, "deps", &["more than 30 times"]).contains("hunter"));
}

#[test]
fn a_login_is_read_from_netrc() {
    let (mut sandbox, hub) = project();
    hub.require("Basic bWU6aHVudGVyIDI="); // me:hunter 2
    let url = hub.serve("/private/t.tar.gz", archive(&[file("t/dbt_project.yml", "name: t")]));
    list(&sandbox, &[&format!("tarball: \"{url}\", name: t")]);
    let netrc = "# machine 127.0.0.1 login old\nmachine example.com login you password no\n#\n\
        machine 127.0.0.1\n  login me\n  password \"hunter 2\"\ndefault login anyone password no\n";
    sandbox.write(".home/.netrc", netrc);
    succeeds(&sandbox, "deps");

    sandbox.write(".home/.netrc", "");
    sandbox.write("logins", "default login me password hunter\\ 2");
    sandbox.set_env("NETRC", "logins");
    succeeds(&sandbox, "deps");
    assert_eq!(installed(&sandbox), ["t"]);
}

#[test]
fn an_old_release_that_lists_no_packages_spoils_no_other() {
    let (sandbox, hub) = project();
    hub.edit_listing("utils", |listing| {
        listing["versions"]["1.0.0"].as_object_mut().unwrap().remove("packages");
    });
    list(&sandbox, &["package: acme/utils, version: 2.0.0"]);
    succeeds(&sandbox, "deps");
    assert_eq!(installed(&sandbox), ["utils 2.0.0"]);
}

#[test]
fn adding_a_package_keeps_comments_and_replaces_its_older_entry() {
    let (sandbox, _hub) = project();
    commit(&sandbox, "one");
    git(&sandbox, "tag v1");
    fails(&sandbox, "deps --add-package acme/utils", &["needs a version"]);
    succeeds(&sandbox, "deps --add-package acme/utils@1.0.0");
    let first = "packages:\n  - package: acme/utils\n    version: 1.0.0\n";
    assert_eq!(sandbox.read("packages.yml"), first);

    sandbox.write("packages.yml", format!("# Ours\n{first}  - local: remote/inner # close by"));
    succeeds(&sandbox, "deps --add-package 'acme/utils@>=1.0.0,<2.0.0'");
    succeeds(&sandbox, "deps --add-package remote@v1 --source git");
    let listed = sandbox.read("packages.yml");
    assert!(
        listed.starts_with("# Ours\npackages:\n  - local: remote/inner # close by\n"),
        "{listed}"
    );
    assert_eq!(installed(&sandbox), ["inner one", "kit one", "utils 1.2.0"]);

    sandbox.write("packages.yml", "packages: [{package: acme/utils, version: 1.0.0}]");
    succeeds(&sandbox, "deps --add-package remote --source local");
    assert_eq!(installed(&sandbox), ["kit one", "utils 1.0.0"]);
}

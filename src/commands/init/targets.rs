//! The starter's targets, and adding those that a profile lacks without changing a line of it.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::Json;
use crate::commands::Loader;
use crate::diagnostic::{Diagnostic, Diagnostics, Result, SourceFile};
use crate::project::yaml::Yaml;
use crate::project::{PROFILES_FILE, Profile, TargetRole};

#[derive(Clone, Copy)]
struct Starter {
    name: &'static str,
    role: TargetRole,
    yaml: &'static str,
}

const DEV: Starter = Starter {
    name: "dev",
    role: TargetRole::Dev,
    yaml: include_str!("../starter/targets/dev.yml"),
};
const CI: Starter =
    Starter { name: "ci", role: TargetRole::Ci, yaml: include_str!("../starter/targets/ci.yml") };
const PROD: Starter = Starter {
    name: "prod",
    role: TargetRole::Prod,
    yaml: include_str!("../starter/targets/prod.yml"),
};

/// What a project's models may need of any target, and the starter's do not have.
const SETUP_KEYS: [&str; 5] = ["attach", "extensions", "external_root", "secrets", "settings"];

/// Targets for the project's profile. Nothing is written until it is accepted.
pub struct Offer {
    pub path: PathBuf,
    pub profile: String,
    pub names: Vec<&'static str>,
    /// The lines that it adds.
    pub lines: String,
    /// The keys that the profile's own targets have, and that the new ones may need too.
    pub keys_to_copy: Vec<&'static str>,
    before: Option<String>,
    /// None where the file is so written that lines cannot be added with certainty.
    after: Option<String>,
}

impl Offer {
    /// None if the profile has a dev and a CI target, under whatever names.
    pub fn for_project(loader: &Loader) -> Result<Option<Offer>> {
        let root = loader.root()?;
        let name = match &loader.options.profile {
            Some(name) => name.clone(),
            None => loader.base_context().text(root.spec.require("profile", "the project")?)?,
        };
        let mut file = ProfilesFile::read(&loader.profiles_folder())?;
        // A new profile belongs with its project, where CI and teammates get it too.
        if !file.has(&name) && loader.options.profiles_dir.is_none() {
            file = ProfilesFile::read(&root.root)?;
        }
        if !file.has(&name) {
            return Ok(Some(Offer::of_a_profile(file, name)));
        }
        let folder = file.path.parent().unwrap_or(&root.root);
        let profile = Profile::load(folder, Some(&name), root, &loader.invocation)?;
        let settings = loader.settings(&profile)?;
        let has = |starter: &Starter| {
            let is_one = |name: &&str| {
                *name == starter.name || settings.known_role(name) == Some(starter.role)
            };
            profile.target_names().iter().any(is_one)
        };
        let lacking: Vec<_> = [DEV, CI].into_iter().filter(|starter| !has(starter)).collect();
        Ok((!lacking.is_empty()).then(|| Offer::of_targets(file, &profile, &lacking)))
    }

    fn of_a_profile(file: ProfilesFile, profile: String) -> Offer {
        let lines = profile_with(&profile, &[DEV, CI]);
        let after = match file.text.as_deref() {
            None | Some("") => lines.clone(),
            Some(text) => format!("{text}{}", file.with_its_line_ends(&format!("\n{lines}"))),
        };
        let mut expected = file.content.clone();
        expected[&profile] = content_of(&lines).unwrap_or_default()[&profile].take();
        Offer {
            profile,
            names: vec![DEV.name, CI.name],
            lines,
            keys_to_copy: Vec::new(),
            after: (content_of(&after) == Some(expected)).then_some(after),
            before: file.text,
            path: file.path,
        }
    }

    fn of_targets(file: ProfilesFile, profile: &Profile, lacking: &[Starter]) -> Offer {
        let outputs = profile.outputs();
        let column = outputs.first().map_or(4, |first| first.place.line_and_column().1);
        let lines = indented(lacking, column);
        let mut expected = file.content.clone();
        for Starter { name, yaml, .. } in lacking {
            let target = content_of(yaml).unwrap_or_default()[name].take();
            expected[&profile.name]["outputs"][name] = target;
        }
        let text = file.text.as_deref().unwrap_or_default();
        let after = profile.yaml.entry("outputs").map(|key| {
            let head: String = text.split_inclusive('\n').take(key.place.line()).collect();
            let added = file.with_its_line_ends(&format!("{lines}\n"));
            format!("{head}{added}{}", &text[head.len()..])
        });
        let is_used = |key: &&str| outputs.iter().any(|output| output.value.get(key).is_some());
        Offer {
            profile: profile.name.clone(),
            names: lacking.iter().map(|starter| starter.name).collect(),
            lines,
            keys_to_copy: SETUP_KEYS.into_iter().filter(is_used).collect(),
            // Braces, or an anchor that another profile shares, would give the lines another meaning.
            after: after.filter(|after| content_of(after) == Some(expected)),
            before: file.text,
            path: file.path,
        }
    }

    pub fn accept(&self) -> Result<()> {
        let path = self.path.display();
        let Some(after) = &self.after else {
            let message = format!("{path} is so written that added lines might change its meaning");
            return Err(Diagnostic::error(message).hint("copy the lines above into it"));
        };
        if ProfilesFile::text_at(&self.path)? != self.before {
            let message = format!("{path} has changed meanwhile, so nothing was written");
            return Err(Diagnostic::error(message).hint("run `pintail init` again"));
        }
        let written = match self.before {
            Some(_) => replace(&self.path, after),
            None => super::write_new(&self.path, after),
        };
        written.map_err(|error| Diagnostic::io("write", &self.path, &error))
    }
}

/// A `profiles.yml` that may not exist.
struct ProfilesFile {
    path: PathBuf,
    text: Option<String>,
    /// A mapping, or null.
    content: Json,
}

impl ProfilesFile {
    fn read(folder: &Path) -> Result<ProfilesFile> {
        let path = folder.join(PROFILES_FILE);
        let text = ProfilesFile::text_at(&path)?;
        let yaml = parse(&path.to_string_lossy(), text.as_deref().unwrap_or_default())?;
        if !yaml.is_map() && !yaml.is_null() {
            return Err(yaml.error(format!("{PROFILES_FILE} must be a mapping of profiles")));
        }
        Ok(ProfilesFile { path, text, content: yaml.to_json() })
    }

    fn text_at(path: &Path) -> Result<Option<String>> {
        match fs::read_to_string(path) {
            Ok(text) => Ok(Some(text)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Diagnostic::io("read", path, &error)),
        }
    }

    fn has(&self, profile: &str) -> bool {
        self.content.get(profile).is_some()
    }

    fn with_its_line_ends(&self, lines: &str) -> String {
        let has_returns = self.text.as_ref().is_some_and(|text| text.contains("\r\n"));
        if has_returns { lines.replace('\n', "\r\n") } else { lines.to_owned() }
    }
}

fn parse(name: &str, text: &str) -> Result<Yaml> {
    let file = SourceFile::new(name, text.trim_start_matches('\u{feff}'));
    Yaml::parse(&file, &mut Diagnostics::default())
}

fn content_of(text: &str) -> Option<Json> {
    parse(PROFILES_FILE, text).ok().map(|yaml| yaml.to_json())
}

/// The file may hold passwords, and be a link: it keeps its place and permissions, and is never half written.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize()?;
    let permissions = path.metadata()?.permissions();
    if permissions.readonly() {
        return Err(io::ErrorKind::PermissionDenied.into());
    }
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(text.as_bytes())?;
    file.as_file().set_permissions(permissions)?;
    file.persist(&path)?;
    Ok(())
}

pub(super) fn require_profile<'n>(loader: &Loader, name: &'n str) -> Result<&'n str> {
    let file = ProfilesFile::read(&loader.profiles_folder())?;
    if !file.has(name) {
        let message = format!("there is no profile `{name}` in {}", file.path.display());
        return Err(Diagnostic::error(message).hint("without --profile, the project gets its own"));
    }
    Ok(name)
}

pub(super) fn starter_profile(name: &str) -> String {
    profile_with(name, &[DEV, CI, PROD])
}

fn profile_with(name: &str, targets: &[Starter]) -> String {
    format!("{}:\n  target: dev\n  outputs:\n{}", Json::from(name), indented(targets, 4))
}

fn indented(targets: &[Starter], column: usize) -> String {
    let block = |target: &Starter| -> String {
        target.yaml.lines().map(|line| format!("{:column$}{line}\n", "")).collect()
    };
    targets.iter().map(block).collect::<Vec<_>>().join("\n")
}

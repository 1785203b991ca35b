//! Which modules may use which, as `docs/architecture.md` says.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

use crate::harness::ROOT;

/// Each source file under `folder` that is not a test, by its module path there, with its code.
fn modules(folder: &str) -> BTreeMap<String, String> {
    let root = Path::new(ROOT).join(folder);
    let files = walkdir::WalkDir::new(&root)
        .into_iter()
        .map(|entry| entry.unwrap().into_path());
    let module = |path: std::path::PathBuf| {
        let name = path
            .strip_prefix(&root)
            .unwrap()
            .to_str()?
            .strip_suffix(".rs")?
            .replace('/', "::");
        let text = std::fs::read_to_string(&path).unwrap();
        let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().to_owned();
        (!name.contains("tests")).then_some((name, code))
    };
    files.filter_map(module).collect()
}

/// The first name of each path that follows `start`, also inside `{…}`.
fn names_after(start: &str, code: &str) -> BTreeSet<String> {
    let paths = Regex::new(&format!(r"\b{start}::(\{{[^;]*|\w+)")).unwrap();
    let first_name = Regex::new(r"(?:^|[{,])\s*(\w+)").unwrap();
    let lists = paths.captures_iter(code).map(|found| found.get(1).unwrap().as_str());
    lists
        .flat_map(|list| first_name.captures_iter(list))
        .map(|found| found[1].to_owned())
        .collect()
}

#[test]
fn a_module_uses_only_those_above_it_in_the_map() {
    let map = std::fs::read_to_string(format!("{ROOT}/docs/architecture.md")).unwrap();
    let table = map.split("| `src/` |").nth(1).unwrap().split("\n\n").next().unwrap();
    let order: Vec<&str> = table
        .lines()
        .filter_map(|row| row.strip_prefix("| `")?.split('`').next())
        .collect();
    let rank = |module: &str| order.iter().position(|name| *name == module);
    for (name, code) in modules("src")
        .into_iter()
        .filter(|(name, _)| !["lib", "main"].contains(&name.as_str()) && !name.starts_with("fuzz::"))
    {
        let module = name.split("::").next().unwrap();
        for used in names_after("crate", &code).iter().filter(|used| rank(used).is_some()) {
            assert!(rank(used) <= rank(module), "{name} uses {used}");
            assert!(module != "emulator" || used == module, "the emulator uses {used}");
        }
        assert!(rank(module).is_some(), "the map lacks {module}");
    }
}

#[test]
fn no_files_of_the_lifecycle_import_each_other() {
    let files = modules("src/lifecycle");
    let file_of = |path: String| {
        [format!("{path}::mod"), path]
            .into_iter()
            .find(|name| files.contains_key(name))
    };
    let mut imports: BTreeMap<&String, BTreeSet<String>> = BTreeMap::new();
    for (name, code) in files.iter().filter(|(name, _)| *name != "mod") {
        let folder = name
            .rsplit_once("::")
            .filter(|(_, file)| *file != "mod")
            .map(|(folder, _)| format!("{folder}::"));
        let siblings = names_after("super", code)
            .into_iter()
            .map(|used| format!("{}{used}", folder.clone().unwrap_or_default()));
        let children = files.keys().filter(|other| {
            name.strip_suffix("mod")
                .is_some_and(|own| other.starts_with(own) && *other != name)
        });
        let used = siblings
            .chain(names_after("crate::lifecycle", code))
            .filter_map(file_of)
            .chain(children.cloned());
        imports.insert(name, used.collect());
    }
    assert!(imports[&"decide".to_owned()].contains("observe::mod"));
    while let Some(leaf) = imports
        .iter()
        .find(|(_, used)| used.iter().all(|used| !imports.contains_key(used)))
        .map(|(name, _)| *name)
    {
        imports.remove(leaf);
    }
    assert!(imports.is_empty(), "there is a cycle among {imports:#?}");
}

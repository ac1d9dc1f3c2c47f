//! The manual backs its promises with the names of tests, which must be real.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

fn add_functions(folder: &Path, names: &mut HashSet<String>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() && !path.ends_with("target") {
            add_functions(&path, names);
        } else if path.extension().is_some_and(|it| it == "rs") {
            let source = fs::read_to_string(path).unwrap();
            names.extend(source.split("fn ").filter_map(|rest| Some(rest.split_once('(')?.0.to_owned())));
        }
    }
}

/// Only a test is named in a whole sentence. Metrics can be as long, but start with the product's name.
fn is_name_of_a_test(code: &str) -> bool {
    let is_snake_case = code.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
    is_snake_case && code.split('_').count() >= 4 && !code.starts_with("erelong_")
}

#[test]
fn every_test_that_the_manual_names_exists() {
    let (mut functions, mut named) = (HashSet::new(), Vec::new());
    add_functions(&Path::new(ROOT).join("crates"), &mut functions);
    for page in ["guarantees", "testing"] {
        let text = fs::read_to_string(format!("{ROOT}/docs/{page}.md")).unwrap();
        named.extend(text.split('`').filter(|code| is_name_of_a_test(code)).map(str::to_owned));
    }

    assert!(named.len() > 50);
    named.retain(|name| !functions.contains(name));
    assert_eq!(named, [""; 0], "the manual names tests that do not exist");
}

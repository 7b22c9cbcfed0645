//! The manual's pages lead to each other.

use crate::support::*;
use std::path::PathBuf;

fn pages() -> Vec<PathBuf> {
    let docs = repository("docs").read_dir().unwrap().map(|file| file.unwrap().path());
    docs.chain(["README.md", "CHANGELOG.md"].map(repository)).collect()
}

/// As GitHub makes them from the headings.
fn anchors(page: &str) -> Vec<String> {
    let headings = page.lines().filter_map(|line| line.strip_prefix('#')?.split_once(' '));
    let is_dropped = |c: char| !c.is_alphanumeric() && !"-_ ".contains(c);
    headings
        .map(|(_, title)| title.to_lowercase().replace(is_dropped, "").replace(' ', "-"))
        .collect()
}

/// The pages link only to each other, so the links work in every package that has them all.
#[test]
fn every_link_leads_to_a_page_and_a_heading_that_exist() {
    let mut broken = Vec::new();
    for page in pages() {
        let text = read(&page);
        let links = text.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            if !target
                .canonicalize()
                .is_ok_and(|target| pages().iter().any(|page| page.canonicalize().unwrap() == target))
                || !(anchor.is_empty() || anchors(&read(target)).iter().any(|known| known == anchor))
            {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn each_bosh_property_is_on_its_page() {
    let page = read(repository("docs/bosh.md"));
    for name in crate::support::bosh::spec()["properties"].as_object().unwrap().keys() {
        let last_part = name.rsplit('.').next().unwrap();
        assert!(
            page.contains(&format!("`{last_part}`")) || page.contains(&format!("`{name}`")),
            "docs/bosh.md lacks {name}"
        );
    }
}

#[test]
fn the_readme_lists_every_page() {
    let readme = read(repository("README.md"));
    let table = readme.split_once("\n## The manual\n").unwrap().1;
    for page in pages().iter().filter(|page| !page.ends_with("README.md")) {
        let link = format!("]({})", page.strip_prefix(repository("")).unwrap().display());
        assert!(table.contains(&link), "README.md lacks {link}");
    }
}

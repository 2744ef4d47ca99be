//! The manual's generated tables are what the program prints, and its links lead somewhere.
//!
//! A generated table stands between `<!-- rlg ARGUMENTS -->` and `<!-- end -->`. With
//! `RLG_UPDATE_MANUAL=1`, this test rewrites those that are out of date.

mod common;

use std::fs;
use std::path::{Path, PathBuf};

use common::{Sandbox, built_plugin};
use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

const END: &str = "<!-- end -->";
const HAS_BURN: bool = cfg!(any(feature = "flex", feature = "ndarray", feature = "wgpu"));

/// Each page with its text. A packaged crate has none.
fn pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let folders = [root.to_owned(), root.join("docs"), root.join("fuzz")];
    let files = folders.iter().flat_map(fs::read_dir).flatten().map(|entry| entry.unwrap().path());
    files
        .filter(|path| path.extension().is_some_and(|extension| extension == "md"))
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
        .collect()
}

fn parse(text: &str) -> Parser<'_> {
    Parser::new_ext(text, Options::ENABLE_TABLES)
}

/// The page with each generated table made anew, and the commands whose output had changed.
fn regenerated(text: &str) -> (String, Vec<&str>) {
    let sandbox = Sandbox::new();
    fs::copy(built_plugin("vacuum"), sandbox.path("vacuum.so")).unwrap();
    let (mut page, mut stale, mut copied) = (String::new(), Vec::new(), 0);
    for (event, place) in parse(text).into_offset_iter() {
        let marker = text[place.clone()].trim().strip_prefix("<!-- rlg ");
        let (Event::Html(_), Some(marker)) = (event, marker) else { continue };
        let args = marker.trim_end_matches("-->").trim();
        let length = text[place.end..].find(END).unwrap_or_else(|| panic!("no {END} for {args}"));
        let stored = &text[place.end..][..length];
        assert!(!stored.contains("<!-- rlg "), "no {END} for {args}");
        if args.contains("smaac") && !HAS_BURN {
            continue;
        }
        let printed = sandbox.ok(&format!("{args} --plugin vacuum.so"));
        if !stored.trim().lines().eq(printed.trim().lines()) {
            page.extend([&text[copied..place.end], &printed]);
            copied = place.end + length;
            stale.push(args);
        }
    }
    (page + &text[copied..], stale)
}

#[test]
fn generated_tables_are_current() {
    let mut faults = Vec::new();
    for (path, text) in pages() {
        let (current, stale) = regenerated(&text);
        if std::env::var_os("RLG_UPDATE_MANUAL").is_none() {
            faults.extend(stale.iter().map(|args| format!("{}: rlg {args}", path.display())));
        } else if !stale.is_empty() {
            fs::write(path, current).unwrap();
        }
    }
    assert!(faults.is_empty(), "rewrite these with RLG_UPDATE_MANUAL=1: {faults:#?}");
}

#[test]
fn only_a_stale_table_is_rewritten() {
    let page = |table: &str| {
        format!(
            "# Noise\n\n<!-- rlg describe noise --markdown settings -->\n{table}{END}\n\nText.\n"
        )
    };
    let current = page(&Sandbox::new().ok("describe noise --markdown settings"));
    assert_eq!(regenerated(&current), (current.clone(), vec![]));
    let stale = vec!["describe noise --markdown settings"];
    assert_eq!(regenerated(&page("| old |\n")), (current, stale));
}

/// The anchors that GitHub gives a page's headings.
fn anchors(text: &str) -> Vec<String> {
    let (mut anchors, mut words) = (Vec::new(), String::new());
    for event in parse(text) {
        match event {
            Event::Start(Tag::Heading { .. }) => words.clear(),
            Event::Text(part) | Event::Code(part) => words += &part,
            Event::End(TagEnd::Heading(_)) => {
                let mut slug = words.to_lowercase().replace(' ', "-");
                slug.retain(|c| c.is_alphanumeric() || "-_".contains(c));
                let repeats = (1..).map(|number| format!("{slug}-{number}"));
                let mut names = std::iter::once(slug.clone()).chain(repeats);
                anchors.extend(names.find(|name| !anchors.contains(name)));
            }
            _ => {}
        }
    }
    anchors
}

#[test]
fn links_lead_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for (path, text) in pages() {
        for event in parse(&text) {
            let Event::Start(Tag::Link { dest_url: link, .. } | Tag::Image { dest_url: link, .. }) =
                event
            else {
                continue;
            };
            let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_anchor = || {
                let text = fs::read_to_string(&target).unwrap_or_default();
                anchor.is_empty() || anchors(&text).iter().any(|known| known == anchor)
            };
            if !(link.contains("://") || target.exists() && has_anchor()) {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

//! What a reader of a chart must be able to see.

use rlgrid_chart::{Axes, Chart, Mark, Priority};

/// The words that a chart draws, without the blanks at which lines may break.
fn words(axes: Axes) -> String {
    let svg = Chart::new("").panel(axes).narrow().svg();
    let texts = svg.lines().filter_map(|line| line.strip_suffix("</text>")?.rsplit('>').next());
    texts.collect::<String>().replace(' ', "")
}

#[test]
fn a_long_label_is_wrapped_and_never_cut() {
    let label = format!("ppo (env.prices={}prices.csv, reward=last)", "a-long-folder/".repeat(9));
    let whole = label.replace(' ', "");
    for axes in [
        Axes::default().mark(Mark::bar(&label, 1.0, None, String::new())),
        Axes::default().mark(Mark::line(&label, [[0.0, 0.0], [1.0, 1.0]])),
        Axes::new("", &label),
        Axes::default().title(&label),
    ] {
        assert!(words(axes).contains(&whole));
    }
}

#[test]
fn a_distant_minor_mark_leaves_the_axes_alone_and_is_said_to() {
    let near = Axes::default().mark(Mark::points("near", [[1.0, 1.0], [2.0, 2.0]]));
    let far = Mark::points("far", [[1.5, 90_000.0]]);
    assert!(words(near.clone().mark(far.clone())).contains("80k"));
    let words = words(near.mark(far.priority(Priority::Minor)));
    assert!(!words.contains('k') && words.contains("far(offscale)"), "{words}");
}

#[test]
fn odd_values_and_text_still_convert() {
    let odd = [0.0, 1e-300, -1e99, f64::NAN, f64::INFINITY];
    let panels = odd.into_iter().flat_map(|value| {
        let line = Mark::line("<a>&\u{1}電", [[value, value], [value, 1.0]]);
        let bar = Mark::bar("", value, Some([value, 1.0]), String::new());
        [Axes::default().mark(line).log_y(), Axes::default().mark(bar)]
    });
    let files = Chart::new("\"").panels(panels).columns(4).files().unwrap();
    assert!(!files.svg.contains("NaN") && !files.svg.contains("<a>"));
    assert!(files.png.starts_with(b"\x89PNG") && files.pdf.starts_with(b"%PDF"));
}

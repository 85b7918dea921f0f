//! A picture made of rectangles and text. All text is escaped here, so names stay text.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use crate::{Error, Result};

pub const WIDTH: f64 = 1000.0;
pub const MARGIN: f64 = 20.0;
/// Of the monospaced font, which lets text be measured without one.
pub const CHARACTER: f64 = 7.3;
const ARROW_TIP: &str = r##"<defs><marker id="tip" markerWidth="6" markerHeight="6" refX="6" refY="3" orient="auto"><path d="M0 0L6 3L0 6z" fill="#333"/></marker></defs>"##;

#[derive(Clone, Copy)]
pub struct Area {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

#[derive(Clone, Copy)]
pub enum Style {
    Title,
    Strong,
    Plain,
    Faint,
    /// Faint, and ending at its `x`.
    Tick,
}

/// A picture that grows downwards.
pub struct Svg {
    body: String,
    /// Where the next part goes.
    pub y: f64,
}

impl Svg {
    pub fn new(title: &str, subtitle: &str) -> Self {
        let mut svg = Self { body: String::new(), y: MARGIN };
        svg.line(Style::Title, title);
        svg.line(Style::Faint, subtitle);
        svg.y += 10.0;
        svg
    }

    pub fn line(&mut self, style: Style, text: &str) {
        self.text(MARGIN, self.y + 14.0, style, &shorten(text, WIDTH - 2.0 * MARGIN));
        self.y += 20.0;
    }

    pub fn text(&mut self, x: f64, y: f64, style: Style, text: &str) {
        let attributes = match style {
            Style::Title => r#" font-size="16" font-weight="bold""#,
            Style::Strong => r#" font-weight="bold""#,
            Style::Plain => "",
            Style::Faint => r##" fill="#666""##,
            Style::Tick => r##" fill="#666" text-anchor="end""##,
        };
        self.body += &format!("<text x=\"{x:.1}\" y=\"{y:.1}\"{attributes}>{}</text>\n", escape(text));
    }

    pub fn rectangle(&mut self, Area { x, y, width, height }: Area, colour: &str, tooltip: Option<&str>) {
        let end = tooltip.map_or("/>".into(), |text| format!("><title>{}</title></rect>", escape(text)));
        self.body += &format!(
            "<rect x=\"{x:.1}\" y=\"{y:.1}\" width=\"{width:.1}\" height=\"{height:.1}\" fill=\"{colour}\"{end}\n"
        );
    }

    /// Its middle sags by half of `bend`.
    pub fn arrow(&mut self, [x0, y0]: [f64; 2], [x1, y1]: [f64; 2], bend: f64, tooltip: Option<&str>) {
        let (x, y) = ((x0 + x1) / 2.0, (y0 + y1) / 2.0 + bend);
        let title = tooltip.map(|text| format!("<title>{}</title>", escape(text))).unwrap_or_default();
        self.body += &format!(
            "<path d=\"M{x0:.1} {y0:.1}Q{x:.1} {y:.1} {x1:.1} {y1:.1}\" fill=\"none\" stroke=\"#333\" \
             stroke-opacity=\"0.6\" marker-end=\"url(#tip)\">{title}</path>\n"
        );
    }

    pub fn legend(&mut self, entries: &[(&str, &str)]) {
        let mut x = MARGIN;
        for (name, colour) in entries {
            let name = shorten(name, 300.0);
            let width = 34.0 + CHARACTER * name.chars().count() as f64;
            if x + width > WIDTH {
                (x, self.y) = (MARGIN, self.y + 18.0);
            }
            self.rectangle(Area { x, y: self.y, width: 12.0, height: 12.0 }, colour, None);
            self.text(x + 17.0, self.y + 10.5, Style::Plain, &name);
            x += width;
        }
        self.y += 26.0;
    }

    /// Writes the file whole or not at all.
    pub fn save(&self, path: &Path) -> Result<()> {
        let height = (self.y + MARGIN).ceil();
        let document = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" viewBox=\"0 0 {WIDTH} {height}\" \
             font-family=\"monospace\" font-size=\"12\" fill=\"#1a1a1a\">\n{ARROW_TIP}\n\
             <rect width=\"{WIDTH}\" height=\"{height}\" fill=\"#fff\"/>\n{}</svg>\n",
            self.body
        );
        replace(path, document.as_bytes()).map_err(|error| Error::Input(format!("{}: {error}", path.display())))
    }
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // A pipe or a device can only be written to; a link is followed, so that it stays a link.
    if path.exists() && !path.is_file() {
        return fs::write(path, bytes);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    file.write_all(bytes)?;
    file.persist(&path).map(drop).map_err(|failure| failure.error)
}

pub fn shorten(text: &str, width: f64) -> String {
    let room = (width / CHARACTER) as usize;
    if text.chars().count() <= room {
        text.into()
    } else {
        text.chars().take(room.saturating_sub(1)).chain(['…']).collect()
    }
}

fn escape(text: &str) -> String {
    // XML has no way at all to hold most control characters.
    let text = text.replace(|c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}'), " ");
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

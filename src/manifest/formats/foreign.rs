//! Well-known formats that are not raw values, so that a file in one is refused and not misread.
//!
//! Raw values can begin with any bytes, so no signature here is shorter than four. That is why the table is ours: the
//! crates that tell file types apart also go by two, which one file of random floats in a few thousand would match.

use std::path::Path;

/// How many of a file's first bytes [`Foreign::by_contents`] wants.
pub const HEAD_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Foreign {
    Text,
    /// A `.npy` file under another name.
    Npy,
    /// A PNG under another name.
    Png,
    Picture,
    Sound,
    Archive,
    /// What another program saves, such as HDF5 or a spreadsheet.
    Document,
}

/// Those that people also give to raw values, such as `dat` and `img`, are left out.
const EXTENSIONS: &[(Foreign, &str)] = &[
    (Foreign::Text, "csv tsv txt text json jsonl ndjson xml html yaml yml toml md mtx"),
    (Foreign::Picture, "jpg jpeg jxl jp2 gif bmp tif tiff webp avif heic exr pbm pgm ppm pnm pfm tga svg"),
    (Foreign::Sound, "wav flac ogg mp3 aiff mp4 avi mov mkv"),
    (Foreign::Archive, "npz zip gz tgz bz2 xz zst lz4 7z tar"),
    (Foreign::Document, "h5 hdf hdf5 nc mat fits nii nrrd dcm parquet arrow feather sqlite"),
    (Foreign::Document, "pkl pickle pt pth safetensors onnx gguf rds xls xlsx ods pdf"),
];

const SIGNATURES: &[(Foreign, &[&[u8]])] = &[
    (Foreign::Npy, &[b"\x93NUMPY"]),
    (Foreign::Png, &[b"\x89PNG\r\n\x1a\n"]),
    (Foreign::Picture, &[b"GIF87a", b"GIF89a", b"II*\0", b"MM\0*", b"v/1\x01\x02"]),
    (Foreign::Sound, &[b"fLaC", b"OggS\0"]),
    (Foreign::Archive, &[b"PK\x03\x04", b"PK\x05\x06", b"\xfd7zXZ\0", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf\x27\x1c"]),
    (Foreign::Document, &[b"\x89HDF\r\n\x1a\n", b"MATLAB ", b"SIMPLE  =", b"NRRD000", b"CDF\x01", b"CDF\x02"]),
    (Foreign::Document, &[b"PAR1", b"ARROW1", b"SQLite format 3", b"%PDF-", b"\xd0\xcf\x11\xe0\xa1\xb1"]),
];

impl Foreign {
    pub fn by_name(path: &Path) -> Option<Self> {
        let extension = path.extension()?;
        let is_listed = |list: &str| list.split(' ').any(|listed| extension.eq_ignore_ascii_case(listed));
        EXTENSIONS.iter().find(|(_, list)| is_listed(list)).map(|(format, _)| *format)
    }

    /// Goes by the first bytes of a file that has `size` in all.
    pub fn by_contents(head: &[u8], size: u64) -> Option<Self> {
        let has_at = |at: usize, bytes: &[u8]| head.get(at..at + bytes.len()) == Some(bytes);
        let signed = SIGNATURES.iter().find(|(_, signatures)| signatures.iter().any(|bytes| has_at(0, bytes)));
        if let Some((format, _)) = signed {
            return Some(*format);
        }
        // These begin with too few fixed bytes, so the fields that follow must make sense too.
        let is_jpeg = matches!(head, [0xff, 0xd8, 0xff, 0xc0 | 0xc4 | 0xdb | 0xe0..=0xef | 0xfe, ..]);
        let is_gzip = matches!(head, [0x1f, 0x8b, 8, 0..32, _, _, _, _, 0 | 2 | 4, 0..20 | 255, ..]);
        let is_bzip2 = has_at(0, b"BZh") && has_at(4, b"1AY&SY");
        let is_bmp = has_at(0, b"BM") && has_at(2, &size.to_le_bytes());
        let is_netpbm = matches!(head, [b'P', b'1'..=b'6', b'\n' | b' ', b'#' | b'1'..=b'9', b' '..=b'z', ..]);
        let is_riff = |kind: &[u8]| has_at(0, b"RIFF") && has_at(8, kind);
        if is_jpeg || is_bmp || is_netpbm || is_riff(b"WEBP") {
            Some(Self::Picture)
        } else if is_riff(b"WAVE") || is_riff(b"AVI ") {
            Some(Self::Sound)
        } else if is_gzip || is_bzip2 {
            Some(Self::Archive)
        } else {
            None
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Npy => "a `.npy` file",
            Self::Png => "a PNG",
            Self::Picture => "an encoded picture",
            Self::Sound => "sound or video",
            Self::Archive => "an archive or a compressed file",
            Self::Document => "another program's format",
        }
    }

    pub fn refusal_to_read(self) -> String {
        let advice = match self {
            Self::Text => "convert it to `.npy`, as with `numpy.save(NEW, numpy.loadtxt(OLD, delimiter=\",\"))`",
            Self::Npy => "rename it to end in `.npy`",
            Self::Png => "rename it to end in `.png`",
            Self::Picture => "convert it to `.png`, as with `magick OLD NEW.png`",
            Self::Archive => {
                "unpack it, or convert one array to `.npy`, as with `numpy.save(NEW, numpy.load(OLD)[KEY])`"
            }
            Self::Sound | Self::Document => "convert its values to `.npy`, as with `numpy.save`",
        };
        format!("it looks like {}, not raw values; {advice}, or add `\"raw\": true` to read it as it is", self.noun())
    }

    pub fn refusal_to_write(self) -> String {
        let advice = match self {
            Self::Text => "write a `.npy` file and convert it, as with `numpy.savetxt(NEW, numpy.load(OLD))`",
            Self::Picture => "write a `.png` file and convert it",
            _ => "write a `.npy` file and convert it",
        };
        format!("the name suggests {}, but it would hold raw values; {advice}, or add `\"raw\": true`", self.noun())
    }
}

/// Whether a file starts as a table of numbers in text, perhaps under headings.
///
/// Being printable is not enough: the float 0.54 is stored as `q=\n?`.
pub fn is_table_of_numbers(head: &[u8]) -> bool {
    const FEWEST_CHARACTERS: usize = 8;
    let (text, ..) = encoding_rs::UTF_8.decode(head);
    if text.contains(|c: char| c.is_control() && !matches!(c, '\t' | '\r' | '\n')) {
        return false;
    }
    let numeric_rows = text.split_inclusive(['\r', '\n']).filter(|row| is_row_of_numbers(row));
    let numeric: usize = numeric_rows.map(str::len).sum();
    let has_several_fields = text.contains(SEPARATORS);
    has_several_fields && numeric >= FEWEST_CHARACTERS && 2 * numeric > text.len()
}

const SEPARATORS: [char; 6] = [',', ';', ' ', '\t', '\r', '\n'];

fn is_row_of_numbers(row: &str) -> bool {
    let is_numeric = |c: char| c.is_ascii_digit() || SEPARATORS.contains(&c) || "+-.eE[]\"".contains(c);
    row.contains(|c: char| c.is_ascii_digit()) && row.chars().all(is_numeric)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn raw_floats_may_begin_as_a_weak_signature_does() {
        let mut random = fastrand::Rng::with_seed(1);
        for start in [b"BM", b"MZ", b"PK", b"P5", b"II", b"\x1f\x8b", b"\xff\xd8", b"\xff\xfe", b"1,"] {
            for _ in 0..2000 {
                let mut head: Vec<u8> = (0..8).flat_map(|_| random.f32().to_le_bytes()).collect();
                head[..2].copy_from_slice(start);
                assert_eq!(Foreign::by_contents(&head, 32), None, "{head:?}");
                assert!(!is_table_of_numbers(&head), "{head:?}");
            }
        }
    }

    #[test]
    fn only_numbers_in_text_are_a_table() {
        for text in ["1,2,3,4\n", "x;y\r\n1,5;2,5\r\n", "\u{feff}# grid\n1e-3 -2\n3 4\n", "[1.5, 2.5]"] {
            assert!(is_table_of_numbers(text.as_bytes()), "{text}");
        }
        for bytes in [&0.54f32.to_le_bytes().repeat(9)[..], b"12345678", b"1,2\n", b"        ", b"1\0\0\0\n\0\0\0"] {
            assert!(!is_table_of_numbers(bytes), "{bytes:?}");
        }
    }
}

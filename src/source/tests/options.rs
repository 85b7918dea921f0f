//! Build options.

use std::path::Path;

use crate::source::Options;

#[test]
fn defines_and_folders_are_kept_from_the_driver() {
    let mut options = Options::default();
    options.add(r#"-DA -D B=2 -D "C(x)=x + 1" -DS=\"s\" -UA -I "C:\my dir\" -cl-std=CL2.0 -w"#).unwrap();
    assert_eq!(options.definitions, "#define A 1\n#define B 2\n#define C(x) x + 1\n#define S \"s\"\n#undef A \n");
    assert_eq!(options.include_dirs, [Path::new(r"C:\my dir\")]);
    assert_eq!((options.for_driver.join(" ").as_str(), options.standard()), ("-cl-std=CL2.0 -w", Some("CL2.0")));
}

#[test]
fn mistakes_are_named() {
    for (line, cause) in [
        ("fast", "not a build option"),
        ("-D", "needs a value"),
        ("-D1x", "not a macro name"),
        ("-DA=\"b", "left open"),
        ("-DA=/*", "one line"),
        ("-DA=\\", "one line"),
    ] {
        let message = Options::default().add(line).unwrap_err();
        assert!(message.contains(cause), "{line}: {message}");
    }
}
